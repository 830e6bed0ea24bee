"""The options that all commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from eigenaxis.errors import InputError

DEFAULT_OUTPUT = Path("eigenaxis-results")

Count = Annotated[
    str | None,
    typer.Option(
        "-k", "--components", metavar="K", help="A number of components, a share of variance such as 0.9, or auto."
    ),
]
Output = Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="The folder for the results.")]
Report = Annotated[bool, typer.Option("--report/--no-report", help="Write report.html.")]
Parquet = Annotated[bool, typer.Option("--parquet", help="Write scores and loadings as Parquet, not CSV.")]
Threads = Annotated[int | None, typer.Option(metavar="N", min=1, help="Threads to use. The default is every core.")]
Memory = Annotated[str | None, typer.Option(metavar="SIZE", help="A memory budget, such as 2GB.")]
Device = Annotated[str | None, typer.Option(metavar="NAME", help="Compute on a GPU: cuda, or cuda:1.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Compute on this Dask scheduler's workers.")]


def valued(metavar: str, help: str, *names: str) -> Any:
    """An option that takes a value."""
    return typer.Option(*names, metavar=metavar, help=help)


def keywords(parameters: dict[str, Any], *positional: str) -> dict[str, Any]:
    """Of a command's `locals()`, those given that its function takes as keywords of the same names."""
    others = ("k", "output", "report", "parquet", "threads", *positional)
    return {name: value for name, value in parameters.items() if value is not None and name not in others}


def number_or_word(text: str, kind: type) -> Any:
    try:
        return kind(text)
    except ValueError:
        return text.lower()


def n_components(text: str | None) -> int | float | str | None:
    """The value of -k, as the library's `n_components`."""
    if text is None or text.lower() in ("auto", "tracy-widom", "parallel", "gavish-donoho"):
        return text and text.lower()
    try:
        number = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        number = 0.0
    if 0 < number < 1:
        return number
    if number >= 1 and number.is_integer() and not text.endswith("%"):
        return int(number)
    raise InputError(f"-k is {text!r}. Give a whole number from 1, a share of variance such as 0.9, or auto.")
