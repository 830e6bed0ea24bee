"""Eigenpairs of a symmetric matrix at hand, from LAPACK or from its device's counterpart."""

from collections.abc import Callable

import numpy as np

from eigenaxis.matrices.places import HOST, MIN_DEVICE_ORDER, Place, place_of
from eigenaxis.runtime.arrays import EPS64, Array, column_norms
from eigenaxis.runtime.threads import brief_blas_work
from eigenaxis.solvers.eigenpairs import Eigenpairs, solver_rounding


def eigh_seconds(size: int, count: int | None = None, place: Place = HOST) -> float:
    """Rough cost of all the eigenvalues, with `count` vectors or all of them."""
    if place.speed > 1 and size >= MIN_DEVICE_ORDER:
        return 1.5e-5 * size + 3e-10 * size**3 / place.speed  # Each column waits for the one before.
    whole = 1.3e-10 * size**3 + 5e-8 * size**2
    if count is None or size <= 128:  # The gain would not repay importing SciPy.
        return whole
    return min(whole, 3e-11 * size**3 + 3e-8 * size**2 + count * size * (8e-8 + 1.2e-10 * size))


def whole_spectrum(matrix: Array, rounding: float, count: int | None = None) -> Eigenpairs:
    """Every eigenvalue, and at least the `count` leading vectors."""
    size, place, leading = len(matrix), place_of(matrix), None
    if size <= 24 or place is not HOST:
        values, vectors = place.eigh(matrix)
    elif count is None or eigh_seconds(size, count) >= eigh_seconds(size):
        with brief_blas_work(eigh_seconds(size)):
            values, vectors = np.linalg.eigh(matrix)
    else:
        values, leading = _reduced(matrix)
        vectors = leading(count)[:, ::-1]
    rounding += solver_rounding(max(values[-1], -values[0]))
    residuals = np.zeros(vectors.shape[1])
    return Eigenpairs(values[::-1], vectors[:, ::-1], residuals, rounding=rounding, lowest=values[0], leading=leading)


def _reduced(matrix: Array) -> tuple[Array, Callable[[int], Array]]:
    """All the values, rising, and a function that gives so many leading vectors.

    LAPACK's drivers give either some pairs or all. Its steps give all values, and only the vectors wanted.
    """
    from scipy.linalg import eigh_tridiagonal, lapack

    size = len(matrix)
    with brief_blas_work(eigh_seconds(size, 1)):
        reflectors, diagonal, beside, factors, _ = lapack.dsytrd(matrix.T, lower=1, lwork=64 * size)
    values = eigh_tridiagonal(diagonal, beside, eigvals_only=True, lapack_driver="sterf")

    def leading(count: int) -> Array:
        with brief_blas_work(eigh_seconds(size, count)):
            vectors = _by_inverse_iteration(diagonal, beside, values, count) if 0 < count < size / 6 else None
            if vectors is None:
                vectors = eigh_tridiagonal(diagonal, beside)[1][:, -count:]
            vectors[1:] = lapack.dormqr("L", "N", reflectors[1:, :-1], factors, vectors[1:], 64 * (count + 65))[0]
        return vectors[:, ::-1]

    return values, leading


def _by_inverse_iteration(diagonal: Array, beside: Array, values: Array, count: int) -> Array | None:
    """A tridiagonal matrix's vectors for the last `count` of its values, unless a cluster spoils them."""
    from scipy.linalg import lapack

    size, norm = len(values), max(values[-1], -values[0]) or 1.0
    # LAPACK's test of convergence assumes a norm near 1.
    diagonal, beside, values = diagonal / norm, beside / norm, values[-count:] / norm
    vectors, failed = lapack.dstein(diagonal, beside, values, np.ones(size, np.intc), np.full(size, size, np.intc))
    residuals = (diagonal[:, None] - values) * vectors
    residuals[1:] += beside[:, None] * vectors[:-1]
    residuals[:-1] += beside[:, None] * vectors[1:]
    residuals -= (vectors * residuals).sum(axis=0) * vectors  # That part is the rounding of the values.
    orthogonal = np.abs(vectors.T @ vectors - np.eye(count)).max() < 1000 * EPS64
    return vectors if not failed and orthogonal and column_norms(residuals).max() < solver_rounding(1.0) else None
