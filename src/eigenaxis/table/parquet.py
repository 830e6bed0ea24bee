"""A Parquet file in slices of rows, within a memory budget.

Polars decodes several whole row groups at once, and one may be the whole file. So it is asked for a few columns at a
time, which wait in a scratch file for the others.
"""

import tempfile
from collections.abc import Iterator
from typing import IO

import polars as pl

_ROWS_AT_ONCE = 2**19
_BYTES_A_CELL = 96
"""What decoding a cell takes from the budget, with room for the rest of the run."""


def slices_within(query: pl.LazyFrame, budget: int, rows: int, size: int) -> Iterator[pl.DataFrame]:
    """The first `rows` rows, at most `size` at a time."""
    names, height = query.collect_schema().names(), query.select(pl.len()).collect().item()
    width = max(1, budget // (_BYTES_A_CELL * min(height, _ROWS_AT_ONCE)))
    bands = [names[start : start + width] for start in range(0, len(names), width)]
    size = max(1, min(size, budget // (256 * len(names))))
    for start in range(0, rows, _ROWS_AT_ONCE):
        part = query.slice(start, min(_ROWS_AT_ONCE, rows - start))
        if len(bands) == 1:
            yield from part.collect().iter_slices(size)
            continue
        with tempfile.TemporaryFile(prefix="eigenaxis-") as scratch:
            spans = [
                [_spooled(one, scratch) for one in part.select(band).collect().iter_slices(size)] for band in bands
            ]
            for row in zip(*spans, strict=True):
                yield pl.DataFrame([column for span in row for column in _fetched(scratch, *span)])


def _spooled(part: pl.DataFrame, scratch: IO[bytes]) -> tuple[int, int]:
    return scratch.tell(), scratch.write(part.write_ipc_stream(None).getbuffer())


def _fetched(scratch: IO[bytes], start: int, length: int) -> pl.DataFrame:
    scratch.seek(start)
    return pl.read_ipc_stream(scratch.read(length))
