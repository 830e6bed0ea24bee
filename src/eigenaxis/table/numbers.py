"""Numbers and gaps as people write them."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

GAP, NUMBER, UNCLEAR, WORD = range(4)
"""Kinds of cell. An unclear one is meant as a number but has no single value, as with 1,234 or <0.01."""

GAPS = frozenset(
    {"", "na", "n/a", "n.a.", "n.a", "n\\a", "nan", "-nan", "<na>", "nat", "null", "(null)", "none", "nil", "\\n"}
    | {"missing", "nd", "n.d.", "n/d", "no data", "not available", "(blank)", "k.a.", "?", "??", ".", "..", "...", "…"}
    | {"-", "--", "---", "–", "—", "#n/a", "#n/a n/a", "#na", "#nv", "#div/0!", "#value!", "#null!", "#num!", "#ref!"}
    | {"#name?", "1.#qnan", "-1.#qnan", "1.#ind", "-1.#ind"}
)

_PLAIN_FORMS = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans("−–’\xa0\u202f\u2009", "--'   ")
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
_BOUND = re.compile(r"[<>≤≥~≈]=? ?(?:[-+.,]?\d.*|l?lo[dq])", re.IGNORECASE)
_MARKED = re.compile(r"\d[.,]\d|^\W*[.,]\d")
_EITHER = re.compile(r"\D*[1-9]\d{0,2}[.,]\d{3}\D*")
_LONGEST_NUMBER = 400
_CLEAR_LEAD = 12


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
