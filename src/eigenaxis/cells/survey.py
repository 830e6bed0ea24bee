"""The first pass: each cell's total, the filters, and the sums that gene selection needs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from eigenaxis.cells.counts import kernels
from eigenaxis.cells.counts.slab import Slab
from eigenaxis.cells.counts.stores import Counts
from eigenaxis.cells.counts.sweep import Resources, sweep
from eigenaxis.cells.dataset import Dataset
from eigenaxis.cells.stage import Stage
from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array

Measure = Callable[[Slab, Array, Array], tuple[Slab, Array | None]]
"""(unlogged cells, their totals, their batches) → the values to sum by gene, and a factor for each cell."""


def shares(slab: Slab, totals: Array, batches: Array) -> tuple[Slab, Array | None]:
    return slab, np.divide(1, totals, out=np.zeros(len(totals)), where=totals > 0)


def plain(slab: Slab, totals: Array, batches: Array) -> tuple[Slab, Array | None]:
    return slab, None


def detections(slab: Slab, totals: Array, batches: Array) -> tuple[Slab, Array | None]:
    return slab.with_values((slab.values > 0).astype(np.float32)), None


@dataclass(frozen=True)
class CellFilter:
    """Bounds, inclusive, on a cell's detected genes and on its total."""

    min_genes: float | None = None
    max_genes: float | None = None
    min_counts: float | None = None
    max_counts: float | None = None

    def passes(self, totals: Array, detected: Array) -> Array:
        kept = (detected >= (self.min_genes or 0)) & (totals >= (self.min_counts or 0))
        for values, most in ((detected, self.max_genes), (totals, self.max_counts)):
            if most is not None:
                kept &= values <= most
        return kept

    def __str__(self) -> str:
        return ", ".join(f"{name} {bound:g}" for name, bound in vars(self).items() if bound is not None)


@dataclass(frozen=True)
class Survey:
    """For every cell its unlogged total, its detected genes and its batch, which is negative if it was filtered out.

    sums: Σy and Σy² of the measure over the kept cells, shape (batches, genes, 2).
    """

    totals: Array
    detected: Array
    batches: Array
    sums: Array

    @property
    def kept(self) -> Array:
        return self.batches >= 0


def survey(
    dataset: Dataset,
    resources: Resources,
    measure: Measure | None = None,
    batches: Array | None = None,
    cell_filter: CellFilter = CellFilter(),
) -> Survey:
    """Read every cell once, and refuse values that cannot be what they were taken for."""
    cells, genes = dataset.counts.shape
    batches = np.zeros(cells, np.int64) if batches is None else batches
    sums, by_cell = np.zeros((max(1, int(batches.max()) + 1), genes, 2)), []
    task = partial(_survey_span, dataset.stage, measure, batches, cell_filter)
    for facts, present, part in sweep(dataset.counts, task, "Counting", resources):
        by_cell.append(facts)
        sums[present] += part
    totals, detected, negative, fractional = np.concatenate(by_cell).T
    if len(bad := np.flatnonzero((negative > 0) | ~np.isfinite(totals))):
        _refuse_value(dataset, int(bad[0]))
    _refuse_mixture(dataset, detected, fractional)
    kept = cell_filter.passes(totals, detected)
    return Survey(totals.copy(), detected.astype(np.int32), np.where(kept, batches, -1), sums)


def _survey_span(
    stage: Stage, measure: Measure | None, batches: Array, cell_filter: CellFilter, counts: Counts, span: slice
) -> tuple[Array, Array, Array]:
    present = np.unique(np.maximum(batches[span], 0))
    sums, by_cell = np.zeros((len(present), counts.shape[1], 2)), []
    for piece, slab in counts.pieces(span):
        facts = _cell_sums(slab)
        with np.errstate(all="ignore"):  # What is not finite is refused when the pass is over.
            if stage.log_base:
                slab = slab.with_values(np.expm1(slab.values * np.float32(math.log(stage.log_base))))
                facts[:, 0] = _cell_sums(slab)[:, 0]
            by_cell.append(facts)
            if measure:
                own = batches[piece]
                kept = cell_filter.passes(facts[:, 0], facts[:, 1]) & (own >= 0)
                values, factors = measure(slab, facts[:, 0], own)
                values.add_to(sums, factors, np.where(kept, np.searchsorted(present, own), -1))
    return np.concatenate(by_cell), present, sums


def _cell_sums(slab: Slab) -> Array:
    facts = np.empty((len(slab.starts) - 1, 4))
    kernels.cell_sums(slab.starts, slab.values, facts)
    return facts


def _refuse_value(dataset: Dataset, cell: int) -> None:
    slab = dataset.counts.read(slice(cell, cell + 1))
    entry = np.where(slab.values >= 0, slab.values, np.inf).argmax()
    value = float(slab.values[entry])
    remedy = "Counts are finite and not negative. Correct it, or give the raw counts."
    if value >= 0 and math.isfinite(value):
        remedy = "That is too large for a logarithm. Give counts for all cells."
    raise InputError(
        f"{dataset.place} has the value {value:g} for cell {dataset.cells[cell]!r} and gene "
        f"{dataset.genes.labels[slab.genes[entry]]!r}. {remedy}"
    )


def _refuse_mixture(dataset: Dataset, detected: Array, fractional: Array) -> None:
    """The stage was judged from a few cells, but joined data sets can hold counts in some and logarithms in others."""
    stage = dataset.stage
    if not stage.guessed:
        return
    whole, broken = (fractional == 0) & (detected > 8), fractional > np.maximum(0.9 * detected, 8)
    if stage.log_base:
        mixed = whole.any() and broken.any()
    else:
        # Normalising leaves whole numbers in the odd cell, whose total divides the target.
        mixed = broken.any() if stage.whole else min(whole.mean(), broken.mean()) > 0.02
    if mixed:
        raise InputError(
            f"{dataset.place} has {whole.sum():,} cells that look like counts, such as "
            f"{dataset.cells[whole.argmax()]!r}, and {broken.sum():,} that look processed, such as "
            f"{dataset.cells[broken.argmax()]!r}. Give counts for all cells, or set values to 'counts' or 'logged'."
        )
