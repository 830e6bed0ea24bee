"""A source's batches as one matrix of numbers, with the other columns beside it."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from eigenaxis.errors import InputError
from eigenaxis.model.changes import Change
from eigenaxis.runtime.arrays import FLOAT32, FLOAT64, Array
from eigenaxis.runtime.progress import track
from eigenaxis.runtime.threads import ordered_map, thread_count, threads
from eigenaxis.table.arrays import Numbers
from eigenaxis.table.numbers import GAP, NUMBER, UNCLEAR, WORD
from eigenaxis.table.roles import read_columns
from eigenaxis.table.source import Batch, Source
from eigenaxis.table.storage import Rows, slabs, subset

MOST_READERS = 16


class HoldsText(Exception):
    """A column that the sample showed no value of has turned out to hold words."""

    def __init__(self, position: int) -> None:
        self.position = position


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
    with threads(_readers(source.rows * len(types), memory)):
        for batch, values, missing in track(
            ordered_map(convert, source.batches(numbers)), "Reading", source.batch_count
        ):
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


def _readers(cells: int, memory: int | None) -> int:
    """How many batches to have in hand. Readers mostly wait on Polars's own pool, so two more keep the cores busy."""
    cores = thread_count()
    if cores == 1 or cells < 10**5:
        return 1
    return 2 if memory else min(cores + 2, MOST_READERS)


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
    for span, slab in slabs(values):
        census.add(slab, find_gaps(slab, lambda row, column: place(span.start + row, column)))  # noqa: B023
    return Loaded(
        values,
        [],
        census.gaps,
        census.varies,
        lambda column: place(int(np.argmax(np.isnan(values[:, column]))), column),
        [],
    )


def _numbers(batch: Batch, source: Source, names: Sequence[str], numbers: Sequence[int], unseen: set[int]) -> Any:
    frame = batch.frame if list(numbers) == list(range(batch.frame.width)) else batch.frame[:, list(numbers)]
    if all(dtype.is_float() or dtype.is_integer() for dtype in set(frame.dtypes)):
        return frame.to_numpy()
    values, kinds = read_columns(frame.cast({pl.Categorical: pl.String}).get_columns(), source.spelling)
    if (kinds >= UNCLEAR).any():
        for column in np.flatnonzero(2 * (kinds == WORD).sum(axis=0) > (kinds != GAP).sum(axis=0)).tolist():
            if numbers[column] in unseen:
                raise HoldsText(numbers[column])
        row, column = map(int, np.argwhere(kinds >= UNCLEAR)[0])
        advice = "" if source.header or row else " If that line holds the columns' names, give --header."
        if source.header and (kinds[row] == WORD).sum() > 1 and (kinds[row] != NUMBER).all():
            advice = " If that line holds units or further names, delete it."
        complaint = source.spelling.complaint(frame.item(row, column))
        raise InputError(f"{_place(source, batch, row, names[numbers[column]])}: {complaint}{advice}")
    return values


def _place(source: Source, batch: Batch, row: int, column: str) -> str:
    return f"{source.name}, {batch.place(int(row))}, column {column!r}"
