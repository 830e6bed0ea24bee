"""`fit.plot`: figures that take and return Matplotlib axes. Components are numbered from 1."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from eigenaxis.errors import InputError
from eigenaxis.matrices.devices import off_device
from eigenaxis.report import column_figures, row_figures, variance_figures
from eigenaxis.report.facts import check_component, column_name, is_pca, leading_scores
from eigenaxis.report.scatter import scatter
from eigenaxis.report.style import axes_or_new

MOST_NAMED_ROWS = 2000


class Plots:
    """`color` is the name of one of `fit.color_variables()`, one value a row, or False. By default it is the first."""

    def __init__(self, fit: Any) -> None:
        self.fit = fit

    def scree(self, ax: Axes | None = None, *, most: int = 30) -> Axes:
        """Each component's share of the variance, the cumulative share, and the edge of the noise."""
        return variance_figures.scree(axes_or_new(ax), self.fit, most)

    def spectrum(self, ax: Axes | None = None) -> Axes:
        """The eigenvalues over the Marchenko-Pastur curve that noise alone would follow."""
        return variance_figures.spectrum(axes_or_new(ax), self.fit)

    def scores(
        self,
        x: int = 1,
        y: int | None = None,
        *,
        color: Any = None,
        labels: Any = None,
        ellipses: bool = True,
        ax: Axes | None = None,
    ) -> Axes:
        """Scores on two components, with a 95% ellipse for each group. A lone component is drawn in row order.

        `labels` is one name a row, or False. By default a small table's rows are named as far as there is room.
        """
        fit = self.fit
        y = self._partner(x, y) if y is not None or len(fit.component_names) > 1 else None
        check_component(fit, x)
        scores, (shades, title) = leading_scores(fit, max(x, y or 1)), row_figures.chosen_color(fit, off_device(color))
        if labels is None or labels is True:
            labels = fit.row_labels if labels or len(scores) <= MOST_NAMED_ROWS else None
        ax = axes_or_new(ax)
        points = row_figures.score_points(ax, fit, scores, x, y)
        names = None if labels is None or labels is False else np.asarray(off_device(labels), object)
        return scatter(
            ax, points[:, 0], points[:, 1], shades, title=title, labels=names, ellipses=ellipses and y is not None
        )

    def biplot(
        self,
        x: int = 1,
        y: int | None = None,
        *,
        color: Any = None,
        labels: Any = False,
        most: int = 15,
        ax: Axes | None = None,
    ) -> Axes:
        """Scores with an arrow for each of the `most` best shown columns, pointing the way that it grows."""
        self._require_pca("biplot")
        y = self._partner(x, y)
        ax = self.scores(x, y, color=color, labels=labels, ellipses=False, ax=ax)
        points = leading_scores(self.fit, max(x, y))[:, [x - 1, y - 1]]
        return column_figures.biplot_arrows(ax, self.fit, points, x, y, most)

    def correlation_circle(self, x: int = 1, y: int | None = None, *, most: int = 20, ax: Axes | None = None) -> Axes:
        """Each column's correlation with two components. Past `most` columns, the rest are dots."""
        self._require_pca("correlation circle")
        y = self._partner(x, y)
        return column_figures.correlation_circle(axes_or_new(ax), self.fit, x, y, most)

    def loadings(self, component: int = 1, *, most: int = 20, ax: Axes | None = None) -> Axes:
        """The `most` largest loadings of one component."""
        self._require_pca("loadings")
        check_component(self.fit, component)
        return column_figures.loadings(axes_or_new(ax), self.fit, component, most)

    def outliers(
        self, Y: Any = None, *, n_components: int | None = None, alpha: float = 0.05, ax: Axes | None = None
    ) -> Axes:
        """Hotelling's T² against Q with their limits, for the fitted rows or for new rows Y."""
        self._require_pca("T² and Q")
        diagnosis = self.fit.diagnose(Y, n_components, alpha)
        return row_figures.outliers(axes_or_new(ax), diagnosis)

    def ellipsoid(self, columns: Sequence[str | int] | None = None, *, color: Any = None, ax: Any = None) -> Axes:
        """The data in two or three of its columns, with the fitted 95% ellipsoid and its axes.

        Columns are names, or positions from 1. The default is those that lead the first components.
        """
        self._require_pca("ellipsoid")
        check_component(self.fit, 1)
        size = 3 if getattr(ax, "name", "") == "3d" else 2
        chosen = self._leading_columns(size) if columns is None else [self._position(column) for column in columns]
        if len(chosen) not in (2, 3) or (ax is not None and len(chosen) != size):
            raise InputError(
                "The ellipsoid needs two columns on plain axes, or three on 3-D axes. Choose with columns=."
            )
        ax = axes_or_new(ax, "3d" if len(chosen) == 3 else None)
        return row_figures.ellipsoid(ax, self.fit, chosen, *row_figures.chosen_color(self.fit, color))

    def _partner(self, x: int, y: int | None) -> int:
        """The second component, which is the one after `x`, or before it if that is the last."""
        check_component(self.fit, x)
        if y is None:
            y = x - 1 if x == len(self.fit.component_names) > 1 else x + 1
        check_component(self.fit, y)
        return y

    def _require_pca(self, figure: str) -> None:
        if not is_pca(self.fit):
            raise InputError(f"A result of the kind {self.fit.kind!r} has no {figure} figure. Draw its scores instead.")

    def _leading_columns(self, count: int) -> list[int]:
        sizes, chosen = np.abs(self.fit.model.axes[:, :count]), list[int]()
        for number in range(min(count, len(sizes))):
            chosen.append(int(np.argmax(sizes[:, min(number, sizes.shape[1] - 1)])))
            sizes[chosen[-1]] = -1
        return sorted(chosen)

    def _position(self, column: str | int) -> int:
        names = [column_name(self.fit, position) for position in range(self.fit.model.n_columns)]
        if str(column) in names:
            return names.index(str(column))
        if isinstance(column, int) and 1 <= column <= len(names):
            return column - 1
        raise InputError(f"The fit has no column {column!r}. Give a fitted column's name, or its position from 1.")
