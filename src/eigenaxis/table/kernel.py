"""`--method kernel`: kernel PCA of a table."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.filled import dense_values
from eigenaxis.matrices.inputs import Size
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.matrices.room import require_room
from eigenaxis.methods.kernel.fitting import kernel_pca, make_kernel
from eigenaxis.methods.kernel.model import KernelModel
from eigenaxis.model.decomposition import Accuracy, Decomposition
from eigenaxis.runtime.arrays import Array, column_norms
from eigenaxis.runtime.memory import parse_size
from eigenaxis.table.derived import DerivedFit, refuse_options
from eigenaxis.table.prepared import Prepared

if TYPE_CHECKING:
    from eigenaxis.report.page import Section

DEFAULT_COUNT = 10
SHIFT_INVARIANT = ("rbf", "laplacian", "linear")


@dataclass(kw_only=True, eq=False, repr=False)
class KernelFit(DerivedFit):
    """Kernel principal components of a table. Variances are in feature space.

    A kernel component has no axis among the columns, so `loadings` holds its correlation with each.
    """

    kind: ClassVar[str] = "table.kernel"
    title: ClassVar[str] = "Kernel PCA"

    kernel_model: KernelModel
    correlations: Array

    def __post_init__(self) -> None:
        found, columns = self.kernel_model, self.model.n_columns
        basis = found.expansion and found.expansion.basis
        width = found.linear.n_columns if found.linear else basis and basis.width
        if width != columns or self.correlations.shape != (columns, len(found.eigenvalues)):
            raise ValueError("the kernel model has other columns than the table")

    @property
    def variance(self) -> Array:
        return self.kernel_model.eigenvalues / (self.model.n_rows - 1)

    @property
    def variance_ratio(self) -> Array:
        return self.kernel_model.shares

    @property
    def total_variance(self) -> float:
        return self.kernel_model.total / (self.model.n_rows - 1)

    @property
    def accuracy(self) -> Accuracy:
        return self.kernel_model.accuracy

    @property
    def loadings(self) -> Array:
        return self.correlations

    @property
    def remarks(self) -> list[str]:
        found = self.kernel_model
        # Then the matrix is near the identity: every row is like itself alone.
        narrow = found.kernel.name in ("rbf", "laplacian") and 0 < self.variance_ratio[0] < 2 / found.n_rows < 0.1
        remark = "The kernel is so narrow that no two rows are alike, and the components mean little. Lower --gamma."
        return found.remarks + [remark] * bool(narrow)

    def scores_of(self, table: Prepared, memory: Size, device: str | None, scheduler: Any) -> Array:
        refuse_options(self.title, {} if scheduler is None else {"scheduler": scheduler})
        name = self.kernel_model.kernel.name
        return self.kernel_model.transform(_kernel_rows(self.filled(table, memory), self.model, name), device)

    def inverse_transform(self, Z: Any, whiten: bool = False) -> Any:
        raise InputError("Pre-images must be learned. Use eigenaxis.KernelPCA with fit_inverse_transform=True.")

    def describe_solver(self) -> str:
        found, kernel = self.kernel_model, self.kernel_model.kernel
        parameters = "".join(f", {name} {value:.6g}" for name, value in kernel.parameters.items())
        text = f"Kernel: {kernel.name}{parameters}"
        if found.residual is None:
            error = self.accuracy.variance_error.max(initial=0)
            return f"{text}. Exact, with a relative error of variances of about {error:.0e} or less."
        return (
            f"{text}. Approximated by {found.n_terms:,} landmarks, which miss a share of "
            f"{found.approximation_error:.2g} of the variance."
        )

    def summary(self) -> dict[str, Any]:
        found = self.kernel_model
        return super().summary() | {
            "kernel": {
                "name": found.kernel.name,
                **found.kernel.parameters,
                "negative_eigenvalue": found.negative,
                "landmarks": None if found.residual is None else found.n_terms,
                "approximation_error": found.approximation_error,
                "rows_in_model": found.n_terms,
            }
        }

    def report_methods(self) -> list[str]:
        sentences = [
            "The components are the leading eigenvectors of the kernel matrix, centred in feature space "
            "(Schölkopf, Smola and Müller, 1998). Shares are of the variance in that space.",
            self.describe_solver(),
        ]
        if held := self.kernel_model.n_terms:
            sentences.append(
                f"The model file holds the numbers of {held:,} fitted rows, which new rows are compared with."
            )
        return super().report_methods() + sentences

    def report_sections(self) -> list["Section"]:
        from eigenaxis.report.page import Section

        caption = (
            "The correlation of each column with each component. A curved relation can be strong and still be near 0."
        )
        return [Section("Columns", [self.loadings_picture(caption, "Correlation")])]


def fit_kernel(
    table: Prepared,
    n_components: Any = None,
    *,
    scale: bool = True,
    kernel: str = "rbf",
    gamma: float | str | None = "auto",
    degree: float = 3,
    coef0: float = 1,
    rank: int | None = None,
    seed: int | None = 0,
    device: str | None = None,
    memory: Size = None,
    **foreign: Any,
) -> KernelFit:
    """With `scale` the kernel sees standardised columns, and without it the values as they are."""
    refuse_options(KernelFit.title, foreign)
    if not isinstance(kernel, str) or kernel == "precomputed":
        raise InputError(
            "A table takes a named kernel. For a function or a precomputed matrix use eigenaxis.KernelPCA."
        )
    if n_components is not None and not (isinstance(n_components, int | np.integer) and n_components >= 1):
        raise InputError(f"-k is {n_components!r}, but kernel PCA takes a number of components. Give one, such as 10.")
    if (n_components or 0) > table.values.shape[0]:
        raise InputError(f"-k is {n_components}, but the table has {table.values.shape[0]:,} rows. Ask for fewer.")
    fit = table.pca(min(DEFAULT_COUNT, *table.values.shape), memory, scale=scale)
    assert fit.matrix
    rows = _kernel_rows(fit.matrix, fit.model, kernel)
    found, scores = kernel_pca(
        rows,
        make_kernel(rows, kernel, gamma, degree, coef0),
        int(n_components) if n_components else min(DEFAULT_COUNT, rank or DEFAULT_COUNT),
        rank=rank,
        keep_null=n_components is not None,
        seed=seed,
        device=device,
        memory=parse_size(memory),
    )
    if not found.real.any():
        raise InputError(f"The {kernel} kernel finds all rows alike. Choose another kernel, or another --gamma.")
    fit.settings = {"method": "kernel", "n_components": n_components, "scale": scale, "missing": table.recipe.missing}
    fit.settings |= {"kernel": kernel, "gamma": gamma, "degree": degree, "coef0": coef0, "rank": rank, "seed": seed}
    own = {"kernel_model": found, "correlations": _correlations(fit.matrix, fit.model, scores)}
    return KernelFit.extending(fit, **table.fields(fit), score_array=scores, **own)


def _kernel_rows(matrix: Matrix, model: Decomposition, kernel: str) -> Any:
    """The rows as the kernel sees them. Where centring would change nothing it is left out, so sparse rows stay so."""
    uncentred = kernel in SHIFT_INVARIANT and bool((np.abs(model.mean) < 1e3 * model.scale).all())
    if hasattr(source := getattr(matrix, "source", None), "tocsr") and (uncentred or not model.scaled):
        from scipy import sparse

        rows = sparse.csr_array(source, dtype=np.float64, copy=True)
        rows.data /= model.scale[rows.indices]
        return rows
    require_room(matrix, 8 * matrix.shape[0] * matrix.shape[1], "Kernel PCA", "Choose fewer columns or rows")
    rows = dense_values(matrix).astype(np.float64, copy=False)
    if model.scaled:
        rows -= 0 if uncentred else model.mean
        rows /= model.scale
    return rows


def _correlations(matrix: Matrix, model: Decomposition, scores: Array) -> Array:
    unit = scores / np.maximum(column_norms(scores), 1e-300)
    products = matrix.times(1, model.affine, unit, "Correlations")
    return np.clip(products / np.where(model.column_norms > 0, model.column_norms * model.gain, np.inf)[:, None], -1, 1)
