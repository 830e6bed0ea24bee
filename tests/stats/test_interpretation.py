import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import eigenaxis as ea
from benchmarks.calibration import spiked

rng = np.random.default_rng(0)
X = spiked(rng, 60, 8, (20, 8), 2) + 5
close = np.testing.assert_allclose


@pytest.fixture
def decathlon(data):
    folder = data / "tables/decathlon"
    return pd.read_csv(folder / "decathlon.csv", index_col=0), json.loads((folder / "ref_factominer.json").read_text())


def check(found, expected, signs, stretch=1.0):
    """FactoMineR standardises with the divisor n, which stretches its rows' coordinates."""
    names = {
        "coord": "coordinates",
        "cor": "correlation",
        "contrib": "contribution",
        "dist": "distance",
        "v.test": "v_test",
    }
    for name, values in expected.items():
        factor = {"coord": signs * stretch, "cor": signs, "v.test": signs, "dist": stretch}.get(name, 1)
        close(getattr(found, names.get(name, name)) * factor, np.squeeze(values), atol=1e-9, err_msg=name)


@pytest.mark.parametrize("case", ["standard", "ind_sup_last5", "weighted"])
def test_factominer(decathlon, case):
    frame, reference = decathlon
    expected, active = reference[case], frame.iloc[: 36 if case == "ind_sup_last5" else 41, :10]
    fit = ea.pca(active, 5, scale=True, row_weights=reference["row_weights"] if case == "weighted" else None)
    signs = np.sign(fit.model.loadings[0] * expected["var"]["coord"][0])
    stretch = np.sqrt(len(active) / (len(active) - 1))
    check(fit.describe_columns(), expected["var"], signs)
    check(fit.describe_rows(), expected["ind"], signs, stretch)
    if case == "ind_sup_last5":
        check(fit.describe_rows(frame[36:]), expected["ind.sup"], signs, stretch)
    if case == "standard":
        check(fit.describe_columns(frame[["Rank", "Points"]]), expected["quanti.sup"], signs)
        check(fit.describe_categories(frame.Competition), expected["quali.sup"], signs, stretch)


@pytest.mark.parametrize("scale", [False, True])
def test_columns_against_numpy(scale):
    fit = ea.pca(np.column_stack([X, np.ones(60)]), 3, scale=scale, column_weights=np.linspace(1, 2, 9))
    active, added = fit.describe_columns(), fit.describe_columns(np.column_stack([X, np.full(60, 0.1)]))
    close(active.correlation[:8], np.corrcoef(X.T, fit.scores.T)[:8, 8:])
    close(added.coordinates, active.coordinates)
    close(active.contribution.sum(axis=0), 100)
    assert not active.cos2[8].any()


def test_supplementary_column_with_gaps():
    fit, column = ea.pca(X, 2), np.append(np.full(10, np.nan), X[10:, 0] ** 2)
    close(fit.describe_columns(column).correlation[0], np.corrcoef(column[10:], fit.scores[10:].T)[0, 1:])


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("data", [X, X.T, X * 1e-170])
def test_rows_against_numpy(storage, data):
    unit = np.abs(data).max()
    centred, fit = (data - data.mean(axis=0)) / unit, ea.pca(storage(data), 2)
    rows, groups = fit.describe_rows(), np.arange(len(data)) % 3
    close(rows.distance / unit, np.linalg.norm(centred, axis=1))
    close(rows.contribution.sum(axis=0), 100)
    close(fit.describe_rows(storage(data)).cos2, rows.cos2)
    close(fit.describe_categories(groups).distance[1] / unit, np.linalg.norm(centred[groups == 1].mean(axis=0)))


def test_categories_against_anova():
    fit, groups = ea.pca(X, 2), np.array(["b", None, "a"] * 20, object)
    found = fit.describe_categories(pd.Series(groups, dtype="category"))
    assert list(found.labels) == ["a", "b", "(missing)"] and list(found.count) == [20] * 3
    f = stats.f_oneway(*(fit.scores[start::3] for start in range(3))).statistic
    close(found.eta2, 2 * f / (2 * f + 57))
    close(found.v_test[0], np.sqrt(59) * np.corrcoef(groups == "a", fit.scores.T)[0, 1:])
    for same in (list(groups), [2, np.nan, 1] * 20, np.array([2, np.nan, 1] * 20), groups.astype(str) == "a"):
        assert np.isclose(fit.describe_categories(same).v_test, found.v_test[0]).all(axis=1).any()


def test_pandas_rows_are_matched_by_label():
    frame = pd.DataFrame(X, index=[f"r{i}" for i in range(60)])
    fit = ea.pca(frame, 2)
    close(fit.describe_columns(frame[0][::-1]).correlation[0], fit.describe_columns().correlation[0])
    with pytest.raises(ea.InputError, match="lacks these fitted rows: 'r0'"):
        fit.describe_columns(frame[1:])
    with pytest.raises(ea.InputError, match="has 2 rows, but the fit has 60"):
        fit.describe_categories(["a", "b"])


def test_t2_and_q_against_numpy():
    fit, centred = ea.pca(X), X - X.mean(axis=0)
    close(fit.diagnose(n_components=8).t2, (centred @ np.linalg.inv(np.cov(X.T)) * centred).sum(axis=1))
    axes = np.linalg.svd(centred)[2][:2]
    for found in (fit.diagnose(), ea.pca(X, 2).diagnose(), ea.pca(X, 2).diagnose(X)):
        close(found.q, ((centred - centred @ axes.T @ axes) ** 2).sum(axis=1))
    close(fit.diagnose().t2_limit, 59**2 / 60 * stats.beta.isf(0.05, 1, 57 / 2))
    close(fit.control_limits(2, 0.01).t2, 2 * 61 * 59 / (60 * 58) * stats.f.isf(0.01, 2, 58))


@pytest.mark.parametrize(("n", "p"), [(30, 6), (500, 20), (40, 300)])
def test_limits_pass_one_ordinary_row_in_twenty(n, p):
    rng, rates = np.random.default_rng(1), []
    for _ in range(40):
        data = spiked(rng, n + 200, p, (10 * p, 5 * p), 2)
        fit = ea.pca(data[:n], 2)
        found = fit.diagnose(), fit.diagnose(data[n:])
        rates.append([np.mean(over) for rows in found for over in (rows.t2 > rows.t2_limit, rows.q > rows.q_limit)])
    close(np.mean(rates, axis=0), 0.05, atol=0.02)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_is_no_outlier(dtype):
    data = (X[:, :2] @ X[:2] + 1000).astype(dtype)
    for fit in (ea.pca(data, 2), ea.pca(data, 8)):
        found = fit.diagnose(data)
        assert (found.q <= found.q_limit).all()
        assert fit.diagnose(data + np.eye(8, dtype=dtype)[0]).outlying.all()


def test_changed_or_absent_data_is_refused():
    data = X.copy()
    fit = ea.pca(data, 2)
    data[:] = data[::-1].copy()
    for ask in (fit.describe_rows, fit.diagnose, fit.bootstrap, lambda: fit.significance("parallel")):
        with pytest.raises(ea.InputError, match="changed since the fit"):
            ask()
    copy = pickle.loads(pickle.dumps(fit))
    with pytest.raises(ea.InputError, match="Pass the rows themselves"):
        copy.diagnose()
    close(copy.diagnose(X).q, ea.pca(X, 2).diagnose().q)


@pytest.mark.parametrize("shape", [(300, 8), (120, 200)])
def test_distances_of_many_categories(shape):
    rng = np.random.default_rng(0)
    X, codes, weights = rng.normal(size=shape), np.arange(shape[0]) % 50, rng.uniform(1, 2, shape[0])
    fit = ea.pca(X, 2, row_weights=weights)
    means = [np.average(X[codes == code] - fit.mean, 0, weights[codes == code]) for code in range(50)]
    np.testing.assert_allclose(fit.describe_categories(codes).distance, np.linalg.norm(means, axis=1))
