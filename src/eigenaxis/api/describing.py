"""What stands behind a fit's `describe_` methods: users' supplementary data, checked and matched to the fitted rows."""

from typing import TYPE_CHECKING, Any

import numpy as np

from eigenaxis.api.fitted_data import fitted_matrix, fitted_residuals, fitted_scores, fitted_weights
from eigenaxis.api.labels import label_array
from eigenaxis.errors import InputError
from eigenaxis.matrices.devices import off_device, to_host
from eigenaxis.matrices.filled import dense_values, refuse_infinity
from eigenaxis.matrices.inputs import as_matrix, is_frame
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.methods import interpretation
from eigenaxis.methods.residuals import residual_norms
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.wording import listed

if TYPE_CHECKING:
    from eigenaxis.api.fit import Fit

MISSING_CATEGORY = "(missing)"


def placed_rows(fit: "Fit", matrix: Matrix | None) -> tuple[Array, Array, Array | None]:
    """The scores, residual norms and labels of new rows, or of the fitted ones."""
    if matrix is None:
        scores = fitted_scores(fit)
        return scores, fitted_residuals(fit, scores), label_array(fit.row_labels)
    scores = to_host(fit.transform(matrix))
    return scores, residual_norms(fit.model, matrix, scores), label_array(matrix.row_labels)


def rows(fit: "Fit", data: Any) -> interpretation.Rows:
    scores, residuals, labels = placed_rows(fit, None if data is None else fit.matrix_of(data))
    weights = fitted_weights(fit, len(scores)) if data is None else np.zeros(len(scores))
    return interpretation.described_rows(fit.model, scores, residuals, weights, labels)


def columns(fit: "Fit", data: Any) -> interpretation.Columns:
    if data is None:
        return interpretation.fitted_columns(fit.model, label_array(fit.column_labels))
    scores, data = fitted_scores(fit), _in_fitted_order(fit, data)
    if not is_frame(data) and np.ndim(data) == 1:
        data = data.to_frame() if hasattr(data, "to_frame") else np.asanyarray(data)[:, None]
    matrix = as_matrix(data)
    _check_length(matrix.shape[0], len(scores))
    values = dense_values(matrix)
    if np.isinf(values).any():
        refuse_infinity(matrix)
    weights, labels = fitted_weights(fit, len(scores)), label_array(matrix.column_labels)
    return interpretation.supplementary_columns(fit.model, scores, weights, values, labels)


def categories(fit: "Fit", groups: Any) -> interpretation.Categories:
    scores = fitted_scores(fit)
    labels, codes = _factorised(_in_fitted_order(fit, off_device(groups)))
    _check_length(len(codes), len(scores))
    needed = fit.matrix is not None and fit.model.residual_norm
    matrix = fitted_matrix(fit, "Distances of categories") if needed else None
    return interpretation.categories(fit.model, scores, fitted_weights(fit, len(scores)), codes, labels, matrix)


def _factorised(groups: Any) -> tuple[Array, Array]:
    """The sorted categories, with the missing one last, and each row's place among them."""
    values = groups.to_numpy(object, na_value=None) if hasattr(groups, "isna") else groups
    values = np.asarray(values, object if isinstance(values, list | tuple) else None)
    if values.ndim != 1:
        raise InputError(f"The categories have shape {values.shape}. Give one label for each fitted row.")
    if values.dtype.kind in "iubf":
        labels, codes = np.unique(values, return_inverse=True)
        return np.array([label if label == label else MISSING_CATEGORY for label in labels.tolist()], object), codes
    items = [None if item != item else item for item in values.tolist()]
    found = dict.fromkeys(items)
    ordered = sorted((item for item in found if item is not None), key=lambda item: (type(item).__name__, item))
    places = {item: place for place, item in enumerate(ordered + [None] * (None in found))}
    labels = np.fromiter((MISSING_CATEGORY if item is None else item for item in places), object, len(places))
    return labels, np.fromiter(map(places.__getitem__, items), np.intp, len(items))


def _in_fitted_order(fit: "Fit", data: Any) -> Any:
    """A pandas object goes with a fit of a pandas frame by label, as in pandas."""
    if not (fit.as_pandas and hasattr(data, "reindex")) or list(data.index) == list(fit.row_labels):
        return data
    if absent := [label for label in fit.row_labels if label not in data.index]:
        raise InputError(f"The supplementary data lacks these fitted rows: {listed(absent)}. Add them.")
    if not data.index.is_unique:
        raise InputError("Rows cannot be matched, as their labels repeat. Keep the fitted order, or pass an array.")
    return data.reindex(fit.row_labels)


def _check_length(given: int, fitted: int) -> None:
    if given != fitted:
        raise InputError(f"The supplementary data has {given:,} rows, but the fit has {fitted:,}. Give one for each.")
