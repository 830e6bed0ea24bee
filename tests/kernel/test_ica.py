import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

import eigenaxis as ea
from benchmarks.mixtures import amari, mixture, python_picard, scikit_learn

silent = pytest.mark.filterwarnings("error")
quiet = pytest.mark.filterwarnings("ignore::UserWarning")
BOTH = ["laplace", "uniform"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("settings", [{}, {"algorithm": "deflation", "max_iter": 20}])
def test_scikit_learn_conventions(settings):
    check_estimator(ea.ICA(**settings), on_skip=None)


def test_takes_scikit_learns_parameters():
    X, mixing = mixture(BOTH, 3000, 4)
    assert amari(ea.ICA(**FastICA().get_params()).fit(X).components_, mixing) < 0.03


@pytest.mark.parametrize("algorithm", ["picard", "parallel", "deflation"])
@pytest.mark.parametrize("fun", ["logcosh", "exp", "cube"])
@pytest.mark.parametrize("device", [None, "torch:cpu"])
@silent
def test_separates_light_and_heavy_tails_together(algorithm, fun, device):
    if device:
        pytest.importorskip("torch")
    X, mixing = mixture(BOTH, 5000, 6)
    ica = ea.ICA(algorithm=algorithm, fun=fun, device=device)
    sources = ica.fit_transform(X)
    assert amari(ica.components_, mixing) < 0.03
    assert ica.converged_ and ica.identified_.all()
    np.testing.assert_allclose(sources.var(axis=0, ddof=1), 1, rtol=1e-9)
    np.testing.assert_allclose(sources, (X - X.mean(axis=0)) @ ica.components_.T, atol=1e-9)
    np.testing.assert_allclose(ica.transform(X[:1]), sources[:1], atol=1e-9)
    np.testing.assert_allclose(ica.inverse_transform(sources), X, atol=1e-9)
    np.testing.assert_allclose(np.cov((X @ ica.whitening_.T).T), np.eye(6), atol=1e-9)


@pytest.mark.parametrize(
    "settings",
    [
        {"fun": "exp"},
        {"fun": "cube"},
        {"fun_args": {"alpha": 1.5}},
        {"fun": lambda y: (y**3, (3 * y**2).mean(axis=-1))},
    ],
)
def test_fastica_has_scikit_learns_fixed_point(settings):
    X, _ = mixture(BOTH, 4000, 4)
    theirs = FastICA(tol=1e-12, random_state=0, **settings).fit(X)
    assert amari(ea.ICA(tol=1e-12, **settings).fit(X).components_, theirs.mixing_) < 1e-4


@pytest.mark.parametrize(
    "shapes", [["laplace"], ["uniform"], [*BOTH, "exponential", "bimodal"], ["speech", "sine", "square"]]
)
@pytest.mark.parametrize("peer", [scikit_learn, python_picard])
def test_no_worse_than_the_peers(shapes, peer):
    if peer is python_picard:
        pytest.importorskip("picard")
    X, mixing = mixture(shapes, 6000, 8)
    assert amari(ea.ICA().fit(X).components_, mixing) <= amari(peer(X), mixing)


def test_long_recording_starts_from_a_sample():
    X, mixing = mixture(BOTH, 90_000, 4)
    assert amari(ea.ICA().fit(X).components_, mixing) < 0.004


def test_rare_source_that_a_sample_misses():
    rng = np.random.default_rng(0)
    sources, mixing = rng.laplace(size=(90_000, 3)), rng.standard_normal((3, 3))
    sources[:, 0] = np.sqrt(90_000) * (np.arange(90_000) == 7)
    assert amari(ea.ICA().fit(sources @ mixing.T).components_, mixing) < 0.01


def test_order_and_sign_do_not_depend_on_the_start():
    X, _ = mixture(BOTH, 5000, 6)
    ica = ea.ICA().fit(X)
    assert np.all(np.diff(np.linalg.norm(ica.mixing_, axis=0)) < 0)
    assert np.all(ica.mixing_[np.abs(ica.mixing_).argmax(axis=0), np.arange(6)] > 0)
    with ea.threads(2):
        np.testing.assert_array_equal(ea.ICA().fit(X).components_, ica.components_)
    for seed in (1, 2):
        np.testing.assert_allclose(ea.ICA(random_state=seed).fit_transform(X), ica.transform(X), atol=0.02)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rank_deficient_channels(dtype):
    X, mixing = mixture(BOTH, 4000, 4)
    spread = np.random.default_rng(1).standard_normal((9, 4))
    spread -= spread.mean(axis=0)
    spread[0] = 0
    X = (X @ spread.T + 1000).astype(dtype)
    ica = ea.ICA()
    sources = ica.fit_transform(X)
    assert sources.shape == (4000, 4) and sources.dtype == dtype
    assert amari(ica.components_, spread @ mixing) < 0.03
    np.testing.assert_allclose(ica.transform(X), sources, atol=1e-3)
    with pytest.warns(UserWarning, match="rank 4"):
        assert ea.ICA(6).fit(X).mixing_.shape == (9, 4)


@pytest.mark.parametrize(
    "change", [lambda X: X + 1e9, lambda X: X * 1e-200, lambda X: X * [1e-5, 1, 1e5], sparse.csr_array]
)
def test_units_offsets_and_storage_change_nothing(change):
    X, _ = mixture(BOTH, 3000, 3)
    agreement = ea.ICA().fit_transform(change(X)).T @ ea.ICA().fit_transform(X) / 2999
    np.testing.assert_allclose(np.abs(agreement).max(axis=1), 1, atol=1e-4)


def test_white_data_and_a_given_start():
    X, _ = mixture(BOTH, 3000, 3)
    white = ea.pca(X).transform(X, whiten=True)
    ica = ea.ICA(whiten=False, w_init=np.eye(3))
    with pytest.warns(UserWarning, match="not white"):
        ica.fit(X)
    sources = ica.fit_transform(white)
    np.testing.assert_allclose(sources, white @ ica.components_.T, atol=1e-12)
    np.testing.assert_allclose(ica.transform(white), sources, atol=1e-12)
    np.testing.assert_allclose(np.abs(sources.T @ ea.ICA().fit_transform(X) / 2999).max(axis=1), 1, atol=2e-3)


@pytest.mark.parametrize("algorithm", ["picard", "parallel", "deflation"])
def test_failure_to_converge_is_said(algorithm):
    with pytest.warns(UserWarning) as caught:
        ica = ea.ICA(algorithm=algorithm, max_iter=1).fit(mixture(BOTH, 3000, 6)[0])
    assert ConvergenceWarning in [warning.category for warning in caught]
    assert not ica.converged_ and ica.n_iter_ == 1


@quiet
def test_likelihood_converges_on_real_data_where_fastica_stalls():
    assert not ea.ICA(algorithm="parallel").fit(load_wine().data).converged_
    for data in (load_wine(), load_breast_cancer(), load_digits()):
        assert ea.ICA().fit(data.data).converged_


@pytest.mark.parametrize("count", [1, 2, 6])
@silent
def test_gaussian_sources_are_said(count):
    rng = np.random.default_rng(count)
    sources = np.hstack([rng.laplace(size=(4000, 2)), rng.standard_normal((4000, count))])
    X = sources @ rng.standard_normal((count + 2, count + 2))
    if count == 1:
        ica = ea.ICA().fit(X)
    else:
        with pytest.warns(UserWarning, match=f"{count} sources are too close to Gaussian"):
            ica = ea.ICA().fit(X)
    true = np.abs(np.corrcoef(ica.transform(X).T, sources[:, :2].T)[:-2, -2:]).max(axis=1) > 0.99
    np.testing.assert_array_equal(ica.near_gaussian_, ~true)
    np.testing.assert_array_equal(ica.identified_, true | (count == 1))


@quiet
@pytest.mark.parametrize("shape", [(40, 100), (60, 30), (200, 60)])
def test_overfitted_noise_is_not_identified(shape):
    assert not ea.ICA().fit(np.random.default_rng(0).standard_normal(shape)).identified_.any()


def test_remove_an_artefact():
    import pandas

    rng = np.random.default_rng(0)
    brain, _ = mixture(["speech", "sine", "uniform"], 8000, 3)
    clean = brain @ rng.standard_normal((3, 8)) + 0.01 * rng.standard_normal((8000, 8))
    blinks = np.convolve(rng.random(8000) < 0.003, np.hanning(40), "same")
    X = pandas.DataFrame(
        clean + 40 * np.outer(blinks - blinks.mean(), rng.standard_normal(8)), columns=list("abcdefgh")
    )
    ica = ea.ICA(4).fit(X)
    cleaned = ica.remove(X, [0])
    assert list(cleaned.columns) == list("abcdefgh")
    assert np.linalg.norm(cleaned - clean) < 0.01 * np.linalg.norm(X - clean)
    np.testing.assert_array_equal(ica.remove(X, []), X)
    np.testing.assert_array_equal(ica.remove(X, np.arange(4) == 0), cleaned)
    with pytest.raises(ea.InputError, match="from 0 to 3"):
        ica.remove(X, [4])


@pytest.mark.parametrize(
    ("settings", "X", "message"),
    [
        ({"algorithm": "jade"}, np.eye(3), "Choose from"),
        ({"fun": "tanh"}, np.eye(3), "Choose from logcosh"),
        ({"fun_args": {"alpha": 3}}, np.eye(3), "alpha must be"),
        ({"w_init": np.eye(5)}, np.eye(3), "w_init"),
        ({}, np.ones((9, 3)), "does not vary"),
        ({}, [[0, 1], [np.inf, 2], [1, 1]], "infinity at row 1, column 0"),
    ],
)
def test_refusals(settings, X, message):
    with pytest.raises(ea.InputError, match=message):
        ea.ICA(**settings).fit(X)
