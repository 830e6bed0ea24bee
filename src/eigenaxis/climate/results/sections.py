"""The report's sections on EOFs."""

from typing import TYPE_CHECKING

from eigenaxis.climate.results.plots import draw_index
from eigenaxis.report.page import Picture, Section, Table
from eigenaxis.report.style import new_axes

if TYPE_CHECKING:
    from eigenaxis.climate.results.fit import EofFit
    from eigenaxis.climate.results.projection import EofProjection

MODES_SHOWN, FIELDS_SHOWN, ROWS_SHOWN = 3, 4, 20
_NAMES = "Each mode is a map, its EOF, and an index in time, its principal component (PC)."


def fit_sections(fit: "EofFit") -> list[Section]:
    if not fit.n_components:
        return []
    pictures = _pictures(fit, fit.n_components, rotated=False)
    sections = [Section("Modes", [_NAMES, *pictures], leads=True), _separation(fit)]
    if fit.rotated is not None:
        sections.append(Section(fit.rotated.method.title(), _pictures(fit, len(fit.rotated), rotated=True)))
    return sections


def _pictures(fit: "EofFit", count: int, rotated: bool) -> list[Picture]:
    pictures = []
    for mode in range(1, min(count, MODES_SHOWN) + 1):
        for field in fit.fields[:FIELDS_SHOWN]:
            drawn = fit.plot.map(mode, variable=field.name, rotated=rotated, ax=new_axes())
            caption = f"The anomaly of {field.name} when index {mode} is +1. Masked cells are grey."
            pictures.append(Picture(drawn, caption))
        if fit.score_array is not None:
            pictures.append(Picture(fit.plot.index(mode, rotated=rotated, ax=new_axes()), f"The index of mode {mode}."))
    return pictures


def _separation(fit: "EofFit") -> Section:
    north = fit.north()
    columns = zip(
        fit.variance_ratio, north.error / fit.total_variance, north.effective_size, north.separated, strict=True
    )
    rows = [
        (mode, f"{share:.1%}", f"±{error:.1%}", f"{size:,.0f}", "yes" if separated else "no")
        for mode, (share, error, size, separated) in enumerate(columns, 1)
    ]
    caption = "Each mode's share of the variance, with North's error for its number of independent steps."
    table = Table(("Mode", "Share", "Error", "Independent steps", "Separated"), rows[:ROWS_SHOWN], half=True)
    return Section("Separation", [Picture(fit.plot.north(new_axes()), caption), table])


def projection_sections(projection: "EofProjection") -> list[Section]:
    scores, modes = projection.scores, projection.fit.modes
    pictures = [
        Picture(draw_index(new_axes(), modes, mode, scores, projection.times), f"The new steps' index of mode {mode}.")
        for mode in range(1, min(scores.shape[1], MODES_SHOWN) + 1)
    ]
    return [Section("Indices", pictures)]
