"""Opening a file that holds one matrix."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from eigenaxis.errors import EigenaxisError, InputError
from eigenaxis.matrices.disk.formats import HDF5Matrix, ParquetMatrix, ZarrMatrix
from eigenaxis.matrices.disk.mapped import MappedMatrix
from eigenaxis.matrices.inputs import check_layout
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.runtime.extras import require
from eigenaxis.runtime.files import PathLike

FORMATS = {".npy": "NumPy", ".parquet": "Parquet", ".pq": "Parquet", ".zarr": "Zarr", ".h5": "HDF5", ".hdf5": "HDF5"}


def open_matrix(path: PathLike, columns: Sequence[str] | None = None) -> Matrix:
    """The matrix in a file, to be read slab by slab. `columns` names those of a Parquet file that are to be used."""
    path = Path(path)
    kind = FORMATS.get(path.suffix.lower())
    if kind is None:
        raise InputError(
            f"{str(path)!r} is a path, but not of a {', '.join(FORMATS)} file. "
            "Read tables with eigenaxis.table.pca(path)."
        )
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    try:
        return _open(os.path.abspath(path), kind, columns)
    except EigenaxisError:
        raise
    except Exception as error:  # Each library has errors of its own for a bad header.
        raise InputError(
            f"{path} cannot be read as a {kind} file: {error}. Check its format, and that it was written to the end."
        ) from error


def _open(path: str, kind: str, columns: Sequence[str] | None) -> Matrix:
    if kind == "Parquet":
        matrix = ParquetMatrix(path, columns)
        check_layout(matrix.shape, matrix.dtype)
        return matrix
    if kind == "NumPy":
        return array_matrix(np.lib.format.open_memmap(path, "r"))
    node = require("zarr", "disk").open(path, mode="r") if kind == "Zarr" else require("h5py", "disk").File(path, "r")
    return array_matrix(_only_matrix(node, path))


def array_matrix(array: Any) -> Matrix:
    """A memmap, a Zarr array or an HDF5 dataset as a matrix."""
    if hasattr(array, "id") and not array.id.valid:
        raise InputError("The HDF5 dataset's file is closed. Keep it open during the fit, or pass its path.")
    check_layout(array.shape or (), array.dtype)
    if isinstance(array, np.ndarray):
        return MappedMatrix(array)
    return HDF5Matrix(array) if hasattr(array, "id") else ZarrMatrix(array)


def _only_matrix(node: Any, path: str) -> Any:
    if hasattr(node, "shape"):
        return node
    names = sorted(name for name in node if len(getattr(node[name], "shape", None) or ()) == 2)
    if len(names) != 1:
        found = f"several matrices: {', '.join(map(repr, names[:8]))}" if names else "no matrix at its top level"
        raise InputError(f"{path} holds {found}. Open the file in Python, and pass the array to eigenaxis.pca.")
    return node[names[0]]
