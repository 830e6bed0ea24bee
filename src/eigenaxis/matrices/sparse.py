"""A SciPy sparse matrix or array as a matrix."""

import copy
from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices import sparse_kernels as kernels
from eigenaxis.matrices.affine import COLUMNS, ROWS
from eigenaxis.matrices.block import Block
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.matrices.sparse_block import SparseBlock, compilable_type
from eigenaxis.matrices.sparse_gram import column_counts, gram_seconds
from eigenaxis.runtime.arrays import Array, DType
from eigenaxis.runtime.lanes import LANES


class CompressedMatrix(Matrix):
    """The costs of any matrix whose slabs are sparse blocks, from `values_held` and `nbytes`."""

    def line_bytes(self, axis: int) -> float:
        # A native slab is a view, but its products pass through a few panels.
        panels = 4 * 8 * LANES
        return panels + (0 if axis == self.axis else 2 * self.nbytes / self.shape[axis])

    def pass_seconds(self, vectors: int, precision: DType) -> float:
        panels = -(-vectors // LANES)
        return panels * (self.values_held() * 4e-10 * precision.itemsize + sum(self.shape) * 3e-8)

    def gram_seconds(self, axis: int, precision: DType) -> float:
        width = self.shape[1 - axis]
        compressed = gram_seconds(self._starts(axis), width, self._counts(axis)) + width**2 * 2e-8
        return min(compressed + self.cut_seconds(axis), super().gram_seconds(axis, precision))

    def cut_seconds(self, axis: int) -> float:
        return super().cut_seconds(axis) + (0 if axis == self.axis else self.values_held() * 1e-8)

    def _starts(self, axis: int) -> Array:
        """Where each line's entries start. An even spread will do for a cost."""
        return np.linspace(0, self.values_held(), self.shape[axis] + 1)

    def _counts(self, axis: int) -> Array | None:
        """The entries at each position across the lines, where that is cheap to know."""
        return None


class SparseMatrix(CompressedMatrix):
    """CSR and CSC are used in place, sorted or not. Other formats, and repeated entries, cost one copy."""

    def __init__(self, source: Any) -> None:
        self.shape, self.dtype = source.shape, source.dtype
        self._hold(source if source.format in ("csr", "csc") else self._summed(source))
        if self._has_repeats():
            self._hold(self._summed(source))

    def _hold(self, source: Any) -> None:
        self.source = source
        self._extracted: dict[tuple[int, int], dict[bytes, Array]] = {}
        self.axis = ROWS if source.format == "csr" else COLUMNS

    @staticmethod
    def _summed(source: Any) -> Any:
        """A compressed copy along the long direction, with repeated entries added up where they cannot overflow."""
        from scipy import sparse

        entries = source.tocoo(copy=False)
        dtype = compilable_type(source.dtype)
        if dtype.kind in "iu" and dtype.itemsize < 8 and source.dtype.kind != "b":
            dtype = np.dtype(np.int64)
        layout = sparse.csr_array if source.shape[0] >= source.shape[1] else sparse.csc_array
        data = entries.data if source.dtype.kind == "b" else entries.data.astype(dtype, copy=False)
        return layout((data, (entries.row, entries.col)), shape=source.shape)

    def _has_repeats(self) -> bool:
        starts, held = self.source.indptr, min(len(self.source.indices), len(self.source.data))
        if (
            len(starts) == self.shape[self.axis] + 1
            and 0 <= starts[0] <= starts[-1] <= held
            and (np.diff(starts) >= 0).all()
        ):
            verdict = max(self.map(self.axis, _inspect, "Checking indices"))
            if verdict != kernels.OUTSIDE:
                return bool(verdict == kernels.REPEATED)
        raise InputError(
            "The sparse matrix's indices point outside it. Build it again; check_format() names the fault."
        )

    def for_many_passes(self) -> Matrix:
        """A small matrix is worth one copy that runs along its long direction, where products are fused."""
        if self.shape[1 - self.axis] < 4 * self.shape[self.axis] or 2 * self.nbytes > self.workspace:
            return self
        turned = copy.copy(self)
        turned._hold(self.source.tocsc() if self.axis == ROWS else self.source.tocsr())
        return turned

    def native_block(self, span: slice) -> Block:
        block = _block(self.source, span, self.axis)
        block.extracted = self._extracted.setdefault((span.start, span.stop), {})
        return block

    def cross_block(self, span: slice) -> Block:
        slab = self.source[:, span].tocsc() if self.axis == ROWS else self.source[span].tocsr()
        return _block(slab, slice(0, span.stop - span.start), 1 - self.axis)

    @property
    def nbytes(self) -> int:
        return self.source.data.nbytes + self.source.indices.nbytes

    def values_held(self) -> int:
        return int(self.source.indptr[-1])

    def _starts(self, axis: int) -> Array:
        return self.source.indptr if axis == self.axis else super()._starts(axis)

    def _counts(self, axis: int) -> Array | None:
        return column_counts(self.source.indices, self.shape[1 - axis]) if axis == self.axis else None


def _block(source: Any, span: slice, axis: int) -> SparseBlock:
    starts = source.indptr[span.start : span.stop + 1]
    return SparseBlock(starts, source.indices, source.data, source.shape[1 - axis], axis)


def _inspect(block: Any, span: slice) -> int:
    return kernels.inspect(block.starts, block.indices, block.width)
