"""`fit.plot` for genotypes."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from eigenaxis.errors import InputError
from eigenaxis.genetics.linkage import chromosome_starts, genome_order
from eigenaxis.report.coloring import shown_rows
from eigenaxis.report.facts import check_component
from eigenaxis.report.plots import Plots
from eigenaxis.report.scatter import scatter
from eigenaxis.report.style import BLUE, GREY, INK, ORANGE, axes_or_new, short_text

_BINS, _MOST_TICKS, _MOST_LINES = 800, 40, 2000


class GeneticsPlots(Plots):
    def genome(self, component: int = 1, *, ax: Axes | None = None) -> Axes:
        """The size of a component's loadings along the genome. Ancestry is level, and a peak is one region's LD."""
        fit, ax = self.fit, axes_or_new(ax)
        check_component(fit, component)
        order = genome_order(fit.variants)
        starts = np.flatnonzero(chromosome_starts(fit.variants[order]))
        sizes = np.abs(fit.model.loadings[order, component - 1]) * np.sqrt(len(order))
        edges = np.arange(0, len(order), len(order) // _BINS + 1)
        peaks, odd = np.maximum.reduceat(sizes, edges), np.searchsorted(starts, edges, "right") % 2
        for parity, color in enumerate((GREY, BLUE)):
            ax.fill_between(edges, peaks * (odd == parity), step="mid", color=color, linewidth=0)
        lengths = np.diff(starts, append=len(order))
        named = lengths >= len(order) / (2 * _MOST_TICKS)
        names = [
            short_text(name.removeprefix("chr")) for name in fit.variants["chromosome"].gather(order[starts[named]])
        ]
        ax.set_xticks(
            (starts + lengths / 2)[named], names, fontsize=7, rotation=90 * (max(map(len, names), default=0) > 3)
        )
        ax.set(xlim=(-0.5, len(order) - 0.5), ylim=(0, None), ylabel=f"PC{component}")
        ax.grid(False)
        return ax

    def qq(self, *, ax: Axes | None = None) -> Axes:
        """The association's p-values against those of no association, before and after removing the components."""
        found, ax = self.fit.association, axes_or_new(ax)
        if found is None:
            raise InputError("This result has no association tests. Fit with a trait.")
        for name, p_values, inflation, color in (
            ("before", found.p_before, found.lambda_before, ORANGE),
            ("after", found.p_after, found.lambda_after, BLUE),
        ):
            ordered = np.sort(p_values[np.isfinite(p_values)])
            ranks = np.unique(np.geomspace(1, max(len(ordered), 1), 1000).astype(int))[: len(ordered)]
            expected, seen = -np.log10((ranks - 0.5) / max(len(ordered), 1)), -np.log10(ordered[ranks - 1] + 1e-300)
            ax.scatter(expected, seen, s=9, color=color, linewidths=0, label=f"{name}: λ = {inflation:.3f}")
        ax.axline((0, 0), slope=1, color=INK, linewidth=0.8)
        ax.set(xlabel="Expected −log10 p", ylabel="Observed −log10 p")
        ax.legend(frameon=False)
        return ax

    def map(self, *, ax: Axes | None = None) -> Axes:
        """PC1 and PC2 fitted to the map, with a line from each sample's place to where its genes put it."""
        found, ax = self.fit.geography, axes_or_new(ax)
        if found is None:
            raise InputError("This result has no fit to a map. Fit with coordinates.")
        pairs = np.stack([found.coordinates, found.fitted], axis=1)
        known = np.flatnonzero(np.isfinite(pairs).all(axis=(1, 2)))
        pairs = pairs[known[shown_rows(found.fitted[known], _MOST_LINES)]]
        ax.add_collection(LineCollection(list(pairs), colors=GREY, linewidths=0.4, alpha=0.6, zorder=0))
        ax.scatter(pairs[:, 0, 0], pairs[:, 0, 1], marker="+", s=16, color=INK, linewidths=0.6)
        scatter(ax, found.fitted[:, 0], found.fitted[:, 1], self.fit.populations, title="population")
        ax.set(xlabel="Longitude, or x", ylabel="Latitude, or y")
        ax.set_aspect("equal", "datalim")
        return ax
