"""How the noise of rows in order of time persists from one row to the next.

In the cosine basis such noise has independent rows of unequal variance: its power spectrum. That raises its largest
eigenvalue by a factor which `noise_edge` gives.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields

import numpy as np

from eigenaxis.runtime.arrays import Array, spans_of
from eigenaxis.significance.edges import noise_edge
from eigenaxis.significance.evidence import Evidence

BANDS, RELAXATIONS, FITTING_STEPS = 96, 14, 150

Artefact = Callable[[Array], bool] | None
"""Tells from a component's scores whether the preparation made it."""


@dataclass(frozen=True)
class Persistence:
    """All that a test needs of the data, for each leading component and the one after them.

    edges:       the centre and the TW₁ scale of the top eigenvalue of noise like what the earlier components leave.
    white_edges: the same, were that noise white.
    columns:     its effective number of columns, and `rows` that of its rows.
    jitter:      the variance of the component's steps from row to row, less what earlier ones explain. Else NaN.
    artefact:    marks the components that the preparation made, or may have.
    """

    edges: Array
    white_edges: Array
    columns: Array
    rows: Array
    jitter: Array
    artefact: Array

    def __post_init__(self) -> None:
        if [getattr(self, item.name).shape for item in fields(self)] != 2 * [(len(self), 2)] + 4 * [(len(self),)]:
            raise ValueError("the measures of persistence differ in length")

    def __len__(self) -> int:
        return len(self.columns)


def measure_persistence(
    evidence: Evidence, axes: Array, scores: Array, residual: Array, run_starts: Sequence[int], artefact: Artefact
) -> Persistence:
    """From the leading `axes`, their `scores`, and some series that stand for all that these leave."""
    count, spectrum = axes.shape[1], evidence.spectrum
    # Runs of a few rows have no course in time.
    bands = _Bands(run_starts if 4 * len(run_starts) <= len(scores) else [0], len(scores))
    own, rest = bands.power(scores), bands.power(residual).sum(axis=0)
    own, rest = _shares(own), _shares(rest) * max(spectrum.rest + spectrum.shares[count:].sum(), 0)
    power = np.vstack([rest, (own * spectrum.shares[:count, None])[::-1]]).cumsum(axis=0)[::-1]
    free = np.maximum(np.vstack([bands.sizes, -own]).cumsum(axis=0), 1e-9)
    left, columns = evidence.columns, []
    for index in range(count + 1):
        if index:
            left = np.maximum(left - spectrum.shares[index - 1] * np.square(axes[:, index - 1], dtype=np.float64), 0)
        columns.append(left.sum() ** 2 / (left @ left) if left.any() else 1.0)
    table = np.array(list(map(_noise, _red_noise(power, free, bands.angles), free, columns)))
    made = [artefact is not None and artefact(series) for series in scores.T] + [artefact is not None]
    jitter = _jitter(np.delete(np.diff(scores, axis=0), bands.starts[1:] - 1, axis=0))
    return Persistence(table[:, :2], table[:, 2:4], np.array(columns), table[:, 4], jitter, np.array(made))


class _Bands:
    """Band 0 holds the means of the runs. The others hold the runs' cosines, from the slowest on.

    `angles` are their radians a row, and `sizes` their dimensions.
    """

    def __init__(self, run_starts: Sequence[int], rows: int) -> None:
        self.starts = np.asarray(run_starts)
        lengths = np.diff(self.starts, append=rows)
        angles = np.concatenate([np.pi * np.arange(length) / length for length in lengths])
        self.order = np.argsort(angles, kind="stable")
        cosines = len(lengths) - 1 + np.unique(np.geomspace(1, rows - len(lengths), BANDS).astype(int))
        self.firsts = np.append(0, cosines)
        self.sizes = np.diff(self.firsts, append=rows).astype(np.float64)
        self.angles = np.add.reduceat(angles[self.order], self.firsts) / self.sizes
        # Runs that diffuse from one structure part as a quarter of a wave does, at half the slowest cosine's angle.
        # A little less allows for the error of predicting so far. Centring takes one of their means.
        self.angles[0], self.sizes[0] = self.angles[1] / 2.3, len(lengths) - 1

    def power(self, series: Array) -> Array:
        """Each column's sum of squares in each band, shape (columns, bands)."""
        found = np.empty((series.shape[1], len(self.sizes)))
        for span in spans_of(series.shape[1], max(1, 2**19 // len(series))):
            runs = np.split(series[:, span].T.astype(np.float64), self.starts[1:], axis=1)
            found[span] = np.add.reduceat(np.hstack(list(map(_cosine_power, runs)))[:, self.order], self.firsts, axis=1)
        return found


def _cosine_power(lines: Array) -> Array:
    """The squares of each line's orthonormal cosine transform. A mirrored series has only cosines."""
    power = np.abs(np.fft.rfft(np.hstack([lines, lines[:, ::-1]]))[:, :-1]) ** 2 / (2 * lines.shape[1])
    power[:, 0] /= 2
    return power


def _shares(values: Array) -> Array:
    return values / np.maximum(values.sum(axis=-1, keepdims=True), 1e-300)


def _red_noise(power: Array, free: Array, angles: Array) -> Array:
    """For each line of `power`, the closest sum of the spectra of red noises, from free diffusion to white noise.

    None has a peak, so an oscillation or a trend cannot pass for noise by being concentrated at one frequency.
    The runs' means are predicted and not fitted, so neither can runs that lie apart.
    `free` holds the dimensions that the earlier components left of each band. The result is in shares of the power.
    """
    rates = np.append(0, np.geomspace(angles[1], 4, RELAXATIONS))[:, None]
    shapes = free[:, None] * np.vstack([1 / (rates**2 + 4 * np.sin(angles / 2) ** 2), np.ones(len(angles))])
    shapes /= shapes[..., 1:].sum(axis=-1, keepdims=True)
    within, seen = shapes[..., 1:], _shares(power + 1e-100 * free)[:, 1:]
    parts = np.ones(shapes.shape[:2])
    for _ in range(FITTING_STEPS):  # Richardson-Lucy steps keep every part positive, and the sum as it is.
        parts *= np.matvec(within, seen / np.vecmat(parts, within))
    return np.vecmat(parts, shapes)


def _noise(red: Array, free: Array, columns: float) -> tuple[float, ...]:
    """The edge of noise with this power in each band, the edge of white noise, and the effective rows."""
    # What is left of several frequencies makes up whole dimensions, the slowest first.
    bounds = np.append(0, np.unique(np.geomspace(1, max(free.sum(), 1.0), BANDS).round()))
    sizes = np.diff(bounds)
    levels = np.diff(np.interp(bounds, np.append(0, free.cumsum()), np.append(0, red.cumsum()))) / sizes
    white, rows = np.full(len(sizes), 1 / bounds[-1]), (sizes @ levels) ** 2 / (sizes @ levels**2)
    return *noise_edge(levels, columns, sizes), *noise_edge(white, columns, sizes), rows


def _jitter(steps: Array) -> Array:
    squares = np.diagonal(np.linalg.qr(steps.astype(np.float64), "r")) ** 2
    return np.append(_shares(squares), np.full(steps.shape[1] + 1 - len(squares), np.nan))
