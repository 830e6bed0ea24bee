"""`fit.plot`: figures that take and return Matplotlib axes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes


class Plots:
    def __init__(self, fit: Any) -> None:
        self.fit = fit

    def scree(self, ax: Axes | None = None) -> Axes:
        """Each component's share of the variance."""
        ax = _axes(ax)
        shares = 100 * self.fit.variance_ratio[:50]
        ax.bar(np.arange(1, len(shares) + 1), shares)
        ax.set(xlabel="Component", ylabel="Share of variance (%)")
        return ax

    def scores(self, x: int = 1, y: int = 2, *, color: Any = None, ax: Axes | None = None) -> Axes:
        """Scores on two components, numbered from 1. `color` has one group or number a row."""
        ax = _axes(ax)
        scores = np.asarray(self.fit.score_array)
        shades = None if color is None else np.unique(np.asarray(color), return_inverse=True)[1]
        ax.scatter(scores[:, x - 1], scores[:, y - 1], s=12, c=shades)
        ax.set(xlabel=self._label(x), ylabel=self._label(y))
        return ax

    def _label(self, number: int) -> str:
        return f"{self.fit.component_names[number - 1]} ({self.fit.variance_ratio[number - 1]:.1%})"


def _axes(given: Axes | None) -> Axes:
    if given is not None:
        return given
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]
