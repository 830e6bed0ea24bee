"""The sections that every report has."""

from typing import Any

from eigenaxis.report.page import Picture, Section, new_axes, render


def fit_page(fit: Any) -> str:
    pictures = [Picture(fit.plot.scree(ax=new_axes()), "Share of the variance by component.")]
    if fit.n_components >= 2 and fit.score_array is not None:
        pictures.append(Picture(fit.plot.scores(ax=new_axes()), "Scores on the first two components."))
    summary = Section("Summary", [repr(fit).splitlines()[0], *map(str, fit.changes)])
    return render("Principal components", [summary, Section("Components", pictures), *fit.report_sections()])


def projection_page(projection: Any) -> str:
    return render("Projection", [Section("Summary", repr(projection).splitlines()), *projection.report_sections()])
