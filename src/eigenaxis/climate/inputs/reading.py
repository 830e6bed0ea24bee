"""Selected values of a variable, spread over any number of inputs, as a table of steps by cells."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from eigenaxis.climate.inputs.opening import NETCDF_LOCK
from eigenaxis.climate.inputs.packing import Packing
from eigenaxis.matrices.disk.deflated import DeflatedArray
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.files import refusing_damage


@dataclass(frozen=True)
class Piece:
    """The variable of one input.

    index:    for each dimension of the grid in turn, the positions to take.
    fixed:    the one position to take in each dimension that is left.
    deflated: the same stored values, in a form that several threads can read at once.
    """

    label: str
    variable: Any
    time_dim: str | None
    index: dict[str, Array]
    packing: Packing
    deflated: DeflatedArray | None = None
    fixed: dict[str, int] = field(default_factory=dict)

    @property
    def in_memory(self) -> bool:
        return bool(self.variable._in_memory)

    def chunk(self, dim: str | None) -> int:
        """Positions along `dim` that are decoded or computed together, or 0 if any value can be read alone."""
        if self.in_memory or dim is None:
            return 0
        if self.variable.chunks:
            return max(self.variable.chunksizes[dim])
        encoding = self.variable.encoding
        compressed = "chunks" in encoding or any(map(encoding.get, ("zlib", "zstd", "szip", "bzip2", "blosc")))
        return encoding.get("preferred_chunks", {}).get(dim, 1) if compressed else 0

    def take_cells(self, index: Iterable[Any]) -> "Piece":
        """Positions along each dimension of the grid in turn. A single position removes its dimension."""
        taken = {dim: positions[part] for (dim, positions), part in zip(self.index.items(), index, strict=True)}
        single = {dim: int(position) for dim, position in taken.items() if not np.ndim(position)}
        return replace(self, index={dim: taken[dim] for dim in taken if dim not in single}, fixed=self.fixed | single)

    def read(self, steps: Array) -> Array:
        """Stored values with time first. Files are asked for plain boxes, as they are slow at anything else."""
        wanted = self.index if self.time_dim is None else {self.time_dim: steps} | self.index
        box = {dim: slice(int(np.min(at)), int(np.max(at)) + 1) for dim, at in (wanted | self.fixed).items()}
        raw = self._stored(box).transpose([self.variable.dims.index(dim) for dim in box])
        raw = raw.reshape(raw.shape[: len(wanted)])
        for axis, positions in enumerate(wanted.values()):
            if not _is_run(positions):
                raw = raw.take(positions - positions.min(), axis)
        return raw[None] if self.time_dim is None else raw

    def _stored(self, box: dict[str, slice]) -> Array:
        with refusing_damage(self.label, "Copy or write it again if it is damaged."):
            if self.deflated is not None:
                return self.deflated[[box[dim] for dim in self.variable.dims]]
            with nullcontext() if self.in_memory or self.variable.chunks else NETCDF_LOCK:
                return self.variable.isel(box).values


class Reader:
    """reader[steps, cells] gives physical values for two slices, with NaN where they are missing.

    Step i is at `positions[i]` in `pieces[owners[i]]`.
    """

    def __init__(self, pieces: Sequence[Piece], owners: Array, positions: Array) -> None:
        self.pieces, self.owners, self.positions = pieces, owners, positions
        self.grid_shape = tuple(map(len, pieces[0].index.values()))
        self.shape = (len(owners), math.prod(self.grid_shape))
        self.dtype = np.result_type(*(piece.packing.dtype for piece in pieces))
        self.chunk_steps = max(piece.chunk(piece.time_dim) for piece in pieces)

    @property
    def in_memory(self) -> bool:
        return all(piece.in_memory for piece in self.pieces)

    @property
    def chunk_cells(self) -> list[slice]:
        """Spans of cells that share no chunk."""
        dim, positions = next(iter(self.pieces[0].index.items()))
        chunks = positions // (self.pieces[0].chunk(dim) or positions.max() + 1)
        edges = np.flatnonzero(np.diff(chunks, prepend=-1, append=-1)) * (self.shape[1] // len(positions))
        return list(map(slice, edges[:-1].tolist(), edges[1:].tolist()))

    def view(self) -> Array | None:
        """The whole table, if it is at hand without a copy."""
        piece = self.pieces[0]
        plain = len(self.pieces) == 1 and piece.in_memory and piece.packing.changes_nothing
        if not (plain and piece.variable.dtype.isnative and all(map(_is_run, (self.positions, *piece.index.values())))):
            return None
        try:
            return np.reshape(piece.read(self.positions), self.shape, copy=False)
        except ValueError:
            return None

    def __getitem__(self, index: tuple[slice, slice]) -> Array:
        steps, cells = index
        # Whole lines of the last dimension make far fewer boxes than the exact cells would.
        line = self.grid_shape[-1] if len(self.grid_shape) > 1 else 1
        start, stop = cells.start // line * line, -(-cells.stop // line) * line
        out = np.empty((steps.stop - steps.start, stop - start), self.dtype)
        self.read_into(out, steps, start)
        return out[:, cells.start - start : cells.stop - start]

    def read_into(self, out: Array, steps: slice, first_cell: int = 0) -> None:
        owners, positions = self.owners[steps], self.positions[steps]
        # Steps that lie in one chunk are read together, as those of a season do.
        apart = (np.abs(np.diff(positions)) != 1) & (np.diff(positions // max(self.chunk_steps, 1)) != 0)
        breaks = np.flatnonzero((np.diff(owners) != 0) | apart) + 1
        boxes = list(_boxes(self.grid_shape, first_cell, first_cell + out.shape[1]))
        for first, end in pairwise([0, *breaks, len(owners)]):
            piece, filled = self.pieces[owners[first]], 0
            for box in boxes:
                raw = piece.take_cells(box).read(positions[first:end])
                piece.packing.unpack(raw, out[first:end, filled : filled + raw[0].size].reshape(raw.shape))
                filled += raw[0].size


def _is_run(positions: Array) -> bool:
    return bool((np.diff(positions) == 1).all())


def _boxes(shape: tuple[int, ...], start: int, stop: int) -> Iterator[tuple[slice, ...]]:
    """The fewest boxes that make up the cells from `start` to `stop`, numbered in C order."""
    inner = math.prod(shape[1:])
    while start < stop:
        first, within = divmod(start, inner)
        if whole := 0 if within else (stop - start) // inner:
            yield (slice(first, first + whole), *[slice(None)] * (len(shape) - 1))
            start += whole * inner
        else:
            end = min(stop - first * inner, inner)
            yield from ((slice(first, first + 1), *box) for box in _boxes(shape[1:], within, end))
            start = first * inner + end
