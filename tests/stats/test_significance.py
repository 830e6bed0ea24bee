import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

import eigenaxis as ea
from benchmarks.calibration import METHODS, factors, spiked
from eigenaxis.significance import twstats


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("values", "table"),
    [
        ("popres_spectrum/popres.eval", "popres_spectrum/twstats.txt"),
        ("eig_examples/twexample.eval", "eig_examples/twexample.out"),
        ("wolves/ref/smartpca.eval", "wolves/ref/twstats.txt"),
        ("hgdp_europe/ref/smartpca.eval", "hgdp_europe/ref/twstats.txt"),
    ],
)
def test_twstats_tables(data, values, table):
    found, expected = twstats(np.loadtxt(data / "genetics" / values)), np.genfromtxt(data / "genetics" / table)
    rows = len(expected)
    np.testing.assert_allclose(found.statistic[:rows], expected[:, 3], atol=6e-4)
    np.testing.assert_allclose(found.effective_size[:rows], expected[:, 5], rtol=1e-5)
    tabulated = np.abs(expected[:, 3]) < 4
    np.testing.assert_allclose(found.p_value[:rows][tabulated], expected[tabulated, 4], rtol=0.01)


@pytest.mark.parametrize("shape", [(60, 400), (400, 20)])
def test_table_follows_the_formula(rng, shape):
    X = spiked(rng, *shape, (30,))
    values = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)[1:] ** 2
    r = shape[0] - 2
    scaled = values * r / values.sum()
    size = r * (r + 2) / (scaled @ scaled - r)
    a, b = np.sqrt(max(size, r) - 1), np.sqrt(min(size, r))
    expected = (size * scaled[0] - (a + b) ** 2) / ((a + b) * (1 / a + 1 / b) ** (1 / 3))
    assert ea.pca(X, 3).significance().tracy_widom.statistic[1] == pytest.approx(expected)


def test_estimated_trace_carries_its_error(rng):
    X = spiked(rng, 500, 700, (20, 10))
    exact, found = (ea.pca(X, 4, solver=name).significance() for name in ("svd", "krylov"))
    error = found.tracy_widom.statistic_error
    assert error.min() > 0 and not exact.tracy_widom.statistic_error[:4].any()
    assert (np.abs(found.tracy_widom.statistic - exact.tracy_widom.statistic[:4]) < 4 * error).all()
    assert found.tracy_widom.p_value[0] >= ea.significance.tracy_widom.sf(found.tracy_widom.statistic[0])
    assert (found.n_significant, found.at_least) == (2, False)
    assert ea.pca(X, 1, solver="krylov").significance().headline() == "At least 1 component above the noise"


@pytest.mark.parametrize(
    ("n", "p", "noisiest", "scale"), [(200, 10, 1, False), (20, 200, 1, False), (30, 5, 1, True), (200, 10, 5, False)]
)
def test_noise_rarely_gives_a_component(rng, n, p, noisiest, scale):
    counts = [ea.pca(spiked(rng, n, p, (), noisiest), "auto", scale=scale).n_components for _ in range(200)]
    assert np.count_nonzero(counts) <= 12


@pytest.mark.parametrize(("n", "p"), [(300, 20), (30, 300)])
@pytest.mark.parametrize("strengths", [(), (200, 100)])
def test_unequal_row_weights_are_not_signal(rng, n, p, strengths):
    fits = (ea.pca(spiked(rng, n, p, strengths), "auto", row_weights=rng.exponential(size=n)) for _ in range(50))
    assert sum(fit.n_components != len(strengths) for fit in fits) <= 5


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("n", "p", "strengths"), [(600, 40, (6, 4, 3)), (50, 400, (90, 60, 40))])
def test_each_method_counts_spikes(rng, method, n, p, strengths):
    fit = ea.pca(spiked(rng, n, p, strengths), method)
    assert fit.scores.shape == (n, 3)
    assert fit.significance(method).n_significant == 3


def test_default_is_right_where_noise_is_unequal(rng):
    for draw, scale in ((lambda: spiked(rng, 300, 20, (10, 6, 3), 3), False), (lambda: factors(rng, 100, 12, 3), True)):
        assert sum(ea.pca(draw(), "auto", scale=scale).n_components == 3 for _ in range(40)) >= 37


def test_a_constant_column_changes_nothing(rng):
    X = np.column_stack([spiked(rng, 200, 12, (20, 10)), np.full(200, 20240116)]).astype(np.float32)
    assert ea.pca(X, "auto").n_components == 2


@pytest.mark.parametrize("loudness", [100, 1e6])
@pytest.mark.parametrize("p", [30, 100])
def test_a_loud_column_does_not_hide_what_follows(rng, loudness, p):
    X = spiked(rng, 500, p, (20, 10))
    X[:, 0] = loudness * rng.standard_normal(500)
    assert ea.pca(X, "auto").n_components == 3


@pytest.mark.parametrize(("n", "p"), [(500, 12), (500, 100), (60, 200)])
@pytest.mark.parametrize(("dtype", "copies"), [(np.float64, 1), (np.float64, 2), (np.float32, 1)])
def test_epoch_milliseconds_do_not_hide_what_follows(rng, n, p, dtype, copies):
    times = 1.7e12 + rng.integers(3 * 10**10, size=n)
    X = np.column_stack([*[times] * copies, spiked(rng, n, p, (80, 40))]).astype(dtype)
    fit = ea.pca(X, "auto")
    assert fit.n_components == fit.significance().n_significant == 3
    assert ea.pca(X).significance().n_significant == ea.pca(X, 5).significance().n_significant == 3


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.random((40, 200)) < 0.05,
        lambda rng: np.exp(spiked(rng, 60, 10)),
        lambda rng: spiked(rng, 300, 30, noisiest=3).T,
        lambda rng: spiked(rng, 20, 300, noisiest=3).T,
    ],
)
def test_heavy_tails_and_unequal_rows_are_not_signal(rng, draw):
    assert sum(ea.pca(draw(rng), "auto", scale=True).n_components > 0 for _ in range(60)) <= 3


@pytest.mark.parametrize("store", [np.asarray, np.asfortranarray, sparse.csc_array])
def test_a_loud_row_is_noise_but_a_small_cluster_is_not(rng, store, tmp_path):
    X = spiked(rng, 60, 400)
    X[0] *= 3
    assert ea.pca(store(X), "auto").n_components == 0
    ea.pca(store(X), 3).save(tmp_path / "model.npz", scores=False)
    assert ea.load(tmp_path / "model.npz").significance().n_significant == 0
    X[1:4] += rng.standard_normal(400)
    assert ea.pca(store(X), "auto").n_components == 2


@pytest.mark.parametrize("solver", ["auto", "krylov", "gram"])
def test_more_spikes_than_the_first_guess(rng, solver):
    assert ea.pca(spiked(rng, 450, 400, np.linspace(40, 20, 30)), "auto", solver=solver).n_components == 30


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("noise", [0, 1e-4])
@pytest.mark.parametrize("unit", [1, 1e-20])
def test_rounding_is_not_signal(rng, dtype, noise, unit):
    X = rng.standard_normal((200, 3)) * [100, 1, 0.01] @ rng.standard_normal((3, 20)) + noise * spiked(rng, 200, 20)
    X = (unit * X).astype(dtype)
    assert ea.pca(X, "auto").n_components == ea.pca(X).significance().n_significant == 3


def test_sparse_and_dense_agree(rng):
    X = rng.poisson(np.exp(spiked(rng, 400, 80, (60, 40)) / 3 - 1)).astype(float)
    dense, found = ea.pca(X, 5).significance(), ea.pca(sparse.csr_array(X), 5).significance()
    assert found.n_significant == dense.n_significant >= 2
    np.testing.assert_allclose(found.thresholds, dense.thresholds)


def test_noise_level_debiasing_and_alignment(rng):
    found, cosines = [], []
    for _ in range(20):
        X = 2 * rng.standard_normal((150, 300))
        X[:, :20] += 2 * 5**0.5 * rng.standard_normal((150, 1)) / 20**0.5
        fit = ea.pca(X, 3)
        result = fit.significance()
        found.append([result.noise_variance, result.bulk_edges[1], result.debiased_variance[0], result.alignment[0]])
        cosines.append(fit.loadings[:20, 0].sum() ** 2 / 20)
    np.testing.assert_allclose(np.mean(found, axis=0), [4, 4 * (1 + 2**0.5) ** 2, 24, np.mean(cosines)], rtol=0.06)
    assert np.isnan(result.debiased_variance[5])
    x = np.linspace(*result.bulk_edges, 2000)
    assert np.trapezoid(result.bulk_density(x), x) == pytest.approx(1, abs=1e-3)


def test_gavish_donoho_threshold_of_a_square_matrix(rng):
    fit = ea.pca(rng.standard_normal((101, 101)), center=False)
    assert fit.significance("gavish-donoho").threshold == pytest.approx(2.858**2 * np.median(fit.variance), rel=1e-3)


def test_zero_components_is_a_whole_result(rng, tmp_path):
    X = spiked(rng, 100, 8)
    ea.pca(X, "auto").save(tmp_path / "model.npz")
    fit = ea.load(tmp_path / "model.npz")
    assert fit.scores.shape == fit.transform(X).shape == (100, 0)
    assert "0 components above the noise" in repr(fit)
    np.testing.assert_allclose(fit.diagnose(X).q, ((X - X.mean(axis=0)) ** 2).sum(axis=1))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("X", [np.ones((5, 3)), np.eye(2), np.arange(5.0)[:, None], np.eye(3, 9)])
def test_degenerate_data_has_no_signal(X, method):
    assert ea.pca(X, method).n_components == 0
    assert repr(ea.pca(X).significance(method)).startswith("0 components")


def test_loaded_model_gives_the_same(rng, tmp_path):
    fit = ea.pca(spiked(rng, 100, 20, (30, 10)), 4, scale=True, row_weights=rng.uniform(1, 2, 100))
    fit.save(tmp_path / "model.npz", scores=False)
    loaded = ea.load(tmp_path / "model.npz")
    assert repr(loaded.significance()) == repr(fit.significance())
    assert loaded.control_limits() == fit.control_limits()
    with pytest.raises(ea.InputError, match="fitted data is needed"):
        loaded.significance("parallel")


def loud_row(rng):
    X = spiked(rng, 60, 400)
    X[0] *= 3
    return X


@pytest.mark.parametrize(
    "change", [lambda X, fit: 0 * X, lambda X, fit: X[::-1], lambda X, fit: fit.inverse_transform(fit.scores)]
)
def test_changed_data_gives_no_second_answer(rng, change, tmp_path):
    X = loud_row(rng)
    asked, unasked, whole = ea.pca(X, 3), ea.pca(X, 3), ea.pca(X)
    assert asked.significance().n_significant == 0
    X[:] = change(X, asked)
    assert asked.significance().n_significant == whole.significance().n_significant == 0
    assert "Not tested for noise" in repr(unasked) and unasked.summary()["significance"] is None
    unasked.save(tmp_path / "model.npz")
    for fit, reason in ((unasked, "have changed"), (ea.load(tmp_path / "model.npz"), "data is needed")):
        with pytest.raises(ea.InputError, match=reason):
            fit.significance()


def test_a_closed_file_gives_the_same_answer(rng, tmp_path):
    h5py = pytest.importorskip("h5py")
    with h5py.File(tmp_path / "data.h5", "w") as file:
        fit = ea.pca(file.create_dataset("X", data=loud_row(rng), chunks=(20, 100)), 3)
    assert fit.significance().n_significant == 0


def test_bad_settings_are_refused(rng):
    fit = ea.pca(spiked(rng, 30, 4))
    with pytest.raises(ea.InputError, match="Choose from auto"):
        fit.significance("kaiser")
    with pytest.raises(ea.InputError, match="alpha is 5"):
        fit.significance(alpha=5)


def test_a_summary_imports_no_scipy():
    code = "import sys, numpy, eigenaxis; eigenaxis.pca(numpy.eye(20)).summary(); sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
