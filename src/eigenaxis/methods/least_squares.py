"""Scores of rows with gaps, by least squares on the cells that are present."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from eigenaxis.matrices.affine import ROWS, Affine
from eigenaxis.matrices.block import Block
from eigenaxis.matrices.cluster.anywhere import by_rows, for_numpy, is_lazy
from eigenaxis.matrices.filled import FilledBlock, LowRank, refuse_infinity, with_fill
from eigenaxis.matrices.matrix import Matrix, nonfinite_error
from eigenaxis.matrices.tasks import SlabTask
from eigenaxis.model.decomposition import Decomposition
from eigenaxis.model.imputation import Imputation
from eigenaxis.runtime.arrays import FLOAT64, Array, float_type, spans_of

# Least squares is given up where some direction keeps less than this of the weight that random gaps would leave it.
WEAKEST = 1e-3
ROWS_AT_ONCE = 4096


def scores_with_gaps(
    model: Decomposition, matrix: Matrix, whiten: bool = False, imputation: Imputation | None = None
) -> Any:
    """Scores of shape (m, k). Rows that least squares cannot place are filled by the `imputation`, if there is one."""
    real, dtype, lazy = int(np.count_nonzero(model.singular_values)), float_type(matrix.dtype), is_lazy(matrix)
    axes, shares, count = model.axes[:, :real].astype(np.float64), model.variance_ratio[:real], model.n_components
    noise = (model.residual_norm / (model.total_norm or 1.0)) ** 2 / max(model.spectrum.n_columns - real, 1)
    units = model.gain * (model.deviations[:real] if whiten else 1.0)

    def placed(block: Block, affine: Affine) -> Array:
        tiles = (tile for _, tile in block.tiles(affine, ROWS_AT_ONCE))
        if imputation is None:
            return np.concatenate([least_squares_scores(tile, axes, shares, noise) for tile in tiles])
        scores, determined = map(np.concatenate, zip(*(_determined(tile, axes) for tile in tiles), strict=True))
        if not determined.all():
            filled = FilledBlock(block, _row_factors(block, imputation), _column_factors(imputation))
            scores[~determined] = filled.times(affine, axes)[~determined]
        return scores

    def score(block: Block, affine: Affine, rows: range) -> Array:
        scores = np.zeros((block.length, count), dtype)
        with np.errstate(all="ignore"):
            scores[:, :real] = placed(block, affine) / units
        if lazy and not np.isfinite(scores).all():  # Lazy scores check their own rows, when they are computed.
            plain = FilledBlock(block, np.empty((block.length, 0)), np.empty((block.width, 0)))
            if found := plain.first_nonfinite():
                raise nonfinite_error(str(rows[found[0]]), str(found[1]), found[2])
        return scores

    task = SlabTask(score, ROWS, replace(model.map_for(matrix), precision=FLOAT64), (range(matrix.shape[0]),))
    scores = by_rows(matrix, task, count, dtype, "Scores")
    if not (lazy or (real and np.isfinite(scores).all())):
        refuse_infinity(matrix)
    return scores


def filled_by(imputation: Imputation, matrix: Matrix) -> Matrix:
    """`matrix` with its gaps filled as the fitted rows' were."""
    with np.errstate(all="ignore"):
        parts = list(for_numpy(matrix).map(ROWS, lambda block, _: _row_factors(block, imputation), "Filling gaps"))
    # An infinite value must not spread to its row's gaps, where it would be reported in the wrong place.
    by_row = np.nan_to_num(np.concatenate(parts), copy=False, posinf=0, neginf=0)
    return with_fill(matrix, LowRank((by_row, _column_factors(imputation))))


def _row_factors(block: Block, imputation: Imputation) -> Array:
    factors = np.ones((block.length, imputation.rank + 1))
    for span, tile in block.tiles(Affine(FLOAT64, shift=imputation.mean, scale=imputation.scale), ROWS_AT_ONCE):
        factors[span, 1:] = _regularised(tile, imputation.axes, imputation.shrinkage)
    return factors


def _column_factors(imputation: Imputation) -> Array:
    units = 1 / np.where(imputation.scale > 0, imputation.scale, np.inf)
    return np.column_stack([imputation.mean, imputation.axes * imputation.shrinkage * units[:, None]])


def least_squares_scores(rows: Array, axes: Array, variance: Array, noise: float = 0.0) -> Array:
    """Scores on orthonormal `axes` of centred `rows` that hold NaN.

    A row whose cells do not determine its scores, as when there are fewer cells than components, gets their expected
    values instead, for components of this `variance` in white `noise`.
    """
    scores, determined = _determined(rows, axes)
    if not determined.all():
        shrinkage = 1 - np.clip(max(noise, 1e-6 * variance[-1]) / variance, 1e-14, 1)
        scores[~determined] = _regularised(rows[~determined], axes, shrinkage)
    return scores


def _determined(rows: Array, axes: Array) -> tuple[Array, Array]:
    """Least-squares scores, and a mark on the rows for which they exist."""
    (width, count), gaps = axes.shape, np.isnan(rows)
    scores, sizes = np.where(gaps, 0, rows) @ axes, gaps.sum(axis=1)
    determined = sizes <= width - count
    for chosen, missing in _alike(gaps, sizes * determined, axes):
        least = WEAKEST * (1 - missing.shape[1] / width)
        # The leverage of the gaps bounds what any direction loses, and spares most rows the eigenvalues.
        doubtful = np.flatnonzero(1 - np.einsum("ijk,ijk->i", missing, missing) <= least)
        determined[chosen[doubtful]] = np.linalg.eigvalsh(_system(missing[doubtful]))[:, 0] > least
        kept = determined[chosen]
        scores[chosen[kept]] += _from_gaps(missing[kept], scores[chosen[kept]], np.ones(count))
    return scores, determined


def _regularised(rows: Array, axes: Array, shrinkage: Array) -> Array:
    """The scores of the rows, once each gap equals its own shrunken reconstruction."""
    gaps = np.isnan(rows)
    scores = np.where(gaps, 0, rows) @ axes
    for chosen, missing in _alike(gaps, gaps.sum(axis=1), axes):
        scores[chosen] += _from_gaps(missing, scores[chosen], shrinkage)
    return scores


def _alike(gaps: Array, sizes: Array, axes: Array) -> Iterator[tuple[Array, Array]]:
    """Batches of rows with the same positive number of gaps, each with B: the rows of `axes` at its gaps."""
    order = np.argsort(sizes, kind="stable")
    order = order[sizes[order] > 0]
    if not (len(order) and axes.shape[1]):
        return
    for group in np.split(order, np.flatnonzero(np.diff(sizes[order])) + 1):
        size = int(sizes[group[0]])
        for span in spans_of(len(group), max(1, 2**18 // (size * axes.shape[1]))):
            columns = np.flatnonzero(gaps[group[span]]) % len(axes)
            yield group[span], axes.take(columns.reshape(-1, size), axis=0)


def _system(missing: Array) -> Array:
    """I − B·Bᵀ or I − Bᵀ·B for each B, whichever is smaller."""
    product = missing @ missing.mT if missing.shape[1] < missing.shape[2] else missing.mT @ missing
    return np.eye(product.shape[1]) - product


def _from_gaps(missing: Array, partial: Array, shrinkage: Array) -> Array:
    """What the gaps add to the `partial` scores b, once they solve x = B·D·(b + Bᵀx)."""
    roots = np.sqrt(shrinkage)
    basis, known = missing * roots, (partial * roots)[:, :, None]
    if basis.shape[1] < basis.shape[2]:
        filled = np.linalg.solve(_system(basis), basis @ known)
    else:
        filled = basis @ np.linalg.solve(_system(basis), known)
    return (filled.mT @ missing)[:, 0]
