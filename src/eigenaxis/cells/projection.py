"""New cells, scored on a reference."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from eigenaxis.api.projection import Overlap, Projection
from eigenaxis.cells import slots
from eigenaxis.cells.counts.sweep import Resources
from eigenaxis.cells.dataset import FILE_COLUMN, Dataset, stack_cells
from eigenaxis.cells.reference import Query
from eigenaxis.matrices.inputs import as_matrix
from eigenaxis.runtime.arrays import Array

if TYPE_CHECKING:
    from eigenaxis.cells.result import CellsFit


@dataclass(kw_only=True, eq=False, repr=False)
class CellsProjection(Projection):
    """Of several inputs, `overlap` is that of the one with the fewest of the model's genes."""

    fit: "CellsFit"
    total_counts: Array
    files: Array | None = None

    def write_to(self, adata: Any) -> None:
        """Fill scanpy's PCA slots of the projected AnnData, with the reference's loadings and variances."""
        slots.fill_components(adata, self.fit, self.scores[slots.rows_for(adata, self.row_labels)])

    def color_variables(self) -> dict[str, Array]:
        return ({} if self.files is None else {FILE_COLUMN: self.files}) | {"total counts": self.total_counts}


def project(fit: "CellsFit", datasets: Sequence[Dataset], min_overlap: float, resources: Resources) -> CellsProjection:
    """Each input is matched to the reference by itself, so a cell scores the same whatever comes with it."""
    queries = [fit.reference.prepare(dataset, min_overlap, resources) for dataset in datasets]
    scores = [_scores(fit, query, resources) for query in queries]
    cells, files = stack_cells(datasets)
    present = min((query.present for query in queries), key=np.count_nonzero)
    return CellsProjection(
        fit=fit,
        scores=scores[0] if len(scores) == 1 else np.concatenate(scores),
        row_labels=cells,
        changes=tuple(change for query in queries for change in query.dataset.changes),
        overlap=Overlap("genes", len(present), int(present.sum()), int((~present).sum())),
        details={"loadings_covered": np.square(fit.model.axes[present], dtype=np.float64).sum(axis=0)},
        total_counts=np.concatenate([query.survey.totals for query in queries]),
        files=files if len(datasets) > 1 else None,
    )


def _scores(fit: "CellsFit", query: Query, resources: Resources) -> Array:
    model, absent = fit.model, ~query.present
    matrix = as_matrix(query.matrix, device=resources.device, memory=resources.memory, scheduler=resources.scheduler)
    scores = model.transform(matrix)
    if absent.any():
        # An absent gene was read as zero, and this moves it to the mean.
        lifted = (model.affine.mean / model.scale)[absent] @ model.axes[absent]
        scores += (lifted * (model.singular_values > 0)).astype(scores.dtype)
    return scores
