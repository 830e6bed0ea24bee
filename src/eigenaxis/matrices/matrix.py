"""A matrix cuts itself into slabs, maps over them and sums in order."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.affine import COLUMNS, ROWS, Affine, weighted
from eigenaxis.matrices.ahead import read_ahead
from eigenaxis.matrices.block import Block, DenseBlock
from eigenaxis.matrices.disk.pages import drop_pages, scratch_array, store
from eigenaxis.matrices.moments import Moments
from eigenaxis.matrices.places import HOST, Place
from eigenaxis.matrices.tasks import SlabTask
from eigenaxis.runtime.arrays import EPS64, Array, DType, even_spans, float_type, spans_of
from eigenaxis.runtime.memory import budget, trim_heap
from eigenaxis.runtime.progress import track
from eigenaxis.runtime.threads import ordered_map, thread_count

Result = TypeVar("Result")
Task = Callable[[Block, slice], Result]

MIN_WORKSPACE = 256 * 10**6
# Below this many values, handing work to another thread costs more than it saves.
POOL_THRESHOLD = 2**19
SLAB_VALUES = 2**25
# Means, scales, norms and the like.
COLUMN_BYTES = 128

# Rough seconds on one core. Only their ratios matter, to the rule that picks a solver.
SECONDS_PER_BYTE = 6e-11
SECONDS_PER_FLOP_BYTE = 3e-12


class Matrix(ABC):
    """An n x p matrix in some storage.

    A new storage sets `shape`, `dtype` and `axis`, and supplies `native_block`. A new place to compute
    overrides `map` and `reduce`, and `project`, `hold_scores` and `rotate` if scores are to stay there.
    """

    shape: tuple[int, int]
    dtype: DType
    axis: int = ROWS
    """The direction in which slabs are cheap to take."""
    memory: int | None = None
    """The user's budget in bytes."""
    reads_ahead: bool = False
    """Whether one thread takes the slabs, ahead of the workers. Else each worker takes its own."""
    placed: bool = False
    """Whether it computes on a device or on Dask."""
    row_labels: Sequence[Any] | Array | None = None
    column_labels: Sequence[Any] | Array | None = None

    @abstractmethod
    def native_block(self, span: slice) -> Block:
        """A slab along `self.axis`."""

    def cross_block(self, span: slice) -> Block:
        """A slab in the other direction. This default reads the whole matrix for each."""
        lines = np.empty((self.shape[self.axis], span.stop - span.start), self.dtype)
        for native in self.spans(self.axis):
            block = self.native_block(native)
            for piece in spans_of(block.length, max(1, 2**20 // block.width)):
                lines[native][piece] = block.values(piece)[:, span]
        return DenseBlock(lines.T, 1 - self.axis)

    def block(self, axis: int, span: slice) -> Block:
        block = self.native_block(span) if axis == self.axis else self.cross_block(span)
        if self.budgeted:
            block.tile_bytes = min(block.tile_bytes, self.workspace // (8 * thread_count()))
        return block

    def for_many_passes(self) -> "Matrix":
        """This matrix, or a copy laid out better for a fit."""
        return self

    def shifted(self, affine: Affine) -> tuple["Matrix", Affine]:
        """A matrix and a map that give the same values, and make the many passes of an iteration quicker."""
        return self, affine

    def limit_memory(self, size: int) -> None:
        self.memory = size

    def release(self) -> None:  # noqa: B027
        """Free what was kept between passes, such as slabs on a GPU. The matrix stays usable."""

    @property
    def place(self) -> Place:
        """Where `Block.normal` takes its thin matrices without a copy."""
        return HOST

    @property
    def nbytes(self) -> int:
        """Bytes of data held in memory. Zero says that it is on disk."""
        return 0

    @property
    def portable(self) -> bool:
        """Whether a pickled copy is small, and reads the same values in another process."""
        return not self.nbytes

    @property
    def pooled(self) -> bool:
        """Whether its passes run on the engine's threads."""
        return not self.placed and self.values_held() >= POOL_THRESHOLD

    @property
    def budgeted(self) -> bool:
        """Whether the workspace is a limit, and not only an aim."""
        return bool(self.memory) or not self.nbytes

    @property
    def workspace(self) -> int:
        """Bytes that a pass may hold at once."""
        return self.memory or (max(self.nbytes // 4, MIN_WORKSPACE) if self.nbytes else self._default_budget)

    @cached_property
    def _default_budget(self) -> int:
        return budget(None)

    @property
    def rounding(self) -> float:
        """The relative rounding that the stored values carry."""
        return max(float(np.finfo(self.dtype).eps), EPS64) if self.dtype.kind == "f" else 0.0

    def drift(self, precision: DType) -> int:
        """How many times the rounding of plain products its Gram matrices may carry."""
        return 1

    def line_bytes(self, axis: int) -> float:
        """Bytes that a slab allocates for each line that it holds."""
        return self.shape[1 - axis] * self.dtype.itemsize

    def values_held(self) -> int:
        """How many values a pass touches."""
        return self.shape[0] * self.shape[1]

    def pass_seconds(self, vectors: int, precision: DType) -> float:
        """Estimated cost of one fused product with that many vectors."""
        return self.values_held() * precision.itemsize * (2 * SECONDS_PER_BYTE + 3.3 * vectors * SECONDS_PER_FLOP_BYTE)

    def fuses(self, axis: int) -> bool:
        """Whether slabs along `axis` are cheap, so that one pass makes both products of an iteration on that side."""
        return axis == self.axis

    def normal_seconds(self, axis: int, vectors: int, precision: DType) -> float:
        """Estimated cost of those two products."""
        seconds = self.pass_seconds(vectors, precision)
        return seconds if self.fuses(axis) else 1.1 * seconds + self.pass_seconds(0, precision)

    def gram_seconds(self, axis: int, precision: DType) -> float:
        """Estimated cost of the Gram matrix summed over slabs along `axis`."""
        length, width = self.shape[axis], self.shape[1 - axis]
        products = length * width * precision.itemsize * (SECONDS_PER_BYTE + width * SECONDS_PER_FLOP_BYTE)
        return products + self.cut_seconds(axis)

    def gram_bytes(self, axis: int, precision: DType) -> int:
        """The least memory in which that Gram matrix can be summed."""
        return ((24 if self.budgeted else 12) + precision.itemsize) * self.shape[1 - axis] ** 2

    def cut_seconds(self, axis: int) -> float:
        """Estimated extra cost of taking slabs along `axis`."""
        return 0.0 if axis == self.axis else len(self.spans(axis)) * self.values_held() * 2e-9

    def workers(self, result_bytes: int) -> int:
        """How many slabs can be in hand at once, when each needs that much for its result."""
        return max(1, min(thread_count(), self.workspace // max(1, result_bytes) // (7 if self.budgeted else 3)))

    def slab_values(self, axis: int) -> int:
        """The most values in a slab, however much memory there is. Progress and Ctrl-C wait for one."""
        return SLAB_VALUES

    def cut(self, axis: int, count: int) -> list[slice]:
        """About `count` slabs. A storage that has a grain overrides this."""
        return even_spans(self.shape[axis], count)

    def _held(self, result_bytes: int) -> int:
        """What a pass holds beside its slabs: the total, the result being made, and vectors for the columns."""
        return 5 * result_bytes // 2 + (COLUMN_BYTES * self.shape[1] if self.budgeted else 0)

    def spans(self, axis: int, result_bytes: int = 0, line_output: int = 0) -> list[slice]:
        """Slabs of equal size, the same number for each worker, that together fit the workspace.

        A slab's result takes `result_bytes`, and `line_output` more for each of its lines.
        """
        length, values = self.shape[axis], self.values_held()
        if values < POOL_THRESHOLD and not self.memory:
            return [slice(0, length)]
        workers = self.workers(result_bytes)
        room = min(self.workspace // 3, max(self.workspace * 3 // 4 - self._held(result_bytes), self.workspace // 10))
        rounds = -(-length * (self.line_bytes(axis) + line_output) // room)
        if workers > 1 or result_bytes < self.workspace // 8:
            rounds = max(rounds, -(-values // (workers * self.slab_values(axis))))
        return self.cut(axis, workers * max(1, int(rounds)))

    def map(
        self, axis: int, task: Task[Result], step: str, result_bytes: int = 0, line_output: int = 0
    ) -> Iterator[Result]:
        """task(block, span) for each slab, in order. `step` names the work in progress reports."""
        spans = self.spans(axis, result_bytes, line_output)
        if len(spans) == 1:
            return iter([task(self.block(axis, spans[0]), spans[0])])
        tight = self.budgeted and self._held(result_bytes) > max(self.workspace // 4, 2**22)

        def run(slab: tuple[Block | None, slice]) -> Result:
            if tight:
                trim_heap()
            return task(slab[0] or self.block(axis, slab[1]), slab[1])

        slabs = read_ahead(partial(self.block, axis), spans) if self.reads_ahead else [(None, span) for span in spans]
        return track(ordered_map(run, slabs, self.workers(result_bytes)), step, len(spans))

    def reduce(
        self,
        axis: int,
        task: Task[Result],
        step: str,
        result_bytes: int = 0,
        combine: Callable[[Result, Result], Result] = operator.iadd,
        line_output: int = 0,
    ) -> Result:
        """The results of `map`, combined in order. `combine` is associative and may reuse its left side."""
        results = self.map(axis, task, step, result_bytes, line_output)
        total = next(results)
        for result in results:
            total = combine(total, result)
            del result  # Else it would be held while the next is made.
        return total

    def covariance(self, raw: Affine) -> Moments:
        """The column moments and the centred Gram matrix, in one pass."""
        task = SlabTask(lambda block, cut: block.moments(cut, True), ROWS, raw)
        return self.reduce(ROWS, task, "Covariance", 8 * self.shape[1] ** 2, Moments.merge)

    def gram(self, axis: int, affine: Affine) -> Array:
        """AᵀA for axis 0 and AAᵀ for axis 1."""
        task = SlabTask(lambda block, cut: block.gram(cut), axis, affine)
        return self.reduce(axis, task, "Gram matrix", 8 * self.shape[1 - axis] ** 2)

    def times(self, axis: int, affine: Affine, thin: Array, step: str) -> Array:
        """A·thin for axis 0 and Aᵀ·thin for axis 1, from slabs in the cheap direction."""
        if axis != self.axis:
            task = SlabTask(lambda block, cut, part: block.transpose_times(cut, part), self.axis, affine, (thin,))
            return self.reduce(self.axis, task, step, 8 * self.shape[axis] * thin.shape[1])
        task = SlabTask(lambda block, cut: block.times(cut, thin), axis, affine)
        product, done = np.empty((self.shape[axis], thin.shape[1]), affine.precision), 0
        for part in self.map(axis, task, step, line_output=16 * thin.shape[1]):
            product[done : done + len(part)] = part
            done += len(part)
        return product

    def empty_scores(self, count: int) -> Array:
        """Room for the scores. Those of data on disk go to a temporary file, if they would crowd the budget."""
        shape, dtype = (self.shape[0], count), float_type(self.dtype)
        if not self.nbytes and shape[0] * count * dtype.itemsize > self.workspace // 8:
            return scratch_array(shape, dtype)
        return np.empty(shape, dtype)

    def project(self, affine: Affine, axes: Array, gram: bool = False) -> tuple[Any, Array | None]:
        """Scores A·axes without the row weights, as users receive them, and on request their weighted Gram matrix."""
        if self.axis == COLUMNS:
            product = self.times(ROWS, replace(affine, rows=None), axes, "Scores")
            total = DenseBlock(product).gram(Affine(product.dtype, rows=affine.rows)) if gram else None
            return self.hold_scores(product), total
        scores = self.empty_scores(axes.shape[1])
        in_place = scores.dtype == affine.precision and scores.base is None

        def fill(block: Block, span: slice) -> Any:
            product, part = slab_scores(axes, gram, block, affine.cut(ROWS, span), scores[span] if in_place else None)
            if not in_place:
                store(scores[span], product)
            return part

        total = self.reduce(
            ROWS, fill, "Scores", 8 * axes.shape[1] ** 2 * gram, line_output=0 if in_place else 12 * axes.shape[1]
        )
        return scores, total if gram else None

    def hold_scores(self, product: Array) -> Any:
        """Scores that were made on the host, as users receive them."""
        return product.astype(float_type(self.dtype), copy=False)

    def rotate(self, scores: Any, rotation: Array) -> Any:
        """scores·rotation, for scores that `project` made. They may be overwritten."""
        rotation = weighted(None, rotation, scores.dtype)
        out = scores if rotation.shape[0] == rotation.shape[1] else self.empty_scores(rotation.shape[1])

        def fill(part: slice) -> None:
            for span in spans_of(part.stop - part.start, max(1024, 2**17 // max(1, len(rotation)))):
                store(out[part][span], scores[part][span] @ rotation)
                drop_pages(scores[part][span])

        parts = even_spans(len(scores), 1 if scores.size < POOL_THRESHOLD else thread_count())
        list(ordered_map(fill, parts, len(parts)))
        return out

    def check_scores(self, scores: Any) -> None:
        """Refuse new rows that hold NaN or infinity. Any such value reaches the first score of its row."""
        for span in spans_of(len(scores), max(1, 2**19 // max(1, scores.shape[1]))):
            if not (scores.shape[1] and np.isfinite(scores[span, 0]).all()):
                return self.refuse_nonfinite()
            drop_pages(scores[span])

    def refuse_nonfinite(self) -> None:
        """Raise an error that names a NaN or infinity, if there is one."""

        def find(block: Block, span: slice) -> tuple[int, int, float] | None:
            found = block.first_nonfinite()
            return found and (span.start + found[0], found[1], found[2])

        if found := self.reduce(self.axis, find, "Checking values", combine=lambda first, later: first or later):
            line, position, value = found
            row, column = (line, position) if self.axis == ROWS else (position, line)
            raise nonfinite_error(_named(row, self.row_labels), _named(column, self.column_labels), value)


def slab_scores(axes: Array, gram: bool, block: Block, affine: Affine, out: Array | None = None) -> tuple[Array, Any]:
    """The scores of a slab of rows, and their weighted Gram matrix or else 0."""
    product = block.times(affine if affine.rows is None else replace(affine, rows=None), axes, out)
    return product, DenseBlock(product).gram(Affine(product.dtype, rows=affine.rows)) if gram else 0


def nonfinite_error(row: str, column: str, value: float) -> InputError:
    place = f"row {row}, column {column}"
    if np.isnan(value):
        return InputError(f"The data contains NaN at {place}. Remove that row, or fill gaps with missing='impute'.")
    return InputError(f"The data contains infinity at {place}. Correct that value or remove its row.")


def _named(index: int, labels: Sequence[Any] | Array | None) -> str:
    return str(index) if labels is None else f"{index} ({str(labels[index])!r})"
