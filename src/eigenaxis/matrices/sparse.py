"""A SciPy sparse matrix or array as a matrix."""

import copy
from typing import Any

import numpy as np

from eigenaxis.matrices import sparse_kernels as kernels
from eigenaxis.matrices.affine import COLUMNS, ROWS
from eigenaxis.matrices.block import Block
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.matrices.sparse_block import SparseBlock, panel_lanes
from eigenaxis.matrices.sparse_gram import column_counts, gram_seconds
from eigenaxis.matrices.sparse_input import COMPRESSED, broken_indices, check_starts, summed
from eigenaxis.runtime.arrays import Array, DType
from eigenaxis.runtime.lanes import LANES

# Products slow down as their panel grows to this size.
CACHE_BYTES = 2**21


class CompressedMatrix(Matrix):
    """Line i holds data[starts[i]:starts[i + 1]] at those `indices`. A subclass may hold only the first lines."""

    def hold(self, starts: Array, indices: Array, data: Array) -> None:
        self.starts, self.indices, self.data = starts, indices, data
        self._extracted: dict[tuple[int, int], dict[bytes, Array]] = {}

    def native_block(self, span: slice) -> SparseBlock:
        starts = self.starts[span.start : span.stop + 1]
        block = SparseBlock(starts, self.indices, self.data, self.shape[1 - self.axis], self.axis)
        block.extracted = self._extracted.setdefault((span.start, span.stop), {})
        return block

    @property
    def nbytes(self) -> int:
        return self.data.nbytes + self.indices.nbytes

    def values_held(self) -> int:
        return int(self.starts[-1])

    def line_bytes(self, axis: int) -> float:
        # A native slab is a view, but its products pass through a few panels.
        panels = 4 * 8 * LANES
        return panels + (0 if axis == self.axis else 2 * self.nbytes / self.shape[axis])

    def pass_seconds(self, vectors: int, precision: DType) -> float:
        lanes = panel_lanes(vectors)
        row = lanes * precision.itemsize
        uncached = min(1.0, self.shape[1 - self.axis] * row / CACHE_BYTES)
        entry_seconds = 1.2e-9 + row * (1e-11 + 6e-11 * uncached)
        return -(-vectors // lanes) * (self.values_held() * entry_seconds + sum(self.shape) * (4 + lanes) * 1e-9)

    def gram_seconds(self, axis: int, precision: DType) -> float:
        width, native = self.shape[1 - axis], axis == self.axis
        # Across the lines, an even spread of the entries will do for a cost.
        starts = self.starts if native else np.linspace(0, self.values_held(), self.shape[axis] + 1)
        counts = column_counts(self.indices, width) if native and len(self.indices) else None
        compressed = gram_seconds(starts, width, counts) + width**2 * 2e-8
        return min(compressed + self.cut_seconds(axis), super().gram_seconds(axis, precision))

    def cut_seconds(self, axis: int) -> float:
        return super().cut_seconds(axis) + (0 if axis == self.axis else self.values_held() * 1e-8)


class SparseMatrix(CompressedMatrix):
    """CSR and CSC are used in place, sorted or not. Other formats, and repeated entries, cost one copy."""

    def __init__(self, source: Any) -> None:
        self.shape, self.dtype = source.shape, source.dtype
        self._hold(source if source.format in COMPRESSED else summed(source))
        check_starts(self.source)
        verdict = max(self.map(self.axis, _inspect, "Checking indices"))
        if verdict == kernels.OUTSIDE:
            raise broken_indices()
        if verdict == kernels.REPEATED:
            self._hold(summed(source))

    def _hold(self, source: Any) -> None:
        self.source, self.axis = source, ROWS if source.format == "csr" else COLUMNS
        self.hold(source.indptr, source.indices, source.data)

    def for_many_passes(self) -> Matrix:
        """A small matrix is worth one copy that runs along its long direction, where products are fused."""
        if self.shape[1 - self.axis] < 4 * self.shape[self.axis] or 2 * self.nbytes > self.workspace:
            return self
        turned = copy.copy(self)
        turned._hold(self.source.tocsc() if self.axis == ROWS else self.source.tocsr())
        return turned

    def cross_block(self, span: slice) -> Block:
        slab = self.source[:, span].tocsc() if self.axis == ROWS else self.source[span].tocsr()
        return SparseBlock(slab.indptr, slab.indices, slab.data, self.shape[self.axis], 1 - self.axis)


def _inspect(block: Any, span: slice) -> int:
    return kernels.inspect(block.starts, block.indices, block.width)
