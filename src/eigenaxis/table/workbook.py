"""Excel and OpenDocument workbooks."""

import fnmatch
import io
import logging
import re
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import fastexcel
import polars as pl

from eigenaxis.errors import InputError
from eigenaxis.model.changes import Change
from eigenaxis.runtime.files import refusing_damage
from eigenaxis.runtime.memory import format_size
from eigenaxis.runtime.threads import ordered_map
from eigenaxis.runtime.wording import listed
from eigenaxis.table.frames import plain
from eigenaxis.table.grids import MOST_CELLS, check_cells, grid_source
from eigenaxis.table.numbers import WORD, Spelling, decimal_mark
from eigenaxis.table.source import Reading, Source

MOST_BYTES = 2 * 10**9
_SIDE_BY_SIDE_BYTES = 10**8
_SAVE_AGAIN = "Save the workbook again, as xlsx or CSV."
_NUMBER_LIKE = r"^\W*\d[\d.,'\s]*\W*$"
_TRIAL = f"""
import contextlib, sys, fastexcel
with contextlib.suppress(ImportError, ValueError):
    import resource
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, ({40 * MOST_CELLS},) * 2)
book = fastexcel.read_excel(sys.stdin.buffer.read())
for title in book.sheet_names:
    book.load_sheet(title, header_row=None, skip_rows=0, n_rows=1)
"""

# The library logs a line for each column of a sheet that has no values.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


def workbook_source(path: Path, name: str, reading: Reading) -> Source:
    """The chosen sheet, or else the only visible one that holds a table of numbers."""
    content, names = path.read_bytes(), list[str]()
    with refusing_damage(name, _SAVE_AGAIN):
        if not _declares_a_safe_size(content, name):
            _try_apart(content, name)
        book = fastexcel.read_excel(content)
        sheet, grid = _chosen_sheet(book, name, reading.sheet)
        if _is_headed_table(grid) and reading.header is not False and not reading.transpose:
            names = ["" if column.startswith("__UNNAMED__") else column for column in grid.columns]
            grid = plain(grid)
        else:
            grid, decimal = _as_text(content, sheet, reading.decimal)
            reading = replace(reading, decimal=decimal)
    source = grid_source(name, grid, reading, lambda row: f"sheet {sheet!r}, row {row + 1}", names)
    if reading.sheet is None and (others := [other for other in book.sheet_names if other != sheet]):
        source.changes.insert(0, Change.naming("skipped", others, "sheets", f"the table is in {sheet!r}"))
    return replace(source, details={"sheet": sheet})


def _declares_a_safe_size(content: bytes, name: str) -> bool:
    """A sheet is read as a full grid, so one stray cell far away costs as much as a table of that size."""
    if not content.startswith(b"PK"):
        return False
    archive = zipfile.ZipFile(io.BytesIO(content))
    if (size := sum(member.file_size for member in archive.infolist())) > MOST_BYTES:
        raise InputError(
            f"{name} unpacks to {format_size(size)}, and the limit is {format_size(MOST_BYTES)}. Save it as CSV."
        )
    declared = []
    for member in fnmatch.filter(archive.namelist(), "xl/worksheets/*.xml"):
        start = archive.open(member).read(4096)
        if span := re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d+)"', start):
            columns = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(span[1])))
            check_cells(name, columns * int(span[2]))
        declared.append(bool(span or re.search(rb"<sheetData ?(/>|></)", start)))
    return bool(declared) and all(declared)


def _try_apart(content: bytes, name: str) -> None:
    """Read the workbook in a process of its own first, since the library ends the process if memory is refused."""
    trial = subprocess.run([sys.executable, "-P", "-c", _TRIAL], input=content, capture_output=True)
    if trial.returncode not in (0, 1):  # 1 is an ordinary error, which the real reading then reports.
        raise InputError(
            f"{name} is damaged, or has a sheet that spans more than the limit of {MOST_CELLS:,} cells. "
            "Remove stray cells, or save it as CSV."
        )


def _chosen_sheet(book: Any, name: str, wanted: str | int | None) -> tuple[str, pl.DataFrame]:
    """A sheet's title, and its columns as the library types them, named by its first row."""
    titles = book.sheet_names if wanted is None else [_named_sheet(book, name, wanted)]
    tables, first = {}, None
    for title in titles:
        sheet = book.load_sheet(title, skip_rows=0, schema_sample_rows=None)
        grid = pl.DataFrame(sheet) if sheet.width else pl.DataFrame()
        first = first or (title, grid)
        if len(titles) > 1 and sheet.visible == "visible" and sum(map(_holds_numbers, grid.head(200))) >= 2:
            tables[title] = grid
        if len(tables) > 1:
            raise InputError(f"{name} has tables in the sheets {listed(tables)}. Choose one with --sheet.")
    if first is None:
        raise InputError(f"{name} has no sheets. Check the step that wrote it.")
    return next(iter(tables.items()), first)


def _holds_numbers(column: pl.Series) -> bool:
    return column.cast(pl.String).str.contains(_NUMBER_LIKE).sum() >= 3


def _is_headed_table(grid: pl.DataFrame) -> bool:
    """Whether the first row is all distinct words and each column is of one type, so that the typing lost nothing."""
    names = grid.columns[grid.columns[:1] == ["__UNNAMED__0"] :]
    known = set(names)
    if any(name.startswith("__UNNAMED__") or name.rpartition("_")[0] in known for name in names):
        return False
    if any(Spelling().read(name)[1] != WORD for name in names) or pl.Float64 not in grid.dtypes:
        return False
    texts = [column for column in grid if column.dtype == pl.String]
    return not any(column.str.contains(_NUMBER_LIKE).any() for column in texts)


def _named_sheet(book: Any, name: str, wanted: str | int) -> str:
    names: list[str] = book.sheet_names
    by_number = {str(number): sheet for number, sheet in enumerate(names, 1)}
    known = by_number | {sheet.casefold(): sheet for sheet in names}
    if (sheet := known.get(str(wanted).casefold())) is None:
        raise InputError(f"{name} has no sheet {wanted!r}. Give --sheet one of {listed(names)}, or a number from 1.")
    return sheet


def _as_text(content: bytes, title: str, decimal: str | None) -> tuple[pl.DataFrame, str | None]:
    """Any sheet, as text, and the decimal mark that its numbers are written with."""

    def load(dtype: Any) -> pl.DataFrame:
        sheet = fastexcel.read_excel(content).load_sheet(title, header_row=None, skip_rows=0, dtypes=dtype)
        return pl.DataFrame(sheet) if sheet.width else pl.DataFrame({"": []}, {"": pl.String})

    # As text, the library rounds numbers; as numbers, it loses text and turns dates into day counts.
    grid, floats = ordered_map(load, ["string", "float"], 2 if len(content) < _SIDE_BY_SIDE_BYTES else 1)
    texts, numbers = pl.concat(grid.get_columns()), pl.concat(floats.get_columns()).cast(pl.Float64)
    written = texts.cast(pl.Float64, strict=False)
    decimal = decimal or decimal_mark(texts.filter(texts.str.contains(",", literal=True)).head(20_000))
    if decimal == ",":
        # Here the text 3.273 is not the number 3.273. Only true numbers can be read as truth values.
        rewrite = pl.concat(load("boolean").get_columns()).is_not_null() & written.is_not_null()
    else:
        rewrite = (written != numbers).fill_null(False)
    if rewrite.any():
        exact = numbers.cast(pl.String).str.strip_suffix(".0")
        texts = (exact.str.replace(".", ",", literal=True) if decimal == "," else exact).zip_with(rewrite, texts)
    texts, height = texts.str.strip_suffix(" 00:00:00"), grid.height
    return pl.DataFrame([texts.slice(at * height, height).alias(str(at)) for at in range(grid.width)]), decimal
