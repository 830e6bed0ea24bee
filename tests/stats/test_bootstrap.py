import numpy as np
import pytest

import eigenaxis as ea
from benchmarks.calibration import spiked
from eigenaxis.significance import bootstrap, resampling


def test_widths_match_andersons_asymptotics():
    n, variances = 2000, np.array([9.0, 4.0, 1.0])
    fit = ea.pca(np.random.default_rng(0).standard_normal((n, 3)) * np.sqrt(variances))
    found = fit.bootstrap(1000)
    np.testing.assert_allclose(np.diff(found.variance, axis=0)[0], 3.92 * variances * np.sqrt(2 / n), rtol=0.15)
    np.testing.assert_allclose(np.diff(found.loadings[:, 1, 0]), 3.92 * np.sqrt(9 * 4 / n) / (9 - 4), rtol=0.15)
    assert (found.loadings[0] <= fit.loadings + 1e-4).all() and (fit.loadings <= found.loadings[1] + 1e-4).all()
    assert (found.variance_ratio[0] < fit.variance_ratio).all() and (fit.variance_ratio < found.variance_ratio[1]).all()


def test_tied_axes_are_shown_to_be_unstable():
    X = np.random.default_rng(0).standard_normal((300, 3))
    X = np.linalg.qr(X - X.mean(axis=0))[0] * [5, 1.01, 1]
    stability = ea.pca(X).bootstrap().stability
    assert stability[0] > 0.99 and (stability[1:] < 0.9).all() and (stability[1:] > 0.5).all()


@pytest.mark.parametrize("shape", [(80, 6), (20, 50)])
@pytest.mark.parametrize("settings", [{}, {"scale": True}, {"center": False}])
def test_direct_refits_equal_whole_fits(monkeypatch, shape, settings):
    rng = np.random.default_rng(0)
    weights = {"row_weights": rng.integers(0, 4, shape[0]), "column_weights": rng.uniform(1, 2, shape[1])}
    fit = ea.pca(spiked(rng, *shape, (200, 50)) + 1, 2, **weights, **settings)
    monkeypatch.setattr(resampling, "BATCH_VALUES", 1)
    direct = fit.bootstrap(20)
    monkeypatch.setattr(bootstrap, "DIRECT_ORDER", 0)
    monkeypatch.setattr(bootstrap, "GRAM_ORDER", 0)
    whole = fit.bootstrap(20)
    for name in ("variance", "variance_ratio", "loadings"):
        np.testing.assert_allclose(getattr(direct, name), getattr(whole, name), rtol=1e-5, atol=1e-5)


def test_threads_change_nothing():
    fit = ea.pca(spiked(np.random.default_rng(0), 1000, 10, (9,)), 2)
    with ea.threads(1):
        first = fit.bootstrap()
    with ea.threads(3):
        np.testing.assert_array_equal(fit.bootstrap().loadings, first.loadings)


def test_bad_settings_are_refused():
    fit = ea.pca(np.eye(4))
    with pytest.raises(ea.InputError, match="n_resamples is 1"):
        fit.bootstrap(1)
    with pytest.raises(ea.InputError, match="confidence is 95"):
        fit.bootstrap(confidence=95)
