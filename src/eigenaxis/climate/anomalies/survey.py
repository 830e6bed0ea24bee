"""The first pass over a field: which cells have values, their climatology, and the spread of what is left."""

from dataclasses import dataclass, fields, replace

import numpy as np

from eigenaxis.climate.anomalies.climatology import Climatology, Fitter, Terms
from eigenaxis.climate.anomalies.marks import census
from eigenaxis.climate.anomalies.matrix import Part, worth_compiling
from eigenaxis.climate.inputs.holding import Room, Table
from eigenaxis.runtime.arrays import EPS64, Array, spans_of
from eigenaxis.runtime.threads import tracked_map

PIECE_BYTES = 2**22


@dataclass(frozen=True)
class Survey:
    """`by_cell` counts the values present. So does `by_step`, with a line for all cells and one for those kept.

    The rest describes the kept `cells`.
    ends:         their extremes, from `census`.
    means, norms: the mean of a cell's anomalies, and their norm about it. A norm that is only rounding is zero.
    gaps:         how many of its steps have no anomaly.
    """

    by_step: Array
    by_cell: Array
    cells: Array
    ends: Array
    coefficients: Array
    slopes: Array
    levels: Array
    means: Array
    norms: Array
    gaps: Array

    @property
    def climatology(self) -> Climatology:
        return Climatology(self.coefficients, self.slopes, self.levels)


def survey(table: Table, steps: Array, fitter: Fitter, inside: Array, least: int, room: Room) -> Survey:
    """Survey those `steps` of the table. A cell is kept if it is `inside` and has at least `least` values."""
    compiled = worth_compiling(table)

    def measure(raw: Array, first: int) -> Survey:
        ends, by_cell, by_step = census(raw, steps, compiled)
        kept = (by_cell >= least) & inside[first : first + raw.shape[1]]
        cells = np.flatnonzero(kept)
        left_out = (~np.isnan(raw[:, ~kept & (by_cell > 0)][steps])).sum(axis=1)
        plain = Part(raw, steps, cells, Terms.constant(len(steps)), Climatology.zero(np.zeros(len(cells))), compiled)
        found = _fitted(plain, fitter, ends[:, cells].astype(np.float64), bool((by_cell[cells] < len(steps)).any()))
        return Survey(np.stack([by_step, by_step - left_out]), by_cell, cells + first, ends[:, cells], *found)

    def read(span: slice) -> Survey:
        raw = table[slice(0, rows), span]
        return _joined([measure(raw[:, piece], span.start + piece.start) for piece in spans_of(raw.shape[1], width)])

    rows, columns = table.shape
    width = max(1, min(max(PIECE_BYTES // (8 * rows), 128), room.read_bytes // (16 * rows)))
    spans = spans_of(columns, max(width, room.read_bytes // (table.dtype.itemsize * rows * width) * width))
    with np.errstate(all="ignore"):
        return _joined(list(tracked_map(read, spans, "Climatology")))


def _fitted(plain: Part, fitter: Fitter, ends: Array, gappy: bool) -> tuple[Array, ...]:
    """The parts of a `Survey` from `coefficients` on."""
    count, cells, lows, highs = len(plain.steps), plain.cells, ends[0], ends[-1]
    ones, zeros, gaps = np.ones(len(cells)), np.zeros(len(cells)), np.zeros(len(cells), np.intp)
    if not len(cells):
        return np.empty((*fitter.design.shape, 0)), zeros, zeros, zeros, zeros, gaps
    values, shifts = np.empty((count, len(cells))), lows / 2 + highs / 2
    plain.fill(values, 0, -shifts, ones, 0)
    usual = fitter.fit(values, shifts, 1.0 - _clear_gaps(values) if gappy else None)
    # In units of each cell's largest value, squares neither overflow nor underflow.
    peaks = np.maximum(np.maximum(-lows, highs), 1e-300)
    replace(plain, terms=fitter.terms, climatology=usual).fill(values, 0, zeros, 1 / peaks, 0)
    gaps = _clear_gaps(values).sum(axis=0) if gappy else gaps
    present = np.maximum(count - gaps, 1)
    means = np.ones(count) @ values / present
    squares = np.einsum("ij,ij->j", values, values) - present * means**2
    rounding = np.finfo(plain.table.dtype).eps / 2 + 8 * EPS64
    norms = np.sqrt(np.where(squares > present * rounding**2, squares, 0))
    return usual.coefficients, usual.slopes, usual.levels, means * peaks, norms * peaks, gaps


def _clear_gaps(values: Array) -> Array:
    gaps = np.isnan(values)
    np.copyto(values, 0, where=gaps)
    return gaps


def _joined(parts: list[Survey]) -> Survey:
    by_cell = (np.concatenate([getattr(part, item.name) for part in parts], axis=-1) for item in fields(Survey)[1:])
    return Survey(np.sum([part.by_step for part in parts], axis=0), *by_cell)
