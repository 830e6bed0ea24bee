"""Small text tables about samples, as people keep them: any usual separator, with or without a header.

The IDs themselves show the layout. The separator and the column are those under which most samples are found.
"""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eigenaxis.errors import InputError
from eigenaxis.genetics.panel import Samples
from eigenaxis.runtime import text
from eigenaxis.runtime.text import Row, split_rows

_SEPARATORS = ("\t", ";", ",", "|", " ")
_PROBE_LINES, _PROBE_COLUMNS = 20_000, 12


@dataclass(frozen=True)
class Sheet:
    """`rows` has one entry a sample, None where the file has none. `columns` are those that do not hold IDs."""

    path: Path
    header: list[str] | None
    columns: list[int]
    rows: list[Row | None]
    unknown: list[str]

    def title(self, column: int) -> str:
        return (self.header and self.header[column]) or f"column {column + 1}"

    def find(self, name: str) -> int:
        """The column with that title or, counting from 1, that number."""
        for column in self.columns:
            if name.casefold() in (self.title(column).casefold(), str(column + 1)):
                return column
        titles = ", ".join(self.title(column) for column in self.columns[:12])
        raise InputError(f"{self.path} has no column {name!r}. Choose from: {titles}.")

    def titled(self, pattern: str) -> int | None:
        return next((column for column in self.columns if re.fullmatch(pattern, self.title(column), re.I)), None)

    def cells(self, column: int) -> list[str]:
        return [row[1][column] if row else "" for row in self.rows]


def read_lines(path: Path) -> list[str]:
    lines = [line.replace("\N{MINUS SIGN}", "-") for line in text.read_lines(path)]
    if not any(line.strip(' \t;,"') for line in lines):
        raise InputError(f"{path} is empty. Give one line a sample.")
    return lines


def read_sheet(path: Path, samples: Samples, lines: list[str]) -> Sheet | None:
    """The table by sample, or None if no column holds the samples' IDs."""
    ids, probe = set(samples.ids), lines[:: len(lines) // _PROBE_LINES + 1]
    layouts = [_layout(path, probe, separator, ids) for separator in _SEPARATORS]
    (found, _, id_column), separator = max(zip(layouts, _SEPARATORS, strict=True), key=lambda item: item[0][:2])
    if not found:
        return None
    rows = split_rows(path, lines, separator)
    first = next(at for at, (_, cells) in enumerate(rows) if len(cells) > id_column and cells[id_column] in ids)
    width = _width(path, [row for row in rows if len(row[1]) > id_column and row[1][id_column] in ids], separator)
    rows = [(line, cells + [""] * (width - len(cells))) for line, cells in rows]
    # Titles and comments may stand above the header, and other samples between it and the first of ours.
    above = [cells for _, cells in rows[:first] if any(cells[id_column + 1 :]) or _is_header(cells[id_column])]
    wordy = (cells for cells in above if not any(cell.lstrip("+-.")[:1].isdigit() for cell in cells))
    header = next((cells for cells in above if _is_header(cells[id_column])), None) or next(wordy, None)
    body = [row for row in rows[first:] if not row[1][0].startswith("#") or row[1][id_column] in ids]
    by_sample = _by_sample(path, samples, body, id_column)
    titled = [at for at in range(width) if header and header[at] and not _is_header(header[at])]
    columns = [at for at in range(id_column + 1, width) if at in titled or any(cells[at] for _, cells in body)]
    columns += [at for at in titled if at < id_column]
    return Sheet(
        path, header, columns, by_sample, [cells[id_column] for _, cells in body if cells[id_column] not in ids]
    )


def frame_sheet(frame: Any, name: str, samples: Samples) -> Sheet:
    """A data frame, with the IDs in a column or its index. Without them, its rows are the samples in order."""
    ids, path = set(samples.ids), Path(name)
    columns = {str(title): _texts(frame[title]) for title in getattr(frame, "column_names", None) or frame.columns}
    index = _texts(frame.index) if hasattr(frame, "iloc") else []
    numbered = index == [str(row) for row in range(len(frame))] or not index
    keys = {title: len(ids.intersection(cells)) for title, cells in columns.items()}
    key = max(reversed(keys), key=keys.__getitem__, default="")  # The family comes first, and often repeats the ID.
    if not numbered and len(ids.intersection(index)) >= max(1, keys.get(key, 0)):
        names = index
    elif keys.get(key) and (_is_header(key) or 2 * keys[key] > min(len(frame), len(ids))):
        names = columns.pop(key)
    elif len(frame) == len(samples) and (numbered or all(map(str.isdigit, index))):
        names = None
    else:
        raise InputError(f"{name} names none of the samples. Give a column or index of IDs, such as {samples.ids[0]}.")
    header = ["", *columns]
    cells = zip(names or samples.ids, *columns.values(), strict=True)
    rows = [(number, list(row)) for number, row in enumerate(cells, 1)]
    values = [at for at, title in enumerate(header) if at and not _is_header(title)]
    return Sheet(path, header, values, list(rows) if names is None else _by_sample(path, samples, rows, 0), [])


def _texts(column: Any) -> list[str]:
    cells = map(str, column.to_pylist() if hasattr(column, "to_pylist") else column)
    return ["" if cell in ("None", "nan", "<NA>") else cell for cell in cells]


def _layout(path: Path, lines: list[str], separator: str, ids: set[str]) -> tuple[int, bool, int]:
    """The most samples that a column names, whether the lines have other cells, and that column."""
    try:
        rows = split_rows(path, lines, separator)
    except InputError:  # Quotation marks make sense only under the right separator, which will report a real fault.
        rows = split_rows(path, [line.replace('"', "") for line in lines], separator)
    counts = [len(ids.intersection(cells[at] for _, cells in rows if len(cells) > at)) for at in range(_PROBE_COLUMNS)]
    best = max(counts)
    # PLINK's first column is the family, which often repeats the ID.
    return best, any(len(cells) > 1 for _, cells in rows), 1 if counts[1] == best else counts.index(best)


def _is_header(title: str) -> bool:
    return bool(
        re.fullmatch(
            r"#?\s*([fi]?id|(sample|ind|indiv|individual|subject|family)s?([ _.-]?(id|name))?|name)", title, re.I
        )
    )


def _width(path: Path, rows: list[Row], separator: str) -> int:
    """The number of cells a line. Empty cells at the end may be left off, unless spaces alone keep cells apart."""
    usual = Counter(len(cells) for _, cells in rows).most_common(1)[0][0]
    for line, cells in rows:
        if any(cells[usual:]) or (separator == " " and len(cells) < usual):
            raise InputError(
                f"{path}, line {line} has {len(cells)} cells, but most lines have {usual}. "
                "Write NA for a missing value, and put quotation marks around one with a space or comma in it."
            )
    return usual


def _by_sample(path: Path, samples: Samples, rows: list[Row], id_column: int) -> list[Row | None]:
    """Each sample's row. The family, in the column before, is looked at only where an ID repeats."""
    repeats, listed = Counter(samples.ids), dict[tuple[str, str], Row]()
    for line, cells in rows:
        name = cells[id_column]
        if repeats[name] > 1 and not id_column:
            raise InputError(f"{path}, line {line}: several samples have the ID {name}. Put the family before each ID.")
        key = (cells[id_column - 1] if repeats[name] > 1 else "", name)
        earlier = listed.setdefault(key, (line, cells))
        if repeats[name] and earlier[1][id_column:] != cells[id_column:]:
            raise InputError(f"{path}, lines {earlier[0]} and {line} give {name} different values. Keep one of them.")
    keys = zip(samples.families, samples.ids, strict=True)
    return [listed.get((family if repeats[name] > 1 else "", name)) for family, name in keys]


def unlabelled_rows(path: Path, lines: list[str]) -> list[Row]:
    """The rows of a table without IDs, under the first separator that splits its last line."""
    last = next((line for line in reversed(lines) if line.strip(" \t;,")), "").strip()
    return split_rows(path, lines, next((mark for mark in ("\t", ";", ", ", " ", ",") if mark in last), " ")[0])
