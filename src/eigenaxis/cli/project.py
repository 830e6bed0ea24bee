"""eigenaxis project"""

import inspect
from pathlib import Path
from typing import Annotated, Any

import typer

from eigenaxis.cli import dynamics, options, table
from eigenaxis.cli.options import valued
from eigenaxis.cli.running import run
from eigenaxis.errors import InputError
from eigenaxis.runtime.options import flag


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
    device: options.Device = None,
    scheduler: options.Scheduler = None,
    missing: table.Missing = None,
    color: table.Color = None,
    labels: table.Labels = None,
    transpose: table.Transpose = None,
    sheet: table.Sheet = None,
    separator: table.Separator = None,
    decimal: table.Decimal = None,
    encoding: table.Encoding = None,
    header: table.Header = None,
    na_values: table.NaValues = None,
    min_overlap: Annotated[
        float | None, valued("SHARE", "Genetics, cells: the least share of the model's variants or genes to accept.")
    ] = None,
    shrinkage_correction: Annotated[bool | None, typer.Option(help="Genetics: undo new samples' shrinkage.")] = None,
    populations: Annotated[Path | None, valued("FILE", "Genetics: each sample's population.")] = None,
    layer: Annotated[str | None, valued("NAME", "Cells: the layer that holds the counts.")] = None,
    use_raw: Annotated[bool | None, typer.Option("--use-raw", help="Cells: read .raw.")] = None,
    genome: Annotated[str | None, valued("NAME", "Cells: the genome of a 10x file that has several.")] = None,
    values: Annotated[str | None, valued("KIND", "Cells: auto, counts or logged.")] = None,
    start: dynamics.Start = None,
    stop: dynamics.Stop = None,
    step: dynamics.Step = None,
    variable: Annotated[list[str] | None, valued("NAME", "Climate: the variable to read.")] = None,
    anomalies: Annotated[bool | None, typer.Option("--anomalies", help="Climate: the input is anomalies.")] = None,
    fill_value: Annotated[float | None, valued("X", "Climate: a value that marks gaps.")] = None,
) -> None:
    """Score new input on a saved model, prepared as the fitted input was. Each kind of model takes its own options."""
    given = options.keywords(locals(), "model", "inputs")

    def analyse() -> Any:
        fit = _load(model)
        if foreign := [name for name in given if name not in inspect.signature(fit.project).parameters]:
            raise InputError(f"{model} is a {fit.kind} model, which takes no {flag(foreign[0])}. Leave it out.")
        if k is not None and k > fit.n_components:
            raise InputError(f"-k is {k}, but {model} has {fit.n_components} components. Ask for no more than that.")
        projection = fit.project(*inputs, **given)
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
