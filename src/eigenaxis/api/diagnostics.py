"""What stands behind a fit's `bootstrap`, `diagnose` and `rotate`."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from eigenaxis.api.describing import placed_rows
from eigenaxis.api.fitted_data import fitted_matrix, fitted_scores, fitted_weights, row_times
from eigenaxis.api.labels import component_names
from eigenaxis.api.scoring import row_gaps
from eigenaxis.errors import InputError
from eigenaxis.matrices.devices import to_host
from eigenaxis.methods.interpretation import ratio, row_norms
from eigenaxis.methods.rotation import Rotation, rotate_loadings
from eigenaxis.runtime.arrays import Array
from eigenaxis.significance import bootstrap as resampled
from eigenaxis.significance import limits
from eigenaxis.significance.serial import block_length

if TYPE_CHECKING:
    from eigenaxis.api.fit import Fit


@dataclass(frozen=True)
class Diagnosis:
    """For each row, Hotelling's T² within the first `n_components`, and Q, its squared distance from them."""

    labels: Array | None
    t2: Array
    q: Array
    t2_limit: float
    q_limit: float
    n_components: int
    alpha: float

    @property
    def outlying(self) -> Array:
        """Marks the rows past either limit. About 2·alpha of ordinary rows are."""
        return (self.t2 > self.t2_limit) | (self.q > self.q_limit)


@dataclass(frozen=True)
class RotatedFit(Rotation):
    """A rotation with the rotated scores, of unit variance, or None for a model saved without scores."""

    variance_ratio: Array
    names: list[str]
    scores: Array | None
    weights: Array
    """Maps the leading scores of a fit to rotated ones."""

    def transform(self, scores: Any) -> Array:
        """Rotated scores from the scores that the fit's `transform` gave."""
        return to_host(scores)[:, : len(self.weights)] @ self.weights


def bootstrap(
    fit: "Fit", resamples: int, confidence: float, asked: int | None, seed: int | None, serial: bool | None
) -> resampled.Bootstrap:
    count = _real_count(fit, asked, "resampled")
    matrix = fitted_matrix(fit, "The bootstrap")
    weights = fitted_weights(fit, matrix.shape[0])
    block = block_length(fitted_scores(fit)[weights > 0, :count]) if _in_time(fit, serial) else 1
    try:
        return resampled.bootstrap(fit.model, matrix, weights, count, resamples, confidence, seed, block)
    finally:
        matrix.release()


def control_limits(
    fit: "Fit", asked: int | None, alpha: float, serial: bool | None, fitted: bool
) -> limits.ControlLimits:
    count = _model_size(fit) if asked is None else _checked_count(asked, 0, fit.n_components, "fitted")
    times = row_times(fit) if _in_time(fit, serial) else None
    return limits.control_limits(fit.model, count, alpha, fitted, times, fit.imputation.count if fit.imputation else 0)


def diagnose(fit: "Fit", data: Any, asked: int | None, alpha: float, serial: bool | None) -> Diagnosis:
    found = control_limits(fit, asked, alpha, serial, fitted=data is None)
    matrix = None if data is None else fit.matrix_of(data)
    count, (scores, residuals, labels) = found.n_components, placed_rows(fit, matrix)
    standard = ratio(scores[:, :count], fit.model.deviations[:count])
    q = np.hypot(row_norms(scores[:, count:], fit.model), residuals) ** 2
    if matrix and (gaps := row_gaps(fit, matrix)).any():
        q = _as_whole(fit, count, q, gaps)
    return Diagnosis(labels, np.einsum("ij,ij->i", standard, standard), q, found.t2, found.q, count, alpha)


def _as_whole(fit: "Fit", count: int, q: Array, gaps: Array) -> Array:
    """The Q of a whole row that is as many standard deviations from its mean as each of these rows with gaps is."""
    model, filled = fit.model, fit.imputation.count if fit.imputation else 0
    mean = fit.reconstruction_error(count) ** 2 / (model.n_rows - 1)
    mean /= float(limits.noise_seen(model, count, filled / model.n_rows))
    roots = np.sqrt(limits.noise_seen(model, count, gaps))
    return q / roots + mean * (1 - roots)


def rotate(fit: "Fit", method: str, asked: int | None, normalize: bool) -> RotatedFit:
    if asked is None and _holds_all(fit):
        asked = min(max(_model_size(fit), 2), int(np.count_nonzero(fit.singular_values))) or None
    count = _real_count(fit, asked, "rotated")
    deviations = fit.model.deviations[:count]
    shares = rotate_loadings(fit.model.axes[:, :count] * np.sqrt(fit.variance_ratio[:count]), method, normalize)
    loadings = (fit.model.axes[:, :count] * deviations) @ shares.matrix
    weights = np.linalg.inv(shares.matrix).T / deviations[:, None]
    return RotatedFit(
        **vars(replace(shares, loadings=loadings, variance=shares.variance * fit.total_variance)),
        variance_ratio=shares.variance,
        names=component_names(count, "RC"),
        scores=None if fit.score_array is None else (fitted_scores(fit)[:, :count] @ weights).astype(fit.model.dtype),
        weights=weights,
    )


def _in_time(fit: "Fit", serial: bool | None) -> bool:
    return fit.serial if serial is None else serial


def _holds_all(fit: "Fit") -> bool:
    """Whether the fit has every component because no number was asked for."""
    return fit.settings.get("n_components") is None and fit.n_components >= fit.model.spectrum.rank


def _model_size(fit: "Fit") -> int:
    """The components that were asked for. Of a fit that holds all, those above the noise, and one at least."""
    return min(max(fit.significance().n_significant, 1), fit.n_components) if _holds_all(fit) else fit.n_components


def _real_count(fit: "Fit", asked: int | None, done: str) -> int:
    real = int(np.count_nonzero(fit.singular_values))
    if not real:
        raise InputError(f"The fit has no component with any variance, so none can be {done}. Fit at least one.")
    return real if asked is None else _checked_count(asked, 1, real, "that have any variance")


def _checked_count(asked: Any, least: int, most: int, which: str) -> int:
    if isinstance(asked, bool) or not isinstance(asked, Integral) or not least <= int(asked) <= most:
        raise InputError(f"n_components is {asked!r}. Give {least} to {most}, the number {which}.")
    return int(asked)
