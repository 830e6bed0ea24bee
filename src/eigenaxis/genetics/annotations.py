"""What users know of their samples: populations, a trait, places, and which to fit.

Each comes as a file or data frame, as a mapping from ID (a dict or a pandas Series), or as values in order.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.genetics.panel import Samples
from eigenaxis.genetics.sheets import Sheet, frame_sheet, read_lines, read_sheet, unlabelled_rows
from eigenaxis.matrices.inputs import is_frame
from eigenaxis.model.changes import Change
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.files import is_path
from eigenaxis.runtime.options import names_in
from eigenaxis.runtime.text import Row
from eigenaxis.runtime.wording import listed

UNKNOWN = "unknown"
_GAPS = {"", "na", "n/a", "#n/a", "nan", "null", "none", ".", "-", "?", "ignore"}
_STATUS = {"case": 1.0, "control": 0.0, "true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?", re.ASCII)
# PLINK's and EIGENSOFT's own lists of samples end with the label or the phenotype.
_LAST_COLUMN = (".fam", ".ind")
_PLINK_MISSING = -9


def read_populations(source: Any, column: str | None, samples: Samples) -> Array:
    if _is_table(source):
        sheet = _sheet(source, "populations", samples)
        values = sheet.cells(_value_column(sheet, column, "pop|population|group|cluster|breed"))
    else:
        given = _given(source, "populations", samples)
        values = ["" if value is None or value != value else str(value) for value in given]
    return np.array([UNKNOWN if value in ("", "NA", "#N/A", "N/A") else value for value in values], object)


def read_trait(source: Any, column: str | None, samples: Samples) -> tuple[str, Array]:
    """The trait's name, and its values with NaN for those not known."""
    if not _is_table(source):
        return "the trait", _numbers_given(source, "trait", samples, ())
    sheet = _sheet(source, "trait", samples)
    chosen = _value_column(sheet, column, r"pheno(type)?1?|trait|status")
    values = _numbers(sheet.path, sheet.rows, chosen, words=True)
    # As in PLINK: −9 is missing, and so is 0 beside 1 for controls and 2 for cases.
    values[values == _PLINK_MISSING] = np.nan
    if set(values[np.isfinite(values)]) == {0, 1, 2}:
        values[values == 0] = np.nan
    return sheet.title(chosen) if sheet.header else sheet.path.name, values


def read_coordinates(source: Any, samples: Samples) -> Array:
    """Longitude and latitude, or x and y, of shape (n, 2)."""
    if not _is_table(source):
        return _numbers_given(source, "coordinates", samples, (2,))
    if is_frame(source):
        sheet = frame_sheet(source, "coordinates", samples)
    else:
        lines = read_lines(Path(source))
        found = read_sheet(Path(source), samples, lines)
        sheet = found if found and len(found.columns) >= 2 else _in_sample_order(Path(source), lines, samples)
    path = sheet.path
    east = sheet.titled(r"(decimal)?(lon|long|lng|longitude)\b.*|x|easting")
    north = sheet.titled(r"(decimal)?(lat|latitude)\b.*|y|northing")
    numeric = [at for at in sheet.columns if any(_NUMBER.match(cell) for cell in sheet.cells(at))]
    if east is None or north is None:
        if len(numeric) != 2:
            raise InputError(
                f"{path} has {len(numeric)} columns of numbers. Give two, or head them 'longitude' and 'latitude'."
            )
        east, north = numeric
    return np.column_stack([_numbers(path, sheet.rows, column) for column in (east, north)])


def _in_sample_order(path: Path, lines: list[str], samples: Samples) -> Sheet:
    rows = unlabelled_rows(path, lines)
    first = next((at for at, (_, cells) in enumerate(rows) if _NUMBER.fullmatch(cells[0].replace(",", "."))), len(rows))
    body = [(line, cells[:2] if not any(cells[2:]) else cells) for line, cells in rows[first:] if cells[0][:1] != "#"]
    if len(body) != len(samples) or any(len(cells) != 2 for _, cells in body):
        odd = (f"line {line} has {len(cells)} cells" for line, cells in body if len(cells) != 2)
        fault = next(odd, f"has {len(body):,} lines of numbers")
        raise InputError(
            f"{path} names none of the samples, such as {samples.ids[0]}, and {fault}. Give an ID and two "
            f"coordinates a line, or two coordinates for each of the {len(samples):,} samples in order."
        )
    header = rows[first - 1][1] if first and len(rows[first - 1][1]) >= 2 else None
    return Sheet(path, header, [0, 1], list(body), [])


def read_selection(source: Any, samples: Samples) -> tuple[Array, Change]:
    """Marks on the samples that a file lists or that names pick out, and a record of listed IDs that match none."""
    populations = np.full(len(samples), None) if samples.populations is None else samples.populations
    if not is_path(source) and not isinstance(source, Iterator) and np.asarray(source).dtype == bool:
        return np.array([bool(mark) for mark in _given(source, "fit_on", samples)]), _not_found([])
    items = [source] if is_path(source) else list(source)
    known = set(populations) | set(samples.ids) | set(samples.families)
    marks, absent, names = np.zeros(len(samples), bool), list[str](), set[str]()
    for item in items:
        if isinstance(item, os.PathLike) or (str(item) not in known and os.path.isfile(str(item))):
            lines = read_lines(Path(item))
            if sheet := read_sheet(Path(item), samples, lines):
                marks |= [row is not None for row in sheet.rows]
                absent += sheet.unknown
                continue
            wanted = [name for line in lines if not line.startswith("#") for name in names_in(line.strip(' "'))]
        else:
            wanted = [str(item)] if str(item) in known else names_in(str(item))
        if unknown := [name for name in wanted if name not in known]:
            choices = listed(sorted(set(populations))) if samples.populations is not None else "none; see --populations"
            raise InputError(
                f"--fit-on: {unknown[0]!r:.60} is no file, sample or population. Give a file of IDs such as "
                f"{samples.ids[0]}, or one of the populations: {choices}."
            )
        names.update(wanted)
    for labels in (populations, samples.ids, samples.families):  # A name counts as the first of these that has it.
        marks |= [label in names for label in labels]
        names -= set(labels)
    return marks, _not_found(absent)


def _not_found(names: list[str]) -> Change:
    return Change.naming("ignored", names, "listed samples", "named by --fit-on, but not in the genotypes")


def _is_table(source: Any) -> bool:
    return is_path(source) or is_frame(source)


def _sheet(source: Any, name: str, samples: Samples) -> Sheet:
    path = Path(source if is_path(source) else name)
    sheet = read_sheet(path, samples, read_lines(path)) if is_path(source) else frame_sheet(source, name, samples)
    if sheet is None:
        raise InputError(f"{path} names none of the samples. Begin each line with an ID, such as {samples.ids[0]}.")
    if not sheet.columns:
        raise InputError(f"{path} has only IDs. Put a value after each.")
    return sheet


def _value_column(sheet: Sheet, name: str | None, usual_titles: str) -> int:
    if name is not None:
        return sheet.find(str(name))
    if sheet.path.suffix in _LAST_COLUMN:
        return sheet.columns[-1]
    titled = sheet.titled(usual_titles)
    return sheet.columns[0] if titled is None else titled


def _numbers(path: Path, rows: list[Row | None], column: int, words: bool = False) -> Array:
    cells = [row[1][column] if row else "" for row in rows]
    # A comma is the decimal mark if no cell has a point, and some comma cannot be separating thousands.
    if not any("." in cell[:-1] for cell in cells) and any(re.search(r",(?!\d{3}\b)\d|^-?0,", cell) for cell in cells):
        cells = [cell.replace(",", ".") for cell in cells]
    status = _STATUS if words and not any(_NUMBER.fullmatch(cell) and cell != "-9" for cell in cells) else {}
    values = np.full(len(rows), np.nan)
    for at, (row, cell) in enumerate(zip(rows, cells, strict=True)):
        if _NUMBER.fullmatch(cell):
            values[at] = float(cell)
        elif cell.casefold() in status:
            values[at] = status[cell.casefold()]
        elif row and cell.casefold() not in _GAPS:
            raise InputError(
                f"{path}, line {row[0]}, column {column + 1} is {row[1][column]!r:.40}. Give a plain number such as "
                f"-12.5{', or Case and Control throughout' * words}, or NA."
            )
    return values


def _given(source: Any, name: str, samples: Samples) -> list[Any]:
    """One value a sample from a mapping or a sequence; None where there is none."""
    if hasattr(source, "to_dict") and hasattr(source, "index"):
        source = dict(zip(source.index, source.to_numpy(), strict=True))
        if not set(map(str, source)) & set(samples.ids) and list(source) == list(range(len(samples))):
            source = list(source.values())
    if hasattr(source, "items"):
        by_id = {str(key): value for key, value in source.items()}
        if not by_id.keys() & set(samples.ids):
            raise InputError(f"{name} names none of the samples. Use their IDs, such as {samples.ids[0]}, as keys.")
        return [by_id.get(sample) for sample in samples.ids]
    if not hasattr(source, "__len__") or len(source) != len(samples):
        raise InputError(f"{name} is {source!r:.40}. Give a path, a mapping from IDs, or {len(samples):,} values.")
    return list(source)


def _numbers_given(source: Any, name: str, samples: Samples, shape: tuple[int, ...]) -> Array:
    values = [np.full(shape, np.nan) if value is None else value for value in _given(source, name, samples)]
    try:
        return np.array(values, np.float64).reshape(len(samples), *shape)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} cannot be used: {error}. Give {'two numbers' if shape else 'a number'} a sample."
        ) from error
