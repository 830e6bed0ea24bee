"""Refusing infinities, and marks for missing values that a file does not declare, which would outweigh every mode."""

from dataclasses import dataclass

import numpy as np

from eigenaxis.climate.anomalies.matrix import worth_compiling
from eigenaxis.climate.inputs.holding import Room, Table
from eigenaxis.climate.inputs.variables import Variable
from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array, spans_of
from eigenaxis.runtime.threads import tracked_map

# Numbers that archives use for missing values, often without saying so.
_EITHER_SIGN = np.array([99.99, 999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 999999, 32767, 32768, 9.99e8, 1e15])
SENTINELS = np.concatenate([_EITHER_SIGN, -_EITHER_SIGN, [-99, -99.9, -1000, 65535]]).astype(np.float32)
HUGE = 9e19
# By how many times their range a mark lies below or above the other values. Rain has a long tail, but only upwards.
BELOW, ABOVE, BEYOND_DOUBT = 2, 10, 100


@dataclass(frozen=True)
class Usual:
    """The middle and the range that a fit found in some cells of a table."""

    cells: Array
    middles: Array
    ranges: Array


def census(raw: Array, steps: Array, compiled: bool) -> tuple[Array, Array, Array]:
    """Each cell's two least and two greatest distinct values, ascending, and how many values each cell and step has."""
    ends = np.repeat(np.array([[np.inf], [np.inf], [-np.inf], [-np.inf]], raw.dtype), raw.shape[1], axis=1)
    if compiled:
        from eigenaxis.climate.anomalies import kernels

        by_cell, by_step = np.zeros(raw.shape[1], np.int32), np.empty(len(steps), np.int32)
        kernels.census(raw, steps, *ends, by_cell, by_step)
        return ends, by_cell, by_step
    present = ~np.isnan(raw := raw[steps])
    ends[0], ends[3] = np.fmin.reduce(raw, initial=np.inf), np.fmax.reduce(raw, initial=-np.inf)
    ends[1], ends[2] = np.where(raw > ends[0], raw, np.inf).min(0), np.where(raw < ends[3], raw, -np.inf).max(0)
    return ends, present.sum(axis=0), present.sum(axis=1)


def scan_for_marks(variable: Variable, table: Table, room: Room, usual: Usual | None) -> None:
    """`refuse_marks` in a pass of its own."""
    rows, columns = table.shape

    def scan(span: slice) -> Array:
        return census(table[slice(0, rows), span], np.arange(rows), worth_compiling(table))[0]

    spans = spans_of(columns, max(1, room.read_bytes // (table.dtype.itemsize * rows)))
    cells = np.arange(columns) if usual is None else usual.cells
    ends = np.hstack(list(tracked_map(scan, spans, "Checking values")))
    refuse_marks(variable, table, cells, ends[:, cells], usual)


@np.errstate(all="ignore")
def refuse_marks(variable: Variable, table: Table, cells: Array, ends: Array, usual: Usual | None = None) -> None:
    """`ends` are the `census` of those cells of the table.

    A mark lies far from the `usual` values, or without those from its cell's other values. It is also a known sentinel,
    or far from all else in the field.
    """
    for sign in (-1, 1):
        least, second, runner_up, top = ordered = sign * ends[::sign].astype(np.float64)
        apart = np.where(np.abs(top) > HUGE, 1e6, np.where(sign * top > 0, ABOVE, BELOW))
        if usual is None:
            judged = least < top
            far = (second < runner_up) & (top - runner_up > apart * (runner_up - least))
        else:
            judged = usual.ranges > 0
            far = judged & (np.abs(sign * top - usual.middles) > (apart + 0.5) * usual.ranges)
        # Single precision also matches a mark that was once stored in it.
        known = (np.abs(top) > HUGE) | np.isin((sign * top).astype(np.float32), SENTINELS)
        marked = far & (known | (top == _outlier(ordered[:, judged], sign))) & (not variable.trusted)
        if len(found := np.flatnonzero((top == np.inf) | (marked & (top > -np.inf)))):
            raise _refusal(variable, table, int(cells[found[0]]), table.dtype.type(sign * top[found[0]]))


def _outlier(ends: Array, sign: int) -> float:
    """The greatest of all values, if it stands far from the rest. One that is round or repeats need stand less far."""
    values = ends[np.isfinite(ends)]
    top = float(values.max(initial=-np.inf))
    if not len(rest := values[values < top]):
        return np.nan
    plain = np.count_nonzero(ends[-1] == top) > 1 or np.float32(f"{top:.4g}") == np.float32(top)
    apart = (BELOW if sign < 0 else ABOVE) if plain else BEYOND_DOUBT
    return top if top - rest.max() > apart * np.ptp(rest) and len(np.unique(rest)) > 8 else np.nan


def _refusal(variable: Variable, table: Table, cell: int, mark: np.generic) -> InputError:
    step = int((table[slice(0, table.shape[0]), slice(cell, cell + 1)] == mark).argmax())
    place = f"at {variable.grid.describe(cell)} and time {variable.times.label(step)}"
    if np.isinf(mark):
        return InputError(f"{variable.place} is infinite {place}. Correct that value, or make it missing.")
    return InputError(
        f"{variable.place} is {mark!s}, far from that cell's usual values, {place}. If this marks a gap, give "
        f"--fill-value {mark!s} (fill_value= in Python). If it is a true value, give --fill-value nan."
    )
