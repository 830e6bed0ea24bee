"""Files ten times the memory budget beside IncrementalPCA, and Dask arrays beside dask-ml."""

import atexit
from functools import cache, partial

import numpy as np
from sklearn.decomposition import IncrementalPCA

import eigenaxis as ea
from benchmarks import data
from benchmarks.harness import Case, Workload
from eigenaxis.runtime.arrays import spans_of


def write(path, X):
    """Write X with each library's default layout, and return a function that reads it in batches of rows."""
    if path.suffix == ".parquet":
        import polars as pl

        pl.DataFrame(X).write_parquet(path)
        return lambda span: pl.scan_parquet(path).slice(span.start, span.stop - span.start).collect().to_numpy()
    if path.suffix == ".zarr":
        import zarr

        return zarr.create_array(path, data=X).__getitem__
    if path.suffix == ".h5":
        import h5py

        with h5py.File(path, "w") as file:
            file["X"] = X
        return h5py.File(path)["X"].__getitem__
    np.save(path, X)
    return lambda span: np.load(path, mmap_mode="r")[span]


def incremental(read, rows, k, batch):
    estimator = IncrementalPCA(k)
    for span in spans_of(rows, batch):
        estimator.partial_fit(read(span))
    for span in spans_of(rows, batch):
        estimator.transform(read(span))
    return estimator.explained_variance_


def on_disk(name, suffix, n, p, k, batch):
    memory = 4 * n * p // 10

    def prepare(folder):
        X, path = data.dense(n, p), folder / f"X{suffix}"
        return Case(
            lambda: ea.pca(path, k, memory=memory).variance,
            {"scikit-learn IncrementalPCA": partial(incremental, write(path, X), n, k, batch)},
            data.variance_error(data.exact_variances(X, k)),
            np.inf,  # IncrementalPCA has no setting that meets the contract, and is the peer all the same.
        )

    return Workload(name, f"{n:,} x {p:,} float32 {suffix}, k {k}, budget {memory / 1e6:.0f} MB", prepare, 3)


@cache
def local_client():
    from distributed import Client

    client = Client(threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    atexit.register(client.shutdown)
    return client


def on_dask(name, n, p, chunks, k, settings):
    def prepare(folder):
        import dask.array as da
        from dask_ml.decomposition import PCA
        from distributed import wait

        local_client()
        X = data.dense(n, p)
        np.save(path := folder / "X.npy", X)

        def load(block_info):
            return np.load(path, mmap_mode="r")[*(slice(*ends) for ends in block_info[None]["array-location"])].copy()

        layout = da.core.normalize_chunks(chunks, X.shape)
        wait(array := da.map_blocks(load, chunks=layout, meta=X[:0, :0]).persist())

        def ours():
            fit = ea.pca(array, k)
            wait(fit.scores.persist())
            return fit.variance

        def peer(options):
            estimator = PCA(k, random_state=0, **options)
            wait(estimator.fit_transform(array).persist())
            return estimator.explained_variance_

        peers = {f"dask-ml {' '.join(map(str, options.values()))}": partial(peer, options) for options in settings}
        return Case(ours, peers, data.variance_error(data.exact_variances(X, k)), 1e-4)

    return Workload(name, f"{n:,} x {p:,} float32 on Dask in chunks of {chunks}, k {k}", prepare, 2)


FULL, RANDOMIZED = {"svd_solver": "full"}, {"svd_solver": "randomized", "iterated_power": 4}

WORKLOADS = [
    *(on_disk(suffix[1:], suffix, 2_500_000, 100, 10, 20_000) for suffix in (".npy", ".h5", ".zarr", ".parquet")),
    on_disk("columns1000", ".npy", 250_000, 1000, 20, 5000),
    on_dask("dask-tall", 1_000_000, 100, (100_000, 100), 10, [FULL, RANDOMIZED]),
    on_dask("dask-columns1000", 80_000, 1000, (10_000, 1000), 20, [FULL, RANDOMIZED]),
    on_dask("dask-wide", 500, 100_000, (500, 12_500), 10, [FULL, RANDOMIZED]),
]
