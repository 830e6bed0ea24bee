"""Reading a fit's data again. The fit holds only a reference, so the data is first checked to be what it was."""

from typing import TYPE_CHECKING

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.devices import to_host
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.methods.residuals import residual_norms
from eigenaxis.runtime.arrays import EPS, Array
from eigenaxis.significance.evidence import stored_shares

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


def _reread(fit: "Fit", scores: Array | None, purpose: str, remedy: str) -> tuple[Matrix, Array]:
    model, matrix = fit.model, fit.matrix
    if matrix is None or fit.score_array is None:
        raise InputError(f"{purpose}: the fitted data is needed, which a saved or pickled fit does not hold. {remedy}.")
    scores = fitted_scores(fit) if scores is None else scores
    if matrix.shape == (len(scores), model.n_columns):
        # With the stored scores, a change along the axes shows in the residuals as well as one across them.
        norms, total = residual_norms(model, matrix, scores), model.total_norm or 1.0
        with np.errstate(all="ignore"):
            found = fitted_weights(fit, len(scores)) @ (norms / total) ** 2
        # Null components hold the input's rounding, which the recorded residual leaves out.
        nulls = (2 * matrix.rounding) ** 2 * stored_shares(model).sum()
        slack = 3 * model.accuracy.tolerance + 100 * EPS[model.dtype] + nulls
        if abs(found - (model.residual_norm / total) ** 2) <= slack:
            return matrix, norms
    raise InputError(f"{purpose}: the data or its scores have changed since the fit. {remedy}.")
