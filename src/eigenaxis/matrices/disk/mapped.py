"""A memory-mapped array as a matrix."""

import os
import weakref
from functools import cached_property
from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.affine import COLUMNS, ROWS
from eigenaxis.matrices.block import Block, DenseBlock
from eigenaxis.matrices.disk.pages import backing_path, descriptor, drop_pages, file_offset, memmap_of, read_pages_ahead
from eigenaxis.matrices.disk.stored import StoredMatrix
from eigenaxis.runtime.arrays import Array, spans_of

# From this distance between runs, a read for each is cheaper than mapping what lies between.
SKIPPED_BYTES = 2**15


class MappedMatrix(StoredMatrix):
    """A memmap, or any view of one. A slab's pages leave resident memory as soon as it has been used."""

    def __init__(self, array: Array) -> None:
        self.array, self.dtype = np.asarray(array), array.dtype
        rows, columns = self.shape = (array.shape[0], array.shape[1])
        self.major = ROWS if abs(array.strides[0]) >= abs(array.strides[1]) else COLUMNS
        self.axis = ROWS if rows * (1.25 if self.major == ROWS else 0.8) >= columns else COLUMNS

    def native_block(self, span: slice) -> Block:
        return self._slab(self.axis, span)

    def cross_block(self, span: slice) -> Block:
        return self._slab(1 - self.axis, span)

    def line_bytes(self, axis: int) -> float:
        # A view that skips values maps them all the same.
        return max(super().line_bytes(axis), abs(self.array.strides[axis]))

    def _slab(self, axis: int, span: slice) -> Block:
        lines = self.array if axis == ROWS else self.array.T
        if axis != self.major:
            return DenseBlock(self._gather(lines[span].T).T, axis)
        read_pages_ahead(lines[span.start : 2 * span.stop - span.start])
        block = DenseBlock(lines[span], axis)
        weakref.finalize(block, drop_pages, lines[span])
        return block

    def _gather(self, runs: Array) -> Array:
        """A copy of short runs that lie all over the file. Touching one maps far more than itself."""
        copy = np.empty(runs.shape, self.dtype)
        if runs[0].flags.c_contiguous and runs.strides[0] >= SKIPPED_BYTES and self._descriptor is not None:
            start, step = file_offset(runs, self._owner), runs.strides[0]
            for index, run in enumerate(copy.view(np.uint8)):
                if os.preadv(self._descriptor, [run], start + index * step) < len(run):
                    run.view(self.dtype)[:] = runs[index]
            return copy
        for span in spans_of(len(runs), max(1, self.workspace // 32 // max(1, abs(runs.strides[0])))):
            copy[span] = runs[span]
            drop_pages(runs[span])
        return copy

    @property
    def _owner(self) -> Any:
        return memmap_of(self.array)

    @cached_property
    def _descriptor(self) -> int | None:
        return None if self._owner is None else descriptor(self._owner, self)

    @property
    def portable(self) -> bool:
        return self._owner is not None and backing_path(self._owner) is not None

    def __getstate__(self) -> dict[str, Any]:
        """Another process maps the file again, if it has a name, and is not sent the values."""
        state = {name: value for name, value in self.__dict__.items() if name != "_descriptor"}
        if self.portable:
            state["array"] = backing_path(self._owner), file_offset(self.array, self._owner), self.array.strides
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state
        if isinstance(state["array"], tuple):
            path, offset, strides = state["array"]
            try:
                self.array = np.ndarray(self.shape, self.dtype, np.memmap(path, np.uint8, "r"), offset, strides)
            except (TypeError, ValueError) as error:
                raise InputError(f"{path} has become shorter since it was opened. Open it again.") from error
