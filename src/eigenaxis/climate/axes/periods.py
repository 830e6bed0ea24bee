"""Periods and seasons, as users write them."""

import re
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from eigenaxis.climate.axes.times import MONTHLY, YEARLY, Times
from eigenaxis.errors import InputError
from eigenaxis.model.changes import Change, recorded
from eigenaxis.runtime.arrays import Array

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_INITIALS = "".join(month[0] for month in MONTHS)


def in_period(times: Times, period: Any, option: str) -> Array:
    """Marks the steps in "1981:2010", "1981-2010", ("1981-03", None) or a slice. Both ends are included."""
    if isinstance(period, slice):
        ends = [period.start, period.stop]
    elif isinstance(period, str | Integral):
        ends = re.split(r"\s*[:,/–]\s*|\s+|(?<=^\d{4})-(?=\d{4}$)", str(period).strip())
        ends = 2 * ends if len(ends) == 1 else ends
    else:
        ends = list(period) if isinstance(period, list | tuple) else []
    pattern = r"(\d{1,6})(?:-(0?[1-9]|1[0-2])(?:-(0?[1-9]|[12]\d|3[01])(?:[T ].*)?)?)?"
    matches = [re.fullmatch(pattern, str(end)) for end in ends]
    if len(ends) != 2 or not all(match or end in (None, "") for match, end in zip(matches, ends, strict=True)):
        raise InputError(f"{option} is {period!r}. Give a start and an end, such as 1981:2010 or 1981-03:2010-02.")
    days, inside = 32 * times.months + times.days, np.ones(len(times), bool)
    for match, month, day, test in zip(matches, (1, 12), (1, 31), (np.greater_equal, np.less_equal), strict=True):
        if match:
            inside &= test(days, 32 * (12 * int(match[1]) + int(match[2] or month) - 1) + int(match[3] or day))
    if not inside.any():
        raise InputError(
            f"{option} is {period!r}, but the steps run from {times.label(0)} to {times.label(-1)}. "
            "Give a period within these, with its start first."
        )
    return inside


def season_months(season: Any) -> tuple[int, ...]:
    """Months from 1 to 12 in the season's order, for "DJF", "Jan", "Dec-Mar", "12,1,2" or numbers."""
    words = list(map(str, season)) if isinstance(season, list | tuple | range | np.ndarray) else None
    text = str(season).strip().upper()
    if words is None and 2 <= len(text) <= 12 and (start := (2 * _INITIALS).find(text)) >= 0:
        return tuple((start + i) % 12 + 1 for i in range(len(text)))
    words = re.split(r"\s*[,:-]\s*|\s+", text) if words is None else words
    names = {name.upper(): number for number, name in enumerate(MONTHS, 1)} | {f"{n:02}": n for n in range(1, 13)}
    months = [names.get(word.upper()[:3].zfill(2), 0) for word in words]
    if not months or 0 in months or len(set(months)) < len(months):
        raise InputError(f"season is {season!r}. Give the months' initials, such as DJF, or Jan, Nov-Mar or 12,1,2.")
    if isinstance(season, str) and len(months) == 2 and re.search("[:-]", text):
        return tuple((months[0] - 1 + i) % 12 + 1 for i in range((months[1] - months[0]) % 12 + 1))
    # However they are listed, the season starts after the longest run of months that it leaves out.
    first = max(months, key=lambda month: min(((month - other) % 12 for other in months if other != month), default=0))
    return tuple(sorted(months, key=lambda month: (month - first) % 12))


@dataclass(frozen=True)
class Season:
    """Months from 1 to 12, and whether each year's steps in them are averaged."""

    months: tuple[int, ...]
    averaged: bool

    def __str__(self) -> str:
        months = self.months
        if len(months) > 1 and (months[-1] - months[0]) % 12 + 1 == len(months):
            return "".join(_INITIALS[month - 1] for month in months)
        return "+".join(MONTHS[month - 1] for month in months)


def in_season(times: Times, season: Season) -> tuple[Array, Array | None, tuple[Change, ...]]:
    """The steps to read, where each season starts among them if they are averaged, and what was dropped.

    December belongs with the January that follows it. Only whole seasons are averaged.
    """
    months, step = season.months, times.step
    steps = np.flatnonzero(np.isin(times.months % 12 + 1, months))
    if not len(steps):
        raise InputError(f"No step from {times.label(0)} to {times.label(-1)} lies in {season}. Choose another season.")
    if step >= YEARLY and len(months) > 1:
        raise InputError(f"The steps are a year apart, so {season} cannot be taken from them. Leave out the season.")
    if not season.averaged:
        return steps, None, ()
    _, starts, counts = np.unique((times.months[steps] - months[0] + 1) // 12, return_index=True, return_counts=True)
    expected = len(months) * 365.25 / 12 / (30.0 if np.isnan(step) else step)
    whole = counts >= (round(len(months) / max(1, round(step / 30))) if step >= MONTHLY else 0.9 * expected - 0.5)
    if not whole.any():
        raise InputError(f"The steps from {times.label(0)} to {times.label(-1)} hold no whole {season}. Give more.")
    partial = [f"from {times.label(steps[start])}" for start in starts[~whole]]
    changes = recorded(Change.naming("dropped", partial, "seasons", "incomplete"))
    return steps[np.repeat(whole, counts)], np.cumsum(counts[whole]) - counts[whole], changes
