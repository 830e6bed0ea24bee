"""Column moments over the cells that are present."""

from dataclasses import dataclass, replace

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.affine import ROWS, Affine
from eigenaxis.matrices.block import Block
from eigenaxis.matrices.filled import refuse_infinity
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.matrices.tasks import SlabTask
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
    axis = matrix.axis

    def extremes(block: Block, span: slice) -> Array:
        parts = [
            np.array([np.fmax.reduce(tile, axis), -np.fmin.reduce(tile, axis), np.count_nonzero(np.isnan(tile), axis)])
            for _, tile in block.tiles(Affine(FLOAT64), 64)
        ]
        return _join_extremes(parts, axis)

    highs, lows, gaps = _join_extremes(list(matrix.map(axis, extremes, "Finding gaps")), axis)
    if not gaps.any():
        return None
    if np.isinf([highs, lows]).any():
        refuse_infinity(matrix)
    _refuse_empty(matrix, np.isnan(highs))
    # Within ±1, the squares neither overflow nor cancel, and a constant column is exactly zero.
    middle, half = highs / 2 - lows / 2, highs / 2 + lows / 2
    unit = Affine(FLOAT64, shift=middle, scale=1 / np.where(half > 1e-300, half, np.inf), rows=weights)

    def sums(block: Block, cut: Affine) -> Array:
        """The row weights ride in the map, which is cut to each slab."""
        parts, own = [], np.ones(block.length if axis == ROWS else block.width) if cut.rows is None else cut.rows
        for lines, tile in block.tiles(replace(cut, rows=None), 64):
            rows, weight = (tile, own[lines]) if axis == ROWS else (tile.T, own)
            present = rows == rows
            rows[~present] = 0
            parts.append(np.array([weight @ present, weight @ rows, weight @ np.square(rows)]))
        return sum(parts) if axis == ROWS else np.hstack(parts)  # type: ignore[return-value]

    parts = list(matrix.map(axis, SlabTask(sums, axis, unit), "Means"))
    present, first, second = np.sum(parts, axis=0) if axis == ROWS else np.hstack(parts)
    _refuse_empty(matrix, present == 0)
    mean = middle + half * first / present
    variance = second / present - (first / present) ** 2
    spread = half * np.sqrt(np.where(variance > 1e-14 * second / present, variance, 0))
    return Observed(gaps.astype(np.int64), present, mean, spread if center else np.hypot(spread, mean))


def _join_extremes(parts: list[Array], axis: int) -> Array:
    if axis != ROWS:
        return np.hstack(parts)
    stacked = np.array(parts)
    return np.vstack([np.fmax.reduce(stacked[:, :2]), stacked[:, 2].sum(axis=0)])


def _refuse_empty(matrix: Matrix, empty: Array) -> None:
    if empty.any():
        index = int(empty.argmax())
        name = "" if matrix.column_labels is None else f" ({str(matrix.column_labels[index])!r})"
        raise InputError(f"Column {index}{name} has no values in the fitted rows to fill its gaps from. Leave it out.")
