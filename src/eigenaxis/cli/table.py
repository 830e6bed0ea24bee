"""eigenaxis table"""

from pathlib import Path
from typing import Annotated, Any

import typer

import eigenaxis
from eigenaxis.cli import options
from eigenaxis.cli.options import valued
from eigenaxis.cli.running import run
from eigenaxis.errors import InputError
from eigenaxis.runtime.options import flag

Missing = Annotated[str | None, valued("HOW", "What to do about gaps: impute (the default), drop or error.")]
Color = Annotated[str | None, valued("COLUMN", "Colour the rows by this.", "--color", "--colour")]
Labels = Annotated[str | None, valued("COLUMN", "Name the rows by this.")]
Transpose = Annotated[bool | None, typer.Option(help="The observations run along the columns.")]
Sheet = Annotated[str | None, valued("NAME", "A workbook's sheet, by name or by number from 1.")]
Separator = Annotated[
    str | None,
    valued("MARK", "One character, or tab or space.", "--separator", "--sep", "--delimiter"),
]
Decimal = Annotated[str | None, valued("MARK", "The decimal mark: . or ,")]
Encoding = Annotated[str | None, valued("NAME", "The text's encoding, such as cp1251.")]
Header = Annotated[bool | None, typer.Option(help="Whether the first row holds names.")]
NaValues = Annotated[list[str] | None, valued("TEXT", "A further spelling of a gap, such as -999. May be repeated.")]


_OF_METHODS = {
    "kernel": ("kernel", "gamma", "degree", "coef0", "rank"),
    "ica": ("algorithm", "fun", "max_iter", "remove"),
}


def command(
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="CSV, TSV, a workbook, Parquet, .npy, .h5, .zarr, .mtx, or - for stdin."),
    ],
    k: options.Count = None,
    output: options.Output = options.DEFAULT_OUTPUT,
    scale: Annotated[bool, typer.Option(help="Give every column unit variance.")] = True,
    center: Annotated[bool, typer.Option(help="Subtract each column's mean.")] = True,
    missing: Missing = None,
    columns: Annotated[
        list[str] | None, valued("NAMES", "Analyse only these, as in a,b or 2-5 or a:d or 'gene*'.")
    ] = None,
    exclude: Annotated[list[str] | None, valued("NAMES", "Leave these columns out.")] = None,
    supplementary: Annotated[
        list[str] | None, valued("NAMES", "Columns to place on the components, not to fit.")
    ] = None,
    supplementary_rows: Annotated[
        list[str] | None, valued("NAMES", "Rows to place on the components, not to fit.")
    ] = None,
    color: Color = None,
    labels: Labels = None,
    rotate: Annotated[str | None, valued("HOW", "Rotate by varimax or promax.")] = None,
    transpose: Transpose = None,
    sheet: Sheet = None,
    separator: Separator = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    header: Header = None,
    na_values: NaValues = None,
    method: Annotated[str, valued("NAME", "pca, kernel for kernel PCA, or ica.")] = "pca",
    kernel: Annotated[
        str | None, valued("NAME", "Kernel: rbf (the default), poly, laplacian, cosine, sigmoid or linear.")
    ] = None,
    gamma: Annotated[
        str | None, valued("G", "Kernel: a number, or auto (the default) or median to find it from the data.")
    ] = None,
    degree: Annotated[float | None, valued("D", "Kernel: the degree of poly. The default is 3.")] = None,
    coef0: Annotated[float | None, valued("C", "Kernel: the constant of poly and sigmoid. The default is 1.")] = None,
    rank: Annotated[
        int | None,
        typer.Option(metavar="R", min=1, help="Kernel: approximate by R landmarks, such as 500, for many rows."),
    ] = None,
    algorithm: Annotated[
        str | None, valued("NAME", "ICA: picard (the default), or FastICA's parallel or deflation.")
    ] = None,
    fun: Annotated[str | None, valued("NAME", "ICA: logcosh, exp or kurtosis.", "--fun", "--contrast")] = None,
    max_iter: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="ICA: the most iterations. The default is 500.")
    ] = None,
    remove: Annotated[
        list[str] | None, valued("SOURCES", "ICA: write cleaned.csv without these, as in 1,3 or IC2.")
    ] = None,
    report: options.Report = True,
    parquet: options.Parquet = False,
    threads: options.Threads = None,
    memory: options.Memory = None,
    device: options.Device = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Principal components of a table. Its text, date and ID columns name and colour the rows."""
    given = options.keywords(locals(), "file")
    if center:
        del given["center"]  # Kernel PCA and ICA take no such option.
    if gamma is not None:
        given["gamma"] = options.number_or_word(gamma, float)

    def analyse() -> Any:
        _refuse_foreign(given, method)
        return eigenaxis.table.pca(file, options.n_components(k), **given)

    run(analyse, [file], output, report=report, parquet=parquet, threads=threads)


def _refuse_foreign(given: dict[str, Any], method: str) -> None:
    for owner, names in _OF_METHODS.items():
        if owner != method and (foreign := [flag(name) for name in names if name in given]):
            raise InputError(f"{foreign[0]} belongs to --method {owner}. Give that method, or leave out {foreign[0]}.")
