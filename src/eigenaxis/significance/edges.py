"""Where the largest eigenvalue of independent noise columns lies, when their variances differ (El Karoui, 2007)."""

import numpy as np

from eigenaxis.runtime.arrays import Array

BINS, WEIGHT_BINS = 512, 128


def noise_edge(variances: Array, n_dof: float, weights: Array | None = None) -> tuple[float, float]:
    """The centre and scale for which the largest sample eigenvalue is centre + scale·TW₁.

    `n_dof` is the number of rows less what was fitted. `weights` says how many columns each variance stands for.
    """
    largest = float(variances.max())
    if not largest > 0:
        return 0.0, 0.0
    variances, counts = condensed(variances, np.ones(len(variances)) if weights is None else weights)
    levels = variances / largest
    # With u = τc / (1 − τc), the edge is at the c where Σu² = n. Newton's method on 1/‖u‖ as a function of 1/c, which
    # is concave, climbs to it from a point known to lie below.
    inverse = float((levels * (1 + np.sqrt(counts / n_dof))).max())
    for _ in range(50):
        u = levels / (inverse - levels)
        squares = counts * u * u
        size = squares.sum()
        step = size * (np.sqrt(size / n_dof) - 1) / (squares @ (1 / (inverse - levels)))
        if step < 1e-7 * (inverse - levels.max()):
            break
        inverse += step
    centre = inverse * (1 + counts @ u / n_dof)
    scale = inverse * np.cbrt((1 + squares @ u / n_dof) / n_dof**2)
    return float(largest * centre), float(largest * scale)


def condensed(variances: Array, weights: Array) -> tuple[Array, Array]:
    """Without those of no weight, and in bins if there are many. The largest stays as it is."""
    if len(variances) <= 2 * BINS or not (largest := variances.max()) > 0:
        return variances[weights > 0], weights[weights > 0]
    levels, counts = _binned(variances / largest, weights, BINS)
    return levels * largest, counts


def unmixed(left: Array, leverage: Array) -> Array:
    """The diagonal Ψ for which PΨP has about the diagonal `left`, where P projects and has diagonal 1 − `leverage`."""
    free = np.maximum(1 - leverage, 1e-12)
    variances = left / free
    # P mixes each variance with the others, which pulls it towards their mean. This undoes that.
    return variances + np.minimum(leverage / free, 0.5) * np.maximum(variances - left.sum() / free.sum(), -variances)


def weight_histogram(weights: Array | None) -> Array | None:
    """The levels of the positive row weights and the rows at each, shape (2, m). None if they are all alike."""
    if weights is None or np.ptp(positive := weights[weights > 0]) <= 1e-9:
        return None
    levels, counts = _binned(positive / positive.max(), np.ones(len(positive)), WEIGHT_BINS)
    return np.array([levels * positive.max(), counts])


def _binned(levels: Array, weights: Array, bins: int) -> tuple[Array, Array]:
    """Values in [0, 1] as the means of narrow bins, which leaves their sum as it is."""
    places = (np.sqrt(levels) * bins).astype(np.intp)
    counts = np.bincount(places, weights)
    return np.bincount(places, weights * levels)[counts > 0] / counts[counts > 0], counts[counts > 0]
