"""Each kernel, storage and place, and scikit-learn's conventions."""

import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import decomposition
from sklearn.datasets import make_circles
from sklearn.metrics import pairwise_kernels
from sklearn.utils.estimator_checks import check_estimator

import eigenaxis as ea
from tests.contract import decaying
from tests.kernel.oracle import KERNELS, assert_components, centred, indefinite


@pytest.mark.parametrize("settings", [{}, {"kernel": "rbf", "n_components": 2}, {"kernel": "rbf", "rank": 20}])
def test_scikit_learn_conventions(settings):
    check_estimator(ea.KernelPCA(**settings), on_skip=None)


def test_takes_scikit_learns_parameters():
    theirs = decomposition.KernelPCA().get_params()
    assert ea.KernelPCA().get_params().items() >= theirs.items()


@indefinite
@pytest.mark.parametrize("n", [60, 700])
@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("device", [None, "torch:cpu"])
def test_kernels_and_new_points(name, n, device):
    if device:
        pytest.importorskip("torch")
    X, new = np.split(decaying(n + 9, 6), [n])
    estimator = ea.KernelPCA(4, kernel=name, device=device, **KERNELS[name])
    scores = estimator.fit_transform(X)
    K = pairwise_kernels(X, metric=name, **KERNELS[name])
    assert_components(estimator, scores, K)
    expected = centred(pairwise_kernels(new, X, metric=name, **KERNELS[name]), K) @ scores / estimator.eigenvalues_
    size = np.abs(scores).max()
    np.testing.assert_allclose(estimator.transform(new), expected, atol=1e-6 * size)
    np.testing.assert_allclose(estimator.transform(X), scores, atol=1e-10 * size)
    np.testing.assert_allclose(estimator.transform(X[3:4]), scores[3:4], atol=1e-10 * size)
    if name != "sigmoid":
        np.testing.assert_allclose(estimator.explained_variance_ratio_, estimator.eigenvalues_ / centred(K).trace())


@pytest.mark.parametrize("name", ["rbf", "poly"])
def test_wide_rows(name):
    X = np.random.default_rng(0).standard_normal((40, 1100))
    estimator = ea.KernelPCA(3, kernel=name)
    scores = estimator.fit_transform(X)
    assert_components(estimator, scores, pairwise_kernels(X, metric=name))
    np.testing.assert_allclose(estimator.transform(X[:3]), scores[:3], atol=1e-10)


def test_matches_scikit_learn_with_its_signs():
    X = decaying(300, 5)
    ours, theirs = ea.KernelPCA(4, kernel="rbf"), decomposition.KernelPCA(4, kernel="rbf")
    np.testing.assert_allclose(ours.fit_transform(X), theirs.fit_transform(X), atol=1e-6)
    np.testing.assert_allclose(ours.eigenvectors_, theirs.eigenvectors_, atol=1e-6)
    assert ours.gamma_ == theirs.gamma_


@indefinite
@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_input(name, layout):
    rng = np.random.default_rng(0)
    X = rng.exponential(size=(600, 40)) * (rng.random((600, 40)) < np.geomspace(0.9, 0.01, 40))
    X[5] = 0
    estimator = ea.KernelPCA(3, kernel=name, **KERNELS[name])
    scores = estimator.fit_transform(layout(X))
    assert_components(estimator, scores, pairwise_kernels(X, metric=name, **KERNELS[name]))
    np.testing.assert_allclose(estimator.transform(X[:9]), scores[:9], atol=1e-9)
    np.testing.assert_allclose(
        ea.KernelPCA(3, kernel=name, **KERNELS[name]).fit(X).transform(layout(X)), scores, atol=1e-5
    )


def test_repeated_sparse_entries_add_up():
    X = sparse.csr_array(([1.0, 2, 3, 4, 5], [0, 0, 1, 1, 0], [0, 2, 4, 5]), shape=(3, 2))
    estimator = ea.KernelPCA(2, kernel="rbf", gamma=0.1)
    assert_components(estimator, estimator.fit_transform(X), pairwise_kernels(X.toarray(), metric="rbf", gamma=0.1))


@pytest.mark.parametrize("n", [50, 600])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_precomputed(n, dtype):
    K = pairwise_kernels(decaying(n, 4), metric="rbf").astype(dtype)
    before, estimator = K.copy(), ea.KernelPCA(3, kernel="precomputed")
    scores = estimator.fit_transform(K)
    assert_components(estimator, scores, K.astype(np.float64), dtype == np.float32)
    np.testing.assert_allclose(estimator.transform(K[:5]), scores[:5], atol=1e-6)
    np.testing.assert_array_equal(K, before)


def test_callable_takes_two_rows_and_keywords():
    X = decaying(70, 3)
    estimator = ea.KernelPCA(
        3, kernel=lambda x, y, width: np.exp(-np.sum((x - y) ** 2) / width), kernel_params={"width": 4}
    )
    scores = estimator.fit_transform(X)
    assert_components(estimator, scores, pairwise_kernels(X, metric="rbf", gamma=0.25))
    np.testing.assert_allclose(estimator.transform(X[:4]), scores[:4], atol=1e-12)


@pytest.mark.parametrize("size", [1, 1e-200, 1e200])
def test_linear_kernel_is_pca(size):
    X = size * (1e6 + decaying(200, 4))
    estimator = ea.KernelPCA(6)
    scores = estimator.fit_transform(X)
    np.testing.assert_array_equal(scores[:, :4], ea.pca(X).scores)
    assert not scores[:, 4:].any()
    np.testing.assert_allclose(estimator.inverse_transform(scores), X, rtol=1e-12)


@pytest.mark.parametrize("gamma", [3, "auto"])
@pytest.mark.parametrize("rank", [None, 150])
def test_separates_rings(gamma, rank):
    X, ring = make_circles(600, factor=0.3, noise=0.05, random_state=0)
    first = ea.KernelPCA(2, kernel="rbf", gamma=gamma, rank=rank).fit_transform(X)[:, 0]
    assert first[ring == 0].max() < first[ring == 1].min() or first[ring == 1].max() < first[ring == 0].min()


def test_median_width():
    X = decaying(150, 3)
    distances = cdist(X, X, "sqeuclidean")
    assert ea.KernelPCA(2, kernel="rbf", gamma="median").fit(X).gamma_ == pytest.approx(
        1 / np.median(distances[distances > 0]), rel=1e-3
    )


def test_memory_and_threads_change_no_bit():
    X = decaying(4000, 5).astype(np.float32)
    kept = ea.KernelPCA(3, kernel="rbf").fit_transform(X)
    tracemalloc.start()
    with ea.threads(2):
        recomputed = ea.KernelPCA(3, kernel="rbf", memory="24MB").fit_transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 24e6  # The lower triangle alone is 36 MB in float32.
    np.testing.assert_allclose(recomputed, kept, atol=1e-7)


def test_model_outlives_its_input_and_a_pickle():
    X = decaying(50, 3)
    estimator = ea.KernelPCA(2, kernel="rbf").fit(given := X.copy())
    scores = estimator.transform(X)
    given[:] = 0
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(estimator)).transform(X), scores)


@pytest.mark.parametrize("name", ["rbf", "laplacian", "poly"])
@pytest.mark.parametrize(
    "change", [lambda X: X + 1e6, lambda X: X + 1e5 * (X[:, :1] > 0), lambda X: sparse.csr_array(X * (X > 1.5))]
)
def test_device_takes_every_route(name, change, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr("eigenaxis.methods.kernel.matrix.LEAST_MIXED", 0)
    X = change(np.random.default_rng(0).standard_normal((600, 3)))
    host, device = (ea.KernelPCA(1, kernel=name, device=device).fit(X) for device in (None, "torch:cpu"))
    np.testing.assert_allclose(device.eigenvalues_, host.eigenvalues_, rtol=1e-9)


def test_tensors_come_back_as_tensors():
    torch = pytest.importorskip("torch")
    X = decaying(50, 3)
    scores = ea.KernelPCA(2, kernel="rbf").fit_transform(torch.from_numpy(X))
    np.testing.assert_allclose(scores.numpy(), ea.KernelPCA(2, kernel="rbf").fit_transform(X))


@pytest.mark.parametrize(
    ("settings", "X", "message"),
    [
        ({"kernel": "gauss"}, np.eye(3), "Choose from rbf"),
        ({"gamma": "wide"}, np.eye(3), "auto or median"),
        ({"n_components": 0}, np.eye(3), "n_components"),
        ({"kernel": "rbf"}, [[0, 1], [2, np.nan]], "NaN at row 1, column 1"),
        ({"kernel": "poly", "degree": 400}, 100 * np.eye(3), "NaN or infinite"),
        ({"kernel": "poly", "degree": 0.5}, [[9.0, 0], [-9, 0]], "whole degree"),
        ({"kernel": "poly"}, 1e30 * np.eye(3), "Scale the data"),
        ({"kernel": "sigmoid"}, 1e6 + np.eye(3), "constant on this data"),
        ({"kernel": "precomputed"}, np.ones((3, 2)), "square"),
        ({"kernel": "precomputed"}, np.tril(np.ones((4, 4))), "not symmetric"),
        ({"kernel": "precomputed", "rank": 2}, np.eye(3), "Leave out the rank"),
        ({"kernel": "sigmoid", "rank": 2}, np.eye(3), "positive definite"),
        ({"kernel": lambda x, y: -np.abs(x - y).sum() + 1, "rank": 9}, decaying(30, 2), "not positive definite"),
        ({"kernel": "rbf", "rank": 2, "n_components": 3}, np.eye(3), "at least the number"),
        ({"kernel": "rbf"}, np.zeros((200_000, 1)), "Ask for a few components"),
        ({"kernel": "rbf", "n_components": 2}, np.zeros((600_000, 1)), "give a rank"),
    ],
)
def test_refusals(settings, X, message):
    with pytest.raises(ea.InputError, match=message):
        ea.KernelPCA(**settings).fit(X)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("name", "metric"), [("laplacian", "cityblock"), ("rbf", "sqeuclidean")])
def test_compiled_differences(name, metric, store, monkeypatch):
    monkeypatch.setattr("eigenaxis.methods.kernel.distances.LEAST_COMPILED", 0)
    monkeypatch.setattr("eigenaxis.methods.kernel.distances.EXPANSION_LIMIT", -1)
    rng = np.random.default_rng(0)
    X = rng.exponential(size=(90, 20)) * (rng.random((90, 20)) < np.geomspace(0.9, 0.01, 20))
    estimator = ea.KernelPCA(3, kernel=name, gamma=0.1)
    assert_components(estimator, estimator.fit_transform(store(X)), np.exp(-0.1 * cdist(X, X, metric)))


def test_a_small_fit_loads_no_numba():
    fit = "eigenaxis.KernelPCA(2, kernel='laplacian').fit(numpy.eye(99)); eigenaxis.ICA().fit(numpy.eye(9))"
    code = f"import sys, numpy, eigenaxis; {fit}; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-W", "ignore", "-c", code]).returncode == 0
