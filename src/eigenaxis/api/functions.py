"""The plain functions in front of the engine."""

from importlib import import_module
from numbers import Integral, Real
from typing import Any

import numpy as np

from eigenaxis import FIELDS
from eigenaxis.api.fit import Fit
from eigenaxis.api.scoring import allows_gaps
from eigenaxis.errors import InputError
from eigenaxis.matrices.devices import held_like, is_device_array, off_device
from eigenaxis.matrices.frames import is_pandas
from eigenaxis.matrices.inputs import Size, as_matrix
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.matrices.view import Preparation
from eigenaxis.methods.counts import parse_count
from eigenaxis.methods.pca import FIRST_GUESS, decompose
from eigenaxis.model.file import open_model
from eigenaxis.runtime.arrays import Array, float_type
from eigenaxis.runtime.files import PathLike
from eigenaxis.runtime.options import check_choice
from eigenaxis.significance.edges import weight_histogram
from eigenaxis.solvers.choice import SOLVER_NAMES, choose, precisions
from eigenaxis.solvers.eigenpairs import Tolerance


def pca(
    X: Any,
    n_components: Any = None,
    *,
    center: bool = True,
    scale: bool = False,
    row_weights: Any = None,
    column_weights: Any = None,
    missing: str = "error",
    solver: str = "auto",
    tol: float | None = None,
    seed: int | None = 0,
    device: str | None = None,
    memory: Size = None,
    scheduler: Any = None,
) -> Fit:
    """Principal components of X, an n x p matrix with one row an observation. X is never changed.

    Parameters
    ----------
    n_components : a count, a share of variance in (0, 1), "auto" for those above the noise, or None for all.
        "tracy-widom", "parallel" and "gavish-donoho" count those above the noise by other tests.
    center : subtract each column's mean.
    scale : divide each column by its standard deviation, or by its root mean square if `center` is False.
    row_weights : n relative weights, not negative. A row of weight 0 is projected but not fitted.
    column_weights : p factors, not negative, that multiply the columns after scaling.
    missing : "error", or "impute" to fill NaNs by regularised iterative PCA. The fit's `completed` is the result.
    solver : "auto", "covariance", "gram", "svd", "krylov" or "randomized". One that cannot meet `tol` hands over.
    tol : the relative error of each variance. The default is 1e-4 for float32 and 1e-9 otherwise.
    seed : for the iterative solvers' starting vectors.
    device : such as "cuda". Arrays already on a device stay there.
    memory : a budget such as "2GB", for the work on data that is on disk.
    scheduler : a Dask client or a scheduler's address.
    """
    gaps = allows_gaps(missing)
    if seed is not None and not (isinstance(seed, int | Integral) and seed >= 0):
        raise InputError(f"seed is {seed!r}. Give a whole number, 0 or more.")
    matrix = as_matrix(X, device=device, memory=memory, scheduler=scheduler)
    tolerance = _tolerance(matrix, tol, solver)
    preparation = Preparation(bool(center), bool(scale), *_weights(matrix, row_weights, column_weights))
    wanted, filling = parse_count(n_components, matrix.shape), dict[str, Any]()
    try:
        if gaps:
            from eigenaxis.api.imputing import impute

            matrix, filling = impute(matrix, preparation)
            matrix = as_matrix(matrix, device=device, scheduler=scheduler)
        model, scores = decompose(matrix, wanted, preparation, tolerance, solver, seed)
    finally:
        matrix.release()
    settings = {
        "n_components": "rule" if callable(n_components) else n_components,
        "center": preparation.center,
        "scale": preparation.scale,
        "row_weights": row_weights is not None,
        "column_weights": column_weights is not None,
        "missing": missing,
        "solver": solver,
        "tol": tolerance.variance,
        "seed": seed,
    }
    return Fit(
        model=model,
        score_array=held_like(scores, X) if filling and is_device_array(X) else scores,
        row_labels=matrix.row_labels,
        column_labels=matrix.column_labels,
        settings=settings,
        matrix=matrix,
        row_weights=preparation.row_weights,
        weight_histogram=weight_histogram(preparation.row_weights),
        as_pandas=is_pandas(X),
        **filling,
    )


def choose_solver(X: Any, n_components: Any = None, *, tol: float | None = None, memory: Size = None) -> str:
    """The solver that `pca` will try first on X."""
    matrix = as_matrix(X, memory=memory)
    tolerance, wanted = _tolerance(matrix, tol, "auto"), parse_count(n_components, matrix.shape)
    count = max(wanted, 1) if isinstance(wanted, int) else min(FIRST_GUESS, *matrix.shape)
    return choose(matrix, count, "auto", tolerance, precisions(matrix, count, "auto", tolerance)[0]).solver


def load(path: PathLike) -> Fit:
    """A result that `save` or the command wrote, as the result type of its field."""
    with open_model(path) as saved:
        package, _, _ = saved.field.partition(".")
        if package in FIELDS:
            import_module(f"eigenaxis.{package}")
        if saved.field not in Fit.kinds:
            raise InputError(f"{path} holds a model of the unknown kind {saved.field!r}. Upgrade eigenaxis.")
        return Fit.kinds[saved.field].restore(saved)


def _tolerance(matrix: Matrix, tol: float | None, solver: str) -> Tolerance:
    check_choice("solver", solver, SOLVER_NAMES)
    if tol is None:
        return Tolerance.default(float_type(matrix.dtype))
    if not (isinstance(tol, Real) and 1e-13 <= tol <= 0.1):
        raise InputError(f"tol is {tol!r}. Give a relative error from 1e-13 to 0.1, or None for the default.")
    return Tolerance(float(tol))


def _weights(matrix: Matrix, by_row: Any, by_column: Any) -> tuple[Array | None, Array | None]:
    rows = _checked_weights(by_row, "row", matrix.shape[0], matrix.row_labels)
    if rows is not None:
        rows /= rows.max()
        rows *= np.count_nonzero(rows) / rows.sum()
    return rows, _checked_weights(by_column, "column", matrix.shape[1], matrix.column_labels)


def _checked_weights(given: Any, kind: str, length: int, labels: Any) -> Array | None:
    if given is None:
        return None
    name = f"{kind}_weights"
    try:
        if hasattr(given, "reindex") and hasattr(labels, "equals") and not labels.equals(given.index):
            given = given.reindex(labels)  # A pandas Series goes with a pandas frame by label, as in pandas.
        weights = np.array(off_device(given), np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} cannot be used: {error}. Give an array with one number a {kind}.") from error
    if weights.shape != (length,):
        raise InputError(
            f"{name} has shape {weights.shape}, but the data has {length} {kind}s. Give one weight a {kind}."
        )
    if len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise InputError(f"{name}[{bad[0]}] is {weights[bad[0]]}. Give every {kind} a finite weight, 0 or more.")
    if not weights.any():
        raise InputError(f"{name} are all zero. Give some {kind}s a positive weight.")
    return weights
