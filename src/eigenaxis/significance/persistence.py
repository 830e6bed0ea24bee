"""Tests of significance for rows in order of time, whose noise persists from one row to the next.

In the cosine basis such noise has independent rows of unequal variance: its power spectrum. That raises its largest
eigenvalue by a factor which `noise_edge` gives, and each threshold for independent rows is raised alike.

Neighbouring cells and atoms also share their noise, which makes a smooth slope of eigenvalues and no floor. So the last
component that counts must also stand clear of the slope behind it, after Onatski (2010).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from eigenaxis.matrices.affine import COLUMNS
from eigenaxis.matrices.block import Block
from eigenaxis.matrices.placed import Placed
from eigenaxis.model.decomposition import Spectrum
from eigenaxis.runtime.arrays import Array
from eigenaxis.significance.edges import noise_edge
from eigenaxis.significance.evidence import Evidence, Verdict
from eigenaxis.significance.independence import LATER_MARGIN, LOOK_AHEAD
from eigenaxis.significance.tracy_widom_law import critical_value
from eigenaxis.significance.verdicts import judge

FIRST_AXES = 24
# The eigenvalues that give the slope, and how far past the count a step in it is looked for.
FOLLOWERS, REACH = 5, 40
BANDS, RELAXATIONS, FITTING_STEPS = 96, 14, 150

Artefact = Callable[[Array], bool] | None
"""Tells from a component's scores whether the preparation made it."""


@dataclass(frozen=True)
class SerialVerdict(Verdict):
    """For each tested component: the factor on its threshold, its TW₁ statistic, and the noise's effective columns."""

    widening: Array
    statistic: Array
    columns: Array


def judge_series(evidence: Evidence, method: str, alpha: float, artefact: Artefact) -> SerialVerdict:
    """Reads the data once, and again only if the test goes past its first components."""
    wanted = FIRST_AXES
    while True:
        axes = evidence.axes(wanted)[:, : len(evidence.spectrum.shares)]
        verdict = _judge(evidence, axes, method, alpha, artefact)
        if verdict.settled or axes.shape[1] < wanted:
            return verdict
        wanted *= 4


def _judge(evidence: Evidence, axes: Array, method: str, alpha: float, artefact: Artefact) -> SerialVerdict:
    from scipy.fft import idct

    plain = judge(replace(evidence, axes=lambda count: axes[:, :count]), method, alpha)
    critical, shares = critical_value(alpha), np.append(evidence.spectrum.shares, evidence.spectrum.following)
    steps = _clear_of_slope(evidence.spectrum, min(evidence.spectrum.rank, evidence.free_rows))
    tested = min(len(plain.thresholds), plain.count + 1, axes.shape[1] + 1, len(steps))
    power, waves = _power_spectra(evidence, axes[:, :tested])
    if artefact is not None:
        steps[: len(waves)][[artefact(idct(np.append(0, wave), norm="ortho")) for wave in waves]] = np.inf
    left, free, count, above, found = evidence.columns, np.ones(len(power)), 0, 0, []
    for index in range(tested):
        if index:
            taken = waves[index - 1] ** 2
            left = np.maximum(left - shares[index - 1] * np.square(axes[:, index - 1], dtype=np.float64), 0)
            power, free = np.maximum(power - taken, 0), np.maximum(free - taken / taken.sum(), 1e-9)
        columns = left.sum() ** 2 / (left @ left) if left.any() else 1.0
        widening, scale = _widening(power, free, columns, critical)
        threshold = plain.thresholds[index] * widening
        statistic = critical + (shares[index] / max(threshold, steps[index]) - 1) / scale
        # Slow components look like noise to the test of those before them, so it goes on past a failure.
        threshold *= 1 + LATER_MARGIN * scale * (index > above)
        if index < plain.count and shares[index] > threshold:
            above = index + 1
            cleared = artefact is None or index < len(waves)
            count = above if cleared and shares[index] > steps[index] else count
        found.append((max(threshold, steps[index]), widening, statistic, columns))
        if index >= min(above + LOOK_AHEAD, count + REACH):
            return SerialVerdict(count, True, *np.transpose(found))
    return SerialVerdict(count, tested + plain.settled > plain.count, *np.reshape(found, (-1, 4)).T)


def _clear_of_slope(spectrum: Spectrum, rank: int) -> Array:
    """What each eigenvalue must pass to stand apart from those after it, as far as enough of these are known.

    At the edge of any noise, eigenvalues fall along a line in (their number)^⅔. A step is twice its slope.
    """
    shares, followers = spectrum.shares, min(FOLLOWERS, max(rank // 2, 2))
    if rank == spectrum.n_columns <= 2 * FOLLOWERS:
        return np.zeros(len(shares))  # So few columns have no slope.
    steps = np.full(len(shares) if len(shares) >= rank else max(len(shares) - followers, 0), np.inf)
    for index in range(min(len(shares), rank) - followers):
        places = np.arange(index + 1, index + 1 + followers)
        x = places ** (2 / 3) - np.mean(places ** (2 / 3))
        steps[index] = shares[index + 1] - 2 * (x @ shares[places]) / (x @ x)
        if index >= FOLLOWERS and shares[places[-1]] > 0:
            # A very smooth field's tail falls by ratios, which a line understates.
            ratio = (shares[index + 1] / shares[places[-1]]) ** (1 / (followers - 1))
            steps[index] = max(steps[index], shares[index + 1] * ratio**4)
    return steps


def _power_spectra(evidence: Evidence, axes: Array) -> tuple[Array, Array]:
    """At each frequency but zero: the sum of squares of all columns, and the amplitude of each component's scores."""
    from scipy.fft import dct

    assert evidence.data is not None
    matrix, affine = evidence.data()
    shape = (1 + axes.shape[1], matrix.shape[0])

    def sums(block: Block, span: slice) -> Array:
        total = np.zeros(shape)
        for lines, tile in block.tiles(affine.cut(COLUMNS, span)):
            waves = dct(tile.astype(np.float64), norm="ortho", overwrite_x=True)
            total[0] += np.einsum("ij,ij->j", waves, waves)
            total[1:] += axes[span][lines].T @ waves
        return total

    total = Placed(matrix).reduce(COLUMNS, sums, "Persistence", 16 * shape[0] * shape[1])[:, 1:]
    return total[0], total[1:]


def _widening(power: Array, free: Array, columns: float, critical: float) -> tuple[float, float]:
    """The critical eigenvalue of noise with this power over that of white noise, and its TW₁ scale relative to it.

    `free` is the share of each frequency that the earlier components left.
    """
    starts = np.unique(np.geomspace(1, len(power), BANDS).astype(int)) - 1
    angles = np.pi * (starts + (np.diff(starts, append=len(power)) + 1) / 2) / (len(power) + 1)
    power, free = np.add.reduceat(power, starts), np.add.reduceat(free, starts)
    red = _relaxations(power / power.sum(), free, angles) if power.any() else free / free.sum()
    # What is left of several frequencies makes up whole dimensions, the slowest first.
    dimensions = max(free.sum(), 1.0)
    edges = np.append(0, np.unique(np.geomspace(1, dimensions, BANDS).round()))
    sizes = np.diff(edges)
    levels = np.diff(np.interp(edges, np.append(0, free.cumsum()), np.append(0, red.cumsum()))) / sizes
    persistent, white = (
        noise_edge(levels, columns, sizes),
        noise_edge(np.full(len(sizes), 1 / edges[-1]), columns, sizes),
    )
    edge = persistent[0] + critical * persistent[1]
    return max(edge / (white[0] + critical * white[1]), 1.0), persistent[1] / edge


def _relaxations(power: Array, free: Array, angles: Array) -> Array:
    """The closest sum of the spectra of red noises, from free diffusion to white noise.

    None has a peak, so an oscillation or a trend cannot pass for noise by being concentrated at one frequency.
    """
    rates = np.append(0, np.geomspace(angles[0], 4, RELAXATIONS))[:, None]
    shapes = np.vstack([free / (rates**2 + 4 * np.sin(angles / 2) ** 2), free])
    shapes /= shapes.sum(axis=1, keepdims=True)
    parts = np.ones(len(shapes))
    for _ in range(FITTING_STEPS):  # Richardson-Lucy steps keep every part positive, and the sum as it is.
        parts *= shapes @ (power / (parts @ shapes))
    return parts @ shapes
