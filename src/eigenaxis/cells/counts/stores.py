"""Cells by genes, wherever they are stored. Each store hands out checked slabs of whole cells."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from eigenaxis.cells.counts import kernels
from eigenaxis.cells.counts.slab import Slab, starts_of
from eigenaxis.errors import InputError
from eigenaxis.matrices import sparse_kernels
from eigenaxis.runtime.arrays import Array

# Entries in a piece: few enough that it stays in cache from its reading to its last kernel.
PIECE = 2**19


class Counts(ABC):
    """A matrix of cells by genes.

    ends:   the work of reading up to each cell, in stored entries, shape (cells + 1,).
    piece:  how many entries to read at once.
    nbytes: what the store holds in memory; 0 for one on disk.
    """

    shape: tuple[int, int]
    ends: Array
    piece: int = PIECE
    nbytes: int = 0

    @abstractmethod
    def read(self, span: slice) -> Slab:
        """Some cells, with every gene within range and none twice."""

    @property
    def portable(self) -> bool:
        """Whether a process on another machine could read it from the same files."""
        return not self.nbytes

    def spans(self, span: slice | None = None) -> list[slice]:
        """Cut these cells, or all of them, into pieces."""
        first, stop = (0, self.shape[0]) if span is None else (span.start, span.stop)
        marks = np.arange(self.ends[first] + self.piece, self.ends[stop], self.piece)
        cuts = np.unique([first, *np.searchsorted(self.ends, marks), stop])
        return [slice(start, end) for start, end in pairwise(cuts.tolist())]

    def pieces(self, span: slice) -> Iterator[tuple[slice, Slab]]:
        return ((piece, self.read(piece)) for piece in self.spans(span))


def damaged(place: str, fault: object) -> InputError:
    return InputError(f"{place} is damaged: {fault}. Download or write it again.")


def checked(slab: Slab, width: int, place: str) -> Slab:
    """Genes outside the matrix are refused, and repeated entries are summed, as SciPy does."""
    verdict = sparse_kernels.inspect(slab.starts, slab.genes, width)
    if verdict == sparse_kernels.OUTSIDE:
        raise damaged(place, "its indices point outside the matrix")
    if verdict == sparse_kernels.CLEAN:
        return slab
    summed = slab.to_scipy(width).copy()
    summed.sum_duplicates()
    return Slab.of(summed.indptr, summed.indices, summed.data)


def _fetch(place: str, array: Any, index: Any) -> Any:
    try:
        return array[index]
    except (OSError, ValueError, RuntimeError, EOFError) as error:
        raise damaged(place, f"its matrix cannot be read ({error})") from error


def _check_numbers(place: str, dtype: Any) -> None:
    if np.dtype(dtype).kind not in "fiub":
        raise InputError(f"{place} holds values of type {dtype}, not counts. Give a matrix of real numbers.")


def _held_bytes(*arrays: Any) -> int:
    return sum(array.nbytes for array in arrays if isinstance(array, np.ndarray))


class Compressed(Counts):
    """CSR. `indices` and `data` are anything that a slice reads from: NumPy, HDF5 or Zarr arrays."""

    def __init__(self, place: str, shape: tuple[int, int], starts: Array, indices: Any, data: Any) -> None:
        _check_numbers(place, data.dtype)
        self.place, self.shape, self.indices, self.data = place, shape, indices, data
        if starts.shape != (shape[0] + 1,) or starts.dtype.kind not in "iu" or indices.dtype.kind not in "iu":
            raise damaged(place, f"its index arrays do not suit its shape {shape}")
        self.ends = starts.astype(np.int64)
        lengths = np.diff(self.ends)
        if self.ends[0] < 0 or (lengths < 0).any() or self.ends[-1] > min(indices.shape[0], data.shape[0]):
            raise damaged(place, "its indptr points outside its data")
        if lengths.max(initial=0) > max(4 * shape[1], PIECE):
            raise damaged(place, "one line has far more entries than it has room for")
        self.nbytes = _held_bytes(indices, data)
        self.piece = max(PIECE, *(4 * _chunk(array) for array in (indices, data)))

    def read(self, span: slice) -> Slab:
        starts = self.ends[span.start : span.stop + 1]
        entries = slice(int(starts[0]), int(starts[-1]))
        genes = _fetch(self.place, self.indices, entries)
        if genes.itemsize > 4:  # One that is too large must not wrap around to a valid one.
            low, narrow = -1 if genes.dtype.kind == "i" else 0, np.empty(len(genes), np.int32)
            genes = genes.clip(low, self.shape[1], out=narrow, casting="unsafe")
        return checked(Slab.of(starts, genes, _fetch(self.place, self.data, entries)), self.shape[1], self.place)


class Dense(Counts):
    """A 2-D array, or anything whose slices of rows are one or are sparse, such as a Dask array."""

    def __init__(self, place: str, array: Any) -> None:
        _check_numbers(place, array.dtype)
        self.place, self.array, self.shape = place, array, (int(array.shape[0]), int(array.shape[1]))
        self.ends = np.arange(self.shape[0] + 1) * self.shape[1]
        self.nbytes = _held_bytes(array)
        self.piece = max(PIECE, min(2 * _chunk(array) * self.shape[1], 2**24))

    def read(self, span: slice) -> Slab:
        rows = _fetch(self.place, self.array, (span, slice(0, self.shape[1])))
        rows = rows.compute(scheduler="synchronous") if hasattr(rows, "compute") else rows
        if hasattr(rows, "tocsr"):
            rows = rows.tocsr()
            return Compressed(self.place, rows.shape, rows.indptr, rows.indices, rows.data).read(
                slice(0, rows.shape[0])
            )
        with np.errstate(over="ignore"):
            rows = np.ascontiguousarray(rows, np.float32)
        genes, values = np.empty(rows.size, np.int32), np.empty(rows.size, np.float32)
        starts = kernels.compress(rows, genes, values)
        return Slab(starts, genes[: starts[-1]], values[: starts[-1]])


def _chunk(array: Any) -> int:
    """How many items along the first axis are decoded together."""
    return int((getattr(array, "chunksize", None) or getattr(array, "chunks", None) or (1,))[0])


class Stacked(Counts):
    """The cells of one store after another's. Each store's genes take the numbers in its slots, or go if negative."""

    def __init__(self, parts: Sequence[Counts], slots: Sequence[Array]) -> None:
        self.parts, self.firsts = parts, starts_of(np.array([part.shape[0] for part in parts])).tolist()
        self.slots = [None if np.array_equal(own, np.arange(len(own))) else own for own in slots]
        self.shape = (self.firsts[-1], int(slots[0].max()) + 1)
        self.ends = starts_of(np.concatenate([np.diff(part.ends) for part in parts]))
        self.piece, self.nbytes = max(part.piece for part in parts), sum(part.nbytes for part in parts)

    @property
    def portable(self) -> bool:
        return all(part.portable for part in self.parts)

    def read(self, span: slice) -> Slab:
        slabs = []
        for part, slots, (first, stop) in zip(self.parts, self.slots, pairwise(self.firsts), strict=True):
            if first < span.stop and span.start < stop:
                slab = part.read(slice(max(span.start, first) - first, min(span.stop, stop) - first))
                slabs.append(slab if slots is None else slab.select(slots))
        return Slab.stacked(slabs)
