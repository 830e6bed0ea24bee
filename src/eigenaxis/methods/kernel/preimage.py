"""Pre-images: kernel ridge regression from the scores back to the rows (Bakır, Weston and Schölkopf, 2004)."""

from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.places import Place
from eigenaxis.methods.kernel.definition import Kernel
from eigenaxis.methods.kernel.expansion import Basis, Expansion
from eigenaxis.methods.kernel.matrix import ComputedMatrix
from eigenaxis.methods.kernel.nystrom import feature_sums
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.memory import available_memory, format_size
from eigenaxis.solvers.methods import Seed

# Solving for all n coefficients costs n³. With more points than this, landmarks carry the map.
MOST_DIRECT = 10_000
LANDMARKS = 2000


def fit_preimage(
    kernel: Kernel,
    scores: Array,
    rows: Any,
    alpha: float,
    rank: int | None,
    seed: Seed,
    place: Place,
    memory: int | None,
) -> Expansion:
    """The map from scores to rows. The ridge `alpha` shrinks it towards the mean row, so an offset does no harm."""
    size = len(scores)
    if (needed := 24 * size * rows.shape[1]) > max(2**25, available := available_memory()):
        raise InputError(
            f"Pre-images of {size:,} x {rows.shape[1]:,} data are dense and need {format_size(needed)}, but "
            f"{format_size(available)} is available. Leave out fit_inverse_transform, or use fewer columns."
        )
    targets = rows.astype(np.float64) if isinstance(rows, np.ndarray) else rows.astype(np.float64).toarray()
    mean = targets.mean(axis=0)
    targets -= mean
    scores = scores.astype(np.float64) if scores.shape[1] else np.zeros((size, 1))
    # Nothing centres this kernel, so it is taken whole and not anchored.
    kernel = Kernel(kernel.name, kernel.gamma, kernel.degree, kernel.coef0, kernel.function, shift=scores.mean(axis=0))
    budget = place.budget(memory)
    if rank is None and (size <= MOST_DIRECT or not kernel.definite) and 16 * size**2 <= max(budget, 2**25):
        matrix = ComputedMatrix(kernel, scores, place, 0).whole()
        return Expansion(kernel, Basis.of(scores), _ridge(matrix, targets, alpha), mean)
    rank = rank or min(LANDMARKS, max(100, int(np.sqrt(budget / 512))))
    sums = feature_sums(kernel, scores, targets, rank, seed, place, memory)
    return Expansion(
        kernel, Basis.of(sums.landmarks.rows), sums.landmarks.mix @ _ridge(sums.gram, sums.products, alpha), mean
    )


def _ridge(matrix: Array, targets: Array, alpha: float) -> Array:
    from scipy import linalg

    matrix.flat[:: len(matrix) + 1] += alpha
    try:
        return linalg.cho_solve(linalg.cho_factor(matrix.T, check_finite=False), targets, check_finite=False)
    except linalg.LinAlgError:  # The kernel is indefinite, or alpha is lost in its rounding.
        return linalg.lstsq(matrix.T, targets, len(matrix) * 2.0**-52, overwrite_a=True, lapack_driver="gelsy")[0]
