"""The command and the library against R's prcomp and varimax, and FactoMineR."""

import json

import numpy as np
import polars as pl
import pytest

import eigenaxis as ea

SETS = {
    "pearson1901": {},
    "usarrests": {},
    "decathlon": {"exclude": "Rank,Points"},
    "wine": {},
    "penguins": {"missing": "drop"},
    "airquality": {"missing": "drop"},
}


def reference(data, name, tool="prcomp"):
    return data / "tables" / name / f"{name}.csv", json.loads((data / "tables" / name / f"ref_{tool}.json").read_text())


def assert_equal_but_for_signs(found, expected, atol):
    found, expected = np.asarray(found), np.asarray(expected)
    np.testing.assert_allclose(found * np.sign((found * expected).sum(axis=0)), expected, atol=atol)


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("name", SETS)
def test_prcomp(data, cli, tmp_path, name, scale):
    path, by_r = reference(data, name)
    expected = by_r["correlation" if scale else "covariance"]
    flags = [word for option, value in SETS[name].items() for word in (f"--{option}", value)]
    cli("table", path, "-o", tmp_path, "--no-report", *flags, *["--no-scale"] * (not scale))
    summary = json.loads((tmp_path / "summary.json").read_text())
    written = [pl.read_csv(tmp_path / f"{part}.csv")[:, 1:].to_numpy() for part in ("loadings", "scores")]
    fit = ea.table.pca(path, scale=scale, **SETS[name])
    assert (summary["n_rows"], summary["n_columns"]) == (expected["n"], len(expected["columns"]))
    for variance, loadings, scores in ((summary["variance"], *written), (fit.variance, fit.loadings, fit.scores)):
        np.testing.assert_allclose(np.sqrt(variance), expected["sdev"], rtol=1e-9)
        assert_equal_but_for_signs(loadings, expected["rotation"], 1e-7)
        assert_equal_but_for_signs(scores, expected["scores"], 1e-7 * expected["sdev"][0])


def test_pearsons_line(data):
    path, by_r = reference(data, "pearson1901")
    along = ea.table.pca(path, scale=False).loadings[:, 0]
    assert along[1] / along[0] == pytest.approx(by_r["slope"])


def test_varimax(data):
    path, by_r = reference(data, "usarrests")
    expected = np.array(by_r["varimax"]["loadings"])
    expected = expected[:, np.argsort(-(expected**2).sum(axis=0))]
    assert_equal_but_for_signs(ea.table.pca(path, 2, rotate="varimax").rotated.loadings, expected, 1e-5)


def test_factominer_supplementary_columns(data):
    path, by_r = reference(data, "decathlon", "factominer")
    fit = ea.table.pca(path, supplementary=["Rank", "Points", "Competition"])
    correlations, tests = (
        np.array(by_r["standard"][kind][part]) for kind, part in (("quanti.sup", "cor"), ("quali.sup", "v.test"))
    )
    assert_equal_but_for_signs(fit.supplementary_columns.correlation[:, : correlations.shape[1]], correlations, 1e-8)
    assert_equal_but_for_signs(fit.supplementary_categories["Competition"].v_test[:, : tests.shape[1]], tests, 1e-8)
