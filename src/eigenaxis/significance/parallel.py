"""Parallel analysis: each eigenvalue against its counterpart in data whose columns were shuffled."""

import math
from dataclasses import replace

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.affine import COLUMNS, ROWS
from eigenaxis.matrices.room import require_room
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.progress import track
from eigenaxis.runtime.threads import ordered_map, thread_count
from eigenaxis.significance.evidence import Evidence, Verdict, leading_run
from eigenaxis.significance.resampling import analysed_array, batches, short_gram
from eigenaxis.solvers.eigenpairs import Tolerance
from eigenaxis.solvers.methods import top_of_matrix

# Large matrices get fewer shuffles, as their eigenvalues hardly vary.
MOST_SHUFFLES, SHUFFLED_VALUES = 200, 4 * 10**6
SMALLEST_ALPHA = 1e-4


def parallel_analysis(evidence: Evidence, alpha: float) -> Verdict:
    if alpha < SMALLEST_ALPHA:
        raise InputError(f"alpha is {alpha:g}, which needs too many shuffles. Give {SMALLEST_ALPHA:g} or more.")
    assert evidence.data is not None
    matrix, affine = evidence.data()
    count = len(evidence.spectrum.shares)
    needed = (1 + thread_count()) * (math.prod(matrix.shape) + 3 * min(matrix.shape) ** 2) * affine.precision.itemsize
    require_room(matrix, needed, "Parallel analysis", "Use the default test, which reads little")
    columns = analysed_array(matrix, replace(affine, rows=None), COLUMNS)
    roots = affine.factors(ROWS)
    if roots is not None:
        columns, roots = columns[:, roots > 0], roots[roots > 0].astype(columns.dtype)
    # An eigenvalue passes if at most `allowed` − 1 shuffles beat it, which happens to noise with probability alpha.
    allowed = max(1, int(alpha * min(MOST_SHUFFLES, SHUFFLED_VALUES / columns.size)))
    shuffles = math.ceil(allowed / alpha) - 1

    def shares(batch: tuple[int, np.random.Generator]) -> Array:
        size, rng = batch
        stack = rng.permuted(np.broadcast_to(columns, (size, *columns.shape)), axis=2)
        if roots is not None:
            stack -= evidence.centered * (stack @ roots**2)[..., None] / len(roots)
            stack *= roots
        return np.array([_leading_shares(gram, count) for gram in short_gram(stack)])

    work = batches(shuffles, columns.size, seed=0)
    found = np.concatenate(list(track(ordered_map(shares, work), "Parallel analysis", len(work))))
    return leading_run(evidence, np.sort(found, axis=0)[-allowed] * (1 + 1e-9))


def _leading_shares(gram: Array, count: int) -> Array:
    if len(gram) < 1000:
        return np.linalg.eigvalsh(gram)[::-1][:count] / gram.trace()
    return top_of_matrix(gram, count, Tolerance(1e-4), 0).values[:count] / gram.trace()
