"""Files that store a matrix in chunks, each of which is decoded whole."""

import threading
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.affine import COLUMNS, ROWS
from eigenaxis.matrices.block import Block, DenseBlock
from eigenaxis.matrices.disk.mapped import MappedMatrix
from eigenaxis.matrices.disk.pages import memmap_of, scratch_array, store
from eigenaxis.matrices.disk.stored import StoredMatrix
from eigenaxis.runtime.arrays import Array, DType, even_spans


class ChunkedMatrix(StoredMatrix):
    """Slabs follow the chunks' edges, so that a pass decodes each chunk once.

    A *band* is the lines between two edges. One that is too large for the budget is decoded, a few chunks at a
    time, into a temporary file, and its slabs are taken from there.
    """

    reads_ahead = True
    name: str
    """The file, for messages."""

    def __init__(self, shape: tuple[int, int], dtype: DType, edges: tuple[Array, Array]) -> None:
        """`edges` holds, for each axis, where the chunks start and the last one ends."""
        self.shape, self.dtype, self.edges = shape, dtype, edges
        self.axis = ROWS if shape[0] >= shape[1] else COLUMNS
        self._lock = threading.Lock()
        self._staged: tuple[int, slice, MappedMatrix] | None = None

    @abstractmethod
    def read(self, rows: slice, columns: slice, out: Array) -> None:
        """Decode those values into `out`."""

    def empty(self, shape: tuple[int, int]) -> Array:
        """An array in the order that `read` fills fastest."""
        return np.empty(shape, self.dtype)

    def line_bytes(self, axis: int) -> float:
        # Beside the slabs in work, one waits, one is ready and one is being read.
        return 3 * super().line_bytes(axis)

    def cut(self, axis: int, count: int) -> list[slice]:
        edges, most = self.edges[axis], -(-self.shape[axis] // count)
        spans: list[slice] = []
        for band in _groups(edges, most):
            length = band.stop - band.start
            parts = even_spans(length, -(-length // most)) if self._too_large(axis, band) else [slice(0, length)]
            spans += [slice(band.start + part.start, band.start + part.stop) for part in parts]
        return spans

    def native_block(self, span: slice) -> Block:
        return self._slab(self.axis, span)

    def cross_block(self, span: slice) -> Block:
        return self._slab(1 - self.axis, span)

    def release(self) -> None:
        self._staged = None

    def _too_large(self, axis: int, band: slice) -> bool:
        return (band.stop - band.start) * self.shape[1 - axis] * self.dtype.itemsize > self.workspace // 8

    def _slab(self, axis: int, span: slice) -> Block:
        edges = self.edges[axis]
        following = int(np.searchsorted(edges, span.start, "right"))
        band = slice(int(edges[following - 1]), int(edges[following]))
        if span.stop <= band.stop and span != band and self._too_large(axis, band):
            return self._stage(axis, band).block(axis, slice(span.start - band.start, span.stop - band.start))
        values = self.empty(_oriented(axis, span.stop - span.start, self.shape[1 - axis]))
        self._fill(axis, span, values)
        return DenseBlock(values if axis == ROWS else values.T, axis)

    def _stage(self, axis: int, band: slice) -> MappedMatrix:
        with self._lock:
            if self._staged is None or self._staged[:2] != (axis, band):
                self._staged = None
                shape = _oriented(axis, band.stop - band.start, self.shape[1 - axis])
                # Each piece that is written must be one stretch of the file, or it would map much more than itself.
                values = scratch_array(shape[::-1], self.dtype).T if axis == ROWS else scratch_array(shape, self.dtype)
                self._fill(axis, band, values)
                self._staged = axis, band, MappedMatrix(values)
                self._staged[2].memory = self.workspace
            return self._staged[2]

    def _fill(self, axis: int, span: slice, values: Array) -> None:
        """Decoders hold a few copies of all that they are asked for at once, so they are asked for little."""
        room = self.workspace // 32 // self.dtype.itemsize // (span.stop - span.start)
        for across in _groups(self.edges[1 - axis], room):
            piece = values[_oriented(axis, slice(None), across)]
            out = piece if memmap_of(piece) is None else self.empty((piece.shape[0], piece.shape[1]))
            try:
                self.read(*_oriented(axis, span, across), out)
            except MemoryError:
                raise
            except Exception as error:  # Each codec has errors of its own.
                raise InputError(
                    f"{self.name} cannot be read in {('rows', 'columns')[axis]} {span.start:,} to {span.stop - 1:,}: "
                    f"{error}. Keep the file open and in place, or write it again if it is damaged."
                ) from error
            if out is not piece:
                store(piece, out)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_lock": None, "_staged": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state | {"_lock": threading.Lock()}


def regular_edges(shape: tuple[int, int], chunks: tuple[int, int]) -> tuple[Array, Array]:
    rows, columns = (np.append(np.arange(0, length, size), length) for length, size in zip(shape, chunks, strict=True))
    return rows, columns


def _groups(edges: Array, most: int) -> Iterator[slice]:
    """Runs of whole chunks: as many as `most` lines hold, and at least one."""
    first = 0
    while first < len(edges) - 1:
        last = max(first + 1, int(np.searchsorted(edges, edges[first] + most, "right")) - 1)
        yield slice(int(edges[first]), int(edges[last]))
        first = last


def _oriented(axis: int, along: Any, across: Any) -> tuple[Any, Any]:
    return (along, across) if axis == ROWS else (across, along)
