"""The Gaussian model of probabilistic PCA (Tipping and Bishop, 1999), from an estimator's attributes."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from eigenaxis.estimators.base import validated
from eigenaxis.matrices.affine import ROWS, Affine
from eigenaxis.matrices.inputs import as_matrix
from eigenaxis.runtime.arrays import FLOAT64, Array


class GaussianModel:
    """Variance λⱼ along each component, and `noise_variance_` in every other direction.

    Whitening changes the scores and not the data, so it has no part in this model.
    """

    components_: Array
    explained_variance_: Array
    mean_: Array
    noise_variance_: float

    def get_covariance(self) -> Array:
        """The model's covariance matrix, shape (p, p)."""
        axes, variances = self._axes_and_variances()
        return _spectral(axes, variances, self.noise_variance_).astype(self.components_.dtype, copy=False)

    def get_precision(self) -> Array:
        """The inverse of `get_covariance`."""
        axes, variances = self._axes_and_variances(invertible=True)
        outside = 1 / self.noise_variance_ if len(variances) < len(axes) else 0.0
        return _spectral(axes, 1 / variances, outside).astype(self.components_.dtype, copy=False)

    def score_samples(self, X: Any) -> Array:
        """The log-likelihood of each row. No p x p matrix is formed."""
        check_is_fitted(self)
        matrix = as_matrix(validated(self, X, reset=False))
        axes, variances = self._axes_and_variances(invertible=True)
        mean, noise = np.asarray(self.mean_, np.float64), self.noise_variance_
        centring, others = (
            Affine(FLOAT64, shift=mean, offset=mean**2 > 16 * variances.max(initial=noise)),
            len(axes) - len(variances),
        )

        def distances(block: Any, span: slice) -> Array:
            squares = np.square(block.times(centring, axes)) @ (1 / variances)
            return squares + block.distances(centring, axes) / noise if others else squares

        with np.errstate(invalid="ignore"):
            squares = np.concatenate(list(matrix.map(ROWS, distances, "Likelihood")))
        if not np.isfinite(squares).all():
            matrix.refuse_nonfinite()
        log_determinant = np.log(variances).sum() + (others * np.log(noise) if others else 0.0)
        return -0.5 * (squares + log_determinant + len(axes) * np.log(2 * np.pi))

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log-likelihood of the rows."""
        return float(self.score_samples(X).mean())

    def _axes_and_variances(self, invertible: bool = False) -> tuple[Array, Array]:
        check_is_fitted(self)
        axes = self.components_.T.astype(np.float64)
        variances = np.maximum(self.explained_variance_, self.noise_variance_)
        if invertible and not (variances.all() and (self.noise_variance_ or len(variances) == len(axes))):
            raise np.linalg.LinAlgError(
                "The fitted covariance is singular, so the data has no density. Set n_components below the data's rank."
            )
        return axes, variances


def _spectral(axes: Array, along: Array, elsewhere: float) -> Array:
    matrix = axes * (along - elsewhere) @ axes.T
    matrix[np.diag_indices_from(matrix)] += elsewhere
    return matrix
