"""The `eigenaxis` command."""

import gc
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
    try:
        app(prog_name="eigenaxis")
    finally:
        gc.freeze()
