"""Scores of new rows, with or without gaps."""

from typing import TYPE_CHECKING, Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.affine import Affine
from eigenaxis.matrices.block import Block
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.matrices.placed import Placed
from eigenaxis.model.changes import Change
from eigenaxis.runtime.arrays import float_type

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


def gap_changes(fit: "Fit", matrix: Matrix) -> tuple[Change, ...]:
    """The record of the gaps that `score` passed over."""
    if fit.settings.get("missing") != "impute" or matrix.dtype.kind != "f":
        return ()

    def gaps(block: Block, span: slice) -> int:
        return sum(int(np.count_nonzero(np.isnan(tile))) for _, tile in block.tiles(Affine(float_type(block.dtype))))

    count = Placed(matrix).reduce(matrix.axis, gaps, "Finding gaps")
    return (Change.of("skipped", count, "values", "missing, so their rows were placed by the rest"),) if count else ()
