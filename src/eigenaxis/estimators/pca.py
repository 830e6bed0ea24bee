"""PCA with scikit-learn's parameters and attributes."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted

from eigenaxis.errors import InputError
from eigenaxis.estimators.base import seed_from, validated
from eigenaxis.estimators.hosted import returned
from eigenaxis.estimators.probabilistic import GaussianModel
from eigenaxis.matrices.affine import Affine
from eigenaxis.matrices.devices import off_device
from eigenaxis.matrices.inputs import as_matrix
from eigenaxis.matrices.view import Preparation
from eigenaxis.methods.counts import CountRule, parse_count
from eigenaxis.methods.evidence import most_probable_count
from eigenaxis.methods.incremental import Batches
from eigenaxis.methods.pca import Search
from eigenaxis.model.decomposition import Decomposition
from eigenaxis.runtime.arrays import FLOAT64, Array, float_type
from eigenaxis.runtime.options import check_choice
from eigenaxis.solvers.eigenpairs import Tolerance
from eigenaxis.solvers.orthogonal import graded_root

# Every solver gives the same answer here, so scikit-learn's names all stand for the quickest route to it.
_THEIR_SOLVERS = ("auto", "full", "covariance_eigh", "arpack", "randomized")
_OUR_SOLVERS = ("covariance", "gram", "svd", "krylov")
_FITTED = (
    "components_", "explained_variance_", "explained_variance_ratio_", "singular_values_", "mean_", "n_components_",
    "n_samples_", "noise_variance_", "accuracy_", "_model",
)  # fmt: skip
# Up to this many columns the covariance matrix is kept, so that `partial_fit` can go on from a truncated `fit`.
_RESUMABLE_COLUMNS = 128


class PCA(GaussianModel, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Principal component analysis, as `sklearn.decomposition.PCA` and within eigenaxis's accuracy contract.

    Parameters
    ----------
    n_components : a count, a share of variance in (0, 1), "mle", "auto" for those above the noise, or None for all.
    whiten : give the scores unit variance. Null components score 0.
    svd_solver : scikit-learn's names pick the cheapest accurate solver; "covariance", "gram", "svd" and "krylov"
        ask for that one.
    random_state : seeds the iterative solvers. None gives the same result on every run.
    copy, tol, iterated_power, n_oversamples, power_iteration_normalizer : accepted and not needed, since the
        input is never changed and every solver iterates to the contract.

    Attributes are scikit-learn's, and `accuracy_`, as `Fit.accuracy`.
    """

    _model: Decomposition
    _batches: Batches | None = None
    _scatter: Array | None = None

    def __init__(
        self,
        n_components: Any = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.copy = copy
        self.whiten = whiten
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit X, shape (n, p), and forget all earlier data."""
        self._fit(X, scores=False)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit X and return its scores, shape (n, k)."""
        return self._fit(X, scores=True)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add a batch of any size. The result is exactly that of one `fit` to all the rows so far.

        The components are computed when they are next used. Between batches it holds at most about 2p² numbers.
        """
        fitted = self.__sklearn_is_fitted__()
        batch = Batches.of(as_matrix(validated(self, X, reset=not fitted)))
        if fitted:
            self._batches = self._batches or self._resume()
            self._batches.add(batch)
        else:
            self._batches = batch
        self.n_samples_seen_ = self._batches.count
        for name in _FITTED:
            self.__dict__.pop(name, None)
        return self

    def transform(self, X: Any) -> Any:
        """Scores of new rows, shape (m, k)."""
        check_is_fitted(self)
        matrix = as_matrix(validated(self, X, reset=False))
        if not self._edited():
            return self._model.transform(matrix, self.whiten)
        axes = (
            self.components_.T * _reciprocal(np.sqrt(self.explained_variance_)) if self.whiten else self.components_.T
        )
        scores, _ = matrix.project(Affine(FLOAT64, shift=np.asarray(self.mean_, np.float64)), axes)
        matrix.check_scores(scores)
        return scores

    def inverse_transform(self, X: Any) -> Any:
        """Rows in the original space from their scores, shape (m, p)."""
        check_is_fitted(self)
        scores = check_array(off_device(X), ensure_min_features=0)
        dtype = np.result_type(float_type(scores.dtype), self.components_.dtype)
        back = np.sqrt(self.explained_variance_)[:, None] * self.components_ if self.whiten else self.components_
        rows = scores.astype(dtype, copy=False) @ back.astype(dtype, copy=False)
        rows += np.asarray(self.mean_, dtype)
        return returned(rows, X)

    def _fit(self, X: Any, scores: bool) -> Any:
        check_choice("svd_solver", self.svd_solver, _THEIR_SOLVERS + _OUR_SOLVERS)
        check_choice("whiten", self.whiten, (False, True))
        matrix = as_matrix(validated(self, X, reset=True))
        solver = self.svd_solver if self.svd_solver in _OUR_SOLVERS else "auto"
        tolerance, seed = Tolerance.default(float_type(matrix.dtype)), seed_from(self.random_state)
        search = Search(matrix, self._wanted(matrix.shape), Preparation(), tolerance, solver, seed, scores)
        model, found = search.run()
        self._publish(model)
        self._batches, self._rounding, self.n_samples_seen_ = None, matrix.rounding, model.n_rows
        self._scatter = search.scatter if model.residual_norm and model.n_columns <= _RESUMABLE_COLUMNS else None
        return matrix.rotate(found, np.diag(_reciprocal(model.deviations))) if scores and self.whiten else found

    def _wanted(self, shape: tuple[int, int]) -> int | CountRule:
        if not (isinstance(self.n_components, str) and self.n_components == "mle"):
            return parse_count(self.n_components, shape)
        if shape[0] < shape[1]:
            raise InputError("n_components='mle' is only supported if n_samples >= n_features. Use 'auto' instead.")
        return most_probable_count

    def _publish(self, model: Decomposition) -> None:
        left_out = min(model.n_rows, model.n_columns) - model.n_components
        self._model = model
        self.components_ = model.loadings.T
        self.mean_ = model.mean.copy()
        self.explained_variance_ = model.variance
        self.explained_variance_ratio_ = model.variance_ratio
        self.singular_values_ = model.singular_values.copy()
        self.n_components_, self.n_samples_, self.accuracy_ = model.n_components, model.n_rows, model.accuracy
        self.noise_variance_ = model.residual_norm / (model.n_rows - 1) * model.residual_norm / max(left_out, 1)

    def _edited(self) -> bool:
        """Programs for scikit-learn flip, cut or load the fitted attributes, and expect `transform` to follow."""
        if self._batches is None and "_model" not in vars(self):
            return True
        model = self._model
        # An edit in place reaches the model by itself, if the two still share their memory.
        shared = getattr(self.components_, "__array_interface__", None) == model.axes.T.__array_interface__
        return not (
            (shared or np.array_equal(self.components_, model.axes.T.astype(model.dtype, copy=False)))
            and np.array_equal(self.mean_, model.mean)
            and (not self.whiten or np.array_equal(self.explained_variance_, model.variance))
        )

    def _resume(self) -> Batches:
        model = getattr(self, "_model", None)
        if model is not None and not model.residual_norm:
            return Batches.resumed(model, model.singular_values[:, None] * model.axes.T, self._rounding)
        if model is not None and self._scatter is not None:
            return Batches.resumed(model, graded_root(self._scatter), self._rounding)
        raise InputError(
            "partial_fit cannot go on exactly from this fit, which kept only the leading components. "
            "Give every batch to partial_fit, the first too."
        )

    def __getattr__(self, name: str) -> Any:
        batches = vars(self).get("_batches")
        if name not in _FITTED or batches is None or "_model" in vars(self):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        wanted = self._wanted((batches.count, len(batches.shift)))
        self._publish(batches.decomposition(wanted, seed_from(self.random_state)))
        return vars(self)[name]

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_is_fitted__(self) -> bool:
        return self._batches is not None or "components_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _reciprocal(deviations: Array) -> Array:
    return 1 / np.where(deviations > 0, deviations, np.inf)
