"""A Parquet file in slices of rows, within a memory budget.

Polars is faster, but decodes several whole row groups at once, and one may be the whole file. Arrow's reader holds a
page of each column that it reads, so a row group is decoded a few columns at a time, into a scratch file.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl
from pyarrow import default_memory_pool
from pyarrow.parquet import ParquetFile

_COLUMN_BYTES = 2**22


def first_rows(path: Path, budget: int, count: int) -> pl.DataFrame:
    with _opened(path) as file:
        parts = [next(_decoded(file, count, names, None)) for names in _bands(file, budget)]
    height = min(part.height for part in parts)
    return _beside([part.head(height) for part in parts])


def slices(path: Path, budget: int, size: int) -> Iterator[pl.DataFrame]:
    with _opened(path) as file:
        bands = _bands(file, budget)
        size = max(1, min(size, budget // (256 * sum(map(len, bands)))))
        if len(bands) == 1:
            yield from _decoded(file, size, bands[0], None)
            return
        for group in range(file.num_row_groups):
            with tempfile.TemporaryFile(prefix="eigenaxis-") as scratch:
                spans = [[_spooled(part, scratch) for part in _decoded(file, size, names, [group])] for names in bands]
                for row in zip(*spans, strict=True):
                    yield _beside([_fetched(scratch, *span) for span in row])


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with ParquetFile(path, pre_buffer=False, buffer_size=2**16) as file:
        yield file
    default_memory_pool().release_unused()


def _bands(file: Any, budget: int) -> list[list[str]]:
    """The columns, in sets that can be decoded together."""
    names: list[str] = file.schema_arrow.names
    largest = max(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
    width = max(1, budget // 3 // min(_COLUMN_BYTES, 2 * largest // len(names) + 1))
    return [names[start : start + width] for start in range(0, len(names), width)]


def _decoded(file: Any, size: int, names: list[str], groups: list[int] | None) -> Iterator[pl.DataFrame]:
    return map(pl.DataFrame, file.iter_batches(size, groups, names, use_threads=False))


def _spooled(part: pl.DataFrame, scratch: Any) -> tuple[int, int]:
    return scratch.tell(), scratch.write(part.write_ipc_stream(None).getbuffer())


def _fetched(scratch: Any, start: int, length: int) -> pl.DataFrame:
    scratch.seek(start)
    return pl.read_ipc_stream(scratch.read(length))


def _beside(parts: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.DataFrame([column for part in parts for column in part])
