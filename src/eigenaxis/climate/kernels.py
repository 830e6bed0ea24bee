"""Loops over stored values, which may have any strides. All other arrays are contiguous."""

import numpy as np

from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.jit import kernel


@kernel
def anomalies(
    raw: Array,
    steps: Array,
    cells: Array,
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
    """
    for t in range(len(steps)):
        stored, usual = raw[steps[t]], coefficients[groups[t]]
        mean = usual[0]
        for j in range(len(cells)):
            line[j] = stored[cells[j]] - mean[j]
        for term in range(1, basis.shape[1]):
            wave, weight = usual[term], basis[t, term]
            for j in range(len(cells)):
                line[j] -= weight * wave[j]
        target, years = out[t, first:], trend[t]
        for j in range(len(cells)):
            target[j] = (line[j] - years * slopes[j] + offsets[j]) * factors[j]


@kernel
def census(raw: Array, steps: Array, lows: Array, highs: Array, by_cell: Array, by_step: Array, line: Array) -> None:
    """Each cell's least and greatest value, and how many values each cell and each step has."""
    for t in range(len(steps)):
        stored, count = raw[steps[t]], np.int32(0)
        for j in range(len(line)):
            line[j] = stored[j]
        for j in range(len(line)):
            value = line[j]
            present = np.int32(value == value)
            by_cell[j] += present
            count = np.int32(count + present)
            lows[j] = value if value < lows[j] else lows[j]
            highs[j] = value if value > highs[j] else highs[j]
        by_step[t] = count
