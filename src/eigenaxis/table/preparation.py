"""From an opened table to the numbers to analyse: which columns and rows stay, and what is done about gaps."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.model.changes import Change, merged
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.options import check_choice, entries
from eigenaxis.runtime.wording import listed
from eigenaxis.table.arrays import Numbers
from eigenaxis.table.choice import Choice, chosen, positions
from eigenaxis.table.converting import HoldsText
from eigenaxis.table.labelling import label_column, row_names, variable
from eigenaxis.table.loading import Loaded, load, survey
from eigenaxis.table.opening import opened
from eigenaxis.table.prepared import Prepared
from eigenaxis.table.recipe import Recipe
from eigenaxis.table.roles import (
    COLOR,
    CONSTANT,
    DATE,
    EMPTY,
    EXCLUDED,
    GROUPS,
    IDENTIFIER,
    SUPPLEMENTARY,
    TEXT,
    UNCHOSEN,
    Roles,
    judge,
)
from eigenaxis.table.source import Reading, Source
from eigenaxis.table.storage import complete_rows, subset

MISSING = ("impute", "drop", "error")
MOST_VARIABLES = 30


def prepare(given: Any, reading: Reading, choice: Choice, missing: str, memory: int | None) -> Prepared:
    """Read a table to fit, choosing its columns."""
    check_choice("--missing", missing, MISSING)
    with opened(given, reading, memory) as source:
        names, roles = _suggested(source)
        roles = chosen(roles, choice, names, source.name)
        _check_columns(source.name, names, roles.reasons)
        table = _Table(source, names, roles, choice, memory)
        table.settle_columns()
        return table.prepared(reading, missing)


def prepare_new(
    given: Any,
    fitted: Recipe,
    columns: Sequence[str],
    reading: Reading,
    choice: Choice,
    missing: str,
    memory: int | None,
) -> Prepared:
    """Read a table to project, with the fitted columns in the fitted order."""
    check_choice("--missing", missing, MISSING)
    with opened(given, reading, memory) as source:
        names, roles = _suggested(source)
        named = isinstance(source, Source) and source.header is not None
        pool = list(range(len(names)))
        if not (named and fitted.named) and len(names) not in (len(columns), len(fitted.names)):
            pool = sorted(roles.numbers)
        present = [names[position] for position in pool] if named else None
        found = [pool[place] for place in fitted.locate(columns, present, len(pool), source.name)]
        rest = sorted(set(range(len(names))) - set(found))
        reasons = {
            position: roles.reasons.get(position, fitted.unused.get(names[position], UNCHOSEN)) for position in rest
        }
        known = {"color": choice.color or (fitted.color if fitted.color in names else None)}
        known["labels"] = choice.labels or (fitted.labels if fitted.labels in names else None)
        roles = replace(roles, reasons=reasons, numbers=set(found), unseen=set())
        table = _Table(source, names, roles, Choice((), (), (), **known), memory, found)
        return replace(table.prepared(reading, missing), column_labels=list(columns))


def _suggested(source: Source | Numbers) -> tuple[list[str], Roles]:
    if isinstance(source, Numbers):
        width = source.values.shape[1]
        return [f"V{number}" for number in range(1, width + 1)], Roles({}, set(range(width)), set())
    if not source.sample.height:
        raise InputError(f"{source.name} has no rows of data. Check the step that wrote it.")
    return source.column_names(), judge(source)


class _Table:
    """A loaded table, while its columns and rows are settled."""

    def __init__(
        self,
        source: Source | Numbers,
        names: list[str],
        roles: Roles,
        choice: Choice,
        memory: int | None,
        order: list[int] | None = None,
    ) -> None:
        self.source, self.names, self.reasons, self.memory = source, names, dict(roles.reasons), memory
        self.new = order is not None
        self.color, self.labels = (
            next(iter(positions(entries(entry), names, option, source.name)), None)
            for entry, option in ((choice.color, "--color"), (choice.labels, "--labels"))
        )
        self.numbers = order or sorted(
            roles.numbers | (set(self._described()) if isinstance(source, Numbers) else set())
        )
        while True:
            try:
                self.loaded = self._load(roles)
                break
            except HoldsText as found:
                self.numbers.remove(found.position)
                self.reasons[found.position] = TEXT

    def _described(self) -> list[int]:
        """The columns worth keeping beside the analysis: those asked for, then a limited number of the others."""
        asked = [position for position in (self.color, self.labels) if position in self.reasons]
        asked += [position for position, reason in self.reasons.items() if reason == SUPPLEMENTARY]
        useful = [position for position, reason in self.reasons.items() if reason in (TEXT, DATE, IDENTIFIER, GROUPS)]
        return sorted({*asked, *useful[:MOST_VARIABLES]})

    def _load(self, roles: Roles) -> Loaded:
        self.others = sorted(set(self._described()) - set(self.numbers))
        if isinstance(self.source, Numbers):
            self.others = []
            return survey(self.source, self.names, self.numbers, self.memory)
        return load(self.source, self.names, roles, self.numbers, self.others, self.memory, self.new)

    def settle_columns(self) -> None:
        """Set aside the empty columns and the constant ones. A bare matrix keeps the latter, to keep its shape."""
        loaded = self.loaded
        if loaded.values.shape[0] < 2:
            raise InputError(
                f"{self.source.name} has one row of data, but PCA needs two or more. "
                "If the observations run along the columns, give --transpose."
            )
        constant = []
        for column in np.flatnonzero(~loaded.varies):
            if loaded.gaps[column] == loaded.values.shape[0]:
                self.reasons[self.numbers[column]] = EMPTY
            elif isinstance(self.source, Numbers) and loaded.varies.any():
                constant.append(self.names[self.numbers[column]])
            else:
                self.reasons[self.numbers[column]] = CONSTANT
        if constant:
            loaded.changes.append(Change.naming("kept", constant, "columns", "constant, with loadings of 0"))
        _check_columns(self.source.name, self.names, self.reasons)

    def prepared(self, reading: Reading, missing: str) -> Prepared:
        """For a new table, one row is enough, and the columns that were not fitted are no news."""
        source, names, loaded = self.source, self.names, self.loaded
        used = [column for column, position in enumerate(self.numbers) if position not in self.reasons]
        labels = [names[self.numbers[column]] for column in used]
        values, gaps = subset(loaded.values, None, used, self.memory), loaded.gaps[used]
        unused = {names[position]: self.reasons[position] for position in sorted(self.reasons)}
        label_name, row_labels, variables = self._descriptions(unused)
        changes = (*merged(loaded.changes), *([] if self.new else self._column_changes()))
        named = isinstance(source, Source) and source.header is not None
        details = source.details | {"decimal": source.spelling.decimal or "."} if isinstance(source, Source) else {}
        color = None if self.color is None else names[self.color]
        file = PurePath(source.name).name if source.name.split()[0] not in ("The", "Standard") else ""
        recipe = Recipe(file, reading, missing, tuple(names), named, unused, label_name, color, details)
        table = Prepared(values, int(gaps.sum()), row_labels, labels, changes, recipe, variables, loaded.kept)
        if missing == "impute" or not table.has_gaps:
            return table
        if missing == "drop":
            return self._without_gaps(table, labels[int(np.argmax(gaps))], least=1 if self.new else 2)
        column = int(np.argmax(gaps > 0))
        place = loaded.place(int(np.argmax(np.isnan(values[:, column]))))
        raise InputError(
            f"{source.name}, {place}, column {labels[column]!r}: the value is missing, "
            f"one of {table.gap_count:,} gaps. Fill them in, or give --missing impute or --missing drop."
        )

    def _without_gaps(self, table: Prepared, worst: str, least: int) -> Prepared:
        complete = complete_rows(table.values)
        kept, dropped = np.flatnonzero(complete), np.flatnonzero(~complete)
        if len(kept) < least:
            raise InputError(
                f"{self.source.name} has {len(kept)} rows without gaps. Give --missing impute, "
                f"or --exclude the columns with the most gaps, such as {worst!r}."
            )
        change = Change.of("dropped", len(dropped), "rows", "missing values", (f"row {row + 1}" for row in dropped))
        return replace(
            table,
            values=subset(table.values, complete, range(table.values.shape[1]), self.memory),
            gap_count=0,
            row_labels=kept + 1 if table.row_labels is None else table.row_labels[kept],
            changes=(*table.changes, change),
            variables={name: column[kept] for name, column in table.variables.items()},
            kept=kept if table.kept is None else table.kept[kept],
        )

    def _descriptions(self, unused: dict[str, str]) -> tuple[str | None, Array | None, dict[str, Array]]:
        """The column that names the rows, those names, and the other variables."""
        names, variables = self.names, {}
        columns = {names[position]: column for position, column in zip(self.others, self.loaded.others, strict=True)}
        label = label_column(columns, unused) if self.labels is None else names[self.labels]
        for name, column in columns.items():
            is_asked = unused[name] == SUPPLEMENTARY or (self.color is not None and name == names[self.color])
            if isinstance(self.source, Source) and (is_asked or name != label or unused[name] == DATE):
                variables[name] = variable(column, self.source.spelling)
        for place, position in enumerate(self.numbers):
            if position == self.color or self.reasons.get(position) in (SUPPLEMENTARY, COLOR, IDENTIFIER):
                cells = self.loaded.values[:, [place]]
                variables[names[position]] = np.ravel(cells.toarray() if hasattr(cells, "toarray") else cells)
        return label, row_names(columns[label]) if label in columns else variables.get(label or ""), variables

    def _column_changes(self) -> list[Change]:
        header = self.source.header if isinstance(self.source, Source) else None
        by_reason = defaultdict(list)
        for position, reason in sorted(self.reasons.items()):
            if reason != EMPTY or (header and header[position]):  # A separator that ends each line is no news.
                by_reason[reason].append(self.names[position])
        return [
            Change.naming("dropped" if reason in (CONSTANT, EMPTY, EXCLUDED) else "set aside", found, "columns", reason)
            for reason, found in by_reason.items()
        ]


def _check_columns(source: str, names: Sequence[str], reasons: dict[int, str]) -> None:
    if len(reasons) == len(names):
        found = listed([f"{names[position][:40]}: {reason}" for position, reason in sorted(reasons.items())])
        raise InputError(
            f"{source} has no column of numbers that vary. Its columns are {found}. "
            "Name the columns with --columns, or check --separator and --transpose."
        )
