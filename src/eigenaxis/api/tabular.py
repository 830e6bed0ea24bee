"""Labelled tables as CSV or Parquet."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl


def write_table(path: Path, label_name: str, labels: Any, names: Sequence[str], values: Any) -> None:
    """A first column of labels, or of numbers from 1 where there are none, then one column a name."""
    values = np.asarray(values)
    if labels is None:
        first = pl.int_range(1, len(values) + 1, eager=True).alias(label_name)
    elif isinstance(labels, pl.Series) or (isinstance(labels, np.ndarray) and labels.dtype.kind in "iuU"):
        first = pl.Series(label_name, labels)
    else:
        first = pl.Series(label_name, [str(label) for label in labels], pl.String)
    frame = pl.DataFrame([first, *(pl.Series(name, column) for name, column in zip(names, values.T, strict=True))])
    write_frame(path, frame)


def write_frame(path: Path, frame: pl.DataFrame) -> None:
    """Write by the path's suffix. In a CSV, text that a spreadsheet would run as a formula gets an apostrophe."""
    with path.open("wb") as file:
        if path.suffix == ".parquet":
            frame.write_parquet(file)
        else:
            frame.with_columns(pl.col(pl.String).pipe(_as_text)).write_csv(file)


def _as_text(column: pl.Expr) -> pl.Expr:
    formula = column.str.contains(r"^\s*[=+\-@]|^[\t\r]") & column.cast(pl.Float64, strict=False).is_null()
    return pl.when(formula).then(column.str.replace("^", "'")).otherwise(column)
