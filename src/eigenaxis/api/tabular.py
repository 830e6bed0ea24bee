"""Labelled tables as CSV or Parquet."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

from eigenaxis.matrices.devices import to_host
from eigenaxis.matrices.disk.pages import drop_pages
from eigenaxis.runtime.arrays import spans_of
from eigenaxis.runtime.progress import track
from eigenaxis.runtime.threads import ordered_map

SLAB_CELLS = 2**17
MOST_WRITERS = 4


def write_table(path: Path, label_name: str, labels: Any, names: Sequence[str], values: Any) -> None:
    """A first column of labels, or of numbers from 1 where there are none, then one column a name.

    Rows are written slab by slab, so `values` may be larger than memory.
    """

    def frame(span: slice) -> pl.DataFrame:
        first, slab = _label_column(label_name, labels, span), to_host(values[span])
        columns: Any = pl.DataFrame(np.asfortranarray(slab), list(names), orient="row") if len(names) else []
        drop_pages(slab)
        return pl.DataFrame([first, *columns])

    def lines(span: slice) -> memoryview:
        _as_texts(frame(span)).write_csv(buffer := io.BytesIO(), include_header=not span.start)
        return buffer.getbuffer()

    if hasattr(values, "columns") or not hasattr(values, "shape"):
        values = np.asarray(values)
    spans = spans_of(values.shape[0], max(1000, SLAB_CELLS // max(len(names), 1)))
    if len(spans) < 2:
        return write_frame(path, frame(slice(0, values.shape[0])))
    step = f"Writing {path.name}"
    with path.open("wb") as file:
        if path.suffix == ".parquet":
            frames = track(map(frame, spans), step, len(spans))
            register_io_source(lambda *_: frames, schema=frame(slice(0, 1)).schema).sink_parquet(file)
        else:
            file.writelines(track(ordered_map(lines, spans, MOST_WRITERS), step, len(spans)))


def _label_column(name: str, labels: Any, span: slice) -> pl.Series:
    if labels is None:
        return pl.int_range(span.start + 1, span.stop + 1, eager=True).alias(name)
    if isinstance(labels, pl.Series) or (isinstance(labels, np.ndarray) and labels.dtype.kind in "iuU"):
        return pl.Series(name, labels[span])
    return pl.Series(name, list(map(str, labels[span])), pl.String)


def write_frame(path: Path, frame: pl.DataFrame) -> None:
    """Write by the path's suffix. In a CSV, text that a spreadsheet would run as a formula gets an apostrophe."""
    with path.open("wb") as file:
        if path.suffix == ".parquet":
            frame.write_parquet(file)
        else:
            _as_texts(frame).write_csv(file)


def _as_texts(frame: pl.DataFrame) -> pl.DataFrame:
    safe = frame.with_columns(pl.col(pl.String).pipe(_as_text)) if pl.String in frame.dtypes else frame.clone()
    safe.columns = pl.DataFrame({"name": frame.columns}).select(_as_text(pl.col("name")))["name"].to_list()
    return safe


def _as_text(column: pl.Expr) -> pl.Expr:
    formula = column.str.contains(r"^\s*[=+\-@]|^[\t\r]") & column.cast(pl.Float64, strict=False).is_null()
    return pl.when(formula).then(column.str.replace("^", "'")).otherwise(column)
