"""Low-rank fits and pre-images."""

import numpy as np
import pytest
from sklearn import decomposition
from sklearn.datasets import make_circles
from sklearn.exceptions import NotFittedError
from sklearn.metrics import pairwise_kernels

import eigenaxis as ea
from tests.contract import decaying
from tests.kernel.oracle import KERNELS, centred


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


def test_preimages_must_be_asked_for():
    with pytest.raises(NotFittedError, match="fit_inverse_transform"):
        ea.KernelPCA(2, kernel="rbf").fit(np.eye(4)).inverse_transform(np.eye(2))


def test_pivots_from_a_sample_are_as_good(monkeypatch):
    X = make_circles(20_000, factor=0.3, noise=0.05, random_state=0)[0]
    X[:40] += 9
    exact = ea.KernelPCA(3, kernel="rbf", gamma=4, rank=150).fit(X)
    monkeypatch.setattr("eigenaxis.methods.kernel.pivots.MOST_DRAWS", 2048)
    sampled = ea.KernelPCA(3, kernel="rbf", gamma=4, rank=150).fit(X)
    assert sampled.approximation_error_ < max(10 * exact.approximation_error_, 1e-4)
    np.testing.assert_allclose(sampled.eigenvalues_, exact.eigenvalues_, rtol=1e-4)
    assert len(ea.KernelPCA(5, kernel="poly", rank=300).fit(X)._model.expansion.basis.rows) == 10
