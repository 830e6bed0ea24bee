"""Gene labels, and how those of two data sets are matched."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from eigenaxis.runtime.arrays import Array

_VERSIONED = re.compile(r"^(ENS[A-Z]*\d+)\.\d+$")


@dataclass(frozen=True)
class Genes:
    """`labels` are unique, and name the genes in results. Where the input has no IDs or symbols, they stand in."""

    labels: Array
    ids: Array
    symbols: Array

    def __post_init__(self) -> None:
        if not (self.labels.ndim == 1 and self.labels.shape == self.ids.shape == self.symbols.shape):
            raise ValueError("the gene labels, IDs and symbols differ in number")

    @classmethod
    def of(
        cls, names: Iterable[Any], ids: Iterable[Any] | None = None, symbols: Iterable[Any] | None = None
    ) -> "Genes":
        labels = made_unique(texts(names))
        return cls(labels, *(labels if other is None else texts(other) for other in (ids, symbols)))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: Array) -> "Genes":
        return Genes(self.labels[index], self.ids[index], self.symbols[index])

    def find(self, others: "Genes") -> Array:
        """The position here of each of the others, or −1: by ID, else by label, else by symbol.

        A bare number may be a row's and not a gene's, so it does not match two genes whose symbols differ.
        """
        if all(map(np.array_equal, vars(self).values(), vars(others).values())):
            return np.arange(len(self), dtype=np.int32)
        found, free = np.full(len(others), -1, np.int32), np.ones(len(self), bool)
        for own, theirs in zip(self._keys(), others._keys(), strict=True):
            waiting = (found < 0).tolist()
            shared = [name for name, position in theirs.items() if waiting[position] and name in own]
            places, positions = (np.fromiter(map(side.get, shared), np.intp) for side in (own, theirs))
            matched = free[places]
            for pair in np.flatnonzero(matched & (self.symbols[places] != others.symbols[positions])):
                symbols = self.symbols[places[pair]], others.symbols[positions[pair]]
                matched[pair] = not shared[pair].isdigit() or shared[pair] in symbols
            found[positions[matched]], free[places[matched]] = places[matched], False
            if found.min(initial=0) >= 0 or not free.any():
                break
        return found

    def _keys(self) -> Iterator[dict[str, int]]:
        """For each way of naming genes, the position of those names that only one gene has."""
        ids = self.ids.tolist()
        unversioned = (_VERSIONED.sub(r"\1", name) if "." in name else name for name in ids)
        for names in map(list, (ids, unversioned, self.labels, self.symbols)):
            places = dict(zip(names, range(len(names)), strict=True))
            if len(places) < len(names):
                places = {name: places[name] for name, copies in Counter(names).items() if copies == 1}
            yield places

    @classmethod
    def union(cls, parts: Iterable["Genes"]) -> "Genes":
        rows = dict.fromkeys(row for part in parts for row in zip(part.labels, part.ids, part.symbols, strict=True))
        return cls(*np.array(list(rows), object).reshape(-1, 3).T)


def texts(items: Iterable[Any]) -> Array:
    """Labels of any type as an array of str objects."""
    listed = items.tolist() if hasattr(items, "tolist") else list(items)
    decoded = [item.decode(errors="replace") if isinstance(item, bytes) else str(item) for item in listed]
    return np.array(decoded, object)


def made_unique(names: Array) -> Array:
    """Later copies of a name get -1, -2, ..., as in anndata."""
    taken = set(names.tolist())
    if len(taken) == len(names):
        return names
    unique = names.copy()
    copies: dict[str, int] = {}
    for position, name in enumerate(names):
        if name in copies:
            while unique[position] in taken:
                copies[name] += 1
                unique[position] = f"{name}-{copies[name]}"
            taken.add(unique[position])
        else:
            copies[name] = 0
    return unique
