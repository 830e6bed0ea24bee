"""The covariance route for a small, well-conditioned array, in one centred float64 copy.

At this size the calls that cut, map and check slabs take longer than the arithmetic. Anything unusual
(constant columns, huge offsets, extreme magnitudes, small or null components) is left to the general route.
"""

import math
from contextlib import nullcontext

import numpy as np

from eigenaxis.matrices.affine import Affine
from eigenaxis.matrices.moments import SAFE_SQUARES
from eigenaxis.matrices.tiles import thin_product
from eigenaxis.methods.components import axis_signs, tied_values
from eigenaxis.methods.score_precision import float32_map
from eigenaxis.model.decomposition import Accuracy, Decomposition, Spectrum
from eigenaxis.runtime.arrays import EPS, FLOAT32, FLOAT64, Array, float_type, multiply_in_place
from eigenaxis.runtime.threads import blas_threads
from eigenaxis.solvers.eigenpairs import Tolerance, product_rounding
from eigenaxis.solvers.lapack import whole_spectrum

MOST_VALUES, MOST_COLUMNS = 2**18, 128


def small_decomposition(
    array: Array, count: int, scaled: bool, tolerance: Tolerance
) -> tuple[Decomposition, Array, Array] | None:
    """The decomposition, the scores and AᵀA, or None if the general route is needed."""
    rows, columns = array.shape
    if array.size > MOST_VALUES or not 0 < count <= columns < min(rows, MOST_COLUMNS + 1) or array.itemsize > 8:
        return None
    # Waking BLAS's threads takes as long as these products. It does not try for the very smallest.
    with blas_threads(1) if array.size > 2**13 else nullcontext():
        return _decomposition(array, count, scaled, tolerance)


def _decomposition(
    array: Array, count: int, scaled: bool, tolerance: Tolerance
) -> tuple[Decomposition, Array, Array] | None:
    (rows, columns), dtype = array.shape, float_type(array.dtype)
    values = array.astype(np.float64, copy=False)
    mean = np.full(rows, 1 / rows) @ values
    centred = np.subtract(values, mean, out=None if array.dtype == FLOAT64 else values)
    gram = centred.T @ centred
    squares = gram.diagonal()
    offsets = rows * mean * mean
    low, high = SAFE_SQUARES[FLOAT32]
    # Means are within 1,000 deviations of zero here, so their rounding is far below the tolerance. NaN fails too.
    if np.count_nonzero((squares > 1e-6 * offsets + low) & (squares + offsets < high)) < columns:
        return None
    offset, stored_squares = offsets > 16 * squares, squares + offsets
    deviations, scale = np.ones(columns), None
    if scaled:
        deviations = np.sqrt(squares / (rows - 1))
        scale = 1 / deviations
        gram, stored_squares = gram * scale * scale[:, None], stored_squares * scale**2
        squares = gram.diagonal()
    total = float(squares.sum())
    pairs = whole_spectrum(gram, product_rounding(FLOAT64, total))
    leading = pairs.values[:count]
    outside = float(pairs.values[count:].sum())
    least = min(leading[-1], outside) if count < columns else leading[-1]
    if pairs.rounding > tolerance.variance * least or least <= (2 * EPS[dtype]) ** 2 * stored_squares.sum():
        return None

    axes = pairs.vectors[:, :count]
    axes = axes * axis_signs(axes)
    factors = axes if scale is None else axes * scale[:, None]
    affine = Affine(FLOAT64, None, mean, None, scale, None, offset)
    norms = np.sqrt(squares)
    if dtype == FLOAT32:
        affine = float32_map(affine, rows, norms, leading, axes, tolerance)
    scores = _scores(centred.astype(affine.precision, copy=False), factors.astype(affine.precision, order="C"))
    errors, tied = pairs.rounding / leading, tied_values(leading, pairs.after(count), tolerance)
    model = Decomposition(
        singular_values=np.sqrt(leading),
        axes=axes,
        dtype=dtype,
        mean=mean,
        scale=deviations,
        column_weights=None,
        column_norms=norms,
        total_norm=math.sqrt(total),
        residual_norm=math.sqrt(outside),
        centered=True,
        scaled=scaled,
        affine=affine,
        gain=1.0,
        spectrum=Spectrum(np.maximum(pairs.values, 0) / total, 0.0, 0.0, 0.0, 0.0, rows, float(rows), columns, columns),
        accuracy=Accuracy(
            "covariance", "float64", 2, ("covariance in float64",), tolerance.variance, errors, errors, tied
        ),
    )
    return model, scores.astype(dtype, copy=False), gram


def _scores(centred: Array, factors: Array) -> Array:
    """centred·factors, in its place if it has that shape. Mapping in fresh memory takes longer than the product."""
    if factors.shape[0] != factors.shape[1] or centred.size < 2**16 or not centred.flags.c_contiguous:
        return thin_product(centred, factors)
    multiply_in_place(centred, factors, 256)
    return centred
