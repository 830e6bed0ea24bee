"""The result of an EOF analysis."""

from dataclasses import dataclass, field, replace
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from eigenaxis.api.fit import BY_ROW, UNSAVED, Fit
from eigenaxis.api.scoring import whitened
from eigenaxis.api.series import SeriesFit
from eigenaxis.climate.anomalies.climatology import Design
from eigenaxis.climate.anomalies.field import Field
from eigenaxis.climate.axes.periods import Season
from eigenaxis.climate.axes.times import Times
from eigenaxis.climate.results import writers
from eigenaxis.climate.results.modes import Maps, Modes, anchored_signs, weight_map
from eigenaxis.climate.results.north import North
from eigenaxis.climate.results.projection import EofProjection, is_gridded, new_steps, project
from eigenaxis.errors import InputError
from eigenaxis.matrices.inputs import Size
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.methods.rotation import rotate_loadings
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.files import PathLike

if TYPE_CHECKING:
    from eigenaxis.climate.results.plots import ClimatePlots
    from eigenaxis.report.page import Section


@dataclass(kw_only=True, eq=False, repr=False)
class EofFit(SeriesFit, Maps):
    """EOFs. `scores` and `loadings` are plain arrays over the steps and the analysed cells; maps are xarray objects.

    step:             the usual days between the fitted steps, or None if they had no dates.
    stamping:         that of the fitted `Times`.
    preparation:      what was done to the values, in sentences.
    regression_array: each cell's covariance with each index, shape (p, k).
    cell_deviations:  the standard deviation of each cell's anomalies.
    index_origin:     the mean of the scores over the base period.
    anchor:           the columns on whose average each mode is positive.
    rotation:         the rotation, if one was asked for.
    """

    kind: ClassVar[str] = "climate"
    row_noun: ClassVar[str] = "step"
    column_noun: ClassVar[str] = "cell"
    report_title: ClassVar[str] = "Empirical orthogonal functions"
    report_figures: ClassVar[tuple[str, ...]] = ()

    fields: tuple[Field, ...]
    design: Design
    season: Season | None
    step: float | None
    stamping: str
    preparation: tuple[str, ...]
    regression_array: Array
    cell_deviations: Array
    index_origin: Array
    effective_size: Array
    anchor: Array | None = None
    rotation: Array | None = None
    times: Times | None = field(default=None, metadata=BY_ROW)
    report_subject: str = field(default="", metadata=UNSAVED)

    def __post_init__(self) -> None:
        columns, count = self.model.axes.shape
        cells = sum(len(item.cells) for item in self.fields)
        by_cell = {(cells,), self.cell_deviations.shape, self.column_weights.shape}
        by_mode = {self.index_origin.shape, self.effective_size.shape}
        terms = {item.climatology.coefficients.shape[:2] for item in self.fields}
        found = by_cell, by_mode, terms, self.regression_array.shape
        if found != ({(columns,)}, {(count,)}, {self.design.shape}, (columns, count)):
            raise ValueError("the maps do not fit the components")

    @property
    def column_weights(self) -> Array:
        """What multiplied each analysed cell: √area, over the field's total deviation if there are several."""
        return np.asarray(self.model.column_weights)

    @property
    def modes(self) -> Modes:
        return Modes(self)

    @property
    def weights(self) -> Any:
        """`column_weights` on the grid."""
        return weight_map(self)

    def north(self, *, effective: bool = True) -> North:
        """Sampling errors of the variances. Without `effective` every step counts as independent, as in other tools."""
        spectrum, count = self.model.spectrum, self.n_components
        following = np.append(spectrum.shares, spectrum.following)[count] if count < spectrum.rank else 0.0
        sizes = self.effective_size if effective else np.full(count, float(self.model.n_rows))
        return North.of(self.variance, following * self.total_variance, sizes)

    def varimax(self, n_components: int | None = None) -> Modes:
        """The first modes, or all that are not null, after varimax with Kaiser's normalisation."""
        return self.rotated_by("varimax", n_components)

    def rotated_by(self, method: str, n_components: int | None = None) -> Modes:
        """The same by "varimax" or "promax". After promax, a regression map holds the other indices fixed."""
        real = int(np.count_nonzero(self.singular_values))
        count = real if n_components is None else n_components
        if not (isinstance(count, int | Integral) and 1 <= int(count) <= real):
            raise InputError(f"A rotation of {count} modes was asked for, but {real} were found. Rotate 1 to {real}.")
        rotation = rotate_loadings((self.model.axes * np.sqrt(self.variance_ratio))[:, :count], method).matrix
        signs = anchored_signs(Modes(self, rotation).columns("regression"), self.column_weights, self.anchor)
        return Modes(self, rotation * signs)

    @property
    def rotated(self) -> Modes | None:
        """The rotated modes, if the analysis was asked for them."""
        return None if self.rotation is None else Modes(self, self.rotation)

    def project(
        self,
        *inputs: Any,
        variable: Any = None,
        anomalies: bool = False,
        fill_value: float | None = None,
        memory: Size = None,
        device: str | None = None,
        scheduler: Any = None,
    ) -> EofProjection:
        """Score new fields, less the fitted climatology and trend, or as they are if they are `anomalies` already."""
        return project(self, new_steps(self, inputs, memory, variable, anomalies, fill_value), device, scheduler)

    def transform(self, Y: Any, whiten: bool = False, *, missing: str | None = None, memory: Size = None) -> Any:
        """Scores of what `project` takes, or of a matrix of the analysed cells without their seasonal cycle."""
        if not is_gridded(Y):
            return super().transform(Y, whiten, missing=missing, memory=memory)
        scores = self.project(Y, memory=memory).scores
        return whitened(scores, self.model.deviations) if whiten else scores

    def matrix_of(self, data: Any) -> Matrix:
        return new_steps(self, [data], None).matrix if is_gridded(data) else super().matrix_of(data)

    def to_dataset(self) -> Any:
        """All maps, indices and variances in one CF dataset, as in eof.nc."""
        return writers.fit_dataset(self)

    def summary(self) -> dict[str, Any]:
        summary = super().summary() | {
            "variables": [item.name for item in self.fields],
            "preparation": self.preparation,
            "north": self.north().summary(),
        }
        if (rotated := self.rotated) is not None:
            summary["rotation"] = {name: getattr(rotated, name) for name in ("method", "variance", "variance_ratio")}
        return summary

    def write(self, folder: PathLike, *, report: bool = True, parquet: bool = False) -> list[Path]:
        self._measure_rows()  # Before the copy, so that it is done once.
        # Cells are named only here, since their names would outweigh all else in the result.
        return Fit.write(replace(self, column_labels=writers.cell_labels(self)), folder, report=report, parquet=parquet)

    def save(self, path: PathLike, *, scores: bool = True) -> None:
        self._measure_rows()
        Fit.save(replace(self, column_labels=None), path, scores=scores)

    def write_formats(self, folder: Path) -> None:
        writers.write_netcdf(folder / "eof.nc", self.to_dataset())
        if self.score_array is not None:
            writers.write_indices(folder / "indices.csv", self, self.score_array, self.row_labels)

    @property
    def plot(self) -> "ClimatePlots":
        from eigenaxis.climate.results.plots import ClimatePlots

        return ClimatePlots(self)

    def color_variables(self) -> dict[str, Any]:
        return {} if self.times is None else self.times.colors

    def report_findings(self) -> list[str]:
        return [*self.preparation, str(self.north()), *([] if self.rotated is None else [f"{self.rotated!r}."])]

    def report_methods(self) -> list[str]:
        return ["North's errors allow for each index's correlation from one step to the next."]

    def report_sections(self) -> list["Section"]:
        from eigenaxis.climate.results.sections import fit_sections

        return fit_sections(self)
