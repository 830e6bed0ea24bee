"""A matrix cuts itself into slabs, maps over them and sums in order."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, TypeVar

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.affine import COLUMNS, ROWS, Affine, weighted
from eigenaxis.matrices.block import Block, DenseBlock
from eigenaxis.runtime.arrays import EPS64, Array, DType, even_spans, float_type, spans_of
from eigenaxis.runtime.progress import track
from eigenaxis.runtime.threads import ordered_map, thread_count

Result = TypeVar("Result")
Task = Callable[[Block, slice], Result]

MIN_WORKSPACE = 256 * 10**6
# Below this many values, handing work to another thread costs more than it saves.
POOL_THRESHOLD = 2**19
SLAB_VALUES = 2**25

# Rough seconds on one core. Only their ratios matter, to the rule that picks a solver.
SECONDS_PER_BYTE = 6e-11
SECONDS_PER_FLOP_BYTE = 3e-12


class Matrix(ABC):
    """An n x p matrix in some storage.

    A new storage sets `shape`, `dtype` and `axis`, and supplies `native_block`. A new place to compute
    overrides `map` and `reduce`, and `project` and `rotate` if scores are to stay there.
    """

    shape: tuple[int, int]
    dtype: DType
    axis: int = ROWS
    """The direction in which slabs are cheap to take."""
    memory: int | None = None
    """The user's budget in bytes."""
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
        if self.memory:
            block.tile_bytes = min(block.tile_bytes, self.memory // (8 * thread_count()))
        return block

    @property
    def nbytes(self) -> int:
        """Bytes of data held in memory."""
        return 0

    @property
    def workspace(self) -> int:
        """Bytes that a pass may hold at once."""
        return self.memory or max(self.nbytes // 4, MIN_WORKSPACE)

    @property
    def rounding(self) -> float:
        """The relative rounding that the stored values carry."""
        return max(float(np.finfo(self.dtype).eps), EPS64) if self.dtype.kind == "f" else 0.0

    def line_bytes(self, axis: int) -> float:
        """Bytes that a slab allocates for each line that it holds."""
        return self.shape[1 - axis] * self.dtype.itemsize

    def values_held(self) -> int:
        """How many values a pass touches."""
        return self.shape[0] * self.shape[1]

    def pass_seconds(self, vectors: int, precision: DType) -> float:
        """Estimated cost of one fused product with that many vectors."""
        return self.values_held() * precision.itemsize * (SECONDS_PER_BYTE + 4.5 * vectors * SECONDS_PER_FLOP_BYTE)

    def gram_seconds(self, axis: int, precision: DType) -> float:
        """Estimated cost of the Gram matrix summed over slabs along `axis`."""
        length, width = self.shape[axis], self.shape[1 - axis]
        products = length * width * precision.itemsize * (SECONDS_PER_BYTE + width * SECONDS_PER_FLOP_BYTE)
        return products + self.cut_seconds(axis)

    def cut_seconds(self, axis: int) -> float:
        """Estimated extra cost of taking slabs along `axis`."""
        return 0.0 if axis == self.axis else len(self.spans(axis)) * self.values_held() * 2e-9

    def workers(self, result_bytes: int) -> int:
        """How many slabs can be in hand at once, when each needs that much for its result."""
        return max(1, min(thread_count(), self.workspace // max(1, result_bytes) // 3))

    def spans(self, axis: int, result_bytes: int = 0) -> list[slice]:
        """Slabs of equal size, the same number for each worker, that together fit the workspace."""
        length, values = self.shape[axis], self.values_held()
        if values < POOL_THRESHOLD and not self.memory:
            return [slice(0, length)]
        workers = self.workers(result_bytes)
        rounds = -(-length * self.line_bytes(axis) * 3 // self.workspace)
        if workers > 1 or result_bytes < self.workspace // 8:
            rounds = max(rounds, -(-values // (workers * SLAB_VALUES)))
        return even_spans(length, workers * max(1, int(rounds)))

    def map(self, axis: int, task: Task[Result], step: str, result_bytes: int = 0) -> Iterator[Result]:
        """task(block, span) for each slab, in order. `step` names the work in progress reports."""
        spans = self.spans(axis, result_bytes)
        if len(spans) == 1:
            return iter([task(self.block(axis, spans[0]), spans[0])])
        results = ordered_map(lambda span: task(self.block(axis, span), span), spans, self.workers(result_bytes))
        return track(results, step, len(spans))

    def reduce(
        self,
        axis: int,
        task: Task[Result],
        step: str,
        result_bytes: int = 0,
        combine: Callable[[Result, Result], Result] = operator.iadd,
    ) -> Result:
        """The results of `map`, combined in order. `combine` is associative and may reuse its left side."""
        return reduce(combine, self.map(axis, task, step, result_bytes))

    def times(self, axis: int, affine: Affine, thin: Array, step: str) -> Array:
        """A·thin for axis 0 and Aᵀ·thin for axis 1, from slabs in the cheap direction."""
        native = self.axis
        if axis == native:
            parts = self.map(native, lambda block, span: block.times(affine.cut(native, span), thin), step)
            return np.concatenate(list(parts))
        return self.reduce(
            native,
            lambda block, span: block.transpose_times(affine.cut(native, span), thin[span]),
            step,
            8 * self.shape[axis] * thin.shape[1],
        )

    def project(self, affine: Affine, axes: Array, gram: bool = False) -> tuple[Any, Array | None]:
        """Scores A·axes without the row weights, as users receive them, and on request their weighted Gram matrix."""
        unweighted = affine if affine.rows is None else replace(affine, rows=None)
        dtype = float_type(self.dtype)
        if self.axis == COLUMNS:
            product = self.times(ROWS, unweighted, axes, "Scores")
            weights = Affine(product.dtype, rows=affine.rows)
            return product.astype(dtype, copy=False), DenseBlock(product).gram(weights) if gram else None
        scores = np.empty((self.shape[0], axes.shape[1]), dtype)

        def fill(block: Block, span: slice) -> Any:
            product = block.times(unweighted, axes, scores[span] if dtype == affine.precision else None)
            if dtype != affine.precision:
                scores[span] = product
            return DenseBlock(product).gram(Affine(product.dtype, rows=affine.cut(ROWS, span).rows)) if gram else 0

        total = self.reduce(ROWS, fill, "Scores", 8 * axes.shape[1] ** 2 * gram)
        return scores, total if gram else None

    def rotate(self, scores: Any, rotation: Array) -> Any:
        """scores·rotation, for scores that `project` made. They may be overwritten."""
        rotation = weighted(None, rotation, scores.dtype)
        square = rotation.shape[0] == rotation.shape[1]
        out = scores if square else np.empty((len(scores), rotation.shape[1]), scores.dtype)
        for span in spans_of(len(scores), max(1024, 2**17 // max(1, len(rotation)))):
            out[span] = scores[span] @ rotation
        return out

    def check_scores(self, scores: Any) -> None:
        """Refuse new rows that hold NaN or infinity. Any such value reaches the first score of its row."""
        if not (scores.shape[1] and np.isfinite(scores[:, 0]).all()):
            self.refuse_nonfinite()

    def refuse_nonfinite(self) -> None:
        """Raise an error that names a NaN or infinity, if there is one."""

        def find(block: Block, span: slice) -> tuple[int, int, float] | None:
            found = block.first_nonfinite()
            return found and (span.start + found[0], found[1], found[2])

        if found := self.reduce(self.axis, find, "Checking values", combine=lambda first, later: first or later):
            line, position, value = found
            row, column = (line, position) if self.axis == ROWS else (position, line)
            place = f"row {_named(row, self.row_labels)}, column {_named(column, self.column_labels)}"
            if np.isnan(value):
                raise InputError(
                    f"The data contains NaN at {place}. Remove that row, or fill gaps with missing='impute'."
                )
            raise InputError(f"The data contains infinity at {place}. Correct that value or remove its row.")


def _named(index: int, labels: Sequence[Any] | Array | None) -> str:
    return str(index) if labels is None else f"{index} ({str(labels[index])!r})"
