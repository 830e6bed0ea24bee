"""Points coloured by group or by number."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Ellipse

from eigenaxis.errors import InputError
from eigenaxis.report.annotation import MOST_LABELS, label_points
from eigenaxis.report.coloring import Groups, coloring, shown_rows
from eigenaxis.report.style import BLUE, GREY, MARKERS, PALETTE, SEQUENTIAL, short_text
from eigenaxis.runtime.arrays import Array

MOST_POINTS = 20_000
MOST_ELLIPSES = 12
# A bivariate normal holds 95% of its mass within this many standard deviations: √(−2·ln 0.05).
RADIUS_95 = 2.4477468306808166


def scatter(
    ax: Axes, x: Any, y: Any, color: Any = None, *, title: str = "", labels: Any = None, ellipses: bool = False
) -> Axes:
    """Draw one point a row. Past 20,000 rows it draws a sample with the extremes.

    color:    one group or number a row, explained by a legend or colour bar that is headed `title`.
    labels:   one name a row. The rows farthest out are named, as far as there is room.
    ellipses: outline the region that holds 95% of each group, taken as normal.
    """
    points = np.column_stack([np.asarray(x, np.float64), np.asarray(y, np.float64)])
    if color is not None and np.shape(color) != (len(points),):
        raise InputError(f"color has shape {np.shape(color)}. Give one value for each of the {len(points):,} rows.")
    rows = shown_rows(points, MOST_POINTS)
    points = points[rows]
    size = float(np.clip(700 / np.sqrt(len(rows) + 1), 2, 26))
    marks: dict[str, Any] = {"s": size, "linewidths": 0, "alpha": 0.8 if len(rows) < 5000 else 0.5}
    shades = None if color is None else coloring(np.asarray(color)[rows])
    if shades is None:
        ax.scatter(*points.T, color=BLUE, **marks)
    elif isinstance(shades, Groups):
        _draw_groups(ax, points, shades, marks, title, ellipses)
    else:
        scale = colormaps[SEQUENTIAL].with_extremes(bad=GREY)
        drawn = ax.scatter(points[:, 0], points[:, 1], c=shades, cmap=scale, plotnonfinite=True, **marks)
        ax.figure.colorbar(drawn, ax=ax, label=short_text(title), shrink=0.8, aspect=30)
    if labels is not None and len(rows):
        spread = np.nanstd(points, axis=0)
        distance = np.hypot(*((points - np.nanmean(points, axis=0)) / np.where(spread > 0, spread, 1)).T)
        named = np.argsort(-distance)[: MOST_LABELS if len(rows) <= MOST_LABELS else 12]
        label_points(ax, points[named, 0], points[named, 1], [labels[int(row)] for row in rows[named]])
    return ax


def group_colors(groups: Groups) -> list[str]:
    return [PALETTE[code % len(PALETTE)] for code in range(len(groups.names) - groups.greys)] + [GREY] * groups.greys


def spread_ellipse(center: Array, covariance: Array, **style: Any) -> Ellipse:
    """The 95% region of a normal distribution in the plane."""
    (xx, xy), (_, yy) = covariance
    middle, reach = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    width, height = 2 * RADIUS_95 * np.sqrt(np.maximum([middle + reach, middle - reach], 0))
    return Ellipse(tuple(center), width, height, angle=np.degrees(np.arctan2(2 * xy, xx - yy) / 2), **style)


def _draw_groups(ax: Axes, points: Array, groups: Groups, marks: dict[str, Any], title: str, ellipses: bool) -> None:
    real = len(groups.names) - groups.greys
    handles = []
    for code, shade in enumerate(group_colors(groups)):
        members, marker = points[groups.codes == code], MARKERS[code % len(MARKERS)]
        ax.scatter(*members.T, color=shade, marker=marker, zorder=2 if code < real else 1, **marks)
        handles.append(Line2D([], [], color=shade, marker=marker, linestyle="", markersize=5))
        if ellipses and code < real <= MOST_ELLIPSES and len(members) > 3:
            ax.add_patch(spread_ellipse(members.mean(axis=0), np.cov(members.T), fc=(shade, 0.07), ec=shade, lw=1))
    ax.autoscale_view()
    ax.legend(
        handles,
        [short_text(name) for name in groups.names],
        title=short_text(title),
        loc="upper left",
        bbox_to_anchor=(1.0, 1.0),
        ncols=1 + (len(handles) > 18),
        frameon=False,
        fontsize=8,
        title_fontsize=9,
        alignment="left",
        handletextpad=0.1,
        labelspacing=0.3,
        columnspacing=0.5,
    )
