"""One variable, gathered from all the inputs that hold it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from eigenaxis.climate.axes.alignment import aligned_index
from eigenaxis.climate.axes.grid import Grid
from eigenaxis.climate.axes.times import Times, joined, settle_months
from eigenaxis.climate.inputs.cf import attribute, find_axes
from eigenaxis.climate.inputs.coordinates import read_grid
from eigenaxis.climate.inputs.dates import UnknownTimeError, read_times, undated_times
from eigenaxis.climate.inputs.opening import Opened
from eigenaxis.climate.inputs.packing import Packing
from eigenaxis.climate.inputs.reading import Piece, Reader
from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.memory import available_memory, format_size

# About what is kept for each cell: its climatology, moments and weight, and its place in a few maps.
BYTES_PER_CELL = 400
_DESCRIPTIONS = ("units", "long_name", "standard_name", "grid_mapping")
_SPELLINGS = {
    "k": ("kelvin", "degk"),
    "degc": ("c", "celsius", "degcelsius"),
    "m": ("meter", "metre", "gpm"),
    "hpa": ("mb", "mbar", "millibar"),
}


@dataclass(frozen=True)
class Variable:
    """Nothing but coordinates has been read. Step i is at `positions[i]` in `pieces[owners[i]]`.

    A `trusted` one is said to hold no undeclared mark for gaps.
    """

    name: str
    origin: Opened
    attrs: dict[str, str]
    grid: Grid
    times: Times
    pieces: tuple[Piece, ...]
    owners: Array
    positions: Array
    trusted: bool

    @property
    def place(self) -> str:
        """The variable and its input, for messages."""
        return f"{self.origin.label}: {self.name!r}"

    def reader(self) -> Reader:
        return Reader(self.pieces, self.owners, self.positions)

    def take_steps(self, steps: Array) -> Self:
        return replace(self, times=self.times.take(steps), owners=self.owners[steps], positions=self.positions[steps])

    def take_cells(self, index: Mapping[str, Any]) -> Self:
        """Positions along some of the grid's dimensions. A single position removes its dimension."""
        # Each input has its own names for the dimensions, in the grid's order.
        pieces = tuple(piece.take_cells(index.get(dim, slice(None)) for dim in self.grid.dims) for piece in self.pieces)
        return replace(self, grid=self.grid.take(dict(index)), pieces=pieces)

    def squeezed(self) -> Self:
        """Without a level or the like that has one value. Its coordinate stays, as a scalar."""
        single = [dim for dim, size in self.grid.sizes.items() if size == 1 and dim not in self.grid.horizontal]
        return self.take_cells(dict.fromkeys(single[: len(self.grid.dims) - 1], 0))

    def ordered(self, dims: Sequence[str]) -> Self:
        """With the grid's dimensions in this order."""
        order = [self.grid.dims.index(dim) for dim in dims]
        pieces = tuple(replace(piece, index=dict(list(piece.index.items())[i] for i in order)) for piece in self.pieces)
        return replace(self, grid=replace(self.grid, sizes={dim: self.grid.sizes[dim] for dim in dims}), pieces=pieces)

    def aligned(self, grid: Grid, whose: str) -> tuple[Self, Array | None]:
        """The cells of `grid`, found by their coordinates, and their numbers here unless they are in order."""
        index, order, cells = aligned_index(grid, self.grid, self.place, whose)
        return self.take_cells(index).ordered(order), cells


def gather(
    inputs: Sequence[Opened], name: str, time: str | None, fill_value: float | None, undated: str | None
) -> Variable:
    """The variable with its steps in order of time.

    `undated` is the remedy to suggest for steps that are not dates, or None if such steps will do.
    """
    if not isinstance(fill_value, Real | None):
        raise InputError(f"fill_value is {fill_value!r}. Give the stored number that marks gaps.")
    parts = [_single(item, name, time, fill_value, undated) for item in inputs if name in item.dataset.data_vars]
    first = parts[0]
    for number, part in enumerate(parts[1:], 1):
        check_units(part, first.attrs, first.origin.label)
        parts[number], cells = part.aligned(first.grid, first.origin.label)
        if cells is not None or part.grid.size != first.grid.size:
            raise InputError(f"{part.place} is on another grid than in {first.origin.label}. Regrid one of them.")
    whole = replace(
        first,
        times=joined([part.times for part in parts], [part.origin.label for part in parts]),
        pieces=tuple(part.pieces[0] for part in parts),
        owners=np.repeat(np.arange(len(parts)), [len(part.times) for part in parts]),
        positions=np.concatenate([part.positions for part in parts]),
    )
    whole = whole.take_steps(np.argsort(whole.times.years, kind="stable"))
    if len(repeats := np.flatnonzero(np.diff(whole.times.years) == 0)):
        holders = " and ".join(dict.fromkeys(parts[owner].origin.label for owner in whole.owners[repeats[0] :][:2]))
        raise InputError(
            f"The time {whole.times.label(repeats[0])} of {name!r} comes twice on the axis {whole.times.name!r}, in "
            f"{holders}. Leave out the repeated steps, or give different fields different names."
        )
    return replace(whole, times=settle_months(whole.times))


def _single(item: Opened, name: str, time: str | None, fill_value: float | None, undated: str | None) -> Variable:
    variable, axes, place = item.dataset.variables[name], find_axes(item, name, time), f"{item.label}: {name!r}"
    if not variable.size or variable.dims in ((), (axes.time_dim,)):
        raise InputError(f"{place} has the sizes {dict(variable.sizes)}. Give a field with some steps and a grid.")
    cells = variable.size // variable.sizes.get(axes.time_dim, 1)
    if cells > 10**6 and cells * 40 > available_memory():
        raise too_many_cells(place, cells)
    try:
        times = read_times(item, axes, name)
    except UnknownTimeError as error:
        if undated is not None:
            raise InputError(f"{error}. Give it CF units such as 'days since 1950-01-01'{undated}.") from error
        times = undated_times(item, axes)
    grid = read_grid(item, name, axes)
    packing = Packing.of(variable, place, from_file=item.from_file, fill_value=fill_value)
    index = {dim: np.arange(size) for dim, size in grid.sizes.items()}
    piece = Piece(place, variable, axes.time_dim, index, packing, item.deflated(name))
    attrs = {key: text for key in _DESCRIPTIONS if (text := attribute(variable, key))}
    steps, trusted = np.arange(len(times)), fill_value is not None and math.isnan(fill_value)
    return Variable(name, item, attrs, grid, times, (piece,), np.zeros_like(steps), steps, trusted)


def too_many_cells(place: str, cells: int) -> InputError:
    return InputError(
        f"{place} has {cells:,} cells, and the results need about {format_size(cells * BYTES_PER_CELL)} for them. "
        "Choose a region or a level, or coarsen the grid."
    )


def check_units(variable: Variable, attrs: Mapping[str, str], whose: str) -> None:
    """Refuse units that differ from `whose`. Usual spellings of one unit count as the same."""
    given, expected = variable.attrs.get("units", ""), attrs.get("units", "")
    if given and expected and _unit(given) != _unit(expected):
        raise InputError(
            f"{variable.place} has the units {given!r}, but {whose} has {expected!r}. "
            "Convert the values, or correct the attribute if they mean the same."
        )


def _unit(text: str) -> str:
    plain = "".join(sign for sign in text.lower() if sign not in " _*^.").replace("°", "deg")
    plain = plain.replace("degrees", "deg").replace("degree", "deg").replace("/s", "s-1")
    return next((unit for unit, spellings in _SPELLINGS.items() if plain.removesuffix("s") in spellings), plain)
