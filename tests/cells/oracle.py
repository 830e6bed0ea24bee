"""Small count matrices, and the whole recipe on dense float64 arrays."""

import gzip

import anndata
import h5py
import numpy as np
import pandas as pd
from scipy import io, sparse


def counts(cells=150, genes=90, seed=0):
    """Three types and unequal depths. Some genes are rare enough to be clipped, and some are in every cell."""
    rng = np.random.default_rng(seed)
    profiles = np.exp(rng.normal(-0.5, 2, genes) + rng.normal(0, 0.8, (3, genes)))
    return rng.poisson(profiles[np.arange(cells) % 3] * rng.lognormal(0, 0.3, (cells, 1)))


def annotated(X, dense=False, **parts):
    cells, genes = X.shape
    obs = pd.DataFrame({"type": pd.Categorical(np.array(["T", "B", "NK"])[np.arange(cells) % 3])})
    obs.index = [f"cell{i}" for i in range(cells)]
    var = pd.DataFrame({"gene_ids": [f"ENSG{j:05}" for j in range(genes)]}, [f"gene{j}" for j in range(genes)])
    return anndata.AnnData(X if dense or sparse.issparse(X) else sparse.csr_matrix(X, dtype="f4"), obs, var, **parts)


def logged(X, target=1e4):
    totals = X.sum(axis=1, keepdims=True, dtype=np.float64)
    return np.log1p(X * target / np.where(totals > 0, totals, 1))


def scaled(values, max_value=10, like=None):
    like = values if like is None else like
    deviation = like.std(axis=0, ddof=1)
    return np.clip((values - like.mean(axis=0)) / np.where(deviation > 1e-9, deviation, 1), -max_value, max_value)


def chosen(fit):
    return [int(name.removeprefix("gene")) for name in fit.genes]


def assert_pca_of(fit, values):
    """Variances, axes and scores against the SVD of the dense analysed values."""
    A = values - values.mean(axis=0)
    variance = np.linalg.svd(A, compute_uv=False)[: fit.n_components] ** 2 / (len(A) - 1)
    np.testing.assert_allclose(fit.variance, variance, rtol=1e-4, atol=1e-10)
    np.testing.assert_allclose(fit.variance_ratio, variance / A.var(axis=0, ddof=1).sum(), rtol=1e-4, atol=1e-10)
    V = fit.loadings.astype(np.float64)
    assert np.all(np.linalg.norm(A.T @ (A @ V) / (len(A) - 1) - V * variance, axis=0) <= 1e-3 * variance + 1e-5)
    np.testing.assert_allclose(fit.scores, A @ V, atol=2e-4)


def assert_default_recipe(fit, X):
    """For data with under 2,000 genes, of which all that are expressed are kept."""
    assert_pca_of(fit, scaled(logged(X)[:, X.any(axis=0)]))


def features(genes, antibodies=0):
    kinds = ["Gene Expression"] * (genes - antibodies) + ["Antibody Capture"] * antibodies
    return [f"ENSG{j:05}" for j in range(genes)], [f"gene{j}" for j in range(genes)], kinds


def write_market(folder, X, version=3, prefix="", antibodies=0):
    folder.mkdir(parents=True, exist_ok=True)
    opener, suffix = (gzip.open, ".gz") if version == 3 else (open, "")
    rows = zip(*features(X.shape[1], antibodies)[:version], strict=True)
    with opener(folder / f"{prefix}matrix.mtx{suffix}", "wb") as file:
        io.mmwrite(file, sparse.coo_matrix(X).T, symmetry="general")
    with opener(folder / f"{prefix}{'features' if version == 3 else 'genes'}.tsv{suffix}", "wt") as file:
        file.writelines("\t".join(row) + "\n" for row in rows)
    with opener(folder / f"{prefix}barcodes.tsv{suffix}", "wt") as file:
        file.writelines(f"cell{i}\n" for i in range(len(X)))
    return folder


def write_tenx(path, X, groups=("matrix",), antibodies=0):
    """Genes descend within each cell, as in Cell Ranger 3."""
    flipped = sparse.csr_matrix(X[:, ::-1])
    ids, names, kinds = (np.array(column, "S") for column in features(X.shape[1], antibodies))
    with h5py.File(path, "w") as file:
        for name in groups:
            group = file.create_group(name)
            for key, array in (
                ("data", flipped.data.astype("i4")),
                ("indices", X.shape[1] - 1 - np.int64(flipped.indices)),
            ):
                group.create_dataset(key, data=array, chunks=(500,), maxshape=(None,), compression="gzip", shuffle=True)
            group["indptr"], group["shape"] = flipped.indptr, X.shape[::-1]
            group["barcodes"] = np.array([f"cell{i}" for i in range(len(X))], "S")
            if name == "matrix":
                group["features/id"], group["features/name"], group["features/feature_type"] = ids, names, kinds
            else:
                group["genes"], group["gene_names"] = ids, names
    return path
