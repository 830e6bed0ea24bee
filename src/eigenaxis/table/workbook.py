"""Excel and OpenDocument workbooks."""

import re
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import fastexcel
import polars as pl

from eigenaxis.api.labels import listed
from eigenaxis.errors import InputError
from eigenaxis.model.changes import Change
from eigenaxis.runtime.memory import format_size
from eigenaxis.runtime.threads import ordered_map
from eigenaxis.table.grids import check_cells, grid_source
from eigenaxis.table.numbers import decimal_mark
from eigenaxis.table.source import Reading, Source

MOST_BYTES = 2 * 10**9
_SIDE_BY_SIDE_BYTES = 10**8
_DAMAGE = (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, UnicodeError)


def workbook_source(path: Path, name: str, reading: Reading) -> Source:
    """The chosen sheet, or else the only visible one that holds a table of numbers."""
    try:
        _check_size(path, name)
        book = fastexcel.read_excel(content := path.read_bytes())
        sheet = _named_sheet(book, name, reading.sheet) if reading.sheet is not None else _sheet_with_table(book, name)
        grid, decimal = _grid(content, sheet, reading.decimal)
    except BaseException as error:
        # A damaged file can make the Rust library panic, and the class of that error cannot be imported.
        if not isinstance(error, _DAMAGE) and type(error).__name__ != "PanicException":
            raise
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{name} is not a workbook that can be read ({cause}). Save it again as xlsx or CSV."
        ) from error
    source = grid_source(name, grid, replace(reading, decimal=decimal), lambda row: f"sheet {sheet!r}, row {row + 1}")
    if reading.sheet is None and (others := [other for other in book.sheet_names if other != sheet]):
        source.changes.insert(0, Change.of("skipped", len(others), "sheets", f"the table is in {sheet!r}", others))
    return replace(source, details={"sheet": sheet})


def _check_size(path: Path, name: str) -> None:
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if (size := sum(member.file_size for member in archive.infolist())) > MOST_BYTES:
            raise InputError(
                f"{name} unpacks to {format_size(size)}, and the limit is {format_size(MOST_BYTES)}. Save it as CSV."
            )
        for member in archive.namelist():
            # A sheet is read as a full grid, so one stray cell far away costs as much as a table of that size.
            if span := re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d+)"', archive.open(member).read(4096)):
                columns = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(span[1])))
                check_cells(name, columns * int(span[2]))


def _named_sheet(book: Any, name: str, wanted: str | int) -> str:
    names: list[str] = book.sheet_names
    by_number = {str(number): sheet for number, sheet in enumerate(names, 1)}
    known = by_number | {sheet.casefold(): sheet for sheet in names}
    if (sheet := known.get(str(wanted).casefold())) is None:
        raise InputError(f"{name} has no sheet {wanted!r}. Give --sheet one of {listed(names)}, or a number from 1.")
    return sheet


def _sheet_with_table(book: Any, name: str) -> str:
    if len(book.sheet_names) == 1:
        return book.sheet_names[0]
    tables = []
    for title in book.sheet_names:
        sheet = book.load_sheet(title, header_row=None, n_rows=200, dtypes="string")
        counts = [column.str.contains(r"^\W*\d[\d\W]*$").sum() for column in pl.DataFrame(sheet)] if sheet.width else []
        if sheet.visible == "visible" and sum(count >= 3 for count in counts) >= 2:
            tables.append(title)
    if len(tables) > 1:
        raise InputError(f"{name} has tables in the sheets {listed(tables)}. Choose one with --sheet.")
    return (tables or book.sheet_names)[0]


def _grid(content: bytes, title: str, decimal: str | None) -> tuple[pl.DataFrame, str | None]:
    """The sheet as text, and the decimal mark that its numbers are written with."""

    def load(dtype: Any) -> pl.DataFrame:
        sheet = fastexcel.read_excel(content).load_sheet(title, header_row=None, skip_rows=0, dtypes=dtype, eager=True)
        return pl.DataFrame(sheet) if sheet.num_columns else pl.DataFrame({"": []}, {"": pl.String})

    # As text, the library rounds numbers; as numbers, it loses text and turns dates into day counts.
    grid, floats = ordered_map(load, ["string", "float"], 2 if len(content) < _SIDE_BY_SIDE_BYTES else 1)
    texts, numbers = pl.concat(grid.get_columns()), pl.concat(floats.get_columns()).cast(pl.Float64)
    written = texts.cast(pl.Float64, strict=False)
    decimal = decimal or decimal_mark(texts.filter(texts.str.contains(",", literal=True)))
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
