"""Column moments over the cells that are present."""

from dataclasses import dataclass

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.affine import COLUMNS, Affine
from eigenaxis.matrices.cluster.anywhere import totals
from eigenaxis.matrices.filled import refuse_infinity
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.runtime.arrays import FLOAT64, Array


@dataclass(frozen=True)
class Observed:
    """gaps: the NaNs in each column; present: the weight of its other cells; spread: their root mean square."""

    gaps: Array
    present: Array
    mean: Array
    spread: Array


def observe(matrix: Matrix, weights: Array | None, center: bool) -> Observed | None:
    """None if there are no gaps. Without `center`, the spread is about zero."""
    if matrix.dtype.kind != "f":
        return None
    highs, lows, gaps = totals(matrix, COLUMNS, Affine(FLOAT64), _extremes, "Finding gaps", merge=_joined)
    if not gaps.any():
        return None
    if np.isinf([highs, lows]).any():
        refuse_infinity(matrix)
    _refuse_empty(matrix, np.isnan(highs))
    # Within ±1, the squares neither overflow nor cancel, and a constant column is exactly zero.
    middle, half = highs / 2 - lows / 2, highs / 2 + lows / 2
    unit = Affine(FLOAT64, shift=middle, scale=1 / np.where(half > 1e-300, half, np.inf))
    factors = np.ones(matrix.shape[0]) if weights is None else weights, np.empty((matrix.shape[1], 0))
    present, first, second = totals(matrix, COLUMNS, unit, _moments, "Means", factors)
    _refuse_empty(matrix, present == 0)
    mean = middle + half * first / present
    variance = second / present - (first / present) ** 2
    spread = half * np.sqrt(np.where(variance > 1e-14 * second / present, variance, 0))
    return Observed(gaps.astype(np.int64), present, mean, spread if center else np.hypot(spread, mean))


def _extremes(tile: Array) -> Array:
    return np.array([np.fmax.reduce(tile), -np.fmin.reduce(tile), np.count_nonzero(np.isnan(tile), axis=0)])


def _joined(first: Array, second: Array) -> Array:
    return np.vstack([np.fmax(first[:2], second[:2]), first[2] + second[2]])


def _moments(tile: Array, weights: Array, _: Array) -> Array:
    present = tile == tile
    tile[~present] = 0
    return np.array([weights @ present, weights @ tile, weights @ np.square(tile)])


def _refuse_empty(matrix: Matrix, empty: Array) -> None:
    if empty.any():
        index = int(empty.argmax())
        name = "" if matrix.column_labels is None else f" ({str(matrix.column_labels[index])!r})"
        raise InputError(f"Column {index}{name} has no values in the fitted rows to fill its gaps from. Leave it out.")
