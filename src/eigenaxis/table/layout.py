"""Where the header and the data stand among the titles, units and notes of a file or a sheet."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl

from eigenaxis.model.changes import Change
from eigenaxis.runtime.arrays import Array
from eigenaxis.table.columns import read_all
from eigenaxis.table.headings import are_units, check_names, numbers_are_names
from eigenaxis.table.numbers import GAP, NUMBER, UNCLEAR, WORD, Spelling, decimal_mark
from eigenaxis.table.source import Reading, padded

Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Layout:
    """The data begins at row `start`, and has `width` cells a row."""

    header: list[str] | None
    start: int
    width: int
    spelling: Spelling
    changes: list[Change]


def find_layout(rows: Rows, reading: Reading, place: Callable[[int], str]) -> Layout:
    """The layout of a table, from its first rows. The header is the row of words over the columns of numbers."""
    longest = max(map(len, rows))
    cells = list(chain.from_iterable(padded(rows, longest)))
    spelling = Spelling(reading.decimal or decimal_mark(cells), reading.na_values)
    values, kinds, _ = (array.reshape(-1, longest) for array in read_all(pl.Series(cells, dtype=pl.String), spelling))
    numeric, words = (kinds == NUMBER) | (kinds == UNCLEAR), kinds == WORD
    counts = numeric.sum(axis=1)
    if reading.transpose or not counts.any():
        filled = np.array([sum(map(bool, row)) for row in rows])
        first = int(np.argmax(filled > filled.max() / 2))
        top = None if reading.transpose else first
        return _layout(rows, top, first + (top is not None), spelling)
    first = int(np.argmax(counts > np.median(counts[counts > 0]) / 2))
    columns = numeric[first:].sum(axis=0) >= np.maximum(words[first:].sum(axis=0), 1)
    if not columns.any():
        columns = numeric[first]
    top = _row_of_names(rows[: first + 1], kinds[:first], columns)
    if top is not None and reading.header is None:
        check_names(rows[top], rows[first:], values[top], columns, place(top))
    if reading.header is False:
        top, first = None, first if top is None else top
    elif top is None:
        labels = [] if columns[0] else [row[0] for row in rows[first:] if row]
        if reading.header or numbers_are_names(values[first:, columns], labels, place(first)):
            top = first
    if top is None:
        while first and _is_gappy(rows[first - 1], len(rows[first]), kinds[first - 1, columns]):
            first -= 1
        return _layout(rows, None, first, spelling)
    start, textual = top + 1, words[first:].any(axis=0)
    while start < first and not numeric[start, columns].any() and are_units(rows[start], columns, textual):
        start += 1
    return _layout(rows, top, start, spelling)


def _row_of_names(rows: Rows, kinds: Array, columns: Array) -> int | None:
    """The row, of those above the last, with the most words over the `columns` of numbers."""
    found = {}
    for number, (row, kind) in enumerate(zip(rows, kinds, strict=False)):
        # R writes no name over its row names, which shifts its header one column to the left.
        over = np.roll(columns, -1) if len(row) == len(rows[-1]) - 1 else columns
        words = np.count_nonzero(kind[over] == WORD)
        if words and NUMBER not in kind:  # Na and Nd are elements too.
            gaps = np.flatnonzero((over & (kind == GAP))[: len(row)])
            words += sum(row[at].isalpha() for at in gaps.tolist())
        if words > columns.sum() / 2:
            found[number] = (words, len(set(row) - {""}), -number)
    return max(found, key=found.__getitem__, default=None)


def _is_gappy(row: Sequence[str], width: int, kinds: Array) -> bool:
    """Whether a row above the first full row of numbers is data too, and no title."""
    return len(row) == width and any(row[1:]) and bool((kinds == NUMBER).any() or (kinds == GAP).all())


def _layout(rows: Rows, top: int | None, start: int, spelling: Spelling) -> Layout:
    body = [row for row in rows[start:] if any(row[1:])]
    header = None if top is None else list(rows[top])
    width = Counter(map(len, body)).most_common(1)[0][0] if body else len(header or rows[-1])
    if header is not None:
        if header[0] == "#" and len(header) == width + 1:
            del header[0]
        header[0] = header[0].removeprefix("# ")
        if len(header) == width - 1 and all(len(row) >= width for row in body) and any(row[-1] for row in body):
            header.insert(0, "")
        named = max((position + 1 for position, name in enumerate(header) if name), default=0)
        width = len(header) if any(any(row[len(header) :]) for row in body) else max(named, min(width, len(header)))
        header = header[:width]
    skipped = [
        " ".join(filter(None, row))[:60] for number, row in enumerate(rows[:start]) if number != top and any(row)
    ]
    changes = [Change.naming("skipped", skipped, "lines", "titles or units")] if skipped else []
    return Layout(header, start, width, spelling, changes)
