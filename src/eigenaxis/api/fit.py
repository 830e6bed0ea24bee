"""The result that users hold."""

import dataclasses
import typing
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from eigenaxis.api.inquiries import Inquiries
from eigenaxis.api.labels import component_names, label_array, matching_columns, pandas_frame
from eigenaxis.api.projection import Projection
from eigenaxis.api.result import Result
from eigenaxis.api.scoring import gap_changes, score
from eigenaxis.api.summary import describe, summarize
from eigenaxis.errors import InputError
from eigenaxis.matrices.devices import held_like, off_device, to_host
from eigenaxis.matrices.frames import is_pandas
from eigenaxis.matrices.inputs import Size, as_matrix
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.model.changes import Change
from eigenaxis.model.decomposition import Accuracy, Decomposition
from eigenaxis.model.file import Saved, write_model
from eigenaxis.model.imputation import Imputation
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.files import PathLike

if TYPE_CHECKING:
    from eigenaxis.report.plots import Plots

UNSAVED = {"saved": "never"}
"""Metadata for a dataclass field that the model file leaves out. It needs a default."""
BY_ROW = {"saved": "with scores"}
"""Metadata for a dataclass field about the fitted rows, which is saved only along with the scores."""


@dataclass(kw_only=True, eq=False, repr=False)
class Fit(Result, Inquiries):
    """Principal components with their scores, labels and evidence.

    For a pandas frame, `scores`, `loadings` and `transform` give pandas frames. The bare arrays are always
    at `score_array` and `model.loadings`.

    A field's result is a dataclass derived from this one, with its own `kind`. Its annotated fields are saved
    and restored with no further code.
    """

    kind: ClassVar[str] = "pca"
    """Names the result type in a model file: a field's name, or "field.variant"."""
    kinds: ClassVar[dict[str, type["Fit"]]] = {}
    row_noun: ClassVar[str] = "row"
    column_noun: ClassVar[str] = "column"
    component_prefix: ClassVar[str] = "PC"
    noise_method: ClassVar[str | None] = "auto"
    """The default test of `significance`. With None, summaries say nothing of noise."""
    serial: ClassVar[bool] = False
    """Whether the rows are in order of time, so that intervals and limits must allow for their persistence."""
    report_figures: ClassVar[tuple[str, ...]] = ("scree", "spectrum", "scores")

    model: Decomposition
    score_array: Any = field(default=None, metadata=BY_ROW)
    row_labels: Any = field(default=None, metadata=BY_ROW)
    row_weights: Array | None = field(default=None, metadata=BY_ROW)
    weight_histogram: Array | None = None
    """How unequal the row weights were, which widens the noise."""
    row_noise: list[Array] | None = None
    """The same for the rows' own noise. It is measured when first needed."""
    row_times: Array | None = None
    """How long the components and the residual persist from row to row. It is measured when first needed."""
    column_labels: Any = None
    settings: dict[str, Any] = field(default_factory=dict)
    changes: tuple[Change, ...] = ()
    imputation: Imputation | None = None
    completed_array: Array | None = field(default=None, metadata=UNSAVED)
    as_pandas: bool = field(default=False, metadata=BY_ROW)
    matrix: Matrix | None = field(default=None, metadata=UNSAVED)
    """The fitted data, for diagnostics that read it again. It is a reference, and is never saved or pickled."""

    def __init_subclass__(cls) -> None:
        Fit.kinds.setdefault(cls.kind, cls)

    @classmethod
    def extending(cls, fit: "Fit", **fields: Any) -> Self:
        """A field's result from the engine's, with further or changed fields."""
        return cls(**{item.name: getattr(fit, item.name) for item in dataclasses.fields(fit)} | fields)

    @property
    def scores(self) -> Any:
        """T = A·V = U·Σ, shape (n, k)."""
        if self.score_array is None:
            raise InputError("This model was saved without its scores. Get them by projecting the data again.")
        scores = self.score_array
        return pandas_frame(scores, self.row_labels, self.component_names) if self.as_pandas else scores

    @property
    def loadings(self) -> Any:
        """V, shape (p, k), with orthonormal columns."""
        loadings = self.model.loadings
        return pandas_frame(loadings, self.column_labels, self.component_names) if self.as_pandas else loadings

    @property
    def completed(self) -> Any:
        """The data with its gaps filled, in the input's units, shape (n, p)."""
        from eigenaxis.api.imputing import completed

        return pandas_frame(completed(self), self.row_labels, self.column_labels) if self.as_pandas else completed(self)

    @property
    def variance(self) -> Array:
        """σ²/(n − 1) for each component."""
        return self.model.variance

    @property
    def variance_ratio(self) -> Array:
        """Each component's share of the total variance of all the data."""
        return self.model.variance_ratio

    @property
    def singular_values(self) -> Array:
        return self.model.singular_values

    @property
    def total_variance(self) -> float:
        return self.model.total_variance

    @property
    def mean(self) -> Array:
        """What was subtracted from each column: zeros if `center` was False."""
        return self.model.mean

    @property
    def scale(self) -> Array:
        """What each column was divided by: ones if `scale` was False, and 1 for a constant column."""
        return self.model.scale

    @property
    def accuracy(self) -> Accuracy:
        return self.model.accuracy

    @property
    def n_components(self) -> int:
        return self.model.n_components

    @property
    def component_names(self) -> list[str]:
        return component_names(self.n_components, self.component_prefix)

    @property
    def plot(self) -> "Plots":
        from eigenaxis.report.plots import Plots

        return Plots(self)

    def transform(self, Y: Any, whiten: bool = False, *, missing: str | None = None, memory: Size = None) -> Any:
        """Scores of new rows, centred and scaled as the fitted ones were. A frame's columns are matched by name.

        With `whiten`, each component is divided by its fitted standard deviation. Rows with gaps are placed by least
        squares if `missing`, which defaults to the fit's, is "impute".
        """
        scores = score(self, as_matrix(matching_columns(Y, self.column_labels), memory=memory), whiten, missing)
        if isinstance(scores, np.ndarray):
            scores = held_like(scores, Y)
        return pandas_frame(scores, Y.index, self.component_names) if is_pandas(Y) else scores

    def inverse_transform(self, Z: Any, whiten: bool = False) -> Any:
        """Rows in the input's units from scores of shape (m, k). Of `scores`, the best rank-k reconstruction."""
        rows = self.model.inverse_transform(to_host(Z), whiten)
        return pandas_frame(rows, Z.index, self.column_labels) if is_pandas(Z) else rows

    def reconstruction_error(self, n_components: int | None = None, *, relative: bool = False) -> float:
        """The Frobenius norm of what the first `n_components` leave of the centred, scaled and weighted data.

        With `relative`, it is divided by the norm of that data.
        """
        if not isinstance(n_components, int | np.integer | None):
            raise InputError("reconstruction_error takes a number of components. For new rows, use diagnose(Y).q.")
        if n_components is not None and not 0 <= n_components <= self.n_components:
            raise InputError(f"n_components is {n_components}. Give 0 to {self.n_components}, the number fitted.")
        unused = self.singular_values[self.n_components if n_components is None else n_components :]
        error = float(np.hypot.reduce(unused, initial=self.model.residual_norm))
        return error / (self.model.total_norm or 1.0) if relative else error

    def project(self, *inputs: Any, memory: Size = None) -> Projection:
        """Prepare new input as the fitted input was, and score it. Each field takes its own kinds of input."""
        (data,) = inputs
        matrix = as_matrix(self.matrix_of(data), memory=memory)
        scores = score(self, matrix)
        return Projection(fit=self, scores=scores, row_labels=matrix.row_labels, changes=gap_changes(self, matrix))

    def matrix_of(self, data: Any) -> Matrix:
        """New rows in the fitted columns. A field prepares its own kinds of input here."""
        return as_matrix(matching_columns(data, self.column_labels))

    def summary(self) -> dict[str, Any]:
        """The content of summary.json. A field adds its own entries."""
        return summarize(self)

    def save(self, path: PathLike, *, scores: bool = True) -> None:
        """Write a model file for `load`. Without `scores`, it holds nothing about single fitted rows.

        Lazy scores are left out too.
        """
        self._measure_rows()
        with_rows = scores and isinstance(held := off_device(self.score_array), np.ndarray)
        left_out = ("never",) if with_rows else ("never", "with scores")
        parts = {
            f.name: getattr(self, f.name) for f in dataclasses.fields(self) if f.metadata.get("saved") not in left_out
        }
        if with_rows:
            parts["score_array"] = held
        else:
            rows = f"{self.row_noun}s"
            parts["changes"] = [replace(item, names=()) if item.what.endswith(rows) else item for item in self.changes]
        labels = {name: label_array(parts[name]) for name in ("row_labels", "column_labels") if name in parts}
        write_model(path, self.kind, parts | labels)

    @classmethod
    def restore(cls, saved: Saved) -> Self:
        hints = typing.get_type_hints(cls) | dict.fromkeys(("score_array", "row_labels", "column_labels"), Array | None)
        parts: dict[str, Any] = {name: saved.get(name, hints[name]) for name in saved.parts}
        # A file without these parts takes its rows as alike and independent.
        parts.setdefault("row_noise", [])
        parts.setdefault("row_times", np.broadcast_to(1.0, (parts["model"].n_components + 2,) * 2))
        return cls(**parts)

    def __getstate__(self) -> dict[str, Any]:
        self._measure_rows()
        return self.__dict__ | {"matrix": None}

    def _measure_rows(self) -> None:
        """A copy without the data must give the same tests and limits. If the data has changed, it refuses them too."""
        from eigenaxis.api.fitted_data import row_noise, row_times

        with suppress(InputError):
            if self.noise_method == "auto":
                row_noise(self)
            if self.serial:
                row_times(self)

    def __repr__(self) -> str:
        return describe(self)

    def _repr_html_(self) -> str:
        from eigenaxis.report.notebook import fit_html

        return fit_html(self)


Fit.kinds[Fit.kind] = Fit
