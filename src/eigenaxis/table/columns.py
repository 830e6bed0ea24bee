"""Whole columns of text or numbers, as arrays of their values."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from eigenaxis.runtime.arrays import Array
from eigenaxis.table.numbers import GAP, NUMBER, WORD, Spelling

UNITS = ("", "%", "$", "€", "£", "¥", "₹", "₩", "R$", "CHF")
PERCENT = UNITS.index("%")
_SPELLED_OUT = {"％": "%", "＄": "$", "USD": "$", "EUR": "€", "GBP": "£"}
_ANY_UNIT = re.compile("|".join(map(re.escape, [*UNITS[1:], *_SPELLED_OUT])))
# No exponent, and so few digits that they and the power of ten are exact, which makes their quotient round rightly.
_EXACT_SHAPE = r"^[^\d]*([01][^\w]?){1,15}[^\d]*$"
_FEW = 1000


class Cells(NamedTuple):
    """Arrays of one shape: each cell's value or NaN, its kind, and its place among the `UNITS`."""

    values: Array
    kinds: Array
    units: Array


def read_columns(columns: Sequence[pl.Series], spelling: Spelling) -> Cells:
    """Columns of text or of numbers, as arrays of shape (n, p)."""
    shape = len(columns), len(columns[0]) if columns else 0
    values, kinds, units = np.full(shape, np.nan), np.full(shape, WORD, np.int8), np.zeros(shape, np.int8)
    for dtype, alike in positions_by_type(column.dtype for column in columns).items():
        if dtype == pl.String or dtype.is_numeric():
            cells = pl.concat([columns[position] for position in alike], rechunk=True)
            found = read_all(cells, spelling) if dtype == pl.String else _read_numbers(cells)
            values[alike], kinds[alike], units[alike] = (array.reshape(len(alike), shape[1]) for array in found)
    return Cells(values.T, kinds.T, units.T)


def positions_by_type(types: Iterable[Any]) -> dict[Any, list[int]]:
    """Each call on a column has a fixed cost, so a wide table is handled a type at a time."""
    groups = defaultdict(list)
    for position, dtype in enumerate(types):
        groups[dtype].append(position)
    return groups


def _read_numbers(cells: pl.Series) -> Cells:
    values = cells.cast(pl.Float64).to_numpy()
    return Cells(values, np.where(np.isnan(values), np.int8(GAP), np.int8(NUMBER)), np.zeros(len(cells), np.int8))


def read_all(cells: pl.Series, spelling: Spelling) -> Cells:
    """`spelling.read` for many cells. Only the distinct cells that Polars cannot read go through Python."""
    plain = cells
    if spelling.decimal == ",":
        plain = plain.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
    numbers = plain.cast(pl.Float64, strict=False)
    if numbers.null_count() - cells.null_count() > _FEW:
        numbers = plain.str.strip_chars().cast(pl.Float64, strict=False)
    values, units = numbers.to_numpy(writable=True), np.zeros(len(cells), np.int8)
    if numbers.null_count() - cells.null_count() > _FEW and not spelling.gaps:
        unread = np.flatnonzero(np.isnan(values))
        values[unread], units[unread] = _read_by_shape(cells.gather(unread), spelling)
    kinds = np.where(np.isnan(values), np.int8(GAP), np.int8(NUMBER))
    if numbers.null_count() > cells.null_count() and len(unread := np.flatnonzero(kinds == GAP)):
        texts = cells.gather(unread).to_list()
        found = {text: (*spelling.read(text or ""), _unit(text or "")) for text in set(texts)}
        values[unread], kinds[unread], units[unread] = np.array([found[text] for text in texts]).T
    return Cells(values, kinds, units)


def _read_by_shape(cells: pl.Series, spelling: Spelling) -> tuple[Array, Array]:
    """Values, or NaN, and units. $3,250.75 is its digits over 100 because $1,110.11 is, and such shapes are few."""
    shapes = cells.str.replace_many(list("23456789"), ["1"] * 8)
    distinct, divisors, units = shapes.unique(), dict[str, float](), dict[str, int]()
    for shape in distinct.filter(distinct.str.contains(_EXACT_SHAPE)):
        value, kind = spelling.read(shape)
        if kind == NUMBER and value:
            power = round(math.log10(int(re.sub(r"\D", "", shape)) / abs(value)))
            divisors[shape], units[shape] = math.copysign(10**power, value), _unit(shape)
    digits = cells.str.replace_all(r"[^0-9]+", "").cast(pl.Float64, strict=False).to_numpy()
    divisor = shapes.replace_strict(divisors, default=None, return_dtype=pl.Float64).to_numpy()
    return digits / divisor, shapes.replace_strict(units, default=0, return_dtype=pl.Int8).fill_null(0).to_numpy()


def _unit(cell: str) -> int:
    return UNITS.index(_SPELLED_OUT.get(found[0], found[0])) if (found := _ANY_UNIT.search(cell)) else 0
