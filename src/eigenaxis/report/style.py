"""Colours and axes that all figures share."""

import re
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, then Tol's, all of which stay apart under the common kinds of colour blindness.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288", "#999933", "#882255", "#222222")
BLUE, ORANGE, GREEN, RED = *PALETTE[:3], PALETTE[5]
GREY, INK = "#A6A6A6", "#333333"
SEQUENTIAL, DIVERGING = "viridis", "RdBu_r"
MARKERS = ("o", "^", "s", "D", "v", "P", "X")

LONGEST_LABEL = 32
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def new_axes(width: float = 6.0, height: float = 4.0) -> Axes:
    """Axes on a figure of that size in inches, which needs no display and is not known to pyplot."""
    ax = _plain(Figure(figsize=(width, height), layout="constrained").add_subplot())
    ax.locator_params(nbins=6)  # Ticks take a third of the time that a figure needs.
    return ax


def new_grid(width: float, height: float, rows: int, columns: int = 1, **layout: Any) -> Any:
    """As `new_axes`, for an array of them with shape (rows, columns)."""
    grid = Figure(figsize=(width, height), layout="constrained").subplots(rows, columns, squeeze=False, **layout)
    for ax in grid.flat:
        _plain(ax)
    return grid


def axes_or_new(given: Axes | None, projection: str | None = None) -> Axes:
    """The user's axes, else new ones that pyplot will show."""
    if given is not None:
        return given
    from matplotlib import pyplot

    return _plain(pyplot.figure(layout="constrained").add_subplot(projection=projection))


def as_text(label: Any) -> str:
    """A user's label, safe from Matplotlib's reading of $ as mathematics."""
    return _UNPRINTABLE.sub(" ", str(label)).replace("$", r"\$")


def shortened(label: Any, most: int = LONGEST_LABEL) -> str:
    """A label on one line, with its middle left out if it is long."""
    text = " ".join(str(label).split())
    return text if len(text) <= most else f"{text[: most - most // 3 - 1]}…{text[-(most // 3) :]}"


def short_text(label: Any) -> str:
    return as_text(shortened(label))


def _plain(ax: Axes) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    return ax
