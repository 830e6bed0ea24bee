"""Refusing infinities, and marks for missing values that a file does not declare, which would outweigh every mode."""

from dataclasses import dataclass

import numpy as np

from eigenaxis.climate.anomalies.matrix import worth_compiling
from eigenaxis.climate.inputs.holding import Room, Table, tracked_map
from eigenaxis.climate.inputs.variables import Variable
from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array, spans_of

# Numbers that archives use for missing values, often without saying so.
_EITHER_SIGN = np.array([99.99, 999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 999999, 32767, 32768, 9.99e8, 1e15])
SENTINELS = np.concatenate([_EITHER_SIGN, -_EITHER_SIGN, [-99, -99.9, 65535]])
HUGE = 9e19


@dataclass(frozen=True)
class Usual:
    """The middle and the range that a fit found in each cell of a table; NaN in the cells that it did not analyse."""

    middles: Array
    ranges: Array


def census(raw: Array, steps: Array, compiled: bool) -> tuple[Array, Array, Array, Array]:
    """Each cell's least and greatest value, and how many values each cell and each step has."""
    if not compiled:
        present = ~np.isnan(raw := raw[steps])
        return np.fmin.reduce(raw), np.fmax.reduce(raw), present.sum(axis=0), present.sum(axis=1)
    from eigenaxis.climate.anomalies import kernels

    lows, highs = (np.full(raw.shape[1], start, raw.dtype) for start in (np.inf, -np.inf))
    by_cell, by_step = np.zeros(raw.shape[1], np.int32), np.empty(len(steps), np.int32)
    kernels.census(raw, steps, lows, highs, by_cell, by_step)
    return lows, highs, by_cell, by_step


def scan_for_marks(variable: Variable, table: Table, room: Room, usual: Usual | None) -> None:
    """`refuse_marks` in a pass of its own."""
    rows, columns = table.shape

    def scan(span: slice) -> None:
        raw = table[slice(0, rows), span]
        lows, highs, counts, _ = census(raw, np.arange(rows), worth_compiling(table))
        cells = np.flatnonzero((counts > 0) & (True if usual is None else ~np.isnan(usual.ranges[span])))
        refuse_marks(variable, raw, span.start, cells, lows[cells], highs[cells], usual)

    tracked_map(scan, spans_of(columns, max(1, room.read_bytes // (table.dtype.itemsize * rows))), "Checking values")


def refuse_marks(
    variable: Variable, raw: Array, first: int, cells: Array, lows: Array, highs: Array, usual: Usual | None = None
) -> None:
    """`raw` holds the table's cells from `first` on. `lows` and `highs` are the extremes of its columns `cells`.

    A sentinel is a mark if it lies far from the `usual` values, or without those from its cell's other values.
    """
    judged = lows < highs if usual is None else usual.ranges[first + cells] > 0
    for extremes in (lows, highs):
        suspects = np.isinf(extremes) | (judged & _is_sentinel(extremes))
        for cell, mark in zip(cells[suspects], extremes[suspects].astype(raw.dtype), strict=True):
            if np.isinf(mark):
                problem, remedy = "infinite", "Correct that value, or make it missing."
            elif _is_far(float(mark), raw[:, cell], usual, first + cell):
                problem = f"{mark!s}, far from that cell's usual values,"
                remedy = f"If this marks a gap, give --fill-value {mark!s} (fill_value= in Python); else correct it."
            else:
                continue
            place, time = variable.grid.describe(first + cell), variable.times.label((raw[:, cell] == mark).argmax())
            raise InputError(f"{variable.place} is {problem} at {place} and time {time}. {remedy}")


def _is_sentinel(values: Array) -> Array:
    # Single precision also matches a mark that was once stored in it.
    with np.errstate(over="ignore"):
        return (np.abs(values) > HUGE) | np.isin(values.astype(np.float32), SENTINELS.astype(np.float32))


def _is_far(mark: float, series: Array, usual: Usual | None, cell: int) -> bool:
    # Rain and the like have long tails, but only upwards.
    apart = 1e6 if abs(mark) > HUGE else 10 if mark > 0 else 2
    if usual is not None:
        return bool(abs(mark - usual.middles[cell]) > (apart + 0.5) * usual.ranges[cell])
    others = np.unique(series[(series != mark) & ~np.isnan(series)]).astype(np.float64)
    return len(others) > 2 and bool(np.abs(others - mark).min() > apart * np.ptp(others))
