"""What the results of kernel PCA and ICA on a table share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

import numpy as np

from eigenaxis.api.scoring import whitened
from eigenaxis.api.summary import SHOWN, tie_marks, variance_table
from eigenaxis.errors import InputError
from eigenaxis.matrices.inputs import Size
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.model.decomposition import Decomposition
from eigenaxis.model.imputation import Imputation
from eigenaxis.runtime.arrays import Array
from eigenaxis.table.prepared import Prepared
from eigenaxis.table.result import TableResult

if TYPE_CHECKING:
    from eigenaxis.report.page import Picture

SHOWN_COLUMNS = 30


@dataclass(kw_only=True, eq=False, repr=False)
class DerivedFit(TableResult, ABC):
    """Components that are not the table's principal ones. `model` is the PCA that prepares the rows for them."""

    noise_method: ClassVar[str | None] = None
    report_figures: ClassVar[tuple[str, ...]] = ("scree", "scores")
    title: ClassVar[str]

    @property
    @abstractmethod
    def loadings(self) -> Array: ...

    @property
    @abstractmethod
    def remarks(self) -> list[str]:
        """What the user must know before reading the components."""

    @abstractmethod
    def describe_solver(self) -> str: ...

    def marks(self) -> list[str]:
        """A word or nothing for each component."""
        return tie_marks(self)

    @property
    def n_components(self) -> int:
        return len(self.variance)

    @property
    def singular_values(self) -> Array:
        return np.sqrt(self.variance * (self.model.n_rows - 1))

    def transform(self, Y: Any, whiten: bool = False, *, missing: str | None = None, memory: Size = None) -> Any:
        """Scores of a new table, prepared as the fitted one was."""
        table = self.read_new(Y, memory=memory, missing=missing)
        scores = self.scores_of(table, memory, None, None)
        if whiten:
            scores = whitened(scores, self.score_deviations)
        return table.labelled_like(Y, scores, self.component_names)

    @property
    def score_deviations(self) -> Array:
        return np.sqrt(self.variance)

    def filled(self, table: Prepared, memory: Size = None) -> Matrix:
        """The table's numbers, with its gaps filled as the fitted ones were or would have been."""
        matrix = table.matrix(memory)
        if not table.has_gaps:
            return matrix
        from eigenaxis.methods.least_squares import filled_by

        return filled_by(self.imputation or _imputation_by(self.model), matrix)

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"warnings": self.remarks}

    def report_findings(self) -> list[str]:
        return self.remarks

    def loadings_picture(self, caption: str, quantity: str) -> "Picture":
        """A heat map of the leading components against the columns that they involve most."""
        from eigenaxis.report.page import Picture
        from eigenaxis.report.style import DIVERGING, new_axes, short_text

        values = self.loadings[:, :SHOWN]
        shown = np.sort(np.argsort(-np.abs(values).max(axis=1), kind="stable")[:SHOWN_COLUMNS])
        limit = float(np.abs(values).max()) or 1.0
        ax = new_axes(6, 1.2 + 0.25 * max(len(shown), 6))
        image = ax.imshow(values[shown], DIVERGING, vmin=-limit, vmax=limit, aspect="auto", interpolation="none")
        ax.set_xticks(range(values.shape[1]), self.component_names[:SHOWN], rotation=90 * (values.shape[1] > 5))
        ax.set_yticks(range(len(shown)), [short_text(self.column_labels[column]) for column in shown])
        ax.figure.colorbar(image, label=quantity)
        return Picture(ax, caption)

    def __repr__(self) -> str:
        size = f"{self.model.n_rows:,} rows x {self.model.n_columns:,} columns{', scaled' * self.model.scaled}"
        head = f"{self.title} of {size}: {variance_table(self, self.marks())}"
        warnings = [f"Warning: {remark}" for remark in self.remarks]
        return "\n".join([head, *map(str, self.changes), self.describe_solver(), *warnings])

    def _for_pca_only(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise InputError(f"That holds for principal components, and this is {self.title}. Fit with method='pca'.")

    significance = bootstrap = rotate = diagnose = control_limits = reconstruction_error = _for_pca_only
    describe_columns = describe_rows = describe_categories = _for_pca_only


def refuse_options(title: str, foreign: dict[str, Any]) -> None:
    if name := next(iter(foreign), None):
        raise InputError(f"{title} takes no {'--no-center' if name == 'center' else name}. Leave it out.")


def _imputation_by(model: Decomposition) -> Imputation:
    """For new gaps where the fitted table had none: their expected values under probabilistic PCA."""
    rank = max(min(int(np.count_nonzero(model.singular_values)), model.spectrum.n_columns - 1), 0)
    shares = model.variance_ratio[:rank]
    noise = max(1 - shares.sum(), 0) / max(model.spectrum.n_columns - rank, 1)
    shrinkage, axes = 1 - np.clip(noise / shares, 1e-9, 1), model.axes[:, :rank].astype(np.float64)
    return Imputation(np.zeros(model.n_columns, int), 0, model.mean, 1 / model.scale, axes, shrinkage)
