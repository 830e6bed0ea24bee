import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import eigenaxis as ea
from eigenaxis.cells.counts.stores import Counts
from eigenaxis.cells.matrix import PreparedMatrix
from tests.cells.oracle import annotated, assert_default_recipe, assert_pca_of, chosen, counts, logged, scaled

X = counts()


def test_default_recipe_clips_and_leaves_the_input_alone():
    adata = annotated(X)
    fit = ea.cells.pca(adata)
    assert (fit.n_components, fit.scores.dtype) == (50, np.float32)
    assert scaled(logged(X), 99).max() > 10
    assert_default_recipe(fit, X)
    assert np.array_equal(adata.X.toarray(), X)


@pytest.mark.parametrize("max_value", [0.5, 2, None])
def test_clipping_reaches_the_zeros_too(max_value):
    fit = ea.cells.pca(annotated(X), 5, max_value=max_value, n_top_genes="all")
    values = scaled(logged(X), max_value or np.inf)
    assert_pca_of(fit, values)
    restored = (fit.inverse_transform(fit.scores) - fit.mean) / fit.scale
    np.testing.assert_allclose(restored, fit.scores @ fit.loadings.T, atol=1e-3)
    np.testing.assert_allclose((fit.mean - logged(X).mean(axis=0)) / fit.scale, values.mean(axis=0), atol=1e-5)


@pytest.mark.parametrize("target", [1, 1e6, "median"])
def test_target_sum_without_scaling(target):
    fit = ea.cells.pca(annotated(X), 5, target_sum=target, scale=False, n_top_genes=None)
    assert_pca_of(fit, logged(X, np.median(X.sum(axis=1)) if target == "median" else target))


@pytest.mark.parametrize("batch_key", [None, "type"])
@pytest.mark.parametrize("flavor", ["seurat", "seurat_v3", "seurat_v3_paper"])
def test_gene_selection_is_scanpys(flavor, batch_key):
    import scanpy

    wide = counts(300, 400)
    wide[:, 7] = 0
    adata = annotated(logged(wide) if flavor == "seurat" else wide * 1.0, dense=True)
    expected = scanpy.pp.highly_variable_genes(adata, n_top_genes=60, flavor=flavor, batch_key=batch_key, inplace=False)
    fit = ea.cells.pca(annotated(wide), 5, n_top_genes=60, flavor=flavor, batch_key=batch_key)
    score = "dispersions_norm" if flavor == "seurat" else "variances_norm"
    if batch_key and flavor != "seurat":
        # scanpy 1.13's batched means split exact ties by rounding, and loess then moves by 0.5% with the cells' order.
        batches = [adata[adata.obs.type == name].copy() for name in ("T", "B", "NK")]
        found = [scanpy.pp.highly_variable_genes(own, n_top_genes=60, flavor=flavor, inplace=False) for own in batches]
        ranks = pd.concat([own.highly_variable_rank for own in found], axis=1)
        order = pd.DataFrame({"rank": ranks.median(axis=1), "votes": -ranks.count(axis=1)})
        first = order.sort_values(["rank", "votes"] if flavor == "seurat_v3" else ["votes", "rank"]).index[:60]
        expected = pd.DataFrame({score: sum(own[score] for own in found) / 3})
        expected["highly_variable"] = expected.index.isin(first)
        backwards = ea.cells.pca(annotated(wide)[::-1], 1, n_top_genes=60, flavor=flavor, batch_key=batch_key)
        np.testing.assert_allclose(backwards.selection.statistics[score], fit.selection.statistics[score], rtol=1e-9)
    np.testing.assert_allclose(fit.selection.statistics[score], expected[score][adata.var_names], rtol=1e-4, atol=1e-5)
    assert set(fit.genes) == set(expected.index[expected.highly_variable])
    assert_pca_of(fit, scaled(logged(wide)[:, chosen(fit)]))


def test_cells_without_a_batch_are_fitted_but_do_not_rank_genes():
    adata = annotated(X)
    adata.obs.loc[adata.obs_names[:20], "type"] = None
    fit = ea.cells.pca(adata, 3, n_top_genes=30, batch_key="type")
    assert len(fit.scores) == len(X)
    assert list(fit.genes) == list(ea.cells.pca(adata[20:], 3, n_top_genes=30, batch_key="type").genes)


def test_filters_run_in_scanpys_order():
    cells = ((X > 0).sum(axis=1) >= 42) & (X.sum(axis=1) <= 600)
    genes = (X[cells] > 0).sum(axis=0) >= 20
    assert 10 < cells.sum() < len(X)
    adata = annotated(X)
    fit = ea.cells.pca(adata, 5, min_genes=42, max_counts=600, min_cells=20)
    assert np.array_equal(fit.cell_mask, cells)
    assert_default_recipe(fit, X[cells][:, genes])
    assert [(change.count, change.what) for change in fit.changes] == [
        ((~cells).sum(), "cells"),
        ((~genes).sum(), "genes"),
    ]
    np.testing.assert_allclose(fit.transform(adata)[cells], fit.scores, atol=1e-4)


def test_empty_cells_unexpressed_genes_and_repeated_names():
    holed = X.copy()
    holed[[0, 70, -1]], holed[:, [0, 5]] = 0, 0
    adata = annotated(holed)
    adata.var.index = ["gene1" if name == "gene2" else name for name in adata.var_names]
    fit = ea.cells.pca(adata, 5)
    assert_default_recipe(fit, holed)
    assert list(fit.genes[:2]) == ["gene1", "gene1-1"]
    assert {change.action for change in fit.changes} == {"renamed", "kept", "dropped"}


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_array])
def test_unsorted_and_repeated_entries_are_summed_before_the_logarithm(layout):
    parts, rng = [layout(X // 2), layout(X - X // 2)], np.random.default_rng(0)
    lines = np.concatenate([np.repeat(np.arange(len(p.indptr) - 1), np.diff(p.indptr)) for p in parts])
    order = np.lexsort((rng.random(len(lines)), lines))
    data, indices = (np.concatenate([getattr(p, name) for p in parts])[order] for name in ("data", "indices"))
    messy = layout((data.astype("f4"), indices.copy(), parts[0].indptr + parts[1].indptr), X.shape)
    assert_default_recipe(ea.cells.pca(messy, 5), X)
    assert np.array_equal(messy.indices, indices)


@pytest.mark.parametrize(
    "text", ["gene9\ngene3\nENSG00020\nnone\n", "rank,gene\r\n1,gene9\r\n2,gene3\r\n3,gene20", "gene3, gene9, gene20"]
)
def test_a_gene_list_is_normalised_by_all_genes(tmp_path, text):
    (tmp_path / "genes.txt").write_text(text, "utf-16")
    for genes in (tmp_path / "genes.txt", {"gene3", "gene9", "gene20"}, np.isin(np.arange(90), [3, 9, 20])):
        assert_pca_of(ea.cells.pca(annotated(X), genes=genes), scaled(logged(X)[:, [3, 9, 20]]))


@pytest.mark.parametrize(("base", "recorded"), [(None, None), (2, 2), (2, None), (10, None)])
def test_logged_values_are_not_normalised_again(base, recorded):
    values = logged(X, 5000) / np.log(base or np.e)
    fit = ea.cells.pca(annotated(values, uns={"log1p": {"base": recorded}}), 5, n_top_genes=30, scale=False)
    assert list(fit.genes) == list(ea.cells.pca(annotated(X), 5, n_top_genes=30, target_sum=5000).genes)
    assert_pca_of(fit, values[:, chosen(fit)])
    assert "not normalised again" in repr(fit)
    np.testing.assert_allclose(fit.transform(annotated(X)), fit.scores, atol=1e-3)


def test_small_counts_with_a_few_fractions_are_not_taken_for_logarithms():
    shared = np.minimum(X, 12) * np.where(np.random.default_rng(0).random(X.shape) < 0.1, 0.5, 1)
    assert_default_recipe(ea.cells.pca(annotated(shared), 5), shared)
    assert_pca_of(ea.cells.pca(annotated(np.log2(1 + X // 4)), 5), scaled(np.log2(1 + X // 4)[:, (X // 4).any(axis=0)]))


@pytest.mark.parametrize("memory", [None, "400kB"])
@pytest.mark.parametrize("options", [{}, {"max_value": None}, {"scale": False}])
def test_genes_whose_mean_dwarfs_their_spread(memory, options):
    deep = counts(3000, 100)
    deep[:, :5] = np.random.default_rng(0).poisson(10**5, (3000, 5))
    fit = ea.cells.pca(sparse.csr_array(deep), 8, memory=memory, n_top_genes=None, **options)
    assert_pca_of(fit, logged(deep) if "scale" in options else scaled(logged(deep), np.inf if options else 10))


@pytest.mark.parametrize("total", [1, 1e4])
def test_values_that_are_only_normalised_are_logged(total):
    assert_default_recipe(ea.cells.pca(annotated(np.expm1(logged(X, total))), 5), X)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("memory", ["400kB", "3MB"], ids=["partly held", "held"])
def test_small_pieces_and_budgets_change_nothing(tmp_path, monkeypatch, memory, threads):
    monkeypatch.setattr("eigenaxis.cells.counts.stores.PIECE", 2000)
    monkeypatch.setattr(Counts, "piece", 2000)
    tall = counts(2000, 60)
    annotated(tall).write_h5ad(tmp_path / "tall.h5ad")
    with ea.threads(threads):
        fit = ea.cells.pca(tmp_path / "tall.h5ad", 4, memory=memory, min_counts=200)
    assert isinstance(fit.matrix, PreparedMatrix)
    assert (0 < fit.matrix.held < fit.matrix.shape[0]) == (memory == "400kB")
    assert_default_recipe(fit, tall[tall.sum(axis=1) >= 200])


def test_the_counts_are_neither_copied_nor_made_dense():
    tall = sparse.vstack([sparse.csr_array(counts(400, 1500), dtype="f4")] * 30, "csr")
    ea.cells.pca(tall[:900], 3, n_top_genes=100, memory="2MB")
    tracemalloc.start()
    ea.cells.pca(tall, 3, n_top_genes=100, memory="20MB")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < tall.data.nbytes


def test_the_device_back_end_agrees():
    pytest.importorskip("torch")
    for memory in (None, "200kB"):
        fit = ea.cells.pca(annotated(X), 5, n_top_genes=40, device="torch:cpu", memory=memory)
        assert_pca_of(fit, scaled(logged(X)[:, chosen(fit)]))
    np.testing.assert_allclose(fit.project(annotated(X), device="torch:cpu").scores, fit.scores, atol=1e-3)


def test_a_scheduler_agrees(tmp_path):
    from distributed import Client

    annotated(X).write_h5ad(tmp_path / "counts.h5ad", compression="gzip")
    with Client(
        processes=False, protocol="tcp", host="127.0.0.1", n_workers=1, threads_per_worker=2, dashboard_address=None
    ) as client:
        for source in (tmp_path / "counts.h5ad", annotated(X)):
            fit = ea.cells.pca(source, "auto", scheduler=client)
            assert fit.n_components == 2
            assert_default_recipe(fit, X)
            np.testing.assert_allclose(fit.project(source, scheduler=client).scores, fit.scores, atol=1e-4)


def test_a_fit_pickles_without_its_counts():
    fit = pickle.loads(pickle.dumps(ea.cells.pca(annotated(X), 3)))
    np.testing.assert_allclose(fit.transform(X), fit.scores, atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"flavor": "vst"}, "Choose from seurat"),
        ({"target_sum": 0}, r"target_sum \(--target-sum\) is 0"),
        ({"n_top_genes": 2.5}, "whole number"),
        ({"batch_key": "donor"}, "annotations are: 'type'"),
        ({"min_genes": 10**4}, "Loosen the filters"),
        ({"min_cells": 10**4}, "Every gene"),
        ({"genes": ["CD3E"]}, "names no gene"),
        ({"genes": 500}, "use n_top_genes"),
        ({"layer": "spliced"}, "one of: 'X'"),
        ({"embed": "pca"}, "Choose from umap"),
        ({"values": "raw"}, "values is 'raw'"),
        ({"n_components": 200}, "at most"),
    ],
)
def test_bad_settings_name_the_remedy(options, message):
    with pytest.raises(ea.InputError, match=message):
        ea.cells.pca(annotated(X), **options)


@pytest.mark.parametrize("value", [-1, np.nan, np.inf, 1e300])
def test_a_bad_value_is_named(value):
    spoiled = X.astype(float)
    spoiled[140, 7] = value
    with pytest.raises(ea.InputError, match="cell 'cell140' and gene 'gene7'"):
        ea.cells.pca(annotated(spoiled, dense=True))


def test_scaled_values_and_mixtures_are_refused():
    with pytest.raises(ea.InputError, match="scaled or corrected already"):
        ea.cells.pca(annotated(scaled(logged(X))))
    for parts in ([X, X, X, logged(X[:5])], [logged(X)] * 3 + [X[:5]], [X, logged(X)], [logged(X), X]):
        with pytest.raises(ea.InputError, match="counts for all cells"):
            ea.cells.pca(annotated(np.vstack(parts)))
    with pytest.raises(ea.InputError, match="needs counts"):
        ea.cells.pca(annotated(logged(X)), flavor="seurat_v3")


def test_logged_inputs_must_share_their_total():
    X = counts()
    assert_default_recipe(ea.cells.pca([annotated(logged(X[:70])), annotated(logged(X[70:]))], 3), X)
    with pytest.raises(ea.InputError, match=r"10,000 a cell, but 1 to 1,000,000"):
        ea.cells.pca([annotated(logged(X[:70])), annotated(logged(X[70:], 1e6))], 3)
