"""`missing="impute"`: the filled matrix to decompose, and what the fit records of it."""

from typing import TYPE_CHECKING, Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.cluster.anywhere import by_rows, is_lazy
from eigenaxis.matrices.dense import DenseMatrix
from eigenaxis.matrices.filled import dense_values
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.matrices.room import require_room
from eigenaxis.matrices.view import Preparation
from eigenaxis.methods.gaps import fill_gaps
from eigenaxis.model.changes import Change
from eigenaxis.runtime.wording import counted, listed

if TYPE_CHECKING:
    from eigenaxis.api.fit import Fit


def impute(matrix: Matrix, preparation: Preparation) -> tuple[Matrix, dict[str, Any]]:
    """The matrix without gaps, and fields for its fit. Only an array in memory is filled in a copy."""
    if (found := fill_gaps(matrix, preparation)) is None:
        return matrix, {}
    filled, imputation = found
    columns, labels = np.flatnonzero(imputation.gaps), matrix.column_labels
    source = counted(imputation.rank, "component") if imputation.rank else "column means"
    place = counted(len(columns), "column")
    if labels is not None and len(columns) <= 4:
        place = listed([labels[column] for column in columns.tolist()])
    reason = f"missing in {place}, estimated from {source}"
    fields = {"imputation": imputation, "changes": (Change.of("imputed", imputation.count, "values", reason),)}
    if type(matrix) is not DenseMatrix or matrix.memory:
        return filled, fields
    dense = DenseMatrix(dense_values(filled))
    dense.row_labels, dense.column_labels = matrix.row_labels, matrix.column_labels
    return dense, fields | {"completed_array": dense.array}


def completed(fit: "Fit") -> Any:
    if fit.completed_array is not None:
        return fit.completed_array
    if fit.matrix is None:
        raise InputError("A saved fit does not hold the completed data. Fit again, with missing='impute'.")
    if is_lazy(matrix := fit.matrix):
        return by_rows(matrix, lambda block, _: block.values(slice(None)), matrix.shape[1], matrix.dtype, "Completing")
    needed = matrix.shape[0] * matrix.shape[1] * matrix.dtype.itemsize
    require_room(matrix, needed, "The completed data", "Use inverse_transform on some of the scores")
    return dense_values(matrix)
