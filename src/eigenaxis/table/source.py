"""What every reader gives: column names, a sample to judge the columns by, and the rows in batches."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from eigenaxis.errors import InputError
from eigenaxis.model.changes import Change
from eigenaxis.table.numbers import Spelling

MOST_COLUMNS = 250_000


@dataclass(frozen=True)
class Reading:
    """How a file is written, where the user says so. What is None is found from the file."""

    sheet: str | int | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    transpose: bool = False
    na_values: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal is {self.decimal!r}. Give '.' or ','.")


@dataclass
class Batch:
    """Some rows. Each column holds numbers or text; `place` says where a row stands in the file.

    totals: by row, the names that suggest a total. The whole table's values decide whether it is one.
    """

    frame: pl.DataFrame
    place: Callable[[int], str]
    changes: list[Change] = field(default_factory=list)
    totals: dict[int, str] = field(default_factory=dict)


@dataclass
class Source:
    """A table that can be read more than once.

    header:  each column's name as written, or None if the table has no header.
    batches: given the positions of the number columns, one job for each batch. Jobs may run on any thread.
    rows:    an estimate of the number of rows, as `batch_count` is of the batches.
    index:   the columns that the file itself calls row names.
    typed:   it is a data frame, or a file of one, whose users expect new rows to be scored one for one.
    """

    name: str
    header: Sequence[str] | None
    sample: pl.DataFrame
    spelling: Spelling
    batches: Callable[[Sequence[int]], Iterator[Callable[[], Batch]]]
    rows: int
    changes: list[Change] = field(default_factory=list)
    details: dict[str, str] = field(default_factory=dict)
    batch_count: int = 1
    index: Sequence[str] = ()
    typed: bool = False

    def column_names(self) -> list[str]:
        """Distinct names: V3 for a third column without one, and "x (2)" for a second x."""
        given = [" ".join(name.split()) for name in self.header or [""] * self.sample.width]
        names = [name or f"V{position}" for position, name in enumerate(given, 1)]
        taken, seen = set(names), Counter[str]()
        for position, name in enumerate(names):
            seen[name] += 1
            if seen[name] > 1:
                while f"{name} ({seen[name]})" in taken:
                    seen[name] += 1
                names[position] = f"{name} ({seen[name]})"
        return names


def sample_rows(width: int) -> int:
    """How many rows to judge a table of that width by."""
    return min(1000, max(12, 20_000 // max(width, 1)))


def check_width(name: str, width: int) -> None:
    if width > MOST_COLUMNS:
        raise InputError(
            f"{name} has {width:,} columns, and the limit is {MOST_COLUMNS:,}. Save the numbers as a .npy file."
        )


def padded(rows: Sequence[Sequence[str]], width: int) -> list[Sequence[str]]:
    return [row if len(row) == width else [*row[:width], *[""] * (width - len(row))] for row in rows]


def text_frame(rows: Sequence[Sequence[str]], width: int) -> pl.DataFrame:
    """Rows of cells, cut or padded to `width`."""
    rows, names = padded(rows, width), list(map(str, range(width)))
    if 0 < len(rows) < width:  # Each Series has a fixed cost, so the fewer are made.
        turned = pl.DataFrame([pl.Series(str(at), row, pl.String) for at, row in enumerate(rows)])
        return turned.transpose(column_names=names)
    columns = zip(*rows, strict=True) if rows else [()] * width
    return pl.DataFrame([pl.Series(name, cells, pl.String) for name, cells in zip(names, columns, strict=True)])
