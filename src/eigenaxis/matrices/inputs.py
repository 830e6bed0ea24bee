"""Users' objects as matrices. No library is imported to ask whether an object is one of its own."""

import sys
from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.dense import DenseMatrix
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.memory import parse_size

Size = int | float | str | None


def as_matrix(data: Any, *, device: str | None = None, memory: Size = None, scheduler: Any = None) -> Matrix:
    """`data` as a matrix that computes on `device` or on the Dask `scheduler`, within `memory`.

    `data` may be a `Matrix` already, such as a field's own storage.
    """
    if device not in (None, "cpu") or scheduler is not None:
        raise InputError("Only the CPU of this machine is available. Leave out device and scheduler.")
    matrix = data if isinstance(data, Matrix) else _wrap(data)
    matrix.memory = parse_size(memory) or matrix.memory
    return matrix


def _wrap(data: Any) -> Matrix:
    if type(data) is not np.ndarray:
        if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(data):
            from eigenaxis.matrices.sparse import SparseMatrix

            check_layout(data.shape, data.dtype)
            return SparseMatrix(data)
        if is_frame(data):
            from eigenaxis.matrices.frames import frame_matrix

            return frame_matrix(data)
        data = _as_array(data)
    if data.dtype.kind == "O":
        data = _as_array(data, np.float64)
    check_layout(data.shape, data.dtype)
    return DenseMatrix(data)


def is_frame(data: Any) -> bool:
    return hasattr(data, "columns") and not isinstance(data, Matrix)


def _as_array(data: Any, dtype: Any = None) -> Array:
    if isinstance(data, str) or hasattr(data, "__fspath__"):
        raise InputError(f"{str(data)!r} is a path, not a matrix. Read tables with eigenaxis.table.pca(path).")
    if (masked := sys.modules.get("numpy.ma")) and masked.is_masked(data):
        return data.astype(data.dtype if data.dtype.kind == "f" else np.float64).filled(np.nan)
    try:
        return np.asarray(data, dtype)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The data is not a matrix of numbers: {error}. Give rows of equal length, numbers only."
        ) from error


def check_layout(shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    """Refuse anything but a non-empty matrix of real numbers."""
    if len(shape) != 2:
        raise InputError(
            f"The data has shape {shape}, but PCA needs a 2-D matrix with one row an observation. "
            "Reshape it: X.reshape(1, -1) for one row, X.reshape(len(X), -1) for one row an item."
        )
    if dtype.kind not in "fiub":
        raise InputError(
            f"The data has dtype {dtype}, but PCA needs real numbers. Convert it, or leave out such columns."
        )
    if 0 in shape:
        raise InputError(f"The data is empty, with shape {shape}. Check the step that selected its rows and columns.")
