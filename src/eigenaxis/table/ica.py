"""`--method ica`: independent components of a table."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from eigenaxis.api.fit import UNSAVED
from eigenaxis.api.labels import pandas_frame
from eigenaxis.api.tabular import write_table
from eigenaxis.errors import InputError
from eigenaxis.matrices.filled import dense_values
from eigenaxis.matrices.frames import is_pandas
from eigenaxis.matrices.inputs import Size, as_matrix
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.methods.ica.fitting import Search, independent_components
from eigenaxis.methods.ica.model import Separation, patterns, sources_of
from eigenaxis.model.changes import Change, recorded
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.memory import parse_size
from eigenaxis.runtime.options import entries
from eigenaxis.table.derived import DerivedFit, refuse_options
from eigenaxis.table.prepared import Prepared

if TYPE_CHECKING:
    from eigenaxis.report.page import Section

SHOWN_SOURCES, SHOWN_ROWS = 8, 2000
_ALGORITHMS = {
    "picard": "maximum likelihood with each source's own density, by preconditioned L-BFGS",
    "parallel": "FastICA",
    "deflation": "FastICA, one source at a time",
}


@dataclass(kw_only=True, eq=False, repr=False)
class IcaFit(DerivedFit):
    """Independent components of a table. `scores` are the sources, with unit variance.

    `loadings` is the mixing matrix of the analysed columns, and `variance` what each source adds to them.
    """

    kind: ClassVar[str] = "table.ica"
    title: ClassVar[str] = "ICA"
    component_prefix: ClassVar[str] = "IC"

    separation: Separation
    cleaned: Array | None = field(default=None, metadata=UNSAVED)
    """The analysed columns without the sources that `remove=` named."""

    def __post_init__(self) -> None:
        if len(self.separation.unmixing) != np.count_nonzero(self.model.singular_values):
            raise ValueError("the unmixing does not match the whitening")

    @property
    def loadings(self) -> Array:
        return patterns(self.model, self.separation.mixing)

    @property
    def mixing(self) -> Array:
        """What one unit of each source adds to each column, in the input's units, shape (p, k)."""
        return self.loadings * self.model.scale[:, None]

    @property
    def n_components(self) -> int:
        return len(self.separation.unmixing)

    @property
    def variance(self) -> Array:
        return self.variance_ratio * self.total_variance

    @property
    def variance_ratio(self) -> Array:
        """The variance of all the sources together, shared out in proportion to what each adds alone."""
        principal = self.model.variance_ratio[: self.n_components]
        alone = principal @ self.separation.mixing**2
        return alone * (principal.sum() / alone.sum())

    @property
    def score_deviations(self) -> Array:
        return np.ones(self.n_components)

    @property
    def remarks(self) -> list[str]:
        found = (self.separation.convergence_remark(), self.separation.gaussian_remark(self.component_names))
        return [remark for remark in found if remark]

    def scores_of(self, table: Prepared, memory: Size, device: str | None, scheduler: Any) -> Array:
        matrix = as_matrix(self.filled(table, memory), device=device, scheduler=scheduler)
        return sources_of(matrix, self.model, self.separation)

    def inverse_transform(self, Z: Any, whiten: bool = False) -> Any:
        """The columns that these sources make, in the input's units."""
        sources = np.asarray(Z, np.float64)
        if sources.shape[1:] != (self.n_components,):
            raise InputError(f"The sources have shape {sources.shape}. Give a matrix of {self.n_components} columns.")
        rows = sources @ self.mixing.T + self.mean
        return pandas_frame(rows, Z.index, self.column_labels) if is_pandas(Z) else rows

    def remove(self, source: Any, sources: Any) -> Any:
        """A table's analysed columns without some sources, given by names such as "IC2" or by numbers from 1."""
        table = self.read_new(source)
        cleaned = self.without(self.filled(table), self.scores_of(table, None, None, None), sources)
        return table.labelled_like(source, cleaned, self.column_labels)

    def without(self, matrix: Matrix, scores: Array, sources: Any) -> Array:
        words = [word.strip().upper().removeprefix("IC") for entry in entries(sources) for word in entry.split(",")]
        chosen = self.separation.chosen([int(word) if word.isdecimal() else word for word in words], first=1)
        return dense_values(matrix) - scores[:, chosen] @ self.mixing[:, chosen].T

    def marks(self) -> list[str]:
        return ["near Gaussian" * bool(vague) for vague in self.separation.near_gaussian]

    def describe_solver(self) -> str:
        found = self.separation
        outcome = "converged" if found.converged else "stopped"
        return f"Unmixing: {_ALGORITHMS[found.algorithm]}; {outcome} at iteration {found.iterations}."

    def summary(self) -> dict[str, Any]:
        found = self.separation
        names = ("algorithm", "converged", "iterations", "change", "information", "near_gaussian", "identified")
        return super().summary() | {"ica": {name: getattr(found, name) for name in names}}

    def write_formats(self, folder: Path) -> None:
        write_table(folder / "mixing.csv", self.column_noun, self.column_labels, self.component_names, self.mixing)
        if self.cleaned is not None:
            names = [str(name) for name in self.column_labels]
            label = self.row_noun
            while label in names:
                label += "_"
            write_table(folder / "cleaned.csv", label, self.row_labels, names, self.cleaned)

    def report_methods(self) -> list[str]:
        return [
            *super().report_methods(),
            f"The table was whitened by its first {self.n_components} principal components. {self.describe_solver()}",
            "Sources have unit variance, and are ordered by the variance that they add to the columns. Chance "
            "correlations between them are kept, so their shares are scaled to add up to the total.",
        ]

    def report_sections(self) -> list["Section"]:
        from eigenaxis.report.page import Picture, Section, Table

        found = self.separation
        verdicts = np.where(
            found.near_gaussian, np.where(found.identified, "yes, as the only near-Gaussian one", "no"), "yes"
        )
        shares = [f"{share:.1%}" for share in self.variance_ratio]
        rows = list(zip(self.component_names, shares, found.information, verdicts, strict=True))[:50]
        caption = "Fisher information is 1 for a Gaussian source, and the larger the more precisely a source is found."
        table = Table(["Source", "Share", "Information", "Identified"], rows, caption, half=True)
        caption = "The leading sources along the first rows, and the distribution of each."
        traces = [] if self.score_array is None else [Picture(self._traces(), caption)]
        mixing = self.loadings_picture("What one unit of each source adds to each analysed column.", "Mixing")
        return [Section("Sources", [*traces, mixing, table])]

    def _traces(self) -> Any:
        from eigenaxis.report.style import BLUE, GREY, new_grid

        count = min(self.n_components, SHOWN_SOURCES)
        grid = new_grid(11, 0.6 + 0.9 * count, count, 2, sharex="col", sharey="row", width_ratios=(8, 1))
        for (trace, spread), name, source in zip(grid, self.component_names, self.score_array.T, strict=False):
            trace.plot(np.arange(1, min(len(source), SHOWN_ROWS) + 1), source[:SHOWN_ROWS], color=BLUE, linewidth=0.6)
            trace.set(ylabel=name, xmargin=0)
            spread.hist(source, 40, range=trace.get_ylim(), orientation="horizontal", histtype="stepfilled", color=GREY)
            spread.set_axis_off()
        grid[-1, 0].set_xlabel("Row")
        return grid[0, 0]


def fit_ica(
    table: Prepared,
    n_components: Any = None,
    *,
    scale: bool = True,
    algorithm: str = "auto",
    fun: str = "logcosh",
    max_iter: int = 500,
    tol: float = 1e-4,
    remove: Any = None,
    seed: int | None = 0,
    device: str | None = None,
    scheduler: Any = None,
    memory: Size = None,
    **foreign: Any,
) -> IcaFit:
    """`n_components` chooses the principal components to unmix, as it does for PCA."""
    refuse_options(IcaFit.title, foreign)
    search = Search(algorithm, fun, None, max_iter, tol, None, seed, device, parse_size(memory))
    fit = table.pca(n_components, memory, scale=scale, device=device, scheduler=scheduler)
    if not fit.n_components:
        raise InputError("No component stands above the noise, so -k auto leaves nothing to unmix. Give a number.")
    found, rotation = independent_components(fit.model, fit.score_array, search)
    rank = rotation.shape[1]
    fit.changes += recorded(Change.of("dropped", fit.n_components - rank, "components", f"the table has rank {rank}"))
    settings = {"method": "ica", "n_components": n_components, "scale": scale, "missing": table.recipe.missing}
    settings |= {"algorithm": search.method, "fun": str(fun), "max_iter": max_iter, "tol": tol, "seed": seed}
    sources = as_matrix(fit.score_array).rotate(fit.score_array, rotation)
    result = IcaFit.extending(fit, **table.fields(fit), settings=settings, score_array=sources, separation=found)
    if remove is not None:
        result.cleaned = result.without(result.filled(table, memory), sources, remove)
        result.settings["remove"] = list(entries(remove))
    return result
