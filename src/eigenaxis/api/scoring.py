"""Scores of new rows, with or without gaps."""

from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.affine import ROWS, Affine
from eigenaxis.matrices.cluster.anywhere import is_lazy, totals
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.model.changes import Change, recorded
from eigenaxis.runtime.arrays import Array, float_type

if TYPE_CHECKING:
    from eigenaxis.api.fit import Fit


def allows_gaps(missing: Any) -> bool:
    if missing not in ("error", "impute"):
        raise InputError(f"missing is {missing!r}. Give 'error' or 'impute'.")
    return bool(missing == "impute")


def score(fit: "Fit", matrix: Matrix, whiten: bool = False, missing: str | None = None) -> Any:
    """`missing` is that of the fit, unless given."""
    gaps = fit.settings.get("missing") == "impute" if missing is None else allows_gaps(missing)
    try:
        # Complete rows are the usual case, and keep their storage's own kernels. Lazy ones would show a gap too late.
        if not (gaps and is_lazy(matrix)):
            with suppress(InputError) if gaps else nullcontext():  # Any fault but a gap is raised again below.
                return fit.model.transform(matrix, whiten)
        from eigenaxis.methods.least_squares import scores_with_gaps

        return scores_with_gaps(fit.model, matrix, whiten, fit.imputation)
    finally:
        matrix.release()


def whitened(scores: Array, deviations: Array) -> Array:
    """For a field that makes its own scores. A null component stays as it is."""
    return (scores / np.where(deviations > 0, deviations, 1)).astype(scores.dtype)


def row_gaps(fit: "Fit", matrix: Matrix) -> Array:
    """How many gaps `score` passes over in each row."""
    if fit.settings.get("missing") != "impute" or matrix.dtype.kind != "f":
        return np.zeros(matrix.shape[0], int)
    affine = Affine(float_type(matrix.dtype))
    return totals(matrix, ROWS, affine, lambda tile: np.count_nonzero(np.isnan(tile), axis=1), "Finding gaps")


def gap_changes(fit: "Fit", matrix: Matrix) -> tuple[Change, ...]:
    count = row_gaps(fit, matrix).sum()
    return recorded(Change.of("skipped", count, "values", "missing, so their rows were placed by the rest"))
