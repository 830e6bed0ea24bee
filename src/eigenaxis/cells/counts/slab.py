"""Some whole cells, compressed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from eigenaxis.cells.counts import kernels
from eigenaxis.runtime.arrays import Array


@dataclass(frozen=True, slots=True)
class Slab:
    """Cell i holds values[starts[i]:starts[i + 1]] at those `genes`.

    `starts` is int64 and begins at 0, `genes` is int32 as read and `values` float32, so few kernels are compiled.
    The arrays may be views of the user's own.
    """

    starts: Array
    genes: Array
    values: Array

    @classmethod
    def of(cls, starts: Array, genes: Array, values: Array) -> "Slab":
        with np.errstate(over="ignore"):  # What overflows is then refused as infinite.
            values = np.ascontiguousarray(values, np.float32)
        return cls(starts.astype(np.int64) - int(starts[0]), np.ascontiguousarray(genes, np.int32), values)

    @classmethod
    def stacked(cls, slabs: Sequence["Slab"]) -> "Slab":
        if len(slabs) == 1:
            return slabs[0]
        starts = starts_of(np.concatenate([slab.lengths for slab in slabs]))
        return cls(starts, np.concatenate([s.genes for s in slabs]), np.concatenate([s.values for s in slabs]))

    @property
    def lengths(self) -> Array:
        return np.diff(self.starts)

    def with_values(self, values: Array) -> "Slab":
        return Slab(self.starts, self.genes, values)

    def select(self, slots: Array) -> "Slab":
        """A copy with gene j renumbered as slots[j], or left out where that is negative."""
        genes, values = np.empty_like(self.genes), np.empty_like(self.values)
        ones = np.ones(len(self.starts) - 1, np.float32)
        starts = starts_of(kernels.select(self.starts, self.genes, self.values, slots, ones, genes, values))
        return Slab(starts, genes[: starts[-1]], values[: starts[-1]])

    def add_to(self, sums: Array, factors: Array | None = None, groups: Array | None = None) -> None:
        """sums[group, gene] += y and y², for y = factor·x, with a factor and a group for each cell."""
        cells = len(self.starts) - 1
        factors = np.ones(cells) if factors is None else factors
        groups = np.zeros(cells, np.int64) if groups is None else groups
        kernels.gene_sums(self.starts, self.genes, self.values, factors, groups, sums)

    def to_scipy(self, width: int) -> Any:
        from scipy import sparse

        return sparse.csr_array((self.values, self.genes, self.starts.astype(np.int32)), (len(self.starts) - 1, width))


def starts_of(lengths: Array) -> Array:
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def slots_of(chosen: Array) -> Array:
    """Numbers the marked genes from 0, and the others −1."""
    return np.where(chosen, np.cumsum(chosen) - 1, -1).astype(np.int32)
