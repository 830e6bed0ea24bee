"""New input, scored on a fit."""

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from eigenaxis.api.result import Result
from eigenaxis.model.changes import Change
from eigenaxis.runtime.wording import counted

if TYPE_CHECKING:
    from eigenaxis.api.fit import Fit


@dataclass(frozen=True)
class Overlap:
    """Of the model's `total` variants or genes, the new input lacks `absent`, and `used` could be matched."""

    what: str
    total: int
    used: int
    absent: int

    @property
    def share(self) -> float:
        return self.used / self.total

    def __str__(self) -> str:
        return f"Overlap: {self.used:,} of the model's {self.total:,} {self.what} ({self.share:.1%})"


@dataclass(kw_only=True, eq=False, repr=False)
class Projection(Result):
    """Scores of shape (m, k), with what was dropped or filled in and a field's own `details` for the summary."""

    fit: "Fit"
    scores: Any
    row_labels: Any = None
    changes: tuple[Change, ...] = ()
    overlap: Overlap | None = None
    details: dict[str, Any] = field(default_factory=dict)

    def summary(self) -> dict[str, Any]:
        """The content of summary.json. Variances and settings are the fit's."""
        fitted = self.fit.summary()
        kept = ("eigenaxis", "field", "n_columns", "n_components", "variance", "variance_ratio", "accuracy", "settings")
        return {name: fitted[name] for name in kept if name in fitted} | {
            "n_rows": self.scores.shape[0],
            "n_fitted_rows": fitted["n_rows"],
            "changes": [asdict(change) for change in self.changes],
            **({"overlap": asdict(self.overlap) | {"share": self.overlap.share}} if self.overlap else {}),
            **self.details,
        }

    def report_findings(self) -> list[str]:
        return [] if self.overlap is None else [f"{self.overlap}."]

    def __repr__(self) -> str:
        rows, count = self.scores.shape
        head = f"Projected {counted(rows, self.fit.row_noun)} onto {counted(count, 'component')}"
        return "\n".join([head, *map(str, self.changes), *self.report_findings()])
