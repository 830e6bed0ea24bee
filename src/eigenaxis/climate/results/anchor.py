"""Tying the sign of each mode to a point or a region."""

import math

import numpy as np

from eigenaxis.climate.anomalies.field import Field
from eigenaxis.climate.axes.places import SLACK, Place
from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array


def anchor_columns(field: Field, place: Place) -> Array:
    """The field's analysed cells in the place, else the nearest, provided that the place lies on the grid."""
    grid = field.grid
    latitudes, longitudes = grid.degrees(grid.latitude), grid.degrees(grid.longitude)
    distances = np.nan_to_num(grid.at(place.distances(latitudes, longitudes), field.cells), nan=np.inf)
    # Three typical spacings reach the sea from a town on the coast, but not a region that was left out.
    side = math.prod(grid.sizes[dim] for dim in grid.horizontal) ** (1 / max(len(grid.horizontal), 1))
    reach = 3 * np.hypot(*(np.nanmax(angles) - np.nanmin(angles) for angles in (latitudes, longitudes))) / side
    if not grid.horizontal or distances.min() > min(reach, 15) + SLACK:
        raise InputError(f"sign is {place}, where {field.name!r} has no analysed cell. Choose a place with values.")
    return np.flatnonzero(distances <= distances.min() + SLACK)


def anchored_signs(regression: Array, weights: Array, columns: Array | None) -> Array:
    """The signs that make each mode's regression positive, on average over the area of those columns."""
    if columns is None:
        return np.ones(regression.shape[1])
    return np.where((weights[columns] / weights.max()) ** 2 @ regression[columns] < 0, -1.0, 1.0)
