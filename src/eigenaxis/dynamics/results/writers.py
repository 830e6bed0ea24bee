"""Structures, trajectories and tables for viewers and other tools."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from eigenaxis.api.tabular import write_table
from eigenaxis.dynamics.molecules.atoms import Atoms
from eigenaxis.dynamics.readers.run import quietly
from eigenaxis.dynamics.results.thermodynamics import mode_entropies
from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array, spans_of
from eigenaxis.runtime.extras import require
from eigenaxis.runtime.files import atomic

if TYPE_CHECKING:
    from eigenaxis.dynamics.results.cartesian import DynamicsFit

MOST_MOVIES = 100
# Each movie runs between these multiples of its mode's standard deviation.
MOVIE_STEPS = np.linspace(-2, 2, 11)
TRAJECTORY_FORMATS = {".dcd": "DCD", ".xtc": "XTC", ".trr": "TRR", ".nc": "NCDF", ".ncdf": "NCDF"}


def write_fit_formats(fit: "DynamicsFit", folder: Path) -> None:
    atoms, steps = fit.atoms, fit.displacements * fit.model.deviations[:, None, None]
    records = _pdb_records(atoms)
    write_pdb(folder / "average.pdb", records, [fit.average], fit.rmsf)
    for name, step, rmsf in zip(fit.component_names[:MOST_MOVIES], steps, fit.rmsf_by_mode.T, strict=False):
        write_pdb(folder / f"mode_{name}.pdb", records, fit.average + MOVIE_STEPS[:, None, None] * step, rmsf)
    write_nmd(folder / "modes.nmd", atoms, fit.average, steps, fit.rmsf)
    rmsf = np.column_stack([fit.rmsf, fit.rmsf_by_mode])
    write_table(folder / "rmsf.csv", "atom", atoms.labels(), ["total", *fit.component_names], rmsf)
    mapped, correlation = fit.correlation_map()
    labels = [_plain(label, "#:") for label in mapped.labels()]
    labels = labels if len(set(labels)) == len(labels) else [f"atom{index}" for index in mapped.indices]
    write_table(folder / "cross_correlation.csv", "atom", labels, labels, correlation.round(5))
    if fit.has_entropy:
        columns = fit.spectrum, fit.frequencies(), *mode_entropies(fit.oscillators(), fit.temperature)
        names = ["variance", "frequency", "quasi_harmonic_entropy", "schlitter_entropy"]
        write_table(folder / "spectrum.csv", "mode", None, names, np.column_stack(columns))
    if "filter" in fit.settings and fit.score_array is not None:
        write_filtered(fit, folder / "filtered.dcd", fit.settings["filter"])


@lru_cache(4096)
def _plain(text: str, also: str = "") -> str:
    """A name as one word that means nothing to Tcl, which reads NMD files, nor to a spreadsheet or to `%`."""
    return re.sub(rf"^[+\-]|[^A-Za-z0-9'*+\-{also}]", "_", text)


def _b_factors(rmsf: Array) -> Array:
    return 8 * np.pi**2 / 3 * rmsf**2


def _pdb_records(atoms: Atoms) -> str:
    """A template that takes all B-factors, and then all of a frame: thirty times as fast as MDAnalysis's writer."""
    chains = list(dict.fromkeys(atoms.chains.tolist()))
    short = all(len(chain) <= 1 for chain in chains)
    letters = {chain: _plain(chain) if short else chr(ord("A") + place % 26) for place, chain in enumerate(chains)}
    columns, lines = (atoms.names, atoms.resnames, atoms.chains, atoms.resids), []
    for serial, (name, resname, chain, resid) in enumerate(zip(*map(np.ndarray.tolist, columns), strict=True), 1):
        name = _plain(name)[:4]
        lines.append(
            f"ATOM  {serial % 100000:5d} {name if len(name) == 4 else ' ' + name:4} {_plain(resname)[:4]:4}"
            f"{letters[chain]:1}{resid if -1000 < resid < 0 else resid % 10000:4d}    %%8.3f%%8.3f%%8.3f  1.00%6.2f\n"
        )
    return "".join(lines)


def write_pdb(path: Path, records: str, frames: Iterable[Array], rmsf: Array) -> None:
    template = records % tuple(np.minimum(_b_factors(rmsf), 999.99).tolist())
    with path.open("w", encoding="ascii") as file:
        for number, frame in enumerate(frames, 1):
            # Wider numbers would run into each other, so a structure that lies far out is written at the origin.
            frame = frame if frame.min() > -999 and frame.max() < 9999 else frame - frame.mean(axis=0)
            file.write(f"MODEL {number:8d}\n{template % tuple(frame.ravel().tolist())}ENDMDL\n")
        file.write("END\n")


def write_nmd(path: Path, atoms: Atoms, average: Array, steps: Array, rmsf: Array) -> None:
    """The format of VMD's Normal Mode Wizard. A mode is its number, its amplitude in Å and its unit direction."""

    def words(values: Array, blank: str = "X") -> str:
        return " ".join(_plain(str(value)) or blank for value in values.tolist())

    def numbers(values: Array, style: str) -> str:
        return " ".join([style] * values.size) % tuple(values.ravel().tolist())

    lines = [
        "name eigenaxis",
        f"atomnames {words(atoms.names)}",
        f"resnames {words(atoms.resnames)}",
        f"resids {numbers(atoms.resids, '%d')}",
        f"chainids {words(atoms.chains, 'A')}",
        f"bfactors {numbers(_b_factors(rmsf), '%.2f')}",
        f"coordinates {numbers(average, '%.3f')}",
    ]
    for number, step in enumerate(steps, 1):
        amplitude = np.linalg.norm(step)
        lines.append(f"mode {number} {amplitude:.6f} {numbers(step / amplitude, '%.6f')}")
    path.write_text("\n".join(lines) + "\n", encoding="ascii")


def write_filtered(fit: "DynamicsFit", path: Path, modes: Any) -> None:
    suffix, count = path.suffix.lower(), len(fit.average)
    if suffix != ".pdb" and suffix not in TRAJECTORY_FORMATS:
        raise InputError(f"{path} names no trajectory format. End it in .dcd, .xtc, .trr, .nc or .pdb.")

    def frames() -> Iterator[Array]:
        for span in spans_of(len(fit.scores), max(1, 2**20 // count)):
            yield from fit.filtered(modes, span)

    with atomic(path) as scratch:
        if suffix == ".pdb":
            rmsf = np.linalg.norm(fit.rmsf_by_mode[:, fit.mode_positions(modes)], axis=1)
            return write_pdb(scratch, _pdb_records(fit.atoms), frames(), rmsf)
        library = require("MDAnalysis", "dynamics")
        universe = library.Universe.empty(count, trajectory=True)
        current = universe.trajectory.ts
        times = fit.timeline.times if fit.timeline and len(fit.timeline.run_names) == 1 else None
        times = np.arange(len(fit.scores), dtype=float) if times is None else times
        options = {"dt": float(times[1] - times[0])} if suffix == ".dcd" else {}
        with quietly(), library.Writer(str(scratch), count, format=TRAJECTORY_FORMATS[suffix], **options) as writer:
            for number, frame in enumerate(frames()):
                current.frame, current.time, current.positions = number, times[number], frame
                writer.write(universe)
