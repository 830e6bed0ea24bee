"""The rows of the analysis: the steps that all fields share, in a period and a season."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from eigenaxis.climate.anomalies.marks import Usual, scan_for_marks
from eigenaxis.climate.axes.periods import Season, in_period, in_season
from eigenaxis.climate.axes.times import MONTHLY, YEARLY, Times
from eigenaxis.climate.inputs.holding import Room, Table, held, season_means
from eigenaxis.climate.inputs.variables import Variable
from eigenaxis.errors import InputError
from eigenaxis.model.changes import Change
from eigenaxis.runtime.arrays import Array


@dataclass(frozen=True)
class Sample:
    """The variables at the chosen steps. Where runs of these are averaged, `starts` are their first steps."""

    variables: list[Variable]
    starts: Array | None
    changes: tuple[Change, ...]

    @property
    def times(self) -> Times:
        """One step for each row. A season's mean is dated by its middle step."""
        times = self.variables[0].times
        return times if self.starts is None else times.take((self.starts + np.append(self.starts[1:], len(times))) // 2)

    def table(self, variable: Variable, room: Room, usual: Usual | None = None) -> Table:
        """`usual` is what a fit found, where these steps are new to it."""
        table = held(variable.reader(), room)
        # A fit's survey looks for marks too, but in a season's mean they can no longer be told.
        if usual is not None or self.starts is not None:
            scan_for_marks(variable, table, room, usual)
        return table if self.starts is None else season_means(table, self.starts, variable.times.months % 12, room)


def sample(variables: Sequence[Variable], period: Any, season: Season | None) -> Sample:
    chosen, changes = _at_shared_steps(variables)
    if period is not None:
        steps = np.flatnonzero(in_period(chosen[0].times, period, "period"))
        chosen = [variable.take_steps(steps) for variable in chosen]
    if season is None:
        return Sample(chosen, None, changes)
    steps, starts, partial = in_season(chosen[0].times, season)
    return Sample([variable.take_steps(steps) for variable in chosen], starts, changes + partial)


def _at_shared_steps(variables: Sequence[Variable]) -> tuple[list[Variable], tuple[Change, ...]]:
    """Fields are matched by year, month or day, as data sets stamp the same mean differently."""
    if len(variables) == 1:
        return list(variables), ()
    steps = np.array([variable.times.step for variable in variables])
    keys = [_keys(variable.times, float(np.fmin.reduce(steps))) for variable in variables]
    shared = reduce(np.intersect1d, keys)
    undated = any(variable.times.calendar is None for variable in variables)
    uneven = np.fmax.reduce(steps) > 1.2 * np.fmin.reduce(steps) or (undated and len(set(map(len, keys))) > 1)
    if uneven or not len(shared) or any(len(np.unique(key)) < len(key) for key in keys):
        spans = (f"{v.name!r} has {len(v.times):,} from {v.times.label(0)} to {v.times.label(-1)}" for v in variables)
        raise InputError(f"The fields' steps do not match: {'; '.join(spans)}. Resample them to the same times.")
    kept = [np.isin(key, shared) for key in keys]
    changes = tuple(
        Change.naming("dropped", v.times.labels[~keep], "steps", f"of {v.name}, as another field lacks them")
        for v, keep in zip(variables, kept, strict=True)
        if not keep.all()
    )
    return [variable.take_steps(np.flatnonzero(keep)) for variable, keep in zip(variables, kept, strict=True)], changes


def _keys(times: Times, step: float) -> Array:
    if times.calendar is None:
        return times.years
    if not step < MONTHLY:
        return times.months // 12 if step >= YEARLY else times.months
    days = 32 * times.months + times.days
    return days if step > 0.9 else 1440 * days + np.rint(60 * times.hours)
