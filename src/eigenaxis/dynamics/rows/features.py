"""What turns a whole frame into a row: superposed coordinates, or the cosines and sines of torsions.

Both name atoms by their position in the selection. `places` says where each of those is in the frames that were read.
"""

from dataclasses import dataclass

import numpy as np

from eigenaxis.runtime.arrays import Array


@dataclass(frozen=True)
class Superposition:
    """The `analysed` atoms, once the `fitted` ones have been laid on the `reference` with these `weights`."""

    analysed: Array
    fitted: Array
    reference: Array
    weights: Array

    def __post_init__(self) -> None:
        if self.reference.shape != (len(self.fitted), 3) or self.weights.shape != self.fitted.shape:
            raise ValueError("the reference does not match the fitted atoms")

    @property
    def used(self) -> Array:
        return np.append(self.analysed, self.fitted)

    @property
    def width(self) -> int:
        return 3 * len(self.analysed)

    @property
    def freedom(self) -> int:
        """The fit makes three sums of the fitted atoms' positions constant, and three of their angular momenta zero."""
        return self.width - 6 * bool(np.isin(self.fitted, self.analysed).all())

    def fill(self, frames: Array, places: Array, out: Array) -> None:
        from eigenaxis.dynamics.rows import kernels

        weights = self.weights / self.weights.sum()
        centre = weights @ self.reference
        target = np.column_stack([weights[:, None] * (self.reference - centre), weights])
        fitted, analysed = (places[atoms].astype(np.uint32) for atoms in (self.fitted, self.analysed))
        kernels.superpose(frames, fitted, target, centre, analysed, out.reshape(len(frames), len(analysed), 3))


@dataclass(frozen=True)
class Torsions:
    """The cosine and then the sine of the torsion of each row of four atoms, with IUPAC's sign."""

    quadruples: Array

    def __post_init__(self) -> None:
        if self.quadruples.shape[1:] != (4,):
            raise ValueError("a torsion does not have four atoms")

    @property
    def used(self) -> Array:
        return self.quadruples

    @property
    def width(self) -> int:
        return 2 * len(self.quadruples)

    @property
    def freedom(self) -> int:
        return self.width

    def fill(self, frames: Array, places: Array, out: Array) -> None:
        from eigenaxis.dynamics.rows import kernels

        kernels.torsions(frames, places[self.quadruples].astype(np.uint32), out.reshape(len(frames), -1, 2))


Features = Superposition | Torsions
