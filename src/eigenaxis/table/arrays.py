"""Bare matrices of numbers: arrays, dense or sparse, and the files that hold one."""

import math
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.affine import ROWS
from eigenaxis.matrices.inputs import as_matrix, check_layout
from eigenaxis.runtime.files import refusing_damage
from eigenaxis.runtime.memory import budget, format_size
from eigenaxis.runtime.progress import track
from eigenaxis.table.source import Reading
from eigenaxis.table.storage import Rows


@dataclass(frozen=True)
class Numbers:
    """A NumPy array, which may be mapped from disk, or a SciPy sparse array."""

    name: str
    values: Any


def numbers_from(data: Any, name: str, reading: Reading) -> Numbers:
    try:
        values = data if hasattr(data, "tocsr") else np.asanyarray(data)
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(np.float64), np.nan)
        check_layout(values.shape, values.dtype)
    except ValueError as error:
        raise InputError(f"{name} is not a table. {error}") from error
    values = values.T if reading.transpose else values
    return Numbers(name, values.tocsr() if hasattr(values, "tocsr") else values)


def read_chunked(path: Path, memory: int | None) -> Any:
    """The only matrix of an HDF5 or Zarr file, in memory or in a scratch file."""
    matrix = as_matrix(path, memory=memory)
    try:
        size, folder = math.prod(matrix.shape) * matrix.dtype.itemsize, tempfile.gettempdir()
        if size > max(budget(memory) // 2, shutil.disk_usage(folder).free):
            raise InputError(
                f"{path} holds {format_size(size)} of numbers, and {folder} has no room for a copy. "
                "Set TMPDIR to a folder that has, or pass the path to eigenaxis.pca, which reads it in place."
            )
        rows = Rows(matrix.shape[1], matrix.dtype, matrix.shape[0], memory)
        for span in track(spans := matrix.spans(ROWS), "Reading", len(spans)):
            rows.append(matrix.block(ROWS, span).values(slice(None)))
    finally:
        matrix.release()
    return rows.finish()


def read_npy(path: Path, name: str) -> Any:
    with refusing_damage(name, "It is cut short, damaged or holds Python objects. Save the numbers with numpy.save."):
        return np.load(path, mmap_mode="r", allow_pickle=False)
