"""A matrix whose slabs are worked on somewhere else."""

from eigenaxis.matrices.block import Block
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.runtime.arrays import DType


class Placed(Matrix):
    """Stands for `source`, and takes from it all that says how the data is held."""

    def __init__(self, source: Matrix) -> None:
        self.source, self.shape, self.dtype, self.axis = source, source.shape, source.dtype, source.axis
        self.memory, self.row_labels, self.column_labels = source.memory, source.row_labels, source.column_labels

    def native_block(self, span: slice) -> Block:
        return self.source.native_block(span)

    def cross_block(self, span: slice) -> Block:
        return self.source.cross_block(span)

    def cut(self, axis: int, count: int) -> list[slice]:
        return self.source.cut(axis, count)

    def limit_memory(self, size: int) -> None:
        self.memory = size
        self.source.limit_memory(size)

    def release(self) -> None:
        self.source.release()

    @property
    def nbytes(self) -> int:
        return self.source.nbytes

    @property
    def portable(self) -> bool:
        return self.source.portable

    @property
    def rounding(self) -> float:
        return self.source.rounding

    def line_bytes(self, axis: int) -> float:
        return self.source.line_bytes(axis)

    def values_held(self) -> int:
        return self.source.values_held()

    def pass_seconds(self, vectors: int, precision: DType) -> float:
        return self.source.pass_seconds(vectors, precision)

    def gram_seconds(self, axis: int, precision: DType) -> float:
        return self.source.gram_seconds(axis, precision)

    def cut_seconds(self, axis: int) -> float:
        return self.source.cut_seconds(axis)
