"""The Gram matrix of compressed lines, in float64, by whichever of two kernels is cheaper.

Taking a line's entries in pairs does the least arithmetic, but each pair is a scattered update. In fuller matrices it
is quicker to make 32 columns of a tile dense, and run every sparser column against them in vector registers.
"""

import numpy as np

from eigenaxis.runtime.arrays import FLOAT64, Array, even_spans
from eigenaxis.runtime.jit import kernel
from eigenaxis.runtime.lanes import LANES, add_multiple, load, panel, store, zeros

WIDTH = 2 * LANES
# A dense panel of this many lines stays in the second-level cache.
TILE_LINES = 2048
# Seconds for a pair of entries; for an entry against a panel; and for adding a column's sums to the total.
PAIR_SECONDS, PANEL_SECONDS, SUM_SECONDS = 1.2e-9, 2.8e-9, 3e-8


def half_gram(starts: Array, indices: Array, data: Array, weights: Array, width: int) -> Array:
    """A matrix H with H + Hᵀ = Bᵀ·diag(weights)·B. `starts` begins at 0."""
    half = np.zeros((width, width))
    counts = column_counts(indices, width)
    if _pair_seconds(starts) < _panel_seconds(starts, width, counts):
        _by_pairs(starts, indices, data, weights, half)
        return half
    ranks = np.empty(width, np.int32)
    ranks[np.argsort(-counts, kind="stable")] = np.arange(width)
    dense, sums = panel(2 * TILE_LINES, FLOAT64), panel(2, FLOAT64)
    for span in even_spans(len(weights), -(-len(weights) // TILE_LINES)):
        own = starts[span.start : span.stop + 1]
        turned = np.zeros(width + 2, np.int64), np.empty(own[-1] - own[0], np.uint16), np.empty(own[-1] - own[0])
        _by_column(own, indices, data, ranks, *turned)
        _by_panels(*turned, weights[span], dense, sums, half)
    return half.take(ranks, axis=0).take(ranks, axis=1)


def gram_seconds(starts: Array, width: int, counts: Array | None = None) -> float:
    """The estimated cost of `half_gram`. Without the entries in each column, they are taken as even."""
    return min(_pair_seconds(starts), _panel_seconds(starts, width, counts))


def column_counts(indices: Array, width: int) -> Array:
    """About how many entries each column has, from a sample."""
    step = len(indices) // (64 * width) | 1
    return step * np.bincount(indices[::step].astype(np.intp), minlength=width)


def _pair_seconds(starts: Array) -> float:
    lengths = np.diff(starts).astype(np.float64)
    return float(lengths @ lengths) / 2 * PAIR_SECONDS


def _panel_seconds(starts: Array, width: int, counts: Array | None) -> float:
    entries = float(starts[-1] - starts[0])
    rank = width / 2 if counts is None else np.sort(counts)[::-1] @ np.arange(width) / max(counts.sum(), 1)
    tiles = len(starts) // TILE_LINES + 4
    return entries * (3 + rank / WIDTH) * PANEL_SECONDS + tiles * width**2 / (2 * WIDTH) * SUM_SECONDS


@kernel
def _by_pairs(starts: Array, indices: Array, data: Array, weights: Array, out: Array) -> None:
    for line in range(len(starts) - 1):
        stop = np.uint64(starts[line + 1])
        for first in range(np.uint64(starts[line]), stop):
            row = out[np.uint64(indices[first])]
            value = weights[line] * data[first]
            row[np.uint64(indices[first])] += 0.5 * value * data[first]
            for second in range(np.uint64(first) + np.uint64(1), stop):
                row[np.uint64(indices[second])] += value * data[second]


@kernel
def _by_column(
    starts: Array, indices: Array, data: Array, ranks: Array, ends: Array, lines: Array, values: Array
) -> None:
    """A counting sort. The column of rank r ends up at ends[r]:ends[r + 1]."""
    for entry in range(np.uint64(starts[0]), np.uint64(starts[-1])):
        ends[np.uint64(ranks[np.uint64(indices[entry])] + 2)] += 1
    for rank in range(2, len(ends)):
        ends[rank] += ends[rank - 1]
    for line in range(len(starts) - 1):
        for entry in range(np.uint64(starts[line]), np.uint64(starts[line + 1])):
            cursor = np.uint64(ranks[np.uint64(indices[entry])] + 1)
            lines[np.uint64(ends[cursor])], values[np.uint64(ends[cursor])] = line, data[entry]
            ends[cursor] += 1


@kernel
def _by_panels(ends: Array, lines: Array, values: Array, weights: Array, dense: Array, sums: Array, out: Array) -> None:
    """Adds to the lower block triangle of `out`. `dense` has two rows a line, and is left zero as it was found."""
    flat, flat_sums = dense.reshape(-1), sums.reshape(-1)
    for first in range(0, len(out), WIDTH):
        stop = min(first + WIDTH, len(out))
        for column in range(first, stop):
            for entry in range(ends[column], ends[column + 1]):
                flat[WIDTH * np.int64(lines[entry]) + column - first] = weights[lines[entry]] * values[entry]
        for column in range(first, len(out)):
            low, high = zeros(dense), zeros(dense)
            for entry in range(np.uint64(ends[column]), np.uint64(ends[column + 1])):
                row = 2 * np.int64(lines[entry])
                low = add_multiple(low, values[entry], load(dense, row))
                high = add_multiple(high, values[entry], load(dense, row + 1))
            store(sums, 0, low)
            store(sums, 1, high)
            target, share = out[column, first:stop], 0.5 if column < stop else 1.0
            for lane in range(len(target)):
                target[lane] += share * flat_sums[lane]
        for column in range(first, stop):
            for entry in range(ends[column], ends[column + 1]):
                flat[WIDTH * np.int64(lines[entry]) + column - first] = 0
