"""CSV and its relatives. Polars parses each chunk; one that it rejects or may have misread is read cell by cell."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
import polars as pl

from eigenaxis.errors import InputError
from eigenaxis.table.dialect import check_marks, separator_of
from eigenaxis.table.layout import find_layout
from eigenaxis.table.numbers import GAPS, NUMBER
from eigenaxis.table.source import Batch, Reading, Source, check_width, sample_rows, text_frame
from eigenaxis.table.text import Text
from eigenaxis.table.tidying import lone_rows, sample_of, tidied

Schema = dict[str, type[pl.DataType]]

CHUNK_BYTES = 2**22
_TITLE_ROWS = 200
_USUAL_GAPS = frozenset(form for gap in GAPS - {""} for form in (gap, gap.upper(), gap.title()))


def delimited_source(path: Path, name: str, reading: Reading, memory: int | None) -> Source:
    text = Text(path, name, reading.encoding)
    head = next(text.chunks(CHUNK_BYTES), (b"", True))[0]
    if not head.strip():
        raise InputError(f"{name} is empty. Check the step that wrote it.")
    if not head[1:200:2].strip(b"\0") and len(head) > 3:
        raise InputError(f"{name} may be UTF-16 without a byte-order mark. If it is, give --encoding utf-16-le.")
    if head.count(b"\0", 0, 2**16) > min(len(head), 2**16) // 500 + 8 or re.search(rb"[\1-\6\x0e-\x19]", head[:512]):
        raise InputError(f"{name} is not a text table, nor another known kind. Export it as CSV, xlsx or Parquet.")
    return _Delimited(text, head, reading, memory).source()


class _Delimited:
    def __init__(self, text: Text, head: bytes, reading: Reading, memory: int | None) -> None:
        self.text, self.name = text, text.name
        top = b"".join(islice(io.BytesIO(head), _TITLE_ROWS + sample_rows(1)))
        lines = list(io.StringIO(self._decoded(top, lambda: 0), newline="\n"))
        self.separator = separator_of(self.name, lines, reading)
        width = max(line.count(self.separator) for line in lines) + 1
        check_width(self.name, width if self.separator != " " else max(len(line.split()) for line in lines))
        records = self._records(lines, lambda: 0, whole=False)
        found = list(islice(records, sample_rows(width) + _TITLE_ROWS * (width < 500)))
        if not any(any(row) for _, row in found):
            raise InputError(f"{self.name} holds no values. Check the step that wrote it.")
        rows = [row for _, row in found]
        self.layout = layout = find_layout(rows, reading, lambda row: f"{self.name}, line {found[row][0]}")
        check_marks(self.name, rows, layout, self.separator, reading)
        self.short_header = layout.start if reading.transpose else None
        self.skipped = found[layout.start][0] - 1 if layout.start < len(found) else len(lines)
        self.skipped_bytes = len("".join(lines[: self.skipped]).encode())
        body = [row for row in rows[layout.start :] if any(row)]
        self.sample = sample_of(text_frame(body, layout.width), layout.spelling)
        self.cells = body
        # Each column costs Polars a little in every chunk, so wide tables take larger ones.
        wanted = min(max(CHUNK_BYTES, 4000 * layout.width), 2**28, (memory or 2**40) // 24)
        self.size = max(wanted, self.skipped_bytes + 2**16)
        self.rows = text.path.stat().st_size * len(lines) // sum(map(len, lines))

    def source(self) -> Source:
        layout, details = self.layout, {"separator": self.separator, "encoding": self.text.encoding}
        source = Source(self.name, layout.header, self.sample, layout.spelling, self.batches, self.rows, layout.changes)
        return replace(source, details=details, batch_count=self.text.path.stat().st_size // self.size + 1)

    def batches(self, numbers: Sequence[int]) -> Iterator[Callable[[], Batch]]:
        types: list[type[pl.DataType]] = [pl.String] * self.layout.width
        for position in numbers:
            types[position] = pl.Float64
        schema = {str(position): dtype for position, dtype in enumerate(types)}
        # Polars takes one spelling of a gap for a column. Among text, NA and None may be real values.
        spellings = _USUAL_GAPS.intersection(chain.from_iterable(self.cells))
        counts = Counter(row[at] for row in self.cells for at in numbers if at < len(row)) if spellings else Counter()
        gaps = dict.fromkeys(map(str, numbers), max(sorted(spellings), key=counts.__getitem__)) if spellings else {}
        for index, (chunk, last) in enumerate(self.text.chunks(self.size)):
            yield partial(self._batch, chunk if index else chunk[self.skipped_bytes :], index, last, schema, gaps)

    def _batch(self, chunk: bytes, index: int, last: bool, schema: Schema, gaps: dict[str, str]) -> Batch:
        def before() -> int:
            return self.text.lines_before(index, self.size) if index else self.skipped

        spelling = self.layout.spelling
        if self.separator == " " and b'"' not in chunk:
            chunk = _single_spaced(chunk)
        # With a decimal comma, Polars would read the 1.234 that means 1234 as a fraction.
        frame = None if spelling.decimal == "," and b"." in chunk else self._parsed(chunk, schema, gaps)
        if frame is None or _may_have_blank_rows(frame):
            frame = self._parsed(chunk, dict.fromkeys(schema, pl.String), {})
        if frame is None:
            return tidied(self._cell_by_cell(chunk, before), spelling, last)
        return tidied(Batch(frame, lambda row: f"line {before() + row + 1}"), spelling, last)

    def _parsed(self, chunk: bytes, schema: Schema, gaps: dict[str, str]) -> pl.DataFrame | None:
        """The chunk by Polars, if it has exactly one full row a line."""
        mark = self.separator
        if chunk[-9:].rstrip().endswith((f'{mark}"'.encode(), b'\n"')):
            return None  # Polars panics on a quote that opens at the very end.
        try:
            frame = pl.read_csv(
                chunk,
                has_header=False,
                separator=mark,
                schema=schema,
                null_values=gaps or None,
                decimal_comma=self.layout.spelling.decimal == "," and mark != ",",
            )
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            return None
        codes, quoted = np.frombuffer(chunk, np.uint8), b'"' in chunk
        if quoted and (np.count_nonzero(codes[:-1] == 10) + 1 != frame.height or f'{mark} "'.encode() in chunk):
            return None
        if frame.to_series(frame.width - 1).has_nulls():  # Polars pads a short row without a word.
            texts = (column for column in frame if quoted and column.dtype == pl.String)
            inside = sum(int(column.str.count_matches(mark, literal=True).sum()) for column in texts)
            if np.count_nonzero(codes == ord(mark)) - inside != frame.height * (frame.width - 1):
                return None
        return frame

    def _cell_by_cell(self, chunk: bytes, before: Callable[[], int]) -> Batch:
        width, numbers, rows = self.layout.width, list[int](), list[list[str]]()
        for number, row in self._records(io.StringIO(self._decoded(chunk, before), newline="\n"), before):
            if len(row) == width - 1 and self.short_header is not None and not rows:
                row.insert(0, "")
            elif row and row[0].startswith(("# ", "##")) and len(row) != width:
                row = [self.separator.join(row)]
            elif any(row[width:]) or (len(row) < width and any(row[1:])) or self._is_cut_short(row):
                raise InputError(
                    f"{self.name}, line {before() + number}: the table has {width} columns, but this line has "
                    f"{len(row)}. Complete the line, put quotes around text that holds {self.separator!r}, "
                    "or give the right --separator."
                )
            numbers.append(number)
            rows.append(row)
        return Batch(text_frame(rows, width), lambda row: f"line {before() + numbers[row]}")

    def _is_cut_short(self, row: list[str]) -> bool:
        return 0 < len(row) < self.layout.width and self.layout.spelling.read(row[0])[1] == NUMBER

    def _records(
        self, lines: "Sequence[str] | io.StringIO", before: Callable[[], int], whole: bool = True
    ) -> Iterator[tuple[int, list[str]]]:
        """Each row's cells, with the number of its first line. Lines that are not `whole` may end inside quotes."""
        trimmed = (line.strip() + "\n" for line in lines) if self.separator == " " else lines
        reader = csv.reader(trimmed, delimiter=self.separator, skipinitialspace=True)
        start = 1
        try:
            for row in reader:
                if whole and reader.line_num > start and any(map(self._swallows_rows, row)):
                    raise csv.Error("a quote is never closed")
                if row or not whole:
                    yield start, list(map(str.strip, row))
                start = reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{self.name}, line {before() + start}: the line cannot be read ({error}). Check its quotes."
            ) from error

    def _swallows_rows(self, cell: str) -> bool:
        """Whether a quoted cell runs over lines that look like rows of the table."""
        cells = cell.split(self.separator)
        has_numbers = any(self.layout.spelling.read(part)[1] == NUMBER for part in cells[1 : self.layout.width + 1])
        return "\n" in cell and len(cells) >= self.layout.width and has_numbers

    def _decoded(self, chunk: bytes, before: Callable[[], int]) -> str:
        try:
            return chunk.decode()
        except UnicodeDecodeError as error:
            line = before() + chunk.count(b"\n", 0, error.start) + 1
            raise self.text.undecodable(f"{self.name}, line {line},") from error


def _single_spaced(chunk: bytes) -> bytes:
    """Aligned columns as Polars takes them: one space between cells, and none at the ends of a line."""
    codes = np.frombuffer(b"".join([b"\n", chunk, b"\n"]), np.uint8)
    codes = codes[:-1][(codes[:-1] != ord(" ")) | (codes[1:] > ord(" "))]
    return codes[1:][(codes[1:] != ord(" ")) | (codes[:-1] != ord("\n"))].tobytes()


def _may_have_blank_rows(frame: pl.DataFrame) -> bool:
    """Read as numbers, a blank row cannot be told from one that spells out its gaps."""
    first, lone = frame.to_series(0), lone_rows(frame)
    return bool(lone.any() and (first.dtype == pl.String or first.filter(lone).has_nulls()))
