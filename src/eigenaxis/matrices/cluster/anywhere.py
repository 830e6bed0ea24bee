"""NumPy work on a matrix's slabs that leaves them on a cluster's workers. This module does not import Dask."""

from typing import Any

import numpy as np

from eigenaxis.matrices.affine import ROWS
from eigenaxis.matrices.matrix import Matrix, Task
from eigenaxis.matrices.placed import Placed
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
