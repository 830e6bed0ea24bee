"""What every method's result on a table has: its recipe, its descriptive columns, and a way to read new tables."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

from eigenaxis.api.fit import BY_ROW, Fit
from eigenaxis.api.projection import Projection
from eigenaxis.api.scoring import score
from eigenaxis.errors import InputError
from eigenaxis.matrices.inputs import Size, as_matrix
from eigenaxis.model.changes import Change, recorded
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.memory import parse_size
from eigenaxis.runtime.options import entries
from eigenaxis.table.choice import Choice
from eigenaxis.table.groupings import by_interest
from eigenaxis.table.preparation import prepare_new
from eigenaxis.table.prepared import Prepared, stacked
from eigenaxis.table.recipe import Recipe

_SEPARATOR_NAMES = {"\t": "tabs", ";": "semicolons", ",": "commas", " ": "spaces"}


@dataclass(kw_only=True, eq=False, repr=False)
class TableResult(Fit):
    """recipe:    how the table was read.
    variables: the text, date, identifier and supplementary columns, with one value for each row of the scores.
    """

    kind: ClassVar[str] = "table.base"

    recipe: Recipe = field(default_factory=Recipe)
    variables: dict[str, Array] = field(default_factory=dict, metadata=BY_ROW)

    @property
    def unused_columns(self) -> dict[str, str]:
        """The reason for each column that was not analysed."""
        return self.recipe.unused

    @property
    def report_subject(self) -> str:
        return self.recipe.source

    def project(
        self,
        *inputs: Any,
        memory: Size = None,
        device: str | None = None,
        scheduler: Any = None,
        missing: str | None = None,
        color: str | None = None,
        labels: str | None = None,
        transpose: bool | None = None,
        sheet: str | int | None = None,
        separator: str | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
        header: bool | None = None,
        na_values: Any = None,
    ) -> "TableProjection":
        """Score new tables. Columns are matched by name, in any order, and the keywords are those of `table.pca`."""
        table = self.read_new(
            *inputs, memory=memory, missing=missing, color=color, labels=labels, transpose=transpose, sheet=sheet,
            separator=separator, decimal=decimal, encoding=encoding, header=header, na_values=na_values,
        )  # fmt: skip
        scores = self.scores_of(table, memory, device, scheduler)
        gaps = Change.of("imputed", table.gap_count, "values", "missing, estimated from the fitted components")
        changes = recorded(*table.changes, gaps)
        return TableProjection(fit=self, scores=scores, row_labels=table.row_labels, changes=changes, table=table)

    def scores_of(self, table: Prepared, memory: Size, device: str | None, scheduler: Any) -> Any:
        matrix = as_matrix(table.matrix(memory), device=device, scheduler=scheduler)
        return score(self, matrix, missing="impute" if table.has_gaps else "error")

    def read_new(
        self,
        *inputs: Any,
        memory: Size = None,
        missing: str | None = None,
        color: str | None = None,
        labels: str | None = None,
        **reading: Any,
    ) -> Prepared:
        """New tables, one below the other, with the fitted columns. `reading` overrules how the fit's was read."""
        if not inputs:
            raise InputError("There is nothing to project. Give a table.")
        given = {name: value for name, value in reading.items() if value is not None}
        if "na_values" in given:
            given["na_values"] = entries(given["na_values"])
        recipe, budget = self.recipe, parse_size(memory)
        # The sheet, separator and encoding belong to one file. The rest belong to its kind of table.
        inherited = replace(recipe.reading, sheet=None, separator=None, encoding=None)
        labelled = self.column_labels is not None
        columns = [str(name) for name in self.column_labels] if labelled else [""] * self.model.n_columns
        if labelled and not recipe.names:
            recipe = replace(recipe, named=True)
        choice, policy = Choice(color=color, labels=labels), missing or recipe.missing
        tables = [
            prepare_new(one, recipe, columns, replace(inherited, **given), choice, policy, budget) for one in inputs
        ]
        return stacked(tables, budget)

    def color_variables(self) -> dict[str, Any]:
        return by_interest(self.variables, self.score_array, self.recipe.color)

    def summary(self) -> dict[str, Any]:
        recipe = self.recipe
        used = [] if self.column_labels is None else [str(name) for name in self.column_labels]
        return super().summary() | {
            "columns": {"used": used, "not_used": recipe.unused, "labels": recipe.labels},
            "input": {"file": recipe.source or None, "header": recipe.named, **recipe.details},
        }

    def report_methods(self) -> list[str]:
        recipe, details = self.recipe, self.recipe.details
        if "sheet" in details:
            return [f"The table was read from the sheet “{details['sheet']}” of {recipe.source or 'a workbook'}."]
        if "separator" not in details:
            return []
        separator = _SEPARATOR_NAMES.get(details["separator"], f"“{details['separator']}”")
        return [
            f"{recipe.source or 'The input'} was read as {details['encoding']} text with {separator} between cells, "
            f"a decimal {'comma' if details['decimal'] == ',' else 'point'} and {'a' if recipe.named else 'no'} header."
        ]


@dataclass(kw_only=True, eq=False, repr=False)
class TableProjection(Projection):
    table: Prepared

    @property
    def report_subject(self) -> str:
        return self.table.recipe.source

    def color_variables(self) -> dict[str, Any]:
        return by_interest(self.table.variables, self.scores, self.table.recipe.color)

    def write_formats(self, folder: Path) -> None:
        if write := getattr(self.fit, "write_rotated_scores", None):
            write(folder, self.row_labels, self.scores)
