"""Thick-restart block Lanczos, for the largest eigenpairs of any symmetric operator."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from eigenaxis.errors import ConvergenceError
from eigenaxis.runtime.arrays import Array, column_norms
from eigenaxis.solvers.eigenpairs import Eigenpairs, Tolerance, estimate_rest_squares, solver_rounding
from eigenaxis.solvers.orthogonal import extend, orthonormalize

MAX_STEPS = 1000


@dataclass(frozen=True, slots=True)
class Operator:
    """A symmetric matrix S, known by its products. It need not be definite.

    apply:    S·thin, in float64.
    trace:    tr S, needed only for the estimate of the remaining Σλ².
    rounding: the absolute error that rounded products may put into an eigenvalue.
    seconds:  the rough cost of one product with 16 vectors, which sets how often convergence is tested.
    """

    apply: Callable[[Array], Array]
    size: int
    trace: float = 0.0
    rounding: float = 0.0
    seconds: float = 1.0


def block_size(count: int) -> int:
    """Sixteen float32 values fill a vector register. Wider blocks need more products but fewer passes."""
    return 16 if count <= 80 else 32 if count <= 320 else 64


def basis_size(count: int, block: int) -> int:
    return block * max(12, -(-5 * count // (2 * block)) + 5)


def krylov(operator: Operator, count: int, tolerance: Tolerance, rng: np.random.Generator) -> Eigenpairs:
    """The `count` algebraically largest eigenpairs, each within the tolerance or at the operator's rounding."""
    block = block_size(count)
    while basis_size(count, block) + block < operator.size:
        pairs = _lanczos(operator, count, block, tolerance, rng)
        if not _may_hide_copies(pairs, block, tolerance):
            return pairs
        block = min(4 * block, count)
    # The basis would fill the space, so the products with the identity are no dearer.
    return whole_spectrum(operator.apply(np.eye(operator.size)), operator.rounding)


def whole_spectrum(matrix: Array, rounding: float) -> Eigenpairs:
    """Every eigenpair of a symmetric matrix, from LAPACK."""
    values, vectors = np.linalg.eigh(matrix)
    rounding += solver_rounding(max(values[-1], -values[0]))
    return Eigenpairs(values[::-1], vectors[:, ::-1], np.zeros(len(values)), rounding=rounding)


def _lanczos(operator: Operator, count: int, block: int, tolerance: Tolerance, rng: np.random.Generator) -> Eigenpairs:
    limit = basis_size(count, block)
    basis = np.empty((operator.size, limit), order="F")
    projected = np.zeros((limit, limit))
    fresh = probes = orthonormalize(rng.standard_normal((operator.size, block)))
    filled, untested_seconds = 0, 0.0
    for step in range(MAX_STEPS):
        last = slice(filled, filled + block)
        filled += block
        basis[:, last] = fresh
        image = operator.apply(fresh)
        if step == 0:
            probe_images = image
        known = basis[:, :filled]
        projected[:filled, last] = known.T @ image
        remainder = image - known @ projected[:filled, last]
        fresh = extend(known, remainder, rng)
        full = filled + block > limit
        untested_seconds += operator.seconds + operator.size * filled * block * 2e-10
        if filled <= count or not (full or untested_seconds > 2 * eigh_seconds(filled)):
            continue
        untested_seconds = 0.0
        values, mix = np.linalg.eigh(projected[:filled, :filled], UPLO="U")
        values, mix = values[::-1], mix[:, ::-1]
        # S·Q = Q·H + remainder·Eᵀ, so a Ritz vector's residual comes from its last block alone.
        residuals = column_norms((fresh.T @ remainder) @ mix[last, : count + 1])
        following = float(values[count] + residuals[count])
        rounding = operator.rounding + solver_rounding(max(values[0], -values[-1]))
        if step and tolerance.met(values[:count], residuals[:count], following, rounding / 8).all():
            vectors = known @ np.ascontiguousarray(mix[:, :count])
            pairs = Eigenpairs(values[:count], vectors, residuals[:count], min(following, values[count - 1]), rounding)
            pairs.rest_squares = estimate_rest_squares(pairs, probes, probe_images, operator.trace)
            return pairs
        if full:
            filled = limit - block * max(1, (limit - count) * 2 // (3 * block))
            basis[:, :filled] = known @ np.ascontiguousarray(mix[:, :filled])
            projected[:filled, :filled] = np.diag(values[:filled])
    raise ConvergenceError(
        f"The Krylov iteration did not reach the tolerance in {MAX_STEPS} passes. "
        "Ask for fewer components, give a larger tol, or use solver='svd'."
    )


def eigh_seconds(size: int) -> float:
    """Rough cost of LAPACK's full eigendecomposition."""
    return 1.3e-10 * size**3 + 1e-7 * size**2


def _may_hide_copies(pairs: Eigenpairs, block: int, tolerance: Tolerance) -> bool:
    """A block of b vectors finds b copies of a repeated eigenvalue at most, so b equal values may stand for more."""
    values, residuals = pairs.values, pairs.residuals
    if len(values) <= block:
        return False
    first, final = values[:-block], values[block - 1 : -1]
    blur = 2 * np.maximum(residuals[:-block], residuals[block - 1 : -1]) + pairs.rounding
    matters = final - values[-1] > tolerance.variance * np.abs(final) / 2 + pairs.rounding
    return bool(((first - final <= blur) & matters).any())
