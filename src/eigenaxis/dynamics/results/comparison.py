"""How alike the runs of one fit move."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from eigenaxis.dynamics.results import measures
from eigenaxis.dynamics.results.modes import real_axes
from eigenaxis.dynamics.rows.frames import Frames
from eigenaxis.errors import InputError
from eigenaxis.matrices.dense import DenseMatrix
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.options import check_number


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
    check_number("n_modes", asked, 1, whole=True)
    spectra = []
    for piece, start, stop in zip(frames.pieces, frames.starts, frames.starts[1:], strict=False):
        run = frames.changed(pieces=[piece])
        matrix = DenseMatrix(rows.array[start:stop]) if isinstance(rows, DenseMatrix) else run.load()
        spectra.append(real_axes(run, matrix, None, weights))
    count = min(int(asked), *(len(variance) for _, variance in spectra))
    rmsip, overlap = np.eye(len(names)), np.eye(len(names))
    for (i, one), (j, other) in combinations(enumerate(spectra), 2):
        rmsip[i, j] = rmsip[j, i] = measures.rmsip(one[0][:, :count], other[0][:, :count])
        overlap[i, j] = overlap[j, i] = measures.covariance_overlap(*one, *other)
    return RunComparison(names, int(asked), count, rmsip, overlap)
