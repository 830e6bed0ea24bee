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
    # Other shapes, dtypes, orders and k. The target is only that scikit-learn is never faster.
    dense("other-narrow", 5_000_000, 8, "float32", 2, [*COVARIANCE, "full"]),
    dense("other-fortran", 500_000, 60, "float64", 5, COVARIANCE, order="F"),
    dense("other-all", 100_000, 300, "float64", None, COVARIANCE),
    dense("other-all32", 100_000, 300, "float32", None, COVARIANCE),
    dense("other-pixels", 60_000, 784, "uint8", 50, COVARIANCE),
    dense("other-brief", 300, 200, "float32", 2, [*COVARIANCE, "arpack"]),
    dense("other-two", 3000, 300, "float32", 2, [*COVARIANCE, "arpack"]),
    dense("other-medium", 5000, 500, "float64", 20, [*COVARIANCE, "arpack"]),
    dense("other-first", 20_000, 1500, "float64", 2, [*COVARIANCE, *ITERATIVE]),
    dense("other-square64", 4000, 4000, "float64", 10, ITERATIVE),
    dense("other-wide64", 3000, 10_000, "float64", 10, ITERATIVE),
    dense("other-many", 5000, 3000, "float32", 300, [*COVARIANCE, "randomized"]),
    dense("other-wide-all", 200, 30_000, "float64", None, ["full"]),
    dense("other-wide-small", 60, 2000, "float64", 5, ["full", *ITERATIVE]),
    sparse("other-text", 50_000, 30_000, 0.002, "float64", 20),
    sparse("other-csc", 40_000, 800, 0.05, "float64", 10, layout="csc"),
    sparse("other-sparse-wide", 2000, 40_000, 0.03, "float32", 10),
    sparse("other-sparse-small", 500, 300, 0.05, "float64", 5),
]
