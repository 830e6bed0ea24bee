"""Bootstrap intervals: refit on rows drawn with replacement, and match each resample's axes to the fitted ones."""

from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.matrices.room import has_room, require_room
from eigenaxis.matrices.view import Preparation
from eigenaxis.methods.pca import decompose
from eigenaxis.model.decomposition import Decomposition
from eigenaxis.runtime.arrays import EPS, Array, spans_of
from eigenaxis.runtime.progress import track
from eigenaxis.runtime.threads import ordered_map, thread_count
from eigenaxis.significance.resampling import analysed_array, batches
from eigenaxis.solvers.eigenpairs import Tolerance
from eigenaxis.solvers.methods import top_of_matrix

MOST_RESAMPLES = 1_000_000
# An axis can trade places with one just beyond those asked for.
SPARE_AXES = 2
# Up to these orders, the covariance matrices of resamples are formed directly, or their Gram matrices are cut from
# that of all the rows. Beyond them each resample is a whole fit.
DIRECT_ORDER, GRAM_ORDER = 1500, 8000
TOLERANCE = Tolerance(1e-4)


@dataclass(frozen=True)
class Bootstrap:
    """Each interval has its lower and upper ends along the first axis: `low, high = intervals.variance`.

    variance, variance_ratio: shape (2, k).
    loadings:                 shape (2, p, k).
    stability:                the mean squared cosine between each axis and its match in a resample, shape (k,).
    block_length:             how many consecutive rows were drawn together.
    """

    confidence: float
    n_resamples: int
    variance: Array
    variance_ratio: Array
    loadings: Array
    stability: Array
    block_length: int


def bootstrap(
    model: Decomposition,
    matrix: Matrix,
    weights: Array,
    count: int,
    resamples: int,
    confidence: float,
    seed: int | None,
    block: int = 1,
) -> Bootstrap:
    """Intervals for the first `count` components of the `model` that was fitted to `matrix` with these row weights.

    Rows are drawn in runs of `block`, which wrap round the end.
    """
    _check(resamples, confidence)
    refit, basis, batch_values = _plan(model, matrix, min(count + SPARE_AXES, model.spectrum.rank))
    fitted = model.axes[:, :count] if basis is None else basis.T @ model.axes[:, :count]
    require_room(matrix, 8 * resamples * fitted.size, "The bootstrap", "Ask for fewer resamples or components")
    pool = np.flatnonzero(weights)

    def run(batch: tuple[int, np.random.Generator]) -> tuple[Array, Array, Array]:
        size, rng = batch
        runs = rng.integers(len(pool), size=(size, -(-len(pool) // block), 1)) + np.arange(block)
        drawn = pool.take(runs.reshape(size, -1)[:, : len(pool)], mode="wrap") + len(weights) * np.arange(size)[:, None]
        drawn = np.bincount(drawn.ravel(), minlength=size * len(weights)).reshape(size, -1) * weights
        values, axes, totals = refit(drawn * (len(pool) / drawn.sum(axis=1, keepdims=True)))
        return values[:, :count], _aligned(axes, fitted).astype(np.float32 if basis is None else np.float64), totals

    work = batches(resamples, batch_values, seed)
    # A whole fit uses the threads itself.
    results = ordered_map(run, work, 1 if refit.func is _refit_whole else None)
    values, axes, totals = map(np.concatenate, zip(*track(results, "Bootstrap", len(work)), strict=True))
    tails, shares = np.array([1 - confidence, 1 + confidence]) / 2, model.variance_ratio[:count]
    stretch, centre = _stretch(len(pool), block, tails[1]), model.axes[:, :count]
    loadings = centre + stretch * (_loading_intervals(axes, basis, tails) - centre)
    return Bootstrap(
        confidence,
        resamples,
        _reflected(shares, values, tails, stretch) * model.total_variance,
        np.minimum(_reflected(shares, values / np.maximum(totals, 1e-300)[:, None], tails, stretch), 1),
        loadings.clip(-1, 1).astype(model.dtype),
        (np.einsum("bpk,pk->bk", axes, fitted) ** 2).mean(axis=0),
        block,
    )


def _stretch(rows: int, block: int, tail: float) -> float:
    """A few long runs show too little of the spread, as a small sample does. Student's law makes up for it."""
    from scipy.special import ndtri, stdtrit

    runs = rows / block
    return 1.0 if block == 1 else float(np.sqrt(runs / (runs - 1)) * stdtrit(runs - 1, tail) / ndtri(tail))


def _check(resamples: int, confidence: float) -> None:
    if not (isinstance(resamples, Integral) and 10 <= resamples <= MOST_RESAMPLES):
        raise InputError(f"n_resamples is {resamples!r}. Give a whole number from 10 to {MOST_RESAMPLES:,}.")
    if not (isinstance(confidence, Real) and 0 < confidence < 1):
        raise InputError(f"confidence is {confidence!r}. Give a number between 0 and 1, such as 0.95.")


def _plan(model: Decomposition, matrix: Matrix, count: int) -> tuple[partial, Array | None, int]:
    """How to refit, the basis in which that gives its axes, and the values that one resample holds.

    From row weights of shape (b, n), a refit gives leading eigenvalues (b, m), axes (b, p, m) and totals (b,).
    """
    rows, columns = matrix.shape
    # Rows drawn from a wide matrix stay in the span of its rows, unless the columns are scaled afresh.
    reducible = rows < columns and not model.scaled
    order, affine = rows if reducible else columns, model.map_for(matrix)
    dense = 4 * matrix.values_held() >= rows * columns or rows * columns < 10**6
    needed = 8 * (rows * columns * (1 + reducible) + thread_count() * 4 * order**2)
    if not (dense and order <= (GRAM_ORDER if reducible else DIRECT_ORDER) and has_room(matrix, needed)):
        return partial(_refit_whole, model, matrix, count), None, 2**62
    array = analysed_array(matrix, affine)
    array /= model.total_norm * model.gain
    if not reducible:
        return partial(_refit_by_columns, model, array, count), None, array.size
    array = array.astype(np.float64, copy=False)
    return partial(_refit_by_rows, model, array @ array.T, count), array.T, rows**2


def _refit_by_columns(model: Decomposition, array: Array, count: int, weights: Array) -> tuple[Array, Array, Array]:
    drawn, roots = np.flatnonzero(weights.any(axis=0)), np.sqrt(weights, dtype=array.dtype)
    sums, grams = np.zeros((len(weights), 1, array.shape[1])), np.zeros((len(weights), *array.shape[1:] * 2))
    for span in spans_of(len(drawn), max(1024, 2**16 // array.shape[1])):
        factors = roots[:, drawn[span], None]
        stack = array.take(drawn[span], axis=0) * factors
        sums += factors.mT @ stack
        grams += stack.mT @ stack
    uncentred = grams.diagonal(axis1=1, axis2=2).copy()
    grams -= sums.mT * (sums * (model.centered / model.n_rows))
    if model.scaled:
        wanted, squares = (model.column_norms / model.total_norm) ** 2, grams.diagonal(axis1=1, axis2=2)
        # A column can be constant in a resample, and is then left out of it.
        factors = np.sqrt(wanted / np.where(squares > 1e3 * EPS[array.dtype] * uncentred, squares, np.inf))
        grams *= factors[:, None] * factors[:, :, None]
    return _leading(grams, count)


def _refit_by_rows(model: Decomposition, gram: Array, count: int, weights: Array) -> tuple[Array, Array, Array]:
    """From the Gram matrix of all the rows. The axes come as combinations of the rows."""
    drawn = np.union1d(np.flatnonzero(weights.any(axis=0)), np.arange(count))
    gram, roots = gram[drawn][:, drawn], np.sqrt(weights[:, drawn, None])
    shares = weights[:, None, drawn] * (model.centered / model.n_rows)
    means = shares @ gram
    grams = gram - means
    grams -= (means - means @ shares.mT).mT
    grams *= roots
    grams *= roots.mT
    values, vectors, totals = _leading(grams, count)
    vectors = vectors * roots / np.sqrt(np.where(values > 1e-14 * values[:, :1], values, np.inf))[:, None]
    mixes = np.zeros((*weights.shape, count))
    mixes[:, drawn] = vectors - shares.mT * vectors.sum(axis=1, keepdims=True)
    return values, mixes, totals


def _leading(grams: Array, count: int) -> tuple[Array, Array, Array]:
    """The leading eigenvalues and vectors of each matrix, and its trace."""
    if len(grams) == 1:
        pairs = top_of_matrix(grams[0], count, TOLERANCE, 0)
        values, vectors = pairs.values[None], pairs.vectors[None]
    else:
        values, vectors = (part[..., ::-1] for part in np.linalg.eigh(grams))
    return np.maximum(values[:, :count], 0), vectors[..., :count], grams.trace(axis1=1, axis2=2)


def _refit_whole(model: Decomposition, matrix: Matrix, count: int, weights: Array) -> tuple[Array, Array, Array]:
    drawn = np.count_nonzero(weights)
    preparation = Preparation(model.centered, model.scaled, weights[0] * drawn / model.n_rows, model.column_weights)
    found, _ = decompose(matrix, count, preparation, TOLERANCE, scores=False)
    total = (found.total_norm / model.total_norm) ** 2
    total *= (model.n_rows - 1) / (drawn - 1) if model.scaled else model.n_rows / drawn
    return found.variance_ratio[None] * total, found.axes[None], np.array([total])


def _aligned(axes: Array, fitted: Array) -> Array:
    """Each resample's axes in the order and with the signs that bring them closest to the fitted ones.

    They are not rotated, which would hide how uncertain the axes of close variances are.
    """
    from scipy.optimize import linear_sum_assignment

    cosines = fitted.T @ axes
    order = np.array([linear_sum_assignment(squares, maximize=True)[1] for squares in cosines**2])
    signs = np.where(np.take_along_axis(cosines, order[:, :, None], axis=2).mT < 0, -1, 1)
    return np.take_along_axis(axes, order[:, None], axis=2) * signs


def _reflected(estimate: Array, resampled: Array, tails: Array, stretch: float) -> Array:
    """The basic interval on a log scale. Percentiles would double the upward bias of the leading eigenvalues."""
    quantiles = np.quantile(resampled, tails[::-1], axis=0)
    with np.errstate(divide="ignore"):
        low, high = estimate * (estimate / np.where(quantiles > 1e-12 * estimate, quantiles, 0)) ** stretch
    return np.array([np.minimum(low, estimate), np.maximum(high, estimate)])


def _loading_intervals(axes: Array, basis: Array | None, tails: Array) -> Array:
    resamples, order, count = axes.shape
    by_column = np.ascontiguousarray(axes.transpose(1, 2, 0)).reshape(order, -1)
    places = np.clip(tails * (resamples + 1) - 1, 0, resamples - 1.000001)
    below = places.astype(int)

    def interval(span: slice) -> Array:
        draws = by_column[span] if basis is None else (basis[span] @ by_column).astype(np.float32)
        draws = np.sort(draws.reshape(-1, count, resamples))
        return draws[..., below] + (places - below) * (draws[..., below + 1] - draws[..., below])

    spans = spans_of(order if basis is None else len(basis), max(1, 2**20 // (count * resamples)))
    return np.moveaxis(np.concatenate(list(ordered_map(interval, spans))), 2, 0)
