"""The report's text and figures about single cells."""

from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from eigenaxis.report.annotation import label_points
from eigenaxis.report.page import Picture, Section, Table
from eigenaxis.report.scatter import scatter
from eigenaxis.report.style import BLUE, GREY, ORANGE, new_axes
from eigenaxis.runtime.arrays import Array

if TYPE_CHECKING:
    from eigenaxis.cells.result import CellsFit

TITLES = {"umap": "UMAP", "tsne": "t-SNE", "diffmap": "Diffusion map"}
MOST_COMPONENTS, MOST_LISTED, MOST_COLORS, MOST_GROUPS = 100, 20, 8, 40
STRONG_CORRELATION = 0.7


def color_variables(fit: "CellsFit") -> dict[str, Array]:
    """Clusters, then the input's groups, then depth."""
    columns = ((name, read()[fit.cell_mask]) for name, read in (fit.dataset.obs.items() if fit.dataset else ()))
    groups = (pair for pair in columns if pair[1].dtype == object and 2 <= len(set(pair[1].tolist())) <= MOST_GROUPS)
    found = dict(islice(groups, MOST_COLORS))
    if fit.clusters is not None:
        found = {"Leiden cluster": fit.clusters.astype(str)} | found
    if fit.total_counts is not None and fit.detected_genes is not None:
        found |= {"log10 total counts": np.log10(1 + fit.total_counts), "detected genes": fit.detected_genes}
    return found


def findings(fit: "CellsFit") -> list[str]:
    correlation = fit.library_size_correlation
    found = [
        f"PC{index + 1} follows library size (r = {correlation[index]:.2f}), so it may reflect sequencing depth."
        for index in np.flatnonzero(np.abs(correlation) > STRONG_CORRELATION)
    ]
    if fit.clusters is not None:
        found.append(f"Leiden finds {fit.clusters.max() + 1} clusters.")
    return found


def methods(fit: "CellsFit") -> list[str]:
    settings, genes = fit.settings, fit.model.n_columns
    if settings["values"] == "logged values":
        found = ["The values were logged already, and were used as they are."]
    else:
        found = [f"Each cell was normalised to a total of {settings['target_sum']:,.6g}, and log(1 + x) was taken."]
    if settings["flavor"]:
        within = f" within each {settings['batch_key']}" if settings["batch_key"] else ""
        found.append(f"The {genes:,} most variable genes were chosen by the {settings['flavor']} rule{within}.")
    if settings["scale"]:
        clipped = f" and clipped at ±{settings['max_value']:g}" if settings["max_value"] else ""
        found.append(f"Each gene was scaled to unit variance{clipped}.")
    if fit.noise is not None:
        found.append("The components kept are those above the largest eigenvalue left by flipping signs at random.")
        found.append("Any of them that follows only sequencing depth was left out.")
    if fit.clusters is not None:
        found.append(
            f"scanpy found Leiden clusters at resolution {settings['resolution']:g}, on a graph of "
            f"{settings['n_neighbors']} nearest neighbours in the components."
        )
    return found


def fit_sections(fit: "CellsFit") -> list[Section]:
    found = [Section("Clusters and embeddings", _downstream(fit))] if fit.clusters is not None or fit.embeddings else []
    pictures = [_selection(fit)] if fit.selection.flavor else []
    pictures += [_library_size(fit)] if fit.n_components else []
    if pictures:
        found.append(Section("Gene selection and library size" if fit.selection.flavor else "Library size", pictures))
    return found + ([Section("Top genes", [_top_genes(fit)])] if fit.n_components else [])


def _downstream(fit: "CellsFit") -> list[Picture | Table]:
    content: list[Picture | Table] = []
    colors = list(color_variables(fit).items())
    for number, name in enumerate(fit.embeddings):
        for title, color in colors[: 1 if number else 2]:
            x, y = fit.plane(name).T
            ax = scatter(new_axes(), x, y, color, title=title)
            ax.set(xlabel=f"{TITLES[name]} 1", ylabel=f"{TITLES[name]} 2", xticks=[], yticks=[])
            content.append(Picture(ax, f"{TITLES[name]} of the components, coloured by {title}."))
    if fit.agreement:
        rows = [[name, *(f"{value:.3f}" for value in scores.values())] for name, scores in fit.agreement.items()]
        header = ["Annotation", "Adjusted Rand index", "Normalised mutual information"]
        content.append(
            Table(header, rows, "Agreement of the clusters with the input's annotations: 1 is complete.", half=True)
        )
    if fit.clusters is not None:
        content.append(_cluster_table(fit, fit.clusters))
    return content


def _cluster_table(fit: "CellsFit", clusters: Array) -> Table:
    best = max(fit.agreement, key=lambda name: fit.agreement[name]["adjusted_rand_index"], default="")
    labels = fit.annotations().get(best)
    rows = []
    for number, size in enumerate(np.bincount(clusters)[:MOST_COMPONENTS]):
        rows.append([number, f"{size:,}"])
        if labels is not None:
            names, counts = np.unique(labels[clusters == number].astype(str), return_counts=True)
            rows[-1] += [str(names[counts.argmax()]), f"{counts.max() / size:.0%}"]
    return Table(
        ["Cluster", "Cells", *([] if labels is None else [f"Commonest {best}", "Its share"])], rows, "Clusters."
    )


def _selection(fit: "CellsFit") -> Picture:
    statistics, chosen = fit.selection.statistics, fit.selection.chosen
    by_dispersion = fit.selection.flavor == "seurat"
    mean = np.expm1(statistics["means"]) if by_dispersion else statistics["means"]
    score = statistics["dispersions_norm" if by_dispersion else "variances_norm"]
    shown, ax = np.isfinite(score) & (mean > 1e-9), new_axes()
    level = np.log10(np.where(shown, mean, 1))
    for members, color, label in ((shown & ~chosen, GREY, "others"), (shown & chosen, BLUE, "chosen")):
        ax.scatter(level[members], score[members], s=4, color=color, linewidths=0, label=f"{members.sum():,} {label}")
    ax.set_xlabel(f"log10 of the mean {'normalised ' * by_dispersion}count")
    ax.set_ylabel("Normalised dispersion" if by_dispersion else "Standardised variance")
    ax.legend(frameon=False, markerscale=3)
    top = np.argsort(-np.where(shown, score, -np.inf))[: min(10, shown.sum())]
    label_points(ax, level[top], score[top], list(fit.reference.genes.symbols[top]))
    return Picture(ax, "Genes that vary more than others of the same mean were chosen.")


def _library_size(fit: "CellsFit") -> Picture:
    correlation, ax = fit.library_size_correlation[:MOST_COMPONENTS], new_axes()
    colors = [ORANGE if abs(value) > STRONG_CORRELATION else BLUE for value in correlation]
    ax.vlines(np.arange(1, len(correlation) + 1), 0, correlation, colors, linewidth=min(12, 200 / len(colors)))
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.set(xlabel="Component", ylabel="Correlation with log library size", xlim=(0.3, len(colors) + 0.7), ylim=(-1, 1))
    ax.locator_params(axis="x", integer=True)
    return Picture(ax, "A strong correlation can mean sequencing depth, or cell types that differ in size.")


def _top_genes(fit: "CellsFit") -> Table:
    rows = [
        [f"PC{number}", f"{correlation:+z.2f}", *map(", ".join, fit.top_genes(number, 6))]
        for number, correlation in enumerate(fit.library_size_correlation[:MOST_LISTED], 1)
    ]
    header = ["Component", "r with library size", "Most positive", "Most negative"]
    return Table(header, rows, "The genes with the largest loadings on the leading components. loadings.csv has all.")
