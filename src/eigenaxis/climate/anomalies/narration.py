"""What was done to the values, in sentences."""

from typing import Any

import numpy as np

from eigenaxis.climate.anomalies.field import Field
from eigenaxis.climate.anomalies.preparation import Prepared
from eigenaxis.climate.axes.periods import Season
from eigenaxis.climate.axes.times import YEARLY, Times


def narrate(prepared: Prepared, season: Season | None, settings: dict[str, Any]) -> tuple[str, ...]:
    times, fields = prepared.times, prepared.fields
    rows = "steps" if season is None else f"{season} means" if season.averaged else f"steps in {season}"
    calendar = "" if times.calendar in (None, "standard", "proleptic_gregorian") else f" ({times.calendar} calendar)"
    region = f" in {settings['region']}" if settings["region"] else ""
    sentences = [
        f"Analysed {' and '.join(map(_described, fields))}{region}: {len(times):,} {rows} {_span(times)}{calendar}."
    ]
    for field in fields:
        if layers := [dim for dim in field.grid.dims if field.grid.horizontal and dim not in field.grid.horizontal]:
            counts = " and ".join(f"{field.grid.sizes[dim]} values of {dim}" for dim in layers)
            sentences.append(f"The {counts} of {field.name} are analysed together and count alike; --level selects.")
    sentences.append(_removed(prepared))
    if settings["scale"]:
        sentences.append("Scaled each cell to unit variance.")
    origins = [origin for origin in dict.fromkeys(settings["weights"]) if origin != "none"]
    sentences.append(
        f"Weighted by the square root of {' or '.join(origins)}." if origins else "Weighted all cells alike."
    )
    if len(fields) > 1:
        sentences.append("Gave each field the same total variance.")
    if settings["sign"]:
        sentences.append(f"Made each mode positive at {settings['sign']}.")
    return tuple(sentences)


def _described(field: Field) -> str:
    units = f" ({field.attrs['units']})" if "units" in field.attrs else ""
    return f"{field.name}{units} on {' x '.join(map(str, field.grid.shape))} cells"


def _span(times: Times) -> str:
    return f"from {times.label(0)} to {times.label(-1)}"


def _removed(prepared: Prepared) -> str:
    times, design = prepared.times, prepared.design
    base = "" if prepared.base.all() else f", {_span(times.take(prepared.base))}"
    trend = "" if design.origin is None else " and a linear trend"
    if design.cycle == "mean":
        reason = "steps a year apart have no seasonal cycle" if times.step >= YEARLY else "any seasonal cycle is kept"
        return f"Removed {design}{base}{trend}; {reason}."
    short = " In under two years, slow anomalies go with it." if np.ptp(times.years) < 1.9 else ""
    return f"Removed the seasonal cycle ({design}{base}){trend}.{short}"
