"""Loading the next slab while the last is worked on."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

Loaded = TypeVar("Loaded")


def read_ahead(load: Callable[[slice], Loaded], spans: Sequence[slice]) -> Iterator[tuple[Loaded, slice]]:
    """Yield (load(span), span) in order. One thread, which mostly waits, loads them one span ahead of the caller."""
    if len(spans) == 1:
        yield load(spans[0]), spans[0]
        return
    with ThreadPoolExecutor(1, thread_name_prefix="eigenaxis-reader") as reader:
        context = copy_context()
        pending = [reader.submit(context.run, load, spans[0])]
        for position, span in enumerate(spans, 1):
            pending += [reader.submit(context.run, load, later) for later in spans[position : position + 1]]
            yield pending.pop(0).result(), span
