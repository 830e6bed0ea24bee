"""Which columns are measurements, and why the others are not."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from eigenaxis.runtime.arrays import Array
from eigenaxis.table.columns import PERCENT, Cells, read_columns
from eigenaxis.table.numbers import GAP, NUMBER, WORD, Spelling
from eigenaxis.table.source import Source

TEXT, DATE, IDENTIFIER, CONSTANT, EMPTY = "text", "date", "identifier", "constant", "empty"
GROUPS = "group codes"
EXCLUDED, UNCHOSEN, COLOR, SUPPLEMENTARY = "excluded", "not chosen", "colour", "supplementary"

MOST_CODES = 20
# In fewer rows, a measurement may go up by one from row to row by chance.
LEAST_COUNTED_ROWS = 12

_PEOPLE = "subject|patient|participant|respondent"
_THINGS = (
    f"{_PEOPLE}|sample|row|record|case|serial|obs|observation|specimen|item|customer|phone|user|passenger|person"
    "|student|employee|order|product|account|invoice|animal|plot|site|station|batch|accession"
)
_NUMBERED_THING = re.compile(rf"({_THINGS}) ?(id|number|num|no|nr|index)")
_IDENTIFIER = re.compile(
    r"(?!.* of code)(.* )?(id|uid|uuid|idx|code|zip|zipcode|postcode|fips|barcode)|id .*|[ifp]id|seqn|mrn"
    rf"|unnamed \d+|index level \d+|{_PEOPLE}|{_NUMBERED_THING.pattern}"
)
_IDENTIFIER_IF_DISTINCT = re.compile(rf"index|key|{_THINGS}")
# NO is also a gas, and the empty name is what remains of #.
_IDENTIFIER_IF_RISING = re.compile(r"|((s|sl|sr) ?)?(no|nr)|num|number")
_GROUPING = re.compile(r"(.* )?(class|label|group|cluster|category)|target|species|cultivar|variety|treatment|batch")
_QUANTITY = re.compile(
    r"(.* )?(age|temp|temperature|dose|depth|height|length|width|weight|mass|size|distance|speed|pressure|ph|price"
    r"|concentration|score|count|angle|heading|bearing|direction)( .*)?"
)
_CALENDAR = {
    re.compile(r"year|yr|jahr|année|año"): (1000, 2200),
    re.compile(r"month|monat|mois|mes"): (1, 12),
    re.compile(r"day"): (1, 366),
    re.compile(r"(?!.*to date)(.* )?(date|datum|datetime|timestamp)( .*)?"): (10_000, np.inf),
    re.compile(r"(.* )?(time|epoch|unixtime|ts)( .*)?"): (6e8, np.inf),
}
_ANY_CALENDAR = re.compile("|".join(pattern.pattern for pattern in _CALENDAR))
_COMPACT_DATE = r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\.0)?$"
_MARKED_FRACTION = r"^\s*[-+−]?\d+[.,]\d+\s?[^\d\s]{1,6}\s*$"
_WRITTEN_DATE = r"^\s*(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}[ -][A-Za-z]{3,9}[ -]\d{2,4}|\d{1,2}:\d\d)"


@dataclass(frozen=True)
class Roles:
    """By position. `reasons` holds the columns that are not analysed; `numbers` all that are read as numbers."""

    reasons: dict[int, str]
    numbers: set[int]
    unseen: set[int]
    """Number columns of which the sample showed no value, and which may yet prove to be text."""
    codes: frozenset[int] = frozenset()
    """Columns of a few whole numbers, which may stand for groups."""
    units: dict[int, int] = field(default_factory=dict)
    """The sign, such as %, that a column's numbers carry."""
    gap_codes: dict[int, float] = field(default_factory=dict)
    """A value, such as -999, that seems to stand for a column's gaps."""


def folded(name: str) -> str:
    """A name without what differs between two typings of it: case, spacing, punctuation and Unicode form."""
    if name.isascii() and name.isalnum() and (name.islower() or name.isupper()):  # Wide tables have many such.
        return name.lower()
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def judge(source: Source) -> Roles:
    """The role that each column's name and sampled values suggest."""
    sample = source.sample
    values, kinds, _ = cells = read_columns(sample.get_columns(), source.spelling)
    filled, words = (kinds != GAP).sum(axis=0), (kinds == WORD).sum(axis=0)
    whole: Any = ~(values > np.floor(values)).any(axis=0)
    reasons = {}
    titles = [folded(name) if name else "?" for name in source.header or [""] * sample.width]
    for position, title in enumerate(titles):
        if 2 * words[position] > filled[position]:
            column = sample.to_series(position)
            if _IDENTIFIER.fullmatch(title) or not _is_marred_measurement(column, kinds[:, position]):
                reasons[position] = _kind_of_text(column, title)
        elif whole[position] and filled[position]:
            known = values[kinds[:, position] == NUMBER, position]
            if reason := _kind_of_whole_numbers(sample.to_series(position), title, known):
                reasons[position] = reason
        elif _NUMBERED_THING.fullmatch(title):
            reasons[position] = IDENTIFIER
        elif _is_calendar(title, values[:, position]):
            reasons[position] = DATE
    for position in _row_names(source, whole):
        if filled[position]:
            reasons.setdefault(position, IDENTIFIER)
    if sample.width - len(reasons) > 2 and sample.height >= LEAST_COUNTED_ROWS:
        for position in map(int, np.flatnonzero((np.diff(values, axis=0) == 1).all(axis=0))):
            if not _QUANTITY.fullmatch(titles[position]):
                reasons.setdefault(position, IDENTIFIER)
    codes = frozenset(
        at for at in map(int, np.flatnonzero(whole)[:1000]) if len(np.unique(values[:, at])) <= MOST_CODES
    )
    numbers, unseen = set(range(sample.width)) - set(reasons), set(np.flatnonzero(filled == 0).tolist())
    return Roles(reasons, numbers, unseen, codes, _usual_units(cells), _gap_codes(values, source.spelling))


def _row_names(source: Source, whole: Array) -> list[int]:
    """The columns that R and pandas write for their row names, which come first and unnamed in text."""
    header = source.header or ()
    unnamed = next((position for position, name in enumerate(header) if name.strip()), 0)
    stored = [position for position, name in enumerate(header) if name in source.index]
    return [position for position in range(unnamed) if not position or whole[position]] + stored


def _is_calendar(name: str, values: Array) -> bool:
    if not _ANY_CALENDAR.fullmatch(name):
        return False
    bounds = (bounds for pattern, bounds in _CALENDAR.items() if pattern.fullmatch(name))
    return any(not ((values < low) | (values > high)).any() and np.isfinite(values).any() for low, high in bounds)


def _usual_units(cells: Cells) -> dict[int, int]:
    """The currency of each column that shows one, and the columns that are mostly percentages."""
    usual = {}
    for position in np.flatnonzero(cells.units.any(axis=0)).tolist():
        units = cells.units[np.abs(cells.values[:, position]) > 0, position]
        counts = np.bincount(units, minlength=2)
        if (unit := int(counts[1:].argmax()) + 1) != PERCENT or counts[PERCENT] >= counts[0]:
            usual[position] = unit
    return usual


def _gap_codes(values: Array, spelling: Spelling) -> dict[int, float]:
    """The columns whose lowest value is a code such as -999, far below all their others."""
    lowest, codes = np.fmin.reduce(values, initial=np.inf), {}
    for position in np.flatnonzero(lowest <= -99).tolist():
        code, column = float(lowest[position]), values[:, position]
        is_code = re.fullmatch(r"-9{3,}(\.9+)?|-99\.9+", f"{code:.12g}") and code not in spelling.gap_values()
        if is_code and column[column > code].min(initial=0) > code / 4:
            codes[position] = code
    return codes


def _is_marred_measurement(column: pl.Series, kinds: Array) -> bool:
    """Whether a column of mostly words holds measurements: many values beside one word such as BDL, or "1.5 kg"."""
    if column.dtype != pl.String:
        return False
    words = column.filter(kinds == WORD)
    if column.filter(kinds == NUMBER).n_unique() > max(3, 2 * words.n_unique()):
        return True
    return words.filter(words.str.contains(_MARKED_FRACTION)).n_unique() > max(3, len(words) / 2)


def _kind_of_text(column: pl.Series, name: str) -> str:
    cells = column.cast(pl.String).drop_nulls()
    if 2 * cells.str.contains(_WRITTEN_DATE).sum() > len(cells):
        return DATE
    return IDENTIFIER if _IDENTIFIER.fullmatch(name) else TEXT


def _kind_of_whole_numbers(column: pl.Series, name: str, values: Array) -> str | None:
    if _IDENTIFIER.fullmatch(name):
        return IDENTIFIER
    if _IDENTIFIER_IF_DISTINCT.fullmatch(name):
        counting = 2 * (np.diff(values) == 1).sum() > len(values)
        if counting or len(np.unique(values)) == len(column):
            return IDENTIFIER
    if _IDENTIFIER_IF_RISING.fullmatch(name) and (np.diff(values) > 0).all():
        return IDENTIFIER
    if _GROUPING.fullmatch(name) and 1 < len(np.unique(values)) <= min(MOST_CODES, len(values) / 2):
        return GROUPS
    if _QUANTITY.fullmatch(name) and "date" not in name:
        return None
    if values.min(initial=np.inf) > 1.9e7 and column.n_unique() > 1 and _all_match(column, _COMPACT_DATE):
        return DATE
    if _is_calendar(name, values):
        return DATE
    if column.dtype == pl.String and column.str.contains(r"^0\d+$").any() and column.str.len_bytes().n_unique() == 1:
        return IDENTIFIER  # Codes padded with zeros to one length.
    if np.abs(values).max(initial=0) > 2**53 and _all_match(column, r"^\s*\d{16,20}\s*$"):
        return IDENTIFIER  # As floats, these would lose their last digits.
    return None


def _all_match(column: pl.Series, pattern: str) -> bool:
    return bool(column.cast(pl.String).str.contains(pattern).all())
