"""The cells of a variable that lie in a region, or on some levels."""

from collections.abc import Mapping, Sequence
from string import ascii_letters
from typing import Any

import numpy as np

from eigenaxis.climate.axes.grid import Grid
from eigenaxis.climate.axes.places import Place
from eigenaxis.climate.inputs.variables import Variable
from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.wording import listed

PASCALS = {"pa": 1} | dict.fromkeys(("hpa", "mb", "mbar", "millibar", "millibars"), 100)


def region_index(variable: Variable, region: Place) -> dict[str, Array]:
    """The lines of the grid that pass through a region, in their stored order."""
    grid = variable.grid
    bounded = {"latitude": region.north - region.south < 180, "longitude": region.width < 360}
    for word, needed in bounded.items():
        if needed and getattr(grid, word) is None:
            raise InputError(f"{variable.place} has no {word} to choose a region by. Leave it out of the region.")
    inside = inside_region(grid, region)
    if not inside.any():
        latitudes, longitudes = grid.points
        extent = Place(np.nanmin(latitudes), np.nanmax(latitudes), np.nanmin(longitudes), np.nanmax(longitudes))
        raise InputError(f"{variable.place} has no cell in {region}. Choose a region that overlaps its grid, {extent}.")
    return {
        dim: np.flatnonzero(inside.any(axis=tuple(other for other in range(inside.ndim) if other != axis)))
        for axis, dim in enumerate(grid.dims)
        if dim in grid.horizontal
    }


def inside_region(grid: Grid, region: Place) -> Array:
    return region.holds_latitudes(grid.degrees(grid.latitude)) & region.holds_longitudes(grid.degrees(grid.longitude))


def level_indices(variables: Sequence[Variable], level: Any) -> list[dict[str, Any]]:
    """Each variable's positions for some values along the vertical, or for a mapping or "plev=500,member=1"."""
    if level is None:
        return [{} for _ in variables]
    if isinstance(level, str) and "=" in level:
        named: dict[str, list[str]] = {}
        values: list[str] = []
        for name, _, value in (part.rpartition("=") for part in level.split(",")):
            values = named.setdefault(name.strip(), []) if name else values
            values.append(value)
        level = named
    indices = [_level_index(variable, level) for variable in variables]
    found = {dim for index in indices for dim in index}
    absent = [name for name in level if name not in found] if isinstance(level, Mapping) else []
    if absent or not found:
        dims, name = listed(variables[0].grid.dims), repr(absent[0]) if absent else "levels"
        raise InputError(
            f"{variables[0].place} has no {name} to choose from, only {dims}. Correct or leave out the level."
        )
    return indices


def _level_index(variable: Variable, level: Any) -> dict[str, Any]:
    grid = variable.grid
    others = [dim for dim in grid.dims if dim not in grid.horizontal]
    if not isinstance(level, Mapping):
        marked = [dim for dim in others if grid.is_vertical(dim)]
        if len(vertical := marked or [dim for dim in others if grid.sizes[dim] > 1] or others) > 1:
            raise InputError(
                f"{variable.place} has the dimensions {listed(vertical)}. Name one: --level {vertical[0]}={level}."
            )
        level = dict.fromkeys(vertical, level.split(",") if isinstance(level, str) else level)
    return {dim: _positions(variable, dim, np.ravel(values)) for dim, values in level.items() if dim in others}


def _in_stored_units(variable: Variable, dim: str, wanted: Array) -> Array:
    """Pressures may name their unit, and must where a bare 500 could be the 500 Pa that CMIP files also have."""
    coordinate = variable.grid.coordinates.get(dim)
    if coordinate is None or not (stored := PASCALS.get(str(coordinate.attrs.get("units")).lower())):
        return wanted
    levels = []
    for text in wanted.astype(str):
        number = text.strip().rstrip(ascii_letters)
        value, unit = float(number), PASCALS.get(text.strip().removeprefix(number).lower())
        if unit is None and stored == 1 and np.isclose(100 * value, coordinate.values, 1e-4, 0).any():
            raise InputError(
                f"{variable.place} has {dim} in Pa, so the level {text} is ambiguous. Give {value:g}hPa or {value:g}Pa."
            )
        levels.append(float(text) if unit is None else value * unit / stored)
    return np.array(levels)


def _positions(variable: Variable, dim: str, wanted: Array) -> Array:
    coordinate = variable.grid.coordinates.get(dim)
    known = np.arange(variable.grid.sizes[dim]) if coordinate is None else coordinate.values
    try:
        wanted = _in_stored_units(variable, dim, wanted)
        if known.dtype.kind in "fiu":
            matches = np.isclose(wanted.astype(float)[:, None], known, 1e-4, 0)
        else:
            matches = np.char.strip(wanted.astype(str))[:, None] == known.astype(str)
    except InputError:
        raise
    except ValueError:
        matches = np.zeros((0, 0), bool)
    if not (len(matches) and matches.any(axis=1).all()):
        raise InputError(f"{variable.place} has no {dim} {listed(wanted)}. Choose from {listed(known, 40)}.")
    return np.flatnonzero(matches.any(axis=0))
