"""What a fit keeps of each field."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from eigenaxis.climate.anomalies.climatology import Climatology
from eigenaxis.climate.axes.grid import Grid
from eigenaxis.climate.axes.places import SLACK, Place
from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.extras import require


@dataclass(frozen=True)
class Field:
    """A variable's name, units and grid, the numbers of its analysed cells, and their climatology."""

    name: str
    attrs: dict[str, str]
    grid: Grid
    cells: Array
    climatology: Climatology

    def __post_init__(self) -> None:
        # Compiled loops trust these, and a model file may be damaged.
        cells, usual = self.cells, self.climatology
        if cells.dtype != np.intp or cells.ndim != 1 or not 0 <= cells.min() <= cells.max() < self.grid.size:
            raise ValueError("the cells are not on the grid")
        shapes = usual.coefficients.shape[2:], usual.slopes.shape, usual.levels.shape
        if set(shapes) != {cells.shape} or {usual.coefficients.dtype, usual.slopes.dtype} != {np.dtype(float)}:
            raise ValueError("the climatology does not fit the cells")

    def on_grid(self, values: Array) -> Array:
        """Values with one analysed cell a column, among NaN for the other cells."""
        full = np.full((*values.shape[:-1], self.grid.size), np.nan, values.dtype)
        full[..., self.cells] = values
        return full

    def columns_near(self, place: Place) -> Array:
        """The analysed cells in the place, else the nearest, provided that the place lies on the grid."""
        grid = self.grid
        distances = np.nan_to_num(grid.at(place.distances(*grid.points), self.cells), nan=np.inf)
        # Three typical spacings reach the sea from a town on the coast, but not a region that was left out.
        side = math.prod(grid.sizes[dim] for dim in grid.horizontal) ** (1 / max(len(grid.horizontal), 1))
        reach = 3 * np.hypot(*(np.nanmax(angles) - np.nanmin(angles) for angles in grid.points)) / side
        if not grid.horizontal or distances.min() > min(reach, 15) + SLACK:
            raise InputError(f"sign is {place}, where {self.name!r} has no analysed cell. Choose a place with values.")
        return np.flatnonzero(distances <= distances.min() + SLACK)

    @property
    def labels(self) -> Any:
        """A Polars series that names each analysed cell by its coordinates."""
        import polars as pl

        words = []
        for name, values in self.grid.naming_coordinates.items():
            texts = pl.Series(values.ravel().astype(values.dtype if values.dtype.kind in "fiu" else str)).cast(str)
            positions = self.grid.at(np.arange(values.size).reshape(values.shape), self.cells)
            words.append((f"{name}=" + texts.str.strip_suffix(".0")).gather(positions).alias(name))
        return pl.select(pl.concat_str(words, separator=" ")).to_series()


def with_columns(fields: Sequence[Field]) -> Iterator[tuple[Field, slice]]:
    """Each field with its columns of the analysed matrix."""
    start = 0
    for field in fields:
        yield field, slice(start, start + len(field.cells))
        start += len(field.cells)


def together(arrays: Sequence[Any]) -> Any:
    """One field's DataArray, or a Dataset of several. Coordinates that clash get the name of their field."""
    if len(arrays) == 1:
        return arrays[0]
    dataset = require("xarray", "climate").Dataset()
    for array in arrays:
        clashing = {dim for dim, size in array.sizes.items() if dataset.sizes.get(dim, size) != size}
        clashing |= {name for name in array.coords if name in dataset.variables and not _same(array, dataset, name)}
        clashing |= {name for name in array.coords if name in dataset.variables and clashing & set(array[name].dims)}
        dataset[array.name] = array.rename({name: f"{name}_{array.name}" for name in clashing})
    return dataset


def _same(array: Any, dataset: Any, name: str) -> bool:
    return bool(array.coords[name].variable.equals(dataset.variables[name]))
