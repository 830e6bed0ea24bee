"""What was done to the data on its way to the analysis."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

MOST_NAMES = 100


@dataclass(frozen=True)
class Change:
    """For example Change("dropped", 2, "columns", "constant", ("year", "site")). `names` holds the first 100."""

    action: str
    count: int
    what: str
    reason: str
    names: tuple[str, ...] = ()

    @classmethod
    def of(cls, action: str, count: int, what: str, reason: str, names: Iterable[Any] = ()) -> "Change":
        return cls(action, int(count), what, reason, tuple(map(str, islice(names, MOST_NAMES))))

    @classmethod
    def naming(cls, action: str, names: Collection[Any], what: str, reason: str) -> "Change":
        return cls.of(action, len(names), what, reason, names)

    def __str__(self) -> str:
        what = self.what.removesuffix("s") if self.count == 1 else self.what
        text = f"{self.action.capitalize()} {self.count:,} {what}: {self.reason}"
        shown = self.names[:5]
        return f"{text} ({', '.join(shown)}{', ...' * (self.count > len(shown))})" if shown else text


def recorded(*changes: Change) -> tuple[Change, ...]:
    """Those that changed anything."""
    return tuple(change for change in changes if change.count)


def merged(changes: Iterable[Change]) -> tuple[Change, ...]:
    """One change for each kind, where several batches or files had their own."""
    kinds: dict[tuple[str, str, str], list[Change]] = defaultdict(list)
    for change in changes:
        kinds[change.action, change.what, change.reason].append(change)
    return tuple(
        Change.of(action, sum(part.count for part in parts), what, reason, chain(*(part.names for part in parts)))
        for (action, what, reason), parts in kinds.items()
    )
