"""Every eigenvalue, without axes or scores."""

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.affine import COLUMNS, ROWS
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.matrices.view import Preparation, Side, View
from eigenaxis.runtime.arrays import FLOAT64, Array
from eigenaxis.runtime.memory import available_memory, format_size
from eigenaxis.solvers.eigenpairs import solver_rounding


def spectrum_bytes(matrix: Matrix) -> int:
    return 24 * min(matrix.shape) ** 2


def all_variances(matrix: Matrix, preparation: Preparation) -> Array:
    """The variances of all components that stand above float64's rounding of the largest, in descending order."""
    rows, columns = matrix.shape
    if (needed := spectrum_bytes(matrix)) > (available := available_memory()):
        raise InputError(
            f"The whole spectrum of a {rows:,} x {columns:,} matrix needs {format_size(needed)}, but "
            f"{format_size(available)} is available. Use fewer rows or fewer columns."
        )
    axis = ROWS if rows >= columns else COLUMNS
    view = View(matrix, preparation, FLOAT64, gram=axis == ROWS)
    values = np.linalg.eigvalsh(Side(view, axis).gram())[::-1][: view.rank]
    return values[values > solver_rounding(values.max(initial=0))] / view.gain**2 / (view.count - 1)
