"""The first pass over a field: which cells have values, their climatology, and the spread of what is left."""

from dataclasses import dataclass, replace

import numpy as np

from eigenaxis.climate.anomalies.climatology import Climatology, Fitter, Terms
from eigenaxis.climate.anomalies.marks import census, refuse_marks
from eigenaxis.climate.anomalies.matrix import Part, worth_compiling
from eigenaxis.climate.inputs.holding import Room, Table, tracked_map
from eigenaxis.climate.inputs.variables import Variable
from eigenaxis.runtime.arrays import EPS64, Array, spans_of

PIECE_BYTES = 2**22


@dataclass(frozen=True)
class Survey:
    """`by_cell` and `by_step` count the values present. The rest describes the kept `cells`.

    means, norms: the mean of a cell's anomalies, and their norm about it. A norm that is only rounding is zero.
    gaps:         how many of its steps have no anomaly.
    """

    by_cell: Array
    by_step: Array
    cells: Array
    climatology: Climatology
    means: Array
    norms: Array
    gaps: Array


def survey(
    variable: Variable, table: Table, steps: Array, fitter: Fitter, inside: Array, least: int, room: Room
) -> Survey:
    """Survey those `steps` of the table. A cell is kept if it is `inside` and has at least `least` values."""
    compiled = worth_compiling(table)

    def measure(raw: Array, first: int) -> Survey:
        lows, highs, by_cell, by_step = census(raw, steps, compiled)
        cells = np.flatnonzero((by_cell >= least) & inside[first : first + raw.shape[1]])
        lows, highs = lows[cells].astype(np.float64), highs[cells].astype(np.float64)
        refuse_marks(variable, raw, first, cells, lows, highs)
        plain = Part(raw, steps, cells, Terms.constant(len(steps)), Climatology.zero(np.zeros(len(cells))), compiled)
        found = _fitted(plain, fitter, lows, highs, bool((by_cell[cells] < len(steps)).any()))
        return Survey(by_cell, by_step, cells + first, *found)

    def read(span: slice) -> Survey:
        raw = table[slice(0, rows), span]
        return _joined([measure(raw[:, piece], span.start + piece.start) for piece in spans_of(raw.shape[1], width)])

    rows, columns = table.shape
    width = max(1, min(max(PIECE_BYTES // (8 * rows), 128), room.read_bytes // (16 * rows)))
    spans = spans_of(columns, max(width, room.read_bytes // (table.dtype.itemsize * rows * width) * width))
    with np.errstate(all="ignore"):
        return _joined(tracked_map(read, spans, "Climatology"))


def _fitted(
    plain: Part, fitter: Fitter, lows: Array, highs: Array, gappy: bool
) -> tuple[Climatology, Array, Array, Array]:
    count, cells = len(plain.steps), plain.cells
    ones, zeros = np.ones(len(cells)), np.zeros(len(cells))
    if not len(cells):
        return Climatology(np.empty((*fitter.design.shape, 0)), zeros, zeros), zeros, zeros, np.zeros(0, np.intp)
    values, shifts = np.empty((count, len(cells))), lows / 2 + highs / 2
    plain.fill(values, 0, -shifts, ones, 0)
    climatology = fitter.fit(values, shifts, 1.0 - _clear_gaps(values) if gappy else None)
    # In units of each cell's largest value, squares neither overflow nor underflow.
    peaks = np.maximum(np.maximum(-lows, highs), 1e-300)
    replace(plain, terms=fitter.terms, climatology=climatology).fill(values, 0, zeros, 1 / peaks, 0)
    gaps = _clear_gaps(values).sum(axis=0) if gappy else np.zeros(len(cells), np.intp)
    present = np.maximum(count - gaps, 1)
    means = np.ones(count) @ values / present
    squares = np.einsum("ij,ij->j", values, values) - present * means**2
    rounding = np.finfo(plain.table.dtype).eps / 2 + 8 * EPS64
    norms = np.sqrt(np.where(squares > present * rounding**2, squares, 0))
    return climatology, means * peaks, norms * peaks, gaps


def _clear_gaps(values: Array) -> Array:
    gaps = np.isnan(values)
    np.copyto(values, 0, where=gaps)
    return gaps


def _joined(parts: list[Survey]) -> Survey:
    if len(parts) == 1:
        return parts[0]
    usual = [part.climatology for part in parts]
    climatology = Climatology(
        *(
            np.concatenate([getattr(part, name) for part in usual], axis=-1)
            for name in ("coefficients", "slopes", "levels")
        )
    )
    by_cell, cells, means, norms, gaps = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("by_cell", "cells", "means", "norms", "gaps")
    )
    return Survey(by_cell, np.sum([part.by_step for part in parts], axis=0), cells, climatology, means, norms, gaps)
