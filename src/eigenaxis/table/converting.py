"""A batch's number columns as a matrix, and the errors for cells that do not belong in them."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import polars as pl

from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array
from eigenaxis.table.columns import PERCENT, UNITS, Cells, read_columns
from eigenaxis.table.numbers import GAP, NUMBER, UNCLEAR, WORD
from eigenaxis.table.roles import Roles
from eigenaxis.table.source import Batch, Source

Faults = dict[int, Callable[[], InputError]]
"""By row, what is wrong with it unless it proves to be a total."""


class HoldsText(Exception):
    """A column that the sample showed no value of has turned out to hold words."""

    def __init__(self, position: int) -> None:
        self.position = position


class Converter:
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
            telling = (units * self.units > 0) | (units == PERCENT) | (self.units == PERCENT)
            differing = telling & (units != self.units)
            bad |= differing & self.seen & (np.abs(values) > 0) & ~np.isin(values, self.gap_values)
        wordy = ~self.seen & (2 * (kinds == WORD).sum(axis=0) > (kinds != GAP).sum(axis=0))
        if wordy.any():
            raise HoldsText(self.numbers[wordy.argmax()])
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
            usual = f"are in {UNITS[unit]}" if unit else "are no percentages"
            text = f"{cell.strip()!r} stands among values that {usual}. Write the whole column in one unit."
        elif not source.header and not row:
            text += " If that line holds the columns' names, give --header."
        elif (kinds == WORD).sum() > 1 and (kinds != NUMBER).all():
            text += " If that line holds units or further names, delete it."
        return InputError(f"{source.name}, {place(row)}, column {self.labels[column]!r}: {text}")
