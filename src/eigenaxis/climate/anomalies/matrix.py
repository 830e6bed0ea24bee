"""Fields as one matrix of steps by cells, whose blocks remove the climatology as they are read."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from eigenaxis.climate.anomalies.climatology import Climatology, Terms
from eigenaxis.climate.inputs.holding import Table
from eigenaxis.climate.inputs.reading import Reader
from eigenaxis.matrices.affine import COLUMNS, ROWS, Affine
from eigenaxis.matrices.block import Block
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.matrices.moments import Moments
from eigenaxis.matrices.tiles import piece_length
from eigenaxis.runtime.arrays import Array, DType, spans_of

# Cells in a tile at the least: the part of a step that it takes must be long enough to stream from memory.
TILE_CELLS = 512
READ_SECONDS_PER_BYTE = 5e-10
# With fewer values than this, NumPy is done before the compiled loops would have loaded.
COMPILED_FROM = 2**20


def worth_compiling(table: Table) -> bool:
    return math.prod(table.shape) >= COMPILED_FROM


@dataclass(frozen=True)
class Part:
    """Some steps and cells of one table, with their terms and their climatology."""

    table: Table
    steps: Array
    cells: Array
    terms: Terms
    climatology: Climatology
    compiled: bool

    def take(self, rows: slice, columns: slice) -> "Part":
        """An array is narrowed too, so that a block sent to another machine holds only its own values."""
        terms, usual = self.terms.take(rows), self.climatology.take(columns)
        part = Part(self.table, self.steps[rows], self.cells[columns], terms, usual, self.compiled)
        return part.loaded() if isinstance(self.table, np.ndarray) else part

    def loaded(self) -> "Part":
        steps, cells = (slice(int(index.min()), int(index.max()) + 1) for index in (self.steps, self.cells))
        return replace(
            self, table=self.table[steps, cells], steps=self.steps - steps.start, cells=self.cells - cells.start
        )

    def fill(self, out: Array, first: int, offsets: Array, factors: Array, read_bytes: int) -> None:
        """Write (anomalies + offsets)·factors into the columns of `out` from `first`."""
        if not isinstance(self.table, np.ndarray):
            line_bytes = (int(np.ptp(self.cells)) + 1) * self.table.dtype.itemsize
            for rows in spans_of(len(out), max(1, read_bytes // line_bytes)):
                self.take(rows, slice(None)).loaded().fill(out[rows], first, offsets, factors, read_bytes)
            return
        terms, usual = self.terms, self.climatology
        if not self.compiled:
            departures = self.table[self.steps].take(self.cells, axis=1) - usual.expected(terms)
            np.multiply(departures + offsets, factors, out=out[:, first : first + len(offsets)], casting="same_kind")
            return
        from eigenaxis.climate.anomalies.kernels import anomalies

        breaks = np.flatnonzero(self.cells[1:] != self.cells[:-1] + 1) + 1
        runs = np.concatenate([[0], breaks, [len(self.cells)]]).view(np.uintp)
        anomalies(
            self.table, self.steps, self.cells.view(np.uintp), runs, terms.groups, terms.basis, terms.trend,
            usual.coefficients, usual.slopes, offsets, factors, np.empty(len(offsets)), out, first,
        )  # fmt: skip


def _overlaps(parts: Sequence[Part], rows: slice, columns: slice) -> list[Part]:
    """The parts cut to some rows, and to a span of the columns that they make up together."""
    found, start = [], 0
    for part in parts:
        low, high = max(columns.start - start, 0), min(columns.stop - start, len(part.cells))
        if low < high:
            found.append(part.take(rows, slice(low, high)))
        start += len(part.cells)
    return found


class AnomalyBlock(Block):
    def __init__(self, parts: Sequence[Part], axis: int, dtype: DType, moments: Moments | None) -> None:
        self.parts, self.axis, self.dtype, self.known = parts, axis, dtype, moments
        self.levels = np.concatenate([part.climatology.levels for part in parts])
        shape = len(parts[0].steps), len(self.levels)
        self.length, self.width = shape[axis], shape[1 - axis]

    def values(self, lines: slice) -> Array:
        start, stop, step = lines.indices(self.length)
        if self.axis == COLUMNS and step != 1:
            return np.concatenate([self.values(slice(line, line + 1)) for line in range(start, stop, step)])
        out = np.empty(len(range(start, stop, step)) * self.width, self.dtype)
        return self._fill(out, slice(start, stop, step), self.levels, np.ones(len(self.levels)))

    def tiles(self, affine: Affine, lines: int = 1, *, scaled: bool = True) -> Iterator[tuple[slice, Array]]:
        unit = 1.0 if affine.unit is None else affine.unit
        offsets = self.levels
        factors = unit * (affine.scale if scaled and affine.scale is not None else np.ones(len(offsets)))
        for removed in (affine.shift, affine.rest):
            offsets = offsets if removed is None else offsets - removed / unit
        # Reading from a file pays for each request, so there tiles are as large as the budget allows.
        at_hand = all(isinstance(part.table, np.ndarray) for part in self.parts)
        wanted = max(lines, TILE_CELLS if self.axis == COLUMNS else 1) if at_hand else self.length
        size = min(piece_length(self.width * affine.precision.itemsize, wanted, self.tile_bytes), self.length)
        buffer = np.empty(size * self.width, affine.precision)
        for span in spans_of(self.length, size):
            tile = self._fill(buffer[: (span.stop - span.start) * self.width], span, offsets, factors)
            if scaled and affine.rows is not None:
                tile *= affine.rows[span, None] if self.axis == ROWS else affine.rows
            yield span, tile

    def moments(self, affine: Affine, gram: bool = False) -> Moments:
        if self.known is not None and affine.unit is None and affine.rows is None:
            return self.known
        return super().moments(affine, gram)

    def _fill(self, buffer: Array, lines: slice, offsets: Array, factors: Array) -> Array:
        rows, columns = (lines, slice(0, self.width)) if self.axis == ROWS else (slice(None), lines)
        out, first = buffer.reshape(-1, columns.stop - columns.start), 0
        offsets, factors = offsets[columns], factors[columns]
        for part in _overlaps(self.parts, rows, columns):
            own = slice(first, first + len(part.cells))
            part.fill(out, first, offsets[own], factors[own], self.tile_bytes // 8)
            first = own.stop
        return out if self.axis == ROWS else out.T


class AnomalyMatrix(Matrix):
    """Each value is an anomaly plus its cell's level. So a column keeps its size, by which rounding is judged.

    `moments`, where the survey found them, spare a pass.
    """

    def __init__(self, parts: Sequence[Part], moments: Moments | None = None) -> None:
        self.parts, self.known = parts, moments
        self.shape = (len(parts[0].steps), sum(len(part.cells) for part in parts))
        # The stricter contract holds only if every field was stored precisely enough for it.
        self.dtype = min((part.table.dtype for part in parts), key=lambda dtype: dtype.itemsize)
        self.axis = ROWS if self.shape[0] >= self.shape[1] else COLUMNS

    def native_block(self, span: slice) -> Block:
        return self._slab(self.axis, span)

    def cross_block(self, span: slice) -> Block:
        return self._slab(1 - self.axis, span)

    def _slab(self, axis: int, span: slice) -> Block:
        if axis == ROWS:
            return AnomalyBlock(_overlaps(self.parts, span, slice(0, self.shape[1])), ROWS, self.dtype, None)
        known = self.known and Moments(
            self.known.weight, self.known.shift[span], self.known.rest[span], self.known.squares[span]
        )
        return AnomalyBlock(_overlaps(self.parts, slice(None), span), COLUMNS, self.dtype, known)

    @property
    def nbytes(self) -> int:
        tables = [part.table for part in self.parts if isinstance(part.table, np.ndarray)]
        return sum(table.nbytes for table in tables) if len(tables) == len(self.parts) else 0

    @property
    def portable(self) -> bool:
        return all(isinstance(part.table, Reader) and not part.table.in_memory for part in self.parts)

    def line_bytes(self, axis: int) -> float:
        return 0 if axis == ROWS else 8 * (4 + math.prod(self.parts[0].climatology.coefficients.shape[:2]))

    def cut_seconds(self, axis: int) -> float:
        return 0.0

    def pass_seconds(self, vectors: int, precision: DType) -> float:
        return super().pass_seconds(vectors, precision) + self._read_seconds

    def gram_seconds(self, axis: int, precision: DType) -> float:
        return super().gram_seconds(axis, precision) + self._read_seconds

    @property
    def _read_seconds(self) -> float:
        functions = self.parts[0].terms.basis.shape[1]
        return self.values_held() * (
            3e-10 + 1e-10 * functions + (not self.nbytes) * self.dtype.itemsize * READ_SECONDS_PER_BYTE
        )
