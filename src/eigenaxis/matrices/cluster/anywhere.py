"""NumPy work on a matrix's slabs that leaves them on a cluster's workers. This module does not import Dask."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from eigenaxis.matrices.affine import ROWS, Affine
from eigenaxis.matrices.block import Block
from eigenaxis.matrices.matrix import Matrix, Task
from eigenaxis.matrices.placed import Placed
from eigenaxis.matrices.tasks import SlabTask
from eigenaxis.runtime.arrays import Array, DType


def is_lazy(matrix: Matrix) -> bool:
    """Whether it is a Dask array, whose results by row stay lazy."""
    return hasattr(matrix, "lazy_rows")


def for_numpy(matrix: Matrix) -> Matrix:
    """The matrix on its cluster, or else on this machine's CPU. Tasks must return their results, and write nowhere."""
    return matrix if hasattr(matrix, "client") else Placed(matrix)


def by_rows(matrix: Any, task: Task[Array], width: int, dtype: DType, step: str) -> Any:
    """The results of `task` for each slab of rows, stacked into shape (n, width)."""
    if is_lazy(matrix):
        return matrix.lazy_rows(task, width, dtype, step)
    return np.concatenate(list(for_numpy(matrix).map(ROWS, task, step)))


def totals(
    matrix: Matrix,
    kept: int,
    affine: Affine,
    work: Callable[..., Array],
    step: str,
    factors: tuple[Array, Array] | None = None,
    merge: Callable[[Array, Array], Array] = np.add,
) -> Array:
    """Something for each row or for each column, whichever axis is `kept`, however the matrix is cut.

    work(tile, *its parts of the rows' and the columns' `factors`) gives it for a tile's own, along the last axis.
    """
    axis = matrix.axis
    join: Any = partial(np.concatenate, axis=-1) if axis == kept else partial(reduce, merge)
    along, across = ((), ()) if factors is None else ((factors[axis],), (factors[1 - axis],))

    def slab(block: Block, cut: Affine, *own: Array) -> Array:
        parts = []
        for lines, tile in block.tiles(cut, 64):
            sides = (*(factor[lines] for factor in own), *across)
            parts.append(work(tile, *sides) if axis == ROWS else work(tile.T, *sides[::-1]))
        return join(parts)

    with np.errstate(all="ignore"):
        return join(list(for_numpy(matrix).map(axis, SlabTask(slab, axis, affine, along), step)))
