"""Reading a variable's grid."""

from typing import Any

import numpy as np

from eigenaxis.climate.axes.grid import Coordinate, Grid
from eigenaxis.climate.axes.places import SLACK
from eigenaxis.climate.inputs.cf import Axes, attribute
from eigenaxis.climate.inputs.opening import Opened
from eigenaxis.climate.inputs.packing import physical_values
from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array

_PACKING_ATTRIBUTES = {"scale_factor", "add_offset", "_FillValue", "missing_value"}
_STORAGE_ATTRIBUTES = _PACKING_ATTRIBUTES | {"bounds", "actual_range", "formula_terms"}
# Coordinates of these names, which an earlier analysis may have left, would clash with the results.
_RESULT_NAMES = ("mode", "weights", "variance", "indices")


def read_grid(item: Opened, name: str, axes: Axes) -> Grid:
    dataset = item.dataset
    variable = dataset.variables[name]
    sizes = {str(dim): size for dim, size in variable.sizes.items() if dim != axes.time_dim}
    if "mode" in sizes:
        raise InputError(f"{item.label}: {name!r} has a dimension 'mode', as the results will. Rename it.")
    wanted = [*dataset.coords, axes.latitude, axes.longitude, attribute(variable, "grid_mapping")]
    coordinates = {}
    for key in dict.fromkeys(wanted):
        if key not in dataset.variables or key in (axes.time, *_RESULT_NAMES):
            continue
        other = dataset.variables[key]
        if key in (axes.latitude, axes.longitude) and axes.time_dim in other.dims:
            other = _fixed(other, axes.time_dim, f"{item.label}: {key!r}")
        if set(other.dims) <= set(sizes) and (values := _plain_values(other, f"{item.label}: {key!r}")) is not None:
            coordinates[str(key)] = Coordinate(tuple(map(str, other.dims)), values, _plain_attributes(other.attrs))
    grid = Grid(sizes, coordinates, axes.latitude, axes.longitude)
    latitudes, longitudes = grid.points
    if (np.abs(latitudes) > 90 + SLACK).any():
        raise InputError(
            f"{item.label}: the latitude {grid.latitude!r} reaches {np.nanmax(np.abs(latitudes)):g}. "
            "Correct it to degrees from -90 to 90."
        )
    if grid.is_rectilinear and not (np.isfinite(latitudes).all() and np.isfinite(longitudes).all()):
        raise InputError(f"{item.label}: {grid.latitude!r} or {grid.longitude!r} has missing values. Correct them.")
    return grid


def _fixed(variable: Any, time_dim: Any, place: str) -> Any:
    """A latitude or longitude that is repeated at each step, as WRF writes them."""
    first = variable.isel({time_dim: 0})
    if not first.equals(variable.isel({time_dim: -1})):
        raise InputError(f"{place} changes with time. Put the field on a fixed grid first.")
    return first


def _plain_values(variable: Any, place: str) -> Array | None:
    """A coordinate's values, if a model file can hold them."""
    values = np.asarray(variable.values)
    if values.dtype.kind in "fiu" and _PACKING_ATTRIBUTES & set(variable.attrs):
        unpacked = physical_values(variable, place)
        return values if np.array_equal(values, unpacked) else unpacked
    if values.dtype.kind in "OT":
        return np.array(values.tolist(), str) if all(isinstance(value, str) for value in values.flat) else None
    return values


def _plain_attributes(attrs: dict[Any, Any]) -> dict[str, Any]:
    plain = (str, int, float, np.number, np.ndarray)
    kept = {str(name): np.asarray(value) for name, value in attrs.items() if isinstance(value, plain)}
    return {
        name: value.tolist()
        for name, value in kept.items()
        if value.dtype.kind in "fiuU" and name not in _STORAGE_ATTRIBUTES and not name.startswith("_")
    }
