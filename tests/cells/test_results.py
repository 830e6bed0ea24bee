import json
import warnings
from pathlib import Path

import anndata
import numpy as np
import polars as pl
import pytest

import eigenaxis as ea
from tests.cells.oracle import annotated, assert_default_recipe, assert_pca_of, chosen, counts, logged, scaled

ALL = counts(200)
X, NEW = ALL[:150], ALL[150::3]


@pytest.fixture(scope="module")
def fit():
    return ea.cells.pca(annotated(X), 6, n_top_genes=40)


def expected_scores(fit, new, absent=()):
    reference = logged(X)[:, chosen(fit)]
    present = new * ~np.isin(np.arange(new.shape[1]), absent)
    centred = scaled(logged(present)[:, chosen(fit)], like=reference) - scaled(reference).mean(axis=0)
    return centred * ~np.isin(chosen(fit), absent) @ fit.loadings


def test_new_cells_take_the_references_means_and_scales(fit, tmp_path):
    fit.save(tmp_path / "model.npz", scores=False)
    loaded, expected = ea.load(tmp_path / "model.npz"), expected_scores(fit, NEW)
    for query in (annotated(NEW), NEW, annotated(logged(NEW))):
        np.testing.assert_allclose(loaded.transform(query), expected, atol=1e-4)
    np.testing.assert_allclose(loaded.transform(NEW[:1], whiten=True), expected[:1] / fit.variance**0.5, atol=1e-4)
    np.testing.assert_allclose(fit.describe_rows(annotated(NEW)).coordinates, expected, atol=1e-4)


@pytest.mark.parametrize("by", ["id", "versioned id as name", "name"])
def test_genes_are_matched_in_any_order_and_absent_ones_take_the_mean(fit, by):
    absent = chosen(fit)[:4]
    query = annotated(NEW)[:, np.setdiff1d(np.arange(90), absent)[::-1]].copy()
    if by != "name":
        query.var_names = list(query.var_names[::-1] if by == "id" else query.var.gene_ids + ".12")
    if by != "id":
        del query.var["gene_ids"]
    projection = fit.project(query)
    np.testing.assert_allclose(projection.scores, expected_scores(fit, NEW, absent), atol=1e-4)
    assert projection.overlap == 0.9 and "36 of the reference's 40 genes" in repr(projection)
    projection.write_to(query)
    assert np.array_equal(query.obsm["X_pca"], projection.scores)


def test_unsuitable_queries_are_refused(fit):
    foreign = annotated(NEW)
    foreign.var = foreign.var.drop(columns="gene_ids").rename(index=str.upper)
    for query, message in (
        (foreign, "0 of the reference's 40"),
        (NEW[:, :40], "unnamed"),
        (logged(NEW, 1e6), "1,000,000"),
    ):
        with pytest.raises(ea.InputError, match=message):
            fit.project(query)


def test_write_to_fills_scanpys_slots_by_name(fit):
    import scanpy

    adata = annotated(X)[::-2, ::-1].copy()
    fit.write_to(adata)
    assert np.array_equal(adata.obsm["X_pca"], fit.scores[::-2])
    assert np.array_equal(adata.varm["PCs"][adata.var.highly_variable], fit.loadings[::-1])
    assert not adata.varm["PCs"][~adata.var.highly_variable].any()
    assert np.array_equal(adata.uns["pca"]["variance_ratio"], fit.variance_ratio)
    assert scanpy.pl.pca(adata, color="type", annotate_var_explained=True, show=False).get_xlabel().startswith("PC1 (")
    with pytest.raises(ea.InputError, match="have no scores"):
        fit.write_to(annotated(ALL))


def test_library_size_and_top_genes(fit):
    expected = np.corrcoef(np.log1p(X.sum(axis=1)), fit.scores.T)[0, 1:]
    np.testing.assert_allclose(fit.library_size_correlation, expected, atol=1e-5)
    high, low = fit.top_genes(2, 3)
    assert (high[0], low[0]) == (fit.genes[fit.loadings[:, 1].argmax()], fit.genes[fit.loadings[:, 1].argmin()])


def test_the_command_writes_results_and_projects(tmp_path, cli):
    adata, out = annotated(X), tmp_path / "out"
    adata.var_names = ["<script>$x$", "=1+1", *adata.var_names[2:]]
    adata.write_h5ad(source := tmp_path / "counts.h5ad")
    before, kept = source.read_bytes(), X.sum(axis=1) >= 400
    cli("cells", source, "-k", 5, "-o", out, "--h5ad", "--min-counts", 400)
    assert source.read_bytes() == before
    assert_default_recipe(fit := ea.cells.pca(source, 5, min_counts=400), X[kept])
    summary, page = json.loads((out / "summary.json").read_text()), (out / "report.html").read_text()
    assert (summary["n_rows"], summary["variance"]) == (kept.sum(), list(fit.variance))
    assert all(words in page for words in ("Top genes", "library size", "Gene selection"))
    assert "<script>$x$" not in page and "\n'=1+1" in (out / "genes.csv").read_text()
    written = anndata.read_h5ad(out / "components.h5ad")
    assert np.array_equal(written.X.toarray(), X[kept]) and np.array_equal(written.obsm["X_pca"], fit.scores)
    assert list(written.obs.type) == list(adata.obs.type[kept])
    assert "100.0%" in cli("project", out / "model.npz", source, "-o", tmp_path / "new")
    np.testing.assert_allclose(
        pl.read_csv(tmp_path / "new/scores.csv").drop("cell").to_numpy()[kept], fit.scores, atol=1e-4
    )
    assert b"cell1" not in (out / "model.npz").read_bytes()


def test_the_input_is_never_the_output(tmp_path, cli):
    annotated(X).write_h5ad(source := tmp_path / "components.h5ad")
    before = source.read_bytes()
    assert "is an input" in cli("cells", source, "-o", tmp_path, "--h5ad", status=2)
    with pytest.raises(ea.InputError, match="is an input"):
        ea.cells.pca(source, 2).write_h5ad(source)
    assert source.read_bytes() == before


def test_clusters_and_embeddings_by_scanpy(tmp_path):
    with warnings.catch_warnings(), ea.threads(1):
        warnings.simplefilter("ignore")
        fit = ea.cells.pca(adata := annotated(X[:90]), 4, cluster=True, resolution=0.3, embed="umap,tsne,diffmap")
    assert fit.agreement["type"]["adjusted_rand_index"] == 1
    fit.write_to(adata)
    assert {"X_umap", "X_tsne", "X_diffmap"} < set(adata.obsm) and adata.obsp["connectivities"].shape == (90, 90)
    assert adata.obs.groupby("leiden", observed=True).type.nunique().tolist() == [1, 1, 1]
    fit.write(tmp_path)
    assert pl.read_csv(tmp_path / "cells.csv").columns[3:6] == ["leiden", "umap1", "umap2"]
    assert "UMAP of the components" in (tmp_path / "report.html").read_text()
    fit.save(tmp_path / "whole.npz")
    assert np.array_equal(ea.load(tmp_path / "whole.npz").embeddings["tsne"], fit.embeddings["tsne"])


def test_a_kept_model_file_still_projects():
    """The file was fitted on X with 40 genes and 6 components, and must open in every later version."""
    kept = ea.load(Path(__file__).parents[1] / "models/cells.npz")
    assert_pca_of(kept, scaled(logged(X)[:, chosen(kept)]))
    np.testing.assert_allclose(kept.transform(annotated(NEW)), expected_scores(kept, NEW), atol=1e-4)
