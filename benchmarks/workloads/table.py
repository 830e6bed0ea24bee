"""Table files to standardised scores, beside Polars or pandas with scikit-learn."""

import numpy as np
import pandas as pd
import polars as pl
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

import eigenaxis as ea
from benchmarks import data
from benchmarks.harness import Case, Workload


def scikit_learn(X, k, scale):
    if scale:  # In place, which is faster than StandardScaler.
        X = np.require(X, requirements="W")
        X /= X.std(axis=0, ddof=1)
    estimator = PCA(k, svd_solver="covariance_eigh" if X.shape[1] <= 1000 else "arpack", copy=False)
    estimator.fit_transform(X)
    return estimator.explained_variance_


def write_excel(frame, path):
    pd.DataFrame(frame.to_dict(as_series=False)).to_excel(path, index=False)


FORMATS = {
    "csv": (pl.DataFrame.write_csv, pl.read_csv),
    "parquet": (pl.DataFrame.write_parquet, pl.read_parquet),
    "xlsx": (write_excel, pl.read_excel),
}


def workload(name, n, p, k, suffix, target=None, scale=True):
    def prepare(folder):
        X, path = data.dense(n, p, np.float64).round(4), folder / f"{name}.{suffix}"
        write, read = FORMATS[suffix]
        write(pl.DataFrame(X, schema=[f"x{column}" for column in range(p)]), path)
        exact = data.exact_variances(X / X.std(axis=0, ddof=1) if scale else X, k)
        return Case(
            lambda: ea.table.pca(path, k, scale=scale).variance,
            {"Polars with scikit-learn": lambda: scikit_learn(read(path).to_numpy(), k, scale)},
            data.variance_error(exact),
            1e-9,
        )

    return Workload(
        name, f"{suffix} of {n:,} x {p:,} to {k} {'scaled' if scale else 'unscaled'} scores", prepare, target
    )


def pandas_frame(name, n, p, k):
    def prepare(folder):
        X = data.dense(n, p, np.float64)
        frame = pd.DataFrame(X, columns=[f"x{column}" for column in range(p)])
        return Case(
            lambda: ea.table.pca(frame, k).variance,
            {"scikit-learn": lambda: scikit_learn(StandardScaler().fit_transform(frame), k, False) * (n - 1) / n},
            data.variance_error(data.exact_variances(X / X.std(axis=0, ddof=1), k)),
            1e-9,
        )

    return Workload(name, f"pandas frame of {n:,} x {p:,} to {k} scaled scores", prepare)


WORKLOADS = [
    workload("csv", 1_000_000, 50, 10, "csv", 1),
    workload("csv-unscaled", 1_000_000, 50, 10, "csv", 1, scale=False),
    workload("csv-tiny", 150, 4, 4, "csv"),
    workload("csv-wide", 500, 20_000, 10, "csv"),
    workload("parquet", 1_000_000, 50, 10, "parquet"),
    workload("xlsx", 20_000, 20, 10, "xlsx"),
    pandas_frame("pandas", 300_000, 40, 10),
    pandas_frame("pandas-wide", 150, 9000, 10),
]
