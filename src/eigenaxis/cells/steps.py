"""What is done to each stored count: normalising, the logarithm and clipping."""

from dataclasses import dataclass

import numpy as np

from eigenaxis.cells.counts import kernels
from eigenaxis.cells.counts.slab import Slab, starts_of
from eigenaxis.cells.counts.stores import Counts
from eigenaxis.runtime.arrays import FLOAT32, Array, DType


@dataclass(frozen=True)
class Scaling:
    """The mean and standard deviation of each gene's logged values, before clipping at ±`max_value` deviations."""

    mean: Array
    deviation: Array
    max_value: float | None

    def __post_init__(self) -> None:
        if self.mean.shape != self.deviation.shape:
            raise ValueError("the genes' means and deviations differ in number")

    def bounds(self) -> tuple[Array, Array]:
        reach = np.inf if self.max_value is None else self.max_value * self.deviation
        return np.maximum(self.mean - reach, 0).astype(np.float32), (self.mean + reach).astype(np.float32)


@dataclass(frozen=True)
class Steps:
    """What is done to each stored value.

    slots:   the column of each stored gene, or −1.
    kept:    marks the cells to use.
    factors: what multiplies each cell's values.
    logged:  whether the values are logarithms already.
    gain:    what multiplies the logarithms, to change their base.
    scaling: gives each column's limits for clipping.
    """

    slots: Array
    width: int
    kept: Array
    factors: Array
    logged: bool
    gain: float = 1.0
    scaling: Scaling | None = None

    @property
    def index_type(self) -> DType:
        return np.dtype(np.uint16 if self.width <= 2**16 else np.int32)

    def read(self, counts: Counts, span: slice, most: int) -> Slab:
        """The kept cells among these, prepared a cache's worth at a time. `most` bounds their entries."""
        genes, values = np.empty(most + 1, self.index_type), np.empty(most + 1, FLOAT32)
        factors = np.where(self.kept[span], self.factors[span], -1).astype(FLOAT32)
        lengths, filled, bounds = [], 0, self.scaling and self.scaling.bounds()
        for piece, slab in counts.pieces(span):
            own = factors[piece.start - span.start : piece.stop - span.start]
            found = kernels.select(
                slab.starts, slab.genes, slab.values, self.slots, own, genes[filled:], values[filled:]
            )
            new = slice(filled, filled := filled + int(found.sum()))
            lengths.append(found[own >= 0])
            if not self.logged:
                np.log1p(values[new], out=values[new])
            if self.gain != 1:
                values[new] *= self.gain
            if bounds:
                kernels.clip(genes[new], values[new], *bounds)
        return Slab(starts_of(np.concatenate(lengths)), genes[:filled], values[:filled])
