"""Names beside points, placed so that none covers another."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.text import Annotation

from eigenaxis.report.style import INK, short_text

MOST_LABELS = 60
GAP_POINTS = 3.0
_BACKING = {"facecolor": "white", "edgecolor": "none", "alpha": 0.7, "pad": 0.3}
_DIRECTIONS = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)])


def label_points(
    ax: Axes, x: Any, y: Any, labels: Sequence[Any] | Any, *, color: str = INK, size: float = 7.5, first: bool = False
) -> None:
    """Name the points, the most important first. A name that finds no free place is left out.

    Names from several calls on the same axes avoid each other. With `first`, these choose before the earlier ones.
    """
    placer = next((child for child in ax.artists if isinstance(child, _Placer)), None) or ax.add_artist(_Placer())
    assert isinstance(placer, _Placer)
    texts = [
        ax.annotate(short_text(label), point, (0, 0), textcoords="offset points", ha="center", va="center")
        for label, point in zip(labels[:MOST_LABELS], zip(x, y, strict=True), strict=False)
    ]
    for text in texts:
        text.set(color=color, fontsize=size, in_layout=False, zorder=5, bbox=_BACKING)
    placer.texts = texts + placer.texts if first else placer.texts + texts


class _Placer(Artist):
    """Moves the names each time the axes are drawn, since only then are their size and limits final."""

    def __init__(self) -> None:
        super().__init__()
        self.texts: list[Annotation] = []
        self.set(zorder=-1, in_layout=False)

    def draw(self, renderer: Any) -> None:
        assert isinstance(self.axes, Axes)
        point, frame = renderer.points_to_pixels(1.0), self.axes.bbox
        taken = np.empty((0, 4))
        anchors = self.axes.transData.transform(np.reshape([text.xy for text in self.texts], (-1, 2)))
        for text, anchor in zip(self.texts, anchors, strict=True):
            text.set(visible=True, position=(0, 0))
            half = np.array(text.get_window_extent(renderer).size) / 2 + 0.5 * point
            outward = _DIRECTIONS[np.argsort(-_DIRECTIONS @ np.sign(text.xy) / np.hypot(*_DIRECTIONS.T), stable=True)]
            offsets = outward * (half + GAP_POINTS * point / np.hypot(*outward.T)[:, None])
            offsets = np.vstack([offsets, offsets + outward * [0, half[1]]])
            low, high = anchor + offsets - half, anchor + offsets + half
            inside = ((low >= frame.min) & (high <= frame.max)).all(axis=1)
            covering = ((low[:, None] < taken[:, 2:]) & (high[:, None] > taken[:, :2])).all(axis=2).any(axis=1)
            hidden = ((low[:, None] < anchors) & (high[:, None] > anchors)).all(axis=2).sum(axis=1)
            free = np.flatnonzero(inside & ~covering)
            free = free[np.argsort(hidden[free], stable=True)]
            text.set_visible(len(free) > 0)
            if len(free):
                text.set_position(tuple(offsets[free[0]] / point))
                taken = np.vstack([taken, [*low[free[0]], *high[free[0]]]])
