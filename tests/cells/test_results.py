import json
import warnings
from pathlib import Path

import anndata
import numpy as np
import polars as pl
import pytest
from scipy import sparse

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
    assert projection.overlap.share == 0.9 and "36 of the model's 40 genes" in repr(projection)
    projection.write_to(query)
    assert np.array_equal(query.obsm["X_pca"], projection.scores)


def test_unsuitable_queries_are_refused(fit):
    foreign = annotated(NEW)
    foreign.var = foreign.var.drop(columns="gene_ids").rename(index=str.upper)
    for query, message in (
        (foreign, "0 of the model's 40"),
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


def test_row_numbers_are_not_taken_for_gene_ids():
    def numbered(values, order):
        adata = anndata.AnnData(values[:, order])
        adata.var["gene_symbols"] = [f"gene{j}" for j in order]
        return adata

    order = np.random.default_rng(0).permutation(90)
    for reference in (numbered(X, np.arange(90)), annotated(X)):
        fit = ea.cells.pca(reference, 3)
        np.testing.assert_allclose(fit.transform(numbered(X, order)), fit.scores, atol=1e-4)
    fit = ea.cells.pca(X, 3, min_cells=20)
    np.testing.assert_allclose(fit.transform(X), fit.scores, atol=1e-4)
    with pytest.raises(ea.InputError, match="89 unnamed"):
        fit.transform(X[:, 1:])


def test_projection_reads_the_layer_that_was_fitted():
    adata = annotated(X, layers={"spliced": counts(seed=1)})
    fit = ea.cells.pca(adata, 3, layer="spliced")
    for query in (adata, annotated(counts(seed=1))):
        np.testing.assert_allclose(fit.transform(query), fit.scores, atol=1e-4)


@pytest.mark.filterwarnings("ignore:Observation names are not unique")
@pytest.mark.parametrize("case", ["in order", "reversed", "repeated names", "backed"])
def test_write_to_projects_the_cells_that_filters_dropped(case, tmp_path):
    adata, kept = annotated(X), X.sum(axis=1) >= 400
    if case == "repeated names":
        adata.obs_names = [f"cell{i % 7}" for i in range(len(X))]
    if case == "backed":
        adata.write_h5ad(tmp_path / "a.h5ad")
        adata = anndata.read_h5ad(tmp_path / "a.h5ad", backed="r")
    fit = ea.cells.pca(adata, 3, min_counts=400)
    fit.clusters, fit.embeddings = np.arange(kept.sum()) % 2, {"umap": fit.scores[:, :2]}
    fit.graph = anndata.AnnData(shape=(kept.sum(), 0), obsp={"distances": sparse.eye(kept.sum(), format="csr")})
    order = slice(None, None, -1 if case == "reversed" else 1)
    adata = adata[order].copy() if case == "reversed" else adata
    fit.write_to(adata)
    fitted, everyone = logged(X[kept])[:, chosen(fit)], logged(X)[:, chosen(fit)]
    expected = (scaled(everyone, like=fitted) - scaled(fitted).mean(axis=0)) @ fit.loadings
    np.testing.assert_allclose(adata.obsm["X_pca"], expected[order], atol=1e-4)
    marks = adata.obs.passed_filters, adata.obs.leiden.notna(), np.isfinite(adata.obsm["X_umap"][:, 0])
    assert not kept.all()
    assert all(np.array_equal(own, kept[order]) for own in (*marks, adata.obsp["distances"].diagonal()))


@pytest.mark.filterwarnings("ignore:.*zarr", "ignore::UserWarning:zarr", "ignore::UserWarning:anndata")
@pytest.mark.parametrize("least", [0, 400])
@pytest.mark.parametrize("form", ["h5ad", "zarr", "memory", "backed"])
def test_the_written_h5ad_keeps_all_of_the_input(form, least, tmp_path, monkeypatch):
    monkeypatch.setattr("eigenaxis.cells.h5ad._PIECE", 2000)
    adata, kept = annotated(X), X.sum(axis=1) >= least
    adata.raw = adata.copy()
    adata = adata[:, :50].copy()
    adata.layers.update({"spliced": sparse.csc_matrix(X[:, 40:]), "logged": sparse.csr_matrix(logged(X)[:, :50])})
    adata.X = None
    adata.X = scaled(logged(X))[:, :50]
    adata.obsm["spatial"], adata.varm["m"], adata.obsp["g"] = X[:, :2], X[:50, :2], sparse.csr_matrix(X @ X.T)
    adata.uns["about"], adata.obs["stage"] = {"donor": "A"}, adata.obs.type.cat.as_ordered()
    adata.obs["name"] = adata.obs_names.astype("string")
    source = path = tmp_path / "in"
    with anndata.settings.override(allow_write_nullable_strings=True):
        adata.write_zarr(path) if form == "zarr" else adata.write_h5ad(path)
    source = {"memory": adata, "backed": form == "backed" and anndata.read_h5ad(path, backed="r")}.get(form, source)
    (fit := ea.cells.pca(source, 3, min_counts=least)).write_h5ad(tmp_path / "out.h5ad")
    written, expected = anndata.read_h5ad(tmp_path / "out.h5ad"), adata[kept].copy()
    assert "X_pca" not in adata.obsm
    fit.write_to(expected)
    for part in (lambda a: a.layers["spliced"], lambda a: a.layers["logged"], lambda a: a.raw.X, lambda a: a.obsp["g"]):
        ours, theirs = part(written), part(expected)
        assert (ours.format, ours.dtype, (ours != theirs).nnz) == (theirs.format, theirs.dtype, 0)
    for part in (lambda a: a.X, lambda a: a.obsm["spatial"], lambda a: a.obsm["X_pca"], lambda a: a.varm["m"]):
        assert np.array_equal(part(written), part(expected))
    assert written.obs.equals(expected.obs) and written.raw.var.equals(adata.raw.var)
    assert written.uns["about"] == {"donor": "A"}


def test_several_inputs_keep_their_shared_coordinates(tmp_path):
    parts = [annotated(X, obsm={"spatial": X[:, :2], "own": X[:, :3]}), annotated(NEW, obsm={"spatial": NEW[:, :2]})]
    (fit := ea.cells.pca(parts, 3)).write_h5ad(tmp_path / "out.h5ad")
    written, both = anndata.read_h5ad(tmp_path / "out.h5ad"), np.vstack([X, NEW])
    assert np.array_equal(written.X.toarray(), both) and np.array_equal(written.obsm["spatial"], both[:, :2])
    with pytest.warns(UserWarning, match="not unique"):
        joined = anndata.concat(parts)
    fit.write_to(joined)
    assert np.array_equal(joined.obsm["X_pca"], fit.scores)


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
