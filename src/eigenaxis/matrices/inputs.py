"""Users' objects as matrices. No library is imported to ask whether an object is one of its own."""

import os
import sys
from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.dense import DenseMatrix
from eigenaxis.matrices.devices import CPU_TENSORS, is_device_array, resolve_device
from eigenaxis.matrices.disk.pages import memmap_of
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.extras import require
from eigenaxis.runtime.memory import parse_size

Size = int | float | str | None


def as_matrix(data: Any, *, device: Any = None, memory: Size = None, scheduler: Any = None) -> Matrix:
    """`data` as a matrix that computes on `device` or on the Dask `scheduler`, within `memory`.

    `data` may be a `Matrix` already, such as a field's own storage. One that has a place keeps it.
    """
    size = parse_size(memory)
    matrix = data if isinstance(data, Matrix) else _wrap(data, device, scheduler)
    if size:
        matrix.limit_memory(size)
    return matrix if (device is None and scheduler is None) or matrix.placed else _place(matrix, device, scheduler)


def _place(matrix: Matrix, device: Any, scheduler: Any) -> Matrix:
    target = resolve_device(device)
    if scheduler is not None:
        if target is not None:
            raise InputError("Both device and scheduler are given, which only a Dask array allows. Leave one out.")
        require("distributed", "dask")
        from eigenaxis.matrices.cluster.matrix import SentMatrix

        return SentMatrix(matrix, scheduler)
    if target is None:
        return matrix
    from eigenaxis.matrices.gpu.matrix import UploadedMatrix

    return UploadedMatrix(matrix, target)


def _wrap(data: Any, device: Any, scheduler: Any) -> Matrix:
    if type(data) is not np.ndarray:
        if matrix := _from_library(data, device, scheduler):
            return matrix
        data = _as_array(data)
    if data.dtype.kind == "O":
        data = _as_array(data, np.float64)
    check_layout(data.shape, data.dtype)
    if data.base is not None and memmap_of(data) is not None:
        from eigenaxis.matrices.disk.mapped import MappedMatrix

        return MappedMatrix(data)
    return DenseMatrix(data)


def _from_library(data: Any, device: Any, scheduler: Any) -> Matrix | None:
    """The matrix for a path, or for another library's object that should not become one NumPy array."""
    if _is_a(data, "xarray", "DataArray"):
        return _wrap(data.data, device, scheduler)
    if _is_a(data, "dask.array", "Array") or _is_a(data, "dask.dataframe", "DataFrame"):
        from eigenaxis.matrices.cluster.arrays import dask_matrix

        return dask_matrix(data, scheduler, device)
    if is_device_array(data):
        if scheduler is not None:
            raise InputError("A tensor is computed on where it is. Leave out scheduler, or pass a Dask array.")
        target: Any = resolve_device(device, data)
        from eigenaxis.matrices.gpu.tensors import tensor_matrix

        return tensor_matrix(data, target, split=target.type == "cuda" or device == CPU_TENSORS)
    if _is_a(data, "sparse", "SparseArray"):
        check_layout(data.shape, data.dtype)
        data = data.to_scipy_sparse() if data.fill_value == 0 else data.todense()
        return _wrap(data, device, scheduler)
    if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(data):
        from eigenaxis.matrices.sparse_input import sparse_matrix

        check_layout(data.shape, data.dtype)
        return sparse_matrix(data)
    if isinstance(data, str | os.PathLike):
        from eigenaxis.matrices.disk.files import open_matrix

        return open_matrix(data)
    if _is_a(data, "h5py", "Dataset") or _is_a(data, "zarr", "Array"):
        from eigenaxis.matrices.disk.files import array_matrix

        return array_matrix(data)
    if is_frame(data):
        from eigenaxis.matrices.frames import frame_matrix

        return frame_matrix(data)
    return None


def _is_a(data: Any, module: str, name: str) -> bool:
    return isinstance(data, getattr(sys.modules.get(module), name, ()))


def is_frame(data: Any) -> bool:
    return hasattr(data, "columns") and not isinstance(data, Matrix)


def _as_array(data: Any, dtype: Any = None) -> Array:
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
