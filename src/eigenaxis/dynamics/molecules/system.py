"""Users' inputs as a topology and runs, with the frames of each that are to be used."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from eigenaxis.dynamics.molecules.atoms import Atoms
from eigenaxis.dynamics.molecules.topology import Topology
from eigenaxis.dynamics.periodic.boxes import given_boxes, inverses_and_heights
from eigenaxis.dynamics.periodic.repair import Links
from eigenaxis.dynamics.readers import binary_format, open_run, universe_run
from eigenaxis.dynamics.readers.run import ArrayRun, JoinedRun, Run
from eigenaxis.dynamics.readers.screening import plain_suffix
from eigenaxis.errors import InputError
from eigenaxis.model.changes import Change
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.files import is_path
from eigenaxis.runtime.options import check_number

STRUCTURE_SUFFIXES = {".pdb", ".ent", ".gro", ".pdbqt", ".pqr", ".mol2"}
TOPOLOGY_SUFFIXES = {".psf", ".tpr", ".prmtop", ".parm7", ".top", ".itp"}
# In Å no bond is this short. In nm, even the step from one α-carbon to the next is.
CLOSEST_ATOMS = 0.6

Piece = tuple[Run, Array]
"""A run, and the numbers of its frames that are used."""


@dataclass
class System:
    topology: Topology | None
    pieces: list[Piece]
    changes: list[Change] = field(default_factory=list)

    def __post_init__(self) -> None:
        run, frames = self.pieces[0]
        self.name = self.topology.name if self.topology else run.name
        self.n_atoms = self.topology.n_atoms if self.topology else run.n_atoms
        for other, _ in self.pieces:
            _check_atom_count(other, self.name, self.n_atoms)
        positions, boxes = run.read(frames[:1], np.arange(self.n_atoms))
        # Atoms that are not used may be NaN. Those that are used are checked with their frames.
        self.positions = np.where(np.abs(positions[0]) < 1e9, positions[0], 0)
        self.height = np.inf if boxes is None else float(inverses_and_heights(boxes, self.n_atoms)[1][0])
        self.box = None if boxes is None or self.height == np.inf else boxes[0]
        if self.topology:
            self.check_units()
            self.topology.place(self.positions, self.box)

    def check_units(self) -> None:
        """For coordinates that are known to be of real atoms. An array states no unit, and MDTraj's are in nm."""
        for run, frames in self.pieces:
            if isinstance(run, ArrayRun) and self.n_atoms > 2:
                positions = run.read(frames[:1], np.arange(self.n_atoms))[0][0]
                if 0 < (step := np.median(np.linalg.norm(np.diff(positions, axis=0), axis=1))) < CLOSEST_ATOMS:
                    raise InputError(
                        f"{run.name} has neighbouring atoms about {step:.2g} apart, so it is not in Å. "
                        "Multiply coordinates in nm by 10."
                    )

    @cached_property
    def atoms(self) -> Atoms:
        return self.topology.atoms if self.topology else Atoms.nameless(self.n_atoms)

    def links(self, wanted: Array, whole: bool, atoms: Atoms | None = None) -> Links:
        """How to make the `wanted` atoms whole. `atoms` describes the system where it has no topology."""
        wanted = np.unique(wanted)
        if not whole:
            return Links.none(wanted)
        if not self.topology and self.box is None:
            return Links.chain(wanted)
        from eigenaxis.dynamics.periodic.links import link

        bonds = self.topology.bonds if self.topology else np.empty((0, 2), np.int64)
        links = link(atoms or self.atoms, bonds, self.positions, self.box, self.height, wanted)
        return links if self.topology else Links(links.atoms, links.edges, np.zeros_like(links.bonded))


def open_system(topology: Any, trajectory: Any, window: slice = slice(None), box: Any = None) -> System:
    """`topology` may be a Universe or an array alone, or a structure file that is its own trajectory."""
    if trajectory is None and topology is not None and not (is_path(topology) or _is_universe(topology)):
        topology, trajectory = None, topology
    sources = _as_list(trajectory)
    described, changes = _topology(topology), []
    if not sources:
        if topology is None or (is_path(topology) and plain_suffix(topology) in TOPOLOGY_SUFFIXES):
            raise InputError(f"{topology or 'The input'} holds no frames. Give the trajectory after the topology.")
        sources = [topology]
    runs = [_run(source, described.n_atoms if described else None, box) for source in sources]
    if box is not None and any(is_path(source) or _is_universe(source) for source in sources):
        raise InputError("box is for coordinate arrays; files and Universes state their own. Leave it out.")
    if all(run.n_frames == 1 for run in runs):
        if _one_of_the_structures(topology, sources) and (first := open_run(topology)).n_frames == 1:
            runs.insert(0, first)
            changes.append(Change.of("added", 1, "frames", "the topology is one of the structures"))
        for run in runs:
            _check_atom_count(run, runs[0].name, runs[0].n_atoms)
        runs = [JoinedRun(runs)] if len(runs) > 1 else runs
    pieces = [(run, _frames(run, window)) for run in runs]
    if repeating := [at for at in range(1, len(pieces)) if _begins_with_the_end(*pieces[at], *pieces[at - 1])]:
        pieces = [(run, frames[at in repeating :]) for at, (run, frames) in enumerate(pieces)]
        changes.append(Change.of("skipped", len(repeating), "frames", "the same as the last of the file before"))
    return System(described, pieces, changes)


def _begins_with_the_end(run: Run, frames: Array, earlier: Run, earlier_frames: Array) -> bool:
    """A simulation that goes on from a checkpoint writes that frame to both files."""
    if run.times is None or earlier.times is None or run.n_atoms != earlier.n_atoms or len(frames) < 2:
        return False
    atoms, first, last = np.arange(run.n_atoms), frames[:1], earlier_frames[-1:]
    same_time = run.times[first[0]] == earlier.times[last[0]]
    return bool(same_time and np.array_equal(run.read(first, atoms)[0], earlier.read(last, atoms)[0]))


def open_inputs(inputs: Sequence[Any], window: slice = slice(None), box: Any = None) -> System:
    """Trajectories, with or without a topology before them."""
    inputs = _as_list(inputs[0]) if len(inputs) == 1 else list(inputs)
    if not inputs:
        raise InputError("There is no input. Give a trajectory, a structure, a Universe or a coordinate array.")
    first, *rest = inputs
    trajectories = [item for source in rest for item in _as_list(source)]
    if _is_universe(first) or (is_path(first) and not binary_format(first) and plain_suffix(first) != ".npy"):
        return open_system(first, trajectories, window, box)
    return open_system(None, [first, *trajectories] if rest else first, window, box)


def _is_universe(source: Any) -> bool:
    return hasattr(source, "universe") and hasattr(source, "atoms")


def _as_list(trajectory: Any) -> list[Any]:
    if not isinstance(trajectory, list | tuple):
        return [] if trajectory is None else [trajectory]
    several = all(is_path(item) or _is_universe(item) or getattr(item, "ndim", 0) == 3 for item in trajectory)
    return list(trajectory) if several else [trajectory]


def _topology(source: Any) -> Topology | None:
    if source is None:
        return None
    if is_path(source):
        return Topology.read(source)
    if not _is_universe(source):
        raise InputError(f"The topology is a {type(source).__name__}. Give a file's path or an MDAnalysis Universe.")
    return Topology(source.atoms, "The Universe", borrowed=True)


def _run(source: Any, n_atoms: int | None, box: Any) -> Run:
    if is_path(source):
        return open_run(source, n_atoms)
    if _is_universe(source):
        if not hasattr(source.universe, "trajectory"):
            raise InputError("The Universe has no trajectory. Load one into it, or give the file after it.")
        return universe_run(source.universe.trajectory)
    if hasattr(source, "xyz"):
        raise InputError("An MDTraj trajectory is in nm. Give its topology's file, and then 10 * trajectory.xyz.")
    try:
        array = source if hasattr(source, "shape") and hasattr(source.dtype, "kind") else np.asarray(source)
    except (ValueError, AttributeError) as error:
        raise InputError(f"The trajectory is not an array of shape (frames, atoms, 3): {error}.") from error
    if len(array.shape) == 2 and not array.shape[1] % 3:
        array = array[None] if array.shape[1] == 3 else np.asanyarray(array).reshape(len(array), array.shape[1] // 3, 3)
    run = ArrayRun(array)
    run.boxes = None if box is None else given_boxes(box, run.n_frames)
    return run


def _one_of_the_structures(topology: Any, sources: list[Any]) -> bool:
    """Whether the topology is just the first of several like files, as after `eigenaxis dynamics *.pdb`."""
    if not all(map(is_path, [topology, *sources])) or plain_suffix(topology) not in STRUCTURE_SUFFIXES:
        return False
    return all(
        plain_suffix(path) == plain_suffix(topology) and not os.path.samefile(path, topology) for path in sources
    )


def _check_atom_count(run: Run, name: str, n_atoms: int) -> None:
    if run.n_atoms != n_atoms:
        raise InputError(
            f"The atom counts differ: {name} has {n_atoms:,} atoms, but {run.name} has {run.n_atoms:,}. "
            "Give a topology with just the atoms that the trajectory holds."
        )


def _frames(run: Run, window: slice) -> Array:
    for option in ("start", "stop", "step"):
        check_number(option, getattr(window, option), 1 if option == "step" else -np.inf, whole=True)
    if run.cut_off and (window.stop is None or window.stop > run.n_frames):
        raise InputError(
            f"{run.name} is cut off or damaged after {run.n_frames:,} whole frames. "
            f"Copy the file again, or use those frames with --stop {run.n_frames}."
        )
    frames = np.arange(run.n_frames)[window]
    if not len(frames):
        raise InputError(
            f"{run.name} has {run.n_frames:,} frames, and none lies from start {window.start or 0} to stop "
            f"{'the end' if window.stop is None else window.stop}. These count frames from 0 in each run, not time."
        )
    return frames
