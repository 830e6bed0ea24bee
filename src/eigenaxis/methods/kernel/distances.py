"""Tiles of the kernels that fall with distance: RBF and Laplacian."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from eigenaxis.matrices.places import HOST
from eigenaxis.methods.kernel.definition import row_sizes
from eigenaxis.methods.kernel.tiles import Points, ProductTiles, Tiles
from eigenaxis.runtime.arrays import FLOAT64, Array

# exp(−60) is nothing beside 1, and far enough from the subnormal numbers, which are slow.
LEAST_EXPONENT = -60.0
# ‖x‖² + ‖y‖² − 2x·y errs by eps·‖x‖². Beyond this γ‖x‖², differences are summed directly.
EXPANSION_LIMIT = 1e4
# A job of fewer terms than this is done before Numba's loops would have loaded.
LEAST_COMPILED = 2**26
# For such a job, sparse rows of up to this many values in all are made dense.
MOST_UNPACKED = 2**19


class _Stationary(Tiles):
    """exp(−γ·Σ|x − y|^power), less 1 when anchored."""

    power: int

    def diagonal(self, rows: Any) -> Array:
        return np.full(rows.shape[0], 0.0 if self.kernel.anchored else 1.0)

    def _differences(self, left: Points, right: Points, out: Any) -> None:
        squared, width = self.power == 2, left.rows.shape[1]
        fits_dense = left.rest is None or (len(left) + len(right)) * width < MOST_UNPACKED
        if self.pairs * width < LEAST_COMPILED and fits_dense and self.place is HOST:
            from scipy.spatial.distance import cdist

            sides = [
                side.values if side.rest is None else np.hstack([side.values, side.rest.toarray()])
                for side in (left, right)
            ]
            np.multiply(cdist(*sides, "sqeuclidean" if squared else "cityblock"), -self.kernel.gamma, out=out)
            return
        from eigenaxis.methods.kernel.differences import dense_differences, sparse_differences

        if self.place is HOST:
            dense_differences(left.values, np.ascontiguousarray(right.values.T), squared, out)
        else:
            distances = self.xp.cdist(left.values, right.values, self.power, "donot_use_mm_for_euclid_dist")
            out[...] = distances**self.power
        if left.rest is not None:
            sums = np.empty((len(left), len(right)))
            sides = [(rest.indptr.astype(int), rest.indices.astype(int), rest.data) for rest in (left.rest, right.rest)]
            sparse_differences(*sides, squared, sums)
            out += self.place.put(sums, self.precision)
        out *= -self.kernel.gamma

    def _unscaled(self, rows: Any) -> Points:
        dense, rest = self.kernel.split(rows)
        reach = self.kernel.gamma * float(row_sizes(dense, rest, self.power).max())
        if self.precision == FLOAT64:  # Differences of the stored values are exact where those of shifted ones are not.
            dense, _ = self.kernel.split(rows, shifted=False)
        return Points(rows, self.place.put(dense, self.precision), rest, reach)

    def _exponentiate(self, out: Any, depth: float) -> None:
        if depth > -LEAST_EXPONENT:
            self.xp.clip(out, LEAST_EXPONENT, 0.0, out=out)
        (self.xp.expm1 if self.kernel.anchored else self.xp.exp)(out, out=out)


class Laplacian(_Stationary):
    power = 1

    def points(self, rows: Any) -> Points:
        return self._unscaled(rows)

    def fill(self, left: Points, right: Points, out: Any) -> None:
        self._differences(left, right, out)
        self._exponentiate(out, left.reach + right.reach)


class Gaussian(_Stationary, ProductTiles):
    power = 2

    def _scaling(self, sizes: Array, along: Callable[[], Array]) -> tuple[float, Array, float]:
        gamma = self.kernel.gamma
        return math.sqrt(2 * gamma), -gamma * sizes, gamma * float(sizes.max())

    def fill(self, left: Points, right: Points, out: Any) -> None:
        if min(left.reach, right.reach) <= EXPANSION_LIMIT and math.isfinite(left.reach + right.reach):
            self._multiply(left, right, out)
        else:
            self._differences(self._unscaled(left.rows), self._unscaled(right.rows), out)
        self._exponentiate(out, 2 * (left.reach + right.reach))

    def rounding_growth(self, points: Points) -> float:
        return 1 + min(float(-points.own.mean()), EXPANSION_LIMIT)
