"""A matrix whose NaNs read as the values of a low-rank fit. Nothing is stored for each gap."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from eigenaxis.matrices.affine import ROWS
from eigenaxis.matrices.block import Block
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.matrices.placed import Placed
from eigenaxis.runtime.arrays import Array, DType, spans_of


@dataclass(frozen=True)
class LowRank:
    """The n x p matrix factors[0]·factors[1]ᵀ."""

    factors: tuple[Array, Array]

    def cut(self, axis: int, span: slice) -> tuple[Array, Array]:
        """The factors of a slab's lines, and of the positions in a line."""
        return self.factors[axis][span], self.factors[1 - axis]


def fill_from(tile: Array, along: Array, across: Array) -> None:
    """Replace the NaNs in `tile` by the entries of along·acrossᵀ."""
    if not tile.flags.c_contiguous:
        tile, along, across = tile.T, across, along
    # Indexing the few gaps is several times quicker than a masked copy, whose branches cannot be predicted.
    gaps = np.flatnonzero(np.isnan(tile))
    if len(gaps):
        flat = tile.reshape(-1) if tile.flags.c_contiguous else tile.flat
        flat[gaps] = (along @ across.T).reshape(-1)[gaps]


class FilledBlock(Block):
    def __init__(self, block: Block, along: Array, across: Array) -> None:
        self.block, self.along, self.across = block, along, across
        self.axis, self.length, self.width, self.dtype = block.axis, block.length, block.width, block.dtype

    def values(self, lines: slice) -> Array:
        values = self.block.values(lines).copy(order="K")
        fill_from(values, self.along[lines], self.across)
        return values


class FilledMatrix(Placed):
    def __init__(self, source: Matrix, fill: LowRank) -> None:
        super().__init__(source)
        self.fill = fill

    def native_block(self, span: slice) -> Block:
        return FilledBlock(self.source.native_block(span), *self.fill.cut(self.axis, span))

    def cross_block(self, span: slice) -> Block:
        return FilledBlock(self.source.cross_block(span), *self.fill.cut(1 - self.axis, span))

    # Its blocks are dense, whatever the source's are.
    def values_held(self) -> int:
        return Matrix.values_held(self)

    def pass_seconds(self, vectors: int, precision: DType) -> float:
        return Matrix.pass_seconds(self, vectors + 16, precision)

    def gram_seconds(self, axis: int, precision: DType) -> float:
        return Matrix.gram_seconds(self, axis, precision)


def with_fill(matrix: Any, fill: LowRank) -> Matrix:
    """`matrix` with its NaNs read from `fill`. One on a cluster stays there."""
    return matrix.with_fill(fill) if hasattr(matrix, "with_fill") else FilledMatrix(matrix, fill)


def refuse_infinity(matrix: Matrix) -> None:
    """Raise an error that names an infinite value, if there is one. NaNs are let through."""
    rows, columns = matrix.shape
    with_fill(matrix, LowRank((np.empty((rows, 0)), np.empty((columns, 0))))).refuse_nonfinite()


def dense_values(matrix: Matrix) -> Array:
    """All the stored values as a new n x p array."""
    values = np.empty(matrix.shape, matrix.dtype.newbyteorder("="), order="C" if matrix.axis == ROWS else "F")
    lines = values if matrix.axis == ROWS else values.T

    def copy(block: Block, span: slice) -> None:
        for piece in spans_of(block.length, max(16, 2**16 // block.width)):
            lines[span][piece] = block.values(piece)

    list(Placed(matrix).map(matrix.axis, copy, "Reading"))
    return values
