"""The tables of genes and of cells."""

from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from eigenaxis.api.tabular import write_frame

if TYPE_CHECKING:
    from eigenaxis.cells.result import CellsFit


def write_genes(fit: "CellsFit", path: Path) -> None:
    """Every gene that passed the filters, with the statistics of the selection."""
    genes = fit.reference.genes
    columns = {"gene": genes.labels.tolist(), "id": genes.ids.tolist(), "highly_variable": fit.selection.chosen}
    write_frame(path, pl.DataFrame(columns | fit.selection.statistics, nan_to_null=True))


def write_cells(fit: "CellsFit", path: Path) -> None:
    """Every analysed cell, with its depth, its cluster and two coordinates of each embedding."""
    columns = {"cell": list(fit.barcodes), "total_counts": fit.total_counts, "n_genes": fit.detected_genes}
    if fit.clusters is not None:
        columns["leiden"] = fit.clusters
    for name in fit.embeddings:
        columns |= {f"{name}{axis}": values for axis, values in enumerate(fit.plane(name).T, 1)}
    write_frame(path, pl.DataFrame(columns))
