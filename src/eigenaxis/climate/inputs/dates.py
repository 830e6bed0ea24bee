"""Reading a time axis: CF units in any calendar, and the other forms that climate files use."""

import re
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from eigenaxis.climate.axes.times import EPOCH, Times, microseconds
from eigenaxis.climate.inputs.cf import Axes, attribute
from eigenaxis.climate.inputs.opening import Opened
from eigenaxis.climate.inputs.packing import physical_values
from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.extras import require

MOST_STEPS = 5 * 10**6

_CALENDAR_NAMES = {"": "standard", "gregorian": "standard", "360": "360_day", "365": "noleap", "365_day": "noleap"}
_DAYS_BEFORE = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30])
_DIGIT_UNITS = {"yyyy": 4, "year": 4, "yyyymm": 6, "yyyymmdd": 8}
_DIGIT_UNITS |= {"year as %y.%f": 4, "month as %y%m.%f": 6, "day as %y%m%d.%f": 8}  # CDO's absolute axes


class _MissingDateError(ValueError):
    pass


class UnknownTimeError(InputError):
    """The time axis is absent, or its values are not dates."""


def read_times(item: Opened, axes: Axes, field: str) -> Times:
    """The dates of a field's steps, in the stored order."""
    dataset = item.dataset
    if axes.time_dim is not None and dataset.sizes[axes.time_dim] > MOST_STEPS:
        raise InputError(f"{item.label}: {axes.time_dim!r} has over {MOST_STEPS:,} steps. Average it in time first.")
    name = axes.time_dim or axes.time
    if name is None:
        dims = ", ".join(map(str, dataset.variables[field].dims))
        raise UnknownTimeError(f"{item.label}: none of the dimensions of {field!r} ({dims}) is marked as time")
    if axes.time is None:
        raise UnknownTimeError(f"{item.label}: the time axis {name!r} has no coordinate that holds its dates")
    variable = dataset.variables[axes.time]
    units, calendar = attribute(variable, "units"), attribute(variable, "calendar").lower()
    calendar = _CALENDAR_NAMES.get(calendar, calendar)
    try:
        dates = _dates(variable, units or (axes.time if axes.time.lower() == "year" else ""), calendar).ravel()
        stamps, calendar = _stamps(dates)
    except (ValueError, TypeError, OverflowError, LookupError, AttributeError) as error:
        described = f"units {units!r} and calendar {calendar!r}" if units else "no units"
        raise UnknownTimeError(
            f"{item.label}: the time axis {axes.time!r} cannot be read as dates. It has {described}"
            + (", and some values are missing" if isinstance(error, _MissingDateError) else "")
        ) from error
    bounds = dataset.variables.get(attribute(variable, "bounds"))
    middles = None if bounds is None else _middles(bounds, variable, units, calendar, stamps)
    times = Times(name, stamps, calendar, *_calendar_parts(dates if middles is None else middles, calendar))
    if middles is None:
        return replace(times, stamping="unsure" if attribute(variable, "bounds") and (times.days == 1).all() else "")
    return replace(times, stamping="late" if (_calendar_parts(dates, calendar)[1] > times.months).all() else "")


def undated_times(item: Opened, axes: Axes) -> Times:
    """Steps that are merely counted."""
    count = 1 if axes.time_dim is None else item.dataset.sizes[axes.time_dim]
    labels = np.arange(1, count + 1) if axes.time is None else item.dataset.variables[axes.time].values.ravel()
    zeros = np.zeros(count, np.int64)
    return Times(axes.time_dim or "time", labels, None, np.arange(count, dtype=np.float64), zeros, zeros, zeros)


def _dates(variable: Any, units: str, calendar: str) -> Array:
    """datetime64 or cftime values."""
    values = np.asarray(variable.values)
    if values.dtype.kind in "fiu":
        numbers = physical_values(variable, "The time axis")
        if not (np.abs(numbers) < 1e30).all():
            raise _MissingDateError
        return _decoded(
            numbers if values.dtype.kind == "f" or "scale_factor" in variable.attrs else values, units, calendar
        )
    if values.dtype.kind == "m":
        raise TypeError("durations are not dates")
    if values.dtype.kind != "M" and not hasattr(values.flat[0], "calendar"):
        texts = np.char.replace(values.astype(str), "_", "T")  # WRF writes 2000-01-01_00:00:00.
        if not all(re.match(r"\d{4}-\d\d", text) for text in texts.flat):
            raise ValueError("not ISO dates")
        values = texts.astype("datetime64[s]")
    if values.dtype.kind == "M" and np.isnat(values).any():
        raise _MissingDateError
    return values


def _decoded(numbers: Array, units: str, calendar: str) -> Array:
    xarray, cftime = require("xarray", "climate"), require("cftime", "climate")
    if digits := _DIGIT_UNITS.get(units.lower()):
        whole = np.floor(numbers).astype(np.int64)
        fraction = numbers - whole
        if digits == 4:
            return _from_months(12 * numbers, 1, calendar)
        if digits == 6 and ((whole % 100 >= 1) & (whole % 100 <= 12)).all():
            return _from_months(12 * (whole // 100) + whole % 100 - 1 + fraction, 1, calendar)
        build = np.frompyfunc(lambda *parts: cftime.datetime(*parts, calendar=calendar), 5, 1)
        minutes = np.minimum(np.rint(1440 * fraction), 1439).astype(np.int64)
        return np.asarray(build(whole // 10**4, whole // 100 % 100, whole % 100, minutes // 60, minutes % 60))
    if match := re.match(r"(month|year)s? since (\d+)(?:-(\d+))?(?:-(\d+))?", units, re.IGNORECASE):
        origin = 12 * int(match[2]) + int(match[3] or 1) - 1
        return _from_months(
            origin + numbers * (12.0 if match[1].lower() == "year" else 1.0), int(match[4] or 1), calendar
        )
    units = re.sub(r"^\s*(\w+)\s+since\b", lambda found: f"{found[1].lower()} since", units, flags=re.IGNORECASE)
    with warnings.catch_warnings(action="ignore"):
        coded = xarray.Variable("step", numbers.ravel(), {"units": units, "calendar": calendar})
        dates = xarray.coders.CFDatetimeCoder().decode(coded).values
    if dates.dtype.kind not in "MO":
        raise ValueError("the units name no origin")
    return dates


def _from_months(months: Array, day: int, calendar: str) -> Array:
    """Dates from months since year 0, where a month is a calendar month, as those who write such units mean it."""
    cftime = require("cftime", "climate")
    whole = np.floor(months + 0.02).astype(np.int64)  # Decimal years are often rounded down.
    days = np.clip(day + np.rint(30 * (months - whole)), 1, 28).astype(np.int64)
    build = np.frompyfunc(lambda *parts: cftime.datetime(*parts, calendar=calendar), 3, 1)
    with warnings.catch_warnings(action="ignore"):
        return np.asarray(build(whole // 12, whole % 12 + 1, days))


def _stamps(dates: Array) -> tuple[Array, str]:
    if dates.dtype.kind == "M":
        return dates, "standard"
    calendar = dates[0].calendar
    return np.asarray(require("cftime", "climate").date2num(dates, EPOCH, calendar), np.int64), calendar


def _middles(bounds: Any, time: Any, units: str, calendar: str, stamps: Array) -> Array | None:
    """The middles of the bounds, unless these are unusable. Some models stamp January's mean with 1 February."""
    if bounds.size != 2 * len(stamps) or bounds.dims[:-1] != time.dims:
        return None
    try:
        edges = microseconds(_stamps(_dates(bounds, units, calendar).ravel())[0]).reshape(-1, 2)
    except (ValueError, TypeError, OverflowError, LookupError, AttributeError):
        return None
    instants, low, high = microseconds(stamps), edges.min(axis=1), edges.max(axis=1)
    middles = low + (high - low) // 2
    # Bounds that an earlier step of processing left stale no longer hold their stamps, or repeat.
    if (np.abs(instants - middles) > 0.6 * (high - low)).any() or len(np.unique(middles)) < len(middles):
        return None
    if stamps.dtype.kind == "M":
        return middles.astype("datetime64[us]")
    return require("cftime", "climate").num2date(middles, EPOCH, calendar)


def _calendar_parts(dates: Array, calendar: str) -> tuple[Array, Array, Array, Array]:
    """The vectors of `Times`. xarray's accessor would take longer over these than all of a small fit."""
    if dates.dtype.kind == "M":
        years, months, days = (dates.astype(f"datetime64[{unit}]") for unit in "YMD")
        fractions = (dates - years) / ((years + np.timedelta64(1, "Y")).astype(days.dtype) - years)
        hours = (dates - days) / np.timedelta64(1, "h")
        in_month = (days - months).astype(np.int64) + 1
        return 1970 + years.astype(np.int64) + fractions, 12 * 1970 + months.astype(np.int64), in_month, hours
    cftime = require("cftime", "climate")
    year, month, day, seconds = np.array(
        [(d.year, d.month, d.day, 3600 * d.hour + 60 * d.minute + d.second) for d in dates]
    ).T
    distinct, position = np.unique(year, return_inverse=True)
    leap = np.array([cftime.is_leap_year(int(each), calendar, dates[0].has_year_zero) for each in distinct])[position]
    before, length = _DAYS_BEFORE[month - 1] + (leap & (month > 2)), 365 + leap
    if calendar == "360_day":
        before, length = 30 * (month - 1), 360
    return year + (before + day - 1 + seconds / 86400) / length, 12 * year + month - 1, day, seconds / 3600
