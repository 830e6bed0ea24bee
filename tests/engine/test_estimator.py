import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn import datasets, decomposition
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import eigenaxis as ea
from tests.contract import HARD_INPUTS, decaying, planted

ATTRIBUTES = "components_ explained_variance_ explained_variance_ratio_ singular_values_ mean_ noise_variance_"


@parametrize_with_checks([ea.PCA(), ea.PCA(n_components=1, whiten=True)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_parameters_are_scikit_learns():
    assert ea.PCA().get_params() == decomposition.PCA().get_params()


@pytest.mark.parametrize("k", [0, 3, 0.9, "mle", None])
@pytest.mark.parametrize("solver", ["auto", "full", "arpack", "randomized", "covariance_eigh", "krylov"])
def test_matches_scikit_learns_exact_solver(k, solver):
    X, new = decaying(200, 20), decaying(7, 20, seed=1)
    ours, theirs = ea.PCA(k, svd_solver=solver).fit(X), decomposition.PCA(k, svd_solver="full").fit(X)
    assert (ours.n_components_, ours.n_samples_, ours.n_features_in_) == (theirs.n_components_, 200, 20)
    for name in ATTRIBUTES.split():
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9, err_msg=name)
    for method in ("transform", "score", "score_samples"):
        np.testing.assert_allclose(getattr(ours, method)(new), getattr(theirs, method)(new), atol=1e-8)
    np.testing.assert_allclose(ours.get_covariance(), theirs.get_covariance(), atol=1e-9)
    np.testing.assert_allclose(ours.get_precision(), theirs.get_precision(), atol=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_mle_agrees_with_scikit_learn(seed):
    X = decaying(25 + 20 * seed, 9 + 2 * seed, seed)
    assert ea.PCA("mle").fit(X).n_components_ == decomposition.PCA("mle").fit(X).n_components_


def test_mle_finds_an_exact_rank_at_any_scale():
    X = planted(100, 10, [5, 4, 3])
    assert [ea.PCA("mle").fit(X * size).n_components_ for size in (1e-12, 1, 1e12)] == [3, 3, 3]


def test_likelihood_is_the_gaussian_density_whitened_or_not():
    X = decaying(100, 8)
    plain, whitened = ea.PCA(3).fit(X), ea.PCA(3, whiten=True).fit(X)
    density = stats.multivariate_normal(X.mean(axis=0), plain.get_covariance()).logpdf(X)
    np.testing.assert_allclose(whitened.score_samples(X), density)
    np.testing.assert_allclose(whitened.score_samples(sparse.csc_array(X)), density)


def test_whitening_beyond_the_rank_is_consistent():
    X = planted(50, 6, [3, 2]) + 1
    estimator = ea.PCA(whiten=True)
    scores = estimator.fit_transform(X)
    np.testing.assert_allclose(scores.std(axis=0, ddof=1), [1, 1, 0, 0, 0, 0], atol=1e-12)
    np.testing.assert_allclose(estimator.transform(X), scores, atol=1e-12)
    assert not estimator.transform(X + 1e-6 * np.arange(6))[:, 2:].any()
    np.testing.assert_allclose(estimator.inverse_transform(scores), X, atol=1e-12)


def test_pipelines_frames_and_pickles():
    X, y = datasets.load_iris(return_X_y=True, as_frame=True)
    search = GridSearchCV(make_pipeline(ea.PCA(), LogisticRegression()), {"pca__n_components": [1, 3]}, cv=3)
    assert search.fit(X, y).best_params_ == {"pca__n_components": 3}
    estimator = pickle.loads(pickle.dumps(ea.PCA(2).set_output(transform="pandas").fit(X)))
    expected = decomposition.PCA(2).set_output(transform="pandas").fit_transform(X)
    pd.testing.assert_frame_equal(estimator.transform(X), expected)


def test_transform_follows_edited_attributes():
    X = decaying(40, 5)
    estimator = ea.PCA(2).fit(X)
    before = estimator.transform(X)
    estimator.components_[0] *= -1
    np.testing.assert_allclose(estimator.transform(X), before * [-1, 1], atol=1e-12)


@pytest.mark.parametrize("kind", [kind for kind in HARD_INPUTS if "only rounding" not in kind and "1e200" not in kind])
@pytest.mark.parametrize("shape", [(400, 24), (30, 60)])
def test_partial_fit_equals_fit_on_hard_inputs(kind, shape):
    X = HARD_INPUTS[kind](*shape)
    whole, stream = ea.PCA(5).fit(X), ea.PCA(5)
    for batch in np.split(X, [1, 2, 5, 21, len(X) - 1]):
        stream.partial_fit(batch)
    tolerance, top = whole.accuracy_.tolerance, whole.singular_values_[0]
    np.testing.assert_allclose(stream.singular_values_, whole.singular_values_, rtol=tolerance, atol=1e-13 * top)
    np.testing.assert_allclose(stream.explained_variance_ratio_, whole.explained_variance_ratio_, 2 * tolerance, 1e-20)
    if not whole.accuracy_.tied.any():
        np.testing.assert_allclose(stream.transform(X), whole.transform(X), atol=10 * tolerance * top)


@pytest.mark.parametrize("k", [2, None, 0.8])
def test_partial_fit_goes_on_from_fit_and_from_use(k):
    X = decaying(90, 7)
    stream = ea.PCA(k).fit(X[:30]).partial_fit(sparse.csr_array(X[30:60]))
    assert stream.n_samples_ == 60
    stream = pickle.loads(pickle.dumps(stream)).partial_fit(X[60:])
    expected = decomposition.PCA(k, svd_solver="full").fit(X)
    for name in ATTRIBUTES.split():
        np.testing.assert_allclose(getattr(stream, name), getattr(expected, name), atol=1e-10)


def test_partial_fit_loses_nothing_to_a_bad_batch():
    X = decaying(40, 5)
    stream = ea.PCA(2).partial_fit(X[:20])
    with pytest.raises(ValueError, match="NaN at row 0, column 0"):
        stream.partial_fit(np.full((2, 5), np.nan))
    np.testing.assert_allclose(stream.partial_fit(X[20:]).components_, ea.PCA(2).fit(X).components_, atol=1e-12)
    with pytest.raises(ValueError, match="every batch"):
        ea.PCA(2).fit(decaying(20, 200)).partial_fit(decaying(5, 200))
