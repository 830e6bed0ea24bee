"""Linkage disequilibrium: pruning of neighbours, and regions of long-range LD that show in the loadings."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from eigenaxis.genetics.pairs import mark_linked, planes_of
from eigenaxis.genetics.panel import Panel
from eigenaxis.runtime.arrays import Array, spans_of
from eigenaxis.runtime.threads import thread_count, tracked_map

# N·r² of unlinked variants exceeds this once in a thousand pairs. It matters only below 55 samples.
CHANCE = 10.83
# Variants over which squared loadings are averaged, and the multiple of the median that any one may count.
SMOOTHING, CAP = 32, 40
# A region that holds less of a component than this, beyond its due, does not shape it.
LEAST_SHARE = 0.02


@dataclass(frozen=True)
class Region:
    """A stretch of a chromosome that held `share` of the squared loadings of `component`, numbered from 1."""

    chromosome: str
    start: int
    end: int
    variants: int
    component: int
    share: float

    def __str__(self) -> str:
        return f"{self.chromosome}:{self.start}-{self.end}"


def genome_order(variants: pl.DataFrame) -> Array:
    """The order by position, with the chromosomes as they first appear."""
    keyed = variants.select("chromosome", "position").with_row_index()
    keyed = keyed.with_columns(first=pl.col("index").min().over("chromosome"))
    return keyed.sort("first", "position", maintain_order=True)["index"].to_numpy()


def chromosome_starts(variants: pl.DataFrame) -> Array:
    chromosomes = variants["chromosome"]
    return chromosomes.ne_missing(chromosomes.shift()).to_numpy(writable=True)


def linked_variants(panel: Panel, among: Array, limit: float, window: int) -> Array:
    """Marks each variant whose r², among the marked samples, with one of the last `window` kept is above `limit`."""
    order = genome_order(panel.variants)
    calls, starts = panel.calls[order], chromosome_starts(panel.variants[order])
    linked = np.empty(len(order), bool)

    def prune(group: slice) -> None:
        recent, kept = None, 0
        for piece in spans_of(group.stop - group.start, max(16, 2**19 // max(128, calls.width))):
            span = slice(group.start + piece.start, group.start + piece.stop)
            planes = planes_of(calls.read(span), among)
            if recent is None:
                recent = np.empty((min(window, group.stop - group.start), *planes.shape[1:]), planes.dtype)
            kept = mark_linked(planes, starts[span], limit, CHANCE, recent, kept, linked[span])

    # Tasks end where chromosomes do, so that their number changes nothing.
    edges = np.append(np.flatnonzero(starts), len(order))
    cuts = np.unique(edges[np.searchsorted(edges, np.linspace(0, len(order), 8 * thread_count() + 1))]).tolist()
    groups = [slice(start, stop) for start, stop in pairwise(cuts)]
    list(tracked_map(prune, groups, "Pruning"))
    return linked[np.argsort(order)]


def long_range_regions(variants: pl.DataFrame, loadings: Array, limit: float) -> tuple[Array, list[Region]]:
    """Marks on the variants in regions that shape a component, and those regions.

    Ancestry loads the whole genome alike. A region is a run where the running mean of the squared loadings is over
    twice its median, and somewhere over `limit` times that median.
    """
    marks, regions = np.zeros(len(variants), bool), list[Region]()
    if len(variants) < 8 * SMOOTHING:
        return marks, regions
    order = genome_order(variants)
    ordered = variants[order]
    contigs = np.cumsum(chromosome_starts(ordered))
    for component, column in enumerate(loadings[order].T, 1):
        squares = column.astype(np.float64) ** 2
        # A few variants with large loadings make no region. The upper quartile of χ²₁ is 1.32.
        capped = np.minimum(squares, CAP * np.quantile(squares[:: len(squares) // 5000 + 1], 0.75) / 2.64)
        running = np.convolve(np.pad(capped, SMOOTHING // 2, "reflect"), np.ones(SMOOTHING + 1), "valid")
        usual = np.median(running[:: len(running) // 5000 + 1])
        if not 0 < limit * usual < running.max():
            continue
        raised = np.flatnonzero(running > 2 * usual)
        breaks = np.flatnonzero((np.diff(raised) > SMOOTHING) | (np.diff(contigs[raised]) != 0)) + 1
        for run in np.split(raised, breaks):
            span = slice(int(run[0]), int(run[-1]) + 1)
            share, length = float(squares[span].sum()), span.stop - span.start
            if running[span].max() > limit * usual and share - length / len(squares) > LEAST_SHARE:
                if not marks[span].all():
                    first, last = ordered.row(span.start, named=True), ordered.row(span.stop - 1, named=True)
                    regions.append(
                        Region(first["chromosome"], first["position"], last["position"], length, component, share)
                    )
                marks[span] = True
    return marks[np.argsort(order)], regions
