"""`fit.plot` for EOFs: maps, index series and the spectrum with North's error bars."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from eigenaxis.api.series import mode_positions
from eigenaxis.climate.anomalies.field import with_columns
from eigenaxis.climate.axes.times import Times
from eigenaxis.climate.results.maps import draw_map
from eigenaxis.climate.results.modes import Modes
from eigenaxis.report.plots import Plots
from eigenaxis.report.style import BLUE, GREY, INK, RED, axes_or_new, short_text
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.options import check_choice

if TYPE_CHECKING:
    from eigenaxis.climate.results.fit import EofFit

MOST_STEPS_DRAWN = 2000


class ClimatePlots(Plots):
    fit: "EofFit"

    def map(
        self,
        mode: int = 1,
        kind: str = "regression",
        *,
        variable: str | None = None,
        rotated: bool = False,
        ax: Axes | None = None,
    ) -> Axes:
        """A mode's "regression", "correlation" or "patterns" map, of `variable` or else of the first field."""
        modes = self._modes(mode, rotated)
        fields = {item.name: (item, own) for item, own in with_columns(self.fit.fields)}
        variable = variable or self.fit.fields[0].name
        check_choice("variable", variable, fields)
        field, own = fields[variable]
        values, ax = field.on_grid(modes.columns(kind)[own, mode - 1]), axes_or_new(ax)
        units = short_text(field.attrs.get("units", field.name))
        label = f"{units} per standard deviation" if kind == "regression" else kind
        layer = draw_map(ax, field.grid, values, label, 1.0 if kind == "correlation" else None)
        ax.set_title(", ".join(filter(None, [_title(modes, mode), short_text(field.name), short_text(layer)])))
        return ax

    def index(self, mode: int = 1, *, rotated: bool = False, ax: Axes | None = None) -> Axes:
        """A mode's standardised index over time."""
        modes = self._modes(mode, rotated)
        return draw_index(axes_or_new(ax), modes, mode, self.fit.scores, self.fit.times)

    def north(self, ax: Axes | None = None) -> Axes:
        """Each mode's share of the variance with its sampling error. Modes that cannot be separated are hollow."""
        ax, north, shown = axes_or_new(ax), self.fit.north(), slice(50)
        shares, errors = 100 * self.fit.variance_ratio[shown], 100 * north.error[shown] / self.fit.total_variance
        numbers = np.arange(1, len(shares) + 1)
        ax.errorbar(numbers, shares, errors, fmt="none", ecolor=INK, capsize=3, linewidth=1)
        for separated, face, label in ((True, BLUE, "separated"), (False, "white", "not separated")):
            if (chosen := north.separated[shown] == separated).any():
                ax.scatter(numbers[chosen], shares[chosen], facecolor=face, edgecolor=BLUE, zorder=3, label=label)
        ax.legend(frameon=False)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.set(xlabel="Mode", ylabel="Share of variance (%)", ylim=(0, None))
        return ax

    def _modes(self, mode: int, rotated: bool) -> Modes:
        modes = (self.fit.rotated or self.fit.varimax()) if rotated else self.fit.modes
        mode_positions(mode, len(modes))
        return modes


def draw_index(ax: Axes, modes: Modes, mode: int, scores: Array, times: Times | None) -> Axes:
    """Bars from zero, one a step. Where steps outnumber the pixels, each bar spans the extremes of several."""
    assert times is not None
    values = modes.standardised(scores)[:, mode - 1]
    starts = np.arange(0, len(values), -(-len(values) // MOST_STEPS_DRAWN))
    years = times.years[starts]
    step = float(np.median(np.diff(years))) if len(years) > 1 else 1 / 12
    corners = years[:, None] + step * np.array([-0.5, -0.5, 0.5, 0.5])
    for extreme, color in ((np.maximum, RED), (np.minimum, BLUE)):
        # One outline for all bars draws far faster than a patch for each.
        heights = extreme(extreme.reduceat(values, starts), 0)[:, None] * [0, 1, 1, 0]
        ax.fill_between(corners.ravel(), heights.ravel(), color=color, linewidth=0)
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10], integer=True))
    ax.set(xlabel="Year" if times.calendar else "Step", ylabel="Standard deviations")
    ax.set_title(f"{_title(modes, mode)}, index")
    return ax


def _title(modes: Modes, mode: int) -> str:
    return f"{'EOF' if modes.rotation is None else 'Rotated EOF'} {mode} ({modes.variance_ratio[mode - 1]:.1%})"
