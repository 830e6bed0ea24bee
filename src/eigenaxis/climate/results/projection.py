"""New fields on a fit's modes: aligned by their coordinates, less the fitted climatology."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from eigenaxis.api.projection import Projection
from eigenaxis.climate.anomalies.climatology import Climatology, Terms
from eigenaxis.climate.anomalies.field import with_columns
from eigenaxis.climate.anomalies.marks import BEYOND_DOUBT, Usual
from eigenaxis.climate.anomalies.matrix import AnomalyMatrix, Part, worth_compiling
from eigenaxis.climate.anomalies.sampling import sample
from eigenaxis.climate.axes.times import YEARLY, Times
from eigenaxis.climate.inputs.cf import field_names
from eigenaxis.climate.inputs.holding import Room
from eigenaxis.climate.inputs.opening import Opened, opened
from eigenaxis.climate.inputs.variables import check_units, gather
from eigenaxis.climate.results import writers
from eigenaxis.errors import InputError
from eigenaxis.matrices.affine import ROWS, Affine
from eigenaxis.matrices.block import Block
from eigenaxis.matrices.inputs import Size, as_matrix
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.methods.least_squares import filled_by, scores_with_gaps
from eigenaxis.model.changes import Change, recorded
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.memory import parse_size
from eigenaxis.runtime.wording import listed

if TYPE_CHECKING:
    from eigenaxis.climate.results.fit import EofFit
    from eigenaxis.report.page import Section

# The standard deviations that a cell's values span.
RANGE = 6
_ANOMALIES = "give --anomalies (anomalies=True in Python) if the values are anomalies already"


@dataclass(kw_only=True, eq=False, repr=False)
class EofProjection(Projection):
    fit: "EofFit"
    times: Times

    @property
    def indices(self) -> Any:
        """Time by mode, in the fitted indices' standard deviations."""
        return self.fit.modes.indices_of(self.scores, self.times)

    @property
    def rotated_indices(self) -> Any:
        """The same for the fit's rotated modes, or None if it has none."""
        rotated = self.fit.rotated
        if rotated is None or len(rotated) > self.scores.shape[1]:
            return None
        return rotated.indices_of(self.scores, self.times)

    def reconstruct(self, modes: Any = None, *, anomalies: bool = False) -> Any:
        """The new fields as the first `modes`, or a list of them, describe them."""
        return self.fit.modes.rebuild(self.scores, self.times, modes, anomalies)

    def write_formats(self, folder: Path) -> None:
        writers.write_netcdf(folder / "indices.nc", writers.projection_dataset(self))
        writers.write_indices(folder / "indices.csv", self.fit, self.scores, self.row_labels)

    def color_variables(self) -> dict[str, Any]:
        return self.times.colors

    def report_sections(self) -> list["Section"]:
        from eigenaxis.climate.results.sections import projection_sections

        return projection_sections(self)


@dataclass(frozen=True)
class NewSteps:
    matrix: Matrix
    times: Times
    changes: tuple[Change, ...]


def is_gridded(data: Any) -> bool:
    """Whether `data` is paths or xarray objects, and not a plain matrix."""
    first = data[0] if isinstance(data, list | tuple) and data else data
    return isinstance(first, str | os.PathLike | Mapping) or hasattr(first, "coords")


def new_steps(
    fit: "EofFit",
    inputs: Sequence[Any],
    memory: Size,
    variable: Any = None,
    anomalies: bool = False,
    fill_value: float | None = None,
) -> NewSteps:
    """New fields in the fit's columns, prepared as the fitted ones were."""
    design, settings, room = fit.design, fit.settings, Room(parse_size(memory), fields=len(fit.fields))
    timeless = anomalies or fit.step is None or (design.cycle == "mean" and design.origin is None)
    fill_value = settings["fill_value"] if fill_value is None else fill_value
    with opened(inputs[0] if len(inputs) == 1 else inputs) as sources:
        variables, cells = [], []
        for field, name in zip(fit.fields, _names(fit, sources, variable), strict=True):
            time = settings["time"] if any(settings["time"] in item.dataset.dims for item in sources) else None
            given = gather(sources, name, time, fill_value, None if timeless else f", or {_ANOMALIES}")
            check_units(given, field.attrs, "the fit")
            given, numbers = given.aligned(field.grid, "the fit")
            variables.append(given)
            cells.append(field.cells if numbers is None else numbers[field.cells])
        times = variables[0].times
        if not timeless and {times.stamping, fit.stamping} == {"late", "unsure"}:
            raise InputError(
                "Of the fitted and the new steps, one set is stamped at the ends of its months, and the other has lost "
                "the time bounds that would tell. Give both as files or Datasets, with their bounds."
            )
        # Steps that are a year apart can only be the season's means already.
        chosen = sample(variables, None, None if times.calendar is None or times.step >= YEARLY else fit.season)
        times = chosen.times
        terms = Terms.constant(len(times)) if anomalies else _terms(fit, times)
        climatologies = [Climatology.zero(f.climatology.levels) if anomalies else f.climatology for f in fit.fields]
        parts = []
        for given, numbers, climatology, (field, own) in zip(
            chosen.variables, cells, climatologies, with_columns(fit.fields), strict=True
        ):
            usual = Usual(numbers, climatology.levels * (not anomalies), RANGE * fit.cell_deviations[own])
            table = chosen.table(given, room, usual)
            parts.append(Part(table, np.arange(len(times)), numbers, terms, climatology, worth_compiling(table)))
            _check_level(given.place, parts[-1], field.climatology.levels, usual.ranges, anomalies)
    matrix = AnomalyMatrix(parts)
    matrix.row_labels = times.labels
    return NewSteps(as_matrix(matrix, memory=memory), times, chosen.changes)


def _check_level(place: str, part: Part, levels: Array, ranges: Array, anomalies: bool) -> None:
    """Refuse other units, anomalies given as whole values and the reverse, where the first step leaves no doubt."""
    values = part.table[slice(0, 1), slice(0, part.table.shape[1])][0, part.cells]
    levels = levels if anomalies else part.climatology.expected(part.terms.take(slice(0, 1)))[0]
    if not (known := np.isfinite(values + levels) & (ranges > 0)).any():
        return
    mistaken = (np.abs(values - levels * anomalies) < np.abs(levels) / 4) & (np.abs(levels) > 4 * ranges)
    mistaken |= np.abs(values - levels * (not anomalies)) > np.maximum(BEYOND_DOUBT * ranges, np.abs(levels) / 2)
    if mistaken[known].mean() > 0.9:
        remedy = "Leave out --anomalies" if anomalies else f"Convert them to the fit's units, or {_ANOMALIES}"
        raise InputError(
            f"{place} has values near {np.median(values[known]):.4g}, and the fit's climatology is near "
            f"{np.median(levels[known]):.4g}. {remedy}."
        )


def _names(fit: "EofFit", sources: Sequence[Opened], variable: Any) -> list[str]:
    """The variables that stand for the fitted ones: those asked for, those of the same names, or the only ones."""
    fitted = [field.name for field in fit.fields]
    if not variable and all(any(name in item.dataset.data_vars for item in sources) for name in fitted):
        return fitted
    names = field_names(sources, variable, None)
    if len(names) != len(fitted):
        raise InputError(
            f"The fit has the fields {listed(fitted)}, but the input gives {listed(names)}. Give one for each."
        )
    return names


def _terms(fit: "EofFit", times: Times) -> Terms:
    design, fitted, step = fit.design, fit.step, times.step
    if fitted is None and design.origin is not None:
        raise InputError(
            f"The fit's trend is over steps without dates, so it cannot be continued. Remove it, and {_ANOMALIES}."
        )
    if fitted is not None and fitted >= YEARLY > step:
        raise InputError(
            f"The fit has one step a year and knows no seasonal cycle, but the new steps are {step:.3g} days apart. "
            f"Average them as the fitted ones were, or {_ANOMALIES}."
        )
    if design.cycle != "mean" and step >= YEARLY:
        raise InputError(
            "The new steps are a year apart, so they may be means over another span than the fit's seasonal cycle has. "
            f"Give them as often as the fitted steps, or {_ANOMALIES}."
        )
    terms = design.terms(times)
    if len(uncovered := design.uncovered(terms)):
        raise InputError(
            f"The fit has no climatology for the time of year, or of day, of {times.label(uncovered[0])}. "
            f"Leave out such steps, or {_ANOMALIES}."
        )
    return terms


def project(fit: "EofFit", new: NewSteps, device: str | None, scheduler: Any) -> EofProjection:
    """Gaps are filled as the fit's were. If it had none, a step is scored by least squares on the cells it has."""
    matrix, times = new.matrix, new.times
    gaps = np.concatenate(list(matrix.map(ROWS, _count_gaps, "Checking values")))
    if not (kept := gaps < matrix.shape[1]).any():
        raise InputError("The new field is missing at every cell that the fit analysed. Check its region and its mask.")
    if not gaps.any():
        scores = fit.model.transform(as_matrix(matrix, device=device, scheduler=scheduler))
    elif fit.imputation is None:
        scores = scores_with_gaps(fit.model, matrix)
    else:
        scores = fit.model.transform(filled_by(fit.imputation, matrix))
    changes = recorded(
        *new.changes,
        Change.naming("dropped", times.labels[~kept], "steps", "no values"),
        Change.of("imputed", gaps[kept].sum(), "values", "missing, estimated from the step's other cells"),
    )
    times = times.take(kept)
    return EofProjection(fit=fit, scores=scores[kept], row_labels=times.labels, changes=changes, times=times)


def _count_gaps(block: Block, span: slice) -> Array:
    counts = np.zeros(block.length, np.intp)
    for lines, tile in block.tiles(Affine(block.dtype)):
        if (gaps := np.isnan(tile)).any():
            counts[lines] = gaps.sum(axis=1)
    return counts
