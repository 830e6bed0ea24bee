"""eigenaxis climate"""

from pathlib import Path
from typing import Annotated, Any

import typer

import eigenaxis
from eigenaxis.cli import options
from eigenaxis.cli.options import valued
from eigenaxis.cli.running import run


def command(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="NetCDF files, or a Zarr store.")],
    k: options.Count = None,
    output: options.Output = options.DEFAULT_OUTPUT,
    variable: Annotated[
        list[str] | None, valued("NAME", "The variable to analyse. Repeat it to combine fields.")
    ] = None,
    time: Annotated[str | None, valued("NAME", "The time axis, where the metadata does not tell.")] = None,
    level: Annotated[str | None, valued("VALUES", "Levels to keep: 500hPa, 850,500 or plev=500,member=1.")] = None,
    region: Annotated[str | None, valued("BOX", "Such as lat=20:80,lon=-80:40. Longitudes run west to east.")] = None,
    period: Annotated[str | None, valued("FROM:TO", "Years, months or days, such as 1950:2010.")] = None,
    season: Annotated[str | None, valued("MONTHS", "Such as DJF, Nov-Mar or Jan.")] = None,
    season_mean: Annotated[bool, typer.Option(help="Average each whole season, or keep its single steps.")] = True,
    keep_seasonal: Annotated[bool, typer.Option("--keep-seasonal", help="Leave the seasonal cycle in.")] = False,
    detrend: Annotated[bool, typer.Option("--detrend", help="Remove each cell's linear trend.")] = False,
    base: Annotated[str | None, valued("FROM:TO", "The period for the climatology.", "--base", "--base-period")] = None,
    scale: Annotated[bool, typer.Option(help="Give each cell unit variance.")] = False,
    weights: Annotated[str, valued("KIND", "area, coslat, none, or a variable of cell areas.")] = "area",
    fill_value: Annotated[float | None, valued("X", "A value that marks gaps, unknown to the file.")] = None,
    max_missing: Annotated[float, valued("SHARE", "Mask cells that lack more of the steps.")] = 0.5,
    sign: Annotated[str | None, valued("PLACE", "Make each mode positive at a point or box: lat=38,lon=-28.")] = None,
    rotate: Annotated[str | None, valued("HOW", "Also rotate the modes, by varimax or promax.")] = None,
    report: options.Report = True,
    parquet: options.Parquet = False,
    threads: options.Threads = None,
    memory: options.Memory = None,
    device: options.Device = None,
    scheduler: options.Scheduler = None,
) -> None:
    """EOFs of a gridded climate field."""
    given = options.keywords(locals(), "inputs")

    def analyse() -> Any:
        return eigenaxis.climate.eof(inputs, options.n_components(k), **given)

    run(analyse, inputs, output, report=report, parquet=parquet, threads=threads)
