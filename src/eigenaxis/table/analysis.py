"""PCA of a table's number columns, with its text columns as labels."""

from dataclasses import dataclass
from typing import Any, ClassVar

import polars as pl

from eigenaxis.api import functions
from eigenaxis.api.fit import Fit
from eigenaxis.api.labels import matching_columns
from eigenaxis.api.projection import Projection
from eigenaxis.matrices.inputs import Size
from eigenaxis.model.changes import Change


@dataclass(kw_only=True, eq=False, repr=False)
class TableFit(Fit):
    kind: ClassVar[str] = "table"

    def project(self, *inputs: Any, memory: Size = None) -> Projection:
        frame = pl.concat([_read(source) for source in inputs])
        scores = self.transform(matching_columns(frame, self.column_labels), memory=memory)
        return Projection(fit=self, scores=scores, row_labels=_labels(frame))


def pca(source: Any, n_components: Any = None, *, scale: bool = True, **options: Any) -> TableFit:
    """Principal components of a CSV file or a data frame, standardised unless `scale` is False."""
    frame = _read(source)
    text = [name for name, dtype in frame.schema.items() if not dtype.is_numeric()]
    fit = functions.pca(frame.drop(text), n_components, scale=scale, **options)
    changes = (Change.of("set aside", len(text), "columns", "text", text),) if text else ()
    return TableFit.extending(fit, row_labels=_labels(frame), changes=changes)


def _read(source: Any) -> pl.DataFrame:
    return pl.DataFrame(source) if hasattr(source, "columns") else pl.read_csv(source, infer_schema_length=None)


def _labels(frame: pl.DataFrame) -> Any:
    return next((column.to_numpy() for column in frame if column.dtype == pl.String and column.is_unique().all()), None)
