"""What new cells need in order to be prepared as the fitted ones were."""

import math
from dataclasses import dataclass, replace

import numpy as np

from eigenaxis.cells.counts.slab import slots_of, starts_of
from eigenaxis.cells.counts.sweep import Resources
from eigenaxis.cells.dataset import Dataset
from eigenaxis.cells.genes import Genes
from eigenaxis.cells.matrix import PreparedMatrix
from eigenaxis.cells.preparation import Prepared, common_total, empty_cells, steps_for
from eigenaxis.cells.steps import Scaling
from eigenaxis.cells.survey import Survey, survey
from eigenaxis.errors import InputError
from eigenaxis.model.changes import Change
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.wording import listed


@dataclass(frozen=True)
class Query:
    """New cells in the reference's columns. `present` marks the columns that they have."""

    dataset: Dataset
    survey: Survey
    matrix: PreparedMatrix
    present: Array


@dataclass(frozen=True)
class Reference:
    """
    genes:    those that counted towards a cell's total, of which `chosen` marks the analysed ones.
    left_out: those that the fit dropped before totalling, so that new cells drop them too.
    log_base: of the analysed values.
    """

    genes: Genes
    chosen: Array
    left_out: tuple[Genes, ...]
    target_sum: float | None
    log_base: float
    scaling: Scaling | None

    def __post_init__(self) -> None:
        if self.chosen.dtype != bool or self.chosen.shape != self.genes.labels.shape:
            raise ValueError("the mask of chosen genes does not suit the genes")
        if self.scaling and self.scaling.mean.shape != (self.chosen.sum(),):
            raise ValueError("the means do not suit the chosen genes")

    @classmethod
    def of(cls, prepared: Prepared) -> "Reference":
        dataset, chosen = prepared.dataset, prepared.selection.chosen
        base = dataset.stage.log_base or math.e
        return cls(dataset.genes, chosen, dataset.left_out, prepared.target_sum, base, prepared.scaling)

    def prepare(self, dataset: Dataset, min_overlap: float, resources: Resources) -> Query:
        dataset, places = self._matched(self._named(dataset))
        width = int(self.chosen.sum())
        slots = slots_of(np.append(self.chosen, False))[places]
        present = np.isin(np.arange(width), slots)
        labels = self.genes.labels[self.chosen]
        if not present.any() or present.mean() < min_overlap:
            raise InputError(
                f"{dataset.place} has {present.sum():,} of the model's {width:,} genes, under min_overlap "
                f"({min_overlap:.0%}). It lacks {listed(labels[~present], 3)}, and has "
                f"{listed(dataset.genes.labels, 3)}. Check the species, and the kind of gene names."
            )
        found = survey(dataset, resources)
        self._check_stage(dataset, found)
        steps = replace(
            steps_for(dataset, found, slots, width, self.target_sum),
            gain=math.log(dataset.stage.log_base or math.e) / math.log(self.log_base),
            scaling=self.scaling,
        )
        matrix = PreparedMatrix(dataset.counts, steps, starts_of(np.minimum(np.diff(dataset.counts.ends), width)))
        matrix.row_labels = dataset.cells
        absent = Change.naming("filled", labels[~present], "genes", "absent, so set to the reference's mean")
        return Query(dataset.noting(empty_cells(dataset, found), absent), found, matrix, present)

    def _named(self, dataset: Dataset) -> Dataset:
        """Columns that have only numbers for names are the fitted input's genes, in order."""
        if dataset.genes.ids[0] != "0":
            return dataset
        genes, numbers = self.genes, np.arange(len(dataset.genes)).astype(str)
        if not (np.array_equal(dataset.genes.ids, numbers) and np.array_equal(dataset.genes.symbols, numbers)):
            return dataset
        given = {name for own in (genes, *self.left_out) for name in own.ids}
        # Numbers with gaps were kept from a larger AnnData, and so do name genes.
        if given == set(numbers) or (given < set(numbers) and given != set(numbers[: len(given)])):
            return dataset
        if len(numbers) != len(genes):
            raise InputError(
                f"{dataset.place} has {len(numbers):,} unnamed genes, but the fit totalled {len(genes):,}. "
                "Give counts of all those genes in order, or an AnnData with gene names."
            )
        return replace(dataset, genes=genes)

    def _matched(self, dataset: Dataset) -> tuple[Dataset, Array]:
        """The data without the genes that the fit left out, and the position of each other gene here, or −1."""
        places = self.genes.find(dataset.genes)
        ignored = np.zeros(len(places), bool)
        for genes in self.left_out:
            ignored |= (places < 0) & (genes.find(dataset.genes) >= 0)
        return dataset.keep_genes(~ignored, "the reference left them out"), places[~ignored]

    def _check_stage(self, dataset: Dataset, found: Survey) -> None:
        if not dataset.stage.log_base:
            if self.target_sum is None:
                raise InputError(
                    f"The reference was fitted on logged values that show no common total, so the counts of "
                    f"{dataset.place} cannot be normalised like them. Normalise and log them the same way first."
                )
            return
        if not (self.target_sum and dataset.stage.guessed and found.totals.any()):
            return
        # Dropping genes after normalising lowers totals unevenly, but nothing raises them.
        common, highest = common_total(found), float(np.median(found.totals))
        if highest > 1.01 * self.target_sum or (common and len(found.totals) > 9 and common < 0.99 * self.target_sum):
            raise InputError(
                f"{dataset.place} was normalised to about {highest:,.0f} a cell, but the reference to "
                f"{self.target_sum:,.0f}. Give the counts, or set values to 'logged' to take it as it is."
            )
