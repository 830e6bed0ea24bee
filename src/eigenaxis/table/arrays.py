"""Bare matrices of numbers: arrays, dense or sparse, and .npy files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.inputs import check_layout
from eigenaxis.runtime.files import refusing_damage
from eigenaxis.table.source import Reading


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


def read_npy(path: Path, name: str) -> Any:
    with refusing_damage(name, "It is cut short, damaged or holds Python objects. Save the numbers with numpy.save."):
        return np.load(path, mmap_mode="r", allow_pickle=False)
