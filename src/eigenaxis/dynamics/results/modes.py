"""The engine's components of some frames, without those that the fit or the input's rounding made."""

from numbers import Integral
from typing import Any

import numpy as np

from eigenaxis.api.fit import Fit
from eigenaxis.api.series import Series, series_pca
from eigenaxis.dynamics.rows.frames import Frames
from eigenaxis.errors import InputError
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.matrices.view import Preparation
from eigenaxis.methods.pca import decompose
from eigenaxis.runtime.arrays import EPS, Array
from eigenaxis.solvers.eigenpairs import Tolerance


class StillError(InputError):
    """The frames have no mode that is not null."""


def most_modes(frames: Frames) -> int:
    if frames.shape[0] < 2:
        name = frames.pieces[0][0].name
        raise StillError(f"Only 1 frame of {name} is used, but motion needs at least 2. Give a trajectory of more.")
    return min(frames.shape[0] - 1, frames.features.freedom)


def null_variance(frames: Frames, weights: Array | None) -> float:
    """The most that rounding of the stored coordinates gives to any mode.

    The engine cannot know it, since it sees the coordinates only after they were moved.
    """
    rows, columns = frames.shape
    rounding = max(EPS[frames.dtype], 1e-13) * frames.peak
    return float((rounding * (1 + np.sqrt(columns / rows)) * (1 if weights is None else weights.max())) ** 2)


def real_modes(frames: Frames, matrix: Matrix, wanted: Any, weights: Array | None, **options: Any) -> Fit:
    """`matrix` holds the rows of `frames`. A count is cut to the modes that there are."""
    most = most_modes(frames)
    if isinstance(wanted, Integral) and not isinstance(wanted, bool):
        wanted = min(int(wanted), most)
    series = Series(rank=most, run_starts=frames.starts[:-1].tolist())
    fit = series_pca(matrix, wanted, series, column_weights=weights, **options)
    real = min(_real_count(frames, fit.variance, weights), most)
    return fit if real == fit.n_components else series_pca(matrix, real, series, column_weights=weights, **options)


def real_axes(frames: Frames, matrix: Matrix, count: int | None, weights: Array | None) -> tuple[Array, Array]:
    """The axes and variances of `count` modes, or of all, without scores."""
    wanted = min(count or matrix.shape[1], most_modes(frames))
    # The small modes of a whole spectrum are beyond float32, and a tighter tolerance saves that attempt.
    tolerance = Tolerance(1e-4 if count else 1e-5)
    model, _ = decompose(matrix, wanted, Preparation(column_weights=weights), tolerance, scores=False)
    real = _real_count(frames, model.variance, weights)
    return model.axes[:, :real], model.variance[:real]


def _real_count(frames: Frames, variances: Array, weights: Array | None) -> int:
    if len(variances) and variances[0] <= null_variance(frames, weights):
        raise StillError(
            f"Nothing moves in {frames.pieces[0][0].name} once its frames are superposed: they all have one shape. "
            "Give other frames, or select other atoms."
        )
    return int(np.count_nonzero(variances > null_variance(frames, weights)))
