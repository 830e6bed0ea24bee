"""Eigenpairs of a symmetric matrix at hand, from LAPACK or from its device's counterpart."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from eigenaxis.matrices.places import HOST, MIN_DEVICE_ORDER, Place, place_of
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.threads import brief_blas_work
from eigenaxis.solvers.eigenpairs import Eigenpairs, solver_rounding


def eigh_seconds(size: int, count: int | None = None, place: Place = HOST) -> float:
    """Rough cost of all the eigenvalues, with `count` vectors or all of them."""
    if place.speed > 1 and size >= MIN_DEVICE_ORDER:
        return 1.5e-5 * size + 3e-10 * size**3 / place.speed  # Each column waits for the one before.
    whole = 1.3e-10 * size**3 + 5e-8 * size**2
    if count is None or size < 200:
        return whole
    return min(whole, 4.5e-11 * size**3 + 2.5e-8 * size**2 + count * size * (2e-7 + 6e-11 * size))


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

    def leading(count: int) -> Array:
        vectors = None
        with brief_blas_work(eigh_seconds(size, count)):
            if count < size / 8:
                with suppress(np.linalg.LinAlgError):  # Bisection cannot cut through a cluster of equal values.
                    wanted = {"select": "i", "select_range": (size - count, size - 1), "lapack_driver": "stebz"}
                    vectors = eigh_tridiagonal(diagonal, beside, **wanted)[1]
            if vectors is None:
                vectors = eigh_tridiagonal(diagonal, beside)[1][:, -count:]
            vectors[1:] = lapack.dormqr("L", "N", reflectors[1:, :-1], factors, vectors[1:], 64 * (count + 65))[0]
        return vectors[:, ::-1]

    return eigh_tridiagonal(diagonal, beside, eigvals_only=True, lapack_driver="sterf"), leading
