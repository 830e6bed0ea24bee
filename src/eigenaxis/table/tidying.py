"""Rows that are no data: blank ones, comments, totals, and the notes below a table."""

import re

import numpy as np
import polars as pl

from eigenaxis.model.changes import Change
from eigenaxis.runtime.arrays import Array
from eigenaxis.table.numbers import WORD, Spelling
from eigenaxis.table.roles import read_columns
from eigenaxis.table.source import Batch

_TOTAL = re.compile(r"(grand |sub)?(totals?|totale|sum|summe|gesamt|mean|average|median|sd|std|合計|合计)\W*", re.I)
_SUM = re.compile(r"total|sum|gesamt|合", re.I)
_SPREAD = re.compile(r"(sd|std)\W*", re.I)
_IS_EMPTY = (pl.col("cell").str.strip_chars() == "").fill_null(True)
_LAST_ROWS = 8
_CHECKED_COLUMNS = 100


def lone_rows(frame: pl.DataFrame) -> Array:
    """Marks the rows with nothing after their first cell."""
    lone = np.ones(frame.height, bool)
    for position in range(frame.width - 1, 0, -1):
        if not (lone := lone & _empty(frame.to_series(position))).any():
            break
    return lone


def tidied(batch: Batch, spelling: Spelling, last: bool) -> Batch:
    """A batch without its blank rows, comments and subtotals and, at the end of the table, its notes and totals."""
    frame, first = batch.frame, batch.frame.to_series(0)
    lone = lone_rows(frame)
    unwanted = lone & _empty(first) if lone.any() else lone.copy()
    subtotals = _subtotals(frame, spelling) if first.dtype == pl.String else []
    unwanted[subtotals] = True
    notes, totals = [], []
    for row in map(int, np.flatnonzero(~unwanted)[::-1][:_LAST_ROWS] if last else []):
        if lone[row] and frame.width > 1 and first.dtype == pl.String and spelling.read(first[row])[1] == WORD:
            notes.append(row)
        elif _is_named_as_total(frame, row):
            totals.append(row)
        else:
            break
    # The name is not enough: Total is also a company, Average a rating, and SD a state.
    while totals and not _sums_up(frame, totals[-1], spelling):
        kept_row = totals.pop()
        notes = [row for row in notes if row > kept_row]
    if first.dtype == pl.String and lone.any():
        comments = first.str.contains(r"^\s*(#[ #]|#$|```)").fill_null(False).to_numpy()
        notes = sorted({*notes, *np.flatnonzero(lone & comments).tolist()})
    unwanted[notes + totals] = True
    if not unwanted.any():
        return batch
    changes = [
        Change.of("skipped", len(found), "lines", reason, (_first_words(frame, row)[1][:60] for row in sorted(found)))
        for found, reason in ((notes, "notes"), (subtotals + totals, "totals"))
        if found
    ]
    kept = np.flatnonzero(~unwanted)
    return Batch(frame.filter(~unwanted), lambda row: batch.place(int(kept[row])), batch.changes + changes)


def _first_words(frame: pl.DataFrame, row: int) -> tuple[int, str]:
    cells = (frame.item(row, position) for position in range(min(frame.width, 8)))
    return next(((at, str(cell).strip()) for at, cell in enumerate(cells) if cell and str(cell).strip()), (0, ""))


def _is_named_as_total(frame: pl.DataFrame, row: int) -> bool:
    """A row that begins with a word such as Total, which is not one of its column's categories."""
    position, word = _first_words(frame, row)
    return bool(_TOTAL.fullmatch(word)) and (frame.to_series(position).str.strip_chars() == word).sum() == 1


def _subtotals(frame: pl.DataFrame, spelling: Spelling) -> list[int]:
    """Rows such as "North Total" that hold the sums of their group, or of all the groups above."""
    named = frame.to_series(0).str.contains(r"(?i)\b(sub)?total\b")
    if not named.any():
        return []
    values = read_columns(frame.get_columns()[:_CHECKED_COLUMNS], spelling)[0]
    values = np.nan_to_num(values, posinf=0, neginf=0)
    found, start = [], 0
    sums = np.zeros((3, values.shape[1]))  # Since the last row so named, since the last true subtotal, and of all.
    for row in named.arg_true():
        sums += values[start:row].sum(axis=0)
        filled = values[row] != 0
        if np.isclose(values[row], sums, rtol=1e-3, atol=0)[:, filled].sum(axis=1).max() >= max(2, filled.sum() / 2):
            found.append(row)
            sums[1] = 0
        else:
            sums += values[row]
        sums[0], start = 0, row + 1
    return found


def _sums_up(frame: pl.DataFrame, row: int, spelling: Spelling) -> bool:
    """Whether a row holds the sums, means or medians of those above it, of which the frame may have only the last."""
    values = read_columns(frame.head(row + 1).get_columns()[:_CHECKED_COLUMNS], spelling)[0]
    values = values[:, np.isfinite(values[-1]) & np.isfinite(values[:-1]).any(axis=0) & ~np.isinf(values).any(axis=0)]
    if not values.size:
        return not _SPREAD.fullmatch(_first_words(frame, row)[1])
    claimed, above = values[-1], values[:-1]
    total, near = np.nansum(above, axis=0), 0.1 * np.nanstd(above, axis=0)
    is_sum = np.abs(claimed - total) <= near
    beyond = np.abs(claimed) > np.nanmax(np.abs(above), axis=0)
    is_centre = np.abs(claimed - [np.nanmean(above, axis=0), np.nanmedian(above, axis=0)]) <= near
    if _SUM.search(_first_words(frame, row)[1]) and ((is_sum & beyond).any() or beyond.all()):
        return True
    return bool(max(is_sum.mean(), *is_centre.mean(axis=1)) >= 0.5)


def _empty(column: pl.Series) -> Array:
    if column.dtype != pl.String:
        return column.is_null().to_numpy() if column.has_nulls() else np.zeros(len(column), bool)
    return column.to_frame("cell").select(_IS_EMPTY).to_series().to_numpy()
