"""The rule of thumb of North, Bell, Cahalan and Moeng (1982), allowing for autocorrelation."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from eigenaxis.climate.axes.times import Times
from eigenaxis.methods.interpretation import ratio
from eigenaxis.runtime.arrays import Array


def effective_sizes(scores: Array, times: Times) -> Array:
    """n·(1 − r²)/(1 + r²) for each mode, where r is its correlation from one step to the next.

    This is the number of independent steps that would estimate the variance of red noise as well. Steps on two
    sides of a break, such as the end of a season, add nothing to r.
    """
    scores = scores / np.maximum(np.abs(scores).max(axis=0), 1e-300, dtype=np.float64)
    adjacent = ~(np.diff(times.years) * 365.25 > 1.5 * times.step)
    squares = np.einsum("ij,ij->j", scores, scores)
    lagged = ratio(np.einsum("ij,ij->j", scores[:-1][adjacent], scores[1:][adjacent]), squares)
    return np.maximum(len(scores) * (1 - lagged**2) / (1 + lagged**2), 2)


@dataclass(frozen=True)
class North:
    """For each mode: the sampling error of its variance, λ·√(2/n), and the n that was used.

    `close` marks the modes whose variance is within the error of the next one's, so that the two may be mixed.
    """

    error: Array
    effective_size: Array
    close: Array

    @classmethod
    def of(cls, variance: Array, following: float, sizes: Array) -> Self:
        """`following` is the variance of the first mode that was not kept."""
        error = variance * np.sqrt(2 / sizes)
        spacing = variance - np.append(variance[1:], following)[: len(variance)]
        return cls(error, sizes, spacing < np.maximum(error, np.append(error[1:], 0)[: len(error)]))

    @property
    def separated(self) -> Array:
        """Marks the modes that stand apart from both neighbours."""
        return ~(self.close | np.append(False, self.close)[:-1]) & (self.error > 0)

    @property
    def groups(self) -> list[list[int]]:
        """Runs of modes, numbered from 1, that cannot be separated. The last may end in a mode that was not kept."""
        runs = np.split(np.arange(1, len(self.close) + 2), np.flatnonzero(~self.close) + 1)
        return [run.tolist() for run in runs if len(run) > 1]

    def summary(self) -> dict[str, Any]:
        names = ("error", "effective_size", "separated", "groups")
        return {name: getattr(self, name) for name in names} | {"note": str(self)}

    def __str__(self) -> str:
        if not self.groups:
            return "By North's rule every mode is separated from its neighbours."
        runs = "; ".join(f"{run[0]} {'and' if len(run) == 2 else 'to'} {run[-1]}" for run in self.groups)
        return f"By North's rule these modes cannot be separated, so their patterns may be mixtures: {runs}."
