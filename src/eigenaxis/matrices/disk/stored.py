"""What all dense matrices in files share: the size of a slab, the cost of a pass, and sums that fit."""

from collections.abc import Iterator

from eigenaxis.matrices.affine import ROWS, Affine
from eigenaxis.matrices.ahead import read_ahead
from eigenaxis.matrices.block import Block
from eigenaxis.matrices.disk.summing import PANEL, covariance_in_place, gram_in_place
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.matrices.moments import Moments
from eigenaxis.runtime.arrays import Array, DType
from eigenaxis.runtime.progress import track

# A slow disk. It makes the rule prefer one pass with much arithmetic to many with little.
READ_SECONDS_PER_BYTE = 1.5e-9
# Small slabs keep Ctrl-C prompt. One of 4,096 lines still outweighs adding its Gram matrix to the total.
SLAB_BYTES, SLAB_LINES = 2**25, 4096


class StoredMatrix(Matrix):
    """A dense matrix in a file."""

    @property
    def read_seconds(self) -> float:
        return self.values_held() * self.dtype.itemsize * READ_SECONDS_PER_BYTE

    def pass_seconds(self, vectors: int, precision: DType) -> float:
        return super().pass_seconds(vectors, precision) + self.read_seconds

    def gram_seconds(self, axis: int, precision: DType) -> float:
        return super().gram_seconds(axis, precision) + self.read_seconds

    def gram_bytes(self, axis: int, precision: DType) -> int:
        # The total, and then either the slabs or a copy without the constant columns.
        return 16 * self.shape[1 - axis] ** 2 if self._crowded(axis) else super().gram_bytes(axis, precision)

    def covariance(self, raw: Affine) -> Moments:
        if not self._crowded(ROWS):
            return super().covariance(raw)
        return covariance_in_place(self._in_turn(ROWS, "Covariance"), raw, self.shape[1])

    def gram(self, axis: int, affine: Affine) -> Array:
        if not self._crowded(axis):
            return super().gram(axis, affine)
        return gram_in_place(self._in_turn(axis, "Gram matrix"), affine, self.shape[1 - axis])

    def _crowded(self, axis: int) -> bool:
        """Whether the budget is too small for each slab to have a Gram matrix of its own."""
        size = self.shape[1 - axis]
        return size > PANEL and 64 * size**2 > self.workspace

    def _in_turn(self, axis: int, step: str) -> Iterator[tuple[Block, slice]]:
        def load(span: slice) -> Block:
            block = self.block(axis, span)
            block.tile_bytes = min(Block.tile_bytes, self.workspace // 8)
            return block

        line_bytes = max(self.line_bytes(axis), 3 * self.shape[1 - axis] * self.dtype.itemsize)
        spans = self.cut(axis, 1 + int(4 * self.shape[axis] * line_bytes / self.workspace))
        return track(read_ahead(load, spans), step, len(spans))

    def cut_seconds(self, axis: int) -> float:
        return 0.0

    def slab_values(self, axis: int) -> int:
        return min(max(SLAB_BYTES // self.dtype.itemsize, SLAB_LINES * self.shape[1 - axis]), super().slab_values(axis))
