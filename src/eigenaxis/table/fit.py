"""The PCA of a table."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from eigenaxis.api.scoring import score
from eigenaxis.api.tabular import write_table
from eigenaxis.matrices.inputs import Size, as_matrix
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.runtime.arrays import Array
from eigenaxis.table.prepared import Prepared
from eigenaxis.table.result import TableResult
from eigenaxis.table.roles import SUPPLEMENTARY

if TYPE_CHECKING:
    from eigenaxis.report.page import Section


@dataclass(kw_only=True, eq=False, repr=False)
class TableFit(TableResult):
    kind: ClassVar[str] = "table"
    report_figures: ClassVar[tuple[str, ...]] = (
        *TableResult.report_figures, "biplot", "correlation_circle", "loadings", "outliers", "ellipsoid"
    )  # fmt: skip

    @cached_property
    def rotated(self) -> Any:
        """What `rotate=` asked for, as `fit.rotate` gives it; else None."""
        method = self.settings.get("rotate")
        return self.rotate(method) if method and self.variance.any() else None

    @cached_property
    def supplementary_columns(self) -> Any:
        """The supplementary columns of numbers, as `describe_columns` gives them; else None."""
        if not (columns := {name: values for name, values in self._supplementary() if values.dtype.kind != "O"}):
            return None
        matrix = as_matrix(np.column_stack(list(columns.values())))
        matrix.column_labels = list(columns)
        return self.describe_columns(matrix)

    @cached_property
    def supplementary_categories(self) -> dict[str, Any]:
        """Each supplementary column of text, as `describe_categories` gives it."""
        texts = {name: values for name, values in self._supplementary() if values.dtype.kind == "O"}
        return {name: self.describe_categories(np.where(values == "", None, values)) for name, values in texts.items()}  # type: ignore[call-overload]

    def _supplementary(self) -> list[tuple[str, Array]]:
        return [item for item in self.variables.items() if self.recipe.unused.get(item[0]) == SUPPLEMENTARY]

    def matrix_of(self, data: Any) -> Matrix:
        return data if isinstance(data, Matrix) else self._new_rows(data).matrix(None)

    def transform(self, Y: Any, whiten: bool = False, *, missing: str | None = None, memory: Size = None) -> Any:
        """Scores of new rows, from anything that `table.pca` reads. There is one for every row."""
        if not _is_table(Y):
            return super().transform(Y, whiten, missing=missing, memory=memory)
        table = self._new_rows(Y, memory)
        return table.labelled_like(Y, score(self, table.matrix(memory), whiten, missing), self.component_names)

    def _new_rows(self, data: Any, memory: Size = None) -> Prepared:
        return self.read_new(data, memory=memory, missing="impute", transpose=None if _is_table(data) else False)

    def summary(self) -> dict[str, Any]:
        summary = super().summary()
        if (rotated := self.rotated) is not None:
            names = ("method", "variance", "variance_ratio", "correlation")
            summary["rotation"] = {name: getattr(rotated, name) for name in names}
        return summary

    def report_sections(self) -> list["Section"]:
        from eigenaxis.table.sections import fit_sections

        return fit_sections(self)

    def report_findings(self) -> list[str]:
        from eigenaxis.table.sections import findings

        return findings(self)

    def write_formats(self, folder: Path) -> None:
        if (rotated := self.rotated) is not None:
            write_table(folder / "rotated_loadings.csv", "column", self.column_labels, rotated.names, rotated.loadings)
            if self.score_array is not None:
                self.write_rotated_scores(folder, self.row_labels, self.score_array)
        names = self.component_names
        if (columns := self.supplementary_columns) is not None:
            write_table(folder / "supplementary_columns.csv", "column", columns.labels, names, columns.correlation)
        if groups := self.supplementary_categories:
            labels = [f"{name}: {label}" for name, found in groups.items() for label in found.labels]
            means = np.vstack([found.coordinates for found in groups.values()])
            write_table(folder / "supplementary_categories.csv", "category", labels, names, means)

    def write_rotated_scores(self, folder: Path, labels: Any, scores: Any) -> None:
        if (rotated := self.rotated) is not None and scores.shape[1] >= len(rotated.names):
            write_table(folder / "rotated_scores.csv", "row", labels, rotated.names, rotated.transform(scores))


def _is_table(data: Any) -> bool:
    return isinstance(data, str | dict) or any(hasattr(type(data), name) for name in ("columns", "__fspath__", "read"))
