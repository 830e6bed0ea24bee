"""A source's batches as one matrix of numbers, with the other columns beside it."""

import shutil
import tempfile
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import polars as pl

from eigenaxis.errors import InputError
from eigenaxis.matrices.disk.pages import drop_pages
from eigenaxis.model.changes import Change
from eigenaxis.runtime.arrays import FLOAT32, FLOAT64, Array, DType, spans_of
from eigenaxis.runtime.memory import budget, format_size
from eigenaxis.runtime.progress import track
from eigenaxis.runtime.threads import ordered_map
from eigenaxis.table.arrays import Numbers
from eigenaxis.table.numbers import UNCLEAR, WORD
from eigenaxis.table.roles import read_columns
from eigenaxis.table.source import Batch, Source


class HoldsText(Exception):
    """A column that the sample showed no value of has turned out to hold words."""

    def __init__(self, position: int) -> None:
        self.position = position


class Rows:
    """A matrix that grows by rows: in memory within half of the budget, and in a scratch file past it."""

    def __init__(self, width: int, dtype: DType, expected: int, memory: int | None) -> None:
        self.width, self.dtype, self.count = width, dtype, 0
        self.line_bytes = max(width, 1) * dtype.itemsize
        small = not memory and expected * self.line_bytes < 2**24
        self.memory = memory
        self.array = np.empty((expected + 16 if small else min(expected + expected // 8, self._most()), width), dtype)
        self.file: IO[bytes] | None = None

    def _most(self) -> int:
        return budget(self.memory) // 2 // self.line_bytes

    def append(self, values: Array) -> None:
        end = self.count + len(values)
        if self.file is None and end > len(self.array):
            if end <= (most := self._most()):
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


@dataclass
class Loaded:
    """`values` has NaN at its gaps. `gaps` counts them by column, and `first_gap` says where a column's first is."""

    values: Any
    others: list[pl.Series]
    gaps: Array
    varies: Array
    first_gap: Callable[[int], str]
    changes: list[Change]


class Census:
    """The gaps of each column and whether it varies, taken as the rows go by."""

    def __init__(self, width: int) -> None:
        self.gaps, self.varies = np.zeros(width, np.int64), np.zeros(width, bool)
        self._first = np.full(width, np.nan)

    def add(self, values: Array, missing: Array | None) -> None:
        if missing is not None:
            self.gaps += missing.sum(axis=0)
        if len(values) and len(unsettled := np.flatnonzero(~self.varies)):
            part = values if len(unsettled) == len(self.varies) else values[:, unsettled]
            low = np.fmin(np.fmin.reduce(part), self._first[unsettled])
            self.varies[unsettled] = np.fmax(np.fmax.reduce(part), self._first[unsettled]) > low
            self._first[unsettled] = low


def find_gaps(values: Array, place: Callable[[int, int], str]) -> Array | None:
    """Marks NaN, or is None if there is none. Infinity is refused."""
    finite = np.isfinite(values)
    if finite.all():
        return None
    if len(infinite := np.argwhere(np.isinf(values))):
        raise InputError(f"{place(*infinite[0])}: the value is infinite. Correct or empty the cell.")
    return ~finite


def load(
    source: Source,
    names: Sequence[str],
    numbers: Sequence[int],
    others: Sequence[int],
    unseen: set[int],
    memory: int | None,
) -> Loaded:
    """Read the columns `numbers` into a matrix, and `others` as they are."""
    types = source.sample.dtypes
    dtype = FLOAT32 if numbers and all(types[position] == pl.Float32 for position in numbers) else FLOAT64
    gap_values = source.spelling.gap_values()

    def convert(job: Callable[[], Batch]) -> tuple[Batch, Array, Array | None]:
        batch = job()
        values = _numbers(batch, source, names, numbers, unseen)
        if gap_values:
            values = np.where(np.isin(values, gap_values), np.nan, values)
        return batch, values, find_gaps(values, lambda row, column: _place(source, batch, row, names[numbers[column]]))

    rows, census = Rows(len(numbers), dtype, source.rows, memory), Census(len(numbers))
    pieces: list[list[pl.Series]] = []
    changes, starts, places = list(source.changes), [], []
    batches = ordered_map(convert, source.batches(numbers), None if source.rows * len(types) > 10**5 else 1)
    for batch, values, missing in track(batches, "Reading", source.batch_count):
        starts.append(rows.count)
        places.append(batch.place)
        rows.append(values)
        census.add(values, missing)
        pieces.append([batch.frame.to_series(position) for position in others])
        changes += batch.changes
    if not rows.count:
        raise InputError(f"{source.name} has no rows of data. Check the step that wrote it.")
    matrix = rows.finish()

    def first_gap(column: int) -> str:
        row = int(np.argmax(np.isnan(matrix[:, column])))
        batch = bisect_right(starts, row) - 1
        return f"{source.name}, {places[batch](row - starts[batch])}, column {names[numbers[column]]!r}"

    columns = [pl.concat(parts) for parts in zip(*pieces, strict=True)]
    return Loaded(matrix, columns, census.gaps, census.varies, first_gap, changes)


def survey(source: Numbers, names: Sequence[str], numbers: Sequence[int], memory: int | None) -> Loaded:
    """`load` for a bare matrix, which is copied only if columns are left out."""
    values = subset(source.values, None, numbers, memory)

    def place(row: int, column: int) -> str:
        return f"{source.name}, row {row + 1}, column {names[numbers[column]]!r}"

    if hasattr(values, "tocsr"):
        if len(bad := np.flatnonzero(~np.isfinite(values.data))):
            at = place(np.searchsorted(values.indptr, bad[0], "right") - 1, values.indices[bad[0]])
            raise InputError(f"{at}: the value is {values.data[bad[0]]}. A sparse table needs finite numbers.")
        varies = np.ravel((values.max(axis=0) != values.min(axis=0)).toarray())
        return Loaded(values, [], np.zeros(len(numbers), int), varies, str, [])
    census = Census(len(numbers))
    for span, slab in _slabs(values):
        census.add(slab, find_gaps(slab, lambda row, column: place(span.start + row, column)))  # noqa: B023
    return Loaded(
        values,
        [],
        census.gaps,
        census.varies,
        lambda column: place(int(np.argmax(np.isnan(values[:, column]))), column),
        [],
    )


def subset(values: Any, rows: Array | None, columns: Sequence[int], memory: int | None) -> Any:
    """The marked rows and the listed columns, within the memory budget."""
    columns = list(columns)
    whole = columns == list(range(values.shape[1]))
    if whole and rows is None:
        return values
    if hasattr(values, "tocsr"):
        return values[:, columns]
    out = Rows(len(columns), values.dtype, len(values), memory)
    for span, slab in _slabs(values):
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
        for _, slab in _slabs(part):
            out.append(slab)
    return out.finish()


def complete_rows(values: Array) -> Array:
    return np.concatenate([~np.isnan(slab).any(axis=1) for _, slab in _slabs(values)])


def _slabs(values: Array) -> Iterator[tuple[slice, Array]]:
    for span in spans_of(len(values), max(1, 2**19 // values.shape[1])):
        yield span, np.asarray(values[span])
        drop_pages(values[span])


def _numbers(batch: Batch, source: Source, names: Sequence[str], numbers: Sequence[int], unseen: set[int]) -> Any:
    frame = batch.frame if list(numbers) == list(range(batch.frame.width)) else batch.frame[:, list(numbers)]
    if all(dtype.is_float() or dtype.is_integer() for dtype in set(frame.dtypes)):
        return frame.to_numpy()
    values, kinds = read_columns(frame.cast({pl.Categorical: pl.String}).get_columns(), source.spelling)
    if (kinds >= UNCLEAR).any():
        for column in np.flatnonzero(2 * (kinds == WORD).sum(axis=0) > kinds.astype(bool).sum(axis=0)):
            if numbers[column] in unseen:
                raise HoldsText(numbers[column])
        row, column = map(int, np.argwhere(kinds >= UNCLEAR)[0])
        advice = "" if source.header or row else " If that line holds the columns' names, give --header."
        complaint = source.spelling.complaint(frame.item(row, column))
        raise InputError(f"{_place(source, batch, row, names[numbers[column]])}: {complaint}{advice}")
    return values


def _place(source: Source, batch: Batch, row: int, column: str) -> str:
    return f"{source.name}, {batch.place(int(row))}, column {column!r}"
