"""How many components `eigenaxis.cells.pca(counts, "auto")` finds where the answer is known.

python -m benchmarks.cells_noise [--repeats N] [COUNTS.h5ad]
"""

import argparse

import anndata
import numpy as np
from scipy import sparse

import eigenaxis as ea


def simulated_types(types, cells=2000, genes=3000, depth_spread=0.4, seed=0):
    """Negative binomial counts. Each type changes 5% of the genes about threefold, and type t has a share like 1/t."""
    rng = np.random.default_rng(seed)
    changed = rng.random((types, genes)) < 0.05
    profiles = np.exp(rng.normal(0, 1.5, genes) + changed * rng.normal(0, 1.2, (types, genes)))
    frequencies = 1 / np.arange(1, types + 1)
    labels = rng.choice(types, cells, p=frequencies / frequencies.sum())
    depths = 2000 * rng.lognormal(0, depth_spread, (cells, 1))
    rates = (profiles / profiles.sum(axis=1, keepdims=True))[labels] * depths
    return sparse.csr_array(rng.poisson(rates * rng.gamma(5, 1 / 5, rates.shape)).astype(np.float32))


def shuffled(counts, seed=0):
    """Each gene's counts in a random order of cells."""
    return sparse.csr_array(np.random.default_rng(seed).permuted(counts.toarray(), axis=0))


def show(name, matrices):
    ours, plain = [], []
    for seed, counts in enumerate(matrices):
        ours.append(ea.cells.pca(counts, "auto", seed=seed).n_components)
        plain.append(ea.cells.pca(counts, "tracy-widom").n_components)
    print(f"{name:42} auto {ours}  Tracy-Widom {plain}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", nargs="?", help="real counts, to be taken as they are and shuffled")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    seeds = range(arguments.repeats)
    if arguments.path:
        real = sparse.csr_array(anndata.read_h5ad(arguments.path).X)
        show("real counts", (real for _ in seeds))
        show("real counts, shuffled", (shuffled(real, seed) for seed in seeds))
    show("6 types, shuffled", (shuffled(simulated_types(6, seed=seed), seed) for seed in seeds))
    for types, spread in ((1, 0.4), (3, 0.0), (3, 0.4), (6, 0.0), (6, 0.4), (12, 0.4), (6, 0.8)):
        simulated = (simulated_types(types, depth_spread=spread, seed=seed) for seed in seeds)
        show(f"{types} types ({types - 1} planted), log depth sd {spread}", simulated)
