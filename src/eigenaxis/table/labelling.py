"""The columns that are not analysed, as names for the rows and as variables to colour them by."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from eigenaxis.runtime.arrays import Array
from eigenaxis.table.columns import read_columns
from eigenaxis.table.numbers import NUMBER, Spelling
from eigenaxis.table.roles import DATE, IDENTIFIER, TEXT

_JUDGED_ROWS = 5000
# "None" and "-" are gaps among numbers, but often real categories.
_UNKNOWN = ["", "NA", "N/A", "n/a", "NaN", "nan", "#N/A", "NULL"]


def cleaned(column: pl.Series) -> pl.Series:
    if column.dtype.is_float() and (column.drop_nans() % 1 == 0).all():
        column = column.cast(pl.Int64, strict=False)
    return column.cast(pl.String).str.strip_chars(" \t\r\n\0\xa0").str.normalize("NFC")


def label_column(columns: Mapping[str, pl.Series], reasons: Mapping[str, str]) -> str | None:
    """The first column that tells the rows apart, or nearly does. Identifiers lead, unless they only count."""
    ranks = {}
    for name, column in columns.items():
        if reasons.get(name) in (IDENTIFIER, TEXT, DATE):
            cells = cleaned(column.head(_JUDGED_ROWS))
            if (distinct := cells.filter(cells != "").n_unique()) >= 0.9 * len(cells):
                counts = cells[:3].to_list() in (["0", "1", "2"], ["1", "2", "3"])
                ranks[name] = (distinct < len(cells), counts, reasons[name] != IDENTIFIER)
    return min(ranks, key=ranks.__getitem__, default=None)


def row_names(column: pl.Series) -> Array:
    numbered = column.dtype.is_integer() and not column.has_nulls()
    return (column if numbered else cleaned(column).fill_null("")).to_numpy()


def variable(column: pl.Series, spelling: Spelling) -> Array:
    """Numbers with NaN where every filled cell is one, else text with "" for what is unknown."""
    if (read_columns([column.head(200)], spelling).kinds <= NUMBER).all():
        values, kinds, _ = read_columns([column], spelling)
        if (kinds <= NUMBER).all() and not np.isnan(values).all():
            return values[:, 0]
    text = cleaned(column)
    return text.set(text.is_in(_UNKNOWN).fill_null(True), "").to_numpy()
