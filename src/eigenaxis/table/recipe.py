"""How a table was read, kept so that new tables can be read alike."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from eigenaxis.errors import InputError
from eigenaxis.runtime.wording import listed
from eigenaxis.table.roles import folded
from eigenaxis.table.source import Reading


@dataclass(frozen=True)
class Recipe:
    """source:  the file's name, without its folder.
    names:   all of the table's columns; `named` is False if they had no header.
    unused:  the reason for each column that was not analysed.
    labels:  the column that names the rows.
    details: what was found about the file, such as its separator.
    """

    source: str = ""
    reading: Reading = field(default_factory=Reading)
    missing: str = "impute"
    names: tuple[str, ...] = ()
    named: bool = False
    unused: dict[str, str] = field(default_factory=dict)
    labels: str | None = None
    color: str | None = None
    details: dict[str, str] = field(default_factory=dict)

    def locate(self, wanted: Sequence[str], present: Sequence[str] | None, width: int, source: str) -> list[int]:
        """Where each fitted column stands in a new table: by name, or by position if either has no header."""
        if present is not None and (self.named or set(wanted) <= set(present)):
            return _by_name(wanted, present, source)
        if self.names and width == len(self.names):
            return _by_name(wanted, self.names, source)
        if width == len(wanted):
            return list(range(width))
        raise InputError(
            f"{source} has {width:,} columns, which can only be matched by position, but the fit had {len(wanted):,}. "
            "Give the same columns in the same order, or give both tables a header."
        )


def _by_name(wanted: Sequence[str], present: Sequence[str], source: str) -> list[int]:
    exact = {name: position for position, name in enumerate(present)}
    if absent := [name for name in wanted if name not in exact]:
        taken = set(wanted)
        spare = [(_loose(name), position) for name, position in exact.items() if name not in taken]
        counts, loose = Counter([key for key, _ in spare] + [_loose(name) for name in absent]), dict(spare)
        exact |= {name: loose[key] for name in absent if (key := _loose(name)) in loose and counts[key] == 2}
    if absent := [name for name in absent if name not in exact]:
        raise InputError(
            f"{source} lacks these fitted columns: {listed(absent, 30)}. Add them, or rename those that differ."
        )
    return [exact[name] for name in wanted]


def _loose(name: str) -> str:
    """Signs and symbols stay, since CD4+ is not CD4-."""
    return folded(name.replace("+", " plus ").replace("%", " percent ").replace("-", " minus "))
