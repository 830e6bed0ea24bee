"""What separates the cells of a text table, and the doubts that a decimal comma casts on it."""

import csv
import re
from collections.abc import Sequence

from eigenaxis.errors import InputError
from eigenaxis.table.layout import Layout, Rows
from eigenaxis.table.numbers import GAP, NUMBER, WORD, Spelling
from eigenaxis.table.source import Reading

SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "space": " ", "comma": ","}

_POINT_GROUPS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_UNGROUPED = re.compile(r"-?[1-9]\d{0,2}")


def separator_of(name: str, lines: Sequence[str], reading: Reading) -> str:
    if reading.separator is not None:
        return _named_separator(reading.separator)
    sniffed = _sniffed(lines[:: len(lines) // 40 + 1])
    return ";" if sniffed == "," and _is_one_column(name, lines, reading.decimal) else sniffed


def check_marks(name: str, rows: Rows, layout: Layout, separator: str, reading: Reading) -> None:
    """Refuse a file whose commas may be decimal marks, or whose points may mark thousands."""
    body = rows[layout.start :]
    if separator == "," and layout.header is None and layout.start and reading.separator is None:
        names = rows[layout.start - 1]
        halved = len(names) < layout.width <= 2 * len(names) and not reading.transpose
        if halved and reading.header is None and not any("." in cell for row in body for cell in row[1:]):
            raise InputError(
                f"{name}: the rows have {layout.width} cells, but the line {','.join(names)[:60]!r} above them has "
                f"{len(names)}, so the commas may be decimal marks. If they are, save the table with semicolons. "
                "If that line is a title, give --separator ,"
            )
    if separator == ";" and layout.spelling.decimal is None:
        for position, column in enumerate(zip(*(row for row in body if len(row) >= layout.width), strict=False), 1):
            # Fractions come with as many decimals in every cell, or with fewer than three in some.
            if (cell := next(filter(_POINT_GROUPS.fullmatch, column), None)) and any(map(_UNGROUPED.fullmatch, column)):
                raise InputError(f"{name}, column {position}: {layout.spelling.complaint(cell)}")


def _is_one_column(name: str, lines: Sequence[str], decimal: str | None) -> bool:
    """Whether lines such as 12,5 and 1,234.5 are one number each. If they may as well be two, the file is refused."""
    spellings = [Spelling(mark) for mark in decimal or ",."]
    if all(one.read(lines[len(lines) // 2])[1] == WORD for one in spellings):
        return False
    cells = [line.strip() for line in lines]
    first = next((at for at, cell in enumerate(cells) if any(one.read(cell)[1] == NUMBER for one in spellings)), 0)
    names, body = [cell for cell in cells[:first] if cell][-1:], cells[first:]
    fitting = [one for one in spellings if all(one.read(cell)[1] in (NUMBER, GAP) for cell in body)]
    split = [cell.split(",") for cell in body if "," in cell]
    if not fitting or not split or any("," in cell for cell in names):
        return False
    # No whole number begins with 0, as the 05 of 3,05 does, and two columns would have a comma in every line.
    if decimal or any(re.match(r"0\d", parts[1]) for parts in split) or len(split) < sum(map(bool, body)):
        return True
    ends = [parts[1] for parts in split]
    if fitting[-1].decimal == "," and len(set(map(len, ends))) > 1 and any(end[-1] == "0" != end for end in ends):
        return False  # Decimals end in 0 only where all are written to one length.
    raise InputError(
        f"{name}, line {first + 1}: {body[0]!r} may be one number or two, since the commas may be decimal marks or "
        f"mark thousands. For one column give --decimal {fitting[0].decimal} and for two give --separator ,"
    )


def _sniffed(lines: Sequence[str]) -> str:
    """The separator of the line that is most typical in its count of numbers, so not of a title or a note."""
    lines = [line[:2000] for line in lines if re.search(r"\d", line)] or lines[:1]
    lines = [line for line in lines if line.count('"') % 2 == 0] or lines
    middle = sorted(lines, key=lambda line: len(re.findall(r"\d+", line)))[len(lines) // 2 :][:3]
    bare = [re.sub(r'"[^"]*"', _unquoted, line).replace("'", "").replace('"', "") for line in middle]
    typical = [re.sub(" +", " ", line.strip(" \r\n")) for line in bare]
    marks = [mark for mark in SEPARATORS.values() if mark in typical[0]]
    if len(marks) < 2:
        return "".join(marks) or ","

    def numbers_found(separator: str) -> int:
        return sum(Spelling().read(cell)[1] != WORD for line in typical for cell in line.split(separator)[:12] if cell)

    sniffer = csv.Sniffer()
    # Decimal commas and the spaces in names are as regular as separators, so numbers must break the tie.
    sniffer.preferred = sorted(marks, key=lambda mark: (mark == " " and _padded(typical[0]), -numbers_found(mark)))
    return sniffer.sniff(typical[0], "".join(marks)).delimiter


def _unquoted(match: re.Match[str]) -> str:
    return "0" if Spelling().read(match[0][1:-1])[1] == NUMBER else "x"


def _padded(line: str) -> bool:
    """Whether spaces may be mere padding or part of a name, since another separator stands there too."""
    return re.search(r"[\t;|]|,\D|\D,", line) is not None


def _named_separator(given: str) -> str:
    mark = (SEPARATORS | {"\\t": "\t"}).get(given.lower(), given)
    if len(mark.encode()) != 1 or mark in '"\r\n':
        raise InputError(f"--separator is {given!r}. Give one character, or one of {', '.join(SEPARATORS)}.")
    return mark
