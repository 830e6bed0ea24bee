"""Float32 data of few distinct values, on which the rounding errors of a long sum all lean one way."""

import numpy as np
import pytest
from scipy import sparse

import eigenaxis as ea
from tests.contract import assert_contract, two_valued

STORAGES = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "csr": sparse.csr_array,
    "csc": sparse.csc_array,
}


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("solver", ["auto", "krylov"])
@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize(("low", "high"), [(0.1, 0.3), (0, 0.7)])
def test_two_valued_columns(storage, solver, wide, low, high):
    X = two_valued(200_000, 3, low, high)
    X = X.T if wide else X
    assert_contract(ea.pca(STORAGES[storage](X), 1, solver=solver), X)


@pytest.mark.parametrize("weights", [None, np.resize([1.0, 2.0], 200_000)])
def test_two_valued_columns_keep_a_margin(weights):
    X = two_valued(200_000, 3, 0.6, 0.7)
    exact = np.linalg.eigvalsh(np.cov(X.T.astype(float), aweights=weights))[-1]
    assert ea.pca(X, 1, row_weights=weights).variance[0] == pytest.approx(exact, rel=2e-5)


def test_a_common_category_among_very_many_rare_ones():
    n, rare = 600_000, 20_000
    columns = np.column_stack([np.arange(n) % 3 == 0, 2 + np.arange(n) // 30]).ravel()
    X = sparse.csr_array((np.ones(2 * n, "f4"), columns, 2 * np.arange(n + 1)), (n, rare + 2))
    fit = ea.pca(X, 1)
    # Each rare category holds the two common ones in the same shares, so the first axis is their difference.
    assert fit.accuracy.attempts == ("krylov in float32",)
    assert fit.variance[0] == pytest.approx(2 * (1 / 3) * (2 / 3) * n / (n - 1), rel=2e-5)
