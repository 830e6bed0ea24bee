"""Imputation, rotation and the bootstrap beside their peers, and significance beside a plain fit."""

import os
import warnings
from pathlib import Path

import numpy as np

import eigenaxis as ea
from benchmarks import data
from benchmarks.calibration import factors, spiked
from benchmarks.harness import Case, Workload
from eigenaxis.methods.rotation import varimax


def imputation(X, full, counts):
    """The error is the root mean square over the gaps. A peer is accurate if it is within 20% of ours."""
    from statsmodels.multivariate.pca import PCA

    def peer(count):
        with warnings.catch_warnings(action="ignore"):
            return PCA(X, ncomp=count, standardize=False, missing="fill-em")._adjusted_data

    def ours():
        return ea.pca(X, 5, missing="impute").completed

    def error(filled):
        return float(np.sqrt(np.mean((filled - full)[np.isnan(X)] ** 2)))

    peers = {f"statsmodels EM, {count} components": lambda count=count: peer(count) for count in counts}
    return Case(ours, peers, error, 1.2 * error(ours()))


def metabolites(_):
    import pandas as pd

    folder = Path(os.environ["EIGENAXIS_DATA"]) / "tables/metabolite"
    X, full = (
        pd.read_csv(folder / f"metabolite_{name}.csv", index_col=0).to_numpy() for name in ("missing", "complete")
    )
    return imputation(X, full, (2, 3, 5, 8))


def gaps(_):
    rng = np.random.default_rng(0)
    full = spiked(rng, 20_000, 100, np.geomspace(200, 20, 8))
    return imputation(np.where(rng.random(full.shape) < 0.1, np.nan, full), full, (8,))


def rotation(_):
    from statsmodels.multivariate.factor_rotation import rotate_factors

    fit = ea.pca(factors(np.random.default_rng(0), 200, 1000, 10), 10, scale=True)
    loadings = fit.loadings / np.linalg.norm(fit.loadings, axis=1, keepdims=True)
    best = ((loadings @ varimax(loadings)) ** 2).var(axis=0).sum()
    return Case(
        lambda: loadings @ varimax(loadings),
        {"statsmodels": lambda: rotate_factors(loadings, "varimax")[0]},
        lambda turned: 1 - (turned**2).var(axis=0).sum() / best,
        1e-6,
    )


def resampling(n, p):
    """The error is how far the widths of the variances' intervals are from those of the percentiles of refits."""

    def prepare(_):
        from sklearn.decomposition import PCA

        X = spiked(np.random.default_rng(0), n, p, (900, 300, 100))

        def peer():
            draws = np.random.default_rng(0).integers(n, size=(100, n))
            return np.quantile([PCA(3).fit(X[rows]).explained_variance_ for rows in draws], [0.025, 0.975], axis=0)

        widths = np.diff(peer(), axis=0)
        return Case(
            lambda: ea.pca(X, 3).bootstrap(100).variance,
            {"scikit-learn refits": peer},
            lambda ends: float(np.abs(np.diff(ends, axis=0) / widths - 1).max()),
            0.5,
        )

    return Workload(f"bootstrap{p}", f"100 resamples of {n:,} x {p:,}, k 3", prepare)


def significance(n, p, k):
    def prepare(_):
        X = data.dense(n, p, "float32", "C")
        return Case(lambda: ea.pca(X, k).significance(), {"the fit alone": lambda: ea.pca(X, k)}, lambda _: 0.0, 0.0)

    return Workload(f"significance{p}", f"a fit of {n:,} x {p:,} float32, k {k}, and its significance", prepare)


WORKLOADS = [
    Workload("metabolites", "154 x 52 with 419 gaps", metabolites, 1),
    Workload("gaps", "20,000 x 100 with 10% gaps", gaps),
    Workload("varimax", "1,000 x 10 loadings", rotation),
    resampling(20_000, 50),
    resampling(100, 2000),
    significance(2000, 50, 10),
    significance(100_000, 300, 20),
    significance(500, 100_000, 20),
]
