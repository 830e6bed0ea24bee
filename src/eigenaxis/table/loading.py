"""A source's batches as one matrix of numbers, with the other columns beside it."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from eigenaxis.errors import InputError
from eigenaxis.model.changes import Change
from eigenaxis.runtime.arrays import FLOAT32, FLOAT64, Array
from eigenaxis.runtime.progress import track
from eigenaxis.runtime.threads import ordered_map, thread_count, threads
from eigenaxis.table.arrays import Numbers
from eigenaxis.table.converting import Converter, Faults
from eigenaxis.table.roles import Roles
from eigenaxis.table.source import Source
from eigenaxis.table.storage import Rows, slabs, subset
from eigenaxis.table.totals import true_totals

MOST_READERS = 16


@dataclass
class Loaded:
    """`values` has NaN at its gaps, which `gaps` counts by column. `place` says where a row stands in the file."""

    values: Any
    others: list[pl.Series]
    gaps: Array
    varies: Array
    place: Callable[[int], str]
    changes: list[Change]
    kept: Array | None = None
    """The positions of the rows, if totals were skipped."""


class _Census:
    """The gaps of each column and whether it varies, taken as the rows go by."""

    def __init__(self, source: str, names: Sequence[str]) -> None:
        self.source, self.names = source, names
        self.gaps, self.varies = np.zeros(len(names), np.int64), np.zeros(len(names), bool)
        self._lowest = np.full(len(names), np.nan)

    def add(self, values: Array, place: Callable[[int], str]) -> None:
        if not (finite := np.isfinite(values)).all():
            if (infinite := np.isinf(values)).any():
                row, column = np.argwhere(infinite)[0].tolist()
                where = f"{self.source}, {place(row)}, column {self.names[column]!r}"
                raise InputError(f"{where}: the value is infinite. Correct or empty the cell.")
            self.gaps += len(values) - finite.sum(axis=0)
        if len(values) and len(unsettled := np.flatnonzero(~self.varies)):
            part = values if len(unsettled) == len(self.varies) else values[:, unsettled]
            low = np.fmin(np.fmin.reduce(part), self._lowest[unsettled])
            self.varies[unsettled] = np.fmax(np.fmax.reduce(part), self._lowest[unsettled]) > low
            self._lowest[unsettled] = low


def load(
    source: Source, names: Sequence[str], roles: Roles, numbers: list[int], others: Sequence[int], memory: int | None,
    new: bool,
) -> Loaded:  # fmt: skip
    """Read the columns `numbers` into a matrix, and `others` as they are. A `new` table is to be projected."""
    types, labels = source.sample.dtypes, [names[position] for position in numbers]
    dtype = FLOAT32 if numbers and all(types[position] == pl.Float32 for position in numbers) else FLOAT64
    rows, census = Rows(len(numbers), dtype, source.rows, memory), _Census(source.name, labels)
    pieces, starts, places, changes = [], [], [], list(source.changes)
    named, faults = dict[int, str](), Faults()
    with threads(_readers(source.rows * len(types), memory)):
        converted = ordered_map(Converter(source, labels, roles, numbers), source.batches(numbers))
        for batch, values, found in track(converted, "Reading", source.batch_count):
            named |= {rows.count + row: name for row, name in batch.totals.items()}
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
    totals = [] if new and source.typed else true_totals(loaded.values, named)
    if faulty := faults.keys() - set(totals):
        raise faults[min(faulty)]()
    return _without(loaded, {row: named[row] for row in totals}, source.name, labels, memory) if totals else loaded


def survey(source: Numbers, names: Sequence[str], numbers: Sequence[int], memory: int | None) -> Loaded:
    """`load` for a bare matrix, which is copied only if columns are left out."""
    values, labels = subset(source.values, None, numbers, memory), [names[position] for position in numbers]
    if not hasattr(values, "tocsr"):
        return _surveyed(values, _Census(source.name, labels), lambda row: f"row {row + 1}", [], [])
    if not (finite := np.isfinite(values.data)).all():
        bad = finite.argmin()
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


def _without(loaded: Loaded, totals: dict[int, str], source: str, labels: list[str], memory: int | None) -> Loaded:
    wanted = np.ones(len(loaded.values), bool)
    wanted[list(totals)] = False
    kept, values = np.flatnonzero(wanted), subset(loaded.values, wanted, range(len(labels)), memory)
    change = Change.of(
        "skipped", len(totals), "lines", "totals", (name[:60] or "the last row" for name in totals.values())
    )
    others = [column.gather(kept) for column in loaded.others]
    census, changes = _Census(source, labels), [*loaded.changes, change]
    return replace(_surveyed(values, census, lambda row: loaded.place(int(kept[row])), others, changes), kept=kept)


def _readers(cells: int, memory: int | None) -> int:
    """How many batches to have in hand. Readers mostly wait on Polars's own pool, so two more keep the cores busy."""
    if cells < 10**5 or (cores := thread_count()) == 1:
        return 1
    return 2 if memory else min(cores + 2, MOST_READERS)
