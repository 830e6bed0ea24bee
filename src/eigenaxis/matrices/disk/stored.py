"""What all dense matrices in files share: the size of a slab, and the cost of a pass."""

from eigenaxis.matrices.matrix import Matrix
from eigenaxis.runtime.arrays import DType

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

    def cut_seconds(self, axis: int) -> float:
        return 0.0

    def slab_values(self, axis: int) -> int:
        return min(max(SLAB_BYTES // self.dtype.itemsize, SLAB_LINES * self.shape[1 - axis]), super().slab_values(axis))
