"""A source's batches as one matrix of numbers, with the other columns beside it."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from eigenaxis.errors import InputError
from eigenaxis.model.changes import Change
from eigenaxis.runtime.arrays import FLOAT32, FLOAT64, Array
from eigenaxis.runtime.progress import track
from eigenaxis.runtime.threads import ordered_map, thread_count, threads
from eigenaxis.table.arrays import Numbers
from eigenaxis.table.numbers import GAP, NUMBER, PERCENT, UNCLEAR, UNITS, WORD, Cells, read_columns
from eigenaxis.table.roles import Roles
from eigenaxis.table.source import Batch, Source
from eigenaxis.table.storage import Rows, slabs, subset
from eigenaxis.table.totals import true_totals

MOST_READERS = 16

Faults = dict[int, Callable[[], InputError]]
"""By row, what is wrong with it unless it proves to be a total."""


class HoldsText(Exception):
    """A column that the sample showed no value of has turned out to hold words."""

    def __init__(self, position: int) -> None:
        self.position = position


@dataclass
class Loaded:
    """`values` has NaN at its gaps, which `gaps` counts by column. `place` says where a row stands in the file."""

    values: Any
    others: list[pl.Series]
    gaps: Array
    varies: Array
    place: Callable[[int], str]
    changes: list[Change]


class _Census:
    """The gaps of each column and whether it varies, taken as the rows go by."""

    def __init__(self, source: str, names: Sequence[str]) -> None:
        self.source, self.names = source, names
        self.gaps, self.varies = np.zeros(len(names), np.int64), np.zeros(len(names), bool)
        self._lowest = np.full(len(names), np.nan)

    def add(self, values: Array, place: Callable[[int], str]) -> None:
        if not (finite := np.isfinite(values)).all():
            for row, column in np.argwhere(np.isinf(values))[:1].tolist():
                where = f"{self.source}, {place(row)}, column {self.names[column]!r}"
                raise InputError(f"{where}: the value is infinite. Correct or empty the cell.")
            self.gaps += len(values) - finite.sum(axis=0)
        if len(values) and len(unsettled := np.flatnonzero(~self.varies)):
            part = values if len(unsettled) == len(self.varies) else values[:, unsettled]
            low = np.fmin(np.fmin.reduce(part), self._lowest[unsettled])
            self.varies[unsettled] = np.fmax(np.fmax.reduce(part), self._lowest[unsettled]) > low
            self._lowest[unsettled] = low


def load(
    source: Source, names: Sequence[str], roles: Roles, numbers: list[int], others: Sequence[int], memory: int | None
) -> Loaded:
    """Read the columns `numbers` into a matrix, and `others` as they are."""
    types, labels = source.sample.dtypes, [names[position] for position in numbers]
    dtype = FLOAT32 if numbers and all(types[position] == pl.Float32 for position in numbers) else FLOAT64
    rows, census = Rows(len(numbers), dtype, source.rows, memory), _Census(source.name, labels)
    pieces, starts, places, changes = [], [], [], list(source.changes)
    totals, faults = dict[int, str](), Faults()
    with threads(_readers(source.rows * len(types), memory)):
        converted = ordered_map(_Converter(source, labels, roles, numbers), source.batches(numbers))
        for batch, values, found in track(converted, "Reading", source.batch_count):
            totals |= {rows.count + row: name for row, name in batch.totals.items()}
            faults |= {rows.count + row: fault for row, fault in found.items()}
            starts.append(rows.count)
            places.append(batch.place)
            census.add(values, batch.place)
            rows.append(values)
            pieces.append([batch.frame.to_series(position) for position in others])
            changes += batch.changes
    if not rows.count:
        raise InputError(f"{source.name} has no rows of data. Check the step that wrote it.")

    def place(row: int) -> str:
        batch = bisect_right(starts, row) - 1
        return places[batch](row - starts[batch])

    columns = [pl.concat(parts) for parts in zip(*pieces, strict=True)]
    loaded = Loaded(rows.finish(), columns, census.gaps, census.varies, place, changes)
    return _without_totals(loaded, totals, faults, _Census(source.name, labels), memory) if totals else loaded


def survey(source: Numbers, names: Sequence[str], numbers: Sequence[int], memory: int | None) -> Loaded:
    """`load` for a bare matrix, which is copied only if columns are left out."""
    values, labels = subset(source.values, None, numbers, memory), [names[position] for position in numbers]
    if not hasattr(values, "tocsr"):
        return _surveyed(values, _Census(source.name, labels), lambda row: f"row {row + 1}", [], [])
    for bad in np.flatnonzero(~np.isfinite(values.data))[:1]:
        where = f"row {np.searchsorted(values.indptr, bad, 'right')}, column {labels[values.indices[bad]]!r}"
        raise InputError(
            f"{source.name}, {where}: the value is {values.data[bad]}. A sparse table needs finite numbers."
        )
    varies = np.ravel((values.max(axis=0) != values.min(axis=0)).toarray())
    return Loaded(values, [], np.zeros(len(numbers), int), varies, str, [])


def _surveyed(
    values: Array, census: _Census, place: Callable[[int], str], others: list[pl.Series], changes: list[Change]
) -> Loaded:
    for span, slab in slabs(values):
        census.add(slab, lambda row: place(span.start + row))  # noqa: B023
    return Loaded(values, others, census.gaps, census.varies, place, changes)


def _without_totals(
    loaded: Loaded, names: dict[int, str], faults: Faults, census: _Census, memory: int | None
) -> Loaded:
    totals = true_totals(loaded.values, names)
    if faulty := faults.keys() - set(totals):
        raise faults[min(faulty)]()
    if not totals:
        return loaded
    wanted = np.ones(len(loaded.values), bool)
    wanted[totals] = False
    kept, values = np.flatnonzero(wanted), subset(loaded.values, wanted, range(len(census.names)), memory)
    change = Change.of("skipped", len(totals), "lines", "totals", (names[row][:60] or "the last row" for row in totals))
    others = [column.gather(kept) for column in loaded.others]
    return _surveyed(values, census, lambda row: loaded.place(int(kept[row])), others, [*loaded.changes, change])


def _readers(cells: int, memory: int | None) -> int:
    """How many batches to have in hand. Readers mostly wait on Polars's own pool, so two more keep the cores busy."""
    if cells < 10**5 or (cores := thread_count()) == 1:
        return 1
    return 2 if memory else min(cores + 2, MOST_READERS)


class _Converter:
    """Runs a batch's job, and turns its number columns into a matrix."""

    def __init__(self, source: Source, labels: Sequence[str], roles: Roles, numbers: list[int]) -> None:
        self.source, self.labels, self.numbers = source, labels, numbers
        self.units = np.array([roles.units.get(position, 0) for position in numbers])
        self.seen = np.array([position not in roles.unseen for position in numbers], bool)
        self.gap_values = source.spelling.gap_values()

    def __call__(self, job: Callable[[], Batch]) -> tuple[Batch, Array, Faults]:
        batch, faults = job(), Faults()
        frame = batch.frame if self.numbers == list(range(batch.frame.width)) else batch.frame[:, self.numbers]
        if PERCENT not in self.units and all(dtype.is_float() or dtype.is_integer() for dtype in set(frame.dtypes)):
            values = frame.to_numpy()
        else:
            cells = read_columns(frame.cast({pl.Categorical: pl.String}).get_columns(), self.source.spelling)
            values, faults = cells.values, self._faults(batch, cells)
        if self.gap_values:
            values = np.where(np.isin(values, self.gap_values), np.nan, values)
        return batch, values, faults

    def _faults(self, batch: Batch, cells: Cells) -> Faults:
        values, kinds, units = cells
        bad = kinds >= UNCLEAR
        if units.any() or PERCENT in self.units:
            # A bare amount among dollars is in dollars, but 12 among percentages may be 12% or 1200%.
            differing = (units != self.units) & (
                (units * self.units > 0) | (units == PERCENT) | (self.units == PERCENT)
            )
            bad |= differing & self.seen & (np.abs(values) > 0) & ~np.isin(values, self.gap_values)
        for column in np.flatnonzero(
            ~self.seen & (2 * (kinds == WORD).sum(axis=0) > (kinds != GAP).sum(axis=0))
        ).tolist():
            raise HoldsText(self.numbers[column])
        faults = Faults()
        for row in map(int, np.flatnonzero(bad.any(axis=1))):
            column = int(bad[row].argmax())
            cell = str(batch.frame.item(row, self.numbers[column]))
            faults[row] = partial(self._error, batch.place, row, column, cell, kinds[row].copy())
            if not batch.totals.get(row):
                raise faults[row]()
        return faults

    def _error(self, place: Callable[[int], str], row: int, column: int, cell: str, kinds: Array) -> InputError:
        source, unit = self.source, self.units[column]
        text = source.spelling.complaint(cell)
        if kinds[column] == NUMBER:
            usual = f"are in {list(UNITS)[unit - 1]}" if unit else "are no percentages"
            text = f"{cell.strip()!r} stands among values that {usual}. Write the whole column in one unit."
        elif not source.header and not row:
            text += " If that line holds the columns' names, give --header."
        elif (kinds == WORD).sum() > 1 and (kinds != NUMBER).all():
            text += " If that line holds units or further names, delete it."
        return InputError(f"{source.name}, {place(row)}, column {self.labels[column]!r}: {text}")
