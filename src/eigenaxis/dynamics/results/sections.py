"""The report's sections for trajectories."""

from itertools import combinations
from typing import Any

import numpy as np

from eigenaxis.dynamics.results.plots import draw_course
from eigenaxis.dynamics.rows.timeline import Timeline
from eigenaxis.report.page import Picture, Section, Table
from eigenaxis.report.style import new_axes, new_grid

SHOWN_COURSES = 3
SHOWN_MODES = 10
COLUMNS = {
    "cosine_content": ("Cosine content", "{:.2f}"),
    "collectivity": ("Collectivity", "{:.2f}"),
    "frequency": ("Frequency", "{:.4g}"),
    "overlap": ("Overlap with the change", "{:.3f}"),
}


def fit_sections(fit: Any) -> list[Section]:
    if not fit.n_components:
        return []
    over_time = courses(fit, fit.score_array, fit.timeline) if fit.timeline else []
    return [*over_time, _motion(fit), _modes(fit), *_runs(fit)]


def courses(fit: Any, scores: Any, timeline: Timeline) -> list[Section]:
    count = min(SHOWN_COURSES, scores.shape[1])
    if not count or len(scores) < 2:
        return []
    for mode, ax in enumerate(new_grid(6, 4, count, sharex=True).flat, 1):
        draw_course(ax, fit, scores, timeline, mode).label_outer()
    pictures = [Picture(ax, "Projections on the first modes over time.")]
    if count > 1 and scores is fit.score_array:
        caption = f"The free-energy surface on PC1 and PC2 at {fit.temperature:g} K. It holds only for unbiased runs."
        pictures.append(Picture(fit.plot.free_energy(ax=new_axes()), caption))
    return [Section("Projections over time", pictures)]


def _motion(fit: Any) -> Section:
    pictures = [Picture(fit.plot.rmsf(ax=new_axes()), "The motion of each residue, in all and along the first modes.")]
    if getattr(fit, "known_correlation", None) is not None:
        caption = "Cross-correlation: 1 where two atoms move together, −1 where they move against each other."
        pictures.append(Picture(fit.plot.cross_correlation(ax=new_axes()), caption))
    return Section("Motion by residue", pictures)


def _modes(fit: Any) -> Section:
    table, units = {key: values for key, values in fit.mode_table().items() if key in COLUMNS}, fit.units
    header = [COLUMNS[key][0] + (f" ({units[key]})" if key in units else "") for key in table]
    rows = [
        [name, *(COLUMNS[key][1].format(values[mode]) for key, values in table.items())]
        for mode, name in enumerate(fit.component_names[:SHOWN_MODES])
    ]
    caption = "A cosine content near 1 marks a mode that the run is too short to sample."
    return Section("Modes", [Table(["Mode", *header], rows, caption)])


def _runs(fit: Any) -> list[Section]:
    if (runs := fit.run_comparison) is None:
        return []
    rows = [
        [runs.names[i], runs.names[j], f"{runs.rmsip[i, j]:.3f}", f"{runs.covariance_overlap[i, j]:.3f}"]
        for i, j in combinations(np.arange(len(runs.names)), 2)
    ]
    header = ["Run", "Run", f"RMSIP, {runs.n_modes} modes", "Covariance overlap"]
    return [Section("Agreement between runs", [Table(header, rows, "Both are 1 for runs that move alike.")])]


def methods(fit: Any) -> list[str]:
    settings = fit.settings
    named = {"first": "the first frame", "mean": "their mean", "given": "the given structure"}
    reference = named.get(settings["reference"], settings["reference"])
    lines = ["Molecules were made whole across the periodic box, where the input had one."] * settings["whole"]
    lines.append(f"Frames were superposed on {reference} by {len(fit.features.fitted):,} atoms.")
    if fit.weighted:
        lines.append("The superposition was weighted by mass, and each coordinate by the root of its atom's mass.")
    return [*lines, "RMSF, frequencies and entropies divide sums of squares by the number of frames."]
