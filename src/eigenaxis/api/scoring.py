"""Scores of new rows, with or without gaps."""

from typing import TYPE_CHECKING, Any

from eigenaxis.errors import InputError
from eigenaxis.matrices.matrix import Matrix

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
        # Lazy scores would find a gap only when they are computed.
        if gaps and matrix.placed:
            matrix.refuse_nonfinite()
        return fit.model.transform(matrix, whiten)
    except InputError:
        # Complete rows are the usual case, and keep their storage's own kernels. Any other fault is raised again below.
        if not gaps:
            raise
    finally:
        matrix.release()
    from eigenaxis.methods.least_squares import scores_with_gaps

    return scores_with_gaps(fit.model, matrix, whiten, fit.imputation)
