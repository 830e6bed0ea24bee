"""Counts that are stored by gene, or as loose entries, regrouped by cell in one reading."""

import os
import tempfile
import weakref
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from eigenaxis.cells.counts import kernels
from eigenaxis.cells.counts.slab import Slab, starts_of
from eigenaxis.cells.counts.stores import Counts, checked
from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array, DType
from eigenaxis.runtime.threads import ordered_map

Part = tuple[int, Slab]
"""A first cell, and some of the entries of the cells from there on."""


@dataclass(frozen=True)
class _Spilled:
    """A 1-D array in the temporary file."""

    path: str
    offset: int
    dtype: DType

    def __getitem__(self, span: slice) -> Array:
        offset = self.offset + span.start * self.dtype.itemsize
        return np.fromfile(self.path, self.dtype, span.stop - span.start, offset=offset)


class Regrouped(Counts):
    """The sum of its parts. They stay in memory up to `room` bytes, and the rest go to a temporary file."""

    def __init__(self, shape: tuple[int, int], parts: Iterable[Part], room: int) -> None:
        self.shape, self.path = shape, ""
        self.parts: list[tuple[Any, ...]] = []
        lengths = np.zeros(shape[0], np.int64)
        for first, slab in parts:
            stop = first + len(slab.starts) - 1
            lengths[first:stop] += slab.lengths
            arrays: list[Any] = [slab.starts, slab.genes, slab.values]
            room -= sum(array.nbytes for array in arrays)
            self.parts.append((first, stop, *(arrays if room >= 0 else map(self._spill, arrays))))
        self.ends = starts_of(lengths)
        self.nbytes = 0 if self.path else 8 * int(self.ends[-1])
        # A piece takes a little from every part that covers its cells, and each such reading has a fixed cost.
        overlap = sum(stop - first for first, stop, *_ in self.parts) // max(1, shape[0])
        self.piece = max(self.piece, min(2**15 * overlap, 2**22))

    @property
    def portable(self) -> bool:
        return False

    def _spill(self, array: Array) -> _Spilled:
        if not self.path:
            handle, self.path = tempfile.mkstemp(prefix="eigenaxis-")
            os.close(handle)
            weakref.finalize(self, _remove, self.path, os.getpid())
        try:
            with open(self.path, "ab") as file:
                spilled = _Spilled(self.path, file.tell(), array.dtype)
                file.write(array.data)
        except OSError as error:
            raise InputError(
                f"Regrouping the counts by cell needs room in {Path(self.path).parent}: {error.strerror}. "
                "Set TMPDIR to a folder with more space, or save the counts as CSR in an h5ad file."
            ) from error
        return spilled

    def read(self, span: slice) -> Slab:
        starts = self.ends[span.start : span.stop + 1] - self.ends[span.start]
        slab = Slab(starts, np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32))
        cursors = starts.copy()
        for first, stop, own_starts, genes, values in self.parts:
            low, high = max(first, span.start), min(stop, span.stop)
            if low < high:
                own = own_starts[low - first : high - first + 1]
                entries, places = slice(own[0], own[-1]), cursors[low - span.start :]
                kernels.interleave(own - own[0], genes[entries], values[entries], places, slab.genes, slab.values)
        return checked(slab, self.shape[1], self.path)


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked child must leave its parent's file.
        Path(path).unlink(missing_ok=True)


def transposed(by_gene: Counts, room: int) -> Counts:
    """Cells by genes, from a store of genes by cells."""
    genes, cells = by_gene.shape
    # Each part keeps a start for every cell, so parts must be long beside that.
    by_gene.piece = max(by_gene.piece, 4 * cells, min(2**22, room // 32))

    def turn(span: slice) -> Part:
        turned = by_gene.read(span).to_scipy(cells).tocsc()
        return 0, Slab.of(turned.indptr, turned.indices + span.start, turned.data)

    return Regrouped((cells, genes), ordered_map(turn, by_gene.spans()), room)
