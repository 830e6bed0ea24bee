"""Kernels on compressed lines: line i holds data[starts[i]:starts[i + 1]] at those `indices`.

Indices may come in any order but not twice. They are read as unsigned, which spares Numba's check for negative ones.
"""

from typing import Any

import numpy as np

from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.jit import kernel
from eigenaxis.runtime.lanes import LANES, add, add_multiple, load, store, zeros

CLEAN, REPEATED, OUTSIDE = 0, 1, 2


@kernel
def inspect(starts: Array, indices: Array, width: int) -> int:
    """Whether some line repeats an index, or has one outside the matrix."""
    last_line = np.full(width, -1)
    verdict = CLEAN
    for line in range(len(starts) - 1):
        for entry in range(np.uint64(starts[line]), np.uint64(starts[line + 1])):
            if not 0 <= indices[entry] < width:
                return OUTSIDE
            if last_line[np.uint64(indices[entry])] == line:
                verdict = REPEATED
            last_line[np.uint64(indices[entry])] = line
    return verdict


@kernel
def _line_times(starts: Array, indices: Array, data: Array, line: int, thin: Array) -> Any:
    """B[line]·thin. Two running sums hide the latency of the additions."""
    even, odd = zeros(thin), zeros(thin)
    entry, stop, one = np.uint64(starts[line]), np.uint64(starts[line + 1]), np.uint64(1)
    while entry + one < stop:
        even = add_multiple(even, data[entry], load(thin, indices[entry]))
        odd = add_multiple(odd, data[entry + one], load(thin, indices[entry + one]))
        entry += one + one
    if entry < stop:
        even = add_multiple(even, data[entry], load(thin, indices[entry]))
    return add(even, odd)


@kernel
def _add_line(starts: Array, indices: Array, data: Array, line: int, lanes: Any, out: Array) -> None:
    """out += B[line]ᵀ·lanes"""
    for entry in range(np.uint64(starts[line]), np.uint64(starts[line + 1])):
        store(out, indices[entry], add_multiple(load(out, indices[entry]), data[entry], lanes))


@kernel
def gather(starts: Array, indices: Array, data: Array, thin: Array, left: Array, extra: Array, out: Array) -> None:
    """out = B·thin − left·extra[0], for panels of 16 columns."""
    for line in range(len(starts) - 1):
        store(out, line, add_multiple(_line_times(starts, indices, data, line, thin), -left[line], load(extra, 0)))


@kernel
def scatter(starts: Array, indices: Array, data: Array, thin: Array, out: Array) -> None:
    """out += Bᵀ·thin, for panels of 16 columns."""
    for line in range(len(starts) - 1):
        _add_line(starts, indices, data, line, load(thin, line), out)


@kernel
def normal(
    starts: Array, indices: Array, data: Array, thin: Array, left: Array, weights: Array, extra: Array, out: Array
) -> None:
    """With Y = diag(weights)·(B·thin − left·extra[0]): out += Bᵀ·Y and extra[1] += leftᵀ·Y. Y is never stored."""
    for line in range(len(starts) - 1):
        lanes = add_multiple(_line_times(starts, indices, data, line, thin), -left[line], load(extra, 0))
        lanes = add_multiple(zeros(thin), weights[line], lanes)
        store(extra, 1, add_multiple(load(extra, 1), left[line], lanes))
        _add_line(starts, indices, data, line, lanes, out)


@kernel
def weighted_sum(weights: Array, thin: Array) -> Array:
    """weightsᵀ·thin in float64, for a panel."""
    total = np.zeros(LANES)
    for row in range(len(thin)):
        for lane in range(LANES):
            total[lane] += weights[row] * thin[row, lane]
    return total


@kernel
def subtract_outer(thin: Array, left: Array, right: Array, out: Array) -> None:
    """out = thin − left·rightᵀ, in as many columns as `out` has."""
    for row in range(len(out)):
        for lane in range(out.shape[1]):
            out[row, lane] = thin[row, lane] - left[row] * right[lane]


@kernel
def power_sums(starts: Array, indices: Array, data: Array, weights: Array, by_line: bool, out: Array) -> None:
    """out[column] += Σw·x, Σw·x² and the count of non-zeros, where columns are the lines if `by_line`."""
    for line in range(len(starts) - 1):
        for entry in range(np.uint64(starts[line]), np.uint64(starts[line + 1])):
            index = np.uint64(indices[entry])
            row, column = (index, np.uint64(line)) if by_line else (np.uint64(line), index)
            value = np.float64(data[entry])
            out[column, 0] += weights[row] * value
            out[column, 1] += weights[row] * value * value
            out[column, 2] += value != 0


@kernel
def expand(starts: Array, stops: Array, indices: Array, data: Array, slots: Array, out: Array) -> None:
    """out[i, slots[j]] = B[i, j] wherever slots[j] is not negative."""
    for line in range(len(starts)):
        for entry in range(np.uint64(starts[line]), np.uint64(stops[line])):
            slot = slots[np.uint64(indices[entry])]
            if slot >= 0:
                out[line, np.uint64(slot)] = data[entry]
