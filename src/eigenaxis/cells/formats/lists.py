"""Text files that list barcodes or genes."""

import csv
from pathlib import Path

from eigenaxis.errors import InputError
from eigenaxis.runtime.streams import open_bytes
from eigenaxis.runtime.text import decoded

LARGEST_LIST = 2**29


def read_rows(path: Path, largest: int = LARGEST_LIST) -> list[list[str]]:
    """The fields of each line that is not empty."""
    with open_bytes(path) as file:
        content = file.read(largest + 1)
    if len(content) > largest:
        raise InputError(f"{path} holds over {largest:,} bytes, which is too much for its list. Check the file.")
    text = decoded(content, str(path))
    # A separator is in most lines, and a stray one in a name is not.
    separator = next((mark for mark in "\t;," if 2 * text.count(mark) > text.strip().count("\n")), "\t")
    try:
        lines = csv.reader(text.splitlines(), delimiter=separator, strict=True)
        rows = [[field.strip() for field in line] for line in lines]
    except csv.Error as error:
        raise InputError(f"{path}, line {lines.line_num}: {error}. Check the quotation marks.") from error
    return [row for row in rows if any(row)]
