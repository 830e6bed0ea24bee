"""Matrices that stay within the memory budget, by moving to a scratch file."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from typing import IO, Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.disk.pages import drop_pages
from eigenaxis.runtime.arrays import Array, DType, spans_of
from eigenaxis.runtime.memory import budget, format_size


class Rows:
    """A matrix that grows by rows: in memory within half of the budget, and in a scratch file past it."""

    def __init__(self, width: int, dtype: DType, expected: int, memory: int | None) -> None:
        self.width, self.dtype, self.count = width, dtype, 0
        self.line_bytes = max(width, 1) * dtype.itemsize
        small = not memory and expected * self.line_bytes < 2**24
        self.memory = memory
        self.array = np.empty((expected + 16 if small else min(expected + expected // 8, self._most()), width), dtype)
        self.spills = not small and expected > 2 * self._most()
        self.file: IO[bytes] | None = None

    def _most(self) -> int:
        return budget(self.memory) // 2 // self.line_bytes

    def append(self, values: Array) -> None:
        end = self.count + len(values)
        if self.file is None and (self.spills or end > len(self.array)):
            if not self.spills and end <= (most := self._most()):
                self.array.resize((min(end + end // 2, most), self.width), refcheck=False)
            else:
                self.file = tempfile.TemporaryFile(prefix="eigenaxis-")  # noqa: SIM115  The map outlives this object.
                self._write(self.array[: self.count])
                self.array = self.array[:0].copy()
        if self.file is None:
            self.array[self.count : end] = values
        else:
            self._write(values)
        self.count = end

    def _write(self, values: Array) -> None:
        assert self.file is not None
        folder = tempfile.gettempdir()
        if shutil.disk_usage(folder).free < values.nbytes + 10**8:
            raise InputError(
                f"The table is larger than memory, and {folder} is full after {format_size(self.file.tell())} of it. "
                "Set TMPDIR to a folder with room for 8 bytes a cell."
            )
        self.file.write(np.ascontiguousarray(values, self.dtype).data)

    def finish(self) -> Array:
        if self.file is None:
            return self.array[: self.count]
        with self.file:
            self.file.flush()
            return np.memmap(self.file, self.dtype, "r+", shape=(self.count, self.width))


def subset(values: Any, rows: Array | None, columns: Sequence[int], memory: int | None) -> Any:
    """The marked rows and the listed columns, within the memory budget."""
    columns = list(columns)
    whole = columns == list(range(values.shape[1]))
    if whole and rows is None:
        return values
    if hasattr(values, "tocsr"):
        return values[:, columns]
    out = Rows(len(columns), values.dtype, len(values), memory)
    for span, slab in slabs(values):
        part = slab if rows is None else slab[rows[span]]
        out.append(part if whole else part.take(columns, axis=1))
    return out.finish()


def joined(parts: Sequence[Any], memory: int | None) -> Any:
    """Matrices one below the other, within the memory budget."""
    if any(hasattr(part, "tocsr") for part in parts):
        from scipy import sparse

        return sparse.vstack([sparse.csr_array(part) for part in parts], "csr")
    dtype = np.result_type(*(part.dtype for part in parts))
    out = Rows(parts[0].shape[1], dtype, sum(map(len, parts)), memory)
    for part in parts:
        for _, slab in slabs(part):
            out.append(slab)
    return out.finish()


def complete_rows(values: Array) -> Array:
    return np.concatenate([~np.isnan(slab).any(axis=1) for _, slab in slabs(values)])


def slabs(values: Array) -> Iterator[tuple[slice, Array]]:
    for span in spans_of(len(values), max(1, 2**19 // values.shape[1])):
        yield span, np.asarray(values[span])
        drop_pages(values[span])
