"""How alike the runs of one fit move."""

from dataclasses import dataclass
from itertools import combinations
from numbers import Integral

import numpy as np

from eigenaxis.dynamics import measures
from eigenaxis.dynamics.frames import Frames
from eigenaxis.dynamics.modes import most_modes, real_modes
from eigenaxis.errors import InputError
from eigenaxis.matrices.dense import DenseMatrix
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.runtime.arrays import Array


@dataclass(frozen=True)
class RunComparison:
    """Symmetric matrices with a row for each run. RMSIP is over `n_modes`: those `asked` for, if all have them."""

    names: tuple[str, ...]
    asked: int
    n_modes: int
    rmsip: Array
    covariance_overlap: Array


def compare_runs(
    names: tuple[str, ...], frames: Frames, rows: Matrix, weights: Array | None, asked: int
) -> RunComparison:
    if len(names) < 2:
        raise InputError("The fit has one run. Give a list of trajectories, or compare two fits with rmsip.")
    if not (isinstance(asked, int | Integral) and asked >= 1):
        raise InputError(f"n_modes is {asked!r}. Give a whole number from 1.")
    models = []
    for piece, start, stop in zip(frames.pieces, frames.starts, frames.starts[1:], strict=False):
        run = Frames([piece], frames.links, frames.indices, frames.features)
        run.memory, run.peak = frames.memory, frames.peak
        matrix = DenseMatrix(rows.array[start:stop]) if isinstance(rows, DenseMatrix) else run.load()
        models.append(real_modes(run, matrix, most_modes(run), weights).model)
    count = min(int(asked), *(model.n_components for model in models))
    rmsip, overlap = np.eye(len(names)), np.eye(len(names))
    for (i, one), (j, other) in combinations(enumerate(models), 2):
        rmsip[i, j] = rmsip[j, i] = measures.rmsip(one.axes[:, :count], other.axes[:, :count])
        overlap[i, j] = overlap[j, i] = measures.covariance_overlap(one.axes, one.variance, other.axes, other.variance)
    return RunComparison(names, int(asked), count, rmsip, overlap)
