"""What a fit found, without the data or the scores."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.affine import Affine
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.runtime.arrays import FLOAT64, Array, DType, float_type


@dataclass(frozen=True)
class Accuracy:
    """The evidence for a result.

    solver:         the solver whose answer this is.
    precision:      the dtype of its products.
    passes:         readings of the data, over all attempts and with the scores.
    attempts:       every route taken, in order.
    tolerance:      the relative error of each variance that was asked for.
    variance_error: the estimated relative error of each variance, shape (k,).
    residual:       the estimated ‖Sv − λv‖/λ of each axis, shape (k,).
    tied:           marks variances too close to a neighbour's to fix an axis; only their subspace is determined.
    """

    solver: str
    precision: str
    passes: int
    attempts: tuple[str, ...]
    tolerance: float
    variance_error: Array
    residual: Array
    tied: Array


@dataclass(frozen=True)
class Spectrum:
    """All that is known of the eigenvalues, each as a share of the total variance.

    shares:             the leading eigenvalues. There may be more of them than components, and all if they came free.
    following:          an estimate of the next one, from above.
    rest:               the sum of all the others.
    rest_squares:       the sum of their squares, exact or estimated.
    rest_squares_error: the standard error of that estimate.
    n_rows:             rows of positive weight.
    effective_rows:     (Σw)²/Σw² of the row weights, which sets the width of the noise.
    n_columns:          columns that vary.
    rank:               a bound on the number of non-zero eigenvalues.
    exact:              as accurate as a float64 SVD, so that small eigenvalues keep their digits.
    """

    shares: Array
    following: float
    rest: float
    rest_squares: float
    rest_squares_error: float
    n_rows: int
    effective_rows: float
    n_columns: int
    rank: int
    exact: bool = False


@dataclass(frozen=True)
class Decomposition:
    """A = U·Σ·Vᵀ + residual, where A = (X − mean) / scale · column_weights.

    axes:          V, shape (p, k), in the precision that the fit needed.
    dtype:         the dtype of loadings and scores.
    column_norms:  the norm of each column of A.
    total_norm:    ‖A‖, and `residual_norm` the norm of what the components leave. Norms overflow later than squares.
    affine, gain:  the map from X to gain·A, in the form that blocks take.
    """

    singular_values: Array
    axes: Array
    dtype: DType
    mean: Array
    scale: Array
    column_weights: Array | None
    column_norms: Array
    total_norm: float
    residual_norm: float
    centered: bool
    scaled: bool
    affine: Affine
    gain: float
    spectrum: Spectrum
    accuracy: Accuracy

    def check_loaded(self) -> None:
        """Raise ValueError unless the parts fit together, since compiled kernels trust their shapes."""
        columns, count = self.axes.shape
        affine, accuracy = self.affine, self.accuracy
        by_column = [self.mean, self.scale, self.column_weights, self.column_norms]
        by_column += [affine.unit, affine.shift, affine.rest, affine.scale, affine.offset]
        by_component = [self.singular_values, accuracy.variance_error, accuracy.residual, accuracy.tied]
        for length, vectors in ((columns, by_column), (count, by_component)):
            if any(
                vector is not None and (vector.shape != (length,) or vector.dtype.kind not in "fb")
                for vector in vectors
            ):
                raise ValueError(f"a vector does not hold the {length} numbers that it should")
        if (
            self.axes.dtype.kind != "f"
            or not np.isfinite(self.axes).all()
            or affine.rows is not None
            or self.n_rows < 2
        ):
            raise ValueError("its components are not those of a fit")

    @property
    def n_rows(self) -> int:
        return self.spectrum.n_rows

    @property
    def n_columns(self) -> int:
        return self.axes.shape[0]

    @property
    def n_components(self) -> int:
        return self.axes.shape[1]

    @cached_property
    def loadings(self) -> Array:
        return self.axes.astype(self.dtype, copy=False)

    @property
    def deviations(self) -> Array:
        """The standard deviation of each component."""
        return self.singular_values / np.sqrt(self.n_rows - 1)

    @property
    def variance(self) -> Array:
        return self.deviations**2

    @property
    def variance_ratio(self) -> Array:
        return (self.singular_values / (self.total_norm or 1.0)) ** 2

    @property
    def total_variance(self) -> float:
        return self.total_norm / (self.n_rows - 1) * self.total_norm

    @property
    def units(self) -> Array:
        """What one unit of each column of A is in the input's; 0 for a column of weight zero."""
        if (weights := self.column_weights) is None:
            return self.scale
        return np.divide(self.scale, weights, out=np.zeros(len(weights)), where=weights != 0)

    def map_for(self, matrix: Matrix) -> Affine:
        """The fitted map for new rows, in a precision that suits both them and the fit."""
        if matrix.shape[1] != self.n_columns:
            raise InputError(
                f"The data has {matrix.shape[1]} columns, but the fit had {self.n_columns}. "
                "Give the same columns, in the same order."
            )
        return self.affine if float_type(matrix.dtype) != FLOAT64 else replace(self.affine, precision=FLOAT64)

    def transform(self, matrix: Matrix, whiten: bool = False) -> Any:
        """Scores of new rows, shape (m, k), held where the matrix is. Null components score 0."""
        affine = self.map_for(matrix)
        real = self.singular_values > 0
        factors = real.astype(np.float64)
        if whiten:
            factors[real] = 1 / (self.deviations[real] * self.gain)
        with np.errstate(all="ignore"):
            scores = scaled_scores(matrix, affine, self.axes, factors)
            if self.gain != 1 and not whiten:
                scores = matrix.rotate(scores, np.eye(self.n_components) / self.gain)
            matrix.check_scores(scores)
        return scores

    def inverse_transform(self, scores: Array, whiten: bool = False) -> Array:
        """Rows in the input's units, from their scores. A column of weight zero comes back as its mean."""
        if scores.ndim != 2 or scores.shape[1] != self.n_components:
            raise InputError(
                f"The scores have shape {scores.shape}. Give a matrix with one column for each of the "
                f"{self.n_components} components."
            )
        back = self.axes.T * self.units
        if whiten:
            back *= self.deviations[:, None]
        dtype = float_type(scores.dtype)
        rows = scores.astype(dtype, copy=False) @ back.astype(dtype, copy=False)
        rows += self.mean.astype(dtype)
        return rows


def scaled_scores(matrix: Matrix, affine: Affine, axes: Array, factors: Array) -> Any:
    """Scores with each column multiplied by its factor, which is applied to the smaller of the axes and the scores."""
    if not np.count_nonzero(factors != 1):
        return matrix.project(affine, axes)[0]
    if matrix.shape[0] >= len(axes):
        return matrix.project(affine, axes * factors)[0]
    return matrix.rotate(matrix.project(affine, axes)[0], np.diag(factors.astype(np.float64)))
