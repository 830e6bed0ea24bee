"""The map from stored values to analysed values."""

from dataclasses import dataclass, replace

import numpy as np

from eigenaxis.runtime.arrays import EPS, FLOAT32, Array, DType

ROWS, COLUMNS = 0, 1


@dataclass(frozen=True, slots=True)
class Affine:
    """A = diag(rows)·(X·unit − shift − rest)·diag(scale), with products taken in `precision`.

    Each vector is float64, or None where it would change nothing.

    unit:   a power of two for each column, which brings extreme magnitudes into range.
    shift:  the mean, rounded to `precision`, so that subtracting it from nearby values is exact.
    rest:   what that rounding left of the mean.
    rows:   square roots of the row weights.
    offset: marks the columns whose mean dwarfs their spread. These must be shifted before any product.
    """

    precision: DType
    unit: Array | None = None
    shift: Array | None = None
    rest: Array | None = None
    scale: Array | None = None
    rows: Array | None = None
    offset: Array | None = None

    def cut(self, axis: int, index: slice | Array) -> "Affine":
        """The map for some of the rows, or some of the columns."""
        if axis == ROWS:
            return self if self.rows is None else replace(self, rows=self.rows[index])
        unit, shift, rest, scale, offset = (
            None if vector is None else vector[index]
            for vector in (self.unit, self.shift, self.rest, self.scale, self.offset)
        )
        return Affine(self.precision, unit, shift, rest, scale, self.rows, offset)

    def rounded(self, precision: DType, deviations: Array) -> "Affine":
        """The same map for products in `precision`, on columns with these standard `deviations`."""
        if self.shift is None:
            return replace(self, precision=precision)
        rest = 0.0 if self.rest is None else self.rest
        shift = (self.shift + rest).astype(precision).astype(np.float64, copy=False)
        left = (self.shift - shift) + rest
        # Skipping a remainder at the level of the products' own rounding saves a sweep of every tile.
        needed = np.count_nonzero(np.abs(left) > (64 if precision == FLOAT32 else 2) * EPS[precision] * deviations)
        return Affine(precision, self.unit, shift, left if needed else None, self.scale, self.rows, self.offset)

    def factors(self, axis: int) -> Array | None:
        """What multiplies each row, or each column."""
        return self.rows if axis == ROWS else self.scale

    @property
    def mean(self) -> Array | None:
        return self.shift if self.shift is None or self.rest is None else self.shift + self.rest


def weighted(factors: Array | None, thin: Array, precision: DType) -> Array:
    """diag(factors)·thin, in `precision`."""
    return (thin if factors is None else thin * factors[:, None]).astype(precision, order="C", copy=False)
