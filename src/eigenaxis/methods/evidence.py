"""Minka's choice of dimension (Automatic choice of dimensionality for PCA, 2000), scikit-learn's "mle"."""

import math

import numpy as np

from eigenaxis.matrices.view import View
from eigenaxis.model.decomposition import Spectrum
from eigenaxis.runtime.arrays import Array


def most_probable_count(spectrum: Spectrum, view: View, axes: object = None) -> int | None:
    """A count rule: the dimension, from 1 to p − 1, with the highest evidence under probabilistic PCA."""
    shares = spectrum.shares
    if len(shares) < spectrum.rank:
        return None
    real = int(np.count_nonzero(shares > 1e-15 * shares.max(initial=0)))
    if real < max(view.matrix.shape[1], 2):
        return max(real, 1)  # With no noise left, the evidence is unbounded.
    return int(_log_evidence(shares, spectrum.n_rows).argmax()) + 1


def _log_evidence(values: Array, rows: int) -> Array:
    """The Laplace approximation for each dimension 1 to p − 1. Running sums make it O(p²) in all."""
    size, evidence = len(values), []
    prior = pairs = 0.0
    for count in range(1, size):
        newest, kept, rest = values[count - 1], values[:count], values[count:]
        noise, half = rest.mean(), (size - count + 1) / 2
        prior += math.lgamma(half) - half * math.log(math.pi) - math.log(2)
        pairs += _log_sum(newest - rest) + _log_sum(1 / newest - 1 / kept[:-1])
        angles = size * count - count * (count + 1) / 2
        curvature = pairs + len(rest) * _log_sum(1 / noise - 1 / kept) + angles * math.log(rows)
        likelihood = -rows / 2 * (_log_sum(kept) + len(rest) * math.log(noise))
        volume = (angles + count) / 2 * math.log(2 * math.pi) - curvature / 2 - count / 2 * math.log(rows)
        evidence.append(prior + likelihood + volume)
    return np.array(evidence)


def _log_sum(terms: Array) -> float:
    return float(np.log(np.maximum(terms, 1e-300)).sum())
