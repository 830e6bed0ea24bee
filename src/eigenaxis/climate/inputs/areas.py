"""The relative area of each cell."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from eigenaxis.climate.axes.grid import Grid, in_degrees
from eigenaxis.climate.axes.places import SLACK, eastward_order, unit_vectors
from eigenaxis.climate.inputs.cf import attribute
from eigenaxis.climate.inputs.opening import Opened
from eigenaxis.climate.inputs.packing import physical_values
from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array

_REMEDY = "Name a variable of cell areas with --weights, or give --weights none to weight all cells alike."


def cell_areas(inputs: Sequence[Opened], item: Opened, name: str, grid: Grid, weights: Any) -> tuple[Array, str]:
    """Areas that broadcast against the grid, and where they came from.

    They are cos(latitude) on a regular grid, as in other tools, and otherwise 1 for a typical or the largest cell.
    """
    place = f"{item.label}: {name!r}"
    if weights is None or weights is False or (isinstance(weights, str) and weights == "none"):
        return grid.spread((), np.ones(())), ""
    if not isinstance(weights, str) and weights is not True:
        return _given(weights, grid, f"{place} has weights that"), "the given areas"
    measure = re.search(r"area:\s*(\S+)", attribute(item.dataset.variables[name], "cell_measures"))
    named = weights not in ("area", "coslat", True)
    wanted = weights if named else measure[1] if measure and weights != "coslat" else None
    for holder in (item, *inputs):
        if wanted in holder.dataset.variables:
            # xarray's open_mfdataset repeats them along time.
            steps = dict.fromkeys(set(item.dataset.variables[name].dims) - set(grid.dims), 0)
            given = holder.dataset[wanted].isel(steps, missing_dims="ignore")
            return _given(given, grid, f"{holder.label}: the areas {wanted!r}"), f"the areas {wanted!r}"
    if named:
        raise InputError(f"weights is {weights!r}. Give area, coslat, none, or the name of a variable of cell areas.")
    if grid.latitude is None:
        return _rotated(grid, place)
    if weights == "coslat":
        return _cosines(grid.degrees(grid.latitude)), "cos(latitude)"
    bounds = _bounds(item, grid, grid.latitude), _bounds(item, grid, grid.longitude)
    if grid.is_rectilinear:
        return _rectilinear(grid, *bounds)
    areas, origin = _curvilinear(grid, *bounds, place)
    return _relative(areas, f"{place} has cells whose areas"), origin


def _cosines(latitudes: Array) -> Array:
    return np.nan_to_num(np.cos(np.radians(latitudes)).clip(0))


def _relative(areas: Array, place: str) -> Array:
    areas = np.where(np.isfinite(areas), areas, 0)
    if areas.min() < 0 or not areas.any():
        raise InputError(f"{place} are negative or all zero. {_REMEDY}")
    return areas / areas.max()


def _given(areas: Any, grid: Grid, place: str) -> Array:
    if not hasattr(areas, "coords"):
        raise InputError(f"{place} are not a DataArray. Give one with the field's dimensions, or area, coslat or none.")
    areas = areas.squeeze([dim for dim, size in areas.sizes.items() if size == 1 and dim not in grid.sizes])
    try:
        labelled = [dim for dim in areas.dims if dim in areas.coords and dim in grid.coordinates]
        wanted = {dim: grid.coordinates[dim].values for dim in labelled}
        moved = {dim: values for dim, values in wanted.items() if not np.array_equal(areas[dim].values, values)}
        areas = areas.sel(moved, method="nearest", tolerance=SLACK) if moved else areas
    except (KeyError, ValueError, TypeError) as error:
        raise InputError(f"{place} lack some of the field's coordinates. Give areas on the field's grid.") from error
    if areas.dtype.kind not in "fiub" or any(grid.sizes.get(dim) != size for dim, size in areas.sizes.items()):
        raise InputError(f"{place} have the sizes {dict(areas.sizes)}. Give numbers on the field's grid, {grid.sizes}.")
    return _relative(grid.spread(areas.dims, physical_values(areas.variable, place)), place)


def _rotated(grid: Grid, place: str) -> tuple[Array, str]:
    for name, coordinate in grid.coordinates.items():
        if coordinate.attrs.get("standard_name") == "grid_latitude":
            return _cosines(grid.degrees(name)), "cos(rotated latitude)"
    raise InputError(
        f"{place} has no latitude, so its cells' areas are unknown. Give that coordinate the units degrees_north. "
        + _REMEDY
    )


def _bounds(item: Opened, grid: Grid, name: str | None) -> Array | None:
    """A coordinate's bounds in degrees, shaped to broadcast against the grid, with the vertices along a last axis."""
    if name is None or not (dims := grid.dims_of(name)):
        return None
    bounds = item.dataset.variables.get(attribute(item.dataset.variables[name], "bounds"))
    if bounds is None or bounds.dtype.kind not in "fiu":
        return None
    # xarray's open_mfdataset repeats bounds along time.
    bounds = bounds.isel({dim: 0 for dim in bounds.dims[: -len(dims) - 1] if dim not in dims})
    if bounds.ndim != len(dims) + 1 or not set(dims) < set(bounds.dims) or bounds.size > 64 * grid.size:
        return None
    values = in_degrees(physical_values(bounds.transpose(..., *dims), item.label), grid.coordinates[name].attrs)
    return np.stack([grid.spread(dims, vertex) for vertex in values], axis=-1) if len(values) > 1 else None


def _rectilinear(grid: Grid, north_bounds: Array | None, east_bounds: Array | None) -> tuple[Array, str]:
    latitudes, longitudes = grid.points
    north, east = latitudes.ravel(), longitudes.ravel()
    heights, widths = _cosines(north), np.ones(len(east))
    if (edges := _uneven_edges(north)) is not None:
        edges = edges if north_bounds is None or north_bounds.shape[-1] != 2 else north_bounds.reshape(-1, 2)
        edges = np.radians(edges.clip(-90, 90))
        heights = np.ptp(np.sin(edges), axis=1) / np.median(np.ptp(edges, axis=1))
    regular = edges is None
    order, increasing = eastward_order(east)
    if (edges := _uneven_edges(increasing)) is not None:
        widths[order] = np.ptp(edges, axis=1)
        if east_bounds is not None and east_bounds.shape[-1] == 2:
            widths = np.abs((np.diff(east_bounds.reshape(-1, 2)).ravel() + 180) % 360 - 180)
        widths /= np.median(widths)
    # A meridian that is stored twice, as 0 and as 360, counts once.
    _, meridians, copies = np.unique(np.round(east, 3) % 360, return_inverse=True, return_counts=True)
    areas = heights.reshape(latitudes.shape) * (widths / copies[meridians]).reshape(longitudes.shape)
    if not (np.isfinite(areas).all() and areas.any()):
        raise InputError(f"The bounds of {grid.latitude!r} or {grid.longitude!r} are missing or empty. {_REMEDY}")
    return areas, "cos(latitude)" if regular and edges is None else "cell area, on an uneven grid"


def _uneven_edges(centres: Array) -> Array | None:
    """Edges halfway between the centres, of shape (cells, 2), or None if the centres are evenly spaced.

    A step far longer than those on both sides of it is a part of the grid that was cut out.
    """
    distinct, position = np.unique(centres, return_inverse=True)
    steps = np.diff(distinct)
    if len(steps) < 2:
        return None
    padded = np.pad(steps, 1, mode="reflect")
    before, after = padded[:-2], padded[2:]
    hole = (steps > 2.9 * np.maximum(before, after)) & (len(steps) > 3)
    if np.ptp(steps[~hole]) <= 1e-3 * steps.min() + SLACK:
        return None
    above, below = np.where(hole, before, steps), np.where(hole, after, steps)
    edges = distinct - np.append(above[0], below) / 2, distinct + np.append(above, below[-1]) / 2
    return np.stack(edges, axis=1)[position]


def _curvilinear(grid: Grid, north_bounds: Array | None, east_bounds: Array | None, place: str) -> tuple[Array, str]:
    if north_bounds is not None and east_bounds is not None and north_bounds.shape[-1] == east_bounds.shape[-1] > 2:
        corners = unit_vectors(north_bounds, east_bounds)
        first, second, third = corners[..., :1, :], corners[..., 1:-1, :], corners[..., 2:, :]
        # A fan of spherical triangles, each by the formula of Van Oosterom and Strackee.
        volumes = np.vecdot(first, np.cross(second - first, third - first))
        halves = np.arctan2(volumes, 1 + np.vecdot(first, second + third) + np.vecdot(second, third))
        return np.abs(halves).sum(axis=-1), "cell area, from the cells' corners"
    centres = unit_vectors(*grid.points)
    axes = [axis for axis, size in enumerate(centres.shape[:-1]) if size > 1]
    if len(axes) != 2:
        raise InputError(
            f"{place} lists its cells without bounds, so their areas are unknown. {_REMEDY} "
            "For cells taken from a regular grid, give --weights coslat."
        )
    along, across = (np.gradient(centres, axis=axis) for axis in axes)
    return np.linalg.norm(np.cross(along, across), axis=-1), "cell area, from the spacing of the curvilinear grid"
