"""Independent component analysis with the parameters and attributes of scikit-learn's FastICA."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_array, check_is_fitted

from eigenaxis.api.labels import pandas_frame
from eigenaxis.errors import InputError
from eigenaxis.estimators.base import seed_from, validated
from eigenaxis.estimators.hosted import check_number, device_for, host_rows, returned
from eigenaxis.matrices.affine import Affine
from eigenaxis.matrices.devices import off_device
from eigenaxis.matrices.frames import is_pandas
from eigenaxis.matrices.inputs import Size, as_matrix
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.matrices.view import Preparation
from eigenaxis.methods.ica.fitting import Search, independent_components, ordered, separate
from eigenaxis.methods.ica.model import patterns, sources_of
from eigenaxis.methods.pca import decompose
from eigenaxis.model.decomposition import Decomposition
from eigenaxis.runtime.arrays import FLOAT64, Array, float_type
from eigenaxis.runtime.memory import parse_size
from eigenaxis.runtime.options import check_choice
from eigenaxis.solvers.eigenpairs import Tolerance


class ICA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Independent component analysis, as `sklearn.decomposition.FastICA`.

    Sources have unit variance. They are ordered by the variance that they add to the data, and each is signed so
    that the largest entry of its column of `mixing_` is positive.

    Parameters
    ----------
    n_components : a count, or None for as many as the rank of the data.
    algorithm : "picard" for maximum likelihood with each source's own density; "parallel" or "deflation" for FastICA.
        "auto" is "picard", or "parallel" if `fun` or `fun_args` is given or `whiten` is False.
    whiten : False says that the data is white already. Either of scikit-learn's other values gives unit variance.
    fun, fun_args : FastICA's contrast: "logcosh", "exp", "cube" (or "kurtosis"), or a function as in scikit-learn.
    max_iter, tol : when to stop. Running out of iterations gives a ConvergenceWarning.
    w_init, random_state : where to start. None gives the same result on every run.
    memory : a budget such as "2GB", for data on disk and for the whitened data.
    device : such as "cuda".
    whiten_solver : accepted and not needed, since the engine picks a solver that is accurate enough.

    Attributes
    ----------
    Those of scikit-learn, and:
    converged_ : whether the solver met `tol`.
    near_gaussian_ : marks the sources that the data cannot tell from Gaussian ones.
    identified_ : False for such sources where there are two or more, since any rotation of them fits as well.
    """

    _pca: Decomposition | None

    def __init__(
        self,
        n_components: int | None = None,
        *,
        algorithm: str = "auto",
        whiten: str | bool = "unit-variance",
        fun: str | Callable[..., Any] = "logcosh",
        fun_args: dict[str, Any] | None = None,
        max_iter: int = 500,
        tol: float = 1e-4,
        w_init: Any = None,
        whiten_solver: str = "svd",
        random_state: Any = None,
        memory: Size = None,
        device: str | None = None,
    ) -> None:
        self.n_components = n_components
        self.algorithm = algorithm
        self.whiten = whiten
        self.fun = fun
        self.fun_args = fun_args
        self.max_iter = max_iter
        self.tol = tol
        self.w_init = w_init
        self.whiten_solver = whiten_solver
        self.random_state = random_state
        self.memory = memory
        self.device = device

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit X, shape (n, p), with one row a sample and one column a channel."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit X and return its sources, shape (n, k)."""
        return returned(self._fit(X)(), X)

    def transform(self, X: Any, copy: bool = True) -> Any:
        """The sources of new rows, shape (m, k). X is never changed, whatever `copy` is."""
        check_is_fitted(self)
        return returned(self._sources(self._matrix(X, reset=False)), X)

    def inverse_transform(self, X: Any, copy: bool = True) -> Any:
        """The channels that these sources make, shape (m, p)."""
        check_is_fitted(self)
        sources = check_array(off_device(X), dtype=[np.float64, np.float32])
        if sources.shape[1] != self._n_features_out:
            raise InputError(
                f"The sources have {sources.shape[1]} columns. Give one for each of the {self._n_features_out} fitted."
            )
        rows = sources @ self.mixing_.T.astype(sources.dtype)
        rows += self.mean_
        return returned(rows, X)

    def remove(self, X: Any, sources: Any) -> Any:
        """X without some sources, given by their positions from 0 or by a mask.

        All else in X stays, also what lies outside the fitted components.
        """
        check_is_fitted(self)
        chosen, rows = self._separation.chosen(sources), host_rows(self, X, reset=False)
        parts = self._sources(as_matrix(rows, device=device_for(self.device, X)))[:, chosen]
        cleaned = (rows.toarray() if sparse.issparse(rows) else rows).astype(parts.dtype)
        cleaned -= parts @ self.mixing_[:, chosen].T
        return pandas_frame(cleaned, X.index, X.columns) if is_pandas(X) else returned(cleaned, X)

    def _matrix(self, X: Any, reset: bool) -> Matrix:
        rows = off_device(validated(self, X, reset=reset))
        return as_matrix(rows, device=device_for(self.device, X), memory=self.memory)

    def _sources(self, matrix: Matrix) -> Any:
        if self._pca:
            return sources_of(matrix, self._pca, self._separation)
        sources, _ = matrix.project(Affine(FLOAT64), self._separation.unmixing.T)
        matrix.check_scores(sources)
        return sources

    def _fit(self, X: Any) -> Callable[[], Array]:
        """Fit, and return what turns the scores into the sources."""
        search, matrix = self._search(X), self._matrix(X, reset=True)
        dtype = float_type(matrix.dtype)
        if self.whiten is False:
            scores = self._white_rows(matrix)
            found = separate(scores, search, np.ones(scores.shape[1]))
            self._pca, found = None, ordered(found, found.mixing)
            rotation, mixing, self.mean_ = found.unmixing.T, found.mixing, np.zeros(matrix.shape[1])
            components = found.unmixing
        else:
            count = min(self.n_components or matrix.shape[1], *matrix.shape)
            pca, scores = decompose(matrix, count, Preparation(), Tolerance.default(dtype))
            scores = np.asarray(scores)
            found, rotation = independent_components(pca, scores, search)
            count = rotation.shape[1]
            self._pca, self.mean_ = pca, pca.mean
            self.whitening_ = (pca.axes[:, :count] / pca.deviations[:count]).T.astype(dtype)
            components, mixing = (pca.axes @ rotation).T, patterns(pca, found.mixing)
        self._separation, self.components_, self.mixing_ = found, components.astype(dtype), mixing.astype(dtype)
        self.n_iter_, self.converged_ = found.iterations, found.converged
        self.near_gaussian_, self.identified_ = found.near_gaussian, found.identified
        self._warn()
        return lambda: as_matrix(scores).rotate(scores, rotation)

    def _search(self, X: Any) -> Search:
        check_number("n_components", self.n_components, 1, whole=True, optional=True)
        check_number("max_iter", self.max_iter, 1, whole=True)
        check_number("tol", self.tol, 0)
        check_choice("whiten", self.whiten, ("unit-variance", "arbitrary-variance", False))
        check_choice("whiten_solver", self.whiten_solver, ("svd", "eigh"))
        search = Search(
            self.algorithm, self.fun, self.fun_args, self.max_iter, self.tol, self.w_init,
            seed_from(self.random_state), device_for(self.device, X), parse_size(self.memory),
        )  # fmt: skip
        return replace(search, algorithm="parallel") if self.whiten is False and self.algorithm == "auto" else search

    @staticmethod
    def _white_rows(matrix: Matrix) -> Array:
        rows, _ = matrix.project(Affine(FLOAT64), np.eye(matrix.shape[1]))
        matrix.check_scores(rows)
        if np.abs(rows.T @ rows / len(rows) - np.eye(rows.shape[1])).max() > 0.1:
            warnings.warn("The data is not white, so the sources will be wrong. Leave out whiten=False.", stacklevel=4)
        return np.asarray(rows)

    def _warn(self) -> None:
        count, found = self._n_features_out, self._separation
        if self.whiten is False and self.n_components is not None:
            warnings.warn("Ignoring n_components with whiten=False.", stacklevel=4)
        elif (self.n_components or 0) > count:
            warnings.warn(f"n_components is too large: the data has rank {count}, so it is set to that.", stacklevel=4)
        if remark := found.convergence_remark():
            warnings.warn(remark, ConvergenceWarning, stacklevel=4)
        if remark := found.gaussian_remark([f"source {position}" for position in range(count)]):
            warnings.warn(remark, stacklevel=4)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
