import pickle
import tracemalloc
from decimal import Decimal, localcontext

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import decomposition
from sklearn.datasets import make_circles
from sklearn.exceptions import NotFittedError
from sklearn.metrics import pairwise_kernels
from sklearn.utils.estimator_checks import check_estimator

import eigenaxis as ea
from tests.contract import decaying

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
    monkeypatch.setattr("eigenaxis.methods.kernel.exact.LEAST_MIXED", 0)
    X = decaying(900, 12)[:, : 12 if attempts == 1 else 3]
    estimator = ea.KernelPCA(6, kernel="rbf", gamma=gamma)
    assert_components(estimator, estimator.fit_transform(X), np.expm1(-gamma * cdist(X, X, "sqeuclidean")))
    assert len(estimator.accuracy_.attempts) == attempts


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


@pytest.mark.parametrize("name", ["rbf", "laplacian", "poly"])
@pytest.mark.parametrize("device", [None, "torch:cpu"])
def test_low_rank_error_is_reported_truly(name, device):
    if device:
        pytest.importorskip("torch")
    X = decaying(700, 6)
    estimator = ea.KernelPCA(4, kernel=name, rank=50, device=device, **KERNELS[name])
    scores = estimator.fit_transform(X)
    K, landmarks = pairwise_kernels(X, metric=name, **KERNELS[name]), estimator._model.expansion.basis.rows
    C = pairwise_kernels(X, landmarks, metric=name, **KERNELS[name])
    approximate = C @ np.linalg.solve(pairwise_kernels(landmarks, metric=name, **KERNELS[name]), C.T)
    np.testing.assert_allclose(estimator.eigenvalues_, np.linalg.eigvalsh(centred(approximate))[::-1][:4], rtol=1e-7)
    unseen = np.trace(K - approximate)
    assert estimator.approximation_error_ == pytest.approx(unseen / (centred(approximate).trace() + unseen), rel=1e-6)
    shortfall = np.linalg.eigvalsh(centred(K))[::-1][:4] / estimator.eigenvalues_ - 1
    assert np.all((shortfall > 0) & (shortfall < estimator.accuracy_.variance_error))
    np.testing.assert_allclose(estimator.transform(X[:7]), scores[:7], atol=1e-9)


def test_low_rank_stops_when_it_is_exact():
    X = decaying(3000, 2)
    exact, low = ea.KernelPCA(5, kernel="poly").fit(X), ea.KernelPCA(5, kernel="poly", rank=300).fit(X)
    assert len(low._model.expansion.basis.rows) == 10
    np.testing.assert_allclose(low.eigenvalues_, exact.eigenvalues_, rtol=1e-7)


def test_pivots_find_rare_clusters():
    X = 0.01 * np.random.default_rng(0).standard_normal((5000, 2))
    X[:6, 0] = 10 * np.arange(1, 7)
    landmarks = ea.KernelPCA(2, kernel="rbf", gamma=1, rank=15).fit(X)._model.expansion.basis.rows
    assert np.count_nonzero(landmarks[:, 0] > 5) == 6


@pytest.mark.parametrize("name", ["rbf", "poly", "cosine"])
def test_preimages_are_scikit_learns_on_centred_data(name):
    X = decaying(150, 4)
    X -= X.mean(axis=0)
    settings = {
        "n_components": 5 if name != "cosine" else 3,
        "kernel": name,
        "alpha": 0.1,
        "fit_inverse_transform": True,
    }
    ours, theirs = ea.KernelPCA(**settings).fit(X), decomposition.KernelPCA(**settings).fit(X)
    np.testing.assert_allclose(
        ours.inverse_transform(ours.transform(X)), theirs.inverse_transform(theirs.transform(X)), atol=1e-6
    )


@pytest.mark.parametrize("rank", [None, 120])
def test_preimages_survive_an_offset(rank):
    X = make_circles(400, factor=0.3, noise=0.02, random_state=0)[0] + 1e6
    estimator = ea.KernelPCA(12, kernel="rbf", gamma=2, alpha=1e-3, fit_inverse_transform=True, rank=rank)
    assert np.abs(estimator.inverse_transform(estimator.fit_transform(X)) - X).max() < 0.05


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
    monkeypatch.setattr("eigenaxis.methods.kernel.exact.LEAST_MIXED", 0)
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


def test_preimages_must_be_asked_for():
    with pytest.raises(NotFittedError, match="fit_inverse_transform"):
        ea.KernelPCA(2, kernel="rbf").fit(np.eye(4)).inverse_transform(np.eye(2))
