"""Column means and centred sums of squares, and how those of two slabs combine."""

from dataclasses import dataclass

import numpy as np

from eigenaxis.runtime.arrays import FLOAT32, FLOAT64, Array, add_outer

# Sums of squares between these bounds are safe from underflow and overflow in all that follows.
SAFE_SQUARES = {FLOAT32: (2.0**-70, 2.0**100), FLOAT64: (2.0**-200, 2.0**200)}

# Stands for a sum of squares that underflowed, to tell it from a constant column's zero.
UNDERFLOW = 1e-300


@dataclass(slots=True)
class Moments:
    """The mean is shift + rest. Two terms hold it to the precision of the spread, however large the offset."""

    weight: float
    shift: Array
    rest: Array
    squares: Array
    gram: Array | None = None

    def merge(self, other: "Moments") -> "Moments":
        """Take in further rows, by the update of Chan, Golub and LeVeque."""
        if not (self.weight and other.weight):
            # Rows of weight zero add nothing, but a NaN among them must still be noticed.
            kept, ignored = (self, other) if self.weight else (other, self)
            kept.squares = kept.squares + 0 * ignored.squares
            return kept
        step = (other.shift - self.shift) + (other.rest - self.rest)
        share = other.weight / (self.weight + other.weight)
        pull = self.weight * share * step
        if self.gram is not None and other.gram is not None:
            self.gram += other.gram
            add_outer(self.gram, pull, step)
        self.squares = self.squares + other.squares + pull * step
        self.rest = self.rest + share * step
        self.weight += other.weight
        return self


def side_by_side(parts: list[Moments]) -> Moments:
    """The moments of column slabs, joined."""
    shift, rest, squares = (
        np.concatenate([getattr(part, name) for part in parts]) for name in ("shift", "rest", "squares")
    )
    return Moments(parts[0].weight, shift, rest, squares)


def offset_columns(moments: Moments) -> Array:
    """Marks the columns whose mean is over four standard deviations from zero.

    Centring any other column after a product, rather than before it, costs two bits at most.
    """
    return moments.weight * (moments.shift + moments.rest) ** 2 > 16 * moments.squares
