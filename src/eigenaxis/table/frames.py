"""Tables whose columns have types already: data frames, and Parquet and Arrow files."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from eigenaxis.errors import InputError
from eigenaxis.matrices.frames import is_pandas
from eigenaxis.runtime.arrays import Array, as_slice, spans_of
from eigenaxis.runtime.files import refusing_damage
from eigenaxis.runtime.memory import budget
from eigenaxis.table.columns import positions_by_type
from eigenaxis.table.numbers import Spelling, decimal_mark
from eigenaxis.table.parquet import slices_within
from eigenaxis.table.source import Batch, Reading, Source, check_width, sample_rows
from eigenaxis.table.totals import FOOTER_ROWS, named_as_totals

BATCH_CELLS = 2**20
_COPY_AGAIN = "Copy or export it again."


def frame_source(data: Any, reading: Reading) -> Source:
    """A pandas, Polars or Arrow table, a Polars query, or a dict of columns."""
    name, header = "The data frame", None
    if isinstance(data, pl.LazyFrame):
        return _query_source(data, name, reading)
    if is_pandas(data):
        header, data = _from_pandas(data)
    try:
        frame = data if isinstance(data, pl.DataFrame) else pl.DataFrame(data, strict=False)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(f"A {type(data).__name__} cannot be read as a table ({error}). Give a data frame.") from error
    return _source(name, header or frame.columns, frame.height, frame.head, frame.iter_slices, reading)


def arrow_source(path: Path, name: str, reading: Reading) -> Source:
    return _query_source(pl.scan_ipc(path.absolute(), glob=False), name, reading)


def parquet_source(path: Path, name: str, reading: Reading, memory: int | None) -> Source:
    source = _query_source(pl.scan_parquet(path.absolute(), glob=False), name, reading, budget(memory))
    with refusing_damage(name, _COPY_AGAIN), path.open("rb") as file:
        index = json.loads(pl.read_parquet_metadata(file).get("pandas", "{}")).get("index_columns", ())
    return replace(source, index=index)


def _query_source(query: pl.LazyFrame, name: str, reading: Reading, room: int | None = None) -> Source:
    with refusing_damage(name, _COPY_AGAIN):
        header, rows = query.collect_schema().names(), query.select(pl.len()).collect().item()
    if room and 32 * rows * len(header) >= room:
        read = partial(slices_within, query, room)
        return _source(name, header, rows, lambda n: pl.concat(read(min(n, rows), n)), partial(read, rows), reading)
    return _source(
        name, header, rows, lambda n: query.head(n).collect(), lambda n: query.collect_batches(chunk_size=n), reading
    )


def _source(
    name: str,
    header: list[str],
    rows: int,
    head: Callable[[int], pl.DataFrame],
    slices: Callable[[int], Iterable[pl.DataFrame]],
    reading: Reading,
) -> Source:
    check_width(name, len(header))
    if not header:
        raise InputError(f"{name} has no columns. Check the step that made it.")
    with refusing_damage(name, _COPY_AGAIN):
        sample = plain(head(sample_rows(len(header))))
    size = max(BATCH_CELLS // len(header), 500)

    def batches(numbers: Sequence[int]) -> Iterator[Callable[[], Batch]]:
        start = 0
        with refusing_damage(name, _COPY_AGAIN):
            for frame in slices(size):
                yield partial(_batch, frame, start, rows)
                start += frame.height

    texts = sample.select(pl.col(pl.String))
    decimal = reading.decimal or decimal_mark(cell for column in texts for cell in column if cell)
    spelling = Spelling(decimal, reading.na_values)
    return Source(name, header, sample, spelling, batches, rows, batch_count=rows // size + 1, typed=True)


def _batch(frame: pl.DataFrame, start: int, rows: int) -> Batch:
    frame, last = plain(frame), start + frame.height > rows - FOOTER_ROWS
    return Batch(frame, lambda row: f"row {start + row + 1}", totals=named_as_totals(frame, last))


def plain(frame: pl.DataFrame) -> pl.DataFrame:
    """Every column as numbers or as text."""
    if all(dtype.is_numeric() or dtype == pl.String for dtype in set(frame.dtypes)):
        return frame
    return pl.DataFrame([column if column.dtype.is_numeric() else _as_text(column) for column in frame])


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series(column.name, [None if item is None else str(item) for item in column.to_list()], pl.String)
    if column.dtype == pl.Categorical or isinstance(column.dtype, pl.Enum):
        return column.cast(pl.String).cast(pl.Categorical)
    text = column.cast(pl.String)
    return text.str.replace(r"( 00:00:00)?(\.0+)?$", "") if column.dtype.is_temporal() else text


def _from_pandas(frame: Any) -> tuple[list[str], pl.DataFrame]:
    """Through NumPy, since Polars's own conversion needs pyarrow and unique text names."""
    import pandas

    header, parts = list(map(_joined, frame.columns.tolist())), []
    names = list(map(str, range(len(header))))
    for dtype, alike in positions_by_type(frame.dtypes.tolist()).items():
        if isinstance(dtype, np.dtype) and dtype.kind in "fiu" and len(alike) > 1:
            block = frame if len(alike) == len(names) else frame.iloc[:, as_slice(np.array(alike))]
            parts.append(_from_block(block.to_numpy(), [names[position] for position in alike]))
        else:
            parts.append(pl.DataFrame({names[position]: _from_column(frame.iloc[:, position]) for position in alike}))
    if not parts:
        return header, pl.DataFrame()
    table = reduce(pl.DataFrame.hstack, parts)
    table = table if table.columns == names else table[:, names]
    if not isinstance(frame.index, pandas.RangeIndex) or not frame.index.equals(pandas.RangeIndex(len(frame))):
        header = ["", *header]
        table.insert_column(0, pl.Series("index", list(map(_joined, frame.index.tolist())), pl.String))
    return header, table


def _from_block(values: Array, names: list[str]) -> pl.DataFrame:
    rows, columns = values.shape
    if 0 < 4 * rows < columns:  # Each Series has a fixed cost, so the fewer are made.
        return pl.from_numpy(np.ascontiguousarray(values), orient="col").transpose(column_names=names)
    if not values.flags.f_contiguous:
        stored, values = values, np.empty(values.shape, values.dtype, order="F")
        for span in spans_of(rows, max(256, 2**15 // columns)):  # Turned while it is in cache.
            values[span] = stored[span]
    cells = pl.Series(values.ravel("F"))
    return pl.DataFrame([cells.slice(at * rows, rows).alias(name) for at, name in enumerate(names)])


def _from_column(column: Any) -> pl.Series:
    if column.dtype.kind not in "fiu":
        texts = pl.Series(column.astype(str).astype(object).where(column.notna(), None).tolist(), dtype=pl.String)
        return texts.cast(pl.Categorical) if column.dtype == "category" else texts
    if column.hasnans:
        return pl.Series(column.to_numpy("float32" if column.dtype == "float32" else "float64", na_value=np.nan))
    return pl.Series(column.to_numpy(getattr(column.dtype, "numpy_dtype", None)))


def _joined(label: Any) -> str:
    return " ".join(map(str, label)) if isinstance(label, tuple) else str(label)
