"""How rounding affects scores, and when float32 is enough for them."""

import numpy as np

from eigenaxis.matrices.affine import Affine
from eigenaxis.matrices.moments import SAFE_SQUARES
from eigenaxis.runtime.arrays import EPS, FLOAT32, Array, DType, column_norms
from eigenaxis.solvers.eigenpairs import Tolerance


def score_errors(precision: DType, norms: Array, values: Array, axes: Array) -> Array:
    """The error in λ when it is measured from rounded scores, for columns with these `norms`."""
    noise = 2 * EPS[precision] * column_norms(axes, norms)
    return noise * (2 * np.sqrt(values) + noise)


def float32_map(affine: Affine, rows: int, norms: Array, values: Array, axes: Array, tolerance: Tolerance) -> Affine:
    """`affine` in float32 if that keeps the scores of every real component within the tolerance, else as it is."""
    if affine.precision == FLOAT32 or affine.unit is not None:
        return affine
    unscaled = norms if affine.scale is None else norms / np.where(norms > 0, affine.scale, 1)
    squares, (low, high) = np.append(norms, unscaled) ** 2, SAFE_SQUARES[FLOAT32]
    in_range = ((squares == 0) | ((low < squares) & (squares < high))).all()
    accurate = ((values == 0) | (score_errors(FLOAT32, norms, values, axes) <= tolerance.variance * values / 2)).all()
    return affine.rounded(FLOAT32, unscaled / np.sqrt(rows)) if in_range and accurate else affine
