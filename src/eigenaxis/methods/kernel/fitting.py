"""Kernel PCA of some rows, by the route that suits the kernel."""

from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.inputs import as_matrix
from eigenaxis.matrices.places import place_for
from eigenaxis.matrices.view import Preparation
from eigenaxis.methods.kernel.definition import Kernel
from eigenaxis.methods.kernel.exact import exact_components
from eigenaxis.methods.kernel.model import KernelModel, explicit_features
from eigenaxis.methods.kernel.nystrom import low_rank_components
from eigenaxis.methods.kernel.width import WIDTH_RULES, choose_gamma
from eigenaxis.methods.pca import decompose
from eigenaxis.runtime.arrays import EPS, Array, column_norms, float_type
from eigenaxis.solvers.eigenpairs import Tolerance
from eigenaxis.solvers.methods import Seed


def make_kernel(rows: Any, kernel: Any, gamma: float | str | None, degree: float, coef0: float) -> Kernel:
    """`kernel` is a name or a function of two rows. `gamma` is a number, a rule, or None for 1 / the columns."""
    name = "callable" if callable(kernel) else "poly" if kernel == "polynomial" else kernel
    if not (gamma in WIDTH_RULES if isinstance(gamma, str) else gamma is None or 0 <= gamma < np.inf):
        raise InputError(f"gamma is {gamma!r}. Give a positive number, {' or '.join(WIDTH_RULES)}.")
    if not (0 <= degree < np.inf and np.isfinite(coef0)):
        raise InputError(f"degree is {degree!r} and coef0 is {coef0!r}. Give finite numbers, and no negative degree.")
    if isinstance(gamma, str):
        gamma = choose_gamma(name, rows, gamma) if name in ("rbf", "laplacian", "poly", "sigmoid") else None
    gamma = 1 / rows.shape[1] if gamma is None else float(gamma)
    return Kernel(name, gamma, float(degree), float(coef0), kernel if callable(kernel) else None)


def kernel_pca(
    rows: Any,
    kernel: Kernel,
    count: int | None,
    *,
    rank: int | None = None,
    tolerance: Tolerance | None = None,
    keep_null: bool = True,
    seed: Seed = 0,
    device: str | None = None,
    memory: int | None = None,
) -> tuple[KernelModel, Array]:
    """The model and the scores, for finite `rows` in a NumPy array or a CSR array without repeated entries.

    A `count` of None asks for every component that is not null. A `rank` asks for the low-rank approximation.
    """
    size = rows.shape[0]
    if size < 2:
        raise InputError(f"The data has {size} sample to fit, but a variance needs at least 2 rows.")
    if rank is not None and rank < (count or 1):
        raise InputError(f"rank is {rank}. Give at least the number of components, and better many times that.")
    tolerance = tolerance or Tolerance.default(float_type(rows.dtype))
    wanted = min(count or size, size)
    if kernel.name in ("linear", "cosine"):
        model, scores = _explicit(kernel, rows, wanted if count else None, tolerance, seed, device, memory)
    elif rank is None:
        kernel, place = kernel.fitted_to(rows), place_for(device)
        model, scores = exact_components(kernel, rows, wanted, tolerance, seed, place, memory)
    else:
        kernel, place = kernel.fitted_to(rows), place_for(device)
        model, scores = low_rank_components(kernel, rows, min(wanted, rank), rank, tolerance, seed, place, memory)
    if count is None or not keep_null:
        model = model.resized(int(np.count_nonzero(model.real)))
    return model, model.tidy(scores, rows)


def _explicit(
    kernel: Kernel,
    rows: Any,
    count: int | None,
    tolerance: Tolerance,
    seed: Seed,
    device: str | None,
    memory: int | None,
) -> tuple[KernelModel, Array]:
    """Where the features can be written down, their PCA is the answer, and no n x n matrix is needed."""
    matrix = as_matrix(explicit_features(kernel, rows), device=device, memory=memory)
    pca, scores = decompose(matrix, min(count or rows.shape[0], *rows.shape), Preparation(), tolerance, seed=seed)
    real = pca.singular_values > 0
    if kernel.name == "cosine":  # The directions are float64, but carry the rounding of the rows.
        stored = np.hypot(pca.column_norms, np.sqrt(pca.n_rows) * pca.mean)
        limits = 2 * EPS[float_type(rows.dtype)] * column_norms(stored[:, None] * pca.axes)
        real = np.logical_or.accumulate((pca.singular_values > limits)[::-1])[::-1]
    with np.errstate(over="ignore"):
        values, total = pca.singular_values**2 * real, float(np.square(pca.total_norm))
    model = KernelModel(kernel, pca.n_rows, values, total, pca.accuracy, linear=pca)
    return model.resized(count or len(values)), scores
