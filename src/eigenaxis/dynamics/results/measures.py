"""Formulas on modes and projections."""

import numpy as np

from eigenaxis.methods.interpretation import ratio
from eigenaxis.runtime.arrays import Array


def cosine_content(scores: Array) -> Array:
    """How much of projection i is a cosine of i half periods, as it would be under free diffusion (Hess)."""
    frames, count = scores.shape
    centred = scores - scores.mean(axis=0, dtype=np.float64)
    phases = np.linspace(0, np.pi, frames)
    products = np.array([(np.cos((mode + 1) * phases) * centred[:, mode]).sum() for mode in range(count)])
    squares = frames * np.einsum("ij,ij->j", centred, centred)
    return ratio(2 * products**2, squares)


def collectivity(squares: Array) -> Array:
    """The share of atoms that move in each mode, from squared displacements of shape (atoms, k) (Brüschweiler)."""
    shares = squares / squares.sum(axis=0)
    return np.exp(-(shares * np.log(np.where(shares > 0, shares, 1))).sum(axis=0)) / len(squares)


def rmsip(ours: Array, theirs: Array) -> float:
    """The root mean square inner product of two sets of as many orthonormal columns (Amadei)."""
    return float(np.linalg.norm(ours.T.astype(np.float64) @ theirs) / np.sqrt(ours.shape[1]))


def covariance_overlap(ours: Array, our_variance: Array, theirs: Array, their_variance: Array) -> float:
    """1 − ‖A^½ − B^½‖ / √(tr A + tr B), for the covariances that these axes and variances make (Hess)."""
    shared = np.sqrt(our_variance) @ (ours.T.astype(np.float64) @ theirs) ** 2 @ np.sqrt(their_variance)
    return 1 - float(np.sqrt(max(1 - 2 * shared / (our_variance.sum() + their_variance.sum()), 0)))


def correlations(covariance: Array) -> Array:
    """Scale a covariance matrix to a unit diagonal, in place. What does not move correlates with nothing."""
    deviations = np.sqrt(covariance.diagonal())
    factors = np.divide(1, deviations, out=np.zeros_like(deviations), where=deviations > 0)
    covariance *= factors
    covariance *= factors[:, None]
    return np.clip(covariance, -1, 1, out=covariance)
