"""Identities that any PCA obeys, on seeded random matrices."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import eigenaxis as ea
from tests.contract import assert_contract, decaying

matrices = st.builds(decaying, st.integers(2, 60), st.integers(1, 60), st.integers(0, 10**6))
solvers = st.sampled_from(["auto", "covariance", "gram", "svd", "krylov", "randomized"])


@given(matrices, solvers, st.booleans(), st.sampled_from([np.float64, np.float32, np.int16]))
def test_contract_on_any_shape(X, solver, scale, dtype):
    X = X.astype(dtype)
    assert_contract(ea.pca(X, solver=solver, scale=scale), X, scale=scale)


@given(matrices, solvers)
def test_scores_are_uncorrelated_and_variances_sum_to_the_trace(X, solver):
    fit = ea.pca(X, solver=solver)
    covariance = fit.scores.T @ fit.scores / (len(X) - 1)
    np.testing.assert_allclose(covariance, np.diag(fit.variance), atol=1e-11 * fit.variance[0])
    np.testing.assert_allclose([fit.variance.sum(), fit.total_variance], X.var(axis=0, ddof=1).sum())
    np.testing.assert_allclose(fit.inverse_transform(fit.scores), X, atol=1e-9)


@given(matrices, solvers, st.data())
def test_eckart_young(X, solver, data):
    k = data.draw(st.integers(0, min(X.shape)))
    fit = ea.pca(X, k, solver=solver)
    best = np.linalg.norm(np.linalg.svd(X - X.mean(axis=0), compute_uv=False)[k:])
    np.testing.assert_allclose(np.linalg.norm(X - fit.inverse_transform(fit.scores)), best, atol=1e-9)
    np.testing.assert_allclose([fit.reconstruction_error(), ea.pca(X).reconstruction_error(k)], best, atol=1e-9)


@given(matrices, solvers, st.floats(-1e4, 1e4))
def test_shifts_and_rotations_change_nothing(X, solver, shift):
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((X.shape[1],) * 2))[0]
    plain, moved = ea.pca(X, 1, solver=solver), ea.pca(X @ rotation + shift, 1, solver=solver)
    np.testing.assert_allclose(moved.variance, plain.variance, rtol=1e-9)
    np.testing.assert_allclose(np.abs(moved.scores), np.abs(plain.scores), atol=2e-6 * plain.singular_values[0])
    np.testing.assert_allclose(np.abs(moved.loadings), np.abs(rotation.T @ plain.loadings), atol=2e-6)


@given(matrices, st.booleans())
def test_rows_project_alone_as_in_the_fit(X, scale):
    fit = ea.pca(X, scale=scale)
    np.testing.assert_allclose(np.vstack([fit.transform(row[None]) for row in X]), fit.scores, atol=1e-10)
    whitened = fit.transform(X, whiten=True)
    np.testing.assert_allclose(whitened.var(axis=0, ddof=1), fit.variance > 0, atol=1e-8)
    np.testing.assert_allclose(fit.inverse_transform(whitened, whiten=True), X, atol=1e-9)


@given(matrices)
def test_whole_row_weights_act_as_repeated_rows(X):
    weights = 1 + np.arange(len(X)) % 3
    weighted, repeated = ea.pca(X, 1, row_weights=weights), ea.pca(X.repeat(weights, axis=0), 1)
    np.testing.assert_allclose(weighted.variance_ratio, repeated.variance_ratio)
    np.testing.assert_allclose(weighted.scores.repeat(weights, axis=0), repeated.scores, atol=1e-8)
