"""Small text files, such as lists of names and sample sheets, as lines and as rows of cells."""

import csv
from pathlib import Path

import charset_normalizer

from eigenaxis.errors import InputError
from eigenaxis.runtime.streams import open_bytes

LARGEST_LIST = 2**28
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\x1a")) | {0xA0: " "}

Row = tuple[int, list[str]]
"""A line's number and its cells."""


def encoding_of(content: bytes, name: str, remedy: str = "Save it as UTF-8 text.") -> str:
    # The library scores a sample as prose, which tables are not. With no sample to speak of, the first that fits wins.
    found = charset_normalizer.from_bytes(
        content, 1, 1, threshold=100, cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"], preemptive_behaviour=False
    ).best()
    if found is None:
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. {remedy}")
    return found.encoding


def read_lines(path: Path, largest: int = LARGEST_LIST) -> list[str]:
    """The lines of a text file, which may be compressed, without their ends or invisible characters."""
    if not (path := path.expanduser()).is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}. Check the path.")
    with open_bytes(path) as file:
        content = file.read(largest + 1)
    if len(content) > largest:
        raise InputError(f"{path} holds over {largest:,} bytes, which is too much for such a list. Check the path.")
    if "\0" in (text := content.decode(encoding_of(content, str(path)))):
        raise InputError(f"{path} is not a text file. Save it as CSV or as tab-separated text, in UTF-8.")
    return text.translate(_INVISIBLE).splitlines()


def split_rows(path: Path, lines: list[str], separator: str) -> list[Row]:
    """The lines that have content, as trimmed cells. A space stands for any run of white space."""
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    # Strictly, since a quote that is never closed would swallow the lines below it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t", strict=True)
    rows, line = [], 1
    try:
        for cells in reader:
            rows.append((line, [cell.strip() for cell in cells]))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}. Check the quotation marks.") from error
    return [row for row in rows if any(row[1])]


def read_rows(path: Path, largest: int = LARGEST_LIST) -> list[list[str]]:
    """The cells of each line that has any, split at the first of tab, semicolon and comma that most lines hold."""
    lines = read_lines(path, largest)
    sample = list(filter(None, lines[:1000]))
    separator = next((mark for mark in "\t;," if 2 * sum(mark in line for line in sample) >= len(sample)), "\t")
    return [cells for _, cells in split_rows(path, lines, separator)]
