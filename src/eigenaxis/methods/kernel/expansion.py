"""Functions that are sums of kernel terms: the map from rows to scores, and the one back."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from eigenaxis.matrices.places import HOST, Place
from eigenaxis.methods.kernel.definition import Kernel
from eigenaxis.methods.kernel.families import tiles_for
from eigenaxis.methods.kernel.tiles import Points, Tiles, row_tasks
from eigenaxis.runtime.arrays import EPS, FLOAT32, Array, column_norms, float_type, spans_of

# A basis of up to this many values stays ready between calls.
MOST_KEPT = 2**25
# Shorter work than this gains less from float32 than it costs to see whether that is accurate enough.
LEAST_SINGLE_SECONDS = 0.01

Terms = list[tuple[Points, Any]]
"""The basis in tiles, each with its coefficients."""


@dataclass(frozen=True)
class Basis:
    """Rows as plain arrays, which a model file can hold: dense `values`, or the three arrays of the CSR form."""

    values: Array
    width: int
    columns: Array | None = None
    starts: Array | None = None

    @classmethod
    def of(cls, rows: Any) -> "Basis":
        if isinstance(rows, np.ndarray):
            return cls(rows, rows.shape[1])
        return cls(rows.data, rows.shape[1], rows.indices, rows.indptr)

    @cached_property
    def rows(self) -> Any:
        if self.starts is None:
            return self.values
        from scipy import sparse

        rows = sparse.csr_array((self.values, self.columns, self.starts), shape=(len(self.starts) - 1, self.width))
        rows.check_format()
        return rows


@dataclass(frozen=True)
class Expansion:
    """The function x ↦ k(x, basis)·coefficients + offset. A precomputed kernel has no basis."""

    kernel: Kernel
    basis: Basis | None
    coefficients: Array
    offset: Array

    def __post_init__(self) -> None:
        terms, outputs = self.coefficients.shape
        if self.offset.shape != (outputs,) or (self.basis and self.basis.rows.shape != (terms, self.basis.width)):
            raise ValueError("the points, coefficients and offset of a kernel expansion differ in size")
        if self.basis and self.kernel.name != "callable":
            columns = np.arange(self.basis.width)[slice(None) if self.kernel.filled is None else self.kernel.filled]
            if np.shape(self.kernel.shift) != columns.shape:  # type: ignore[arg-type]
                raise ValueError("the kernel was fitted to other columns")

    def at(self, place: Place, rows: Any) -> Array:
        """The values at some rows, in the rows' own float type."""
        length, (terms, outputs) = rows.shape[0], self.coefficients.shape
        values = np.empty((length, outputs), float_type(rows.dtype))
        if self.basis is None:
            for span in spans_of(length, 512):
                values[span] = rows[span] @ self.coefficients + self.offset
            return values
        tiles = tiles_for(self.kernel, place, length * terms)
        seconds = length * terms * (tiles.pair_seconds(rows) + 4e-11 * outputs)
        with np.errstate(all="ignore"):
            ready = self._kept if place is HOST and self.basis.values.size <= MOST_KEPT else self._terms(tiles)
            if (
                values.dtype == FLOAT32
                and seconds > LEAST_SINGLE_SECONDS
                and self._survives_float32(tiles, rows, ready)
            ):
                tiles = tiles_for(self.kernel, place, length * terms, FLOAT32)
                ready = self._terms(tiles)

        def fill(spans: list[slice]) -> None:
            for span in spans:
                left = tiles.points(rows[span])
                parts = [place.thin_product(tiles.between(left, right), thin) for right, thin in ready]
                np.add(place.get(sum(parts[1:], parts[0])) if parts else 0, self.offset, out=values[span])

        list(place.map(fill, row_tasks(length, seconds, place.tile_side), "Scores"))
        self.kernel.refuse_nonfinite(values)
        return values

    def _terms(self, tiles: Tiles) -> Terms:
        assert self.basis
        spans, rows = spans_of(len(self.coefficients), tiles.place.tile_side), self.basis.rows
        return [(tiles.points(rows[span]), tiles.place.put(self.coefficients[span], tiles.precision)) for span in spans]

    @cached_property
    def _kept(self) -> Terms:
        """Making the basis ready costs more than scoring a few rows does."""
        return self._terms(tiles_for(self.kernel, HOST, 0))

    def _survives_float32(self, tiles: Tiles, rows: Any, ready: Terms) -> bool:
        """Whether the terms' rounding, added up, is far below the spread of each output. Some of the rows show it."""
        place = tiles.place
        if self.kernel.name == "callable" or not place.exact_float32 or max(part.reach for part, _ in ready) > 30:
            return False
        left = tiles.points(rows[:: rows.shape[0] // 24 + 1])
        values, squares = np.zeros((2, len(left), len(self.offset)))
        for right, thin in ready:
            tile = tiles.between(left, right)
            values += place.get(tile @ thin)
            squares += place.get((tile * tile) @ (thin * thin))
        errors = EPS[FLOAT32] * tiles.rounding_growth(left) * np.sqrt(np.max(squares, axis=0))
        spread = column_norms(values - np.median(values, axis=0)) / np.sqrt(len(left))
        return bool((errors <= 1e-4 * spread).all()) and 1e-15 < float(place.get(abs(tile).max())) < 1e15

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_kept"}
