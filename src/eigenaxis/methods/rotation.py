"""Varimax and promax: turn components so that each loads on few columns."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from eigenaxis.errors import ConvergenceError, InputError
from eigenaxis.methods.components import axis_signs
from eigenaxis.runtime.arrays import Array, column_norms, spans_of

ROTATIONS = ("varimax", "promax")
PROMAX_POWER = 4
PLAIN_STEPS, MAX_STEPS = 100, 50_000
# A row this much shorter than the longest has no direction worth the equal say that normalising would give it.
NEGLIGIBLE_ROW = 1e-7

Moments = Callable[[Array], tuple[Array, Array]]
"""For a rotation R and Z = L·R: ZᵀZ³ and (Z²)ᵀZ², with powers taken entry by entry."""


@dataclass(frozen=True)
class Rotation:
    """Rotated components, largest first.

    loadings:    the given loadings times `matrix`, shape (p, k). For promax they are the pattern.
    variance:    what each rotated component explains. The sum is unchanged.
    correlation: between the rotated components; the identity for varimax.
    """

    method: str
    loadings: Array
    matrix: Array
    variance: Array
    correlation: Array

    @property
    def structure(self) -> Array:
        """The covariance of each column with each rotated component."""
        return self.loadings @ self.correlation


def rotate_loadings(loadings: Array, method: str = "varimax", normalize: bool = True) -> Rotation:
    """Rotate axes that are scaled by their standard deviations. `normalize` is Kaiser's: every column counts alike."""
    if method not in ROTATIONS:
        raise InputError(f"The rotation is {method!r}. Choose from {', '.join(ROTATIONS)}.")
    loadings = np.asarray(loadings, np.float64)
    if loadings.ndim != 2 or not loadings.size or not np.isfinite(loadings).all() or not loadings.any(axis=0).all():
        raise InputError("These loadings cannot be rotated. Give a matrix of finite numbers with no column of zeros.")
    matrix = varimax(loadings, normalize)
    correlation = np.eye(len(matrix))
    if method == "promax":
        oblique = _promax(loadings @ matrix)
        matrix, correlation = matrix @ oblique, np.linalg.inv(oblique.T @ oblique)
    turned = loadings @ matrix
    variance = (correlation * (turned.T @ turned)).sum(axis=0)
    # Equal variances keep their order, whatever the rounding.
    order = np.argsort(-np.round(variance / variance.max(), 8), kind="stable")
    change = (np.eye(len(matrix)) * axis_signs(turned))[:, order]
    matrix = matrix @ change
    return Rotation(method, loadings @ matrix, matrix, variance[order], change.T @ correlation @ change)


def varimax(loadings: Array, normalize: bool = True) -> Array:
    """The orthogonal k x k matrix that maximises the variance of the squared loadings, climbing from the identity."""
    norms = column_norms(loadings.T)
    kept = norms > NEGLIGIBLE_ROW * norms.max()
    rows = loadings[kept] / norms[kept, None] if normalize else loadings / norms.max()
    moments, second = _moments(rows), rows.T @ rows
    rotation = last_turn = identity = np.eye(rows.shape[1])
    last_value, last_gain, streak = -np.inf, np.inf, 0
    for step in range(MAX_STEPS):
        cubes, squares = moments(rotation)
        gram = rotation.T @ second @ rotation
        sums = gram.diagonal()
        cubes = cubes - gram * sums / len(rows)
        squares = squares - (np.outer(sums, sums) + 2 * gram**2) / (3 * len(rows))
        (gain, turn), value, size = _best_pair(cubes, squares), cubes.trace(), sums @ sums / len(rows)
        if gain <= 1e-19 * size:
            return rotation
        # The usual step turns all axes at once, but it stalls on symmetric loadings and can swing back and forth.
        # Where rounding hides the rise of the criterion, progress shows in what is left to gain.
        if value - last_value > gain / 100 if gain > 1e-13 * size else gain < last_gain:
            turn = nearest_orthogonal(cubes)
            # Momentum comes in late, so that the climb ends on the summit that the plain steps lead to.
            streak += step > PLAIN_STEPS
            if streak:
                turn = nearest_orthogonal(turn + streak / (streak + 3) * (last_turn - identity))
        else:
            streak = 0
        rotation, last_turn, last_value, last_gain = rotation @ turn, turn, value, gain
    raise ConvergenceError(f"Varimax did not settle in {MAX_STEPS:,} steps. Rotate fewer components.")


def nearest_orthogonal(matrix: Array) -> Array:
    """(M·Mᵀ)^(−1/2)·M, by the SVD, which also serves a singular M."""
    left, _, right = np.linalg.svd(matrix)
    return left @ right


def _best_pair(cubes: Array, squares: Array) -> tuple[float, Array]:
    """The most that turning two axes alone can gain, and that turn, by Kaiser's formula for the angle."""
    sine = 4 * (cubes.T - cubes)
    cosine = cubes.diagonal() + cubes.diagonal()[:, None] - 6 * squares
    angles = np.triu(np.arctan2(sine, cosine), 1) / 4
    gains = np.hypot(sine, cosine) * np.sin(2 * angles) ** 2 / 2
    gains[np.hypot(sine, cosine) < 1e-13 * np.abs(squares).max()] = 0  # Every angle is as good.
    first, second = np.unravel_index(gains.argmax(), gains.shape)
    turn, angle = np.eye(len(cubes)), angles[first, second]
    turn[[first, second], [second, first]] = -np.sin(angle), np.sin(angle)
    turn[[first, second], [first, second]] = np.cos(angle)
    return float(gains[first, second]), turn


def _moments(rows: Array) -> Moments:
    size, count = rows.shape

    def from_rows(rotation: Array) -> tuple[Array, Array]:
        turned = rows @ rotation
        squared = turned * turned
        return turned.T @ (squared * turned), squared.T @ squared

    if count > 32 or size < count**3 / 4:
        return from_rows
    # All fourth moments are summed once, and the steps then cost nothing in the number of rows.
    first, second = np.triu_indices(count)
    fourth = np.zeros((len(first), len(first)))
    for span in spans_of(size, 2048):
        products = rows[span, first] * rows[span, second]
        fourth += products.T @ products
    place = np.empty((count, count), np.intp)
    place[first, second] = place[second, first] = np.arange(len(first))
    twice = np.where(first == second, 1.0, 2.0)[:, None]

    def from_tensor(rotation: Array) -> tuple[Array, Array]:
        pairs = twice * rotation[first] * rotation[second]
        contracted = fourth @ pairs
        return rotation.T @ (contracted[place] * rotation).sum(axis=1), pairs.T @ contracted

    return from_tensor


def _promax(loadings: Array) -> Array:
    """Hendrickson and White's oblique fit to a power of the varimax loadings, scaled to components of unit variance."""
    norms = column_norms(loadings)
    unit = loadings / norms
    fitted = np.linalg.lstsq(unit, unit * np.abs(unit) ** (PROMAX_POWER - 1))[0] / norms[:, None]
    return fitted * column_norms(np.linalg.inv(fitted).T)
