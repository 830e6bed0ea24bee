"""Synthetic data with a slow decay into a noise floor and non-zero means, and its exact variances."""

import numpy as np
from scipy import linalg, sparse

from eigenaxis.runtime.arrays import spans_of


def dense(n, p, dtype=np.float32, order="C", seed=0, strength=400):
    """Unit noise under up to 200 components of variance strength/j."""
    if np.dtype(dtype).kind != "f":
        return np.clip(20 * dense(n, p, np.float32, order, seed, strength) + 128, 0, 255).astype(dtype)
    rng = np.random.default_rng(seed)
    rank = min(n, p, 200)
    strengths = np.sqrt(strength / p / np.arange(1, rank + 1))
    axes = (strengths[:, None] * rng.standard_normal((rank, p))).astype(dtype)
    mean = rng.uniform(-5, 5, p).astype(dtype)
    X = np.empty((n, p), dtype, order=order)
    for span in spans_of(n, max(1, 2**22 // p)):
        rows = span.stop - span.start
        X[span] = rng.standard_normal((rows, p), dtype) + rng.standard_normal((rows, rank), dtype) @ axes + mean
    return X


def log_counts(n, p, density, dtype=np.float32, seed=0):
    """A CSR matrix in which 30 latent factors and each column's own level decide which entries are filled."""
    rng = np.random.default_rng(seed)
    axes = (0.5 / np.arange(1, 31)[:, None] ** 0.6 * rng.standard_normal((30, p))).astype(np.float32)
    levels = rng.normal(0, 0.5, p).astype(np.float32)
    slabs = []
    for span in spans_of(n, max(1, 2**22 // p)):
        rates = np.exp(rng.standard_normal((span.stop - span.start, 30), np.float32) @ axes + levels)
        slab = sparse.csr_array(rng.random(rates.shape, np.float32) < rates * (density / rates.mean()), dtype=dtype)
        slab.data = np.log1p(rng.geometric(0.5, slab.nnz)).astype(dtype)
        slabs.append(slab)
    return sparse.vstack(slabs, format="csr")


def exact_variances(X, k):
    """From the float64 Gram matrix of the short side, or from ARPACK in float64 where that is too large."""
    n, p = X.shape
    mean = np.asarray(X.sum(axis=0, dtype=np.float64) if not sparse.issparse(X) else X.astype(float).sum(axis=0)) / n
    if min(n, p) > 4000 or sparse.issparse(X):
        X = X.astype(np.float64)
        centred = sparse.linalg.LinearOperator(
            X.shape, lambda v: X @ v.ravel() - mean @ v.ravel(), lambda u: X.T @ u.ravel() - mean * u.sum(), dtype=float
        )
        return np.sort(sparse.linalg.svds(centred, k, tol=1e-6, return_singular_vectors=False))[::-1] ** 2 / (n - 1)
    gram = np.zeros((min(n, p),) * 2)
    for span in spans_of(max(n, p), 8192):
        piece = X[span] - mean if n >= p else (X[:, span] - mean[span]).T
        gram += piece.T @ piece
    return linalg.eigvalsh(gram)[::-1][:k] / (n - 1)


def variance_error(exact):
    """The largest relative error of some variances, over the components that are not null."""
    real = exact > 1e-12 * exact[0]
    return lambda variances: float(np.abs(np.asarray(variances)[real] / exact[real] - 1).max())
