"""eigenaxis table"""

from pathlib import Path
from typing import Annotated, Any

import typer

import eigenaxis
from eigenaxis.cli import methods, options
from eigenaxis.cli.options import valued
from eigenaxis.cli.running import run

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


def command(
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="CSV, TSV, a workbook, Parquet, .npy, Matrix Market, or - for stdin."),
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
    method: methods.Method = "pca",
    kernel: methods.Kernel = None,
    gamma: methods.Gamma = None,
    degree: methods.Degree = None,
    coef0: methods.Coef0 = None,
    rank: methods.Rank = None,
    algorithm: methods.Algorithm = None,
    fun: methods.Fun = None,
    max_iter: methods.MaxIter = None,
    remove: methods.Remove = None,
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

    def analyse() -> Any:
        return eigenaxis.table.pca(file, options.n_components(k), **methods.checked(given))

    run(analyse, [file], output, report=report, parquet=parquet, threads=threads)
