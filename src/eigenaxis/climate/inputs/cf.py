"""Finding the field, and its time, latitude and longitude, from CF metadata or else from usual names."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from eigenaxis.climate.inputs.opening import Opened
from eigenaxis.errors import InputError
from eigenaxis.runtime.wording import listed

_TIME_NAMES = re.compile(r"t|x?times?\d*|time_\w+|\w+_time|date|datetime|year|month|day", re.IGNORECASE)
_TIME_PARTS = re.compile(r"(time|year|season|month|day|dayofyear|hour)s?", re.IGNORECASE)
_HELPER_ATTRIBUTES = ("bounds", "climatology", "ancillary_variables", "cell_measures", "grid_mapping", "coordinates")


@dataclass(frozen=True)
class Axes:
    """Names in a dataset. `time_dim` is None for a single map, and `time` where no variable holds the dates."""

    time_dim: str | None
    time: str | None
    latitude: str | None
    longitude: str | None


def attribute(variable: Any, name: str) -> str:
    """A text attribute, which xarray may have moved into the encoding."""
    return str(variable.attrs.get(name, variable.encoding.get(name)) or "").strip()


def field_names(inputs: Sequence[Opened], wanted: str | Sequence[str] | None, time: str | None) -> list[str]:
    """The variables to analyse: those asked for, else the arrays that were given, else the only one that fits."""
    fitting = [name for item in inputs for name in ([item.chosen] if item.chosen else _candidates(item.dataset, time))]
    fitting = list(dict.fromkeys(fitting))
    known = list(dict.fromkeys(str(name) for item in inputs for name in item.dataset.data_vars))
    label = inputs[0].label + (" and the other inputs" if len(inputs) > 1 else "")
    if wanted:
        names = [wanted] if isinstance(wanted, str) else list(wanted)
        names = [part.strip() for name in names for part in ([name] if name in known else str(name).split(","))]
        if absent := [name for name in names if name not in known]:
            raise InputError(
                f"{label}: there is no variable {absent[0]!r}. Choose from {listed(fitting or known, 30)}."
            )
        return list(dict.fromkeys(names))
    if not fitting:
        raise InputError(
            f"{label}: no variable holds numbers along both time and space. The variables are "
            f"{listed(known, 30) or 'none'}. Give a file with a gridded field."
        )
    if len(fitting) > 1 and not all(item.chosen for item in inputs):
        raise InputError(
            f"{label}: several variables fit: {listed(fitting, 30)}. "
            "Choose one with --variable (variable= in Python), or several to combine them."
        )
    return fitting


def _candidates(dataset: Any, time: str | None) -> list[str]:
    """The variables that look most like a field in time and space."""
    naming = [attribute(variable, name) for variable in dataset.variables.values() for name in _HELPER_ATTRIBUTES]
    helpers = set(" ".join(naming).split())
    ranks = {}
    for name, variable in dataset.data_vars.variables.items():
        if variable.dtype.kind not in "fiub" or name in helpers or re.search(r"(^|_)(bnds|bounds)($|_)", str(name)):
            continue
        axes = _axes(dataset, name, time)
        if name not in (axes.time, axes.latitude, axes.longitude) and variable.ndim > 1:
            spatial = [dataset.variables[axis].ndim > 0 for axis in (axes.latitude, axes.longitude) if axis]
            ranks[str(name)] = (axes.time_dim is not None, sum(spatial), "flag_meanings" not in variable.attrs)
    return [name for name, rank in ranks.items() if rank == max(ranks.values())]


def find_axes(item: Opened, name: str, time: str | None) -> Axes:
    """The axes of the variable `name`. `time` is the user's name for the time axis."""
    dataset = item.dataset
    variable = dataset.variables[name]
    if variable.dtype.kind not in "fiub":
        raise InputError(f"{item.label}: {name!r} holds {variable.dtype}, not real numbers. Choose another variable.")
    if len(set(variable.dims)) < variable.ndim:
        raise InputError(f"{item.label}: {name!r} uses one dimension twice. Choose another variable.")
    axes = _axes(dataset, name, time)
    if time is not None and time not in (axes.time, axes.time_dim):
        raise InputError(f"{item.label}: {name!r} has no axis {time!r}. Its dimensions are {listed(variable.dims)}.")
    parts = [dim for dim, size in variable.sizes.items() if size > 1 and _TIME_PARTS.fullmatch(str(dim))]
    if time is None and len(parts) > 1:
        raise InputError(
            f"{item.label}: time runs along several dimensions of {name!r}: {listed(parts)}. Stack them into one axis "
            f"of dates, or give --time {axes.time_dim} to analyse the others together, as levels are."
        )
    return axes


def _axes(dataset: Any, name: Any, time: str | None) -> Axes:
    variable = dataset.variables[name]
    named = attribute(variable, "coordinates").split()

    def best(evidence: Callable[[str, Any], int]) -> str | None:
        ranks = {
            key: (other.ndim > 0, strength, key in named or key in variable.dims, key in variable.dims)
            for key, other in dataset.variables.items()
            if key != name and set(other.dims) <= set(variable.dims) and (strength := evidence(str(key), other))
        }
        return max(ranks, key=ranks.__getitem__, default=None)

    def time_evidence(key: str, other: Any) -> int:
        if other.ndim > 1 or (time is not None and time != key and other.dims != (time,)):
            return 0
        return 9 if time == key and key not in variable.dims else _time_evidence(key, other) + (time == key)

    dates = best(time_evidence)
    dims = () if dates is None else dataset.variables[dates].dims
    if not dims:
        dims = [dim for dim in variable.dims if (dim == time if time else _TIME_NAMES.fullmatch(str(dim)))]
        dates = None if dims else dates
    latitude = best(lambda key, other: _angle_evidence(key, other, "latitude", "n"))
    longitude = best(lambda key, other: _angle_evidence(key, other, "longitude", "e"))
    return Axes(dims[0] if dims else None, dates, latitude, longitude)


def _time_evidence(name: str, variable: Any) -> int:
    dated = variable.dtype.kind == "M" or " since " in attribute(variable, "units").lower()
    if variable.dtype.kind == "O" and variable.ndim <= 1 and variable.size:
        dated = hasattr(variable.values.flat[0], "year")
    marked = attribute(variable, "axis") == "T" or attribute(variable, "standard_name") == "time"
    return 4 * dated + 2 * marked + (bool(_TIME_NAMES.fullmatch(name)) and variable.dtype.kind != "m")


def _angle_evidence(name: str, variable: Any, angle: str, direction: str) -> int:
    if variable.dtype.kind not in "fiu":
        return 0
    units, standard = attribute(variable, "units").lower(), attribute(variable, "standard_name")
    if standard == f"grid_{angle}":
        return 0
    if standard == angle or re.fullmatch(rf"degrees?[_ ]?{direction}(orth|ast)?", units):
        return 2
    spelled = re.fullmatch(rf"(nav_|[xtc])?({angle}|{angle[:3]}[gs]?)(_?\d)?", name, re.IGNORECASE)
    marked = attribute(variable, "axis") == {"n": "Y", "e": "X"}[direction] and units.startswith("deg")
    return int(bool(spelled) or marked or attribute(variable, "long_name").lower() == angle)
