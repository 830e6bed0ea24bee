"""FastICA (Hyvärinen, 1999): the fixed point of w ← E[g(w·z)·z] − E[g'(w·z)]·w, with orthonormal rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.methods.ica.contrasts import Contrast
from eigenaxis.methods.ica.signals import Signals
from eigenaxis.methods.rotation import nearest_orthogonal
from eigenaxis.runtime.arrays import Array

# A row also moves slowly as it leaves a saddle point. So one small change is not trusted, unless it is tiny.
CALM_STEPS = 5


@dataclass(frozen=True)
class Unmixing:
    """W, and the `change` in the last of its iterations, in the units of that solver's tolerance."""

    matrix: Array
    iterations: int
    change: float


def parallel(
    signals: Signals, start: Array, contrast: Contrast, tol: float, max_iter: int, calm_steps: int = CALM_STEPS
) -> Unmixing:
    """All rows at once."""
    return _iterate(signals, start, contrast, tol, max_iter, nearest_orthogonal, calm_steps)


def deflation(signals: Signals, start: Array, contrast: Contrast, tol: float, max_iter: int) -> Unmixing:
    """One row after another, each orthogonal to those before it."""
    matrix, runs = np.zeros((0, signals.width)), []
    for row in start:
        runs.append(_iterate(signals, row[None], contrast, tol, max_iter, partial(_orthogonal_to, matrix)))
        matrix = np.vstack([matrix, runs[-1].matrix])
    return Unmixing(matrix, max(run.iterations for run in runs), max(run.change for run in runs))


def _orthogonal_to(earlier: Array, row: Array) -> Array:
    return np.linalg.qr(np.vstack([earlier, row]).T)[0][:, -1:].T


def _iterate(
    signals: Signals,
    start: Array,
    contrast: Contrast,
    tol: float,
    max_iter: int,
    constrain: Callable[[Array], Array],
    calm_steps: int = CALM_STEPS,
) -> Unmixing:
    def measure(y: Any, z: Any) -> tuple[Any, Any]:
        values, slopes = contrast(signals.xp, y)
        return values @ z.T, slopes

    matrix, calm, iteration, change = constrain(start), 0, 0, np.inf
    while iteration < max_iter and calm < calm_steps and change > tol / 100:
        iteration += 1
        products, slopes = signals.means(matrix, measure, f"FastICA step {iteration}")
        if not np.isfinite(step := products - slopes[:, None] * matrix).all():
            raise InputError("The contrast function gave NaN or infinity. Choose fun='logcosh', and whiten the data.")
        earlier, matrix = matrix, constrain(step)
        change = float(np.abs(1 - np.abs(np.vecdot(matrix, earlier))).max())
        calm = calm + 1 if change < tol else 0
    return Unmixing(matrix, iteration, change)
