"""Progress of long work. The library reports it; the command, on a terminal, shows it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count
from typing import TypeVar

Item = TypeVar("Item")
Listener = Callable[[str, int, int], None]

_listener: ContextVar[Listener | None] = ContextVar("progress", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Call listener(step, done, total) as the enclosed work advances."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def watched() -> bool:
    return _listener.get() is not None


def report(step: str, done: int, total: int) -> None:
    if listener := _listener.get():
        listener(step, done, total)


def track(items: Iterable[Item], step: str, total: int) -> Iterator[Item]:
    """Yield the items, and report each as done."""
    counter = count(1)

    def counted(item: Item) -> Item:
        report(step, next(counter), total)
        return item

    # Unlike a generator, this holds no item while the next is made.
    return map(counted, items)
