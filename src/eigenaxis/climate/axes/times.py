"""A time axis in any CF calendar."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.extras import require

EPOCH = "microseconds since 1970-01-01"
# Steps of at least so many days count as yearly, and as monthly.
YEARLY, MONTHLY = 300.0, 25.0


@dataclass(frozen=True)
class Times:
    """The steps of a field. `years` to `hours` describe the middle of each step's bounds, where it has any.

    stamps:   datetime64, or microseconds since 1970 in `calendar`.
    calendar: None if the steps are not dates. Then `stamps` are labels, and `years` merely count the steps.
    years:    the year with its fraction.
    months:   12·year + month − 1.
    days:     the day of the month.
    hours:    the time of day.
    stamping: "late" if the bounds put steps in the month before their stamps, "unsure" if lost bounds might have.
    """

    name: str
    stamps: Array
    calendar: str | None
    years: Array
    months: Array
    days: Array
    hours: Array
    stamping: str = ""

    def __len__(self) -> int:
        return len(self.stamps)

    def take(self, index: Array | slice) -> Self:
        return replace(self, **{name: getattr(self, name)[index] for name in _VECTORS})

    @property
    def step(self) -> float:
        """The usual days from one step to the next, or NaN. A low quantile sees past the gaps between seasons."""
        if self.calendar is None or len(self) < 2:
            return np.nan
        return float(np.quantile(np.abs(np.diff(self.years)), 0.25, method="lower")) * 365.25

    @property
    def coordinate(self) -> Array:
        """The stamps as xarray holds them."""
        if self.calendar is None or self.stamps.dtype.kind == "M":
            return self.stamps
        return require("cftime", "climate").num2date(self.stamps, EPOCH, self.calendar)

    @property
    def labels(self) -> Array:
        """ISO dates, with the time of day where dates alone would repeat."""
        if self.calendar is None:
            return self.stamps
        dates, timed = self.coordinate, self.step < 0.9
        if dates.dtype.kind == "M":
            return np.datetime_as_string(dates, "s" if timed else "D")
        return np.array([date.isoformat() if timed else date.isoformat().partition("T")[0] for date in dates])

    @property
    def colors(self) -> dict[str, Array]:
        """What a report can colour the steps by."""
        return {} if self.calendar is None else {"year": self.years, "month": self.months % 12 + 1}

    def label(self, step: int) -> str:
        return str(self.take(np.array([step])).labels[0])


_VECTORS = ("stamps", "years", "months", "days", "hours")


def joined(parts: Sequence[Times], labels: Sequence[str]) -> Times:
    """The steps of several inputs, one after the other."""
    first = parts[0]
    real = ("standard", "proleptic_gregorian")
    for part, label in zip(parts, labels, strict=True):
        if part.calendar != first.calendar and not (part.calendar in real and first.calendar in real):
            raise InputError(
                f"{label} has the calendar {part.calendar}, but {labels[0]} has {first.calendar}. "
                "Convert one of them, for example with xarray's convert_calendar."
            )
    spacings = sorted((part.step, label) for part, label in zip(parts, labels, strict=True) if len(part) > 3)
    if first.calendar and spacings and spacings[-1][0] > 1.5 * spacings[0][0]:
        both = ", but ".join(f"{label} has steps {step:.3g} days apart" for step, label in (spacings[0], spacings[-1]))
        raise InputError(f"{both}. Leave out one kind, or resample them alike.")
    if first.calendar and len({part.stamps.dtype.kind for part in parts}) > 1:
        parts = [replace(part, stamps=microseconds(part.stamps)) for part in parts]
    vectors: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _VECTORS}
    times = replace(first, **vectors)
    return times if first.calendar else replace(times, years=np.arange(len(times), dtype=np.float64))


def settle_months(times: Times) -> Times:
    """Give sorted monthly steps a month each, where even steps of 30.44 days stray across a month's start."""
    if not MONTHLY <= times.step < 32 or np.diff(times.months).all():
        return times
    return replace(times, months=times.months + (times.days > 15)) if np.median(abs(times.days - 16)) > 10 else times


def microseconds(stamps: Array) -> Array:
    return stamps.astype("datetime64[us]").astype(np.int64) if stamps.dtype.kind == "M" else stamps
