"""What separates the cells of a text table, and the doubts that a decimal comma casts on it."""

import csv
import re
from collections.abc import Sequence

from eigenaxis.errors import InputError
from eigenaxis.table.layout import Layout, Rows
from eigenaxis.table.numbers import GAPS, NUMBER, WORD, Spelling
from eigenaxis.table.source import Reading

SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "space": " ", "comma": ","}

_COMMA_NUMBER = re.compile(r"[-+−]?\d+(,\d+([eE][-+]?\d+)?)?")
_POINT_GROUPS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_UNGROUPED = re.compile(r"-?[1-9]\d{0,2}")


def separator_of(lines: Sequence[str], reading: Reading) -> str:
    if named := _named_separator(reading.separator):
        return named
    sniffed = _sniffed(lines[:: len(lines) // 40 + 1])
    return ";" if sniffed == "," and _is_one_column(lines, reading) else sniffed


def check_marks(name: str, rows: Rows, layout: Layout, separator: str, reading: Reading) -> None:
    """Refuse a file whose commas may be decimal marks, or whose points may mark thousands."""
    body = rows[layout.start :]
    if separator == "," and layout.header is None and layout.start and reading.separator is None:
        names = rows[layout.start - 1]
        halved = len(names) < layout.width <= 2 * len(names) and not reading.transpose
        if halved and reading.header is None and not any("." in cell for row in body for cell in row[1:]):
            raise InputError(
                f"{name}: the rows have {layout.width} cells, but the line {','.join(names)[:60]!r} above them has "
                f"{len(names)}, so the commas may be decimal marks. If they are, give --decimal , for a single column, "
                "or save the table with semicolons. If that line is a title, give --no-header."
            )
    if separator == ";" and layout.spelling.decimal is None:
        for position, column in enumerate(zip(*(row for row in body if len(row) >= layout.width), strict=False), 1):
            # Fractions come with as many decimals in every cell, or with fewer than three in some.
            if (cell := next(filter(_POINT_GROUPS.fullmatch, column), None)) and any(map(_UNGROUPED.fullmatch, column)):
                raise InputError(f"{name}, column {position}: {layout.spelling.complaint(cell)}")


def _is_one_column(lines: Sequence[str], reading: Reading) -> bool:
    """Whether each line is one number with a decimal comma. No whole number begins with 0, as the 05 of 3,05 does."""
    if "," in lines[0] and not _COMMA_NUMBER.fullmatch(lines[0].strip()):
        return False
    if not all(_COMMA_NUMBER.fullmatch(line) or line.lower() in GAPS for line in map(str.strip, lines[1:])):
        return False
    return reading.decimal == "," or any(re.search(r",0\d", line) for line in lines)


def _sniffed(lines: Sequence[str]) -> str:
    """The separator of the lines that are most typical in their count of numbers, so not of titles or notes."""
    lines = [re.sub(r'"[^"]*"', _unquoted, line[:2000]).replace("'", "").replace('"', "") for line in lines]
    lines = [re.sub(" +", " ", line.strip(" \r\n")) for line in lines if re.search(r"\d", line)] or lines[:1]
    lines.sort(key=lambda line: len(re.findall(r"\d+", line)))
    typical = lines[len(lines) // 2]

    def numbers_found(separator: str) -> int:
        cells = [cell for line in lines[len(lines) // 2 :][:3] for cell in line.split(separator)[:12]]
        return sum(Spelling().read(cell)[1] != WORD for cell in cells if cell) if separator in typical else -1

    sniffer = csv.Sniffer()
    # Decimal commas and the spaces in names are as regular as separators, so numbers must break the tie.
    sniffer.preferred = sorted(
        SEPARATORS.values(), key=lambda mark: (mark == " " and _padded(typical), -numbers_found(mark))
    )
    try:
        return sniffer.sniff(typical, "".join(SEPARATORS.values())).delimiter
    except csv.Error:
        return ","  # A single column has none.


def _unquoted(match: re.Match[str]) -> str:
    return "0" if Spelling().read(match[0][1:-1])[1] == NUMBER else "x"


def _padded(line: str) -> bool:
    """Whether spaces may be mere padding or part of a name, since another separator stands there too."""
    return re.search(r"[\t;|]|,\D|\D,", line) is not None


def _named_separator(given: str | None) -> str | None:
    mark = given and (SEPARATORS | {"\\t": "\t"}).get(given.lower(), given)
    if mark is not None and (len(mark.encode()) != 1 or mark in '"\r\n'):
        raise InputError(f"--separator is {given!r}. Give one character, or one of {', '.join(SEPARATORS)}.")
    return mark
