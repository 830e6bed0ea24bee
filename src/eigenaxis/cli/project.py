"""eigenaxis project"""

import inspect
from pathlib import Path
from typing import Annotated, Any

import typer

from eigenaxis.cli import options
from eigenaxis.cli.running import run
from eigenaxis.errors import InputError


def command(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="The model.npz of an earlier run.")],
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="New input of the same kind.")],
    k: Annotated[
        int | None, typer.Option("-k", "--components", metavar="K", min=1, help="Keep only the first K components.")
    ] = None,
    output: options.Output = Path("eigenaxis-projection"),
    report: options.Report = True,
    parquet: options.Parquet = False,
    threads: options.Threads = None,
    memory: options.Memory = None,
    variable: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Climate: the variable to read.")] = None,
    anomalies: Annotated[bool | None, typer.Option("--anomalies", help="Climate: the input is anomalies.")] = None,
) -> None:
    """Score new input on a saved model, prepared as the fitted input was."""
    given = {"variable": variable, "anomalies": anomalies}

    def analyse() -> Any:
        fit = _load(model)
        chosen = {name: value for name, value in given.items() if value is not None}
        accepted = inspect.signature(fit.project).parameters
        if foreign := [name for name in chosen if name not in accepted]:
            option = "--" + foreign[0].replace("_", "-")
            raise InputError(f"{model} is a {fit.kind} model, which takes no {option}. Leave it out.")
        if k is not None and k > fit.n_components:
            raise InputError(f"-k is {k}, but {model} has {fit.n_components} components. Ask for no more than that.")
        projection = fit.project(*inputs, memory=memory, **chosen)
        if k is not None:
            projection.scores = projection.scores[:, :k]
        return projection

    run(analyse, [model, *inputs], output, report=report, parquet=parquet, threads=threads)


def _load(path: Path) -> Any:
    from eigenaxis.api.functions import load

    fit = load(path)
    if fit.kind != "pca":
        return fit
    from eigenaxis.table import TableFit

    return TableFit.extending(fit)  # A plain matrix's model reads its new rows as a table.
