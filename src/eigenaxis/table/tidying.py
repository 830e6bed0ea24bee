"""Rows that are no data: blank ones, comments, headings, and the notes below a table."""

import numpy as np
import polars as pl

from eigenaxis.model.changes import Change
from eigenaxis.runtime.arrays import Array
from eigenaxis.table.columns import read_columns
from eigenaxis.table.numbers import WORD, Spelling
from eigenaxis.table.source import Batch
from eigenaxis.table.totals import FOOTER_ROWS, named_as_totals, true_totals

_TRIED_COLUMNS = 10
_IS_EMPTY = (pl.col("cell").str.strip_chars() == "").fill_null(True)


def lone_rows(frame: pl.DataFrame) -> Array:
    """Marks the rows with nothing after their first cell."""
    lone = np.ones(frame.height, bool)
    for position in range(frame.width - 1, 0, -1)[:_TRIED_COLUMNS]:
        if not (lone := lone & _empty(frame.to_series(position))).any():
            return lone
    if rest := frame.filter(lone).get_columns()[1:-_TRIED_COLUMNS]:  # Few rows are left, so one call takes them all.
        lone[lone] = _empty(pl.concat([column.cast(pl.String) for column in rest])).reshape(len(rest), -1).all(axis=0)
    return lone


def tidied(batch: Batch, spelling: Spelling, last: bool) -> Batch:
    """A batch without its blank rows, comments and closing notes, and with the rows that may be totals marked."""
    frame, place, changes = batch.frame, batch.place, batch.changes
    if (lone := lone_rows(frame)).any():
        first = frame.to_series(0)
        unwanted = lone & _empty(first)
        if first.dtype == pl.String and (notes := _notes(frame, lone, unwanted, spelling, last)):
            unwanted[notes] = True
            changes = [
                Change.of(
                    "skipped", len(notes), "lines", "headings or notes", (first[row].strip()[:60] for row in notes)
                )
            ]
        kept = np.flatnonzero(~unwanted)
        frame, place = frame.filter(~unwanted), lambda row: batch.place(int(kept[row]))
    return Batch(frame, place, changes, named_as_totals(frame, last))


def sample_of(frame: pl.DataFrame, spelling: Spelling) -> pl.DataFrame:
    """The rows of data among a table's first, to judge its columns by."""
    batch = tidied(Batch(frame, str), spelling, True)
    if not any(batch.totals.values()):
        return batch.frame
    values = read_columns(batch.frame.get_columns()[:100], spelling).values
    totals = true_totals(np.where(np.isinf(values), np.nan, values), batch.totals)
    return batch.frame.filter(~np.isin(np.arange(len(values)), totals))


def _notes(frame: pl.DataFrame, lone: Array, blank: Array, spelling: Spelling, last: bool) -> list[int]:
    """Comments, headings between the rows, and the lone words below the last row of data."""
    first = frame.to_series(0)
    notes = set(np.flatnonzero(lone & first.str.contains(r"^\s*(#[ #]|#$|```)").fill_null(False).to_numpy()).tolist())
    if frame.width > 2 and (lone & ~blank).any():
        # An observation with no values is labelled as the others are: by one of their words, or numbered like them.
        shapes = first.str.strip_chars().str.replace_all(r"\d+", "0")
        apart = lone & ~blank & ~shapes.is_in(shapes.filter(~lone).implode()).fill_null(True).to_numpy()
        notes.update(row for row in np.flatnonzero(apart).tolist() if spelling.read(first[row])[1] == WORD)
    if last and frame.width > 1:
        totals = named_as_totals(frame, last)
        for row in np.flatnonzero(~blank)[::-1][: 10 * FOOTER_ROWS].tolist():
            if lone[row] and spelling.read(first[row])[1] == WORD:
                notes.add(row)
            elif not totals.get(row):
                break
    return sorted(notes)


def _empty(column: pl.Series) -> Array:
    if not (column.cast(pl.Float64, strict=False) if column.dtype == pl.String else column).has_nulls():
        return np.zeros(len(column), bool)
    if column.dtype != pl.String:
        return column.is_null().to_numpy()
    return column.to_frame("cell").select(_IS_EMPTY).to_series().to_numpy()
