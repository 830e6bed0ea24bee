"""Kernel PCA with scikit-learn's parameters and attributes."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_array, check_is_fitted

from eigenaxis.errors import InputError
from eigenaxis.estimators.base import seed_from
from eigenaxis.estimators.hosted import check_number, device_for, host_rows, returned
from eigenaxis.matrices.devices import off_device
from eigenaxis.matrices.inputs import Size
from eigenaxis.matrices.places import place_for
from eigenaxis.methods.kernel.fitting import kernel_pca, make_kernel
from eigenaxis.methods.kernel.preimage import fit_preimage
from eigenaxis.runtime.arrays import Array, column_norms
from eigenaxis.runtime.memory import parse_size
from eigenaxis.runtime.options import check_choice

DEFAULT_RANK = 500


class KernelPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Kernel principal component analysis, as `sklearn.decomposition.KernelPCA`.

    Parameters
    ----------
    n_components : a count, or None for every component that is not null.
    kernel : "linear", "rbf", "poly", "laplacian", "cosine", "sigmoid", "precomputed", or a function of two rows.
    gamma : a number; None for 1 / n_features; or "auto" or "median" to choose the width from the data.
    degree, coef0, kernel_params : the other parameters of a named kernel, and the keywords of a function.
    fit_inverse_transform, alpha : learn pre-images by kernel ridge regression, with that ridge.
    eigen_solver : scikit-learn's names all pick the cheapest exact solver. "nystrom" is rank=500 unless one is given.
    remove_zero_eig : drop null components, also where `n_components` is a count.
    random_state : seeds the solver and the landmarks. None gives the same result on every run.
    copy_X : keep a copy of the fitted rows, which `transform` needs, and not a reference.
    rank : approximate the kernel matrix by this many landmarks. None is exact.
    memory : a budget such as "2GB". What does not fit of the kernel matrix is computed again on each pass.
    device : such as "cuda".
    tol, max_iter, iterated_power, n_jobs : accepted and not needed, since the solver iterates to the accuracy
        contract on the engine's threads.

    Attributes
    ----------
    Those of scikit-learn, and:
    explained_variance_, explained_variance_ratio_ : in feature space.
    accuracy_ : as `Fit.accuracy`.
    approximation_error_ : the share of the variance in feature space that the landmarks miss; 0 when exact.
    negative_eigenvalue_ : the most negative eigenvalue met, where the kernel is not positive definite; else 0.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: str | Callable[..., float] = "linear",
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        fit_inverse_transform: bool = False,
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        iterated_power: int | str = "auto",
        remove_zero_eig: bool = False,
        random_state: Any = None,
        copy_X: bool = True,
        n_jobs: int | None = None,
        rank: int | None = None,
        memory: Size = None,
        device: str | None = None,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.alpha = alpha
        self.fit_inverse_transform = fit_inverse_transform
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.iterated_power = iterated_power
        self.remove_zero_eig = remove_zero_eig
        self.random_state = random_state
        self.copy_X = copy_X
        self.n_jobs = n_jobs
        self.rank = rank
        self.memory = memory
        self.device = device

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit X, shape (n, p), or a precomputed kernel matrix, shape (n, n)."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit X and return its scores, shape (n, k)."""
        return returned(self._fit(X), X)

    def transform(self, X: Any) -> Any:
        """Scores of new rows, shape (m, k). A precomputed X is k(new, fitted), shape (m, n)."""
        check_is_fitted(self)
        return returned(self._model.transform(host_rows(self, X, reset=False), device_for(self.device, X)), X)

    def inverse_transform(self, X: Any) -> Any:
        """Pre-images of scores, shape (m, p). They are exact for the linear kernel, and learned for the others."""
        check_is_fitted(self)
        scores = check_array(off_device(X), ensure_min_features=0)
        if scores.shape[1] != self._n_features_out:
            raise InputError(
                f"The scores have {scores.shape[1]} columns. Give {self._n_features_out}, one a component."
            )
        if not (self._preimage or self._model.kernel.name == "linear"):
            raise NotFittedError("There are no pre-images yet. Fit again with fit_inverse_transform=True.")
        rows = self._model.preimages(scores, self._preimage, device_for(self.device, X))
        return returned(rows, X)

    def _fit(self, X: Any) -> Array:
        self._check_parameters()
        rows, device = host_rows(self, X, reset=True), device_for(self.device, X)
        rank = self.rank or (max(DEFAULT_RANK, self.n_components or 0) if self.eigen_solver == "nystrom" else None)
        # A precomputed matrix is not needed again, and the others here are not held by the model.
        if self.copy_X and rank is None and self.kernel not in ("precomputed", "linear", "cosine"):
            rows = rows.copy()
        function = partial(self.kernel, **self.kernel_params or {}) if callable(self.kernel) else self.kernel
        kernel = make_kernel(rows, function, self.gamma, self.degree, self.coef0)
        seed, memory = seed_from(self.random_state), parse_size(self.memory)
        model, scores = kernel_pca(
            rows,
            kernel,
            self.n_components,
            rank=rank,
            keep_null=not self.remove_zero_eig,
            seed=seed,
            device=device,
            memory=memory,
        )
        self._preimage = None
        if self.fit_inverse_transform and kernel.name != "linear":
            self._preimage = fit_preimage(kernel, scores, rows, self.alpha, rank, seed, place_for(device), memory)
            assert self._preimage.basis
            self.dual_coef_, self.X_transformed_fit_ = self._preimage.coefficients, self._preimage.basis.rows
        self._model, self.X_fit_, self.gamma_ = model, rows, kernel.gamma
        self.eigenvalues_, self.accuracy_ = model.eigenvalues, model.accuracy
        norms = column_norms(scores)
        self.eigenvectors_ = scores / np.where(norms > 0, norms, 1).astype(scores.dtype)
        self.explained_variance_ = model.eigenvalues / (model.n_rows - 1)
        self.explained_variance_ratio_ = model.shares
        self.approximation_error_, self.negative_eigenvalue_ = model.approximation_error, model.negative
        for remark in model.remarks:
            warnings.warn(remark, stacklevel=3)
        return scores

    def _check_parameters(self) -> None:
        for name in ("n_components", "rank", "max_iter"):
            check_number(name, getattr(self, name), 1, whole=True, optional=True)
        for name in ("degree", "alpha", "tol"):
            check_number(name, getattr(self, name), 0)
        check_number("coef0", self.coef0, -np.inf)
        if not isinstance(self.gamma, str):
            check_number("gamma", self.gamma, 0, optional=True)
        check_choice("eigen_solver", self.eigen_solver, ("auto", "dense", "arpack", "randomized", "krylov", "nystrom"))
        if self.fit_inverse_transform and self.kernel == "precomputed":
            raise InputError("Cannot fit_inverse_transform with a precomputed kernel. Give the rows and a kernel.")

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
