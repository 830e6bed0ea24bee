"""What the report adds for genotypes."""

from typing import TYPE_CHECKING

import numpy as np

from eigenaxis.genetics.writers import tracy_widom_table
from eigenaxis.report.page import Picture, Section, Table
from eigenaxis.report.style import new_axes, new_grid

if TYPE_CHECKING:
    from eigenaxis.genetics.result import GeneticsFit

_SHOWN_ROWS, _SHOWN_COMPONENTS, _SHOWN_POPULATIONS = 20, 4, 60


def fit_sections(fit: "GeneticsFit") -> list[Section]:
    sections = [_tracy_widom(fit)]
    if fit.n_components and fit.populations is not None:
        sections.append(_populations(fit))
    if fit.n_components:
        sections.append(_genome(fit))
    if fit.association:
        caption = "Points above the line are inflation, or true associations. λ is the median χ² over its expectation."
        sections.append(Section("Association", [f"{fit.association}.", Picture(fit.plot.qq(ax=new_axes()), caption)]))
    if fit.geography:
        caption = "Crosses are the sampling places. Dots are PC1 and PC2, turned, scaled and shifted to fit them."
        picture = Picture(fit.plot.map(ax=new_axes(10, 5.5)), caption, wide=True)
        sections.append(Section("Geography", [f"{fit.geography}.", picture]))
    return sections


def _tracy_widom(fit: "GeneticsFit") -> Section:
    def shown(value: float | None, form: str) -> str:
        return "" if value is None else format(value, form)

    table = tracy_widom_table(fit).head(min(_SHOWN_ROWS, max(fit.n_components, 10)))
    rows = [
        (f"PC{number}", f"{value:.3f}", f"{share:.2%}", shown(statistic, ".2f"), _p_value(log), shown(size, ",.0f"))
        for number, value, share, statistic, _, log, size in table.rows()
    ]
    header = ("Component", "Eigenvalue", "Share of variance", "Tracy-Widom", "p-value", "Effective variants")
    caption = "Eigenvalues are the variances in smartpca's units, in which all sum to one less than the fitted samples."
    return Section("Tracy-Widom tests", [Table(header, rows, caption)])


def _p_value(log: float | None) -> str:
    return "" if log is None else "< 1e-300" if log < -300 else f"{10**log:.2g}"


def _populations(fit: "GeneticsFit") -> Section:
    assert fit.populations is not None
    count = min(fit.n_components, _SHOWN_COMPONENTS)
    placed = np.isfinite(fit.score_array[:, 0])
    names, codes, sizes = np.unique(fit.populations[placed], return_inverse=True, return_counts=True)
    means = np.column_stack([np.bincount(codes, column) / sizes for column in fit.score_array[placed, :count].T])
    largest = np.argsort(-sizes, kind="stable")[:_SHOWN_POPULATIONS]
    rows = [
        (names[at], sizes[at], *(f"{mean:.2f}" for mean in means[at]))
        for at in sorted(largest, key=lambda at: means[at, 0])
    ]
    caption = "Mean scores" + f" of the {len(rows)} largest of {len(names):,} populations" * (len(rows) < len(names))
    header = ("Population", "Samples", *fit.component_names[:count])
    return Section("Populations", [Table(header, rows, f"{caption}.")])


def _genome(fit: "GeneticsFit") -> Section:
    count = min(fit.n_components, _SHOWN_COMPONENTS)
    for component, ax in enumerate(new_grid(10, 0.6 + 1.15 * count, count).flat, 1):
        fit.plot.genome(component, ax=ax)
        if component < count:
            ax.set_xticks([])
    caption = "Largest loadings, over their root mean square. A peak means that one region drives a component."
    content: list[Picture | Table] = [Picture(ax, caption, wide=True)]
    if fit.regions:
        rows = [
            (str(region), region.variants, f"PC{region.component}", f"{region.share:.0%}") for region in fit.regions
        ]
        header = ("Region", "Variants", "Component", "Share of its squared loadings")
        content.append(Table(header, rows, "Long-range LD that was removed before the last fit."))
    return Section("Loadings along the genome", content)


def methods(fit: "GeneticsFit") -> list[str]:
    settings = fit.settings
    found = [
        "Each biallelic autosomal variant was standardised as (g − 2p)/√(2p(1 − p)), with 0 for a missing call "
        "(Patterson, Price and Reich, 2006)."
    ]
    if settings["prune"]:
        limit, window = settings["ld_r2"], settings["ld_window"]
        found.append(f"Variants were pruned so that none has an r² above {limit:g} with any of the {window} before it.")
    if fit.regions:
        found.append("Regions whose loadings stood out were removed as long-range LD, and the rest was fitted again.")
    if settings["unrelated"]:
        found.append(f"No fitted pair has a KING-robust kinship above {settings['kinship']:g}.")
    if fit.row_weights is not None:
        corrected = ", and corrected for shrinkage" * settings["shrinkage_correction"]
        found.append(f"Samples outside the fit were placed by least squares on their calls{corrected}.")
    if fit.association:
        found.append("Association was tested by EIGENSTRAT (Price et al., 2006).")
    return found
