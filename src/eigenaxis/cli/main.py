"""The `eigenaxis` command."""

import gc
import sys
import warnings
from importlib import import_module
from typing import Annotated

import typer

from eigenaxis import FIELDS, __version__

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)

for name in ("demo", *FIELDS, "project"):
    app.command(name)(import_module(f"eigenaxis.cli.{name}").command)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"eigenaxis {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Principal component analysis of tables, genotypes, single cells, trajectories and climate fields."""


def main() -> None:
    # Imports make many objects and little garbage. Searching them, now and at exit, would take a tenth of a short run.
    gc.set_threshold(100_000)
    if not any(argument.startswith("--scheduler") for argument in sys.argv):
        _hide("dask", "distributed", "sparse", "coverage")
    try:
        app(prog_name="eigenaxis")
    finally:
        gc.freeze()


def _hide(*packages: str) -> None:
    """xarray, anndata and Numba import these wherever they are installed, which takes up to 0.6 s."""
    sys.modules.update(dict.fromkeys(set(packages) - set(sys.modules)))  # type: ignore[arg-type]
    warnings.filterwarnings("ignore", "Numba extension module")
