"""A NumPy array as a matrix."""

import numpy as np

from eigenaxis.matrices.affine import COLUMNS, ROWS, Affine
from eigenaxis.matrices.block import Block, DenseBlock
from eigenaxis.matrices.matrix import SECONDS_PER_BYTE, Matrix
from eigenaxis.runtime.arrays import Array, DType

# To wake the other threads for a pass, and to wait for them.
HANDOVER_SECONDS = 2e-4


class DenseMatrix(Matrix):
    """Slabs in both directions are views, so a pass copies nothing but one tile a thread."""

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

    def shifted(self, affine: Affine) -> tuple[Matrix, Affine]:
        """A shifted copy, if the workspace holds one. Shifting is up to half of each pass."""
        if affine.shift is None or not self._copies(affine.precision):
            return self, affine
        copy = DenseMatrix(np.empty_like(self.array, affine.precision, subok=False))
        copy.axis, lines = self.axis, copy.array if self.axis == ROWS else copy.array.T

        def fill(block: Block, span: slice) -> None:
            for piece, tile in block.tiles(affine.cut(self.axis, span), 64, scaled=False):
                lines[span][piece] = tile

        list(self.map(self.axis, fill, "Centring"))
        return copy, Affine(affine.precision, scale=affine.scale, rows=affine.rows)

    def _copies(self, precision: DType) -> bool:
        return not self.memory and self.array.size * precision.itemsize <= self.workspace * 0.6

    def pass_seconds(self, vectors: int, precision: DType) -> float:
        shifting = self.array.size * precision.itemsize * SECONDS_PER_BYTE
        return super().pass_seconds(vectors, precision) - (shifting if self._copies(precision) else 0)

    def fuses(self, axis: int) -> bool:
        return True

    def normal_seconds(self, axis: int, vectors: int, precision: DType) -> float:
        # A tile stays in cache between its two products if it can have few lines, or if they are short.
        contiguous = abs(self.array.strides[axis]) >= abs(self.array.strides[1 - axis])
        cached = self.shape[1 - axis] * precision.itemsize <= (2**17 if contiguous else 2**11)
        return self.pass_seconds(vectors, precision) * (0.9 if cached else 1.55) + HANDOVER_SECONDS * self.pooled

    @property
    def nbytes(self) -> int:
        return self.array.nbytes

    def line_bytes(self, axis: int) -> float:
        return 0

    def cut_seconds(self, axis: int) -> float:
        return 0.0
