"""A pass over all the counts, on the engine's threads or on a Dask scheduler's workers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from eigenaxis.cells.counts.stores import Counts
from eigenaxis.matrices.affine import ROWS
from eigenaxis.matrices.block import Block
from eigenaxis.matrices.inputs import as_matrix
from eigenaxis.matrices.matrix import MIN_WORKSPACE, Matrix
from eigenaxis.runtime.arrays import FLOAT32, Array
from eigenaxis.runtime.memory import budget

Result = TypeVar("Result")

DISK_ROOM, MEMORY_ROOM = 800 * 10**6, 160 * 10**6


@dataclass(frozen=True)
class Resources:
    """The user's memory budget in bytes, and where to compute."""

    memory: int | None = None
    scheduler: Any = None
    device: str | None = None

    def room(self, held: int = 0, many_passes: bool = False) -> int:
        """Bytes that may be kept between passes, beside counts that take `held` bytes of memory."""
        if self.memory:
            return 2 * self.memory // 5
        if held:
            return max(MEMORY_ROOM, held // 6)
        return max(DISK_ROOM, budget(None) // 2) if many_passes else DISK_ROOM

    def remote(self, counts: Counts) -> bool:
        """Whether workers read the counts for themselves."""
        return self.scheduler is not None and counts.portable


def sweep(
    counts: Counts, task: Callable[[Counts, slice], Result], step: str, resources: Resources, entry_bytes: float = 0
) -> Iterator[Result]:
    """task(counts, span) for spans that cover the cells, in order. Its result has `entry_bytes` for each entry read."""
    scheduler = resources.scheduler if resources.remote(counts) else None
    matrix = as_matrix(_Unread(counts, entry_bytes), memory=resources.memory, scheduler=scheduler)

    def run(block: Any, span: slice) -> Result:
        return task(block.counts, span)

    return matrix.map(ROWS, run, step)


class _UnreadBlock(Block):
    def __init__(self, counts: Counts, span: slice) -> None:
        self.counts, self.span, self.axis, self.dtype = counts, span, ROWS, FLOAT32
        self.length, self.width = span.stop - span.start, counts.shape[1]

    def values(self, lines: slice) -> Array:
        return self.counts.read(self.span).to_scipy(self.width)[lines].toarray()


class _Unread(Matrix):
    """Its blocks only name their cells, so that a task can read them a cache's worth at a time."""

    def __init__(self, counts: Counts, entry_bytes: float) -> None:
        self.counts, self.entry_bytes, self.shape, self.dtype = counts, entry_bytes, counts.shape, FLOAT32

    def native_block(self, span: slice) -> Block:
        return _UnreadBlock(self.counts, span)

    @property
    def workspace(self) -> int:
        return self.memory // 2 if self.memory else MIN_WORKSPACE

    def values_held(self) -> int:
        return int(self.counts.ends[-1] - self.counts.ends[0])

    def line_bytes(self, axis: int) -> float:
        return self.entry_bytes * self.values_held() / self.shape[0]
