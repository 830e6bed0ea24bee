"""`fit.plot` for trajectories."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from eigenaxis.dynamics.molecules.atoms import Atoms
from eigenaxis.dynamics.rows.timeline import Timeline
from eigenaxis.report.plots import Plots
from eigenaxis.report.style import DIVERGING, INK, PALETTE, SEQUENTIAL, axes_or_new, short_text
from eigenaxis.runtime.arrays import Array

MOST_POINTS = 2000


class TrajectoryPlots(Plots):
    def projections(self, mode: int = 1, *, ax: Axes | None = None) -> Axes:
        """The projection on one mode over time, with a line for each run."""
        self.fit.mode_positions(mode)
        return draw_course(axes_or_new(ax), self.fit, self.fit.scores, self.fit.timeline, mode)

    def free_energy(self, x: int = 1, y: int = 2, *, bins: int | None = None, ax: Axes | None = None) -> Axes:
        """The free-energy surface on two modes. Bins that no frame visited are blank."""
        ax, surface = axes_or_new(ax), self.fit.free_energy(x, y, bins=bins)
        mesh = ax.pcolormesh(surface.x_edges, surface.y_edges, np.ma.masked_invalid(surface.energy.T), cmap=SEQUENTIAL)
        ax.figure.colorbar(mesh, ax=ax, label="Free energy (kJ/mol)")
        ax.set(xlabel=_score_label(self.fit, x), ylabel=_score_label(self.fit, y))
        return ax

    def rmsf(self, modes: Any = None, *, ax: Axes | None = None) -> Axes:
        """Each residue's motion in all, and along some modes: by default the first three."""
        ax, (atoms, total, by_mode) = axes_or_new(ax), self.fit.residue_motion()
        places = _residue_axis(ax, atoms)
        ax.plot(places, total, color=INK, lw=1.4, label="all modes")
        for mode in self.fit.mode_positions(modes)[: 3 if modes is None else None]:
            ax.plot(places, by_mode[:, mode], color=PALETTE[mode % len(PALETTE)], lw=1.1, label=f"PC{mode + 1}")
        ax.set(ylabel="RMSF (Å)" if "length" in self.fit.units else "RMS change of cos and sin", ylim=(0, None))
        ax.legend(ncols=4, frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1))
        return ax

    def cross_correlation(self, *, ax: Axes | None = None) -> Axes:
        """The correlation of atoms' displacements."""
        ax, (atoms, correlation) = axes_or_new(ax), self.fit.correlation_map()
        numbered = bool((np.diff(atoms.resids) == 1).all())
        first = atoms.resids[0] if numbered else 1
        edges = (first - 0.5, first + len(atoms) - 0.5)
        style: dict[str, Any] = {"origin": "lower", "interpolation": "none" if len(atoms) < 500 else "auto"}
        image = ax.imshow(correlation, cmap=DIVERGING, vmin=-1, vmax=1, extent=(*edges, *edges), **style)
        ax.figure.colorbar(image, ax=ax, label="Correlation")
        label = "Residue" if numbered else "Atom, in the order of cross_correlation.csv"
        ax.set(xlabel=label, ylabel=label.partition(",")[0])
        return ax


def draw_course(ax: Axes, fit: Any, scores: Any, timeline: Timeline, mode: int) -> Axes:
    clock = timeline.frames if timeline.times is None else timeline.times
    for number, (name, span) in enumerate(zip(timeline.run_names, timeline.spans, strict=True)):
        values = np.asarray(scores[span, mode - 1])
        shown = _extremes(values)
        style: dict[str, Any] = {"color": PALETTE[number % len(PALETTE)], "marker": "o" if len(values) < 30 else ""}
        ax.plot(clock[span][shown], values[shown], lw=1, ms=3, label=" " + short_text(name), **style)
    if 1 < len(timeline.run_names) <= len(PALETTE) and mode == 1:
        ax.legend(frameon=False, fontsize="small")
    ax.set(xlabel="Frame" if timeline.times is None else "Time (ps)", ylabel=_score_label(fit, mode))
    return ax


def _extremes(values: Array) -> Array:
    """The lowest and the highest point of each stretch, which draw the same line as all points would."""
    size = len(values) // MOST_POINTS
    if size < 2:
        return np.arange(len(values))
    stretches = values[: len(values) // size * size].reshape(-1, size)
    starts = size * np.arange(len(stretches))
    ends = starts + np.array([stretches.argmin(axis=1), stretches.argmax(axis=1)])
    return np.union1d(ends, np.arange(stretches.size, len(values)))


def _score_label(fit: Any, mode: int) -> str:
    return f"PC{mode} ({fit.units['scores']})" if "scores" in fit.units else f"PC{mode}"


def _residue_axis(ax: Axes, atoms: Atoms) -> Array:
    """Residue numbers where they ascend. Otherwise chains follow one another, with a line between."""
    restarts = np.flatnonzero(np.diff(atoms.resids) <= 0)
    ax.set_xlabel("Residue, counted through all chains" if len(restarts) else "Residue")
    if not len(restarts):
        return atoms.resids
    for restart in restarts[:50]:
        ax.axvline(restart + 1.5, color=INK, lw=0.4)
    return np.arange(1, len(atoms) + 1)
