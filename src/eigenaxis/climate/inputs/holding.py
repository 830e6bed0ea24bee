"""Where a field's values stay during the passes: where they are, in memory, or in a temporary file."""

import math
import shutil
import tempfile
from dataclasses import dataclass
from itertools import product

import numpy as np

from eigenaxis.climate.inputs.reading import Reader
from eigenaxis.matrices.disk.pages import drop_pages, scratch_array
from eigenaxis.matrices.matrix import MIN_WORKSPACE
from eigenaxis.runtime.arrays import Array, DType, spans_of
from eigenaxis.runtime.memory import budget
from eigenaxis.runtime.threads import thread_count, tracked_map

PANEL = 64
READ_BYTES = 2**25


@dataclass(frozen=True)
class Room:
    """The user's memory budget, and whether other machines will read the values, so that no local file will do."""

    memory: int | None = None
    remote: bool = False
    fields: int = 1

    def holds(self, size: int) -> bool:
        return size <= budget(self.memory) // (2 * self.fields)

    @property
    def read_bytes(self) -> int:
        """Bytes for one thread to read at once."""
        return min(READ_BYTES, budget(self.memory) // (12 * thread_count()))


class Spool:
    """A table in a temporary file, in bands of steps, each of which is cut into panels of 64 cells.

    So a range of cells is one stretch of the file in each band, and a range of steps is one in all.
    """

    def __init__(self, shape: tuple[int, int], dtype: DType, band: int) -> None:
        self.shape, self.dtype, self.band = shape, dtype, band
        self.panels = scratch_array((-(-shape[0] // band), -(-shape[1] // PANEL), band, PANEL), dtype)

    def __setitem__(self, index: tuple[slice, slice], values: Array) -> None:
        """The steps are one band."""
        steps, cells = index
        band = self.panels[steps.start // self.band, :, : len(values)]
        (first, skipped), (last, rest) = divmod(cells.start, PANEL), divmod(cells.stop, PANEL)
        if skipped:
            head = values[:, : PANEL - skipped]
            band[first, :, skipped : skipped + head.shape[1]] = head
            first, values = first + 1, values[:, PANEL - skipped :]
        if values.shape[1]:
            whole, tail = np.split(values, [values.shape[1] - rest], axis=1)
            band[first:last] = whole.reshape(len(values), last - first, PANEL).swapaxes(0, 1)
            band[last : last + 1, :, :rest] = tail
        drop_pages(band[cells.start // PANEL : last + 1])

    def __getitem__(self, index: tuple[slice, slice]) -> Array:
        steps, cells = index
        first, last = cells.start // PANEL, -(-cells.stop // PANEL)
        out = np.empty((steps.stop - steps.start, last - first, PANEL), self.dtype)
        for number in range(steps.start // self.band, -(-steps.stop // self.band)):
            origin = number * self.band
            start, stop = max(steps.start, origin), min(steps.stop, origin + self.band)
            stored = self.panels[number, first:last, start - origin : stop - origin]
            out[start - steps.start : stop - steps.start] = stored.swapaxes(0, 1)
            drop_pages(stored)
        return out.reshape(len(out), -1)[:, cells.start - first * PANEL : cells.stop - first * PANEL]


Table = Array | Reader | Spool
"""Steps by cells, indexed by two slices."""


def held(reader: Reader, room: Room) -> Table:
    """The values in the form that several passes read fastest within the budget.

    What does not fit is read again in each pass, unless that would decompress all of it for every range of cells.
    """
    if (view := reader.view()) is not None:
        return view
    size, spooled = math.prod(reader.shape) * reader.dtype.itemsize, False
    if reader.in_memory:
        if size > (room.memory or max(MIN_WORKSPACE, sum(piece.variable.nbytes for piece in reader.pieces) // 4)) // 2:
            return reader
    elif spooled := room.remote or not room.holds(size):
        scattered = len(reader.pieces) > 1 or 0 < reader.chunk_steps < reader.shape[0] / 2
        if room.remote or not scattered or size > 0.8 * shutil.disk_usage(tempfile.gettempdir()).free:
            return reader
    band, columns = _tiling(reader, room.read_bytes, bounded=spooled)
    table = Spool(reader.shape, reader.dtype, band) if spooled else np.empty(reader.shape, reader.dtype)

    def copy(tile: tuple[slice, slice]) -> None:
        if isinstance(table, Spool):
            table[tile] = reader[tile]
        else:
            reader.read_into(table[tile], tile[0], tile[1].start)

    list(tracked_map(copy, list(product(spans_of(reader.shape[0], band), columns)), "Reading"))
    return table


def _tiling(reader: Reader, read_bytes: int, bounded: bool) -> tuple[int, list[slice]]:
    """The steps and the spans of cells to read at once: whole chunks, unless these are too large to be `bounded`."""
    (steps, cells), chunk, values = reader.shape, max(reader.chunk_steps, 1), read_bytes // reader.dtype.itemsize
    if chunk * cells <= values or chunk == 1:
        return min(steps, max(1, values // (chunk * cells)) * chunk), [slice(0, cells)]
    columns = reader.chunk_cells
    most = 2 * values // max(span.stop - span.start for span in columns) if bounded else chunk
    return min(steps, chunk, max(most, 1)), columns


def season_means(table: Table, starts: Array, months: Array, room: Room) -> Table:
    """The mean of each run of steps, where runs begin at `starts`.

    A gap would bias its season towards the other months, so what is averaged is each value's departure from its
    month's mean. A season is missing if over half of its steps are.
    """
    steps, cells = table.shape
    shape, lengths = (len(starts), cells), np.diff(starts, append=steps)[:, None]
    fits = room.remote or room.holds(len(starts) * cells * table.dtype.itemsize)
    means: Array | Spool = np.empty(shape, table.dtype) if fits else Spool(shape, table.dtype, len(starts))

    def sums(values: Array) -> Array:
        return np.stack([run.sum(axis=0, dtype=np.float64) for run in np.split(values, starts[1:])])

    def average(span: slice) -> None:
        values = table[slice(0, steps), span]
        found = sums(values) / lengths
        if len(gappy := np.flatnonzero(np.isnan(found).any(axis=0) & ~np.isnan(values).all(axis=0))):
            values = values[:, gappy].astype(np.float64)
            present, usual = ~np.isnan(values), np.empty(values.shape)
            values[~present] = 0
            for rows in (months == month for month in np.unique(months)):
                usual[rows] = values[rows].sum(axis=0) / present[rows].sum(axis=0)
            counts = sums(present)
            estimate = sums(usual) / lengths + sums((values - usual) * present) / counts
            estimate[2 * counts < lengths] = np.nan
            found[:, gappy] = np.where(counts == lengths, found[:, gappy], estimate)
        means[slice(0, len(starts)), span] = found

    spans = spans_of(cells, PANEL * max(1, room.read_bytes // (16 * steps * PANEL)))
    with np.errstate(invalid="ignore", divide="ignore"):
        list(tracked_map(average, spans, "Seasonal means"))
    return means
