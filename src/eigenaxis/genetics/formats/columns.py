"""The lists of samples and variants that go with a genotype file: columns separated by tabs or spaces."""

import codecs
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from eigenaxis.errors import InputError
from eigenaxis.genetics.panel import VARIANT_SCHEMA
from eigenaxis.runtime.memory import available_memory, format_size
from eigenaxis.runtime.streams import line_blocks, open_bytes

_MOST_COLUMNS = 1000


@dataclass(frozen=True)
class Columns:
    """Text columns, with the number in the file of each row's line under the name "line"."""

    path: Path
    table: pl.DataFrame

    def variants(self) -> pl.DataFrame:
        numbers = self.table["position"].cast(pl.Float64, strict=False)  # R writes 100000 as 1e+05.
        positions = numbers.cast(pl.Int64, strict=False)
        if len(bad := (positions != numbers).fill_null(True).arg_true()):
            row = self.table.row(bad[0], named=True)
            raise InputError(
                f"{self.path}, line {row['line']:,}: the position is {row['position']!r:.40}. "
                "Give a whole number of base pairs, and check the order of the columns."
            )
        return self.table.with_columns(position=positions).select(VARIANT_SCHEMA.names())


def read_bytes(path: Path) -> bytes:
    if not path.is_file():
        raise InputError(f"{path} does not exist. Put it beside the other files of its set, under the same name.")
    text, room = io.BytesIO(), available_memory() // 3
    with open_bytes(path) as file:
        for block in line_blocks(path, file, 2**22, 2**16):
            if b"\0" in block:
                raise InputError(f"{path} is not plain text. Unpack it, or save it as UTF-8.")
            text.write(block)
            if max(text.tell(), path.stat().st_size) > room:
                raise InputError(
                    f"{path} holds over {format_size(room)}, which is too much to parse in the memory available. "
                    "Keep fewer variants, such as those with `plink2 --maf 0.01`."
                )
    return text.getvalue().removeprefix(codecs.BOM_UTF8)


def parse_columns(path: Path, text: bytes, layouts: Sequence[Sequence[str]], first_line: int = 1) -> Columns:
    """Name the columns by the layout that has as many as the first line. Blank lines are skipped."""
    if b"\t" not in text:
        text = text.replace(b" ", b"\t")
    if b" " in text or b"\r" in text or text.startswith(b"\t") or (table := _split(text)) is None:
        text = b"\n".join([b"\t".join(line.split()) for line in text.splitlines()])
        table = _split(text)
    lines = None
    if table is None:
        lines = [(number, line) for number, line in enumerate(text.split(b"\n"), first_line) if line]
        table = _split(b"\n".join(line for _, line in lines))
        if table is None:
            raise InputError(_fault(path, lines, layouts))
    names = next((layout for layout in layouts if len(layout) == table.width), None)
    if names is None:
        raise InputError(_wrong_width(path, lines[0][0] if lines else first_line, table.width, layouts))
    table.columns = list(names)
    numbers = pl.Series([number for number, _ in lines]) if lines else pl.int_range(pl.len()) + first_line
    return Columns(path, table.with_columns(line=numbers))


def _split(text: bytes) -> pl.DataFrame | None:
    """The table, if single tabs separate the same number of fields on every line."""
    if not text[:1].strip() or text[: text.find(b"\n")].count(b"\t") > _MOST_COLUMNS:
        return None
    try:
        table = pl.read_csv(text, separator="\t", has_header=False, infer_schema=False, quote_char=None)
    except (pl.exceptions.PolarsError, OSError):
        return None
    return None if any(table.null_count().row(0)) else table


def _fault(path: Path, lines: list[tuple[int, bytes]], layouts: Sequence[Sequence[str]]) -> str:
    if not lines:
        return f"{path} is empty. Copy or make the file again."
    first = lines[0][1].count(b"\t") + 1
    expected = [layout for layout in layouts if len(layout) == first] or layouts
    for number, line in lines:
        if line.decode(errors="replace").encode() != line:
            return f"{path}, line {number:,} is not UTF-8 text. Save the file as UTF-8."
        if (width := line.count(b"\t") + 1) != len(expected[0]):
            return _wrong_width(path, number, width, expected)
    return f"{path} cannot be read as columns of text. Copy or make the file again."


def _wrong_width(path: Path, number: int, width: int, layouts: Sequence[Sequence[str]]) -> str:
    return (
        f"{path}, line {number:,} has {width:,} fields, where {len(layouts[0])} belong ({', '.join(layouts[0])}). "
        "Correct that line, or copy the file again if it was cut short."
    )
