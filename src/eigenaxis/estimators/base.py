"""scikit-learn's input conventions, shared by the estimators."""

import sys
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from eigenaxis.matrices.devices import is_device_array
from eigenaxis.matrices.frames import is_pandas
from eigenaxis.matrices.inputs import is_frame
from eigenaxis.runtime.arrays import FLOAT32, FLOAT64


def validated(estimator: Any, X: Any, *, reset: bool, **checks: Any) -> Any:
    """X after scikit-learn's checks of layout and feature names, in its own dtype and storage.

    With `reset`, the estimator's `n_features_in_` and `feature_names_in_` are set; otherwise X must match them.
    NaN and infinity are left to the engine, which finds them without a pass of its own and names their place.
    Further `checks` go to `check_array`.
    """
    plain = type(X) is np.ndarray or type(X).__name__ in ("csr_array", "csr_matrix", "csc_array", "csc_matrix")
    plain = plain and X.ndim == 2 and X.size and X.dtype.kind in "fiu" and not checks
    if plain and "feature_names_in_" not in vars(estimator):
        # scikit-learn's checks take longer than the whole fit of a small array.
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == getattr(estimator, "n_features_in_", X.shape[1]):
            return X
    if (masked := sys.modules.get("numpy.ma")) and masked.is_masked(X):
        X = X.astype(np.result_type(X.dtype, np.float32)).filled(np.nan)
    if is_pandas(X) and X.size and not checks and set(X.dtypes) in ({FLOAT32}, {FLOAT64}):
        # `check_array` would ask each column several questions.
        return validate_data(estimator, X, reset=reset, skip_check_array=True).to_numpy()
    if _stays_where_it_is(X):
        return validate_data(estimator, X, reset=reset, skip_check_array=True)
    return validate_data(estimator, X, reset=reset, **{"accept_sparse": True, "ensure_all_finite": False} | checks)


def _stays_where_it_is(X: Any) -> bool:
    """Arrays on disk, on Dask or on a device, which `check_array` would load whole."""
    if isinstance(X, np.ndarray):
        return isinstance(X, np.memmap) and X.ndim == 2 and X.size > 0
    placed = hasattr(X, "chunks") or hasattr(X, "__dlpack__") or is_device_array(X)
    return placed and not is_frame(X) and len(getattr(X, "shape", ())) == 2


def seed_from(random_state: Any) -> int:
    """The engine's seed. None gives 0, so that results repeat unless a generator is passed."""
    if random_state is None:
        return 0
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    return int(check_random_state(random_state).randint(2**31))
