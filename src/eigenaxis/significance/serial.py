"""How many rows in order of time are worth one independent row, for intervals and limits."""

import math

import numpy as np

from eigenaxis.matrices.affine import ROWS, Affine
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.runtime.arrays import Array, spans_of

# Random sums of the columns stand for all that the components leave. Large data has room for fewer.
FEWEST_PROBES, MOST_PROBES, PROBED_VALUES = 8, 64, 2**22


def probed_rows(matrix: Matrix, affine: Affine, axes: Array) -> tuple[Array, Array]:
    """In one pass: the scores on `axes`, and some series that persist as the residual does."""
    (rows, columns), fitted = matrix.shape, axes.shape[1]
    count = int(np.clip(PROBED_VALUES // max(rows, columns // 4), FEWEST_PROBES, MOST_PROBES))
    signs = 2 * np.random.default_rng(0).integers(2, size=(columns, count), dtype=np.int8) - 1
    thin = np.hstack([axes, np.eye(columns) if columns <= count else signs], dtype=affine.precision)
    thin[:, fitted:] -= thin[:, :fitted] @ (thin[:, :fitted].T @ thin[:, fitted:])
    product = matrix.times(ROWS, affine, thin, "Persistence")
    return product[:, :fitted], product[:, fitted:]


def correlation_times(scores: Array, residual: Array) -> Array:
    """Σ ρᵢ(h)·ρⱼ(h) over all lags h, for a constant, each component and the residual: shape (k + 2, k + 2).

    By Bartlett's formula, so many rows count as one in the covariance of two series. For independent rows it is 1.
    """
    lagged = _autocorrelations(np.column_stack([_autocovariances(scores), _autocovariances(residual).sum(axis=1)]))
    lagged = np.column_stack([np.ones(len(lagged)), lagged])
    return 2 * lagged.T @ lagged - 1


def block_length(scores: Array) -> int:
    """Rows to resample together, so that the slowest of these components keeps its persistence."""
    time = float(2 * (_autocorrelations(_autocovariances(scores)) ** 2).sum(axis=0).max() - 1)
    # Politis and White's (2004) length for the squares of red noise, doubled: shorter blocks give narrow intervals.
    length = 2 * (3 / 8 * (time - 1 / time) ** 2 * len(scores)) ** (1 / 3)
    return max(1, min(math.ceil(length), len(scores) // 5))


def _autocovariances(series: Array) -> Array:
    """Of each column, at each lag, in units of the largest value."""
    length, peak = len(series), np.float64(np.abs(series).max(initial=0) or 1)
    found = np.empty(series.shape)
    for span in spans_of(series.shape[1], max(1, 2**21 // length)):
        part = series[:, span] / peak
        power = np.abs(np.fft.rfft(part - part.mean(axis=0), 2 * length, axis=0)) ** 2
        found[:, span] = np.fft.irfft(power, axis=0)[:length]
    return found


def _autocorrelations(covariances: Array) -> Array:
    """Each is cut where it first reaches zero, since the later lags hold more noise than signal."""
    kept = np.logical_and.accumulate(covariances > 0)
    lags = max(1, int(kept.sum(axis=0).max()))
    correlations = np.divide(
        covariances[:lags], covariances[0], out=np.zeros_like(covariances[:lags]), where=kept[:lags]
    )
    correlations[0] = 1
    return correlations
