"""The sections that every report has, around those of its field."""

from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.devices import to_host
from eigenaxis.report import row_figures
from eigenaxis.report.coloring import shown_rows
from eigenaxis.report.explorer import MOST_AXES, explorer_section
from eigenaxis.report.facts import axis_name, is_pca, leading_count, leading_scores, percent, real_count, verdicts
from eigenaxis.report.findings import changes, opening
from eigenaxis.report.methods import methods_section
from eigenaxis.report.page import Picture, Section, Table, render
from eigenaxis.report.plots import MOST_NAMED_ROWS
from eigenaxis.report.scatter import scatter, spread_ellipse
from eigenaxis.report.style import GREY, new_axes
from eigenaxis.runtime.wording import counted

_TITLES = {"kernel": "Kernel principal components", "ica": "Independent components"}
_MOST_LISTED = 10


def fit_page(fit: Any) -> str:
    figures, own = _Figures(fit), fit.report_sections()
    sections = [
        Section("Summary", opening(fit, fit.summary())),
        *(section for section in own if section.leads),
        Section("Components", figures.components()),
        *figures.rows(),
        Section(f"{fit.column_noun[:1].upper()}{fit.column_noun[1:]}s", figures.columns()),
        Section("Unusual rows", figures.outliers()),
        *(section for section in own if not section.leads),
        methods_section(fit, fit.report_methods()),
    ]
    title = _TITLES.get(fit.kind.rpartition(".")[2], "Principal components")
    return render(getattr(fit, "report_title", title), sections, getattr(fit, "report_subject", ""))


def projection_page(projection: Any) -> str:
    fit, scores = projection.fit, to_host(projection.scores[:, :MOST_AXES])
    rows, count = projection.scores.shape
    lead = (
        f"{counted(rows, 'new ' + fit.row_noun)} {'was' if rows == 1 else 'were'} placed on "
        f"{counted(count, 'component')} of an earlier fit. There, {'it' if count == 1 else 'they'} explained "
        f"{percent(np.sum(fit.variance_ratio[:count]))} of the variance."
    )
    sections = [Section("Summary", [lead, *projection.report_findings(), *changes(projection.changes)])]
    if count and rows:
        names = [axis_name(fit, number + 1) for number in range(scores.shape[1])]
        sections += [
            Section("Scores", [_projected(projection, scores)]),
            explorer_section(scores, names, projection.row_labels, projection.color_variables(), fit.row_noun),
        ]
    own = ["The new data was prepared, centred and scaled as the fitted data was.", *projection.report_methods()]
    sections += [*projection.report_sections(), methods_section(fit, own)]
    return render("Projection", sections, getattr(projection, "report_subject", ""))


def _projected(projection: Any, scores: Any) -> Picture:
    fit, ax, plane = projection.fit, new_axes(9, 5), scores.shape[1] > 1
    points = row_figures.score_points(ax, fit, scores, 1, 2 if plane else None)
    caption = f"Scores of the new {fit.row_noun}s."
    if plane and fit.score_array is not None:
        fitted = leading_scores(fit, 2)
        fitted = fitted[shown_rows(fitted, 10_000)]
        ax.scatter(fitted[:, 0], fitted[:, 1], s=8, color=GREY, linewidths=0, alpha=0.5)
        caption += " The fitted ones are grey."
    elif plane and is_pca(fit) and fit.model.centered:
        ax.add_patch(spread_ellipse(np.zeros(2), np.diag(fit.variance[:2]), fill=False, edgecolor=GREY, linestyle="--"))
        caption += " The ellipse would hold 95% of the fitted ones if they were normal."
    shades, title = row_figures.chosen_color(projection, None)
    labels = projection.row_labels if len(points) <= MOST_NAMED_ROWS else None
    scatter(ax, points[:, 0], points[:, 1], shades, title=title, labels=labels)
    return Picture(ax, caption)


class _Figures:
    """Those of a fit's `report_figures` that it has the components and the scores for."""

    def __init__(self, fit: Any) -> None:
        self.fit, self.plot, self.count = fit, fit.plot, real_count(fit)
        self.wanted = set(fit.report_figures) if is_pca(fit) else set(fit.report_figures) & {"scree", "scores"}
        self.scored = fit.score_array is not None and self.count > 0
        self.test = fit.noise_test()

    def components(self) -> list[Picture | Table]:
        fit, content = self.fit, list[Picture | Table]()
        tested = self.test is not None and bool(fit.total_variance)
        if "scree" in self.wanted and (self.count or tested):
            edge = " The dashed line is what the next component would need to stand above the noise." * tested
            content.append(Picture(self.plot.scree(ax=new_axes()), f"Each component's share of the variance.{edge}"))
        if "spectrum" in self.wanted and tested:
            caption = "The components' variances. Those of pure noise would lie under the curve."
            content.append(Picture(self.plot.spectrum(ax=new_axes()), caption))
        if self.count:
            content.append(self._shares(half=len(content) == 1))
        return content

    def _shares(self, half: bool) -> Table:
        fit, test = self.fit, self.test
        shares = np.asarray(fit.variance_ratio)[: min(self.count, _MOST_LISTED)]
        columns: dict[str, Any] = {"Component": fit.component_names}
        if is_pca(fit):
            columns["Variance"] = fit.variance
        columns |= {"Share": map(percent, shares), "Cumulative": map(percent, np.cumsum(shares))}
        if test is not None:
            columns["Above the noise"] = verdicts(test, len(shares))
        caption = f"The first {len(shares)} of {self.count:,} components." if len(shares) < self.count else ""
        return Table(list(columns), list(zip(*columns.values(), strict=False)), caption, half)

    def rows(self) -> list[Section]:
        if not self.scored:
            return []
        fit, pictures = self.fit, []
        variables = fit.color_variables()
        if "scores" in self.wanted:
            further = self.count > 2 and leading_count(fit, 4) > 2
            first, second = (1, 2 if self.count > 1 else None), (3, 4 if self.count > 3 else 2)
            for x, y in [first, second] if further else [first]:
                ax = self.plot.scores(x, y, ax=new_axes() if further else new_axes(9, 5))
                ellipses = " An ellipse holds about 95% of its group." if ax.patches else ""
                pictures.append(Picture(ax, f"Each point is a {fit.row_noun}.{ellipses}"))
        if "ellipsoid" in self.wanted and fit.model.n_columns == 2:
            caption = "The data, with the fitted ellipse that holds about 95% of it and the components as its axes."
            pictures.append(Picture(self.plot.ellipsoid(ax=new_axes(9, 5)), caption))
        scores = leading_scores(fit, min(self.count, MOST_AXES))
        names = [axis_name(fit, number + 1) for number in range(scores.shape[1])]
        return [Section("Scores", pictures), explorer_section(scores, names, fit.row_labels, variables, fit.row_noun)]

    def columns(self) -> list[Picture]:
        pictures, noun = [], self.fit.column_noun
        if "biplot" in self.wanted and self.scored and self.count > 1:
            caption = f"Biplot: each arrow points the way that its {noun} grows."
            pictures.append(Picture(self.plot.biplot(ax=new_axes()), caption))
        if "correlation_circle" in self.wanted and self.count > 1:
            caption = (
                f"Correlations with the first two components, which explain all of a {noun} that reaches the circle."
            )
            pictures.append(Picture(self.plot.correlation_circle(ax=new_axes()), caption))
        if "loadings" in self.wanted:
            height = 1.0 + 0.17 * min(self.fit.model.n_columns, 15)
            for number in range(1, (leading_count(self.fit, 4) + 1) // 2 * 2 + 1)[: self.count]:
                ax = self.plot.loadings(number, most=15, ax=new_axes(6, height))
                pictures.append(Picture(ax, f"The weight of each {noun} in {self.fit.component_names[number - 1]}."))
        return pictures

    def outliers(self) -> list[Picture | Table | str]:
        if "outliers" not in self.wanted or not self.scored:
            return []
        try:
            found = self.fit.diagnose()
        except InputError:
            return []  # A loaded fit does not hold the data that the distances need.
        rows = [
            (row_figures.row_name(found.labels, row)[:60], found.t2[row], found.q[row])
            for row in row_figures.farthest_rows(found, _MOST_LISTED)
        ]
        caption = (
            f"T² is large for a {self.fit.row_noun} that is extreme along the components, and Q for one that they "
            f"describe badly. Chance alone takes about {found.alpha:.0%} past each dashed limit; "
            f"here {int(found.outlying.sum()):,} of {len(found.t2):,} are past one or both."
        )
        limits = f"The farthest. The limits are {found.t2_limit:.4g} and {found.q_limit:.4g}."
        table = [Table([self.fit.row_noun.capitalize(), "T²", "Q"], rows, limits, half=True)] if rows else []
        return [Picture(row_figures.outliers(new_axes(), found), caption), *table]
