"""A Dask array as a matrix. Its scores are a Dask array too."""

import sys
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.blockwise import optimize_blockwise
from dask.core import flatten
from dask.task_spec import List, TaskRef

from eigenaxis.errors import InputError
from eigenaxis.matrices.affine import COLUMNS, ROWS, Affine
from eigenaxis.matrices.block import Block
from eigenaxis.matrices.cluster.graph import Opener, Pass, Slabs
from eigenaxis.matrices.cluster.matrix import SECONDS_PER_SENT_BYTE, ClusterMatrix
from eigenaxis.matrices.devices import TENSOR_CORE_DRIFT, is_device_array
from eigenaxis.matrices.filled import FilledBlock, LowRank
from eigenaxis.matrices.inputs import as_matrix, check_layout
from eigenaxis.matrices.matrix import Task, nonfinite_error, slab_scores
from eigenaxis.matrices.tasks import SlabTask
from eigenaxis.runtime.arrays import FLOAT32, Array, DType, even_spans, float_type

# Chunks that already span one direction are used as they are, unless the other is this many times longer.
LEANING = 4


class DaskMatrix(ClusterMatrix):
    """Chunks may be dense, SciPy or pydata sparse, or CuPy. Any that are not whole lines are joined on workers."""

    fill: LowRank | None = None
    """What NaNs read as. Each slab is sent its own part."""

    def __init__(self, array: Any, scheduler: Any = None, device: Any = None) -> None:
        check_layout(array.shape, array.dtype)
        if scheduler is not None:
            self.connect(scheduler)
        elif "distributed" in sys.modules:
            self.client = getattr(dask.base.get_scheduler(collections=[array]), "__self__", None)
        if np.isnan(array.shape).any():
            with dask.config.set({} if self.client is None else {"scheduler": self.client}):
                array = array.copy().compute_chunk_sizes()
            check_layout(array.shape, array.dtype)
        self.array, self.device, self.dtype = array, device, array.dtype
        rows, columns = self.shape = (int(array.shape[0]), int(array.shape[1]))
        leaning = LEANING ** ((array.numblocks[COLUMNS] == 1) - (array.numblocks[ROWS] == 1))
        self.axis = ROWS if rows * leaning >= columns else COLUMNS
        self._lined: dict[int, Any] = {}
        self._kept: Any = None
        self._passes = 0

    def with_fill(self, fill: LowRank) -> "DaskMatrix":
        filled = copy(self)
        filled.fill, filled.origin = fill, self
        self.release()  # The copy has taken over any kept slabs.
        return filled

    def _in_lines(self, axis: int) -> Any:
        """The array in chunks of whole lines. Joined chunks are as many as there were, and so about as large."""
        if axis not in self._lined:
            array = self.array
            if array.numblocks[1 - axis] > 1:
                # Shorter slabs would cost more to sum than to multiply.
                shortest = min(self.shape[1 - axis], 2**24 // self.shape[1 - axis])
                size = max(-(-max(array.chunks[axis]) // array.numblocks[1 - axis]), shortest, 1)
                along = [
                    span.stop - span.start
                    for chunk in array.chunks[axis]
                    if chunk
                    for span in even_spans(chunk, chunk // size)
                ]
                array = array.map_blocks(_sliceable, meta=array._meta)
                array = array.rechunk({axis: tuple(along), 1 - axis: -1}, method="tasks")
            # dask.optimize would fuse more, but it lets go of the futures of a persisted array.
            fused = optimize_blockwise(array.dask, keys=list(flatten(array.__dask_keys__())))
            self._lined[axis] = da.Array(fused, array.name, array.chunks, meta=array._meta)
        return self._lined[axis]

    def spans(self, axis: int, result_bytes: int = 0, line_output: int = 0) -> list[slice]:
        return self._slabs_of(self._in_lines(axis), axis).spans

    def _slabs_of(self, array: Any, axis: int) -> Slabs:
        spans = [slice(start, stop) for start, stop in pairwise(accumulate(map(int, array.chunks[axis]), initial=0))]
        held = [
            pair for pair in zip(spans, flatten(array.__dask_keys__()), strict=True) if pair[0].stop > pair[0].start
        ]
        opener = partial(_open, axis, self.shape[1 - axis], self.device, self.memory)
        chunks: list[Any] = [TaskRef(key) for _, key in held]
        if self.fill:
            chunks = [List(TaskRef(key), self.fill.factors[axis][span]) for span, key in held]
            opener = partial(_open_filled, opener, self.fill.factors[1 - axis])
        return Slabs([span for span, _ in held], chunks, opener, array)

    def slabs(self, axis: int) -> Slabs:
        array = self._in_lines(axis)
        if axis == self.axis:
            self._passes += 1
            # A second pass foretells more, so slabs then stay in the workers' memory, if there is room.
            if self._passes == 2 and self.client and array.nbytes < self.cores * (self._worker_memory or 0):
                self._kept = self.client.persist(array)
            array = array if self._kept is None else self._kept
        return self._slabs_of(array, axis)

    def release(self) -> None:
        self._kept, self._passes = None, 0

    def native_block(self, span: slice) -> Block:
        return self._fetch(self.axis, span)

    def cross_block(self, span: slice) -> Block:
        return self._fetch(1 - self.axis, span)

    def _fetch(self, axis: int, span: slice) -> Block:
        """The workers cut the slab, and send only that."""
        array = self.array.map_blocks(_sliceable, meta=self.array._meta)
        chunk = (array[span] if axis == ROWS else array[:, span]).compute(scheduler=self.client)
        block = _open(axis, self.shape[1 - axis], None, self.memory, chunk, span)
        return FilledBlock(block, *self.fill.cut(axis, span)) if self.fill else block

    def drift(self, precision: DType) -> int:
        on_cards = self.device is not None or is_device_array(self.array._meta)
        return TENSOR_CORE_DRIFT if on_cards and precision == FLOAT32 else 1

    def cut_seconds(self, axis: int) -> float:
        return 0.0 if axis == self.axis else 4 * self.array.nbytes * SECONDS_PER_SENT_BYTE

    def project(self, affine: Affine, axes: Array, gram: bool = False) -> tuple[Any, Array | None]:
        if self.axis == COLUMNS:
            return super().project(affine, axes, gram)
        check = SlabTask(lambda block, cut: slab_scores(axes, True, block, cut)[1], ROWS, affine)
        total = self.reduce(ROWS, check, "Checking scores") if gram else None
        dtype = float_type(self.dtype)
        axes = axes.copy()  # The caller may change its own before the scores are computed.
        task = SlabTask(partial(_scores, axes, dtype), ROWS, replace(affine, rows=None), (range(self.shape[0]),))
        return self.lazy_rows(task, axes.shape[1], dtype, "Scores"), total

    def lazy_rows(self, task: Task[Array], width: int, dtype: DType, step: str) -> Any:
        """The results of `task` for each slab of rows, as a Dask array of shape (n, width)."""
        slabs = self._slabs_of(self._in_lines(ROWS), ROWS)
        lazy, chunks = Pass(slabs, task, step), (tuple(span.stop - span.start for span in slabs.spans), (width,))
        return da.Array(lazy.graph(), lazy.name, chunks, meta=np.empty((0, 0), dtype))

    def hold_scores(self, product: Array) -> Any:
        super().check_scores(product)
        return da.from_array(super().hold_scores(product), chunks=(self.array.chunks[ROWS], -1), name=False)

    def rotate(self, scores: Any, rotation: Array) -> Any:
        chunks = scores.chunks[ROWS], (rotation.shape[1],)
        return scores.map_blocks(np.matmul, rotation.astype(scores.dtype), chunks=chunks, meta=scores._meta)

    def check_scores(self, scores: Any) -> None:
        """Lazy scores check their own rows, when they are computed."""


def _sliceable(chunk: Any) -> Any:
    """Of the sparse formats, only SciPy's compressed ones can be both cut and joined."""
    if type(chunk).__module__.startswith(("scipy.sparse", "sparse.")):
        from scipy import sparse

        return sparse.csr_matrix(chunk.to_scipy_sparse() if hasattr(chunk, "to_scipy_sparse") else chunk)
    return chunk


def _open(axis: int, width: int, device: Any, memory: int | None, chunk: Any, span: slice) -> Block:
    matrix, length = as_matrix(chunk, device=device, memory=memory), span.stop - span.start
    if (matrix.shape[axis], matrix.shape[1 - axis]) != (length, width):
        raise InputError(
            f"The Dask array's chunk at {('row', 'column')[axis]} {span.start:,} has shape {matrix.shape}, "
            "which is not what the array says. Give map_blocks the right chunks, or call compute_chunk_sizes()."
        )
    return matrix.block(axis, slice(0, length))


def _open_filled(opener: Opener, across: Array, parts: list[Any], span: slice) -> Block:
    chunk, along = parts
    return FilledBlock(opener(chunk, span), along, across)


def _scores(axes: Array, dtype: DType, block: Block, affine: Affine, rows: range) -> Array:
    product = block.times(affine, axes)
    if not np.isfinite(product[:, :1]).all() and (found := block.first_nonfinite()):
        raise nonfinite_error(str(rows[found[0]]), str(found[1]), found[2])
    return product.astype(dtype, copy=False)


def dask_matrix(data: Any, scheduler: Any, device: Any) -> DaskMatrix:
    """From an array, or from a data frame of numbers."""
    if isinstance(data, da.Array):
        return DaskMatrix(data, scheduler, device)
    matrix = DaskMatrix(data.to_dask_array(), scheduler, device)
    matrix.column_labels = getattr(data, "columns", None)
    return matrix
