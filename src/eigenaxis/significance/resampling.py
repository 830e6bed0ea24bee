"""What shuffling and the bootstrap share: the analysed matrix in memory, and seeded batches of draws."""

import numpy as np

from eigenaxis.matrices.affine import ROWS, Affine
from eigenaxis.matrices.block import Block
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.matrices.placed import Placed
from eigenaxis.runtime.arrays import Array, spans_of

BATCH_VALUES = 2**18


def analysed_array(matrix: Matrix, affine: Affine, axis: int = ROWS) -> Array:
    """A, or Aᵀ for axis 1, as a dense array."""
    native = matrix.axis

    array = np.empty((matrix.shape[axis], matrix.shape[1 - axis]), affine.precision)

    def copy(block: Block, span: slice) -> None:
        for lines, tile in block.tiles(affine.cut(native, span)):
            (array if axis == native else array.T)[span][lines] = tile

    list(Placed(matrix).map(native, copy, "Reading"))
    return array


def batches(draws: int, values_each: int, seed: int | None) -> list[tuple[int, np.random.Generator]]:
    """Sizes and generators. They do not depend on the number of threads, so neither do the results."""
    spans = spans_of(draws, max(1, BATCH_VALUES // max(1, values_each)))
    generators = np.random.default_rng(seed).spawn(len(spans))
    return [(span.stop - span.start, rng) for span, rng in zip(spans, generators, strict=True)]


def short_gram(stack: Array) -> Array:
    """The smaller of the two Gram matrices of each matrix in a stack, in float64."""
    lines = stack if stack.shape[1] <= stack.shape[2] else stack.mT
    return (lines @ lines.mT).astype(np.float64, copy=False)
