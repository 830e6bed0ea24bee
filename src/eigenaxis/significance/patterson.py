"""Sequential Tracy-Widom tests with the effective size of Patterson, Price and Reich (2006)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.model.decomposition import Spectrum
from eigenaxis.runtime.arrays import Array
from eigenaxis.significance import tracy_widom_law

FEWEST_REMAINING = 10
TW_MEAN, TW_VARIANCE = -1.2065336, 1.6077810


@dataclass(frozen=True)
class TracyWidomTable:
    """The columns of EIGENSOFT's twstats, one entry an eigenvalue. NaN where fewer than 10 eigenvalues remain.

    statistic_error: the standard error that an estimated tr S² leaves in the statistic. P-values allow for it.
    effective_size:  the number of independent columns that would spread the remaining eigenvalues as widely.
    """

    statistic: Array
    statistic_error: Array
    effective_size: Array

    @cached_property
    def log10_p(self) -> Array:
        nodes, weights = np.polynomial.hermite_e.hermegauss(9 if (self.statistic_error > 1e-6).any() else 1)
        logs = tracy_widom_law.log_sf(self.statistic + nodes[:, None] * self.statistic_error)
        with np.errstate(invalid="ignore"):
            return np.logaddexp.reduce(logs + np.log(weights / weights.sum())[:, None]) / np.log(10)

    @property
    def p_value(self) -> Array:
        return 10.0**self.log10_p


def twstats(eigenvalues: Any, n_rows: int | None = None) -> TracyWidomTable:
    """The table for all the eigenvalues of a centred matrix, such as an .eval file holds.

    Give `n_rows` if there were more rows than columns. The default is one more than the positive eigenvalues.
    """
    values = np.asarray(eigenvalues, np.float64)
    if values.ndim != 1 or not np.isfinite(values).all() or not (values > 0).any():
        raise InputError("The eigenvalues cannot be tested. Give a list of finite numbers, some of them positive.")
    values = np.sort(values / values.max())[::-1]
    values[values < 1e-14] = 0
    positive = int(np.count_nonzero(values))
    if n_rows is not None and n_rows <= positive:
        raise InputError(f"n_rows is {n_rows}, but {positive} positive eigenvalues need at least {positive + 1} rows.")
    rows = n_rows or positive + 1
    return table(Spectrum(values, 0.0, 0.0, 0.0, 0.0, rows, rows, len(values), positive), rows - 1)


def table(spectrum: Spectrum, dimensions: int) -> TracyWidomTable:
    """`dimensions` counts all the eigenvalues of the rows' Gram matrix, zeros too, less one for centring."""
    centre, scale, error, sizes = _null_law(spectrum, dimensions)
    return TracyWidomTable((spectrum.shares - centre) / scale, error, sizes)


def critical_shares(spectrum: Spectrum, dimensions: int, critical: float) -> Array:
    """The share that each eigenvalue must beat; infinite where there is no test."""
    centre, scale, error, _ = _null_law(spectrum, dimensions)
    # An uncertain statistic widens the law about its mean.
    widened = TW_MEAN + (critical - TW_MEAN) * np.sqrt(1 + error**2 / TW_VARIANCE)
    return np.nan_to_num(centre + widened * scale, nan=np.inf)


def _null_law(spectrum: Spectrum, dimensions: int) -> tuple[Array, Array, Array, Array]:
    """For each eigenvalue: the centre and scale as shares, the statistic's standard error and the effective size."""
    remaining = dimensions - np.arange(len(spectrum.shares), dtype=np.float64)
    remaining[remaining < FEWEST_REMAINING] = np.nan
    sums, squares = (tail[:-1] for tail in tail_sums(spectrum))
    with np.errstate(all="ignore"):
        # The second line is for a tr S² one standard error higher.
        sizes = effective_size(remaining, sums, squares + np.array([[0], [spectrum.rest_squares_error]]))
        long, short = np.sqrt(np.maximum(sizes, remaining) - 1), np.sqrt(np.minimum(sizes, remaining))
        unit = (long + short) * sums / (sizes * remaining)
        centre, scale = unit * (long + short), unit * np.cbrt(1 / long + 1 / short)
        statistic, moved = (spectrum.shares - centre) / scale
    return centre[0], scale[0], np.abs(moved - statistic), sizes[0]


def tail_sums(spectrum: Spectrum) -> tuple[Array, Array]:
    """Σλ and Σλ² from each known eigenvalue on, and last from the first unknown one on."""
    sums = np.append(spectrum.shares, spectrum.rest)[::-1].cumsum()[::-1]
    return sums, np.append(spectrum.shares**2, spectrum.rest_squares)[::-1].cumsum()[::-1]


def effective_size(remaining: Any, sums: Any, squares: Any) -> Array:
    spread = remaining * squares / sums**2 - 1
    return (remaining + 2) / np.where(spread > 1e-12, spread, np.nan)
