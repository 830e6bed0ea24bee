"""Results in scanpy's slots of an AnnData, in memory or as a new h5ad file."""

import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from eigenaxis.cells.counts.slab import Slab, starts_of
from eigenaxis.cells.dataset import NO_TEXT, Dataset
from eigenaxis.cells.formats.annotations import frame_table, genes_of
from eigenaxis.cells.genes import texts
from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.extras import require
from eigenaxis.runtime.progress import track
from eigenaxis.runtime.threads import ordered_map

if TYPE_CHECKING:
    from eigenaxis.cells.result import CellsFit


def rows_for(adata: Any, labels: Any) -> Array:
    """The row of the results for each cell of `adata`."""
    names, labels = texts(adata.obs_names), texts(labels)
    if np.array_equal(names, labels):
        return np.arange(len(names))
    places = {label: row for row, label in enumerate(labels)}
    rows = np.array([places.get(name, -1) for name in names], np.int64)
    if (rows < 0).any():
        raise InputError(
            f"{(rows < 0).sum():,} cells of the AnnData, such as {names[rows.argmin()]!r}, have no scores. "
            "If filters dropped them, write to adata[fit.cell_mask].copy(). For new cells, use fit.project."
        )
    if len(places) < len(labels):
        raise InputError("The cells cannot be matched, as their names repeat. Keep them in the fitted order.")
    return rows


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
    if fit.clusters is not None:
        names = [str(number) for number in range(fit.clusters.max() + 1)]
        adata.obs["leiden"] = require("pandas", "cells").Categorical.from_codes(fit.clusters[rows], names)
    for name, coordinates in fit.embeddings.items():
        adata.obsm[f"X_{name}"] = coordinates[rows]
    if fit.graph is not None:
        adata.uns.update(copy.deepcopy(dict(fit.graph.uns)))
        for name, graph in fit.graph.obsp.items():
            adata.obsp[name] = graph[rows][:, rows]


def labelled(dataset: Dataset, kept: Array) -> Any:
    """An AnnData with the annotations of the kept cells and of the genes, and no matrix."""
    pandas = require("pandas", "cells")

    def frame(index: Array, columns: dict[str, Array]) -> Any:
        typed = {name: _categorical(own) if own.dtype == object else own for name, own in columns.items()}
        return pandas.DataFrame(typed, index=pandas.Index(index, dtype=object))

    def _categorical(column: Array) -> Any:
        return pandas.Categorical(np.where(pandas.isna(column), NO_TEXT, texts(column)))

    obs = frame(dataset.cells[kept], {name: read()[kept] for name, read in dataset.obs.items()})
    var = frame(dataset.genes.labels, {name: read() for name, read in dataset.var.items()})
    return require("anndata", "cells").AnnData(obs=obs, var=var)


def write_h5ad(path: Path, adata: Any, dataset: Dataset, kept: Array) -> None:
    """Write `adata`, then stream the values that were read into its X."""
    if dataset.stage.log_base:
        adata.uns["log1p"] = {"base": None if dataset.stage.log_base == np.e else dataset.stage.log_base}
    adata.write_h5ad(path)
    counts, lengths = dataset.counts, []

    def read(span: slice) -> Slab:
        return counts.read(span).keep_cells(kept[span])

    with require("h5py", "cells").File(path, "r+") as file:
        file.pop("X", None)
        group = file.create_group("X")
        group.attrs.update({"encoding-type": "csr_matrix", "encoding-version": "0.1.0", "shape": adata.shape})
        chunk = int(np.clip(np.ptp(counts.ends), 1, 2**18))
        indices, data = (
            group.create_dataset(name, (0,), dtype, maxshape=(None,), chunks=(chunk,))
            for name, dtype in (("indices", np.int32), ("data", np.float32))
        )
        spans = counts.spans()
        for slab in track(ordered_map(read, spans), "Writing h5ad", len(spans)):
            lengths.append(slab.lengths)
            for stored, part in ((indices, slab.genes), (data, slab.values)):
                stored.resize((len(stored) + len(part),))
                stored[len(stored) - len(part) :] = part
        starts = starts_of(np.concatenate(lengths))
        group["indptr"] = starts.astype(np.int32) if starts[-1] < 2**31 else starts
