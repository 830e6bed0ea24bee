"""Orthonormal bases, on the host or on a device."""

import numpy as np

from eigenaxis.matrices.places import place_of
from eigenaxis.runtime.arrays import EPS64, Array, column_norms


def orthonormalize(thin: Array) -> Array:
    """Q of thin = QR, so that each column is freed only of those before it. May overwrite `thin`.

    Cholesky QR runs at the speed of a matrix product, and a second round repairs what the first loses.
    Columns too near dependence for that go to Householder's method.
    """
    place = place_of(thin)
    for _ in range(3):
        gram = place.gram(thin)
        norms = np.sqrt(gram.diagonal())
        if not norms.all():
            break
        try:
            inverse = np.linalg.inv(np.linalg.cholesky(gram / norms / norms[:, None])).T
        except np.linalg.LinAlgError:
            break
        growth = column_norms(inverse).max(initial=0)
        if not growth < 0.01 / np.sqrt(place.xp.finfo(thin.dtype).eps):
            break
        thin = place.multiply(thin, inverse / norms[:, None])
        if growth < 3:
            return thin
    return place.xp.linalg.qr(thin)[0]


def factored(thin: Array, cancelled: float = 0.0) -> tuple[Array, Array] | None:
    """Orthonormal Q and a square R on the host, with thin = QR, from the eigenpairs of thinᵀ·thin.

    None if the columns are so near dependence, or so small beside what was `cancelled` in making them,
    that Q would magnify their rounding.
    """
    place = place_of(thin)
    squares, mix = np.linalg.eigh(place.gram(thin))
    if not squares[0] > max(squares[-1] / 64**2, cancelled**2, 1e-280):
        return None
    roots = np.sqrt(squares)
    basis, factor = thin @ place.put(mix / roots), (mix * roots).T
    if roots[-1] > 4 * roots[0] and (again := factored(basis)):  # One round errs by eps times that ratio squared.
        return again[0], again[1] @ factor
    return basis, factor


def free_of(basis: Array, fresh: Array, rng: np.random.Generator) -> Array:
    """Orthonormal `fresh`, made orthogonal to `basis` too. Random directions replace those that lie within it."""
    place = place_of(fresh)
    for _ in range(4):
        overlap = basis.T @ fresh
        largest = float(abs(overlap).max())
        if largest < 4 * EPS64:
            break
        fresh -= basis @ overlap
        if largest < 1e-9:
            break  # The lengths and angles changed by the square of this, which is below rounding.
        lost = (fresh * fresh).sum(0) < 1e-12
        fresh[:, lost] = place.normal(rng, (len(fresh), int(lost.sum())))
        fresh = orthonormalize(fresh)
    return fresh


def graded_root(gram: Array) -> Array:
    """R with RᵀR = gram, accurate entry by entry even where the diagonal spans many orders of magnitude."""
    norms = np.sqrt(np.maximum(gram.diagonal(), 0))
    divisors = np.where(norms > 0, norms, 1)
    values, vectors = np.linalg.eigh(gram / divisors / divisors[:, None])
    return np.sqrt(np.maximum(values, 0))[:, None] * vectors.T * norms


def complete(axes: Array, count: int) -> Array:
    """`axes` followed by further orthonormal columns, `count` in all. The choice is deterministic."""
    size, found = axes.shape
    full = np.zeros((size, count), axes.dtype)
    full[:, :found] = axes
    # Coordinates that no axis touches, those of constant columns, are the natural first choice.
    unused = np.flatnonzero(~axes.any(axis=1))[: count - found]
    full[unused, found + np.arange(len(unused))] = 1
    found += len(unused)
    if found < count:
        fresh = np.random.default_rng(0).standard_normal((size, count - found)).astype(axes.dtype)
        for _ in range(2):
            fresh = orthonormalize(fresh - full[:, :found] @ (full[:, :found].T @ fresh))
        full[:, found:] = fresh
    return full
