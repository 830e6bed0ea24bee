"""Compressed rows or columns, centred implicitly."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from eigenaxis.matrices import sparse_kernels as kernels
from eigenaxis.matrices.affine import COLUMNS, ROWS, Affine, weighted
from eigenaxis.matrices.block import Block, DenseBlock
from eigenaxis.matrices.matrix import SECONDS_PER_FLOP_BYTE
from eigenaxis.matrices.moments import UNDERFLOW, Moments, offset_columns
from eigenaxis.matrices.sparse_gram import column_counts, gram_seconds, half_gram
from eigenaxis.runtime.arrays import FLOAT64, Array, add_outer, float_type, spans_of
from eigenaxis.runtime.lanes import LANES, panel


class SparseBlock(Block):
    """B = S − a·bᵀ, where S is stored and a·bᵀ repeats the column means.

    That subtraction would cancel for a column whose mean dwarfs its spread. Such a column is nearly full,
    so it is taken out as a dense block and shifted first.
    """

    shifts_offsets = True
    """False where the matrix knows that no mean is large enough to matter."""

    def __init__(self, starts: Array, indices: Array, data: Array, width: int, axis: int) -> None:
        """`starts` has one entry more than there are lines, and points into `indices` and `data`."""
        first, last = starts[0], starts[-1]
        self.starts = (starts - first).astype(np.int64, copy=False)
        self.indices, self.data = indices[first:last], _compilable(data[first:last])
        self.axis, self.length, self.width, self.dtype = axis, len(starts) - 1, width, self.data.dtype
        # The offset columns, which take a scan to extract. A matrix may keep this between passes.
        self.extracted: dict[bytes, Array] = {}

    def values(self, lines: slice) -> Array:
        return self._expand(lines, np.arange(self.width))

    def centred_times(self, affine: Affine, thin: Array, out: Array) -> None:
        offset = self._offset(affine)
        sparse_thin = _without(thin, offset) if self.axis == ROWS else thin
        data = self._data(affine)
        left, right = self._means(affine)
        if len(data) < 4 * self.width:  # As for a few new rows: filling the panels would cost more than the product.
            from scipy.sparse import csr_array

            stored = csr_array((data.astype(thin.dtype), self.indices, self.starts), (self.length, self.width))
            out[...] = stored @ sparse_thin - np.outer(left, right.astype(thin.dtype) @ sparse_thin)
        else:
            for span, source, extra, lanes in _panels(sparse_thin, right):
                kernels.gather(self.starts, self.indices, data, source, left, extra, out[:, span], lanes)
        if len(offset):
            dense, dense_map = self._columns(offset), self._unscaled(affine).cut(COLUMNS, offset)
            if self.axis == ROWS:
                out += dense.times(dense_map, thin[offset])
            else:
                out[offset] = dense.times(dense_map, thin)

    def centred_transpose_times(self, affine: Affine, thin: Array) -> Array:
        offset = self._offset(affine)
        sparse_thin = thin if self.axis == ROWS else _without(thin, offset)
        data = self._data(affine)
        left, right = self._means(affine)
        total = np.zeros((self.width, thin.shape[1]))
        for span, source, extra, lanes in _panels(sparse_thin, left):
            product = panel(self.width, affine.precision, len(lanes))
            kernels.scatter(self.starts, self.indices, data, source, product, total[:, span], lanes)
            kernels.subtract_outer(product, right, extra[0].astype(np.float64), total[:, span], lanes)
        if len(offset):
            dense, dense_map = self._columns(offset), self._unscaled(affine).cut(COLUMNS, offset)
            if self.axis == ROWS:
                total[offset] = dense.transpose_times(dense_map, thin)
            else:
                total += dense.transpose_times(dense_map, thin[offset])
        return total

    def centred_normal(self, affine: Affine, thin: Array) -> Array:
        along = affine.factors(self.axis)
        weights = np.ones(self.length) if along is None else along**2
        if len(self._offset(affine)):
            product = np.empty((self.length, thin.shape[1]), affine.precision)
            self.centred_times(affine, thin, product)
            return self.centred_transpose_times(affine, weighted(weights, product, product.dtype))
        data, total = self._data(affine), np.zeros(thin.shape)
        left, right = self._means(affine)
        for span, source, extra, lanes in _panels(thin, right):
            product, out, sums = panel(self.width, affine.precision, len(lanes)), total[:, span], np.zeros(extra.shape)
            kernels.normal(self.starts, self.indices, data, source, left, weights, extra, product, out, sums, lanes)
            kernels.subtract_outer(product, right, sums[1], out, lanes)
        return total

    def gram(self, affine: Affine) -> Array:
        sparse_seconds = gram_seconds(self.starts, self.width, column_counts(self.indices, self.width))
        if sparse_seconds > self.length * self.width**2 * affine.precision.itemsize * SECONDS_PER_FLOP_BYTE:
            return super().gram(affine)
        affine = replace(affine, precision=FLOAT64)
        offset = self._offset(affine)
        along, across = affine.factors(self.axis), affine.factors(1 - self.axis)
        weights = np.ones(self.length) if along is None else along**2
        sparse_weights = weights if self.axis == ROWS else _without(weights, offset)
        left, right = self._means(affine)
        half = half_gram(self.starts, self.indices, self._data(affine), sparse_weights, self.width)
        # (S − abᵀ)ᵀW(S − abᵀ) = SᵀWS − cbᵀ − bcᵀ, with c = SᵀWa − (aᵀWa)·b/2.
        pull = sparse_weights * left
        crossed = self.centred_transpose_times(Affine(FLOAT64, affine.unit), pull[:, None])[:, 0]
        add_outer(half, (left @ pull) / 2 * right - crossed, right)
        total = half + half.T
        if len(offset):
            dense, dense_map = self._columns(offset), self._unscaled(affine).cut(COLUMNS, offset)
            if self.axis == ROWS:
                shifted = np.concatenate([tile.copy() for _, tile in dense.tiles(dense_map)])
                total[:, offset] = self.centred_transpose_times(affine, weights[:, None] * shifted)
                total[offset] = total[:, offset].T
            else:
                total += dense.gram(replace(dense_map, scale=None if along is None else along[offset]))
        if across is not None:
            total *= across
            total *= across[:, None]
        return total

    def moments(self, affine: Affine, gram: bool = False) -> Moments:
        rows, columns = (self.length, self.width) if self.axis == ROWS else (self.width, self.length)
        weights = np.ones(rows) if affine.rows is None else affine.rows**2
        weight = float(weights.sum())
        sums = np.zeros((columns, 3))
        kernels.power_sums(self.starts, self.indices, self._data(affine), weights, self.axis == COLUMNS, sums)
        mean = sums[:, 0] / (weight or 1.0)
        found = Moments(weight, mean, np.zeros(columns), sums[:, 1] - mean * sums[:, 0])
        if affine.unit is None and self.dtype.kind == "f":
            found.squares[(sums[:, 1] == 0) & (sums[:, 2] > 0)] = UNDERFLOW
        offset = offset_columns(found)
        if offset.any():
            chosen = np.flatnonzero(offset)
            exact = self._columns(chosen).moments(replace(affine.cut(COLUMNS, chosen), precision=FLOAT64))
            shift = exact.shift
            found.shift[chosen], found.rest[chosen], found.squares[chosen] = shift, exact.rest, exact.squares
        if gram:
            shift = found.shift.astype(affine.precision).astype(np.float64)
            found.gram = self.gram(replace(affine, shift=shift, rest=found.shift - shift + found.rest, offset=offset))
        return found

    def peaks(self) -> Array:
        peaks = np.zeros(self.width if self.axis == ROWS else self.length)
        np.maximum.at(peaks, self._entry_columns(), np.abs(self.data.astype(np.float64)))
        return peaks

    def first_nonfinite(self) -> tuple[int, int, float] | None:
        if (finite := np.isfinite(self.data)).all():
            return None
        entry = finite.argmin()
        return int(np.searchsorted(self.starts, entry, "right")) - 1, int(self.indices[entry]), float(self.data[entry])

    def _entry_columns(self) -> Array:
        return self.indices if self.axis == ROWS else np.repeat(np.arange(self.length), np.diff(self.starts))

    def _data(self, affine: Affine) -> Array:
        return self.data if affine.unit is None else self.data * affine.unit[self._entry_columns()]

    def _means(self, affine: Affine) -> tuple[Array, Array]:
        """a and b."""
        mean = affine.mean
        if self.axis == ROWS:
            return np.ones(self.length), np.zeros(self.width) if mean is None else mean
        return np.zeros(self.length) if mean is None else mean, np.ones(self.width)

    def _offset(self, affine: Affine) -> Array:
        return np.flatnonzero(affine.offset if affine.offset is not None and self.shifts_offsets else ())

    @staticmethod
    def _unscaled(affine: Affine) -> Affine:
        return replace(affine, scale=None, rows=None)

    def _columns(self, columns: Array) -> DenseBlock:
        if self.axis == COLUMNS:
            return DenseBlock(self._expand(columns, np.arange(self.width)), COLUMNS)
        if (lines := self.extracted.get(columns.tobytes())) is None:
            slots = np.full(self.width, -1)
            slots[columns] = np.arange(len(columns))
            lines = self._expand(slice(None), slots)
            if lines.nbytes <= self.data.nbytes // 4:
                self.extracted.clear()
                self.extracted[columns.tobytes()] = lines
        return DenseBlock(lines)

    def _expand(self, lines: slice | Array, slots: Array) -> Array:
        starts, stops = (np.ascontiguousarray(ends[lines]) for ends in (self.starts[:-1], self.starts[1:]))
        out = np.zeros((len(starts), slots.max() + 1), self.dtype)
        kernels.expand(starts, stops, self.indices, self.data, slots, out)
        return out


def _compilable(data: Array) -> Array:
    """In the nearest dtype that Numba takes."""
    if data.dtype.kind == "f":
        return np.ascontiguousarray(data, float_type(data.dtype))
    return np.ascontiguousarray(data, np.uint8 if data.dtype.kind == "b" else data.dtype.newbyteorder("="))


def panel_lanes(columns: int) -> int:
    """A narrower panel takes less of the caches, and less time to fill."""
    return 4 if columns <= 4 else 8 if columns <= 8 else LANES


def _panels(thin: Array, means: Array) -> Iterator[tuple[slice, Array, Array, tuple[int, ...]]]:
    """`thin` in panels, each with a second panel whose rows are meansᵀ·panel and zero, and the kernels' `lanes`."""
    lanes = (0,) * panel_lanes(thin.shape[1])
    source = panel(len(thin), thin.dtype, len(lanes))
    for span in spans_of(thin.shape[1], len(lanes)):
        sums, extra = np.zeros(len(lanes)), panel(2, thin.dtype, len(lanes))
        kernels.fill(thin[:, span], means, source, sums, lanes)
        extra[0] = sums
        yield span, source, extra, lanes


def _without(thin: Array, rows: Array) -> Array:
    if len(rows):
        thin = thin.copy()
        thin[rows] = 0
    return thin
