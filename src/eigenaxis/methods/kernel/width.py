"""A kernel's γ, chosen from the data."""

from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.methods.kernel.definition import STATIONARY, is_long_integer, row_sizes
from eigenaxis.runtime.arrays import spans_of

WIDTH_RULES = {"auto": 0.25, "median": 0.5}
"""The share of pairs that lie within the width, where γ·distance is 1."""
PAIRS = 20_000


def choose_gamma(name: str, rows: Any, rule: str) -> float:
    """1 / a quantile of the distances between distinct points, in the kernel's own measure of distance.

    For the polynomial and sigmoid kernels, 1 / the mean of x·x.
    """
    size = rows.shape[0]
    if size * (size - 1) <= 2 * PAIRS:
        first, second = np.triu_indices(size, 1)
    else:
        first, second = np.random.default_rng(0).integers(size, size=(2, PAIRS))
    if name not in STATIONARY:
        first = np.concatenate([first, second])
    sizes, exact = [], np.int64 if is_long_integer(rows) else np.float64
    for span in spans_of(len(first), max(1, 2**20 * size // max(rows.size, 1))):
        gaps = rows[first[span]].astype(exact)
        gaps = (gaps - rows[second[span]].astype(exact) if name in STATIONARY else gaps).astype(np.float64, copy=False)
        dense, rest = (gaps, None) if isinstance(gaps, np.ndarray) else (np.zeros((gaps.shape[0], 0)), gaps)
        with np.errstate(all="ignore"):
            sizes.append(row_sizes(dense, rest, 1 if name == "laplacian" else 2))
    distinct = np.concatenate(sizes)
    distinct = distinct[distinct > 0]
    if not len(distinct):
        return 1.0
    width = float(np.quantile(distinct, WIDTH_RULES[rule], method="lower") if name in STATIONARY else distinct.mean())
    if not 1e-300 < width < 1e300:
        raise InputError("The distances between rows are beyond the range of float64. Scale the data first.")
    return 1 / width
