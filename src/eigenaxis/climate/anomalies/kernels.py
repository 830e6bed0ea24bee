"""Loops over stored values, which may have any strides. All other arrays are contiguous, and cell numbers unsigned."""

import numpy as np

from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.jit import kernel


@kernel
def anomalies(
    raw: Array,
    steps: Array,
    cells: Array,
    runs: Array,
    groups: Array,
    basis: Array,
    trend: Array,
    coefficients: Array,
    slopes: Array,
    offsets: Array,
    factors: Array,
    line: Array,
    out: Array,
    first: int,
) -> None:
    """out[t, first + j] = (raw[steps[t], cells[j]] − expected[t, j] + offsets[j])·factors[j]

    Masking, climatology, trend, centring and weights cost one reading of the values. `line` is float64 scratch of
    one step, which stays in the first cache, so that nothing is rounded before the climatology is gone.
    Neighbouring cells from runs[i] to runs[i + 1] are taken as vectors, which is twice as fast as gathering them.
    """
    for t in range(len(steps)):
        stored, usual = np.ascontiguousarray(raw[steps[t]]), coefficients[groups[t]]
        mean = usual[0]
        if 8 * len(runs) > len(cells):
            for j in range(len(cells)):
                line[j] = stored[cells[j]] - mean[j]
        else:
            for run in range(len(runs) - 1):
                skipped = cells[runs[run]] - runs[run]
                for j in range(runs[run], runs[run + 1]):
                    line[j] = stored[j + skipped] - mean[j]
        for term in range(1, basis.shape[1]):
            wave, weight = usual[term], basis[t, term]
            for j in range(len(cells)):
                line[j] -= weight * wave[j]
        target, years = out[t, first:], trend[t]
        for j in range(len(cells)):
            target[j] = (line[j] - years * slopes[j] + offsets[j]) * factors[j]


@kernel
def census(
    raw: Array, steps: Array, lowest: Array, low: Array, high: Array, highest: Array, by_cell: Array, by_step: Array
) -> None:
    """Update each cell's extremes and count, and count each step's values. NaN fails every comparison."""
    for t in range(len(steps)):
        stored, count = np.ascontiguousarray(raw[steps[t]]), np.int32(0)
        for j in range(len(stored)):
            present = np.int32(stored[j] == stored[j])
            by_cell[j] += present
            count = np.int32(count + present)
        by_step[t] = count
        for j in range(len(stored)):
            value, first, second = stored[j], lowest[j], low[j]
            lowest[j] = value if value < first else first
            low[j] = first if value < first else value if (first < value) & (value < second) else second
        for j in range(len(stored)):
            value, first, second = stored[j], highest[j], high[j]
            highest[j] = value if value > first else first
            high[j] = first if value > first else value if (first > value) & (value > second) else second
