"""eigenaxis project"""

from pathlib import Path
from typing import Annotated, Any

import typer

from eigenaxis.cli import options
from eigenaxis.cli.running import run


def command(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="The model.npz of an earlier run.")],
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="New input of the same kind.")],
    output: options.Output = Path("eigenaxis-projection"),
    report: options.Report = True,
    parquet: options.Parquet = False,
    threads: options.Threads = None,
    memory: options.Memory = None,
) -> None:
    """Score new input on a saved model, prepared as the fitted input was."""

    def analyse() -> Any:
        from eigenaxis.api.functions import load

        fit = load(model)
        if fit.kind == "pca":
            from eigenaxis.table import TableFit

            fit = TableFit.extending(fit)
        return fit.project(*inputs, memory=memory)

    run(analyse, [model, *inputs], output, report=report, parquet=parquet, threads=threads)
