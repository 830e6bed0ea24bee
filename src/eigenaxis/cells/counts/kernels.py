"""Kernels on compressed cells: cell i holds values[starts[i]:starts[i + 1]] at those `genes`.

Loops run over a cell's own slices, which lets them vectorise. Indices are read as unsigned, which spares Numba's check
for negative ones.
"""

import numpy as np

from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.jit import kernel


@kernel
def cell_sums(starts: Array, values: Array, out: Array) -> None:
    """out[cell] = Σx, and how many values are positive, are negative, and are not whole numbers."""
    for cell in range(len(starts) - 1):
        own = values[starts[cell] : starts[cell + 1]]
        total, positive, negative, fractional = 0.0, 0, 0, 0
        for entry in range(len(own)):
            value = own[entry]
            total += value
            positive += value > 0
            negative += value < 0
            fractional += value != np.floor(value)
        out[cell, 0], out[cell, 1], out[cell, 2], out[cell, 3] = total, positive, negative, fractional


@kernel
def gene_sums(starts: Array, genes: Array, values: Array, factors: Array, groups: Array, out: Array) -> None:
    """out[groups[cell], gene] += y and y², for y = factors[cell]·x. Cells of a negative group are skipped."""
    for cell in range(len(starts) - 1):
        if groups[cell] >= 0:
            sums, factor = out[groups[cell]].reshape(-1), factors[cell]
            for entry in range(np.uint64(starts[cell]), np.uint64(starts[cell + 1])):
                value, place = factor * values[entry], 2 * np.uint64(genes[entry])
                sums[np.uint64(place)] += value
                sums[np.uint64(place + 1)] += value * value


@kernel
def select(
    starts: Array, genes: Array, values: Array, slots: Array, factors: Array, out_genes: Array, out_values: Array
) -> Array:
    """Copy factors[cell]·x for the genes that have a slot, under that number, and return each cell's count of them.

    Cells of a negative factor are skipped. Every other entry is written and only the kept ones advance, since a branch
    here could not be predicted. So the outputs need room for one entry more.
    """
    lengths, kept = np.zeros(len(factors), np.int64), np.uint64(0)
    for cell in range(len(factors)):
        first, factor = kept, factors[cell]
        if factor >= 0:
            for entry in range(np.uint64(starts[cell]), np.uint64(starts[cell + 1])):
                slot = slots[np.uint64(genes[entry])]
                out_genes[kept], out_values[kept] = slot, factor * values[entry]
                kept += np.uint64(slot >= 0)
        lengths[cell] = kept - first
    return lengths


@kernel
def compress(dense: Array, out_genes: Array, out_values: Array) -> Array:
    """Copy the entries of dense cells that are not zero, and return their starts."""
    out_starts = np.zeros(len(dense) + 1, np.int64)
    kept = np.uint64(0)
    for cell in range(len(dense)):
        for gene in range(dense.shape[1]):
            out_genes[kept], out_values[kept] = gene, dense[cell, gene]
            kept += np.uint64(dense[cell, gene] != 0)
        out_starts[cell + 1] = kept
    return out_starts


@kernel
def interleave(starts: Array, genes: Array, values: Array, cursors: Array, out_genes: Array, out_values: Array) -> None:
    """Copy each cell's entries to its cursor, and advance that."""
    for cell in range(len(starts) - 1):
        place = np.uint64(cursors[cell])
        for entry in range(np.uint64(starts[cell]), np.uint64(starts[cell + 1])):
            out_genes[place], out_values[place] = genes[entry], values[entry]
            place += np.uint64(1)
        cursors[cell] = place


@kernel
def clip(genes: Array, values: Array, low: Array, high: Array) -> None:
    """x ← clip(x, low, high) − low, with each gene's own bounds. Zero stays zero, as no bound is negative."""
    for entry in range(len(values)):
        gene = np.uint64(genes[entry])
        values[entry] = max(min(values[entry], high[gene]), low[gene]) - low[gene]
