"""`eigenaxis.cells.pca`"""

import math
from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from eigenaxis.api import functions
from eigenaxis.api.fit import Fit
from eigenaxis.cells import depth
from eigenaxis.cells.counts.sweep import Resources
from eigenaxis.cells.dataset import combine
from eigenaxis.cells.downstream import Downstream, agreement
from eigenaxis.cells.formats.inputs import open_inputs
from eigenaxis.cells.formats.request import Request
from eigenaxis.cells.noise import SignFlipTest
from eigenaxis.cells.preparation import Prepared, prepare_dataset
from eigenaxis.cells.reference import Reference
from eigenaxis.cells.result import CellsFit
from eigenaxis.cells.settings import Recipe, chosen_layer
from eigenaxis.cells.survey import CellFilter
from eigenaxis.matrices.devices import resolve_device
from eigenaxis.matrices.inputs import Size
from eigenaxis.model.changes import Change
from eigenaxis.model.decomposition import Decomposition
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.memory import parse_size
from eigenaxis.significance.evidence import Verdict

DEFAULT_COUNT = 50


def pca(
    source: Any,
    n_components: Any = None,
    *,
    layer: str | None = None,
    use_raw: bool = False,
    genome: str | None = None,
    values: str = "auto",
    target_sum: float | str | None = 1e4,
    n_top_genes: int | str | None = 2000,
    flavor: str = "seurat",
    batch_key: str | None = None,
    genes: Any = None,
    scale: bool = True,
    max_value: float | None = 10.0,
    min_genes: int | None = None,
    max_genes: int | None = None,
    min_counts: float | None = None,
    max_counts: float | None = None,
    min_cells: int | None = None,
    cluster: bool = False,
    embed: str | Iterable[str] | None = None,
    n_neighbors: int = 15,
    resolution: float = 1.0,
    h5ad: bool = False,
    solver: str = "auto",
    tol: float | None = None,
    seed: int | None = 0,
    device: str | None = None,
    memory: Size = None,
    scheduler: Any = None,
) -> CellsFit:
    """Normalise counts, take log(1 + x), choose variable genes, scale them, and find the components.

    The counts are read a few cells at a time, and are never changed or made dense.

    Parameters
    ----------
    source : an AnnData, a matrix of cells by genes, a path (h5ad, Zarr, 10x HDF5 or folder), or a list of these.
    n_components : a count, a share of variance in (0, 1), "auto" for those above the noise, or None for 50.
    layer, use_raw : the matrix to read. By default the first of X, a counts layer and raw that holds counts.
    genome : which genome of a 10x file to read.
    values : "counts" or "logged", if "auto" should not judge. Logged values are not normalised again.
    target_sum : each cell's total after normalising; "median" or None for the median total.
    n_top_genes : how many variable genes to keep; "all" or None for every gene.
    flavor : "seurat", "seurat_v3" or "seurat_v3_paper", as in scanpy.
    batch_key : an annotation within whose groups genes are ranked. With several inputs, "file" is one.
    genes : the genes to use instead: names or IDs, a mask, a boolean column of var, or a text file.
    scale, max_value : give each gene unit variance, and clip at ± this many deviations unless it is None.
    min_genes, max_genes, min_counts, max_counts : keep the cells within these bounds.
    min_cells : keep the genes that are detected in so many of those cells.
    cluster : find Leiden clusters at `resolution`, on a graph of `n_neighbors` neighbours.
    embed : any of "umap", "tsne" and "diffmap".
    h5ad : make `write` include an h5ad file.
    solver, tol, seed, device, memory, scheduler : as in `eigenaxis.pca`.
    """
    recipe = Recipe(
        None if target_sum == "median" else target_sum,  # type: ignore[arg-type]
        None if n_top_genes == "all" else n_top_genes,  # type: ignore[arg-type]
        flavor,
        batch_key,
        bool(scale),
        None if max_value == math.inf else max_value,
        min_cells,
        CellFilter(min_genes, max_genes, min_counts, max_counts),
    )
    downstream = Downstream.of(cluster, embed, n_neighbors, resolution)
    resolve_device(device)
    resources = Resources(parse_size(memory), scheduler, device)
    request = Request(chosen_layer(layer, use_raw), genome, values, resources)
    prepared = prepare_dataset(combine(open_inputs([source], request)), recipe, genes, resources)
    matrix, kept = prepared.matrix, prepared.survey.kept
    matrix.row_labels = prepared.dataset.cells[kept]
    matrix.column_labels = prepared.dataset.genes.labels[prepared.selection.chosen]
    totals = prepared.survey.totals[kept]
    automatic = isinstance(n_components, str) and n_components == "auto"
    test = SignFlipTest(resources, seed=seed)
    count = min(DEFAULT_COUNT, matrix.shape[0] - 1, matrix.shape[1]) if n_components is None else n_components
    weights = None if prepared.scaling is None else 1 / prepared.scaling.deviation
    fit = functions.pca(
        matrix, test.rule if automatic else count, column_weights=weights, solver=solver, tol=tol, seed=seed,
        device=device, memory=memory, scheduler=scheduler,
    )  # fmt: skip
    settings = {"n_components": n_components, "layer": request.layer, "genome": genome}
    settings |= _settings(fit, recipe, prepared, genes is not None) | asdict(downstream)
    result = CellsFit.extending(
        fit,
        model=_in_gene_units(fit.model, prepared),
        settings=settings,
        changes=prepared.dataset.changes,
        reference=Reference.of(prepared),
        selection=prepared.selection,
        library_size_correlation=depth.correlations(fit.score_array, totals),
        noise=test.verdict,
        total_counts=totals,
        detected_genes=prepared.survey.detected[kept],
        cell_mask=kept,
        dataset=prepared.dataset,
        with_h5ad=bool(h5ad),
    )
    if test.verdict:
        _leave_out_depth(result, test.verdict, totals)
    if downstream.cluster or downstream.embed:
        _add_downstream(result, downstream, seed or 0)
    return result


def _add_downstream(fit: CellsFit, downstream: Downstream, seed: int) -> None:
    fit.graph = downstream.run(fit.score_array, seed)
    fit.embeddings = {name: fit.graph.obsm[f"X_{name}"] for name in downstream.embed}
    if downstream.cluster:
        fit.clusters = fit.graph.obs["leiden"].astype(int).to_numpy()
        fit.agreement = agreement(fit.clusters, fit.annotations())


def _settings(fit: Fit, recipe: Recipe, prepared: Prepared, listed: bool) -> dict[str, Any]:
    flavor = prepared.selection.flavor
    return {
        "values": str(prepared.dataset.stage),
        "target_sum": prepared.target_sum,
        "genes": "given" if listed else "variable" if flavor else "all",
        "n_top_genes": recipe.n_top_genes if flavor else None,
        "flavor": flavor,
        "batch_key": recipe.batch_key,
        "scale": recipe.scale,
        "max_value": recipe.max_value if recipe.scale else None,
        **asdict(recipe.cell_filter),
        "min_cells": recipe.min_cells,
        **{name: fit.settings[name] for name in ("solver", "tol", "seed")},
    }


def _in_gene_units(model: Decomposition, prepared: Prepared) -> Decomposition:
    """The engine saw clipped values less their lower bound, with weights. Users expect a mean and a scale."""
    if (scaling := prepared.scaling) is None:
        return model
    mean = model.mean + scaling.bounds()[0]
    return replace(model, mean=mean, scale=scaling.deviation, column_weights=None, scaled=True)


def _leave_out_depth(fit: CellsFit, verdict: Verdict, totals: Array) -> None:
    if not len(found := depth.depth_components(fit.model, fit.score_array, totals, verdict)):
        return
    ranks = [f"rank {place + 1} with {fit.variance_ratio[place]:.2%} of the variance" for place in found]
    fit.changes += (Change.of("dropped", len(found), "components", "above the noise, but only library size", ranks),)
    fit.model, fit.score_array = depth.without(fit.model, found), np.delete(fit.score_array, found, axis=1)
    fit.library_size_correlation = np.delete(fit.library_size_correlation, found)
    fit.noise = Verdict(verdict.count - len(found), verdict.settled, np.delete(verdict.thresholds, found))
