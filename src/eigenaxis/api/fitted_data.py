"""Reading a fit's data again. The fit holds only a reference, so the data is first checked to be what it was."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.affine import Affine
from eigenaxis.matrices.devices import to_host
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.methods.residuals import residual_norms
from eigenaxis.runtime.arrays import EPS, Array
from eigenaxis.significance.evidence import Evidence, stored_shares
from eigenaxis.significance.row_noise import FIRST_AXES, row_levels, sample_rows, sampled_spans
from eigenaxis.significance.serial import correlation_times, probed_rows

if TYPE_CHECKING:
    from eigenaxis.api.fit import Fit


def fitted_scores(fit: "Fit") -> Array:
    return to_host(fit.scores if fit.score_array is None else fit.score_array)


def fitted_weights(fit: "Fit", rows: int) -> Array:
    return np.ones(rows) if fit.row_weights is None else fit.row_weights


def fitted_residuals(fit: "Fit", scores: Array) -> Array:
    """The norm of what the components leave of each fitted row. No data is read where they leave nothing."""
    if not fit.model.residual_norm and (fit.row_weights is None or fit.row_weights.all()):
        return np.zeros(len(scores))
    return _reread(fit, scores, "Distances of rows", "Pass the rows themselves, or fit again")[1]


def fitted_matrix(fit: "Fit", purpose: str) -> Matrix:
    return _reread(fit, None, purpose, "Fit again")[0]


def weighted_map(fit: "Fit", matrix: Matrix) -> Affine:
    return replace(fit.model.map_for(matrix), rows=None if fit.row_weights is None else np.sqrt(fit.row_weights))


def fitted_evidence(fit: "Fit") -> Evidence:
    """What the tests of significance judge. It reads the data only if a test asks."""

    def data() -> tuple[Matrix, Affine]:
        matrix = fitted_matrix(fit, "Parallel analysis")
        return matrix, weighted_map(fit, matrix)

    return Evidence.of_model(fit.model, data, fit.weight_histogram, partial(row_noise, fit))


def row_times(fit: "Fit") -> Array:
    """The `correlation_times` of the rows, measured once and kept."""
    if fit.row_times is None:
        matrix = fitted_matrix(fit, "Limits for rows in order of time")
        scores, residual = probed_rows(matrix, fit.model.map_for(matrix), fit.model.axes)
        fit.row_times = correlation_times(scores, residual * bool(fit.model.residual_norm))
        matrix.release()
    return fit.row_times


def row_noise(fit: "Fit") -> list[Array]:
    """The `row_levels` of a sample of the rows, measured once and kept."""
    if fit.row_noise is None:
        model = fit.model
        with np.errstate(all="ignore"):
            squares = _row_squares(fit, min(FIRST_AXES, int(np.count_nonzero(model.singular_values))))
            fit.row_noise = row_levels(squares, model.spectrum, model.centered)
    return fit.row_noise


def _row_squares(fit: "Fit", count: int) -> Array:
    """What `sample_rows` gives, as shares of the total. Scores that leave nothing of the rows stand in for the data."""
    model, purpose = fit.model, "The test of significance"
    at_hand = isinstance(fit.score_array, np.ndarray)
    if at_hand and not model.residual_norm:
        squares = _score_squares(fit, np.r_[tuple(sampled_spans(*fit.score_array.shape))])
        return np.column_stack([squares[:, :count], squares[:, count:].sum(axis=1)])
    matrix = fit.matrix or fitted_matrix(fit, purpose)
    try:
        rows, squares = sample_rows(matrix, weighted_map(fit, matrix), model.axes[:, :count])
    finally:
        matrix.release()
    squares /= (model.gain * model.total_norm) ** 2
    # A sample that looks as it should spares the pass that makes sure.
    scale, left = matrix.shape[0] / len(rows), model.variance_ratio[count:].sum()
    left += (model.residual_norm / model.total_norm) ** 2
    unchanged = np.isclose(scale * squares[:, -1].sum(), left, rtol=0.01 if scale == 1 else 0.5, atol=0)
    if at_hand:
        slack = 1e-3 * model.variance_ratio[:count] / model.n_rows
        unchanged &= np.allclose(squares[:, :-1], _score_squares(fit, rows)[:, :count], rtol=1e-2, atol=slack)
    if not unchanged:
        fitted_matrix(fit, purpose)
    return squares


def _score_squares(fit: "Fit", rows: Array) -> Array:
    squares = np.square(fit.score_array[rows] / np.float64(fit.model.total_norm or 1.0))
    return squares if fit.row_weights is None else squares * fit.row_weights[rows, None]


def _reread(fit: "Fit", scores: Array | None, purpose: str, remedy: str) -> tuple[Matrix, Array]:
    model, matrix = fit.model, fit.matrix
    if matrix is None or fit.score_array is None:
        raise InputError(f"{purpose}: the fitted data is needed, which a saved or pickled fit does not hold. {remedy}.")
    scores = fitted_scores(fit) if scores is None else scores
    if matrix.shape == (len(scores), model.n_columns):
        # With the stored scores, a change along the axes shows in the residuals as well as one across them.
        norms, total = residual_norms(model, matrix, scores), model.total_norm or 1.0
        matrix.release()
        with np.errstate(all="ignore"):
            found = fitted_weights(fit, len(scores)) @ (norms / total) ** 2
        # Null components hold the input's rounding, which the recorded residual leaves out.
        nulls = (2 * matrix.rounding) ** 2 * stored_shares(model).sum()
        slack = 3 * model.accuracy.tolerance + 100 * EPS[model.dtype] + nulls
        if abs(found - (model.residual_norm / total) ** 2) <= slack:
            return matrix, norms
    raise InputError(f"{purpose}: the data or its scores have changed since the fit. {remedy}.")
