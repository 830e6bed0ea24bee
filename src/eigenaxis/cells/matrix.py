"""Normalised, logged and clipped values of the chosen genes, as a matrix that stays sparse.

Scaling maps all the zeros of a gene to one constant, clipped or not, and PCA centres that away. So the matrix holds
clip(x, low, high) − low, and the engine divides by the standard deviations and centres implicitly.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from eigenaxis.cells.counts import kernels
from eigenaxis.cells.counts.slab import Slab, starts_of
from eigenaxis.cells.counts.stores import Counts
from eigenaxis.cells.counts.sweep import Resources, sweep
from eigenaxis.cells.selection import moments
from eigenaxis.cells.steps import Scaling, Steps
from eigenaxis.matrices.affine import ROWS
from eigenaxis.matrices.matrix import MIN_WORKSPACE, Matrix
from eigenaxis.matrices.sparse import CompressedMatrix
from eigenaxis.matrices.sparse_block import SparseBlock
from eigenaxis.matrices.sparse_input import sparse_matrix
from eigenaxis.runtime.arrays import FLOAT32, Array, DType

# Rough seconds on one core to read one stored count and prepare it.
SECONDS_PER_COUNT = 3e-9
# With more genes than this their covariance is too large, and the solver makes dozens of passes.
MOST_FOR_COVARIANCE = 4000
# Clipping at so many deviations leaves no larger mean either, and centring such genes implicitly costs few digits.
HARMLESS_MEAN = 12


class PreparedMatrix(CompressedMatrix):
    """The first cells are held, as far as there is room. The others are prepared from the counts in each pass."""

    def __init__(self, counts: Counts, steps: Steps, starts: Array) -> None:
        """`starts` counts the entries before each kept cell, or bounds them."""
        self.counts, self.steps, self.cells = counts, steps, np.flatnonzero(steps.kept)
        self.shape, self.dtype, self.axis = (len(self.cells), steps.width), FLOAT32, ROWS
        self.hold(starts, np.empty(0, steps.index_type), np.empty(0, FLOAT32))

    @property
    def held(self) -> int:
        return int(np.searchsorted(self.starts, len(self.data), "right")) - 1

    def native_block(self, span: slice) -> SparseBlock:
        if span.stop <= self.held:
            block = super().native_block(span)
        else:
            stored = slice(int(self.cells[span.start]), int(self.cells[span.stop - 1]) + 1)
            slab = self.steps.read(self.counts, stored, int(self.starts[span.stop] - self.starts[span.start]))
            block = SparseBlock(slab.starts, slab.genes, slab.values, self.shape[1], ROWS)
        scaling = self.steps.scaling
        block.shifts_offsets = not (scaling and scaling.max_value and scaling.max_value <= HARMLESS_MEAN)
        return block

    @property
    def nbytes(self) -> int:
        return self.counts.nbytes or super().nbytes * (self.held == self.shape[0])

    @property
    def portable(self) -> bool:
        return self.counts.portable

    @property
    def workspace(self) -> int:
        return self.memory - super().nbytes if self.memory else MIN_WORKSPACE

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

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"indices": self.indices[:0], "data": self.data[:0], "_extracted": {}}


def prepare(
    counts: Counts, steps: Steps, scale: bool, max_value: float | None, resources: Resources
) -> tuple[Matrix, Scaling | None]:
    """The second pass: measure the logged genes, and hold the first cells as far as there is room."""
    entry_bytes = steps.index_type.itemsize + FLOAT32.itemsize
    room = 0 if resources.remote(counts) else resources.room(counts.nbytes, steps.width > MOST_FOR_COVARIANCE)
    room = min(int(np.ptp(counts.ends)), room // entry_bytes)
    genes, values = np.empty(room, steps.index_type), np.empty(room, FLOAT32)
    sums, lengths, seen = np.zeros((steps.width, 2)), [], 0
    for part, slab in sweep(counts, partial(_measure, steps, room > 0), "Normalising", resources, entry_bytes):
        sums += part
        lengths.append(slab.lengths)
        fitting = max(0, min(len(slab.values), room - seen))
        genes[seen : seen + fitting], values[seen : seen + fitting] = slab.genes[:fitting], slab.values[:fitting]
        seen += int(slab.starts[-1])
    starts = starts_of(np.concatenate(lengths))
    fitting = starts[starts <= room][-1]
    genes, values, scaling = genes[:fitting], values[:fitting], None
    if scale:
        mean, variance = moments(sums, len(starts) - 1)
        scaling = Scaling(mean, np.where(variance > 0, np.sqrt(variance), 1), max_value)
        kernels.clip(genes, values, *scaling.bounds())
    if seen <= min(room, resources.room() // 64):
        # The engine can also cut or turn a small matrix by gene, which suits few cells.
        return sparse_matrix(Slab.of(starts, genes, values.copy()).to_scipy(steps.width)), scaling
    matrix = PreparedMatrix(counts, replace(steps, scaling=scaling), starts)
    matrix.hold(starts, genes, values)
    return matrix, scaling


def _measure(steps: Steps, wanted: bool, counts: Counts, span: slice) -> tuple[Array, Slab]:
    slab = steps.read(counts, span, int(counts.ends[span.stop] - counts.ends[span.start]))
    sums = np.zeros((1, steps.width, 2))
    slab.add_to(sums)
    return sums[0], slab if wanted else Slab(slab.starts, slab.genes[:0].copy(), slab.values[:0].copy())
