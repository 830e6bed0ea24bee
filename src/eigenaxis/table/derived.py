"""What the results of kernel PCA and ICA on a table share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

import numpy as np

from eigenaxis.api import functions
from eigenaxis.api.fit import Fit
from eigenaxis.api.labels import pandas_frame
from eigenaxis.api.summary import SHOWN
from eigenaxis.errors import InputError
from eigenaxis.matrices.frames import is_pandas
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
    def loading_array(self) -> Array: ...

    @property
    @abstractmethod
    def remarks(self) -> list[str]:
        """What the user must know before reading the components."""

    @abstractmethod
    def describe_solver(self) -> str: ...

    @abstractmethod
    def marks(self) -> list[str]:
        """A word or nothing for each component."""

    @property
    def n_components(self) -> int:
        return len(self.variance)

    @property
    def loadings(self) -> Any:
        return self.loading_array

    @property
    def singular_values(self) -> Array:
        return np.sqrt(self.variance * (self.model.n_rows - 1))

    def transform(self, Y: Any, whiten: bool = False, *, missing: str | None = None, memory: Size = None) -> Any:
        """Scores of a new table, prepared as the fitted one was."""
        table = self.read_new(Y, memory=memory, missing=missing)
        scores = self.scores_of(table, memory, None, None)
        if whiten:
            scores = scores / np.where(self.score_deviations > 0, self.score_deviations, 1)
        return self.labelled_like(Y, table, scores, self.component_names)

    @property
    def score_deviations(self) -> Array:
        return np.sqrt(self.variance)

    @staticmethod
    def labelled_like(given: Any, table: Prepared, values: Array, columns: Any) -> Any:
        if not is_pandas(given) or table.recipe.reading.transpose:
            return values
        return pandas_frame(values, given.index if table.kept is None else given.index[table.kept], columns)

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

        values = self.loading_array[:, :SHOWN]
        shown = np.sort(np.argsort(-np.abs(values).max(axis=1), kind="stable")[:SHOWN_COLUMNS])
        limit = float(np.abs(values).max()) or 1.0
        ax = new_axes(6, 1.2 + 0.25 * max(len(shown), 6))
        image = ax.imshow(values[shown], DIVERGING, vmin=-limit, vmax=limit, aspect="auto", interpolation="none")
        ax.set_xticks(range(values.shape[1]), self.component_names[:SHOWN], rotation=90 * (values.shape[1] > 5))
        ax.set_yticks(range(len(shown)), [short_text(self.column_labels[column]) for column in shown])
        ax.figure.colorbar(image, label=quantity)
        return Picture(ax, caption)

    def __repr__(self) -> str:
        model, count, shares = self.model, self.n_components, self.variance_ratio
        lines = [f"{self.title} of {model.n_rows:,} rows x {model.n_columns:,} columns{', scaled' * model.scaled}: "
                 f"{count} component{'s' * (count != 1)}", f"{'':6}{'variance':>12}{'share':>9}"]  # fmt: skip
        for name, variance, share, mark in zip(
            self.component_names[:SHOWN], self.variance, shares, self.marks(), strict=False
        ):
            lines.append(f"{name:6}{variance:12.5g}{share:9.1%}  {mark}".rstrip())
        if count > SHOWN:
            lines.append(f"... and {count - SHOWN:,} more")
        warnings = [f"Warning: {remark}" for remark in self.remarks]
        return "\n".join([*lines, *map(str, self.changes), self.describe_solver(), *warnings])

    def _for_pca_only(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise InputError(f"That holds for principal components, and this is {self.title}. Fit with method='pca'.")

    significance = bootstrap = rotate = diagnose = control_limits = reconstruction_error = _for_pca_only
    describe_columns = describe_rows = describe_categories = _for_pca_only


def refuse_options(title: str, foreign: dict[str, Any]) -> None:
    for name in foreign:
        raise InputError(f"{title} takes no {'--no-center' if name == 'center' else name}. Leave it out.")


def linear_fit(table: Prepared, n_components: Any, *, memory: Size, **options: Any) -> Fit:
    """The PCA under a derived fit."""
    missing = "impute" if table.has_gaps else "error"
    return functions.pca(table.matrix(memory), n_components, missing=missing, memory=memory, **options)


def _imputation_by(model: Decomposition) -> Imputation:
    """For new gaps where the fitted table had none: their expected values under probabilistic PCA."""
    rank = max(min(int(np.count_nonzero(model.singular_values)), model.spectrum.n_columns - 1), 0)
    shares = model.variance_ratio[:rank]
    noise = max(1 - shares.sum(), 0) / max(model.spectrum.n_columns - rank, 1)
    shrinkage, axes = 1 - np.clip(noise / shares, 1e-9, 1), model.axes[:, :rank].astype(np.float64)
    return Imputation(np.zeros(model.n_columns, int), 0, model.mean, 1 / model.scale, axes, shrinkage)
