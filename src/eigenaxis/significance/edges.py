"""Where the largest eigenvalue of independent noise columns lies, when their variances differ (El Karoui, 2007)."""

import numpy as np

from eigenaxis.runtime.arrays import Array

BINS = 512


def noise_edge(variances: Array, n_dof: float, weights: Array | None = None) -> tuple[float, float]:
    """The centre and scale for which the largest sample eigenvalue is centre + scale·TW₁.

    `n_dof` is the number of rows less what was fitted. `weights` says how many columns each variance stands for.
    """
    largest = float(variances.max())
    if not largest > 0:
        return 0.0, 0.0
    levels, counts = _binned(variances / largest, np.ones(len(variances)) if weights is None else weights)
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


def _binned(levels: Array, weights: Array) -> tuple[Array, Array]:
    """Many variances in [0, 1] as the means of narrow bins, which leaves their sum as it is."""
    if len(levels) > 2 * BINS:
        bins = (np.sqrt(levels) * BINS).astype(np.intp)
        counts = np.bincount(bins, weights)
        levels, weights = np.bincount(bins, weights * levels) / np.maximum(counts, 1e-300), counts
    return levels[weights > 0], weights[weights > 0]
