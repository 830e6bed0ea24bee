"""One thread pool for the whole library, with BLAS held to its share of the cores meanwhile."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

from eigenaxis.errors import InputError
from eigenaxis.runtime.progress import track

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_THREADS = 1024

_requested: ContextVar[int | None] = ContextVar("threads", default=None)


class _Shared:
    """The pool and BLAS's thread setting. Both belong to the process, so concurrent fits share them."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="eigenaxis")
        self.lock = threading.RLock()
        self.limits: list[int] = []
        self.original: list[tuple[Any, int]] = []
        self._libraries: list[Any] = []
        self._modules_seen = 0

    def libraries(self) -> list[Any]:
        # Scanning for BLAS libraries takes milliseconds, and only an import can bring a new one.
        if self._modules_seen != len(sys.modules):
            import numpy  # noqa: F401
            from threadpoolctl import ThreadpoolController

            self._libraries = ThreadpoolController().select(user_api="blas").lib_controllers
            self._modules_seen = len(sys.modules)
        return self._libraries

    def settings(self) -> list[tuple[Any, int]]:
        """Each BLAS library with the thread count that the user gave it."""
        return self.original if self.limits else [(blas, blas.num_threads) for blas in self.libraries()]

    def apply(self) -> None:
        for blas, count in self.original:
            blas.set_num_threads(min(self.limits, default=count))


_shared = _Shared()


def _reset_after_fork() -> None:
    global _shared
    if _shared.limits:
        _shared.limits.clear()
        _shared.apply()
    _shared = _Shared()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)


@contextmanager
def blas_threads(count: int) -> Iterator[None]:
    """Hold BLAS to `count` threads. The last holder to leave restores the user's setting."""
    shared = _shared
    with shared.lock:
        shared.original = shared.settings()
        shared.limits.append(count)
        if shared.limits.count(count) == 1:
            shared.apply()
    try:
        yield
    finally:
        with shared.lock:
            if count in shared.limits:
                shared.limits.remove(count)
                if count not in shared.limits:
                    shared.apply()


def brief_blas_work(seconds: float) -> AbstractContextManager[None]:
    """Keep work of about that length on one BLAS thread, if it is short.

    BLAS's threads gain little on it, and then spin for some 25 ms on the cores that the next pass needs.
    """
    return blas_threads(1) if seconds < 0.03 else nullcontext()


def thread_count() -> int:
    """Threads to use: those asked for, else as many as BLAS may use, which honours OMP_NUM_THREADS and joblib."""
    if requested := _requested.get():
        return requested
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with _shared.lock:
        return min([cores, *(count for _, count in _shared.settings())])


@contextmanager
def threads(count: int | None) -> Iterator[None]:
    """Run the enclosed work on `count` threads; None leaves the default."""
    if count is None:
        yield
        return
    if not 1 <= count <= MAX_THREADS:
        raise InputError(f"threads is {count}. Give a number from 1 to {MAX_THREADS}.")
    token = _requested.set(count)
    try:
        with blas_threads(count):
            yield
    finally:
        _requested.reset(token)


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int | None = None
) -> Iterator[Result]:
    """Map on the pool and yield in order, so that sums of the results are reproducible.

    At most `workers` calls run at once, and one more result waits. Cores that the workers leave go to BLAS.
    """
    total = thread_count()
    workers = total if workers is None else max(1, min(workers, total))
    if workers == 1:
        yield from map(function, items)
        return
    slots = threading.Semaphore(workers)

    def run(item: Item) -> Result:
        _requested.set(1)  # A nested map runs inline.
        with slots:
            return function(item)

    pending: deque[Future[Result]] = deque()
    with blas_threads(total // workers):
        try:
            if isinstance(items, list) and 0 < len(items) <= workers:
                # Waking a thread takes as long as a small task, so this one takes the first item itself.
                pending.extend(_shared.pool.submit(copy_context().run, run, item) for item in items[1:])
                yield copy_context().run(run, items[0])
                items = ()
            for item in items:
                pending.append(_shared.pool.submit(copy_context().run, run, item))
                if len(pending) > workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            wait([future for future in pending if not future.cancel()])


def tracked_map(function: Callable[[Item], Result], items: Sequence[Item], step: str) -> Iterator[Result]:
    """`ordered_map`, with its progress reported as `step`."""
    return track(ordered_map(function, items, len(items)), step, len(items))
