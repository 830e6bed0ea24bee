"""eigenaxis table"""

from pathlib import Path
from typing import Annotated, Any

import typer

from eigenaxis.cli import options
from eigenaxis.cli.running import run


def command(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A CSV file with a header.")],
    k: options.Count = None,
    output: options.Output = options.DEFAULT_OUTPUT,
    scale: Annotated[bool, typer.Option(help="Give every column unit variance.")] = True,
    report: options.Report = True,
    parquet: options.Parquet = False,
    threads: options.Threads = None,
    memory: options.Memory = None,
) -> None:
    """Principal components of a table."""

    def analyse() -> Any:
        from eigenaxis import table

        return table.pca(file, options.n_components(k), scale=scale, memory=memory)

    run(analyse, [file], output, report=report, parquet=parquet, threads=threads)
