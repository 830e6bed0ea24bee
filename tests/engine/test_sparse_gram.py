import numpy as np
import pytest
from scipy import sparse

from eigenaxis.matrices import sparse_gram


@pytest.mark.parametrize("pair_seconds", [0, 1], ids=["pairs", "panels"])
@pytest.mark.parametrize("shape", [(1, 1), (50, 32), (4500, 77)])
def test_both_kernels_give_the_weighted_gram_matrix(monkeypatch, pair_seconds, shape):
    monkeypatch.setattr(sparse_gram, "PAIR_SECONDS", pair_seconds)
    rng = np.random.default_rng(0)
    dense = (rng.standard_normal(shape) * (rng.random(shape) < rng.random(shape[1]) ** 2 + 0.01)).astype(np.float32)
    X, weights = sparse.csr_array(dense[:, ::-1]), rng.random(shape[0])
    descending = shape[1] - 1 - X.indices
    half = sparse_gram.half_gram(X.indptr.astype(np.int64), descending, X.data, weights, shape[1])
    np.testing.assert_allclose(half + half.T, dense.T.astype(float) * weights @ dense, atol=1e-10)
