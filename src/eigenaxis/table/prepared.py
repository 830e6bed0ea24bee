"""A table, read and ready for any method: its numbers, with their labels and all that was done to them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from eigenaxis.api import functions
from eigenaxis.api.fit import Fit
from eigenaxis.api.labels import pandas_frame
from eigenaxis.matrices.frames import is_pandas
from eigenaxis.matrices.inputs import Size, as_matrix
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.model.changes import Change, merged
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

    def pca(self, n_components: Any, memory: Size, **options: Any) -> Fit:
        missing = "impute" if self.has_gaps else "error"
        return functions.pca(self.matrix(memory), n_components, missing=missing, memory=memory, **options)

    def fields(self, fit: Fit) -> dict[str, Any]:
        """What a `TableResult` takes from its table, beside the table's `pca`."""
        names = ("recipe", "variables", "row_labels", "column_labels")
        return {name: getattr(self, name) for name in names} | {"changes": (*self.changes, *fit.changes)}

    def labelled_like(self, given: Any, values: Array, columns: Any) -> Any:
        """Values with a row for each of the table's, as a pandas frame if that is what was `given`."""
        if not is_pandas(given) or self.recipe.reading.transpose:
            return values
        return pandas_frame(values, given.index if self.kept is None else given.index[self.kept], columns)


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
        changes=merged(change for table in tables for change in table.changes),
        variables=variables | {"file": np.repeat(files, heights)},
        kept=None,
    )
