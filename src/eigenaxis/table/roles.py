"""Which columns are measurements, and why the others are not."""

import difflib
import fnmatch
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from eigenaxis.api.labels import listed
from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array
from eigenaxis.table.numbers import GAP, NUMBER, WORD, Spelling
from eigenaxis.table.source import Source

TEXT, DATE, IDENTIFIER, CONSTANT, EMPTY = "text", "date", "identifier", "constant", "empty"
EXCLUDED, UNCHOSEN, COLOR, SUPPLEMENTARY = "excluded", "not chosen", "colour", "supplementary"

MOST_CODES = 20
# In fewer rows, a measurement may go up by one from row to row by chance.
LEAST_COUNTED_ROWS = 12

_THINGS = "sample|subject|patient|participant|row|record|case|serial|obs|observation|specimen|item|customer|phone"
_IDENTIFIER = re.compile(
    rf"(.* )?(id|uid|uuid|idx|code|zip|zipcode|postcode|fips|barcode)|id .*|index|key"
    rf"|(row|sample|user|subject|patient)id|unnamed \d+|index level \d+|({_THINGS}) ?(number|num|no|nr|index)"
)
_IDENTIFIER_IF_DISTINCT = re.compile(rf"|no|nr|{_THINGS}")
_CALENDAR = {
    re.compile(r"year|yr|jahr|année|año"): (1000, 2200),
    re.compile(r"month|monat|mois|mes"): (1, 12),
    re.compile(r"day"): (1, 366),
    re.compile(r"(.* )?(date|datum|datetime|timestamp)( .*)?"): (10_000, np.inf),
}
_WRITTEN_DATE = r"^\s*(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}[ -][A-Za-z]{3,9}[ -]\d{2,4}|\d{1,2}:\d\d)"


@dataclass(frozen=True)
class Choice:
    """The user's word on the columns. Each entry is a name, a position from 1, a range a:b or a pattern."""

    columns: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    supplementary: tuple[str, ...] = ()
    color: str | None = None
    labels: str | None = None


@dataclass(frozen=True)
class Roles:
    """By position. `reasons` holds the columns that are not analysed; `numbers` all that are read as numbers."""

    reasons: dict[int, str]
    numbers: set[int]
    unseen: set[int]
    """Number columns of which the sample showed no value, and which may yet prove to be text."""
    codes: frozenset[int] = frozenset()
    """Columns of a few whole numbers, which may stand for groups."""


def entries(given: Any) -> tuple[str, ...]:
    if given is None:
        return ()
    return (str(given),) if isinstance(given, str | int) else tuple(map(str, given))


def folded(name: str) -> str:
    """A name without what differs between two typings of it: case, spacing, punctuation and Unicode form."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def positions(wanted: Iterable[str], names: Sequence[str], option: str, source: str, noun: str = "column") -> list[int]:
    """The columns or rows that an option names, in the order given."""
    exact = {name: position for position, name in enumerate(names)}

    def find(entry: str) -> list[int]:
        if entry in exact:
            return [exact[entry]]
        if "," in entry:
            return [position for part in entry.split(",") if part.strip() for position in find(part.strip())]
        if entry.isdecimal() and 1 <= int(entry) <= len(names):
            return [int(entry) - 1]
        if ends := re.fullmatch(r"(\d+)-(\d+)", entry) or re.fullmatch(r"([^:]+):([^:]+)", entry):
            first, last = sorted([find(ends[1])[0], find(ends[2])[-1]])
            return list(range(first, last + 1))
        matches = [exact[name] for name in names if fnmatch.fnmatchcase(name, entry)]
        if matches or len(matches := [exact[name] for name in names if folded(name) == folded(entry)]) == 1:
            return matches
        close = difflib.get_close_matches(entry, names[:5000], 1)
        advice = f"Did you mean {close[0]!r}?" if close else f"Choose from {listed(list(names), 20)}."
        raise InputError(f"{source} has no {noun} {entry!r}, which {option} names. {advice}")

    return list(dict.fromkeys(position for entry in wanted for position in find(entry)))


def judge(source: Source, names: Sequence[str]) -> Roles:
    """The role that each column's name and sampled values suggest."""
    sample = source.sample
    values, kinds = read_columns(sample.get_columns(), source.spelling)
    filled, words = (kinds != GAP).sum(axis=0), (kinds == WORD).sum(axis=0)
    whole = (np.nan_to_num(values, posinf=0, neginf=0) % 1 == 0).all(axis=0)
    reasons = {}
    for position in map(int, np.flatnonzero((2 * words > filled) | (whole & (filled > 0)))):
        column = sample.to_series(position)
        name = folded(source.header[position]) if source.header else "?"
        if 2 * words[position] > filled[position]:
            reasons[position] = _kind_of_text(column, name)
        elif reason := _kind_of_whole_numbers(column, name, values[kinds[:, position] == NUMBER, position]):
            reasons[position] = reason
    if source.header and not source.header[0].strip() and filled[0] and any(source.header):
        reasons.setdefault(0, IDENTIFIER)  # Row names, as R and pandas write them.
    if sample.width - len(reasons) > 2 and sample.height >= LEAST_COUNTED_ROWS:
        for position in map(int, np.flatnonzero((np.diff(values, axis=0) == 1).all(axis=0))):
            reasons.setdefault(position, IDENTIFIER)
    codes = frozenset(
        at for at in map(int, np.flatnonzero(whole)[:1000]) if len(np.unique(values[:, at])) <= MOST_CODES
    )
    return Roles(reasons, set(range(sample.width)) - set(reasons), set(np.flatnonzero(filled == 0).tolist()), codes)


def chosen(roles: Roles, choice: Choice, names: Sequence[str], source: str) -> Roles:
    """The suggested roles, overruled by the user's options."""
    reasons, numbers = dict(roles.reasons), set(roles.numbers)
    picked = set(positions(choice.columns, names, "--columns", source))
    if choice.columns:
        reasons = {
            position: reasons.get(position, UNCHOSEN) for position in range(len(names)) if position not in picked
        }
        numbers = set(picked)
    for reason, option, wanted in (
        (COLOR, "--color", entries(choice.color)),
        (IDENTIFIER, "--labels", entries(choice.labels)),
        (SUPPLEMENTARY, "--supplementary", choice.supplementary),
        (EXCLUDED, "--exclude", choice.exclude),
    ):
        for position in positions(wanted, names, option, source):
            # Colouring by a measurement leaves the analysis as it is.
            if reason == COLOR and (position in picked or position in roles.reasons or position not in roles.codes):
                continue
            reasons[position] = reason
            numbers.discard(position)
            if reason == SUPPLEMENTARY and position in roles.numbers:
                numbers.add(position)
    return Roles(reasons, numbers, (roles.unseen & numbers) - picked)


def read_columns(columns: Sequence[pl.Series], spelling: Spelling) -> tuple[Array, Array]:
    """The value and the kind of each cell, both of shape (n, p)."""
    height = len(columns[0]) if columns else 0
    values, kinds = np.full((len(columns), height), np.nan), np.full((len(columns), height), WORD, np.int8)
    texts = [position for position, column in enumerate(columns) if column.dtype == pl.String]
    typed = [position for position, column in enumerate(columns) if column.dtype.is_numeric()]
    if texts:
        found = spelling.read_all(pl.concat([columns[position] for position in texts], rechunk=True))
        values[texts], kinds[texts] = (array.reshape(len(texts), height) for array in found)
    for position in typed:
        values[position] = columns[position].cast(pl.Float64).to_numpy()
    kinds[typed] = np.where(np.isnan(values[typed]), GAP, NUMBER)
    return values.T, kinds.T


def _kind_of_text(column: pl.Series, name: str) -> str:
    cells = column.cast(pl.String).drop_nulls()
    if 2 * cells.str.contains(_WRITTEN_DATE).sum() > len(cells):
        return DATE
    return IDENTIFIER if _IDENTIFIER.fullmatch(name) else TEXT


def _kind_of_whole_numbers(column: pl.Series, name: str, values: Array) -> str | None:
    if _IDENTIFIER.fullmatch(name):
        return IDENTIFIER
    if _IDENTIFIER_IF_DISTINCT.fullmatch(name) and len(np.unique(values)) == len(column) and name:
        return IDENTIFIER
    for pattern, (low, high) in _CALENDAR.items():
        if pattern.fullmatch(name) and ((values >= low) & (values <= high)).all():
            return DATE
    if column.dtype == pl.String and column.str.contains(r"^0\d+$").any() and column.str.len_bytes().n_unique() == 1:
        return IDENTIFIER  # Codes padded with zeros to one length.
    if np.abs(values).max(initial=0) > 2**53 and column.cast(pl.String).str.contains(r"^\s*\d{16,20}\s*$").all():
        return IDENTIFIER  # As floats, these would lose their last digits.
    return None
