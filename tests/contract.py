"""The accuracy contract, checked against the data centred in long double and a float64 SVD."""

import numpy as np

EPS64 = np.finfo(np.float64).eps


def analysed(X, center=True, scale=False, row_weights=None, column_weights=None):
    """The rows as they are scored, the square roots of their weights, the uncentred column norms and n."""
    X = np.asarray(X).astype(np.longdouble)
    weights = np.ones(len(X), np.longdouble) if row_weights is None else np.asarray(row_weights, np.longdouble)
    n = np.count_nonzero(weights)
    weights = weights * n / weights.sum()
    A = X
    if center:
        A = X - X[weights.argmax()]
        for _ in range(2):
            A = A - weights @ A / n
    factors = (
        np.ones(X.shape[1], np.longdouble) if column_weights is None else np.asarray(column_weights, np.longdouble)
    )
    if scale:
        deviations = np.sqrt(weights @ A**2 / (n - 1))
        factors = factors / np.where(deviations > 0, deviations, 1)
    return A * factors, np.sqrt(weights), np.sqrt(weights @ X**2) * factors * (weights @ A**2 > 0), n


def assert_contract(fit, X, *, single=None, **preparation):
    """`X` is the dense data as stored. `single` asks for the float32 tolerances whatever its dtype."""
    X = np.asarray(X)
    single = X.dtype.kind == "f" and X.dtype.itemsize <= 4 if single is None else single
    value_tol, residual_tol = (1e-4, 1e-3) if single else (1e-9, 1e-6)
    rows, roots, stored_norms, n = analysed(X, **preparation)
    unit = np.abs(rows).max() or 1
    rows, stored_norms = (rows / unit).astype(np.float64), (stored_norms / unit).astype(np.float64)
    A = rows * roots.astype(np.float64)[:, None]
    _, sigma, Vt = np.linalg.svd(A, full_matrices=False)
    eps_input = max(np.finfo(X.dtype).eps, EPS64) if X.dtype.kind == "f" else 0
    limit = np.maximum(2 * eps_input * np.linalg.norm(Vt * stored_norms, axis=1), 100 * EPS64 * sigma[0])
    total, top = np.sum(sigma**2), sigma[0]
    real = sigma[sigma > limit]
    k = fit.n_components
    expected = np.append(real, np.zeros(len(sigma)))[:k]

    found = (fit.singular_values / unit).astype(np.float64)
    assert np.array_equal(found == 0, expected == 0), (found, expected)
    assert np.all(np.abs(found - expected) <= value_tol / 2 * expected + 100 * EPS64 * top), found / expected - 1
    np.testing.assert_allclose(fit.variance_ratio, found**2 / (total or 1), rtol=value_tol)
    if 1e-150 < unit < 1e150:
        np.testing.assert_allclose(fit.variance, fit.singular_values**2 / (n - 1), rtol=1e-12)

    V = np.asarray(fit.model.loadings)
    eps = np.finfo(V.dtype).eps
    assert V.dtype == (np.float32 if single else np.float64)
    V = V.astype(np.float64)
    np.testing.assert_allclose(V.T @ V, np.eye(k), atol=200 * eps)
    residuals = np.linalg.norm(A.T @ (A @ V) - V * found**2, axis=0)
    assert np.all((residuals <= residual_tol * found**2 + 100 * eps * top**2) | (found == 0)), residuals / found**2
    leaders = (np.abs(V) >= 0.999 * np.abs(V).max(axis=0)).argmax(axis=0)
    assert np.all(V[leaders, np.arange(k)] > 0)

    scores = (np.asarray(fit.score_array).astype(np.longdouble) / unit).astype(np.float64)
    assert not scores[:, found == 0].any()
    exact = rows @ np.asarray(fit.model.axes, np.float64) * (found > 0)
    assert np.all(np.linalg.norm(scores - exact, axis=0) <= residual_tol * found + 100 * EPS64 * top)
    norms = np.linalg.norm(scores * roots.astype(np.float64)[:, None], axis=0)
    assert np.all(np.abs(norms - found) <= value_tol * found + 100 * EPS64 * top)


def planted(n, p, singular_values, seed=0):
    """A centred n x p matrix with exactly these singular values."""
    rng = np.random.default_rng(seed)
    left = rng.standard_normal((n, len(singular_values)))
    left = np.linalg.qr(left - left.mean(axis=0))[0]
    right = np.linalg.qr(rng.standard_normal((p, len(singular_values))))[0]
    return left * singular_values @ right.T


def two_valued(n, p, low, high):
    return np.where(np.random.default_rng(0).random((n, p)) < 0.3, high, low).astype("f4") * np.arange(
        1, p + 1, dtype="f4"
    )


def decaying(n, p, seed=0, dtype=np.float64):
    """A slow decay into a noise floor, with non-zero means."""
    rng = np.random.default_rng(seed)
    rank = min(n, p, 12)
    signal = rng.standard_normal((n, rank)) / np.arange(1, rank + 1) @ rng.standard_normal((rank, p))
    return (signal + 0.5 * rng.standard_normal((n, p)) + rng.uniform(-3, 3, p)).astype(dtype)


def _with_column(X, column):
    X[:, 1] = column
    return X


def _counts(n, p, seed=0):
    rng = np.random.default_rng(seed)
    return rng.poisson(np.exp(0.3 * decaying(n, p, seed) - 1.5))


def _tied(n, p):
    rank = min(n - 1, p)
    return planted(n, p, np.concatenate([np.full(20, 9.0), np.linspace(5, 1, rank - 20)])) + 2


def _conditioned(n, p, condition):
    return planted(n, p, np.geomspace(1, 1 / condition, min(n - 1, p)))


# Each makes an n x p matrix of a kind on which common tools go wrong without a word.
HARD_INPUTS = {
    "plain float64": decaying,
    "plain float32": lambda n, p: decaying(n, p, dtype=np.float32),
    "float32 near 288": lambda n, p: (288 + 0.1 * decaying(n, p)).astype(np.float32),
    "float32 mean 1e4": lambda n, p: (1e4 + decaying(n, p)).astype(np.float32),
    "float64 mean 1e9": lambda n, p: 1e9 + decaying(n, p),
    "epoch milliseconds": lambda n, p: _with_column(decaying(n, p), 1.7e12 + 6e7 * np.arange(n)),
    "epoch nanoseconds": lambda n, p: _with_column(_counts(n, p), 1_700_000_000_000_000_001 + 3 * np.arange(n)),
    "constant date": lambda n, p: _with_column(decaying(n, p, dtype=np.float32), 20240116),
    "date that only rounding moves": lambda n, p: _with_column(
        decaying(n, p, dtype=np.float32) / 4, 20240116 + 4 * (np.arange(n) % 2)
    ),
    "all constant": lambda n, p: np.full((n, p), 0.1),
    "units 1e-6 to 1e6": lambda n, p: decaying(n, p) * np.geomspace(1e-6, 1e6, p),
    "float32 units 1e-3 to 1e3": lambda n, p: (decaying(n, p) * np.geomspace(1e-3, 1e3, p)).astype(np.float32),
    "condition 1e8": lambda n, p: _conditioned(n, p, 1e8),
    "condition 1e12": lambda n, p: _conditioned(n, p, 1e12),
    "log counts": lambda n, p: np.log1p(_counts(n, p)).astype(np.float32),
    "top eigenvalue 20 times": _tied,
    "int8": lambda n, p: np.clip(40 * _counts(n, p), 0, 127).astype(np.int8),
    "uint8": lambda n, p: np.clip(70 * _counts(n, p), 0, 255).astype(np.uint8),
    "int32": lambda n, p: (10**7 * _counts(n, p)).astype(np.int32),
    "bool": lambda n, p: _counts(n, p) > 0,
    "float32 of size 1e-23": lambda n, p: (1e-23 * decaying(n, p)).astype(np.float32),
    "float32 of size 1e30": lambda n, p: (1e30 * decaying(n, p)).astype(np.float32),
    "float64 of size 1e-200": lambda n, p: 1e-200 * decaying(n, p),
    "float64 of size 1e200": lambda n, p: 1e200 * decaying(n, p),
    "rank 3": lambda n, p: planted(n, p, [30, 20, 10]) + 1,
    "float32 rank 3": lambda n, p: (planted(n, p, [30, 20, 10]) + 1).astype(np.float32),
    "counts with an offset column": lambda n, p: _with_column(_counts(n, p) * 1.0, 1e6 + np.sin(np.arange(n))),
    "sorted drift": lambda n, p: (decaying(n, p) + np.linspace(0, 1, n)[:, None] ** 8 * 3e3).astype(np.float32),
}
