"""Tables held as a grid of text: sheets of a workbook, and any table that is turned on its side."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from eigenaxis.errors import InputError
from eigenaxis.table.layout import find_layout
from eigenaxis.table.source import Batch, Reading, Source, check_width, sample_rows, text_frame
from eigenaxis.table.tidying import sample_of, tidied

MOST_CELLS = 100_000_000


def grid_source(
    name: str, grid: pl.DataFrame, reading: Reading, place: Callable[[int], str], names: Sequence[str] = ()
) -> Source:
    """Find the table in a grid. `place` names a row. `names` is a first row of words that was read on its own."""
    check_width(name, grid.width)
    count, above = sample_rows(grid.width), [names] if names else []
    top = grid.head(200 if names else count + 20).cast(pl.String).rows()
    rows = [[(cell or "").strip() for cell in row] for row in (*above, *top)]
    if not any(map(any, rows)):
        raise InputError(f"{name} holds no values. Check the step that wrote it, or choose a sheet with --sheet.")
    layout = find_layout(rows, reading, lambda row: f"{name}, {place(row)}")
    header = layout.header and layout.header + [""] * (grid.width - len(layout.header))
    body = Batch(grid.slice(layout.start - len(above)), lambda row: place(layout.start + row))
    sample, jobs = sample_of(body.frame.head(count), layout.spelling), [partial(tidied, body, layout.spelling, True)]
    return Source(name, header, sample, layout.spelling, lambda _: iter(jobs), body.frame.height, layout.changes)


def transposed(source: Source, reading: Reading) -> Source:
    """The table with its rows as columns, read afresh so that each gets its own name and type."""
    frames, changes, rows = [], list(source.changes), 0
    positions = list(map(str, range(source.sample.width)))
    if source.header is not None:
        frames.append(text_frame([source.header], source.sample.width))
    for job in source.batches([]):
        batch = job()
        frames.append(pl.DataFrame(batch.frame.cast(pl.String).get_columns(), schema=positions))
        changes += batch.changes
        rows += batch.frame.height
        check_width(f"{source.name}, transposed,", rows)
        check_cells(source.name, rows * batch.frame.width)
    grid = pl.concat(frames)
    if not grid.height:
        raise InputError(f"{source.name} holds no rows of data. Check the step that wrote it.")
    turned = grid.transpose(column_names=np.arange(grid.height).astype(str).tolist())
    found = grid_source(
        source.name, turned, replace(reading, transpose=False), lambda row: f"cell {row + 1} of the row"
    )
    return replace(found, changes=changes + found.changes, details=source.details)


def check_cells(name: str, cells: int) -> None:
    if cells > MOST_CELLS:
        raise InputError(
            f"{name} spans over {MOST_CELLS:,} cells, the limit for sheets and for --transpose. "
            "Remove stray cells, or save it as CSV or .npy with one row an observation."
        )
