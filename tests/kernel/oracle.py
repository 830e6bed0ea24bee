"""Kernel matrices as scikit-learn computes them, and the accuracy contract against LAPACK."""

import numpy as np
import pytest

KERNELS = {
    "rbf": {"gamma": 0.1},
    "laplacian": {"gamma": 0.1},
    "poly": {"gamma": 0.1, "degree": 3, "coef0": 1},
    "sigmoid": {"gamma": 0.01, "coef0": 0.5},
    "cosine": {},
    "linear": {},
}
indefinite = pytest.mark.filterwarnings("ignore:The .* kernel is not positive definite")


def centred(K, fitted=None):
    fitted = K if fitted is None else fitted
    return K - K.mean(axis=1, keepdims=True) - fitted.mean(axis=0) + fitted.mean()


def assert_components(estimator, scores, K, single=False):
    """The contract, against LAPACK on the centred matrix."""
    value_tol, residual_tol = (1e-4, 1e-3) if single else (1e-9, 1e-6)
    C = centred(K).astype(np.float64)
    values = np.linalg.eigvalsh(C)[::-1][: scores.shape[1]]
    np.testing.assert_allclose(estimator.eigenvalues_, values, rtol=value_tol, atol=1e-14 * values[0])
    vectors = scores / np.sqrt(values)
    assert np.all(np.linalg.norm(C @ vectors - vectors * values, axis=0) <= residual_tol * values + 1e-13 * values[0])
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(len(values)), atol=residual_tol)
