"""What every kernel's tiles share: rows made ready, the product behind most of them, and the division into tasks."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from eigenaxis.matrices.affine import COLUMNS, ROWS, Affine
from eigenaxis.matrices.dense import DenseMatrix
from eigenaxis.matrices.places import Place
from eigenaxis.methods.kernel.definition import Kernel, row_sizes
from eigenaxis.runtime.arrays import FLOAT64, Array, DType, even_spans, spans_of
from eigenaxis.runtime.threads import thread_count

# From this many columns, copying the rows to join h to them costs more than adding h to each tile.
WIDE = 256
# Handing a task to a thread takes a tenth of the first, and progress and Ctrl-C wait for the second.
LEAST_SHARED_SECONDS, TASK_SECONDS = 2e-3, 0.1


def task_count(seconds: float) -> int:
    """How many tasks to make of work that one core would do in that time."""
    if seconds < LEAST_SHARED_SECONDS:
        return 1
    return (threads := thread_count()) * math.ceil(seconds / (threads * TASK_SECONDS))


def row_tasks(length: int, seconds: float, side: int) -> list[list[slice]]:
    """range(length) as tasks, each a run of spans of at most `side` rows."""
    count = min(task_count(seconds), -(-length // 64))
    spans = even_spans(length, count * -(-length // (count * side)))
    return [spans[run] for run in even_spans(len(spans), count)]


@dataclass
class Points:
    """Rows made ready for tiles.

    values: what the kernel's products take, at its place and in its precision.
    rest:   the sparse columns, on the host.
    reach:  how far out the farthest row lies, in the kernel's own units.
    own:    for a product, the column h of each row's own term.
    joined: [z, h, 1], where z is `values`, unless the rows are wide.
    gram:   z·z' among these rows, in place of `values`.
    """

    rows: Any
    values: Any = None
    rest: Any = None
    reach: float = 0.0
    own: Any = None
    joined: Any = None
    gram: Array | None = None

    def __len__(self) -> int:
        return int(self.rows.shape[0])

    @cached_property
    def swapped(self) -> Any:
        """[z, 1, h]. Its product with `joined` is z·z' + h + h'."""
        swapped = self.joined * 1
        swapped[:, -2], swapped[:, -1] = self.joined[:, -1], self.joined[:, -2]
        return swapped


class Tiles(ABC):
    """A kernel at one place and in one precision, for a job of about so many `pairs`."""

    def __init__(self, kernel: Kernel, place: Place, precision: DType, pairs: int) -> None:
        self.kernel, self.place, self.precision, self.pairs, self.xp = kernel, place, precision, pairs, place.xp

    def points(self, rows: Any) -> Points:
        return Points(rows)

    @abstractmethod
    def fill(self, left: Points, right: Points, out: Any) -> None:
        """out[i, j] = k(left[i], right[j])"""

    def between(self, left: Points, right: Points) -> Any:
        out = self.place.empty((len(left), len(right)), self.precision)
        self.fill(left, right, out)
        return out

    def diagonal(self, rows: Any) -> Array:
        pieces = (self.points(rows[span]) for span in spans_of(rows.shape[0], 128))
        return np.concatenate([self.place.get(self.between(piece, piece)).diagonal() for piece in pieces])

    def rounding_growth(self, points: Points) -> float:
        """How many times eps the relative error of a value may be."""
        return 1.0

    def pair_seconds(self, rows: Any) -> float:
        """The rough cost of one value."""
        return 1.5e-9 + (4e-11 if isinstance(rows, np.ndarray) else 2e-10) * rows.size / max(rows.shape[0], 1)


class ProductTiles(Tiles):
    """Kernels that are a function of z·z' + h + h', which is a single matrix product."""

    @abstractmethod
    def _scaling(self, sizes: Array, along: Callable[[], Array]) -> tuple[float, Array, float]:
        """z over x − m, h and the reach, from each row's ‖x − m‖² and a function that gives its m·(x − m)."""

    def points(self, rows: Any) -> Points:
        dense, rest = self.kernel.split(rows)
        factor, own, reach = self._scaling(row_sizes(dense, rest, 2), lambda: dense @ self.kernel.shift)
        put, rest = partial(self.place.put, precision=self.precision), None if rest is None else rest * factor
        dense *= factor
        if dense.shape[1] >= WIDE:
            return Points(rows, put(dense), rest, reach, put(own[:, None]))
        joined = put(np.column_stack([dense, own, np.ones(len(own))]))
        return Points(rows, joined[:, :-2], rest, reach, joined[:, -2:-1], joined)

    def among(self, rows: Array) -> Points:
        """Few and very wide rows, for their tile with themselves. The engine shifts them in cache, without a copy."""
        shift: Any = self.kernel.shift
        matrix, affine = DenseMatrix(rows), Affine(FLOAT64, shift=shift)
        gram = matrix.gram(COLUMNS, affine)
        factor, own, reach = self._scaling(
            gram.diagonal(), lambda: matrix.times(ROWS, affine, shift[:, None], "Sizes")[:, 0]
        )
        return Points(rows, reach=reach, own=own[:, None], gram=gram * factor**2)

    def _multiply(self, left: Points, right: Points, out: Any) -> None:
        if left.joined is None:
            for own in self._terms(left, right, out):
                out += own
        else:
            self.xp.matmul(left.swapped, right.joined.T, out=out)
            self._add_sparse(left, right, out)

    def _terms(self, left: Points, right: Points, out: Any) -> tuple[Any, Any]:
        """h as a column and h' as a row, with z·z' in `out`."""
        if left.gram is not None:
            out[...] = left.gram
        else:
            self.xp.matmul(left.values, right.values.T, out=out)
            self._add_sparse(left, right, out)
        return left.own, right.own.T

    def _add_sparse(self, left: Points, right: Points, out: Any) -> None:
        if left.rest is not None:
            out += self.place.put((left.rest @ right.rest.T).toarray(), self.precision)
