"""The seasonal cycle and the trend of each cell, fitted together by least squares."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from eigenaxis.climate.axes.times import MONTHLY, YEARLY, Times
from eigenaxis.runtime.arrays import Array

# Six harmonics resolve as much of the year as twelve monthly means do.
HARMONICS = 6
# Over part of the year some sums of harmonics are nearly zero. Those this faint are left out.
FAINTEST = 0.05
# Keeps the harmonics of a cell that lacks a whole season bounded.
RIDGE = 1e-5


@dataclass(frozen=True)
class Terms:
    """For each step: its group, the values of the group's functions (the first is 1), and the years of trend."""

    groups: Array
    basis: Array
    trend: Array

    @classmethod
    def constant(cls, count: int) -> Self:
        return cls(np.zeros(count, np.intp), np.ones((count, 1)), np.zeros(count))

    def mostly_explain(self, series: Array) -> bool:
        """Whether a series is mostly a seasonal cycle. Each cell's gaps leave an error of that form in its own."""
        explained = 0.0
        for steps in (self.groups == group for group in np.unique(self.groups)):
            explained += series[steps] @ self.basis[steps] @ np.linalg.lstsq(self.basis[steps], series[steps])[0]
        return bool(explained > series @ series / 2)

    def take(self, steps: Array | slice) -> "Terms":
        return Terms(*(np.ascontiguousarray(part[steps]) for part in (self.groups, self.basis, self.trend)))


@dataclass(frozen=True)
class Design:
    """How dates become terms. Each group of steps has coefficients of its own.

    cycle:    "mean" for one group, "monthly" for one a calendar month, "harmonic" for one a time of day.
    known:    marks the groups that the fit saw.
    mixing:   turns 1 and the harmonics into functions that are orthonormal over the fitted steps.
    leverage: the largest sum of their squares at a fitted step.
    origin:   the year in which the trend is zero, or None for no trend.
    """

    cycle: str
    known: Array
    mixing: Array
    leverage: float
    origin: float | None

    def __post_init__(self) -> None:
        rows = {"mean": 1, "monthly": 1, "harmonic": 1 + 2 * HARMONICS}[self.cycle]
        if self.mixing.ndim != 2 or len(self.mixing) != rows or self.known.ndim != 1 or not len(self.known):
            raise ValueError("the seasonal cycle's terms do not fit its kind")

    @classmethod
    def of(cls, times: Times, base: Array, *, seasonal: bool, detrend: bool) -> Self:
        """The design for steps of this spacing. `base` marks those that the cycle is fitted to."""
        step, origin = times.step, float(times.years[base].mean()) if detrend else None
        if not (seasonal and step < YEARLY):
            return cls("mean", np.ones(1, bool), np.ones((1, 1)), 1.0, origin)
        if step >= MONTHLY and np.diff(times.months).all():
            design = cls("monthly", np.ones(12, bool), np.ones((1, 1)), 1.0, origin)
        else:
            slots = int(np.clip(round(1 / step), 1, 24))
            design = cls("harmonic", np.ones(slots, bool), _mixing(_harmonics(times.years[base])), 1.0, origin)
        terms = design.terms(times).take(base)
        known = np.bincount(terms.groups, minlength=len(design.known)) > 0
        return replace(design, known=known, leverage=float((terms.basis**2).sum(axis=1).max()))

    @property
    def shape(self) -> tuple[int, int]:
        """The number of groups, and of functions in each."""
        return len(self.known), self.mixing.shape[1]

    @property
    def size(self) -> int:
        """How many numbers are fitted to each cell, and so how many degrees of freedom its anomalies lose."""
        return int(self.known.sum()) * self.shape[1] + (self.origin is not None)

    def terms(self, times: Times) -> Terms:
        trend = np.zeros(len(times)) if self.origin is None else times.years - self.origin
        if self.cycle == "harmonic":
            slots = np.floor((times.hours + 0.1) * len(self.known) / 24)  # Stamps in float32 can be minutes early.
            return Terms(slots.astype(np.intp) % len(self.known), _harmonics(times.years) @ self.mixing, trend)
        return Terms((times.months % len(self.known)).astype(np.intp), np.ones((len(times), 1)), trend)

    def uncovered(self, terms: Terms) -> Array:
        """The steps that lie at a time of the year, or of the day, at which the cycle was not fitted."""
        return np.flatnonzero(~self.known[terms.groups] | ((terms.basis**2).sum(axis=1) > 3 * self.leverage))

    def __str__(self) -> str:
        if self.cycle != "harmonic":
            return {"mean": "the time mean", "monthly": "the mean of each calendar month"}[self.cycle]
        return f"the mean and {HARMONICS} annual harmonics" + (", for each time of day" if len(self.known) > 1 else "")


def _harmonics(years: Array) -> Array:
    angles = 2 * np.pi * (years % 1)[:, None] * np.arange(1, HARMONICS + 1)
    return np.hstack([np.ones((len(years), 1)), np.cos(angles), np.sin(angles)])


def _mixing(harmonics: Array) -> Array:
    means = harmonics.mean(axis=0)
    _, sizes, directions = np.linalg.svd((harmonics - means)[:, 1:] / np.sqrt(len(harmonics)), full_matrices=False)
    waves = directions[sizes > FAINTEST].T / sizes[sizes > FAINTEST]
    return np.block([[1, -means[1:] @ waves], [np.zeros((len(waves), 1)), waves]])


@dataclass(frozen=True)
class Climatology:
    """At step t cell j is expected to be basis[t]·coefficients[groups[t], :, j] + trend[t]·slopes[j].

    `levels` is each cell's mean of that over the fitted steps. Coefficients are NaN where a cell had no values.
    """

    coefficients: Array
    slopes: Array
    levels: Array

    @classmethod
    def zero(cls, levels: Array) -> Self:
        """Expects zero at `Terms.constant`: the climatology of values that are anomalies already."""
        return cls(np.zeros((1, 1, len(levels))), np.zeros(len(levels)), levels)

    def take(self, cells: Array | slice) -> "Climatology":
        return Climatology(np.ascontiguousarray(self.coefficients[..., cells]), self.slopes[cells], self.levels[cells])

    def expected(self, terms: Terms) -> Array:
        """Shape (steps, cells)."""
        cycle = _evaluate(terms, self.coefficients)
        return cycle + terms.trend[:, None] * self.slopes if terms.trend.any() else cycle


def _evaluate(terms: Terms, coefficients: Array) -> Array:
    if terms.basis.shape[1] == 1:
        return coefficients[terms.groups, 0]
    values = np.empty((len(terms.groups), coefficients.shape[-1]))
    for group in np.unique(terms.groups):
        steps = terms.groups == group
        values[steps] = terms.basis[steps] @ coefficients[group]
    return values


class Fitter:
    """Fits the cycle to the `base` steps, and the trend to all of them.

    The trend is that of the departures from the cycle (Frisch, Waugh and Lovell). Removing first one and then the
    other would leave a saw tooth.
    """

    def __init__(self, design: Design, terms: Terms, base: Array) -> None:
        self.design, self.terms = design, terms
        self.whole, self.base = (self._groups(steps) for steps in (np.ones(len(base), bool), base))
        self.shares = np.stack([(terms.groups == group) @ terms.basis for group in range(design.shape[0])]) / len(base)

    def _groups(self, chosen: Array) -> list[tuple[int, Array, Array]]:
        """Each group with its steps, and the matrix that turns their values into coefficients."""
        present = np.unique(self.terms.groups[chosen])
        groups = ((group, np.flatnonzero(chosen & (self.terms.groups == group))) for group in present)
        return [(group, steps, np.linalg.pinv(self.terms.basis[steps], 1e-6)) for group, steps in groups]

    def fit(self, values: Array, shifts: Array, present: Array | None) -> Climatology:
        """`values` has shape (steps, cells), less `shifts`, and zeros where it is not `present`."""
        coefficients, slopes = self._cycle(self.base, values, present), np.zeros(values.shape[1])
        if self.design.origin is not None:
            trend = self.terms.trend[:, None] * (1.0 if present is None else present)
            departures = trend - np.nan_to_num(_evaluate(self.terms, self._cycle(self.whole, trend, present)))
            departures *= 1.0 if present is None else present
            squares = (departures**2).sum(axis=0)
            products = departures[:, 0] @ values if present is None else np.einsum("ij,ij->j", departures, values)
            slopes = products / np.where(squares > 1e-12 * (trend**2).sum(axis=0), squares, np.inf)
            coefficients -= self._cycle(self.base, trend, present) * slopes
        levels = np.tensordot(self.shares, np.nan_to_num(coefficients)) + self.terms.trend.mean() * slopes + shifts
        coefficients[:, 0] += shifts
        return Climatology(coefficients, slopes, levels)

    def _cycle(self, groups: list[tuple[int, Array, Array]], values: Array, present: Array | None) -> Array:
        coefficients = np.full((*self.design.shape, values.shape[1]), np.nan)
        for group, steps, inverse in groups:
            if present is None:
                coefficients[group] = inverse @ values[steps]
            else:
                coefficients[group] = _least_squares(self.terms.basis[steps], values[steps], present[steps])
        return coefficients


def _least_squares(basis: Array, values: Array, present: Array) -> Array:
    """Coefficients for each column, from its own steps."""
    size, sums = basis.shape[1], basis.T @ values
    normal = present.T @ (basis[:, :, None] * basis[:, None, :]).reshape(len(basis), -1)
    counts = np.where(normal[:, 0] > 0, normal[:, 0], np.nan)
    if size == 1:
        return sums / counts
    normal[:, size + 1 :: size + 1] += RIDGE * len(basis)
    normal[:, 0] = np.maximum(normal[:, 0], 1)
    return np.linalg.solve(normal.reshape(-1, size, size), sums.T[:, :, None])[:, :, 0].T + 0 * counts
