"""New frames, scored on a fit."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eigenaxis.api.projection import Projection
from eigenaxis.dynamics.results import measures
from eigenaxis.dynamics.results.modes import StillError, real_axes
from eigenaxis.dynamics.rows.frames import Frames
from eigenaxis.dynamics.rows.timeline import Timeline
from eigenaxis.matrices.matrix import Matrix

if TYPE_CHECKING:
    from eigenaxis.dynamics.results.fit import TrajectoryFit
    from eigenaxis.report.page import Section


@dataclass(kw_only=True, eq=False, repr=False)
class TrajectoryProjection(Projection):
    fit: "TrajectoryFit"
    timeline: Timeline
    frames: Frames
    rows: Matrix

    @property
    def report_subject(self) -> str:
        return self.timeline.subject

    def rmsip(self, n_modes: int = 10) -> float:
        """The root mean square inner product of these frames' own first modes with the fit's, in the fit's frame.

        Fewer than `n_modes` are compared if either side has fewer.
        """
        return self._compared(n_modes)["rmsip"]

    def _compared(self, n_modes: int) -> dict[str, Any]:
        model = self.fit.model
        theirs, _ = real_axes(self.frames, self.rows, min(n_modes, model.n_components), model.column_weights)
        count = theirs.shape[1]
        return {"rmsip": measures.rmsip(model.axes[:, :count], theirs), "rmsip_modes": count}

    def summary(self) -> dict[str, Any]:
        if "rmsip" not in self.details and len(self.scores) > 2 and self.fit.n_components:
            with suppress(StillError):
                self.details |= self._compared(10)
        return super().summary() | {"units": self.fit.units}

    def write_formats(self, folder: Path) -> None:
        self.timeline.write(folder / "frames.csv")

    def color_variables(self) -> dict[str, Any]:
        return self.timeline.color_variables()

    def report_findings(self) -> list[str]:
        if "rmsip" not in self.details:
            return []
        count, rmsip = self.details["rmsip_modes"], self.details["rmsip"]
        return [f"The first {count} modes of these frames and of the fit have an RMSIP of {rmsip:.3f}."]

    def report_sections(self) -> list["Section"]:
        from eigenaxis.dynamics.results import sections

        return sections.courses(self.fit, self.scores, self.timeline)
