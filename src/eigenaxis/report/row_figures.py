"""Figures with one point a row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from eigenaxis.errors import InputError
from eigenaxis.matrices.affine import ROWS, Affine
from eigenaxis.report.annotation import label_points
from eigenaxis.report.coloring import shown_rows, tells_apart
from eigenaxis.report.column_figures import zero_lines
from eigenaxis.report.facts import axis_name, column_name, leading_scores, real_count
from eigenaxis.report.scatter import MOST_POINTS, RADIUS_95, scatter, spread_ellipse
from eigenaxis.report.style import BLUE, GREY, INK, RED, short_text
from eigenaxis.runtime.arrays import FLOAT64, Array
from eigenaxis.runtime.wording import counted

# A trivariate normal holds 95% of its mass within this many standard deviations.
RADIUS_95_IN_SPACE = 2.7954834829151074


def chosen_color(result: Any, color: Any) -> tuple[Any, str]:
    """The values to colour by and their title, from a variable's name, the values, False, or None for the default."""
    if color is False:
        return None, ""
    if color is not None and not isinstance(color, str):
        return color, str(getattr(color, "name", None) or "")
    variables = result.color_variables()
    if color is None:
        first = next(iter(variables), None)
        return (variables[first], first) if first is not None and tells_apart(variables[first]) else (None, "")
    if color not in variables:
        known = ", ".join(map(repr, list(variables)[:20])) or "none"
        raise InputError(f"There is no variable {color!r} to colour by (there are: {known}). Give one value a row.")
    return variables[color], color


def score_points(ax: Axes, fit: Any, scores: Array, x: int, y: int | None) -> Array:
    """Label the axes, and give the points. Without `y`, the one component is drawn against the order of the rows."""
    if y is None:
        ax.set(xlabel=f"{fit.row_noun.capitalize()} number", ylabel=axis_name(fit, x))
        return np.column_stack([np.arange(1, len(scores) + 1), scores[:, x - 1]])
    ax.set(xlabel=axis_name(fit, x), ylabel=axis_name(fit, y))
    zero_lines(ax)
    return scores[:, [x - 1, y - 1]]


def outliers(ax: Axes, diagnosis: Any) -> Axes:
    t2, q, count = diagnosis.t2, diagnosis.q, diagnosis.n_components
    rows = shown_rows(np.column_stack([t2, q]), MOST_POINTS)
    beyond = diagnosis.outlying[rows]
    size = float(np.clip(500 / np.sqrt(len(rows)), 2, 22))
    for chosen, shade, marker in ((rows[~beyond], BLUE, "o"), (rows[beyond], RED, "^")):
        ax.scatter(t2[chosen], q[chosen], s=size, color=shade, marker=marker, linewidths=0, alpha=0.75)
    for line, limit in ((ax.axvline, diagnosis.t2_limit), (ax.axhline, diagnosis.q_limit)):
        if np.isfinite(limit):
            line(limit, color=INK, linestyle="--", linewidth=0.8)
    named = farthest_rows(diagnosis, 10)
    label_points(ax, t2[named], q[named], [row_name(diagnosis.labels, row) for row in named])
    ax.set(xlabel=f"Hotelling's T² within {counted(count, 'component')}", ylabel="Q, squared distance from them")
    ax.margins(0.08)
    return ax


def farthest_rows(diagnosis: Any, most: int) -> Array:
    """The rows past a limit, by how far past it they are."""
    rows = np.flatnonzero(diagnosis.outlying)
    excess = np.fmax(
        diagnosis.t2[rows] / (diagnosis.t2_limit or np.inf), diagnosis.q[rows] / (diagnosis.q_limit or np.inf)
    )
    return rows[np.argsort(-excess, stable=True)[:most]]


def row_name(labels: Any, row: int) -> str:
    return str(row + 1 if labels is None else labels[int(row)])


def ellipsoid(ax: Any, fit: Any, columns: Sequence[int], color: Any, title: str) -> Axes:
    """The fitted ellipsoid as these two or three columns see it, in their own units."""
    model, columns = fit.model, list(columns)
    directions, center = model.axes[columns] * model.units[columns, None], model.mean[columns]
    if fit.matrix is not None:
        picker = np.zeros((model.n_columns, len(columns)))
        picker[columns, range(len(columns))] = 1
        points = fit.matrix.times(ROWS, Affine(FLOAT64), picker, "Reading columns")
    else:
        points = leading_scores(fit, fit.n_components) @ directions.T + center
    spans = directions * model.deviations
    solid = len(columns) == 3
    if solid:
        ax.scatter(*points[shown_rows(points - center, 5000)].T, s=10, color=BLUE, linewidths=0)
        _wireframe(ax, center, spans)
    else:
        scatter(ax, points[:, 0], points[:, 1], color, title=title)
        ax.add_patch(spread_ellipse(center, spans @ spans.T, fill=False, edgecolor=INK, linewidth=1.2))
    halves = (RADIUS_95_IN_SPACE if solid else RADIUS_95) * spans.T[: min(len(columns), real_count(fit))]
    for number, half in enumerate(halves, 1):
        ax.plot(*np.column_stack([center - half, center + half]), color=INK, linewidth=1.6 / number)
        if solid:
            ax.text(*center + half, axis_name(fit, number), fontsize=8)
    if not solid:
        tips = center + halves
        label_points(
            ax, tips[:, 0], tips[:, 1], [axis_name(fit, n + 1) for n in range(len(halves))], size=9, first=True
        )
        ax.margins(0.1)
        if not model.scaled:
            ax.set_aspect("equal", adjustable="datalim")  # The axes are at right angles only on equal scales.
    ax.set(**{f"{side}label": short_text(column_name(fit, at)) for side, at in zip("xyz", columns, strict=False)})
    return ax


def _wireframe(ax: Any, center: Array, spans: Array) -> None:
    turn, tilt = np.meshgrid(np.linspace(0, 2 * np.pi, 25), np.linspace(0, np.pi, 13))
    sphere = np.stack([np.cos(tilt), np.cos(turn) * np.sin(tilt), np.sin(turn) * np.sin(tilt)], axis=-1)
    rotation, radii, _ = np.linalg.svd(np.pad(spans, ((0, 0), (0, 3))), full_matrices=False)
    surface = center + RADIUS_95_IN_SPACE * sphere @ (rotation * radii).T
    ax.plot_wireframe(*np.moveaxis(surface, -1, 0), color=GREY, linewidth=0.5)
