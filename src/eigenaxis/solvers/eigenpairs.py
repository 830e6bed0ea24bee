"""What a solver is asked for, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from eigenaxis.matrices.devices import to_host
from eigenaxis.runtime.arrays import EPS, EPS64, FLOAT32, Array, DType


@dataclass(frozen=True, slots=True)
class Tolerance:
    """Bounds on the relative error of each variance and the relative residual of each axis."""

    variance: float

    @classmethod
    def default(cls, dtype: DType) -> "Tolerance":
        return cls(1e-4 if dtype == FLOAT32 else 1e-9)

    @property
    def residual(self) -> float:
        """1e-3 at a variance error of 1e-4, 1e-6 at 1e-9, and the same power law elsewhere."""
        return 1e-3 * (self.variance / 1e-4) ** 0.6

    def met(self, values: Array, residuals: Array, following: float, floor: float) -> Array:
        """Marks the Ritz pairs within half the tolerance, or at the `floor` that rounding sets."""
        sizes = np.abs(values) / 2
        accurate = value_errors(values, residuals, following) <= self.variance * sizes
        return (accurate & (residuals <= self.residual * sizes)) | (residuals <= floor)


@dataclass(slots=True)
class Eigenpairs:
    """Leading eigenpairs of a symmetric operator, largest first.

    values:       at least as many as there are vectors; the whole spectrum if it came free.
    vectors:      orthonormal columns.
    residuals:    ‖Sv − λv‖ that iteration left, one a vector.
    following:    an estimate of the first eigenvalue after `values`.
    rounding:     the absolute error that rounding may have put into each value.
    rest_squares: Σλ² over the eigenvalues after `values`, with its standard error.
    exact:        as accurate as a float64 SVD, so that nothing is left to check.
    lowest:       the smallest Ritz value seen. A negative one shows that the operator is not definite.
    leading:      gives any number of leading vectors, where the work done so far makes them cheap.
    """

    values: Array
    vectors: Array
    residuals: Array
    following: float = 0.0
    rounding: float = 0.0
    rest_squares: tuple[float, float] = (0.0, 0.0)
    exact: bool = False
    lowest: float = 0.0
    leading: Callable[[int], Array] | None = None

    def with_vectors(self, count: int) -> "Eigenpairs | None":
        """These pairs with at least `count` vectors, unless that takes a new solve."""
        if count <= self.vectors.shape[1]:
            return self
        return replace(self, vectors=self.leading(count), residuals=np.zeros(count)) if self.leading else None

    def after(self, count: int) -> float:
        """The eigenvalue that follows the first `count`."""
        return float(self.values[count]) if count < len(self.values) else self.following


def value_errors(values: Array, residuals: Array, following: float) -> Array:
    """Errors of Ritz values: the residual at most, and residual²/gap where the rest of the spectrum is apart."""
    return residuals * (residuals / np.maximum(np.maximum(values - following, residuals), 1e-300))


def product_rounding(precision: DType, largest_diagonal: float) -> float:
    """How far rounded products can move an eigenvalue of MᵀM.

    Entry (i, j) is off by a multiple of eps·√(SᵢᵢSⱼⱼ). The multiple allows for data of few distinct values,
    whose rounding errors do not cancel.
    """
    return 64 * EPS[precision] * largest_diagonal


def solver_rounding(largest_value: float) -> float:
    """How far a float64 eigensolver can move any eigenvalue."""
    return 16 * EPS64 * abs(largest_value)


def estimate_rest_squares(vectors: Array, probes: Array, images: Array, rest: float) -> tuple[float, float]:
    """Hutchinson's estimate of Σλ² beyond the `vectors`, from random unit `probes` and their `images` S·probes.

    Only the spread about the remaining eigenvalues' mean is estimated, since their sum `rest` is known exactly.
    """
    size, found = vectors.shape
    if size == found:
        return 0.0, 0.0
    mean = max(float(rest), 0.0) / (size - found)
    spread = images - mean * probes
    spread -= vectors @ (vectors.T @ spread)
    samples = size * to_host((spread * spread).sum(0))
    return float(samples.mean() + (size - found) * mean**2), float(samples.std(ddof=1) / np.sqrt(len(samples)))
