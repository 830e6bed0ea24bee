"""The columns that the user's options name, and how they overrule the suggested roles."""

import difflib
import fnmatch
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from eigenaxis.errors import InputError
from eigenaxis.runtime.options import entries
from eigenaxis.runtime.wording import listed
from eigenaxis.table.roles import COLOR, EXCLUDED, IDENTIFIER, SUPPLEMENTARY, UNCHOSEN, Roles, folded


@dataclass(frozen=True)
class Choice:
    """The user's word on the columns. Each entry is a name, a position from 1, a range a:b or a pattern."""

    columns: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    supplementary: tuple[str, ...] = ()
    color: str | None = None
    labels: str | None = None


def positions(wanted: Sequence[str], names: Sequence[str], option: str, source: str, noun: str = "column") -> list[int]:
    """The columns or rows that an option names, in the order given."""
    exact = {name: position for position, name in enumerate(names)} if wanted else {}

    def find(entry: str) -> list[int]:
        if entry in exact:
            return [exact[entry]]
        if "," in entry:
            return [position for part in entry.split(",") if part.strip() for position in find(part.strip())]
        if entry.isdecimal() and 1 <= int(entry) <= len(names):
            return [int(entry) - 1]
        if ends := re.fullmatch(r"(\d+)-(\d+)", entry) or re.fullmatch(r"([^:]+):([^:]+)", entry):
            first, last = sorted([find(ends[1])[0], find(ends[2])[-1]])
            return list(range(first, last + 1))
        matches = [exact[name] for name in names if fnmatch.fnmatchcase(name, entry)]
        if matches or len(matches := [exact[name] for name in names if folded(name) == folded(entry)]) == 1:
            return matches
        close = difflib.get_close_matches(entry, names[:5000], 1)
        advice = f"Did you mean {close[0]!r}?" if close else f"Choose from {listed(names, 20)}."
        raise InputError(f"{source} has no {noun} {entry!r}, which {option} names. {advice}")

    return list(dict.fromkeys(position for entry in wanted for position in find(entry)))


def chosen(roles: Roles, choice: Choice, names: Sequence[str], source: str) -> Roles:
    """The suggested roles, overruled by the user's options."""
    reasons, numbers = dict(roles.reasons), set(roles.numbers)
    picked = set(positions(choice.columns, names, "--columns", source))
    if choice.columns:
        reasons = {
            position: reasons.get(position, UNCHOSEN) for position in range(len(names)) if position not in picked
        }
        numbers = set(picked)
    for reason, option, wanted in (
        (COLOR, "--color", entries(choice.color)),
        (IDENTIFIER, "--labels", entries(choice.labels)),
        (SUPPLEMENTARY, "--supplementary", choice.supplementary),
        (EXCLUDED, "--exclude", choice.exclude),
    ):
        for position in positions(wanted, names, option, source):
            # Colouring by a measurement leaves the analysis as it is.
            if reason == COLOR and (position in picked or position in roles.reasons or position not in roles.codes):
                continue
            reasons[position] = reason
            numbers.discard(position)
            if reason == SUPPLEMENTARY and position in roles.numbers:
                numbers.add(position)
    if doubtful := roles.gap_codes.keys() - reasons.keys() - picked:
        position = min(doubtful)
        code = f"{roles.gap_codes[position]:.12g}"
        raise InputError(
            f"{source}, column {names[position]!r}: {code} lies far below the other values, and may stand for a gap. "
            f"If it does, give --na-values={code}. If it was measured, choose its column, as --columns '*' does."
        )
    return replace(roles, reasons=reasons, numbers=numbers, unseen=(roles.unseen & numbers) - picked)
