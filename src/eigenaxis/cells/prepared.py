"""Normalised, logged and clipped values of the chosen genes, as a matrix that stays sparse.

Scaling maps all the zeros of a gene to one constant, clipped or not, and PCA centres that away. So the matrix holds
clip(x, low, high) − low, and the engine divides by the standard deviations and centres implicitly.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from eigenaxis.cells.counts import kernels
from eigenaxis.cells.counts.slab import Slab, starts_of
from eigenaxis.cells.counts.stores import Counts
from eigenaxis.cells.counts.sweep import Resources, sweep
from eigenaxis.cells.selection import moments
from eigenaxis.matrices.affine import ROWS
from eigenaxis.matrices.block import Block
from eigenaxis.matrices.matrix import MIN_WORKSPACE, Matrix
from eigenaxis.matrices.sparse import CompressedMatrix, SparseMatrix
from eigenaxis.matrices.sparse_block import SparseBlock
from eigenaxis.matrices.sparse_gram import column_counts
from eigenaxis.runtime.arrays import FLOAT32, Array, DType

# Rough seconds on one core to read one stored count and prepare it.
SECONDS_PER_COUNT = 3e-9


@dataclass(frozen=True)
class Scaling:
    """The mean and standard deviation of each gene's logged values, before clipping at ±`max_value` deviations."""

    mean: Array
    deviation: Array
    max_value: float | None

    def __post_init__(self) -> None:
        if self.mean.shape != self.deviation.shape:
            raise ValueError("the genes' means and deviations differ in number")

    def bounds(self) -> tuple[Array, Array]:
        reach = np.inf if self.max_value is None else self.max_value * self.deviation
        return np.maximum(self.mean - reach, 0).astype(np.float32), (self.mean + reach).astype(np.float32)


@dataclass(frozen=True)
class Steps:
    """What is done to each stored value.

    slots:   the column of each stored gene, or −1.
    kept:    marks the cells to use.
    factors: what multiplies each cell's values.
    logged:  whether the values are logarithms already.
    gain:    what multiplies the logarithms, to change their base.
    bounds:  each column's limits for clipping.
    """

    slots: Array
    width: int
    kept: Array
    factors: Array
    logged: bool
    gain: float = 1.0
    bounds: tuple[Array, Array] | None = None

    def pieces(self, counts: Counts, span: slice) -> Iterator[Slab]:
        for piece, stored in counts.pieces(span):
            kept = self.kept[piece]
            slab = stored.select(self.slots).keep_cells(kept)
            kernels.multiply(slab.starts, slab.values, self.factors[piece][kept])
            if not self.logged:
                np.log1p(slab.values, out=slab.values)
            if self.gain != 1:
                np.multiply(slab.values, self.gain, out=slab.values)
            if self.bounds:
                kernels.clip(slab.genes, slab.values, *self.bounds)
            yield slab


class PreparedMatrix(CompressedMatrix):
    """The first cells are held, as far as there is room. The others are prepared from the counts in each pass."""

    def __init__(self, counts: Counts, steps: Steps, starts: Array) -> None:
        """`starts` counts the entries before each kept cell, or bounds them."""
        self.counts, self.steps, self.starts = counts, steps, starts
        self.cells = np.flatnonzero(steps.kept)
        self.shape, self.dtype, self.axis = (len(self.cells), steps.width), FLOAT32, ROWS
        self.genes, self.values = np.empty(0, _index_type(steps.width)), np.empty(0, FLOAT32)
        self.held = 0
        self.extracted: dict[tuple[int, int], dict[bytes, Array]] = {}

    def native_block(self, span: slice) -> Block:
        if span.stop <= self.held:
            block = SparseBlock(self.starts[span.start : span.stop + 1], self.genes, self.values, self.shape[1], ROWS)
            block.extracted = self.extracted.setdefault((span.start, span.stop), {})
            return block
        stored = slice(int(self.cells[span.start]), int(self.cells[span.stop - 1]) + 1)
        lengths, genes, values = _gather(
            self.steps, self.counts, stored, int(np.ptp(self.starts[[span.start, span.stop]]))
        )
        return SparseBlock(starts_of(lengths), genes, values, self.shape[1], ROWS)

    @property
    def nbytes(self) -> int:
        return self.counts.nbytes or (self.genes.nbytes + self.values.nbytes) * (self.held == self.shape[0])

    @property
    def portable(self) -> bool:
        return self.counts.portable

    @property
    def workspace(self) -> int:
        return self.memory - self.genes.nbytes - self.values.nbytes if self.memory else MIN_WORKSPACE

    def values_held(self) -> int:
        return int(self.starts[-1])

    def line_bytes(self, axis: int) -> float:
        if axis != ROWS:
            return Matrix.line_bytes(self, axis)
        return super().line_bytes(axis) + 6 * self.values_held() / self.shape[0] * (self.held < self.shape[0])

    def pass_seconds(self, vectors: int, precision: DType) -> float:
        return super().pass_seconds(vectors, precision) + self._reading_seconds()

    def gram_seconds(self, axis: int, precision: DType) -> float:
        return super().gram_seconds(axis, precision) + self._reading_seconds()

    def cut_seconds(self, axis: int) -> float:
        dense = self.shape[0] * self.shape[1] * 1e-9
        return 0.0 if axis == ROWS else len(self.spans(axis)) * (dense + self._reading_seconds())

    def _reading_seconds(self) -> float:
        return float(np.ptp(self.counts.ends)) * (1 - self.held / self.shape[0]) * SECONDS_PER_COUNT

    def _starts(self, axis: int) -> Array:
        return self.starts if axis == ROWS else super()._starts(axis)

    def _counts(self, axis: int) -> Array | None:
        return column_counts(self.genes, self.shape[1]) if axis == ROWS and self.held else None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"genes": self.genes[:0], "values": self.values[:0], "held": 0, "extracted": {}}


def prepare(
    counts: Counts, steps: Steps, entries: int, scale: bool, max_value: float | None, resources: Resources
) -> tuple[Matrix, Scaling | None]:
    """The second pass: measure the logged genes, and hold what there is room for. `entries` bounds their entries."""
    index_type = _index_type(steps.width)
    entry_bytes = index_type.itemsize + FLOAT32.itemsize
    room = 0 if resources.remote(counts) else min(entries, resources.room(counts.nbytes) // entry_bytes)
    genes, values = np.empty(room, index_type), np.empty(room, FLOAT32)
    sums, lengths, held, filled, full = np.zeros((1, steps.width, 2)), [], 0, 0, not room
    for part, pieces in sweep(counts, partial(_measure, steps, room > 0), "Normalising", resources, entry_bytes):
        sums += part
        for own_lengths, own_genes, own_values in pieces:
            lengths.append(own_lengths)
            stop = filled + len(own_values)
            if not (full := full or stop > room):
                genes[filled:stop], values[filled:stop] = own_genes, own_values
                held, filled = held + len(own_lengths), stop
    scaling = None
    if scale:
        mean, variance = moments(sums[0], int(steps.kept.sum()))
        scaling = Scaling(mean, np.where(variance > 0, np.sqrt(variance), 1), max_value)
        steps = replace(steps, bounds=scaling.bounds())
        kernels.clip(genes[:filled], values[:filled], *scaling.bounds())
    starts = starts_of(np.concatenate(lengths))
    if not full and 8 * filled < resources.room() // 8:
        # The engine can also cut or turn a small matrix by gene, which suits few cells.
        return SparseMatrix(Slab.of(starts, genes[:filled], values[:filled].copy()).to_scipy(steps.width)), scaling
    matrix = PreparedMatrix(counts, steps, starts)
    matrix.genes, matrix.values, matrix.held = genes[:filled], values[:filled], held
    return matrix, scaling


def _measure(steps: Steps, wanted: bool, counts: Counts, span: slice) -> tuple[Array, list[tuple[Array, Array, Array]]]:
    sums, pieces = np.zeros((1, steps.width, 2)), []
    for slab in steps.pieces(counts, span):
        slab.add_to(sums)
        entries = slice(None if wanted else 0)
        pieces.append((slab.lengths, slab.genes[entries].astype(_index_type(steps.width)), slab.values[entries].copy()))
    return sums, pieces


def _gather(steps: Steps, counts: Counts, span: slice, most: int) -> tuple[Array, Array, Array]:
    genes, values = np.empty(most, _index_type(steps.width)), np.empty(most, FLOAT32)
    lengths, filled = [], 0
    for slab in steps.pieces(counts, span):
        stop = filled + len(slab.values)
        genes[filled:stop], values[filled:stop], filled = slab.genes, slab.values, stop
        lengths.append(slab.lengths)
    return np.concatenate(lengths), genes[:filled], values[:filled]


def _index_type(width: int) -> DType:
    return np.dtype(np.uint16 if width <= 2**16 else np.int32)
