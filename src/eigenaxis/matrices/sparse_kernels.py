"""Kernels on compressed lines: line i holds data[starts[i]:starts[i + 1]] at those `indices`.

Indices may come in any order but not twice. They are read as unsigned, which spares Numba's check for negative ones.
A panel holds 4, 8 or 16 columns of a thin matrix, and `lanes` is a tuple of that length.
Sums in a panel's precision are kept short, since on binary or count data their rounding errors do not cancel.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from eigenaxis.runtime.arrays import LONGEST_SUM, Array
from eigenaxis.runtime.jit import kernel
from eigenaxis.runtime.lanes import add, add_multiple, load, store, zeros

CLEAN, REPEATED, OUTSIDE = 0, 1, 2
# A real call would count references to each array, atomically, which costs more than a short line.
_inlined = register_jitable(forceinline=True)


def inspect(starts: Array, indices: Array, width: int) -> int:
    """Whether some line repeats an index, or has one outside the matrix. `starts` begins at 0."""
    low, high, ordered = _extent(starts, indices) if len(indices) else (0, -1, True)
    if low < 0 or high >= width:
        return OUTSIDE
    return CLEAN if ordered or not _has_repeats(starts, indices, np.full(width, -1)) else REPEATED


@kernel
def _extent(starts: Array, indices: Array) -> tuple[int, int, bool]:
    """The least and greatest index, and whether all lines only rise or all only fall. One flat loop vectorises."""
    low = high = indices[0]
    rises = falls = 0
    for entry in range(len(indices) - 1):
        own, following = indices[entry], indices[entry + 1]
        low, high = min(low, following), max(high, following)
        rises += following > own
        falls += following < own
    steps = len(indices) - 1
    for line in range(1, len(starts) - 1):
        first = starts[line]
        if first > 0 and first < starts[line + 1]:
            steps -= 1
            rises -= indices[first] > indices[first - 1]
            falls -= indices[first] < indices[first - 1]
    return low, high, max(rises, falls) == steps


@kernel
def _has_repeats(starts: Array, indices: Array, last_line: Array) -> bool:
    """For indices in no order. `last_line` starts as −1 at each position."""
    for line in range(len(starts) - 1):
        for entry in range(np.uint64(starts[line]), np.uint64(starts[line + 1])):
            if last_line[np.uint64(indices[entry])] == line:
                return True
            last_line[np.uint64(indices[entry])] = line
    return False


@_inlined
def _line_times(starts: Array, indices: Array, data: Array, line: int, thin: Array, lanes: Any) -> Any:
    """B[line]·thin"""
    total, entry, stop = zeros(thin, lanes), np.uint64(starts[line]), np.uint64(starts[line + 1])
    while entry < stop:
        end = min(stop, entry + np.uint64(LONGEST_SUM))
        total, entry = add(total, _run_times(indices, data, entry, end, thin, lanes)), end
    return total


@_inlined
def _run_times(indices: Array, data: Array, entry: Any, stop: Any, thin: Array, lanes: Any) -> Any:
    """Two running sums hide the additions' latency, and a short run skips their unpredictable loop."""
    even, odd, one = zeros(thin, lanes), zeros(thin, lanes), np.uint64(1)
    while entry + np.uint64(6) < stop:
        even = add_multiple(even, data[entry], load(thin, indices[entry], lanes))
        odd = add_multiple(odd, data[entry + one], load(thin, indices[entry + one], lanes))
        entry += one + one
    while entry < stop:
        even = add_multiple(even, data[entry], load(thin, indices[entry], lanes))
        entry += one
    return add(even, odd)


@_inlined
def _add_line(starts: Array, indices: Array, data: Array, line: int, row: Any, out: Array, lanes: Any) -> None:
    """out += B[line]ᵀ·row"""
    for entry in range(np.uint64(starts[line]), np.uint64(starts[line + 1])):
        store(out, indices[entry], add_multiple(load(out, indices[entry], lanes), data[entry], row))


@_inlined
def _is_checkpoint(line: int) -> bool:
    """One line in 256. Steps of the golden ratio fall in with no regular pattern of the entries."""
    return line * 2654435761 >> 24 & 255 == 255


@_inlined
def _carry(running: Array, row: Any, total: Array, lanes: Any) -> None:
    """Move a row of running sums into the float64 total."""
    for lane in range(total.shape[1]):
        total[row, lane] += running[row, lane]
    store(running, row, zeros(running, lanes))


@_inlined
def _carry_line(starts: Array, indices: Array, line: int, running: Array, total: Array, lanes: Any) -> None:
    """Carry the sums that a line touches. So each is carried after some 256 terms, however sparse its position."""
    for entry in range(np.uint64(starts[line]), np.uint64(starts[line + 1])):
        _carry(running, np.uint64(indices[entry]), total, lanes)


@kernel
def gather(
    starts: Array, indices: Array, data: Array, thin: Array, left: Array, extra: Array, out: Array, lanes: Any
) -> None:
    """out = B·thin − left·extra[0], in as many columns as `out` has."""
    for line in range(len(starts) - 1):
        row = _line_times(starts, indices, data, line, thin, lanes)
        store(extra, 1, add_multiple(row, -left[line], load(extra, 0, lanes)))
        for lane in range(len(lanes)):
            if lane < out.shape[1]:
                out[line, lane] = extra[1, lane]


@kernel
def scatter(starts: Array, indices: Array, data: Array, thin: Array, running: Array, out: Array, lanes: Any) -> None:
    """running + out += Bᵀ·thin"""
    for line in range(len(starts) - 1):
        _add_line(starts, indices, data, line, load(thin, line, lanes), running, lanes)
        if _is_checkpoint(line):
            _carry_line(starts, indices, line, running, out, lanes)


@kernel
def normal(
    starts: Array, indices: Array, data: Array, thin: Array, left: Array, weights: Array, extra: Array, running: Array,
    out: Array, sums: Array, lanes: Any,
) -> None:  # fmt: skip
    """With Y = diag(weights)·(B·thin − left·extra[0]), never stored: running + out += Bᵀ·Y and sums[1] += leftᵀ·Y."""
    shift, total = load(extra, 0, lanes), zeros(thin, lanes)
    for line in range(len(starts) - 1):
        row = add_multiple(_line_times(starts, indices, data, line, thin, lanes), -left[line], shift)
        row = add_multiple(zeros(thin, lanes), weights[line], row)
        total = add_multiple(total, left[line], row)
        _add_line(starts, indices, data, line, row, running, lanes)
        if _is_checkpoint(line) or line == len(starts) - 2:
            _carry_line(starts, indices, line, running, out, lanes)
            store(extra, 1, total)
            _carry(extra, 1, sums, lanes)
            total = zeros(thin, lanes)


@kernel
def fill(thin: Array, weights: Array, out: Array, sums: Array, lanes: Any) -> None:
    """Copy `thin` into the panel `out`, and add weightsᵀ·thin to `sums`, a row in float64."""
    for row in range(len(thin)):
        for lane in range(len(lanes)):
            if lane < thin.shape[1]:
                out[row, lane] = thin[row, lane]
    for row in range(len(thin)):
        for lane in range(len(lanes)):
            sums[lane] += weights[row] * out[row, lane]


@kernel
def subtract_outer(thin: Array, left: Array, right: Array, out: Array, lanes: Any) -> None:
    """out += thin − left·rightᵀ, in as many columns as `out` has."""
    for row in range(len(out)):
        for lane in range(len(lanes)):
            if lane < out.shape[1]:
                out[row, lane] += thin[row, lane] - left[row] * right[lane]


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
