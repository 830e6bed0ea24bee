"""From a data set to the matrix that is decomposed, in two readings of the counts for the default recipe."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from eigenaxis.cells import selection as select
from eigenaxis.cells.counts.slab import slots_of
from eigenaxis.cells.counts.sweep import Resources
from eigenaxis.cells.dataset import FILE_COLUMN, Dataset, missing
from eigenaxis.cells.gene_list import named_genes
from eigenaxis.cells.genes import texts
from eigenaxis.cells.matrix import prepare
from eigenaxis.cells.selection import Selection
from eigenaxis.cells.settings import Recipe
from eigenaxis.cells.steps import Scaling, Steps
from eigenaxis.cells.survey import Measure, Survey, detections, plain, shares, survey
from eigenaxis.errors import InputError
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.model.changes import Change
from eigenaxis.runtime.arrays import Array

# Each batch keeps two sums a gene.
MOST_BATCH_SUMS = 10**8


@dataclass(frozen=True)
class Prepared:
    """`target_sum` is what each cell sums to before the logarithm; None if logged input shows no common total."""

    dataset: Dataset
    survey: Survey
    selection: Selection
    target_sum: float | None
    scaling: Scaling | None
    matrix: Matrix


def prepare_dataset(dataset: Dataset, recipe: Recipe, genes: Any, resources: Resources) -> Prepared:
    selecting = genes is None and recipe.n_top_genes is not None
    if selecting and recipe.flavor != "seurat" and dataset.stage.log_base:
        raise InputError(f"{recipe.flavor} needs counts, but {dataset.place} holds logged values. Use 'seurat'.")
    if genes is not None:
        given, absent = named_genes(dataset, genes)
        listed, dataset = dataset.genes.labels[given], dataset.noting(absent)
    by_share = recipe.flavor == "seurat" and not dataset.stage.log_base
    batches, labelled = _batches(dataset, recipe.batch_key)
    dataset, found = _filtered(
        dataset, recipe, (shares if by_share else plain) if selecting else None, batches, resources
    )
    _refuse_unequal_totals(dataset, found)
    target = common_total(found) if dataset.stage.log_base else _target(found, recipe.target_sum)
    if selecting:
        units = np.array([target, target**2]) if by_share and target else np.ones(2)
        dataset, selection = _variable_genes(dataset, found, labelled, units, recipe, resources)
    else:
        wanted = None if genes is None else set(listed)
        chosen = np.array([wanted is None or label in wanted for label in dataset.genes.labels])
        selection = Selection(chosen, None, {})
    if not selection.chosen.any():
        raise InputError(f"No gene of {dataset.place} is left that varies between cells. Check the input and filters.")
    steps = steps_for(dataset, found, slots_of(selection.chosen), int(selection.chosen.sum()), target)
    matrix, scaling = prepare(dataset.counts, steps, recipe.scale, recipe.max_value, resources)
    return Prepared(dataset, found, selection, target, scaling, matrix)


def steps_for(dataset: Dataset, found: Survey, slots: Array, width: int, target: float | None) -> Steps:
    if dataset.stage.log_base or target is None:
        return Steps(slots, width, found.kept, np.ones(len(found.totals)), logged=True)
    factors = np.divide(target, found.totals, out=np.zeros(len(found.totals)), where=found.totals > 0)
    return Steps(slots, width, found.kept, factors, logged=False)


def common_total(found: Survey) -> float | None:
    """The total that logged cells were normalised to, if most of them show the same."""
    totals = found.totals[found.kept & (found.totals > 0)]
    middle = float(np.median(totals)) if len(totals) else 0.0
    return float(f"{middle:.6g}") if middle and np.mean(np.abs(totals / middle - 1) < 1e-3) > 0.9 else None


def _refuse_unequal_totals(dataset: Dataset, found: Survey) -> None:
    """Logged inputs are not normalised again, so PC1 would only tell apart those that were normalised differently."""
    if not (dataset.stage.log_base and dataset.stage.guessed and len(dataset.sources) > 1):
        return
    files, used = dataset.column(FILE_COLUMN), found.kept & (found.totals > 0)
    totals = {name: float(np.median(found.totals[used & (files == name)])) for name in dict.fromkeys(files[used])}
    low, high = min(totals, key=totals.__getitem__), max(totals, key=totals.__getitem__)
    # Totals are over the shared genes, so equal targets can differ somewhat.
    if totals[high] > 2 * totals[low]:
        raise InputError(
            f"The logged input {low} was normalised to about {totals[low]:,.0f} a cell, but {high} to "
            f"{totals[high]:,.0f}. Give the counts, or set values to 'logged' to take them as they are."
        )


def empty_cells(dataset: Dataset, found: Survey) -> Change:
    empty = dataset.cells[found.kept & (found.totals == 0)]
    return Change.naming("kept", empty, "empty cells", "they have no counts, and stay zero")


def _target(found: Survey, target_sum: float | None) -> float:
    return float(np.median(found.totals[found.kept & (found.totals > 0)]) if target_sum is None else target_sum)


def _batches(dataset: Dataset, key: str | None) -> tuple[Array, int]:
    """Each cell's batch, and the number of batches. Cells without a label come after those."""
    if key is None:
        return np.zeros(len(dataset.cells), np.int64), 1
    column = dataset.column(key)
    gaps = missing(column)
    numbers: dict[str, int] = {}
    batches = np.full(len(column), -1)
    batches[~gaps] = [numbers.setdefault(label, len(numbers)) for label in texts(column[~gaps])]
    if len(numbers) * len(dataset.genes) > MOST_BATCH_SUMS or 2 * len(numbers) > len(column) or not numbers:
        raise InputError(
            f"{key!r} splits the {len(column):,} cells of {dataset.place} into {len(numbers):,} batches. "
            "Give an annotation such as the sample or donor."
        )
    return np.where(gaps, len(numbers), batches), len(numbers)


def _filtered(
    dataset: Dataset, recipe: Recipe, measure: Measure | None, batches: Array, resources: Resources
) -> tuple[Dataset, Survey]:
    """Cells are filtered first, then genes, and totals are over the genes that remain, as in scanpy's workflow."""
    found = survey(dataset, resources, detections if recipe.min_cells else measure, batches, recipe.cell_filter)
    dropped = dataset.cells[~found.kept]
    if len(dataset.cells) - len(dropped) < 2:
        remedy = f"Loosen the filters ({recipe.cell_filter})." if len(dropped) else "Give more cells."
        raise InputError(f"{dataset.place} has {found.kept.sum()} cells to fit, and PCA needs at least 2. {remedy}")
    dataset = dataset.noting(Change.naming("dropped", dropped, "cells", f"outside {recipe.cell_filter}"))
    if recipe.min_cells:
        common = found.sums[..., 0].sum(axis=0) >= recipe.min_cells
        dataset = dataset.keep_genes(common, f"detected in fewer than {recipe.min_cells:g} cells")
        found = survey(dataset, resources, measure, found.batches)
    if not found.totals[found.kept].any():
        raise InputError(f"{dataset.place} holds only zeros. Check the layer, and the step that made it.")
    return dataset.noting(empty_cells(dataset, found)), found


def _variable_genes(
    dataset: Dataset, found: Survey, labelled: int, units: Array, recipe: Recipe, resources: Resources
) -> tuple[Dataset, Selection]:
    sizes = np.bincount(found.batches[found.kept], minlength=len(found.sums))
    usable = (sizes >= 2) & (np.arange(len(sizes)) < labelled)
    if not usable.any():
        raise InputError(f"No batch of {recipe.batch_key!r} in {dataset.place} has 2 cells. Give another batch_key.")
    top = int(recipe.n_top_genes or 0)
    if recipe.flavor == "seurat":
        selection = select.seurat(found.sums[usable] * units, sizes[usable], top)
    else:
        selection = select.seurat_v3(dataset, found, usable, top, recipe.flavor, resources)
    labels, silent = dataset.genes.labels, ~found.sums[..., 0].any(axis=0)
    quiet = ~selection.chosen & ~silent
    return dataset.noting(
        Change.of("ignored", sizes[~usable].sum(), "cells", "in gene selection only, as they have no batch to share"),
        Change.naming("dropped", labels[silent], "genes", "not expressed"),
        Change.of("dropped", quiet.sum(), "genes", f"not among the {top:,} most variable"),
    ), selection
