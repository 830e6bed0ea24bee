"""Results in scanpy's slots of an AnnData."""

import copy
from typing import TYPE_CHECKING, Any

import numpy as np

from eigenaxis.cells.counts.slab import slots_of
from eigenaxis.cells.formats.annotations import frame_table, genes_of
from eigenaxis.cells.genes import texts
from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.extras import require

if TYPE_CHECKING:
    from eigenaxis.cells.result import CellsFit


PASSED_COLUMN = "passed_filters"


def rows_for(adata: Any, labels: Any, kept: Array | None = None, dropped: Any = ()) -> Array:
    """The row of the results for each cell of `adata`, or −1 for one that the filters dropped.

    `kept` marks the input's cells that have rows, and `dropped` names the others.
    """
    names, labels = texts(adata.obs_names), texts(labels)
    if _in_order(names, labels):
        return np.arange(len(names))
    if kept is not None and len(kept) == len(names) and _in_order(names[kept], labels):
        return slots_of(kept)
    places = dict.fromkeys(dropped, -1) | {label: row for row, label in enumerate(labels)}
    if foreign := [name for name in names if name not in places]:
        raise InputError(
            f"{len(foreign):,} cells of the AnnData, such as {foreign[0]!r}, have no scores. "
            "For new cells, use fit.project(adata).write_to(adata)."
        )
    if len(places) < len(labels) + len(dropped):
        raise InputError("The cells cannot be matched, as their names repeat. Keep them in the fitted order.")
    return np.array([places[name] for name in names], np.int64)


def _in_order(names: Array, labels: Array) -> bool:
    """Barcodes that repeat between inputs have their input's name after them."""
    if len(names) != len(labels):
        return False
    return np.array_equal(names, labels) or all(map(str.startswith, labels, names + "-"))


def fill_components(adata: Any, fit: "CellsFit", scores: Array) -> None:
    """X_pca, PCs and uns["pca"], with the gene selection. Genes that the fit lacks get zeros."""
    selection = fit.selection
    places = fit.reference.genes.find(genes_of(frame_table(adata.var)))
    chosen = np.append(selection.chosen, False)[places]
    if not chosen.any():
        raise InputError("The AnnData has none of the fitted genes. Give the one that was analysed.")
    loadings = np.zeros((adata.n_vars, fit.n_components), np.float32)
    loadings[chosen] = fit.model.loadings[np.cumsum(selection.chosen)[places[chosen]] - 1]
    adata.obsm["X_pca"] = np.array(scores, np.float32)
    adata.varm["PCs"] = loadings
    adata.var["highly_variable"] = chosen
    for name, values in selection.statistics.items():
        adata.var[name] = np.append(values, np.nan if values.dtype.kind == "f" else 0)[places]
    if selection.flavor:
        adata.uns["hvg"] = {"flavor": selection.flavor}
    adata.uns["pca"] = {
        "variance": fit.variance.copy(),
        "variance_ratio": fit.variance_ratio.copy(),
        "params": {"zero_center": True, "use_highly_variable": True, "mask_var": "highly_variable"},
    }


def fill_downstream(adata: Any, fit: "CellsFit", rows: Array) -> None:
    """A cell whose row is −1 gets no cluster, no coordinates and no neighbours."""
    passed = rows >= 0
    if fit.clusters is not None:
        names = [str(number) for number in range(fit.clusters.max() + 1)]
        codes = np.where(passed, fit.clusters[rows], -1)
        adata.obs["leiden"] = require("pandas", "cells").Categorical.from_codes(codes, names)
    for name, coordinates in fit.embeddings.items():
        adata.obsm[f"X_{name}"] = np.where(passed[:, None], coordinates[rows], np.nan)
    if fit.graph is not None:
        adata.uns.update(copy.deepcopy(dict(fit.graph.uns)))
        for name, graph in fit.graph.obsp.items():
            padded = graph.copy()
            padded.resize(graph.shape[0] + 1, graph.shape[1] + 1)
            adata.obsp[name] = padded[rows][:, rows]
