"""A table's own sentences and sections in the report."""

from collections import defaultdict
from typing import TYPE_CHECKING

import numpy as np

from eigenaxis.report.facts import axis_name, column_name, leading_count, percent
from eigenaxis.report.findings import drivers
from eigenaxis.report.page import Items, Section, Table
from eigenaxis.report.style import shortened
from eigenaxis.runtime.wording import elided
from eigenaxis.table.groupings import variance_between

if TYPE_CHECKING:
    from eigenaxis.table.fit import TableFit

MOST_ROWS = 40


def findings(fit: "TableFit") -> list[str]:
    """Whether one column's unit swamps the others, and whether a grouping goes with the first component."""
    found, model = [], fit.model
    if not model.scaled and model.total_norm and model.n_columns > 2:
        largest = int(np.argmax(model.column_norms))
        if (share := (model.column_norms[largest] / model.total_norm) ** 2) > 0.8:
            found.append(
                f"The columns were not scaled, and {column_name(fit, largest)} alone holds {percent(share)} of the "
                "variance. If their units differ, scale them."
            )
    if fit.variance.any() and (variables := fit.color_variables()):
        name, values = next(iter(variables.items()))
        share, groups = variance_between(values, fit.score_array[:, :1])
        if values.dtype.kind == "O" and groups <= min(30, len(values) / 5) and share >= 0.3:
            found.append(
                f"The groups of {name} account for {share:.0%} of the variance along {fit.component_names[0]}."
            )
    return found


def fit_sections(fit: "TableFit") -> list[Section]:
    return [_rotation(fit), _supplementary(fit), _columns(fit)]


def _rotation(fit: "TableFit") -> Section:
    if (rotated := fit.rotated) is None:
        return Section("Rotation", [])
    names, loadings = rotated.names[:10], rotated.loadings[:, :10]
    titles = [f"{name} ({percent(share)})" for name, share in zip(names, rotated.variance_ratio, strict=False)]
    strongest, home = np.abs(loadings).max(axis=1), np.abs(loadings).argmax(axis=1)
    shown = sorted(np.argsort(-strongest)[:MOST_ROWS], key=lambda column: (home[column], -strongest[column]))
    rows = [
        [shortened(column_name(fit, column), 48), *(f"{value:.3f}" for value in loadings[column])] for column in shown
    ]
    lines = [f"{title} {drivers(fit, column)}." for title, column in zip(titles, loadings.T, strict=True)]
    content: list[str | Items | Table] = [
        f"The first {len(rotated.names)} components were rotated by {rotated.method}, with Kaiser's normalisation.",
        Items(lines),
        Table(["Column", *titles], rows, "Rotated loadings, scaled by the components' standard deviations."),
    ]
    if rotated.method == "promax":
        pairs = [
            [name, *(f"{value:.2f}" for value in row[:10])]
            for name, row in zip(names, rotated.correlation, strict=False)
        ]
        content.append(Table(["", *names], pairs, "Correlations between the rotated components."))
    return Section("Rotation", content)


def _supplementary(fit: "TableFit") -> Section:
    count, content = leading_count(fit, 5, 3), []
    titles = [axis_name(fit, number + 1) for number in range(count)]
    if (columns := fit.supplementary_columns) is not None:
        rows = [
            [shortened(label, 48), *(f"{value:.2f}" for value in values[:count])]
            for label, values in zip(columns.labels[:MOST_ROWS], columns.correlation, strict=False)
        ]
        content.append(
            Table(["Column", *titles], rows, "Correlations of the supplementary columns with the components.")
        )
    for name, found in list(fit.supplementary_categories.items())[:10]:
        rows = []
        for at, label in enumerate(found.labels[:MOST_ROWS]):
            cells = map("{:.3g} ({:.1f})".format, found.coordinates[at, :count], found.v_test[at])
            rows.append([shortened(label, 48), f"{found.count[at]:g}", *cells])
        caption = "Mean scores, with v-tests in brackets. Beyond ±2, a group is farther out than chance suggests."
        content.append(Table([shortened(name, 48), "Rows", *titles], rows, caption))
    return Section("Supplementary columns", content)


def _columns(fit: "TableFit") -> Section:
    groups = defaultdict(list, {"analysed": [column_name(fit, column) for column in range(fit.model.n_columns)]})
    for name, reason in fit.recipe.unused.items():
        groups[f"not analysed: {reason}"].append(name)
    rows = [
        (use, f"{len(names):,}", elided([shortened(name, 48) for name in names[: MOST_ROWS + 1]], MOST_ROWS))
        for use, names in groups.items()
    ]
    return Section("The table", [Table(["Use", "Columns", "Names"], rows)])
