"""From the chosen values to the anomaly matrix and its weights, with a record of what was done."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from eigenaxis.climate.anomalies.climatology import Design, Fitter
from eigenaxis.climate.anomalies.field import Field
from eigenaxis.climate.anomalies.marks import refuse_marks
from eigenaxis.climate.anomalies.matrix import AnomalyMatrix, Part, worth_compiling
from eigenaxis.climate.anomalies.sampling import Sample
from eigenaxis.climate.anomalies.survey import Survey, survey
from eigenaxis.climate.axes.periods import in_period
from eigenaxis.climate.axes.times import Times
from eigenaxis.climate.inputs.holding import Room, Table
from eigenaxis.climate.inputs.variables import Variable
from eigenaxis.errors import InputError
from eigenaxis.matrices.moments import Moments
from eigenaxis.model.changes import Change, recorded
from eigenaxis.runtime.arrays import Array


@dataclass(frozen=True)
class Recipe:
    """The user's choices about what is removed, and the share of its steps that a kept cell may lack."""

    seasonal: bool
    detrend: bool
    base: Any
    scale: bool
    max_missing: float


@dataclass(frozen=True)
class Extent:
    """For each cell of a variable's grid: whether it lies in the region, and its relative area."""

    inside: Array
    areas: Array


@dataclass(frozen=True)
class Prepared:
    """`base` marks the rows of the base period. `norms` are those of the columns' anomalies, gaps left out."""

    matrix: AnomalyMatrix
    weights: Array
    norms: Array
    gaps: int
    fields: tuple[Field, ...]
    design: Design
    times: Times
    base: Array
    changes: tuple[Change, ...]


def prepare(sample: Sample, extents: Sequence[Extent], recipe: Recipe, room: Room) -> Prepared:
    every, changes = sample.times, sample.changes
    steps = np.arange(len(every))
    fitter, base = _fitter(every, recipe)
    tables = [sample.table(variable, room) for variable in sample.variables]
    variables = [replace(variable, times=every) for variable in sample.variables]
    while True:
        least = max(2, math.ceil(len(steps) * (1 - recipe.max_missing) - 1e-9))
        surveys = [survey(t, steps, fitter, e.inside, least, room) for t, e in zip(tables, extents, strict=True)]
        if not (empty := np.any(list(map(_empty_steps, variables, tables, surveys)), axis=0)).any():
            break
        steps = steps[~empty]
        fitter, base = _fitter(every.take(steps), recipe)
    changes += recorded(Change.naming("dropped", np.delete(every.labels, steps), "steps", "no values"))
    weights = []
    for variable, found, extent in zip(variables, surveys, extents, strict=True):
        weights.append(_weights(variable, found, extent, recipe, len(steps), balanced=len(variables) > 1))
        changes += _changes(found, extent, recipe, f" in {variable.name}" if len(variables) > 1 else "")
    fields = [Field(v.name, v.attrs, v.grid, s.cells, s.climatology) for v, s in zip(variables, surveys, strict=True)]
    norms, gaps = np.concatenate([found.norms for found in surveys]), sum(int(found.gaps.sum()) for found in surveys)
    matrix = _matrix(tables, steps, fitter, surveys, None if gaps else norms)
    times = every.take(steps)
    return Prepared(matrix, np.concatenate(weights), norms, gaps, tuple(fields), fitter.design, times, base, changes)


def _empty_steps(variable: Variable, table: Table, found: Survey) -> Array:
    """Marks the steps that have no value at all, or else those with none in the cells that were kept."""
    anywhere, kept = found.by_step
    if not anywhere.any():
        raise InputError(
            f"{variable.place} has only missing values here. Check the region, its fill value and its valid range."
        )
    refuse_marks(variable, table, found.cells, found.ends)
    return kept == 0 if anywhere.all() and kept.any() else anywhere == 0


def _fitter(times: Times, recipe: Recipe) -> tuple[Fitter, Array]:
    if len(times) < 2 + recipe.detrend:
        raise InputError(f"Too few steps are left for EOFs: {len(times)}. Give more files, or a longer period.")
    base = np.ones(len(times), bool) if recipe.base is None else in_period(times, recipe.base, "base")
    design = Design.of(times, base, seasonal=recipe.seasonal, detrend=recipe.detrend)
    terms = design.terms(times)
    if len(uncovered := design.uncovered(terms)):
        raise InputError(
            f"The base period does not cover the time of year of {times.label(uncovered[0])}. Give whole years."
        )
    if design.cycle != "mean" and 2 * (np.bincount(terms.groups)[terms.groups] <= design.shape[1]).sum() > len(times):
        raise InputError(
            f"The {len(times)} steps from {times.label(0)} to {times.label(-1)} are too few to tell the seasonal cycle "
            "from the anomalies. Give two years or more, or give --keep-seasonal (keep_seasonal=True in Python)."
        )
    return Fitter(design, terms, base), base


def _weights(variable: Variable, found: Survey, extent: Extent, recipe: Recipe, steps: int, balanced: bool) -> Array:
    """√area, or zero for a cell that does not vary. `balanced` gives the field a total variance of 1."""
    if not len(found.cells):
        raise InputError(
            f"{variable.place} has no cell with values at {1 - recipe.max_missing:.0%} of the steps. "
            "Choose a period with fewer gaps, or raise --max-missing."
        )
    weights = np.sqrt(extent.areas[found.cells]) * (found.norms > 0)
    if not weights.any():
        raise InputError(
            f"{variable.place} has no anomalies: nothing varies once the mean or the seasonal cycle is removed. "
            "Check the variable."
        )
    if not balanced:
        return weights
    deviations = 1.0 if recipe.scale else found.norms / np.sqrt(np.maximum(steps - found.gaps - 1, 1))
    return weights / np.hypot.reduce(weights * deviations)


def _changes(found: Survey, extent: Extent, recipe: Recipe, where: str) -> tuple[Change, ...]:
    never = (extent.inside & (found.by_cell == 0)).sum()
    seldom = extent.inside.sum() - never - len(found.cells)
    return recorded(
        Change.of("masked", never, "cells", f"always missing{where}"),
        Change.of("masked", seldom, "cells", f"missing at over {recipe.max_missing:.0%} of the steps{where}"),
        Change.of("ignored", (found.norms == 0).sum(), "cells", f"no anomalies{where}"),
    )


def _matrix(
    tables: Sequence[Table], steps: Array, fitter: Fitter, surveys: Sequence[Survey], norms: Array | None
) -> AnomalyMatrix:
    parts = [
        Part(table, steps, s.cells, fitter.terms, s.climatology, worth_compiling(table))
        for table, s in zip(tables, surveys, strict=True)
    ]
    if norms is None or not 1e-100 < norms[norms > 0].min() <= norms.max() < 1e100:
        return AnomalyMatrix(parts)
    levels, means = np.hstack([(found.levels, found.means) for found in surveys])
    return AnomalyMatrix(parts, Moments(len(steps), levels, means, norms**2))
