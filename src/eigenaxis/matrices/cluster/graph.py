"""One pass as a Dask graph: a task for each slab, and a fixed tree that combines their results."""

import re
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import reduce
from typing import Any
from uuid import uuid4

import dask
import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from eigenaxis.matrices.block import Block
from eigenaxis.matrices.matrix import Task
from eigenaxis.runtime.progress import report, track, watched
from eigenaxis.runtime.threads import threads

# Results combined by one task. The tree does not depend on which worker ran what, so neither do the bits.
FAN_IN = 8
PROGRESS_MARKS = 64

Opener = Callable[[Any, slice], Block]


@dataclass(frozen=True)
class Slabs:
    """For each span, a chunk: the key of one in `array`, a future, or None. `open` makes it a block on a worker."""

    spans: list[slice]
    chunks: Sequence[Any]
    open: Opener
    array: Any = None


@dataclass(frozen=True)
class _Job:
    """All that the slabs of a pass share. As one node of the graph, it travels to each worker once."""

    open: Opener
    task: Task[Any]


def _run(job: _Job, chunk: Any, start: int, stop: int) -> Any:
    # Dask gives each core a task. NaN and overflow are found in the moments, where they get a message.
    with threads(1), np.errstate(all="ignore"):
        return job.task(job.open(chunk, slice(start, stop)), slice(start, stop))


def _combine(combine: Callable[[Any, Any], Any], *parts: Any) -> Any:
    # Dask may need a part again, so none is changed.
    with np.errstate(all="ignore"):
        return reduce(combine, map(deepcopy, parts))


def _mark(_: Any) -> None:
    """Shows the client that a part is done, without holding on to it."""


class Pass:
    """task(block, span) for each slab. Nothing runs until `compute`."""

    def __init__(self, slabs: Slabs, task: Task[Any], step: str) -> None:
        self.step, self.array, self.token = step, slabs.array, uuid4().hex
        # Dask learns how long tasks take by their name, so all passes of a kind share one.
        self.name = f"pca_{re.sub('[^a-z]', '', step.lower())}-{self.token}"
        job = f"pca_job-{self.token}"
        self.keys: list[Any] = [(self.name, index, 0) for index in range(len(slabs.spans))]
        self.layer: dict[Any, Any] = {job: _Job(slabs.open, task)}
        for key, chunk, span in zip(self.keys, slabs.chunks, slabs.spans, strict=True):
            self.layer[key] = (_run, job, chunk, span.start, span.stop)
        self.marked = self.keys

    def combined(self, combine: Callable[[Any, Any], Any]) -> "Pass":
        while len(self.keys) > 1:
            self.marked = self.keys if len(self.marked) > PROGRESS_MARKS else self.marked
            groups = [self.keys[start : start + FAN_IN] for start in range(0, len(self.keys), FAN_IN)]
            self.keys = [(f"pca_sum-{self.token}", len(self.layer) + index) for index in range(len(groups))]
            self.layer.update((key, (_combine, combine, *group)) for key, group in zip(self.keys, groups, strict=True))
        return self

    def graph(self) -> HighLevelGraph:
        return HighLevelGraph.from_collections(self.name, self.layer, [] if self.array is None else [self.array])

    def compute(self, client: Any) -> list[Any]:
        """The results, from `client` or else from the scheduler that Dask is set to use."""
        marks = [(f"pca_mark-{self.token}", index) for index in range(len(self.marked) if watched() else 0)]
        self.layer.update((mark, (_mark, key)) for mark, key in zip(marks, self.marked, strict=False))
        graph = self.graph()
        wanted = [Delayed(key, graph, layer=self.name) for key in (*self.keys, *marks)]
        results = self._locally(wanted, set(marks)) if client is None else self._remotely(client, wanted)
        return list(results[: len(self.keys)])

    def _locally(self, wanted: list[Delayed], marks: set[Any]) -> Sequence[Any]:
        total = len(marks)

        def finished(key: Any, *_: Any) -> None:
            if key in marks:
                marks.remove(key)
                report(self.step, total - len(marks), total)

        options: dict[str, Any] = {"callbacks": [(None, None, None, finished, None)]} if marks else {}
        return dask.compute(*wanted, **options)

    def _remotely(self, client: Any, wanted: list[Delayed]) -> Sequence[Any]:
        from distributed import as_completed

        futures = client.compute(wanted)
        try:
            if marks := futures[len(self.keys) :]:
                for mark in track(as_completed(marks, loop=client.loop), self.step, len(marks)):
                    if mark.status != "finished":
                        break
            return client.gather(futures[: len(self.keys)])
        finally:
            for future in futures:
                future.release()  # After Ctrl-C or an error, this takes the remaining tasks off the cluster.
