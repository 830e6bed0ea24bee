"""Numbers and gaps as people write them."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from eigenaxis.runtime.arrays import Array

GAP, NUMBER, UNCLEAR, WORD = range(4)
"""Kinds of cell. An unclear one is meant as a number but has no single value, as with 1,234 or <0.01."""

GAPS = frozenset(
    {"", "na", "n/a", "n.a.", "n.a", "n\\a", "nan", "-nan", "<na>", "nat", "null", "(null)", "none", "nil", "\\n"}
    | {"missing", "nd", "n.d.", "n/d", "no data", "not available", "(blank)", "k.a.", "?", "??", ".", "..", "...", "…"}
    | {"-", "--", "---", "–", "—", "#n/a", "#n/a n/a", "#na", "#nv", "#div/0!", "#value!", "#null!", "#num!", "#ref!"}
    | {"#name?", "1.#qnan", "-1.#qnan", "1.#ind", "-1.#ind"}
)

_PLAIN_FORMS = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans("−–’\xa0\u202f\u2009", "--'   ")
UNITS = {"%": "%", "R$": "R$", "$": "USD", "€": "EUR", "£": "GBP", "CHF": "CHF", "¥": "¥", "₹": "₹", "₩": "₩"}
"""The signs that a number may carry, each with its other spelling. They are numbered from 1."""
PERCENT = 1
_CURRENCY_CODES = ("US$", "R$", "USD", "EUR", "GBP", "CHF")
_CURRENCY = f"(?:[$€£¥₹₩]|{'|'.join(map(re.escape, _CURRENCY_CODES))})"
_WRITTEN = re.compile(
    rf"(?P<sign>[-+]?) ?{_CURRENCY}? ?(?P<inner>[-+]?)(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)"
    rf"(?:(?:[eE]|[dD](?=[-+]))(?P<exponent>[-+]?\d{{1,4}}))? ?(?:(?P<percent>%)|{_CURRENCY})?(?P<after>-?)"
)
_DIGITS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}(?:[,' ]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.(\d*))?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,(\d*))?"),
}
_ANY_UNIT = re.compile(f"[%％]|{_CURRENCY}")
_BOUND = re.compile(r"[<>≤≥~≈]=? ?(?:[-+.,]?\d.*|l?lo[dq])", re.IGNORECASE)
_MARKED = re.compile(r"\d[.,]\d|^\W*[.,]\d")
_EITHER = re.compile(r"\D*[1-9]\d{0,2}[.,]\d{3}\D*")
# No exponent, and so few digits that they and the power of ten are exact, which makes their quotient round rightly.
_EXACT_SHAPE = r"^[^\d]*([01][^\w]?){1,15}[^\d]*$"
_FEW = 1000
_LONGEST_NUMBER = 400
_CLEAR_LEAD = 12


class Cells(NamedTuple):
    """Arrays of one shape: each cell's value or NaN, its kind, and its place among the `UNITS` or 0."""

    values: Array
    kinds: Array
    units: Array


@dataclass(frozen=True)
class Spelling:
    """A table's decimal mark, or None if nothing shows it, and the user's further spellings of a gap."""

    decimal: str | None = None
    gaps: tuple[str, ...] = ()

    def read(self, cell: str) -> tuple[float, int]:
        """A cell's value, NaN unless it is a number, and its kind."""
        text = (cell if cell.isascii() else cell.translate(_PLAIN_FORMS)).strip(" \t\r\n\0\u200b\ufeff\u3000")
        if text.lower() in GAPS or text in self.gaps:
            return math.nan, GAP
        if text.lower() in ("inf", "-inf", "+inf", "infinity", "-infinity"):
            return float(text), NUMBER
        if text[0].isalpha() and not text.startswith(_CURRENCY_CODES):
            return math.nan, WORD
        by_point, by_comma = _value(text, "."), _value(text, ",")
        if by_point is None and by_comma is None:
            return math.nan, UNCLEAR if _BOUND.fullmatch(text) else WORD
        value = by_comma if self.decimal == "," or (self.decimal is None and by_point is None) else by_point
        if value is None or (self.decimal is None and "," in text and by_comma not in (None, value)):
            return math.nan, UNCLEAR
        return value, NUMBER

    def read_all(self, cells: pl.Series) -> Cells:
        """`read` for many cells. Only the distinct cells that Polars cannot read go through Python."""
        plain = cells
        if self.decimal == ",":
            plain = plain.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
        numbers = plain.cast(pl.Float64, strict=False)
        if numbers.null_count() - cells.null_count() > _FEW:
            numbers = plain.str.strip_chars().cast(pl.Float64, strict=False)
        values, units = numbers.to_numpy(writable=True), np.zeros(len(cells), np.int8)
        if numbers.null_count() - cells.null_count() > _FEW and not self.gaps:
            unread = np.flatnonzero(np.isnan(values))
            values[unread], units[unread] = self._read_by_shape(cells.gather(unread))
        kinds = np.where(np.isnan(values), np.int8(GAP), np.int8(NUMBER))
        if numbers.null_count() > cells.null_count() and len(unread := np.flatnonzero(kinds == GAP)):
            texts = cells.gather(unread).to_list()
            found = {text: (*self.read(text or ""), _unit(text or "")) for text in set(texts)}
            values[unread], kinds[unread], units[unread] = np.array([found[text] for text in texts]).T
        return Cells(values, kinds, units)

    def _read_by_shape(self, cells: pl.Series) -> tuple[Array, Array]:
        """Values, or NaN, and units. $3,250.75 is its digits over 100 because $1,110.11 is, and such shapes are few."""
        shapes = cells.str.replace_many(list("23456789"), ["1"] * 8)
        distinct, divisors, units = shapes.unique(), dict[str, float](), dict[str, int]()
        for shape in distinct.filter(distinct.str.contains(_EXACT_SHAPE)):
            value, kind = self.read(shape)
            if kind == NUMBER and value:
                power = round(math.log10(int(re.sub(r"\D", "", shape)) / abs(value)))
                divisors[shape], units[shape] = math.copysign(10**power, value), _unit(shape)
        digits = cells.str.replace_all(r"[^0-9]+", "").cast(pl.Float64, strict=False).to_numpy()
        divisor = shapes.replace_strict(divisors, default=None, return_dtype=pl.Float64).to_numpy()
        return digits / divisor, shapes.replace_strict(units, default=0, return_dtype=pl.Int8).fill_null(0).to_numpy()

    def gap_values(self) -> list[float]:
        """The user's gaps that are numbers, such as -999."""
        return [value for gap in self.gaps if (value := _value(gap, self.decimal or ".")) is not None]

    def complaint(self, cell: str) -> str:
        """Why a cell of a number column cannot be used, and what settles it."""
        text = cell.translate(_PLAIN_FORMS).strip()
        shown, by_point, by_comma = repr(cell.strip()[:60]), _value(text, "."), _value(text, ",")
        if by_point is not None and by_comma is not None:
            return f"{shown} may be {by_point:g} or {by_comma:g}. Give the decimal mark: --decimal . or --decimal ,"
        if by_point is not None or by_comma is not None:
            return (
                f"{shown} does not fit the table's decimal mark {self.decimal!r}. Correct the cell, or give --decimal."
            )
        return (
            f"{shown} is not a number. Correct or empty the cell, name it as a gap with --na-values, "
            "or leave the column out with --exclude."
        )


def read_columns(columns: Sequence[pl.Series], spelling: Spelling) -> Cells:
    """Columns of text or of numbers, as arrays of shape (n, p)."""
    shape = len(columns), len(columns[0]) if columns else 0
    values, kinds, units = np.full(shape, np.nan), np.full(shape, WORD, np.int8), np.zeros(shape, np.int8)
    types = [column.dtype for column in columns]
    if texts := [position for position, dtype in enumerate(types) if dtype == pl.String]:
        found = spelling.read_all(pl.concat([columns[position] for position in texts], rechunk=True))
        values[texts], kinds[texts], units[texts] = (array.reshape(len(texts), shape[1]) for array in found)
    for position in (position for position, dtype in enumerate(types) if dtype.is_numeric()):
        values[position] = columns[position].cast(pl.Float64).to_numpy()
        kinds[position] = np.where(np.isnan(values[position]), GAP, NUMBER)
    return Cells(values.T, kinds.T, units.T)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that more of the cells can only be read with. 1,234 and 1.234 show neither."""
    marked = (cell for cell in cells if ("." in cell or "," in cell) and _MARKED.search(cell))
    votes = dict.fromkeys(_DIGITS, 0)
    for cell in islice((cell for cell in marked if not _EITHER.fullmatch(cell)), 2000):
        text = cell.translate(_PLAIN_FORMS).strip()
        if len(fitting := [mark for mark in _DIGITS if _value(text, mark) is not None]) == 1:
            votes[fitting[0]] += 1
            if abs(votes["."] - votes[","]) == _CLEAR_LEAD:
                break
    return None if votes["."] == votes[","] else max(votes, key=votes.__getitem__)


def _unit(cell: str) -> int:
    if not _ANY_UNIT.search(cell):
        return 0
    text = cell.translate(_PLAIN_FORMS)
    return next(number for number, forms in enumerate(UNITS.items(), 1) if forms[0] in text or forms[1] in text)


def _value(text: str, decimal: str) -> float | None:
    if text[:2] == '="':
        text = text[2:].removesuffix('"')
    text = text.removeprefix("'")
    if text[:1] + text[-1:] == "()":
        text = "-" + text[1:-1]
    written = _WRITTEN.fullmatch(text) if len(text) < _LONGEST_NUMBER else None
    digits = written and _DIGITS[decimal].fullmatch(written["digits"])
    if not written or not digits or len(sign := written["sign"] + written["inner"] + written["after"]) > 1:
        return None
    exponent = int(written["exponent"] or 0) - 2 * bool(written["percent"])
    whole = "".join(filter(str.isdecimal, digits[1]))
    return float(f"{sign}{whole}.{digits[2] or 0}e{exponent}")
