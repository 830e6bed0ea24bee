"""Figures of what the columns give to the components."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle

from eigenaxis.report.annotation import label_points
from eigenaxis.report.facts import axis_name, column_name
from eigenaxis.report.style import BLUE, GREEN, GREY, INK, ORANGE, short_text
from eigenaxis.runtime.arrays import Array

MOST_DOTS = 5000


def loadings(ax: Axes, fit: Any, number: int, most: int) -> Axes:
    title, values = axis_name(fit, number), np.asarray(fit.model.loadings[:, number - 1])
    shown = np.argsort(-np.abs(values), stable=True)[:most]
    shown = shown[np.argsort(values[shown], stable=True)]
    places = np.arange(len(shown))
    ax.barh(places, values[shown], 0.7, color=np.where(values[shown] >= 0, BLUE, ORANGE))
    ax.set_yticks(places, [short_text(column_name(fit, column)) for column in shown], fontsize=8)
    ax.axvline(0, color=INK, linewidth=0.8)
    ax.set_xlabel(f"Loading on {title}" + (f", {len(shown)} largest" if len(shown) < len(values) else ""))
    return ax


def biplot_arrows(ax: Axes, fit: Any, points: Array, x: int, y: int, most: int) -> Axes:
    """Each column's coordinates, all stretched alike to the size of the cloud."""
    tips = fit.model.axes[:, [x - 1, y - 1]] * fit.model.deviations[[x - 1, y - 1]]
    radii = np.hypot(*points[:: len(points) // 5000 + 1].T)
    reach = max(np.quantile(radii, 0.97), 0.7 * radii.max())
    tips = tips * (reach / (np.hypot(*tips.T).max() or 1.0))
    shown = _longest(tips, most)
    _arrows(ax, tips[shown], [column_name(fit, column) for column in shown], INK)
    ax.margins(0.15)
    ax.set_aspect("equal", adjustable="datalim")
    return ax


def correlation_circle(ax: Axes, fit: Any, x: int, y: int, most: int) -> Axes:
    ax.set(xlabel=axis_name(fit, x), ylabel=axis_name(fit, y))
    tips = np.nan_to_num(fit.describe_columns().correlation[:, [x - 1, y - 1]])
    ax.add_patch(Circle((0, 0), 1, fill=False, edgecolor=GREY))
    shown = _longest(tips, most)
    if len(shown) < len(tips):
        dots = tips[:: len(tips) // MOST_DOTS + 1]
        ax.scatter(dots[:, 0], dots[:, 1], s=5, color=GREY, linewidths=0, alpha=0.6)
    _arrows(ax, tips[shown], [column_name(fit, column) for column in shown], BLUE)
    if (extra := getattr(fit, "supplementary_columns", None)) is not None:
        _arrows(ax, np.nan_to_num(extra.correlation[:most, [x - 1, y - 1]]), list(extra.labels[:most]), GREEN)
    zero_lines(ax)
    ticks = [-1, -0.5, 0, 0.5, 1]
    ax.set(xlim=(-1.7, 1.7), ylim=(-1.15, 1.15), xticks=ticks, yticks=ticks, aspect="equal")
    return ax


def zero_lines(ax: Axes) -> None:
    for line in (ax.axhline, ax.axvline):
        line(0, color=GREY, linewidth=0.5, zorder=0)


def _longest(tips: Array, most: int) -> Array:
    """The longest arrows, taken in turn from each direction so that one bundle does not hide the others."""
    order = np.argsort(-np.hypot(*tips.T), stable=True)
    if len(order) <= most:
        return order
    order = order[: max(4 * most, len(order) // 10)]
    sectors = np.round(np.arctan2(tips[order, 1], tips[order, 0]) * 8 / np.pi).astype(int) % 16
    turns = np.zeros(len(order), int)
    for sector in np.unique(sectors):
        turns[sectors == sector] = np.arange(np.count_nonzero(sectors == sector))
    return order[np.argsort(turns, stable=True)[:most]]


def _arrows(ax: Axes, tips: Array, names: list[str], shade: str) -> None:
    origin = np.zeros(len(tips))
    look: dict[str, Any] = {"width": 0.0028, "headwidth": 5, "headlength": 6, "headaxislength": 5.5, "zorder": 4}
    ax.quiver(origin, origin, *tips.T, angles="xy", scale_units="xy", scale=1, color=shade, **look)
    ax.update_datalim(tips)
    label_points(ax, tips[:, 0], tips[:, 1], names, color=shade, size=8, first=True)
