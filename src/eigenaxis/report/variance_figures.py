"""Figures of the eigenvalues."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from eigenaxis.errors import InputError
from eigenaxis.report.facts import is_pca
from eigenaxis.report.style import BLUE, GREY, INK, ORANGE, RED


def scree(ax: Axes, fit: Any, most: int) -> Axes:
    test = fit.noise_test()
    shares = 100 * np.asarray(fit.variance_ratio)
    if test is not None and fit.total_variance and len(test.variance) > len(shares):
        shares = 100 * test.variance[: max(len(shares), 10)] / fit.total_variance  # These came free with the fit.
    shares = shares[:most]
    numbers = np.arange(1, len(shares) + 1)
    real = len(shares) if test is None else test.n_significant
    handles: list[Any] = []
    for chosen, shade, label in ((numbers <= real, BLUE, "above the noise"), (numbers > real, GREY, _below(test))):
        if chosen.any():
            handles.append(ax.bar(numbers[chosen], shares[chosen], color=shade, label=label if test else "share"))
    if test is not None and np.isfinite(test.threshold) and fit.total_variance:
        edge = 100 * test.threshold / fit.total_variance
        handles.append(ax.axhline(edge, color=RED, linestyle="--", linewidth=1.2, label="noise edge"))
    ax.set(xlabel="Component", ylabel="Share of variance (%)", xlim=(0.4, len(shares) + 0.6))
    ax.xaxis.set_major_locator(MaxNLocator(steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    running = ax
    if shares.sum() > 3 * shares.max(initial=0):  # On one scale the bars would be too low to compare.
        running = ax.twinx()
        running.set(ylabel="Cumulative share (%)", ylim=(0, 1.05 * shares.sum()))
        running.spines["top"].set_visible(False)
    handles += running.plot(numbers, np.cumsum(shares), "o-", color=INK, markersize=3, linewidth=1, label="cumulative")
    _legend_above(ax, handles)
    return ax


def spectrum(ax: Axes, fit: Any) -> Axes:
    if not is_pca(fit):
        raise InputError("The Marchenko-Pastur law describes PCA alone. Draw the scree plot instead.")
    test = fit.significance()
    values, (low, high) = test.variance, test.bulk_edges
    signal, noise = values[: test.n_significant], values[test.n_significant :]
    noise = noise[noise > 0]
    rank = max(fit.model.spectrum.rank - len(signal), 1)
    top = max(high, values.max(initial=0))
    handles: list[Any] = []
    ceiling = 1.0
    if high > 0:
        x = low + (high - low) * (1 - np.cos(np.linspace(0, np.pi, 200)[1:-1])) / 2
        density = test.bulk_density(x)
        ceiling = 1.15 * min(density.max(), 6 / (high - low))  # A square table's density is infinite at 0.
        if len(noise) >= max(15, 0.9 * rank):
            heights, edges = np.histogram(noise, int(np.clip(np.sqrt(len(noise)) * 1.5, 6, 50)), density=True)
            ax.stairs(heights, edges, fill=True, color=GREY, alpha=0.6)
            ceiling = max(ceiling, 1.1 * heights.max())
        handles += ax.plot(x, density, color=ORANGE, linewidth=2, label="Marchenko-Pastur")
    along = ax.get_xaxis_transform()
    for shown, style in (
        (noise, {"marker": "|", "color": INK, "alpha": 0.6, "label": _below(test)}),
        (signal, {"marker": "v", "color": BLUE, "label": "above the noise"}),
    ):
        if len(shown):
            handles += ax.plot(shown, np.full(len(shown), 0.03), linestyle="", markersize=7, transform=along, **style)
    ax.set(xlabel="Variance of a component", ylabel="Density", ylim=(0, ceiling))
    if top > 4 * high > 0:
        ax.set_xscale("symlog", linthresh=high, linscale=1.5 * max(1.0, np.log10(top / high)))
        ax.set_xlabel("Variance of a component (logarithmic past the noise)")
        ticks = [0, high / 2, *np.geomspace(high, top, 4)]
        ax.set_xticks(ticks, [f"{tick:.3g}" for tick in ticks])
    lowest = min(low, noise.min(initial=low))
    ax.set_xlim(max(0, lowest - (top - lowest) / 5), (1.3 if top > 4 * high else 1.05) * top or 1)
    _legend_above(ax, handles)
    return ax


def _below(test: Any) -> str:
    return "unproven" if test is not None and test.at_least else "within the noise"


def _legend_above(ax: Axes, handles: list[Any]) -> None:
    if handles:
        style: dict[str, Any] = {"frameon": False, "fontsize": 8, "columnspacing": 1.2, "handlelength": 1.6}
        ax.legend(handles=handles, loc="lower left", bbox_to_anchor=(0, 1), ncols=4, borderaxespad=0.1, **style)
