"""The engine's components of some frames, without those that the fit or the input's rounding made."""

from numbers import Integral
from typing import Any

import numpy as np

from eigenaxis.api import functions
from eigenaxis.api.fit import Fit
from eigenaxis.dynamics.frames import Frames
from eigenaxis.errors import InputError
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.runtime.arrays import EPS, Array


class StillError(InputError):
    """The frames have no mode that is not null."""


def most_modes(frames: Frames) -> int:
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
    name = frames.pieces[0][0].name
    if frames.shape[0] < 2:
        raise StillError(f"Only 1 frame of {name} is used, but motion needs at least 2. Give a trajectory after it.")
    if isinstance(wanted, Integral) and not isinstance(wanted, bool):
        wanted = min(int(wanted), most_modes(frames))
    fit = functions.pca(matrix, wanted, column_weights=weights, **options)
    real = min(int(np.count_nonzero(fit.variance > null_variance(frames, weights))), most_modes(frames))
    if real == fit.n_components:
        return fit
    if not real:
        raise StillError(
            f"Nothing moves in {name} once its frames are superposed: they all have one shape. "
            "Give other frames, or select other atoms."
        )
    return functions.pca(matrix, real, column_weights=weights, **options)
