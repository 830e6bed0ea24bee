"""The structure that frames are superposed on."""

from dataclasses import replace
from typing import Any

import numpy as np

from eigenaxis.dynamics.molecules.selection import Selection
from eigenaxis.dynamics.molecules.system import System, open_inputs
from eigenaxis.dynamics.periodic.repair import Links
from eigenaxis.dynamics.readers.run import ArrayRun
from eigenaxis.dynamics.rows.features import Superposition
from eigenaxis.dynamics.rows.frames import Frames, whole_frames
from eigenaxis.errors import ConvergenceError, InputError
from eigenaxis.matrices.affine import ROWS
from eigenaxis.matrices.dense import DenseMatrix
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.runtime.arrays import Array

# The mean has settled when a round moves it by less than this share of its radius.
SETTLED = 1e-6
MOST_ROUNDS = 200


def structure(source: Any, selection: Selection) -> Array:
    """The whole positions of the selection's atoms in the first frame of a file, a Universe or an array."""
    system = open_inputs([source], slice(0, 1))
    return first_frame(system, *selection.locate(system))


def first_frame(system: System, indices: Array, links: Links) -> Array:
    run, frames = system.pieces[0]
    positions, _, _ = whole_frames(run, frames[:1], links)
    return positions[0, np.searchsorted(links.atoms, indices)].astype(np.float64)


def check_rigid(reference: Array, name: str) -> None:
    spreads = np.linalg.svd(reference - reference.mean(axis=0), compute_uv=False)
    if len(reference) < 3 or not spreads[1] > 1e-5 * spreads[0]:
        raise InputError(
            f"The {len(reference):,} fitted atoms of {name} lie on one line, which fixes no rotation. "
            "Give at least three that do not, with --fit-select."
        )


def mean_reference(frames: Frames, start: Superposition) -> Superposition:
    """Superpose on the mean, and again on the new mean, until it stays put."""
    current = replace(start, analysed=start.fitted)
    frames = frames.changed(current)
    matrix = frames.load()
    if isinstance(matrix, DenseMatrix):
        # Later rounds need not decode again.
        everything = np.arange(len(start.fitted))
        run = ArrayRun(matrix.array.reshape(matrix.shape[0], -1, 3))
        current = replace(current, analysed=everything, fitted=everything)
        frames = Frames([(run, np.arange(run.n_frames))], Links.none(everything), everything, current)
    radius = np.linalg.norm(start.reference - start.reference.mean(axis=0))
    for _ in range(MOST_ROUNDS):
        mean = _mean(matrix)
        if np.linalg.norm(mean - current.reference) <= SETTLED * radius:
            return replace(start, reference=mean)
        current = replace(current, reference=mean)
        matrix = frames.changed(current)
    raise ConvergenceError(
        "The mean structure does not settle, as the fitted atoms have no common shape. "
        "Fit on a rigid part with --fit-select, or use --reference first."
    )


def _mean(matrix: Matrix) -> Array:
    total = matrix.reduce(ROWS, lambda block, _: block.values(slice(None)).sum(0, np.float64), "Mean structure")
    return total.reshape(-1, 3) / matrix.shape[0]
