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
from dask.task_spec import DataNode, TaskRef
from dask.task_spec import Task as Node

from eigenaxis.matrices.block import Block
from eigenaxis.matrices.matrix import Task
from eigenaxis.matrices.tasks import SlabTask
from eigenaxis.runtime.progress import report, track, watched
from eigenaxis.runtime.threads import threads

# Results combined by one task. The tree does not depend on which worker ran what, so neither do the bits.
FAN_IN = 8
PROGRESS_MARKS = 64

Opener = Callable[[Any, slice], Block]


@dataclass(frozen=True)
class Slabs:
    """For each span, a chunk: a reference to one of `array`, a future, or None. `open` makes it a block on a worker."""

    spans: list[slice]
    chunks: Sequence[Any]
    open: Opener
    array: Any = None


def _run(opener: Opener, chunk: Any, start: int, stop: int, work: Callable[..., Any], *arguments: Any) -> Any:
    # Dask gives each core a task. NaN and overflow are found in the moments, where they get a message.
    with threads(1), np.errstate(all="ignore"):
        return work(opener(chunk, slice(start, stop)), *arguments)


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
        self.keys: list[Any] = [(self.name, index, 0) for index in range(len(slabs.spans))]
        self.layer: dict[Any, Any] = {}
        # A shared node goes to each worker once, but draws chunks to where it is. So what is small is not shared.
        opener = self._shared("source", slabs.open) if slabs.chunks[0] is None else slabs.open
        work = task.work if isinstance(task, SlabTask) else self._shared("task", task)
        for key, chunk, span in zip(self.keys, slabs.chunks, slabs.spans, strict=True):
            arguments = task.arguments(span) if isinstance(task, SlabTask) else (span,)
            self.layer[key] = Node(key, _run, opener, chunk, span.start, span.stop, work, *arguments)
        self.marked = self.keys

    def _shared(self, name: str, value: Any) -> TaskRef:
        key = f"pca_{name}-{self.token}"
        self.layer[key] = DataNode(key, value)
        return TaskRef(key)

    def combined(self, combine: Callable[[Any, Any], Any]) -> "Pass":
        while len(self.keys) > 1:
            self.marked = self.keys if len(self.marked) > PROGRESS_MARKS else self.marked
            groups = [self.keys[start : start + FAN_IN] for start in range(0, len(self.keys), FAN_IN)]
            self.keys = [(f"pca_sum-{self.token}", len(self.layer) + index) for index in range(len(groups))]
            for key, group in zip(self.keys, groups, strict=True):
                self.layer[key] = Node(key, _combine, combine, *map(TaskRef, group))
        return self

    def graph(self) -> HighLevelGraph:
        return HighLevelGraph.from_collections(self.name, self.layer, [] if self.array is None else [self.array])

    def compute(self, client: Any) -> list[Any]:
        """The results, from `client` or else from the scheduler that Dask is set to use."""
        marks = [(f"pca_mark-{self.token}", index) for index in range(len(self.marked) if watched() else 0)]
        for mark, key in zip(marks, self.marked, strict=False):
            self.layer[mark] = Node(mark, _mark, TaskRef(key))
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
