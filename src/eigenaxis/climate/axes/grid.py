"""The grid of a field: all its dimensions but time, with their coordinates."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.extras import require


@dataclass(frozen=True)
class Coordinate:
    dims: tuple[str, ...]
    values: Array
    attrs: dict[str, Any]

    def take(self, index: dict[str, Any]) -> Self:
        """Some positions along each dimension in `index`. A single position removes its dimension."""
        values = self.values
        for axis, dim in reversed(list(enumerate(self.dims))):
            if dim in index:
                values = np.asarray(np.take(values, index[dim], axis))
        return replace(self, dims=tuple(dim for dim in self.dims if np.ndim(index.get(dim, ()))), values=values)


@dataclass(frozen=True)
class Grid:
    """Cells are numbered in C order over `sizes`. `latitude` and `longitude` name coordinates."""

    sizes: dict[str, int]
    coordinates: dict[str, Coordinate]
    latitude: str | None
    longitude: str | None

    @property
    def dims(self) -> tuple[str, ...]:
        return tuple(self.sizes)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.sizes.values())

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def dims_of(self, name: str | None) -> tuple[str, ...]:
        return () if name is None else self.coordinates[name].dims

    @property
    def horizontal(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.dims_of(self.latitude) + self.dims_of(self.longitude)))

    @property
    def is_rectilinear(self) -> bool:
        """Whether latitude and longitude each have at most one dimension, and not the same one."""
        counts = len(self.dims_of(self.latitude)), len(self.dims_of(self.longitude))
        return max(counts) <= 1 and sum(counts) == len(self.horizontal)

    def is_vertical(self, name: str) -> bool:
        attrs = self.coordinates[name].attrs if name in self.coordinates else {}
        marked = attrs.get("axis") == "Z" or "positive" in attrs or attrs.get("units") in ("Pa", "hPa", "millibars")
        return marked or bool(re.search("lev|pressure|depth|isobaric", name, re.IGNORECASE))

    def spread(self, dims: tuple[str, ...], values: Array) -> Array:
        """Values over some of the dimensions, shaped to broadcast against the grid."""
        ordered = values.transpose([dims.index(dim) for dim in self.dims if dim in dims])
        return ordered.reshape([size if dim in dims else 1 for dim, size in self.sizes.items()])

    def degrees(self, name: str | None) -> Array:
        """Latitudes or longitudes in float64, shaped to broadcast against the grid. Zero if there are none."""
        if name is None:
            return self.spread((), np.zeros(()))
        coordinate = self.coordinates[name]
        return self.spread(coordinate.dims, in_degrees(coordinate.values, coordinate.attrs))

    @property
    def points(self) -> tuple[Array, Array]:
        """The `degrees` of latitude and of longitude."""
        return self.degrees(self.latitude), self.degrees(self.longitude)

    def at(self, values: Array, cells: Array) -> Array:
        """What values that broadcast against the grid are at some cells."""
        return np.broadcast_to(values, self.shape).ravel()[cells]

    def take(self, index: dict[str, Any]) -> Self:
        sizes = {dim: np.size(index[dim]) if dim in index else size for dim, size in self.sizes.items()}
        return replace(
            self,
            sizes={dim: size for dim, size in sizes.items() if np.ndim(index.get(dim, ()))},
            coordinates={name: coordinate.take(index) for name, coordinate in self.coordinates.items()},
        )

    def array(self, leading: str | None, values: Array, name: str, attrs: dict[str, Any]) -> Any:
        """A DataArray from values with one cell a column, and one entry of `leading` a row."""
        coordinates = {key: (item.dims, item.values, item.attrs) for key, item in self.coordinates.items()}
        dims = self.dims if leading is None else (leading, *self.dims)
        shaped = values.reshape(values.shape[:-1] + self.shape)
        return require("xarray", "climate").DataArray(shaped, coordinates, dims, name, attrs)

    @property
    def naming_coordinates(self) -> dict[str, Array]:
        """The coordinates that tell cells apart, shaped to broadcast. A dimension that has none is counted."""
        names = [dim for dim in self.dims if dim in self.coordinates and dim not in self.horizontal]
        names += [name for name in (self.latitude, self.longitude) if name is not None and self.dims_of(name)]
        counted = [dim for dim in self.dims if dim not in names and dim not in self.horizontal]
        return {dim: self.spread((dim,), np.arange(self.sizes[dim])) for dim in counted} | {
            name: self.spread(self.dims_of(name), self.coordinates[name].values) for name in names
        }

    def describe(self, cell: int) -> str:
        return ", ".join(
            f"{name}={self.at(values, np.array(cell))}" for name, values in self.naming_coordinates.items()
        )


def in_degrees(values: Array, attrs: dict[str, Any]) -> Array:
    angles = values.astype(np.float64)
    return np.degrees(angles) if str(attrs.get("units", "")).lower().startswith("rad") else angles
