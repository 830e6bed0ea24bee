"""What stands behind a fit's `significance`. Every summary calls it, so it imports little."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from eigenaxis.api.fitted_data import fitted_matrix
from eigenaxis.errors import InputError
from eigenaxis.matrices.affine import Affine
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.runtime.arrays import Array
from eigenaxis.significance.evidence import Evidence
from eigenaxis.significance.result import Significance, assess
from eigenaxis.significance.row_noise import FIRST_AXES, row_levels, sample_rows

if TYPE_CHECKING:
    from eigenaxis.api.fit import Fit

# A fit whose components one of these chose goes on using it.
TESTS_WITHOUT_DATA = ("tracy-widom", "gavish-donoho")


def significance(fit: "Fit", method: str | None, alpha: float) -> Significance:
    def data() -> tuple[Matrix, Affine]:
        matrix = fitted_matrix(fit, "Parallel analysis")
        return matrix, _weighted_map(fit, matrix)

    asked = fit.settings.get("n_components")
    method = method or (asked if isinstance(asked, str) and asked in TESTS_WITHOUT_DATA else fit.noise_method or "auto")
    with np.errstate(all="ignore"):
        evidence = Evidence.of_model(fit.model, data, fit.weight_histogram, partial(row_noise, fit))
        return assess(evidence, fit.total_variance, method, alpha)


def row_noise(fit: "Fit") -> list[Array]:
    """Measured once and kept. Where the data is gone or has changed since the fit, the rows count as alike."""
    model, matrix = fit.model, fit.matrix
    if fit.row_noise is None and matrix is not None:
        fit.row_noise, count = [], min(FIRST_AXES, int(np.count_nonzero(model.singular_values)))
        with suppress(InputError, OSError, ValueError), np.errstate(all="ignore"):
            rows, squares = sample_rows(matrix, _weighted_map(fit, matrix), model.axes[:, :count])
            squares /= (model.gain * model.total_norm) ** 2
            if _as_fitted(fit, rows, squares[:, :-1].sum(axis=1), count):
                fit.row_noise = row_levels(squares, model.spectrum, model.centered)
    return fit.row_noise or []


def _as_fitted(fit: "Fit", rows: Array, explained: Array, count: int) -> bool:
    if not isinstance(fit.score_array, np.ndarray):
        return True
    stored = np.square(fit.score_array[rows, :count] / np.float64(fit.model.total_norm)).sum(axis=1)
    stored *= 1 if fit.row_weights is None else fit.row_weights[rows]
    return bool(np.abs(explained - stored).max() <= 0.01 * stored.max())


def _weighted_map(fit: "Fit", matrix: Matrix) -> Affine:
    return replace(fit.model.map_for(matrix), rows=None if fit.row_weights is None else np.sqrt(fit.row_weights))
