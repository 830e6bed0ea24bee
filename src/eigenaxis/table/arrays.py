"""Bare matrices of numbers: arrays, .npy files and Matrix Market files."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.inputs import check_layout
from eigenaxis.runtime.memory import available_memory, format_size
from eigenaxis.table.source import Reading
from eigenaxis.table.text import decompressed

LONGEST_SIDE = 100_000_000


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
    try:
        return np.load(path, mmap_mode="r", allow_pickle=False)
    except Exception as error:  # A damaged header fails in NumPy's tokenizer, in any of many ways.
        raise InputError(
            f"{name} is cut short, damaged or holds Python objects ({error}). Save the numbers again with numpy.save."
        ) from error


def read_matrix_market(path: Path, name: str) -> Any:
    from scipy.io import mminfo, mmread

    try:
        with decompressed(path, name) as stream:
            rows, columns, entries, *_ = mminfo(io.BytesIO(stream.read(2**20)))
        if max(rows, columns) > LONGEST_SIDE or 32 * entries > available_memory():
            raise InputError(
                f"{name} declares {rows:,} x {columns:,} with {entries:,} entries. The limits are {LONGEST_SIDE:,} "
                f"a side and 32 bytes an entry within the {format_size(available_memory())} free. Check its size line."
            )
        with decompressed(path, name) as stream:
            content = stream.read()
        # SciPy's parser can crash on a zero byte, and on a last line that is cut short.
        if (zero := content.find(b"\0")) >= 0:
            line = content.count(b"\n", 0, zero) + 1
            raise ValueError(f"line {line} holds a zero byte")
        return mmread(io.BytesIO(content + b"\n"), spmatrix=False)
    except InputError:
        raise
    except (ValueError, OverflowError) as error:
        raise InputError(f"{name} is not a whole Matrix Market file ({error}). Export it again.") from error
