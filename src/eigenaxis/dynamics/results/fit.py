"""What the results for coordinates and for torsions share."""

from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from eigenaxis.api.fit import BY_ROW, UNSAVED
from eigenaxis.api.series import SeriesFit, mode_positions
from eigenaxis.dynamics.molecules.selection import Selection
from eigenaxis.dynamics.molecules.system import System, open_inputs
from eigenaxis.dynamics.results import measures, thermodynamics
from eigenaxis.dynamics.results.comparison import RunComparison, compare_runs
from eigenaxis.dynamics.results.modes import StillError, real_axes
from eigenaxis.dynamics.results.projection import TrajectoryProjection
from eigenaxis.dynamics.rows.features import Features
from eigenaxis.dynamics.rows.frames import Frames
from eigenaxis.dynamics.rows.timeline import Timeline
from eigenaxis.errors import InputError
from eigenaxis.matrices.inputs import Size, as_matrix
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.model.changes import recorded
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.memory import parse_size

if TYPE_CHECKING:
    from eigenaxis.dynamics.results.plots import TrajectoryPlots
    from eigenaxis.report.page import Section

# The summary compares runs unasked only while that takes seconds: few runs, each with a short side no longer than this.
MOST_COMPARED_RUNS = 10
MOST_COMPARED_MODES = 1500
DIFFUSIVE = 0.5


@dataclass(kw_only=True, eq=False, repr=False)
class TrajectoryFit(SeriesFit):
    """cosine_content: for each mode; near 1, its projection looks like diffusion, and the run is too short for it."""

    row_noun: ClassVar[str] = "frame"
    report_title: ClassVar[str] = "Essential dynamics"
    report_figures: ClassVar[tuple[str, ...]] = ("scree",)

    selection: Selection
    features: Features
    temperature: float
    cosine_content: Array
    timeline: Timeline | None = field(default=None, metadata=BY_ROW)
    frames: Frames | None = field(default=None, metadata=UNSAVED)
    rows: Matrix | None = field(default=None, metadata=UNSAVED)
    """The prepared frames on this machine's CPU: in memory, or else `frames` itself."""
    run_comparison: RunComparison | None = None

    def __post_init__(self) -> None:
        known = np.isin(self.features.used, np.arange(len(self.selection.atoms))).all()
        if not known or self.features.width != self.model.n_columns:
            raise ValueError("the features do not fit the selected atoms")

    @property
    def units(self) -> dict[str, str]:
        return {"time": "ps", "temperature": "K"}

    @property
    def report_subject(self) -> str:
        return self.timeline.subject if self.timeline else ""

    @property
    def plot(self) -> "TrajectoryPlots":
        from eigenaxis.dynamics.results.plots import TrajectoryPlots

        return TrajectoryPlots(self)

    def project(
        self,
        *inputs: Any,
        start: int | None = None,
        stop: int | None = None,
        step: int | None = None,
        box: Any = None,
        memory: Size = None,
        device: str | None = None,
        scheduler: Any = None,
    ) -> TrajectoryProjection:
        """Score trajectories, a structure, a Universe or an array, made whole and superposed as the fitted frames were.

        A topology may come first. It is needed only where the atoms are not those of the fitted system.
        """
        system = open_inputs(inputs, slice(start, stop, step), box)
        frames = self._frames_of(system, memory)
        rows, timeline = frames.load(), Timeline.of(frames.pieces)
        return TrajectoryProjection(
            fit=self,
            scores=self.model.transform(as_matrix(rows, device=device, scheduler=scheduler)),
            row_labels=timeline.labels,
            changes=recorded(*system.changes, frames.review()),
            timeline=timeline,
            frames=frames,
            rows=rows,
        )

    def _frames_of(self, system: System, memory: Size) -> Frames:
        indices, links = self.selection.locate(system)
        return Frames(system.pieces, links, indices, self.features, parse_size(memory))

    def matrix_of(self, data: Any, memory: Size = None) -> Matrix:
        """Any one input of `project`, prepared. Rows that are not whole frames, such as torsions, pass as they are."""
        width = self.model.n_columns
        rows = getattr(data, "ndim", 0) == 2 and data.shape[1] == width != 3 * len(self.selection.atoms)
        if rows or isinstance(data, Matrix):
            return as_matrix(data, memory=memory)
        return self._frames_of(open_inputs([data]), memory).load()

    def transform(self, Y: Any, whiten: bool = False, *, missing: str | None = None, memory: Size = None) -> Any:
        """The scores of `project`, as an array."""
        return super().transform(self.matrix_of(Y, memory), whiten, missing=missing, memory=memory)

    def mode_positions(self, modes: Any) -> Array:
        return mode_positions(modes, self.n_components)

    def free_energy(
        self, x: int = 1, y: int = 2, *, bins: int | None = None, temperature: float | None = None
    ) -> thermodynamics.FreeEnergy:
        """The free-energy surface on two modes, numbered from 1."""
        self.mode_positions([x, y])
        scores = np.asarray(self.scores)
        return thermodynamics.free_energy(scores[:, x - 1], scores[:, y - 1], self._kelvin(temperature), bins)

    def _kelvin(self, temperature: float | None) -> float:
        return self.temperature if temperature is None else thermodynamics.checked_temperature(temperature)

    def rmsip(self, other: Self, n_modes: int | None = None) -> float:
        """The root mean square inner product with another fit's first `n_modes` (10), in this fit's frame."""
        count = min(10, self.n_components, other.n_components) if n_modes is None else n_modes
        self._check_comparable(other, count)
        ours, theirs = self._modes_for(self, count)[0], self._modes_for(other, count)[0]
        return measures.rmsip(ours[:, :count], theirs[:, :count])

    def covariance_overlap(self, other: Self, n_modes: int | None = None) -> float:
        """The overlap with another fit's covariance in this fit's frame, from 0 to 1: of all modes, or of `n_modes`."""
        self._check_comparable(other, 1 if n_modes is None else n_modes)
        return measures.covariance_overlap(*self._modes_for(self, n_modes), *self._modes_for(other, n_modes))

    def _check_comparable(self, other: Self, count: int) -> None:
        alike = type(other) is type(self) and other.model.n_columns == self.model.n_columns
        if not (alike and np.array_equal(other.selection.atoms.names, self.selection.atoms.names)):
            raise InputError("The two fits are not of the same atoms. Fit both with the same selections and settings.")
        if (self.model.column_weights is None) != (other.model.column_weights is None):
            raise InputError("Only one of the two fits is weighted by mass. Fit both with the same setting of mass.")
        mode_positions(count, min(self.n_components, other.n_components))

    def _modes_for(self, other: Self, count: int | None) -> tuple[Array, Array]:
        """The axes and variances of `other` in this fit's frame: `count` of them, or all."""
        complete = other.model.residual_norm <= 1e-4 * other.model.total_norm
        moved = not self._shares_frame(other)
        if other.frames is None or other.rows is None:
            if count is None and not complete:
                raise InputError(
                    f"A saved model holds only its first {other.n_components} modes. "
                    f"Compare those with n_modes={min(self.n_components, other.n_components)}, or fit the run again."
                )
        elif moved or (count is None and not complete):
            frames = other.frames.changed(self.features) if moved else other.frames
            rows = frames.load() if moved else other.rows
            return real_axes(frames, rows, count, other.model.column_weights)
        axes = other.model.loadings[:, :count]
        return self._turned(other, axes) if moved else axes, other.variance[:count]

    def _shares_frame(self, other: Self) -> bool:
        return True

    def _turned(self, other: Self, axes: Array) -> Array:
        return axes

    def compare_runs(self, n_modes: int = 10) -> RunComparison:
        """RMSIP and covariance overlap between each two of the fitted runs, all superposed on the one reference."""
        if self.run_comparison is None or self.run_comparison.asked != n_modes:
            frames, rows = self._data("Comparing runs")
            names = Timeline.of(frames.pieces).run_names
            self.run_comparison = compare_runs(names, frames, rows, self.model.column_weights, n_modes)
        return self.run_comparison

    def _data(self, purpose: str, remedy: str = "Fit again.") -> tuple[Frames, Matrix]:
        if self.frames is None or self.rows is None:
            raise InputError(f"{purpose} needs the frames, which a saved model does not hold. {remedy}")
        return self.frames, self.rows

    def complete(self) -> None:
        """Compute, once, what needs the frames and is cheap enough for every summary and saved model to hold."""
        if self.frames is None or self.run_comparison is not None:
            return
        lengths = np.diff(self.frames.starts)
        modes = min(lengths.max(), self.model.n_columns)
        if 1 < len(lengths) <= MOST_COMPARED_RUNS and lengths.min() > 2 and modes <= MOST_COMPARED_MODES:
            with suppress(StillError):
                self.compare_runs()

    def save(self, path: Any, *, scores: bool = True) -> None:
        self.complete()
        super().save(path, scores=scores)

    def summary(self) -> dict[str, Any]:
        self.complete()
        summary = super().summary() | {name: getattr(self, name) for name in ("units", "temperature", "cosine_content")}
        return summary if self.run_comparison is None else summary | {"runs": asdict(self.run_comparison)}

    def mode_table(self) -> dict[str, Array]:
        """The columns of modes.csv."""
        return {"variance": self.variance, "variance_ratio": self.variance_ratio, "cosine_content": self.cosine_content}

    def write_formats(self, folder: Path) -> None:
        from eigenaxis.api.tabular import write_table

        table = self.mode_table()
        values = np.column_stack(list(table.values()))
        write_table(folder / "modes.csv", "mode", self.component_names, list(table), values)
        if self.timeline:
            self.timeline.write(folder / "frames.csv")

    def color_variables(self) -> dict[str, Any]:
        return self.timeline.color_variables() if self.timeline else {}

    def report_findings(self) -> list[str]:
        lines = []
        if (runs := self.run_comparison) is not None:
            pairs = np.triu_indices(len(runs.names), 1)
            rmsip, overlap = runs.rmsip[pairs], runs.covariance_overlap[pairs]
            lines.append(
                f"Between the {len(runs.names)} runs{', on average' * (len(rmsip) > 1)}: RMSIP {rmsip.mean():.3f} over "
                f"{runs.n_modes} modes, covariance overlap {overlap.mean():.3f}."
            )
        if self.n_components and self.cosine_content[0] > DIFFUSIVE:
            lines.append(f"PC1 has a cosine content of {self.cosine_content[0]:.2f}: it is a drift, not well sampled.")
        return lines

    def report_sections(self) -> list["Section"]:
        from eigenaxis.dynamics.results import sections

        self.complete()
        return sections.fit_sections(self)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"frames": None, "rows": None}
