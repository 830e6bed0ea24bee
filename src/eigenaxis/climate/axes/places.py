"""Regions and points on the globe, as users write them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array

# Degrees by which float32 coordinates may miss the value that was meant.
SLACK = 1e-4
_ENDS = {"NS": ("south", "north"), "EW": ("west", "east")}


@dataclass(frozen=True)
class Place:
    """A box that runs north from `south`, and east from `west`. A point is a box of no size."""

    south: float = -90.0
    north: float = 90.0
    west: float = 0.0
    east: float = 360.0

    @classmethod
    def parse(cls, given: Any, option: str) -> Self:
        """From "lat=20:80,lon=80W:40E" or {"lat": (20, 80), "lon": (-80, 40)}. One number stands for both ends."""
        ends: dict[str, float] = {}
        try:
            pairs = given.items() if isinstance(given, Mapping) else (part.split("=") for part in given.split(","))
            for name, value in pairs:
                key = {"lat": "NS", "latitude": "NS", "lon": "EW", "longitude": "EW"}[name.strip().lower()]
                pair = [_degrees(end, key) for end in _two_ends(value)]
                ends.update(zip(_ENDS[key], sorted(pair) if key == "NS" else pair, strict=True))
        except (AttributeError, LookupError, TypeError, ValueError):
            ends = {}
        if not ends:
            raise InputError(
                f"{option} is {given!r}. Name the latitudes, from -90 to 90, and the longitudes from west to east, "
                "as in lat=20:80,lon=-80:40 for a region or lat=38,lon=-28 for a point."
            )
        return cls(**ends)

    @property
    def width(self) -> float:
        return 360.0 if abs(self.east - self.west) >= 360 else (self.east - self.west) % 360

    def holds_latitudes(self, latitudes: Array) -> Array:
        return (latitudes >= self.south - SLACK) & (latitudes <= self.north + SLACK)

    def holds_longitudes(self, longitudes: Array) -> Array:
        return (longitudes - self.west + SLACK) % 360 <= self.width + 2 * SLACK

    def distances(self, latitudes: Array, longitudes: Array) -> Array:
        """Roughly the degrees from each point to the box."""
        northward = np.maximum(np.maximum(self.south - latitudes, latitudes - self.north), 0)
        eastward = (longitudes - self.west) % 360
        eastward = np.maximum(np.minimum(eastward - self.width, 360 - eastward), 0)
        return np.hypot(northward, eastward * np.cos(np.radians(latitudes)))

    def __str__(self) -> str:
        spans = {"lat": (self.south, self.north), "lon": (self.west, self.east)}
        return ",".join(f"{name}={a:g}" if a == b else f"{name}={a:g}:{b:g}" for name, (a, b) in spans.items())


def _two_ends(value: Any) -> list[Any]:
    if isinstance(value, slice):
        return [value.start, value.stop]
    ends = value.split(":") if isinstance(value, str) else list(value) if np.ndim(value) else [value]
    return 2 * ends if len(ends) == 1 else ends


def _degrees(end: Any, directions: str) -> float:
    match = re.fullmatch(rf"(.+?)°?\s*([{directions}]?)", str(end).strip().upper().replace("−", "-"))
    degrees = float(match[1]) * (-1 if match[2] == directions[1] else 1) if match else np.nan
    if not abs(degrees) <= (90 if directions == "NS" else 720):
        raise ValueError(end)
    return degrees


def unit_vectors(latitudes: Array, longitudes: Array) -> Array:
    """Points on the unit sphere, along a new last axis."""
    north, east = np.broadcast_arrays(np.radians(latitudes), np.radians(longitudes))
    return np.stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)], axis=-1)


def eastward_order(longitudes: Array) -> tuple[Array, Array]:
    """The order from west to east, starting after the widest gap, and the longitudes made increasing in that order."""
    order = np.argsort(longitudes, kind="stable")
    ordered = longitudes[order]
    gaps = np.diff(ordered, prepend=ordered[-1] - 360)
    start = int(gaps.argmax()) if gaps.max() > 1.5 * gaps[0] and gaps[0] < 1.5 * np.median(gaps) < gaps.max() else 0
    return np.roll(order, -start), np.append(ordered[start:], ordered[:start] + 360)
