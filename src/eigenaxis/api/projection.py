"""New input, scored on a fit."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eigenaxis.model.changes import Change
from eigenaxis.runtime.files import PathLike

if TYPE_CHECKING:
    from eigenaxis.api.fit import Fit
    from eigenaxis.report.page import Section


@dataclass(kw_only=True, eq=False, repr=False)
class Projection:
    """Scores of shape (m, k), with what was dropped or filled in and a field's own `details`, such as an overlap."""

    fit: "Fit"
    scores: Any
    row_labels: Any = None
    changes: tuple[Change, ...] = ()
    details: dict[str, Any] = field(default_factory=dict)

    def summary(self) -> dict[str, Any]:
        """The content of summary.json. Variances and settings are the fit's."""
        fitted = self.fit.summary()
        kept = ("eigenaxis", "field", "n_columns", "n_components", "variance", "variance_ratio", "accuracy", "settings")
        return {name: fitted[name] for name in kept if name in fitted} | {
            "n_rows": self.scores.shape[0],
            "n_fitted_rows": fitted["n_rows"],
            "changes": [asdict(change) for change in self.changes],
            **self.details,
        }

    def color_variables(self) -> dict[str, Any]:
        """What the report can colour the rows by, with one value a row. The first is the default."""
        return {}

    def report_findings(self) -> list[str]:
        """A field's own sentences for the opening of the report."""
        return []

    def report_methods(self) -> list[str]:
        """A field's own sentences for the report's methods."""
        return []

    def report_sections(self) -> list["Section"]:
        """A field's own sections of the report."""
        return []

    def write_formats(self, folder: Path) -> None:
        """Write a field's own files into `folder`."""

    def write(self, folder: PathLike, *, report: bool = True, parquet: bool = False) -> list[Path]:
        """Write all that `eigenaxis project` writes into `folder`, and return the paths."""
        from eigenaxis.api.outputs import write_projection

        return write_projection(self, Path(folder), report, parquet)

    def __repr__(self) -> str:
        rows, count = self.scores.shape
        head = f"Projected {rows:,} {self.fit.row_noun}{'s' * (rows != 1)} onto {count} component{'s' * (count != 1)}"
        return "\n".join([head, *map(str, self.changes)])
