"""Matrices whose passes run on Dask."""

import operator
import weakref
from abc import abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from functools import cached_property, partial
from itertools import cycle
from typing import Any

from eigenaxis.errors import InputError
from eigenaxis.matrices.affine import COLUMNS, ROWS, Affine
from eigenaxis.matrices.block import Block
from eigenaxis.matrices.cluster.graph import Pass, Slabs
from eigenaxis.matrices.disk.pages import store
from eigenaxis.matrices.filled import FilledMatrix, LowRank
from eigenaxis.matrices.matrix import Matrix, Result, Task, slab_scores
from eigenaxis.matrices.placed import Placed
from eigenaxis.matrices.tasks import SlabTask
from eigenaxis.runtime.arrays import Array, DType
from eigenaxis.runtime.extras import require
from eigenaxis.runtime.threads import thread_count

CONNECT_SECONDS = 10
# Rough costs of scheduling and of the network. They only steer the rule that picks a solver.
PASS_SECONDS, TASK_SECONDS, SECONDS_PER_SENT_BYTE = 0.03, 2e-3, 4e-9
# Slabs that were sent from here are lost with their worker. They are sent again this many times.
RESENDS = 3


class ClusterMatrix(Matrix):
    """Only results travel: slabs are opened where they lie."""

    placed = True
    client: Any = None
    """None stands for Dask's local scheduler."""
    origin: Matrix | None = None
    """The matrix whose client this one borrows, and which would close it on going."""

    @abstractmethod
    def slabs(self, axis: int) -> Slabs:
        """The slabs for a pass that is about to run."""

    def connect(self, scheduler: Any) -> None:
        """Use a client, or one of our own for a cluster or an address, which closes when this matrix goes."""
        distributed = require("distributed", "dask")
        if isinstance(scheduler, distributed.Client):
            self.client = scheduler
            return
        address = getattr(scheduler, "scheduler_address", scheduler)
        remedy = "Give a Dask Client, or the address of a running scheduler, such as tcp://127.0.0.1:8786."
        if not isinstance(address, str) or ":" not in address:
            raise InputError(f"scheduler is {scheduler!r}. {remedy}")
        try:
            self.client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {address}: {error}. {remedy}") from error
        weakref.finalize(self, self.client.close)

    @property
    def portable(self) -> bool:
        return False

    @cached_property
    def cores(self) -> int:
        return thread_count() if self.client is None else max(1, sum(self.client.nthreads().values()))

    @cached_property
    def _worker_memory(self) -> int | None:
        """A third of the least memory that a worker has for each of its threads."""
        workers = self.client.scheduler_info()["workers"].values() if self.client else ()
        return min(
            (one["memory_limit"] // one["nthreads"] // 3 for one in workers if one["memory_limit"]), default=None
        )

    @property
    def workspace(self) -> int:
        return self.memory or self._worker_memory or super().workspace

    def map(
        self, axis: int, task: Task[Result], step: str, result_bytes: int = 0, line_output: int = 0
    ) -> Iterator[Result]:
        return iter(self._compute(lambda: Pass(self.slabs(axis), task, step)))

    def reduce(
        self,
        axis: int,
        task: Task[Result],
        step: str,
        result_bytes: int = 0,
        combine: Callable[[Result, Result], Result] = operator.iadd,
        line_output: int = 0,
    ) -> Result:
        return self._compute(lambda: Pass(self.slabs(axis), task, step).combined(combine))[0]

    def _compute(self, plan: Callable[[], Pass]) -> list[Any]:
        for _ in range(RESENDS):
            try:
                return plan().compute(self.client)
            except CancelledError:
                self.release()
        raise InputError(
            "The Dask cluster keeps losing the data. Check the workers' logs and memory; "
            "if the array was built from scattered pieces, build it again."
        )

    def pass_seconds(self, vectors: int, precision: DType) -> float:
        sent = 8 * vectors * self.shape[1 - self.axis]
        return self._spread(super().pass_seconds(vectors, precision), self.axis, sent)

    def gram_seconds(self, axis: int, precision: DType) -> float:
        return self._spread(super().gram_seconds(axis, precision), axis, 8 * self.shape[1 - axis] ** 2)

    def _spread(self, seconds: float, axis: int, result_bytes: int) -> float:
        slabs = len(self.spans(axis))
        shared = seconds + slabs * result_bytes * SECONDS_PER_SENT_BYTE
        return PASS_SECONDS + slabs * TASK_SECONDS + shared / min(slabs, self.cores)


class SentMatrix(ClusterMatrix, Placed):
    """Any matrix of this process. Workers read a file themselves; slabs in memory are sent once."""

    def __init__(self, source: Matrix, scheduler: Any) -> None:
        super().__init__(source)
        self.connect(scheduler)
        self._sent: dict[int, Slabs] = {}

    def with_fill(self, fill: LowRank) -> Matrix:
        filled = SentMatrix(FilledMatrix(self.source, fill), self.client)
        filled.origin = self
        return filled

    def spans(self, axis: int, result_bytes: int = 0, line_output: int = 0) -> list[slice]:
        values, held = self.values_held(), 3 * self.shape[axis] * self.line_bytes(axis)
        count = max(values / self.source.slab_values(axis), held / self.workspace)
        return self.cut(axis, self.cores * (1 + int(count) // self.cores))

    def slabs(self, axis: int) -> Slabs:
        spans = self.spans(axis)
        if self.source.portable:
            return Slabs(spans, [None] * len(spans), partial(_read, self.source, axis))
        if axis not in self._sent:
            workers = cycle(name for name, count in self.client.nthreads().items() for _ in range(count))
            chunks = [self._send(self.source.block(axis, span), next(workers, None)) for span in spans]
            self._sent[axis] = Slabs(spans, chunks, _received)
        return self._sent[axis]

    def _send(self, block: Block, worker: str | None) -> Any:
        try:
            return self.client.scatter([block], workers=worker and [worker], hash=False)[0]
        except OSError as error:  # That worker has just gone.
            raise CancelledError from error

    def release(self) -> None:
        self._sent = {}
        super().release()

    def project(self, affine: Affine, axes: Array, gram: bool = False) -> tuple[Any, Array | None]:
        if self.axis == COLUMNS:
            return super().project(affine, axes, gram)
        scores, total = self.empty_scores(axes.shape[1]), 0
        parts = self.map(ROWS, SlabTask(partial(slab_scores, axes, gram), ROWS, affine), "Scores")
        for span, (product, part) in zip(self.spans(ROWS), parts, strict=True):
            store(scores[span], product)
            total += part
        return scores, total if gram else None  # type: ignore[return-value]


def _read(source: Matrix, axis: int, _: None, span: slice) -> Block:
    return source.block(axis, span)


def _received(block: Block, _: slice) -> Block:
    return block
