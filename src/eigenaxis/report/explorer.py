"""The data behind the page's score explorer."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from eigenaxis.report.coloring import Groups, coloring, shown_rows, tells_apart
from eigenaxis.report.page import Explorer, Section
from eigenaxis.report.scatter import group_colors
from eigenaxis.report.style import BLUE, GREY, shortened
from eigenaxis.runtime.arrays import Array

# Together these keep the explorer's data to a few MB.
MOST_ROWS = 10_000
MOST_AXES = 12
MOST_VARIABLES = 16
LONGEST_NAME = 48

_SYMBOLS = ["circle", "triangle-up", "square", "diamond", "triangle-down", "cross", "x"]


def explorer_section(
    scores: Array, axis_names: Sequence[str], labels: Any, variables: Mapping[str, Any], noun: str
) -> Section:
    scores = scores[:, :MOST_AXES]
    rows = shown_rows(scores[:, :4], MOST_ROWS)
    axes = [
        {"name": name, "values": _rounded(column)} for name, column in zip(axis_names, scores[rows].T, strict=False)
    ]
    single = len(axes) == 1
    colors = [_variable(name, np.asarray(values)[rows]) for name, values in islice(variables.items(), MOST_VARIABLES)]
    data = {
        "axes": [*axes, {"name": f"{noun.capitalize()} number", "values": (rows + 1).tolist()}],
        "names": [
            f"{noun} {row + 1}" if labels is None else shortened(labels[row], LONGEST_NAME) for row in rows.tolist()
        ],
        "variables": colors,
        "start": [int(single), int(not single), 0 if variables and tells_apart(next(iter(variables.values()))) else -1],
        "symbols": _SYMBOLS,
        "plain": BLUE,
        "grey": GREY,
    }
    advice = (
        "Choose the axes and the colour. Hover over a point for its name, drag to zoom, and double-click to go back."
    )
    if len(rows) < len(scores):
        advice += f" It shows {len(rows):,} of the {len(scores):,} {noun}s: the most extreme, and a random sample."
    return Section("Score explorer", [advice, Explorer(data)])


def _variable(name: str, values: Array) -> dict[str, Any]:
    shades = coloring(values)
    title = shortened(name, LONGEST_NAME)
    if not isinstance(shades, Groups):
        return {"name": title, "values": _rounded(shades)}
    groups = [shortened(group, LONGEST_NAME) for group in shades.names]
    return {"name": title, "values": shades.codes.tolist(), "groups": groups, "colors": group_colors(shades)}


def _rounded(values: Array) -> list[float | None]:
    """Numbers to five digits of their spread, with None where there is none."""
    values = values.astype(np.float64)
    known = np.isfinite(values)
    if known.any() and 1e-15 < (spread := np.ptp(values[known])) < 1e15:
        values = np.round(values, 4 - int(np.log10(spread)))
    return np.where(known, values, None).tolist()  # type: ignore[call-overload]
