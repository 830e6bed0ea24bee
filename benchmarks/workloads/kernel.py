"""Kernel PCA and ICA beside scikit-learn and python-picard. Both sides compute the scores or the sources."""

from functools import partial

import numpy as np
from scipy.sparse import random_array
from scipy.sparse.linalg import eigsh
from sklearn.datasets import make_circles
from sklearn.decomposition import PCA, KernelPCA
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics import pairwise_kernels

import eigenaxis as ea
from benchmarks import data, mixtures
from benchmarks.harness import Case, Workload


def points(n, p, dtype):
    """Columns of unit variance, which is what the default gamma of 1/p is meant for."""
    X = data.dense(n, p, dtype)
    return X / X.std(axis=0)


def eigenvalues(kind, X, k, **settings):
    estimator = kind(k, random_state=0, **settings)
    estimator.fit_transform(X)
    return estimator.eigenvalues_


def exact_eigenvalues(X, k, kernel):
    K = pairwise_kernels(X.astype(np.float64), metric=kernel)
    K -= K.mean(axis=0)
    K -= K.mean(axis=1, keepdims=True)
    return eigsh(K, k, which="LA", return_eigenvectors=False)[::-1]


def exact(name, n, p, dtype, k, kernel="rbf", target=None):
    def prepare(_):
        X = points(n, p, dtype)
        peers = {
            f"scikit-learn {solver}": partial(eigenvalues, KernelPCA, X, k, kernel=kernel, eigen_solver=solver)
            for solver in ("arpack", "randomized")
        }
        ours = partial(eigenvalues, ea.KernelPCA, X, k, kernel=kernel)
        error = data.variance_error(exact_eigenvalues(X, k, kernel))
        return Case(ours, peers, error, 1e-4 if dtype == "float32" else 1e-9)

    return Workload(name, f"kernel PCA of {n:,} x {p} {dtype}, {kernel}, k {k}", prepare, target)


def stored(name, description, make, k, kernel):
    """`make` gives the input. Errors are against scikit-learn's LAPACK route in float64."""

    def prepare(_):
        X = make()
        expected = eigenvalues(KernelPCA, X.astype(np.float64), k, kernel=kernel, eigen_solver="dense")[:50]
        peer = partial(eigenvalues, KernelPCA, X, k, kernel=kernel, eigen_solver="arpack" if k else "dense")
        ours = partial(eigenvalues, ea.KernelPCA, X, k, kernel=kernel)
        error = data.variance_error(expected)
        return Case(ours, {"scikit-learn": peer}, lambda found: error(found[:50]), 1e-4 if X.dtype == "f4" else 1e-9)

    return Workload(name, description, prepare)


def fitted(name, method, n, p, rows):
    def prepare(_):
        X = points(n, p, np.float64)
        X -= X.mean(axis=0)  # Only then are the two sides' pre-images the same.
        ours, peer = (kind(10, kernel="rbf", fit_inverse_transform=True).fit(X) for kind in (ea.KernelPCA, KernelPCA))
        given = (X if method == "transform" else peer.transform(X))[:rows]
        ours, peer = (partial(getattr(side, method), given) for side in (ours, peer))
        expected = peer()
        return Case(ours, {"scikit-learn": peer}, lambda found: np.abs(found - expected).max(), 1e-4)

    return Workload(name, f"{method} of {rows:,} rows, for an RBF fit of {n:,} x {p}, k 10", prepare)


def budgeted(_):
    X = points(60_000, 32, np.float64)
    fit = partial(ea.KernelPCA(10, kernel="rbf", memory="2GB").fit, X)
    return Case(fit, {}, lambda estimator: estimator.accuracy_.variance_error.max(), 1e-9)


def million(_):
    X = make_circles(1_000_000, factor=0.3, noise=0.05, random_state=0)[0]

    def ours():
        return ea.KernelPCA(10, kernel="rbf", gamma=4, rank=200).fit(X).approximation_error_

    def peer():
        features = Nystroem(gamma=4, n_components=200, random_state=0).fit_transform(X)
        pca = PCA(10).fit(features)
        pca.transform(features)
        return (1 - np.vdot(features, features) / len(X)) / (1 - pca.mean_ @ pca.mean_)

    return Case(ours, {"scikit-learn Nystroem, PCA": peer}, float, 1e-3)


def ica(name, n, count, dtype, target=None, picard=False):
    def prepare(_):
        X, mixing = mixtures.mixture(["laplace", "uniform"], n, count)
        X = X.astype(dtype)
        peers = {
            f"scikit-learn {solver}": partial(mixtures.scikit_learn, X, whiten_solver=solver)
            for solver in ("svd", "eigh")
        }
        if picard:
            peers["python-picard"] = partial(mixtures.python_picard, X)
        return Case(partial(mixtures.eigenaxis, X), peers, partial(mixtures.amari, mixing=mixing), 2 / np.sqrt(n))

    return Workload(name, f"ICA of {n:,} x {count} {dtype}; the error is the Amari distance", prepare, target)


WORKLOADS = [
    exact("rbf", 15_000, 32, "float64", 10, target=3),
    exact("rbf32", 15_000, 32, "float32", 10, target=3),
    exact("small", 500, 10, "float64", 2),
    exact("wide", 300, 20_000, "float64", 5),
    exact("images", 6000, 784, "float64", 30),
    exact("poly", 8000, 20, "float64", 10, "poly"),
    stored(
        "sparse",
        "RBF on 3,000 x 5,000, 1% filled, k 10",
        partial(random_array, (3000, 5000), density=0.01, format="csr", rng=0),
        10,
        "rbf",
    ),
    stored(
        "precomputed",
        "a matrix of order 3,000, k 10",
        lambda: pairwise_kernels(points(3000, 20, "f8"), metric="rbf"),
        10,
        "precomputed",
    ),
    stored("all", "every RBF component of 1,500 x 20", partial(points, 1500, 20, "f8"), None, "rbf"),
    fitted("one-row", "transform", 3000, 100, 1),
    fitted("transform", "transform", 3000, 100, 3000),
    fitted("pre-images", "inverse_transform", 3000, 100, 3000),
    Workload(
        "budget", "exact kernel PCA of 60,000 x 32 float64, RBF, k 10, in 2 GB; the error is our own estimate", budgeted
    ),
    Workload("million", "1,000,000 points on rings, RBF, rank 200, k 10; the error is the variance missed", million),
    ica("ica", 300_000, 64, "float64", 3),
    ica("ica32", 300_000, 64, "float32", 3),
    ica("ica-audio", 200_000, 4, "float64", picard=True),
    ica("ica-small", 2000, 3, "float64", picard=True),
]
