"""Dense and sparse matrices in memory, beside scikit-learn. Both sides compute the scores."""

from functools import partial

import numpy as np
from sklearn.decomposition import PCA

import eigenaxis as ea
from benchmarks import data
from benchmarks.harness import Case, Workload


def scikit_learn(X, k, solver):
    estimator = PCA(k, svd_solver=solver, random_state=0)
    estimator.fit_transform(X)
    return estimator.explained_variance_


def case(X, k, solvers):
    return Case(
        lambda: ea.pca(X, k).variance,
        {f"scikit-learn {solver}": partial(scikit_learn, X, k, solver) for solver in solvers},
        data.variance_error(data.exact_variances(X, k or min(X.shape))),
        1e-4 if X.dtype == np.float32 else 1e-9,
    )


def dense(name, n, p, dtype, k, solvers, target=None, order="C"):
    description = f"{n:,} x {p:,} {dtype}, k {k or 'all'}" + (", Fortran order" if order == "F" else "")
    return Workload(name, description, lambda _: case(data.dense(n, p, dtype, order), k, solvers), target)


def sparse(name, n, p, density, dtype, k, target=None, layout="csr"):
    description = f"{n:,} x {p:,} {dtype} {layout.upper()}, {density:.1%} filled, k {k}"
    return Workload(
        name, description, lambda _: case(data.log_counts(n, p, density, dtype).asformat(layout), k, ["arpack"]), target
    )


COVARIANCE, ITERATIVE = ["covariance_eigh"], ["arpack", "randomized"]

WORKLOADS = [
    dense("tiny", 150, 4, "float64", None, [*COVARIANCE, "full"], 2),
    dense("small", 2000, 50, "float64", None, COVARIANCE, 1.4),
    dense("tall32", 2_000_000, 100, "float32", 10, COVARIANCE, 2),
    dense("tall64", 1_000_000, 100, "float64", 10, COVARIANCE, 1.5),
    dense("embeddings", 200_000, 768, "float32", 64, COVARIANCE, 1.1),
    dense("columns2000", 50_000, 2000, "float32", 50, [*COVARIANCE, "randomized"], 1.4),
    dense("wide", 1000, 100_000, "float32", 20, ITERATIVE, 6),
    dense("square", 10_000, 10_000, "float32", 20, ITERATIVE, 2),
    sparse("sparse", 100_000, 2000, 0.1, "float32", 50, 3),
]
