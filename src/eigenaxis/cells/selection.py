"""Highly variable genes, by the rules of Seurat as scanpy has them."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from eigenaxis.cells.counts.slab import Slab
from eigenaxis.cells.counts.sweep import Resources
from eigenaxis.cells.dataset import Dataset
from eigenaxis.cells.survey import Survey, survey
from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.extras import require

FLAVORS = ("seurat", "seurat_v3", "seurat_v3_paper")
BINS = 20
# The local fit takes three tenths of the genes, and a parabola needs several points.
FEWEST_FOR_LOESS = 20


@dataclass(frozen=True)
class Selection:
    """Which genes are analysed, and for a flavor the statistics behind that, under scanpy's names."""

    chosen: Array
    flavor: str | None
    statistics: dict[str, Array]


def moments(sums: Array, cells: Array | int) -> tuple[Array, Array]:
    """Means and variances (n − 1) from Σy and Σy². What cancels to rounding is a constant gene."""
    mean = sums[..., 0] / cells
    squares = sums[..., 1] - mean * sums[..., 0]
    return mean, np.where(squares > 1e-12 * sums[..., 1], squares, 0) / (cells - 1)


def seurat(sums: Array, sizes: Array, top: int) -> Selection:
    """From each batch's sums of normalised values: log(variance/mean), as a z-score among genes of like mean."""
    means, variances = moments(sums, sizes[:, None])
    if len(sizes) == 1:
        level, dispersion, score = _dispersions(means[0], variances[0])
        statistics = {"means": level, "dispersions": dispersion, "dispersions_norm": score}
        return Selection(_highest(score, top), "seurat", statistics)
    found, votes = np.zeros((3, *means.shape)), np.zeros(means.shape[1], np.int64)
    for batch, expressed in enumerate(means > 0):
        if expressed.any():
            found[:, batch, expressed] = _dispersions(means[batch, expressed], variances[batch, expressed])
            votes[expressed] += _highest(found[2, batch, expressed], top)
    level, dispersion, score = np.ma.masked_invalid(found).mean(axis=1).filled(np.nan)
    statistics = {"means": level, "dispersions": dispersion, "dispersions_norm": score}
    chosen = _first(np.lexsort((-score, -votes)), top, variances.max(axis=0) > 0)
    return Selection(chosen, "seurat", statistics | {"highly_variable_nbatches": votes})


def _dispersions(mean: Array, variance: Array) -> tuple[Array, Array, Array]:
    mean = np.where(mean == 0, 1e-12, mean)
    level, dispersion = np.log1p(mean), np.log(np.where(variance > 0, variance / mean, np.nan))
    bins = np.searchsorted(np.linspace(level.min(), level.max(), BINS + 1)[1:-1], level)
    score, varying = np.full(len(mean), np.nan), variance > 0
    for number in np.unique(bins[varying]):
        members = varying & (bins == number)
        own = dispersion[members]
        if len(own) == 1:
            score[members] = 1
        else:
            score[members] = (own - own.mean()) / own.std(ddof=1) if np.ptp(own) else 0
    return level, dispersion, score


def _highest(score: Array, top: int) -> Array:
    """Genes that tie with the last one are all kept, as in scanpy."""
    known = np.sort(score[~np.isnan(score)])[-top:]
    return score >= known[0] if len(known) else np.zeros(len(score), bool)


def _first(order: Array, top: int, allowed: Array) -> Array:
    chosen = np.zeros(len(order), bool)
    chosen[order[allowed[order]][:top]] = True
    return chosen


def seurat_v3(dataset: Dataset, found: Survey, usable: Array, top: int, flavor: str, resources: Resources) -> Selection:
    """From the sums of raw counts: the variance of capped counts, over that which a gene's mean predicts."""
    sizes = np.bincount(found.batches[found.kept], minlength=len(usable))[usable, None]
    means, variances = moments(found.sums[usable], sizes)
    expected = np.array([_trend(dataset.place, *batch) for batch in zip(means, variances, strict=True)])
    caps = np.zeros(found.sums.shape[:2], np.float32)
    caps[usable] = means + np.sqrt(expected * sizes)
    capped = np.zeros(found.sums.shape)
    again = survey(dataset, resources, partial(_capped, caps), found.batches).sums
    capped[: len(again)] = again
    scores = (sizes * means**2 + capped[usable, :, 1] - 2 * means * capped[usable, :, 0]) / ((sizes - 1) * expected)
    ranks = np.ma.masked_greater_equal(np.argsort(np.argsort(-scores, axis=1), axis=1), top)
    votes, rank = ranks.count(axis=0), np.ma.median(ranks.astype(np.float64), axis=0).filled(np.nan)
    order = np.lexsort((-votes, rank) if flavor == "seurat_v3" else (rank, -votes))
    mean, variance = moments(found.sums.sum(axis=0), int(found.kept.sum()))
    statistics = {"means": mean, "variances": variance, "variances_norm": scores.mean(axis=0)}
    statistics |= {"highly_variable_rank": rank} | ({"highly_variable_nbatches": votes} if len(sizes) > 1 else {})
    return Selection(_first(order, top, variance > 0), flavor, statistics)


def _capped(caps: Array, slab: Slab, totals: Array, batches: Array) -> tuple[Slab, None]:
    limits = caps[0].take(slab.genes) if len(caps) == 1 else caps[np.repeat(batches, slab.lengths), slab.genes]
    return slab.with_values(np.minimum(slab.values, limits)), None


def _trend(place: str, mean: Array, variance: Array) -> Array:
    """The variance that loess of log variance on log mean predicts; 1 for a constant gene."""
    varying, expected = variance > 0, np.ones(len(mean))
    try:
        if len(np.unique(mean[varying])) < FEWEST_FOR_LOESS:
            raise ValueError("too few genes differ in their means")
        model = require("skmisc.loess", "cells").loess(
            np.log10(mean[varying]), np.log10(variance[varying]), span=0.3, degree=2
        )
        model.fit()
    except ValueError as error:
        raise InputError(
            f"The seurat_v3 trend cannot be fitted to {place}, or to one of its batches: {error}. "
            "Drop rare genes with min_cells, use larger batches, or use the flavor 'seurat'."
        ) from error
    expected[varying] = 10**model.outputs.fitted_values
    return expected
