"""A table, read and ready for any method: its numbers, with their labels and all that was done to them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from eigenaxis.matrices.inputs import Size, as_matrix
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.model.changes import Change
from eigenaxis.runtime.arrays import Array
from eigenaxis.table.recipe import Recipe
from eigenaxis.table.storage import joined


@dataclass
class Prepared:
    """values:    n x p numbers as read, dense or sparse, with NaN at the gaps if `has_gaps`.
    variables: the columns that describe the rows without being analysed.
    kept:      the positions of the rows in the table, if some were dropped.
    """

    values: Any
    gap_count: int
    row_labels: Any
    column_labels: list[str]
    changes: tuple[Change, ...]
    recipe: Recipe
    variables: dict[str, Array] = field(default_factory=dict)
    kept: Array | None = None

    @property
    def has_gaps(self) -> bool:
        return self.gap_count > 0

    def matrix(self, memory: Size) -> Matrix:
        """The values with their labels, which the engine's messages then use."""
        matrix = as_matrix(self.values, memory=memory)
        matrix.row_labels, matrix.column_labels = self.row_labels, self.column_labels
        return matrix

    def gap_changes(self, how: str) -> tuple[Change, ...]:
        return (Change.of("imputed", self.gap_count, "values", f"missing, {how}"),) if self.has_gaps else ()

    def fields(self) -> dict[str, Any]:
        """The fields that a `TableResult` takes from its table."""
        names = ("recipe", "variables", "row_labels", "column_labels", "changes")
        return {name: getattr(self, name) for name in names}

    def projection(self, fit: Any, scores: Any, more_changes: Sequence[Change] = ()) -> Any:
        from eigenaxis.table.result import TableProjection

        changes = (*self.changes, *more_changes)
        return TableProjection(fit=fit, scores=scores, row_labels=self.row_labels, changes=changes, table=self)


def stacked(tables: Sequence[Prepared], memory: int | None) -> Prepared:
    """Tables of the same columns, one below the other, with each row's file as a further variable."""
    if len(tables) == 1:
        return tables[0]
    heights = [table.values.shape[0] for table in tables]
    labels = [
        np.char.add(f"{number}:", np.arange(1, height + 1).astype(str))
        if table.row_labels is None
        else table.row_labels
        for number, (table, height) in enumerate(zip(tables, heights, strict=True), 1)
    ]
    shared = [
        name
        for name, first in tables[0].variables.items()
        if all(name in table.variables and table.variables[name].dtype == first.dtype for table in tables)
    ]
    variables = {name: np.concatenate([table.variables[name] for table in tables]) for name in shared}
    files = np.array([table.recipe.source or f"table {number}" for number, table in enumerate(tables, 1)], object)
    return replace(
        tables[0],
        values=joined([table.values for table in tables], memory),
        gap_count=sum(table.gap_count for table in tables),
        row_labels=np.concatenate([part.astype(object) for part in labels]),
        changes=tuple(merged([change for table in tables for change in table.changes])),
        variables=variables | {"file": np.repeat(files, heights)},
        kept=None,
    )


def merged(changes: Sequence[Change]) -> list[Change]:
    """One change for each kind, where several batches had their own."""
    kinds: dict[tuple[str, str, str], list[Change]] = defaultdict(list)
    for change in changes:
        kinds[change.action, change.what, change.reason].append(change)
    return [
        Change.of(
            action, sum(part.count for part in parts), what, reason, (name for part in parts for name in part.names)
        )
        for (action, what, reason), parts in kinds.items()
    ]
