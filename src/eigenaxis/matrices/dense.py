"""A NumPy array as a matrix."""

from eigenaxis.matrices.affine import COLUMNS, ROWS
from eigenaxis.matrices.block import Block, DenseBlock
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.runtime.arrays import Array


class DenseMatrix(Matrix):
    """Slabs in both directions are views, so nothing is copied but one tile a thread."""

    def __init__(self, array: Array) -> None:
        self.array, self.dtype = array, array.dtype
        rows, columns = self.shape = (array.shape[0], array.shape[1])
        # Cut the long direction; when the two are alike, cut so that slabs are contiguous.
        leaning = 1.25 if abs(array.strides[0]) >= abs(array.strides[1]) else 0.8
        self.axis = ROWS if rows * leaning >= columns else COLUMNS

    def native_block(self, span: slice) -> Block:
        return self._slab(self.axis, span)

    def cross_block(self, span: slice) -> Block:
        return self._slab(1 - self.axis, span)

    def _slab(self, axis: int, span: slice) -> Block:
        return DenseBlock((self.array if axis == ROWS else self.array.T)[span], axis)

    @property
    def nbytes(self) -> int:
        return self.array.nbytes

    def line_bytes(self, axis: int) -> float:
        return 0

    def cut_seconds(self, axis: int) -> float:
        return 0.0
