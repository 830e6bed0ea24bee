"""Input for the estimators that hold all of it in memory."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse

from eigenaxis.errors import InputError
from eigenaxis.estimators.base import validated
from eigenaxis.matrices.devices import held_like, is_device_array, off_device, resolve_device, to_host
from eigenaxis.matrices.inputs import as_matrix, check_layout


def host_rows(estimator: Any, X: Any, *, reset: bool) -> Any:
    """X as a NumPy array or a CSR array without repeated entries. NaN and infinity are refused by place."""
    X = off_device(validated(estimator, X, reset=reset))
    if not sparse.issparse(X):
        rows = values = to_host(X)
    else:
        rows = sparse.csr_array(X)
        if not rows.has_canonical_format:
            # In a copy, whose sums cannot overflow.
            rows = rows.astype(rows.dtype if rows.dtype.kind == "f" else np.int64)
            rows.sum_duplicates()
        values = rows.data
    check_layout(rows.shape, rows.dtype)
    with np.errstate(all="ignore"):
        if rows.dtype.kind == "f" and not np.isfinite(values.sum()):
            as_matrix(rows).refuse_nonfinite()
    return rows


def device_for(device: Any, X: Any) -> str | None:
    """The device asked for, or else that of X."""
    return str(resolve_device(None, X)) if device is None and is_device_array(X) else device


def returned(values: Any, X: Any) -> Any:
    """A result in the library and on the device of X."""
    return held_like(values, X) if is_device_array(X) else values


def check_number(name: str, value: Any, least: float, *, whole: bool = False, optional: bool = False) -> None:
    if optional and value is None:
        return
    if isinstance(value, bool) or not (isinstance(value, Integral if whole else Real) and least <= value < np.inf):  # type: ignore[operator]
        kind = "a whole number" if whole else "a finite number"
        bound = f", {least:g} or more" if least > -np.inf else ""
        raise InputError(f"The {name!r} parameter is {value!r}. Give {kind}{bound}{', or None' * optional}.")
