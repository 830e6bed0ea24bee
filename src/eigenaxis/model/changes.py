"""What was done to the data on its way to the analysis."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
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

    def __str__(self) -> str:
        what = self.what.removesuffix("s") if self.count == 1 else self.what
        listed = ", ".join(self.names[:5]) + (", ..." if self.count > min(len(self.names), 5) else "")
        return f"{self.action.capitalize()} {self.count:,} {what}: {self.reason}" + (
            f" ({listed})" if self.names else ""
        )
