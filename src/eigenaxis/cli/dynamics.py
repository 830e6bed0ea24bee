"""eigenaxis dynamics"""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

import eigenaxis
from eigenaxis.cli import options
from eigenaxis.cli.options import valued
from eigenaxis.cli.running import run
from eigenaxis.errors import InputError

Start = Annotated[int | None, valued("N", "The first frame of each run to use, counted from 0.")]
Stop = Annotated[int | None, valued("N", "The frame of each run to stop before.")]
Step = Annotated[int | None, typer.Option(metavar="N", min=1, help="Use every Nth frame.")]


def command(
    topology: Annotated[Path, typer.Argument(metavar="TOPOLOGY", help="A PDB, GRO, PSF, TPR or prmtop file.")],
    trajectories: Annotated[
        list[Path] | None,
        typer.Argument(metavar="TRAJECTORY...", help="XTC, TRR, DCD, Amber NetCDF or PDB files, one for each run."),
    ] = None,
    k: options.Count = None,
    output: options.Output = options.DEFAULT_OUTPUT,
    select: Annotated[str | None, valued("TEXT", "The atoms, in MDAnalysis's language. By default, α-carbons.")] = None,
    fit_select: Annotated[str | None, valued("TEXT", "The atoms to superpose on. By default, those selected.")] = None,
    start: Start = None,
    stop: Stop = None,
    step: Step = None,
    reference: Annotated[str, valued("first|mean|FILE", "What frames are superposed on.")] = "first",
    mass: Annotated[bool, typer.Option(help="Weight the superposition and the coordinates by mass.")] = True,
    whole: Annotated[bool, typer.Option(help="Make molecules whole across the periodic box.")] = True,
    dihedral: Annotated[bool, typer.Option("--dihedral", help="Analyse backbone φ and ψ, not coordinates.")] = False,
    temperature: Annotated[float | None, valued("K", "For frequencies and entropies. The default is 300.")] = None,
    overlap: Annotated[
        list[Path] | None, valued("FILE", "Compare the modes with the change to this structure, or between two.")
    ] = None,
    filter: Annotated[str | None, valued("MODES", "Write filtered.dcd, with only these modes, such as 1-3,5.")] = None,
    report: options.Report = True,
    parquet: options.Parquet = False,
    threads: options.Threads = None,
    memory: options.Memory = None,
    device: options.Device = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Essential dynamics and quasi-harmonic analysis of trajectories, in Å and u."""
    given = options.keywords(locals(), "topology", "trajectories", "filter")

    def analyse() -> Any:
        modes = None if filter is None else mode_numbers(filter)
        return eigenaxis.dynamics.pca(topology, trajectories, options.n_components(k), filter=modes, **given)

    structures = [*(overlap or []), *([] if reference in ("first", "mean") else [Path(reference)])]
    inputs = [*structures, topology, *(trajectories or [])]
    run(analyse, inputs, output, report=report, parquet=parquet, threads=threads)


def mode_numbers(text: str) -> list[int]:
    """[1, 2, 3, 5] from "1-3,5"."""
    numbers: list[int] = []
    for part in re.split(r"[,\s]+", text.strip()):
        match = re.fullmatch(r"([1-9][0-9]{0,4})(?:-([1-9][0-9]{0,4}))?", part)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise InputError(f"--filter is {text!r}. Give the numbers of modes, from 1, such as 1 or 1-3,5.")
        numbers += range(int(match[1]), int(match[2] or match[1]) + 1)
    return numbers
