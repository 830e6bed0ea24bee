"""Simulated single-cell counts, as h5ad or as a 10x folder."""

import gzip

import anndata
import h5py
import numba
import numpy as np
import pandas as pd
from scipy import io, sparse

from eigenaxis.runtime.arrays import spans_of

PROGRAMS, TYPES, POOL = 60, 20, 2**17


@numba.njit(cache=True, nogil=True)
def _draw(pools, molecules, genes, seed, indices, data):
    """Cell i takes molecules[i, j] random genes from the pool of program j."""
    starts, counts = np.zeros(len(molecules) + 1, np.int64), np.zeros(genes, np.int32)
    state, filled = np.uint64(seed), 0
    for cell in range(len(molecules)):
        for program in range(len(pools)):
            for _ in range(molecules[cell, program]):
                state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                counts[pools[program, state >> np.uint64(47)]] += 1
        for gene in range(genes):
            indices[filled], data[filled] = gene, counts[gene]
            filled += counts[gene] > 0
            counts[gene] = 0
        starts[cell + 1] = filled
    return starts


def slabs(cells, genes, depth=3000, seed=0):
    """(starts, indices, data) of cells of 20 types, each with its own mixture of 40 ever weaker gene programs."""
    rng = np.random.default_rng(seed)
    levels = np.exp(rng.normal(0, 2.0, genes))
    rates = levels * np.exp(rng.normal(0, 1.5, (PROGRAMS, genes)) * (rng.random((PROGRAMS, genes)) < 0.1))
    pools = np.array([np.repeat(np.arange(genes, dtype=np.int32), rng.multinomial(POOL, r / r.sum())) for r in rates])
    frequencies = 1 / np.arange(1, TYPES + 1)
    for span in spans_of(cells, 5000):
        count = span.stop - span.start
        weights = np.zeros((count, PROGRAMS))
        weights[np.arange(count), rng.choice(TYPES, count, p=frequencies / frequencies.sum())] = 1
        weights[:, TYPES:] = rng.gamma(0.3, 0.6 / np.arange(1, PROGRAMS - TYPES + 1), (count, PROGRAMS - TYPES))
        molecules = rng.poisson(weights * (depth * rng.lognormal(0, 0.4, count) / weights.sum(axis=1))[:, None])
        indices, data = np.empty(molecules.sum() + 1, np.int32), np.empty(molecules.sum() + 1, np.float32)
        starts = _draw(pools, molecules, genes, rng.integers(2**62), indices, data)
        yield starts, indices[: starts[-1]], data[: starts[-1]]


def write_market(folder, cells, genes):
    parts = [sparse.csr_array(slab[::-1], (len(slab[0]) - 1, genes), np.int32) for slab in slabs(cells, genes)]
    folder.mkdir()
    with gzip.open(folder / "matrix.mtx.gz", "wb", 4) as file:
        io.mmwrite(file, sparse.vstack(parts).T, symmetry="general")
    with gzip.open(folder / "features.tsv.gz", "wt") as file:
        file.writelines(f"ENSG{j:011}\tgene{j}\tGene Expression\n" for j in range(genes))
    with gzip.open(folder / "barcodes.tsv.gz", "wt") as file:
        file.writelines(f"cell{i:012}-1\n" for i in range(cells))


def write_h5ad(path, cells, genes, compression=None, depth=3000):
    obs = pd.DataFrame(index=[f"cell{i:012}-1" for i in range(cells)])
    anndata.AnnData(obs=obs, var=pd.DataFrame(index=[f"gene{j}" for j in range(genes)])).write_h5ad(path)
    with h5py.File(path, "r+") as file:
        group, lengths = file.create_group("X"), [[0]]
        group.attrs.update({"encoding-type": "csr_matrix", "encoding-version": "0.1.0", "shape": (cells, genes)})
        stored = [
            group.create_dataset(name, (0,), dtype, maxshape=(None,), chunks=(120_000,), compression=compression)
            for name, dtype in (("indices", np.int32), ("data", np.float32))
        ]
        for starts, *parts in slabs(cells, genes, depth):
            lengths.append(np.diff(starts))
            for array, part in zip(stored, parts, strict=True):
                array.resize((len(array) + len(part),))
                array[-len(part) :] = part
        group["indptr"] = np.cumsum(np.concatenate(lengths))
    return path
