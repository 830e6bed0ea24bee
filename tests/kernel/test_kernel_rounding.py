"""Offsets, extreme widths, null components and float32."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_kernels

import eigenaxis as ea
from tests.contract import decaying
from tests.kernel.oracle import assert_components, centred, indefinite


@pytest.mark.parametrize("name", ["rbf", "laplacian"])
@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 1e4), (np.float64, 1e9)])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_large_offset(name, dtype, offset, store):
    X = (offset + decaying(400, 4)).astype(dtype)
    estimator = ea.KernelPCA(4, kernel=name)
    scores = estimator.fit_transform(store(X))
    assert scores.dtype == dtype
    K = np.exp(-cdist(X, X, "sqeuclidean" if name == "rbf" else "cityblock") / 4)
    assert_components(estimator, scores, K, dtype == np.float32)


def test_clusters_far_apart_in_units_of_the_width():
    X = decaying(600, 3)
    X[::3, 0] += 1.7e9
    estimator = ea.KernelPCA(4, kernel="rbf")
    assert_components(estimator, estimator.fit_transform(X), np.exp(-cdist(X, X, "sqeuclidean") / 3))


@pytest.mark.parametrize("name", ["rbf", "laplacian"])
def test_integers_beyond_float64(name):
    X = np.random.default_rng(0).integers(0, 9, (90, 2))
    near, far = (ea.KernelPCA(3, kernel=name, gamma="auto").fit_transform(X + offset) for offset in (0, 17 * 10**17))
    np.testing.assert_allclose(far, near, atol=1e-9)


def test_very_wide_kernel_keeps_its_digits():
    X = decaying(300, 3)
    estimator = ea.KernelPCA(3, kernel="rbf", gamma=1e-13)
    assert_components(estimator, estimator.fit_transform(X), np.expm1(-1e-13 * cdist(X, X, "sqeuclidean")))


@pytest.mark.parametrize("degree", [1, 2, 3, 4])
def test_polynomial_with_large_offset_against_exact_integers(degree):
    X = np.random.default_rng(0).integers(-9, 10, (41, 3)) + 10**8
    X[-1] = [1, 2, 3]  # A new point, far from the fitted ones.
    K = (X.astype(object) @ X[:40].astype(object).T + 1) ** degree
    C = (1600 * K - 40 * K.sum(axis=1, keepdims=True) - 40 * K[:40].sum(axis=0) + K[:40].sum()).astype(float) / 1600
    estimator = ea.KernelPCA(3, kernel="poly", gamma=1, degree=degree)
    scores = estimator.fit_transform(X[:40])
    assert_components(estimator, scores, C[:40])
    expected = C[40:] @ scores / estimator.eigenvalues_
    np.testing.assert_allclose(estimator.transform(X[40:]), expected, atol=1e-5 * np.abs(expected).max())


@indefinite
@pytest.mark.parametrize(("offset", "gamma", "coef0"), [(1e6, 1e-13, 0), (1e3, 1e-5, 1), (30, 0.01, -60), (0, 1e-9, 1)])
@pytest.mark.parametrize("far", [-2e3, -1e7])
def test_sigmoid_with_large_offset_against_many_digits(offset, gamma, coef0, far):
    X = offset + np.random.default_rng(0).standard_normal((31, 3))
    X[-1] = far  # A new point, far from the fitted ones.
    with localcontext(prec=80):
        exact = np.vectorize(Decimal)(X)
        arguments = exact @ exact[:30].T * Decimal(gamma) + coef0
        K = 1 - 2 / (np.exp(2 * np.minimum(arguments, Decimal(200))) + 1)
        C = (K - K.sum(axis=1, keepdims=True) / 30 - K[:30].sum(axis=0) / 30 + K[:30].sum() / 900).astype(float)
    estimator = ea.KernelPCA(2, kernel="sigmoid", gamma=gamma, coef0=coef0)
    scores = estimator.fit_transform(X[:30])
    assert_components(estimator, scores, C[:30])
    expected = C[30:] @ scores / estimator.eigenvalues_
    np.testing.assert_allclose(estimator.transform(X[30:]), expected, atol=1e-5 * np.abs(expected).max())


@pytest.mark.parametrize("kernel", ["linear", "cosine", np.dot, "precomputed"])
def test_three_float32_columns_give_three_components(kernel):
    X = (decaying(120, 3) + (0 if kernel == "precomputed" else 5)).astype(np.float32)
    estimator = ea.KernelPCA(kernel=kernel)
    assert estimator.fit_transform(X @ X.T if kernel == "precomputed" else X).shape == (120, 3)


def test_null_components_score_zero():
    X = decaying(300, 2)
    estimator = ea.KernelPCA(8, kernel="poly", degree=2)
    scores = estimator.fit_transform(X)
    assert np.count_nonzero(estimator.eigenvalues_) == 5
    assert not scores[:, 5:].any() and not estimator.transform(X + 1)[:, 5:].any()
    assert estimator.set_params(remove_zero_eig=True).fit_transform(X).shape == (300, 5)


@pytest.mark.parametrize("settings", [{}, {"rank": 5}, {"kernel": "linear"}, {"kernel": "poly"}, {"gamma": "auto"}])
@pytest.mark.parametrize("n", [10, 400])
def test_constant_data_has_no_components(settings, n):
    estimator = ea.KernelPCA(2, **{"kernel": "rbf"} | settings)
    assert not estimator.fit_transform(np.full((n, 3), 0.1)).any()
    assert not estimator.explained_variance_ratio_.any()


@pytest.mark.parametrize("n", [80, 900])
def test_indefinite_kernel_is_reported(n):
    X = decaying(n, 4)
    K = pairwise_kernels(X, metric="sigmoid", gamma=0.3, coef0=-1)
    for estimator, given in [
        (ea.KernelPCA(3, kernel="sigmoid", gamma=0.3, coef0=-1), X),
        (ea.KernelPCA(3, kernel="precomputed"), K),
    ]:
        with pytest.warns(UserWarning, match="not positive definite"):
            scores = estimator.fit_transform(given)
        assert_components(estimator, scores, K)
        assert estimator.negative_eigenvalue_ == pytest.approx(np.linalg.eigvalsh(centred(K))[0], rel=0.01)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_definite_kernel_is_not_reported(dtype):
    X = decaying(500, 3).astype(dtype)
    assert ea.KernelPCA(5, kernel="precomputed").fit(X @ X.T).negative_eigenvalue_ == 0


@pytest.mark.parametrize(("gamma", "attempts"), [(0.03, 1), (1e-4, 2)])
def test_float32_search_is_checked_in_float64(gamma, attempts, monkeypatch):
    monkeypatch.setattr("eigenaxis.methods.kernel.matrix.LEAST_MIXED", 0)
    X = decaying(900, 12)[:, : 12 if attempts == 1 else 3]
    estimator = ea.KernelPCA(6, kernel="rbf", gamma=gamma)
    assert_components(estimator, estimator.fit_transform(X), np.expm1(-gamma * cdist(X, X, "sqeuclidean")))
    assert len(estimator.accuracy_.attempts) == attempts


@pytest.mark.parametrize("gamma", [1e-9, 1e-3, 30])
def test_wide_rows_with_an_offset(gamma):
    X = 1e6 + np.random.default_rng(0).standard_normal((20, 1)) * np.linspace(0, 1, 1100) * np.tile(
        [[1], [1e-3]], (10, 1)
    )
    estimator = ea.KernelPCA(2, kernel="rbf", gamma=gamma)
    assert_components(estimator, estimator.fit_transform(X), np.expm1(-gamma * cdist(X, X, "sqeuclidean")))


@pytest.mark.parametrize(("gamma", "width"), [(0.03, 12), (1e-4, 3), (30, 2)])
def test_float32_rows_score_within_the_contract(gamma, width, monkeypatch):
    monkeypatch.setattr("eigenaxis.methods.kernel.expansion.LEAST_SINGLE_SECONDS", 0)
    X = (decaying(600, 12)[:, :width] + 1e3).astype(np.float32)
    estimator = ea.KernelPCA(9, kernel="rbf", gamma=gamma).fit(X)
    expected = estimator.transform(X.astype(np.float64))
    assert (np.abs(estimator.transform(X) - expected) <= 3e-4 * expected.std(axis=0)).all()
