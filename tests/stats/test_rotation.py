import json

import numpy as np
import pandas as pd
import pytest
from statsmodels.multivariate.factor_rotation import rotate_factors

import eigenaxis as ea
from benchmarks.calibration import factors
from eigenaxis.methods.rotation import rotate_loadings, varimax


def assert_same_columns(found, expected, tolerance):
    """Up to order and sign."""
    distances = np.minimum(*(np.abs(found[:, :, None] - sign * expected[:, None]).max(axis=0) for sign in (1, -1)))
    assert distances.min(axis=0).max() < tolerance


@pytest.mark.parametrize("name", ["decathlon", "usarrests", "wine"])
def test_r_varimax(data, name):
    reference = json.loads((data / f"tables/{name}/ref_prcomp.json").read_text())
    frame = pd.read_csv(data / f"tables/{name}/{name}.csv")[reference["correlation"]["columns"]]
    found = ea.pca(frame, scale=True).rotate("varimax", reference["varimax"]["k"])
    assert_same_columns(found.loadings, np.array(reference["varimax"]["loadings"]), 1e-6)


@pytest.mark.parametrize("p", [9, 300])
def test_varimax_against_gradient_projection(p):
    fit = ea.pca(factors(np.random.default_rng(0), 200, p, 4), 4, scale=True)
    expected, _ = rotate_factors(fit.loadings * np.sqrt(fit.variance), "varimax", algorithm="gpa", tol=1e-8)
    assert_same_columns(fit.rotate(normalize=False).loadings, expected, 1e-5)


def test_symmetric_loadings_do_not_stall():
    found = rotate_loadings(np.array([[0.8, 0.6], [0.8, -0.6]])).loadings
    assert_same_columns(found, np.array([[1.4, 0.2], [0.2, 1.4]]) / np.sqrt(2), 1e-9)


def test_rows_of_no_weight_have_no_say():
    rng = np.random.default_rng(0)
    loadings = rng.standard_normal((40, 3)) ** 3
    padded = np.vstack([loadings, np.zeros((3, 3)), 1e-8 * rng.standard_normal((60, 3))])
    np.testing.assert_allclose(varimax(padded), varimax(loadings), atol=1e-7)


def test_promax_follows_the_formula():
    fit = ea.pca(factors(np.random.default_rng(0), 80, 9, 3), 3, scale=True)
    straight = fit.rotate().loadings
    fitted = np.linalg.lstsq(straight, np.sign(straight) * straight**4)[0]
    fitted *= np.sqrt(np.diag(np.linalg.inv(fitted.T @ fitted)))
    assert_same_columns(fit.rotate("promax").loadings, straight @ fitted, 1e-9)


@pytest.mark.parametrize("method", ["varimax", "promax"])
def test_rotation_keeps_the_reconstruction(method):
    X = factors(np.random.default_rng(0), 200, 12, 3)
    fit = ea.pca(X, scale=True)
    found = fit.rotate(method)
    assert found.names == ["RC1", "RC2", "RC3"] and (np.diff(found.variance) < 0).all()
    np.testing.assert_allclose(found.scores @ found.loadings.T, fit.scores[:, :3] @ fit.loadings[:, :3].T)
    np.testing.assert_allclose(np.cov(found.scores.T), found.correlation, atol=1e-12)
    np.testing.assert_allclose(np.corrcoef(X.T, found.scores.T)[:12, 12:], found.structure)
    np.testing.assert_allclose(found.transform(fit.transform(X)), found.scores)
    assert found.variance_ratio.sum() == pytest.approx(fit.variance_ratio[:3].sum())


def test_limits_of_rotation():
    fit = ea.pca(np.random.default_rng(0).standard_normal((3, 5)))
    np.testing.assert_allclose(fit.rotate("promax", 1).variance, fit.variance[:1])
    with pytest.raises(ea.InputError, match="Give 1 to 2"):
        fit.rotate(n_components=3)
    with pytest.raises(ea.InputError, match="Choose from varimax"):
        fit.rotate("oblimin")
