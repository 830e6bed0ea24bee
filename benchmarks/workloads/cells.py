"""A file of counts to 50 scaled components, beside crest-sc and scanpy.

Set EIGENAXIS_BENCHMARK_CACHE to a folder to keep the simulated files between runs.
"""

import os
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import eigenaxis as ea
from benchmarks import counts, data
from benchmarks.harness import Case, Workload

GENES = 20_000


def crest(path):
    import crest

    frame = crest.read_h5ad(path)
    crest.pp.normalize_total(frame, target_sum=1e4)
    crest.pp.log1p(frame)
    crest.pp.highly_variable_genes(frame, n_top_genes=2000, flavor="seurat")
    crest.pp.scale(frame, max_value=10)
    return crest.tl.pca(frame, n_comps=50).uns["pca"]["variance"]


def scanpy(path, top=2000):
    import scanpy as sc

    adata = sc.read_10x_mtx(path) if path.is_dir() else sc.read_h5ad(path)
    sc.pp.normalize_total(adata, target_sum=1e4)
    sc.pp.log1p(adata)
    if top:
        sc.pp.highly_variable_genes(adata, n_top_genes=top, subset=True)
    sc.pp.scale(adata, max_value=10)
    # Its quickest solver that is accurate.
    sc.pp.pca(adata, n_comps=50, svd_solver="covariance_eigh" if top and adata.n_obs > 1000 else "arpack")
    return adata.uns["pca"]["variance"]


def case(cells, top, storage, peers, scratch):
    path = Path(os.environ.get("EIGENAXIS_BENCHMARK_CACHE", scratch)) / f"{cells}.{storage}"
    if not path.exists() and storage == "mtx.gz":
        counts.write_market(path, cells, GENES)
    elif not path.exists():
        compression, depth = "gzip" if "gzip" in storage else None, 3000 if cells < 10**6 else 2000  # 10 GB at most
        counts.write_h5ad(path, cells, GENES, compression, depth)

    def ours(**options):
        return ea.cells.pca(path, n_top_genes=top, **options)

    if not peers:  # The fit's own estimate stands in for the error.
        return Case(ours, {}, lambda fit: fit.accuracy.variance_error.max(), 1e-4)
    runs = {"crest-sc": partial(crest, path), "scanpy": partial(scanpy, path, top)}
    installed = {name: runs[name] for name in peers if find_spec(name.removesuffix("-sc"))}
    return Case(lambda: ours().variance, installed, data.variance_error(ours(tol=1e-8).variance), 1e-4)


def workload(name, cells, top=2000, storage="h5ad", peers=(), target=None):
    description = f"{storage} of {cells:,} x {GENES:,} counts, {top or 'all'} genes, k 50"
    return Workload(name, description, partial(case, cells, top, storage, peers), target)


PEERS = ("crest-sc", "scanpy")

WORKLOADS = [
    workload("tiny", 200, peers=PEERS),
    workload("small", 3000, peers=PEERS),
    workload("h5ad", 100_000, peers=PEERS, target=3),
    workload("gzip", 20_000, storage="gzip.h5ad", peers=["crest-sc"]),
    workload("market", 10_000, storage="mtx.gz", peers=["scanpy"]),
    workload("all-genes-small", 1000, top=None, peers=["scanpy"]),
    workload("all-genes", 100_000, top=None),
    workload("million", 1_000_000),
]
