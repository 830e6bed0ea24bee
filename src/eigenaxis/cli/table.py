"""eigenaxis table"""

from pathlib import Path
from typing import Annotated, Any

import typer

from eigenaxis.cli import methods, options
from eigenaxis.cli.running import run

_OF_THE_RUN = ("file", "k", "output", "report", "parquet", "threads")


def _names(help: str) -> Any:
    return typer.Option(metavar="NAMES", help=help)


Missing = Annotated[
    str | None, typer.Option(metavar="HOW", help="What to do about gaps: impute (the default), drop or error.")
]
Color = Annotated[str | None, typer.Option("--color", "--colour", metavar="COLUMN", help="Colour the rows by this.")]
Labels = Annotated[str | None, typer.Option(metavar="COLUMN", help="Name the rows by this.")]
Transpose = Annotated[bool | None, typer.Option(help="The observations run along the columns.")]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="A workbook's sheet, by name or by number from 1.")]
Separator = Annotated[
    str | None,
    typer.Option("--separator", "--sep", "--delimiter", metavar="MARK", help="One character, or tab or space."),
]
Decimal = Annotated[str | None, typer.Option(metavar="MARK", help="The decimal mark: . or ,")]
Encoding = Annotated[str | None, typer.Option(metavar="NAME", help="The text's encoding, such as cp1251.")]
Header = Annotated[bool | None, typer.Option(help="Whether the first row holds names.")]
NaValues = Annotated[
    list[str] | None, typer.Option(metavar="TEXT", help="A further spelling of a gap, such as -999. May be repeated.")
]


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
    columns: Annotated[list[str] | None, _names("Analyse only these, as in a,b or 2-5 or a:d or 'gene*'.")] = None,
    exclude: Annotated[list[str] | None, _names("Leave these columns out.")] = None,
    supplementary: Annotated[list[str] | None, _names("Columns to place on the components, not to fit.")] = None,
    supplementary_rows: Annotated[list[str] | None, _names("Rows to place on the components, not to fit.")] = None,
    color: Color = None,
    labels: Labels = None,
    rotate: Annotated[str | None, typer.Option(metavar="HOW", help="Rotate by varimax or promax.")] = None,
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
    given = {name: value for name, value in locals().items() if value is not None and name not in _OF_THE_RUN}
    if center:
        del given["center"]  # Kernel PCA and ICA take no such option.

    def analyse() -> Any:
        from eigenaxis import table

        return table.pca(file, options.n_components(k), **methods.checked(given))

    run(analyse, [file], output, report=report, parquet=parquet, threads=threads)
