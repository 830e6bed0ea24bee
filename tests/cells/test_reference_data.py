import json

import anndata
import numpy as np
import pytest

import eigenaxis as ea
from benchmarks.cells_noise import shuffled
from tests.cells.oracle import assert_default_recipe, assert_pca_of, scaled


@pytest.fixture(scope="module")
def pbmc(data):
    return data / "cells/pbmc_sorted/pbmc_sorted.h5ad"


@pytest.fixture(scope="module")
def expected(pbmc):
    return json.loads((pbmc.parent / "ref_scanpy.json").read_text())


@pytest.mark.parametrize(
    ("name", "options"), [("scaled_max10", {}), ("scaled", {"max_value": None}), ("unscaled", {"scale": False})]
)
def test_pbmc_components_are_scanpys(pbmc, expected, name, options):
    fit = ea.cells.pca(pbmc, **options)
    assert list(fit.genes) == expected["hvg"]["seurat_2000"]
    np.testing.assert_allclose(fit.variance, expected["pca"][name]["variance"], rtol=1e-4)
    np.testing.assert_allclose(fit.variance_ratio, expected["pca"][name]["variance_ratio"], rtol=1e-4)
    scores = np.load(pbmc.parent / "ref_scanpy.npz")[f"{name}__X_pca10"]
    np.testing.assert_allclose(np.abs(fit.scores[:, :10]), np.abs(scores), atol=5e-3)


@pytest.mark.parametrize(
    "name", ["seurat_v3_2000", "seurat_2000_batch", "seurat_v3_2000_batch", "seurat_v3_paper_2000_batch"]
)
def test_pbmc_gene_lists_are_scanpys(pbmc, expected, name):
    flavor, _, batched = name.partition("_2000")
    fit = ea.cells.pca(pbmc, 1, flavor=flavor, batch_key="fake_batch" if batched else None)
    score = "dispersions_norm" if flavor == "seurat" else "variances_norm"
    np.testing.assert_allclose(
        fit.selection.statistics[score], np.load(pbmc.parent / "ref_scanpy.npz")[f"{name}__{score}"], atol=1e-5
    )
    # Within a batch, rare genes tie exactly, and NumPy's sort orders ties differently on each kind of processor.
    assert len(set(fit.genes) - set(expected["hvg"][name])) <= (10 if "v3" in flavor and batched else 0)


def test_pbmc_noise(pbmc):
    assert 8 <= ea.cells.pca(pbmc, "auto").n_components <= 25
    assert ea.cells.pca(shuffled(anndata.read_h5ad(pbmc).X), "auto").n_components == 0


def test_plain_sparse_pca_of_raw_counts_meets_the_contract(pbmc):
    counts = anndata.read_h5ad(pbmc).X
    fit, centred = ea.pca(counts, 50), counts.toarray().astype(np.float64)
    centred -= centred.mean(axis=0)
    squares = np.linalg.eigvalsh(centred @ centred.T)[::-1]
    V, leading = fit.loadings, squares[:50]
    assert counts.dtype == np.int32 and V.dtype == np.float64
    np.testing.assert_allclose(fit.variance, leading / (len(centred) - 1), rtol=1e-9)
    np.testing.assert_allclose(fit.variance_ratio, leading / squares.sum(), rtol=1e-9)
    np.testing.assert_allclose(V.T @ V, np.eye(50), atol=1e-12)
    np.testing.assert_allclose(fit.scores, centred @ V, atol=1e-8)
    assert np.all(np.linalg.norm(centred.T @ (centred @ V) - V * leading, axis=0) <= 1e-6 * leading)


@pytest.mark.filterwarnings("ignore")
def test_h5ad_of_every_generation(data):
    folder = data / "cells/h5ad_encodings"
    for path in [*folder.glob("made_*.h5ad"), *folder.glob("anndata_v0.7*.h5ad")]:
        adata, fit = anndata.read_h5ad(path), ea.cells.pca(path, 5)
        assert_default_recipe(fit, adata.layers.get("counts", adata.X).toarray())
        assert list(fit.barcodes) == list(adata.obs_names)
        assert all(list(column) == list(adata.obs[name]) for name, column in fit.annotations().items())
    oldest = folder / "anndata_v0.5.0.h5ad"
    assert_pca_of(ea.cells.pca(oldest, 5), scaled(anndata.read_h5ad(oldest).raw.X.toarray().astype(float)))
    with pytest.raises(ea.InputError, match="no matrix X"):
        ea.cells.pca(folder / "anndata_v0.11.4.h5ad")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("pattern", ["1.2.0/filtered*", "3.0.0/filtered*"])
def test_tenx_files_read_as_in_scanpy(data, pattern):
    import scanpy

    folder, hdf5 = sorted((data / "cells/tenx_formats").glob(pattern))
    adata = scanpy.read_10x_h5(hdf5)
    for path in (folder, hdf5):
        assert_default_recipe(ea.cells.pca(path, 5), adata.X.toarray())
