"""Counts and lists of names, as messages write them."""

from collections.abc import Collection, Sequence
from itertools import islice
from typing import Any


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Collection[Any], most: int = 8) -> str:
    """The first names in quotes, and how many follow."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(repr(str(name)) for name in islice(names, most)) + more


def elided(texts: Sequence[str], most: int) -> str:
    return ", ".join(texts[:most]) + ", ..." * (len(texts) > most)
