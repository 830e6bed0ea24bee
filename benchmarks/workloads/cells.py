"""An h5ad file of counts to 50 scaled components, beside crest-sc and scanpy.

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


def scanpy(path):
    import scanpy as sc

    adata = sc.read_h5ad(path)
    sc.pp.normalize_total(adata, target_sum=1e4)
    sc.pp.log1p(adata)
    sc.pp.highly_variable_genes(adata, n_top_genes=2000, subset=True)
    sc.pp.scale(adata, max_value=10)
    sc.pp.pca(adata, n_comps=50, svd_solver="covariance_eigh")  # Its quickest solver that is accurate.
    return adata.uns["pca"]["variance"]


def case(cells, top, compression, peers, scratch):
    path = Path(os.environ.get("EIGENAXIS_BENCHMARK_CACHE", scratch)) / f"{cells}-{compression}.h5ad"
    if not path.exists():
        counts.write_h5ad(path, cells, GENES, compression, depth=3000 if cells < 10**6 else 2000)  # 10 GB at most

    def ours(**options):
        return ea.cells.pca(path, n_top_genes=top, **options).variance

    installed = {name: partial(run, path) for name, run in peers.items() if find_spec(run.__name__)}
    if not peers:  # The fit's own estimate stands in for the error.
        return Case(
            lambda: ea.cells.pca(path, n_top_genes=top), {}, lambda fit: fit.accuracy.variance_error.max(), 1e-4
        )
    return Case(ours, installed, data.variance_error(ours(tol=1e-8)), 1e-4)


def workload(name, cells, top=2000, compression=None, peers=(), target=None):
    description = f"h5ad of {cells:,} x {GENES:,} counts{', gzip' * bool(compression)}, {top or 'all'} genes, k 50"
    return Workload(name, description, partial(case, cells, top, compression, dict(peers)), target)


PEERS = {"crest-sc": crest, "scanpy": scanpy}

WORKLOADS = [
    workload("small", 3000, peers=PEERS),
    workload("h5ad", 100_000, peers=PEERS, target=3),
    workload("gzip", 20_000, compression="gzip", peers={"crest-sc": crest}),
    workload("all-genes", 100_000, top=None),
    workload("million", 1_000_000),
]
