from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import eigenaxis as ea
from eigenaxis.matrices.dense import DenseMatrix


def with_gaps(n=200, p=20, noise=0.3, share=0.15, seed=0):
    rng = np.random.default_rng(seed)
    full = rng.standard_normal((n, 3)) * [3, 2, 1] @ rng.standard_normal((3, p)) + noise * rng.standard_normal((n, p))
    full += 10
    return np.where(rng.random((n, p)) < share, np.nan, full), full


def error(filled, X, full):
    return np.sqrt(np.mean((filled - full)[np.isnan(X)] ** 2))


def test_metabolites_beat_statsmodels(data):
    from statsmodels.multivariate.pca import PCA

    X, full = (
        pd.read_csv(data / f"tables/metabolite/metabolite_{name}.csv", index_col=0).to_numpy()
        for name in ("missing", "complete")
    )
    ours = error(ea.pca(X, 5, missing="impute").completed, X, full)
    for count in (2, 5, 6, 7):
        for standardize in (False, True):
            peer = PCA(X, ncomp=count, standardize=standardize, missing="fill-em")
            assert ours <= error(peer._adjusted_data, X, full)


@pytest.mark.parametrize("shape", [(200, 20), (30, 300)])
def test_gaps_are_filled_near_the_noise_floor(shape):
    X, full = with_gaps(*shape)
    before = X.copy()
    fit = ea.pca(X, 3, missing="impute")
    np.testing.assert_array_equal(X, before)
    np.testing.assert_array_equal(fit.completed[~np.isnan(X)], X[~np.isnan(X)])
    assert error(fit.completed, X, full) < 0.36
    np.testing.assert_allclose(fit.variance, np.linalg.eigvalsh(np.cov(fit.completed.T))[:-4:-1])
    assert fit.changes[0].count == fit.imputation.count == np.isnan(X).sum()


def test_exact_low_rank_is_recovered():
    X, full = with_gaps(noise=0)
    assert error(ea.pca(X, 3, missing="impute").completed, X, full) < 1e-5


def test_mostly_missing():
    X, full = with_gaps(200, 100, share=0.8)
    assert error(ea.pca(X, 3, missing="impute").completed, X, full) < 0.45


def test_noise_is_not_copied_into_the_gaps():
    X, full = with_gaps(noise=1000)
    assert error(ea.pca(X, 10, missing="impute").completed, X, full) < 1.01 * error(np.nanmean(X, axis=0), X, full)


def test_fill_ignores_units_offsets_and_constant_columns():
    X, _ = with_gaps()
    units, offsets = np.geomspace(1e-100, 1e100, 20), np.linspace(0, 1e6, 20)
    constant = np.where(np.isnan(X[:, :1]), np.nan, 0.1)
    found = ea.pca(np.hstack([(X + offsets) * units, constant]), 2, scale=True, missing="impute").completed
    assert (found[:, -1] == 0.1).all()
    np.testing.assert_allclose(found[:, :-1] / units - offsets, ea.pca(X, missing="impute").completed, atol=0.03)


def cut_across(X):
    matrix = DenseMatrix(X)
    matrix.axis = 1 - matrix.axis
    return matrix


@pytest.mark.parametrize("shape", [(300, 40), (40, 300)])
@pytest.mark.parametrize("storage", [np.asfortranarray, sparse.csr_array, sparse.csc_array, cut_across, pd.DataFrame])
def test_storage_and_slabs_change_nothing(shape, storage):
    X, _ = with_gaps(*shape)
    expected, found = ea.pca(X, 3, missing="impute"), ea.pca(storage(X), 3, missing="impute", memory="1MB")
    np.testing.assert_allclose(found.completed, expected.completed, rtol=1e-9)
    np.testing.assert_allclose(found.scores, expected.scores, atol=1e-7)
    np.testing.assert_allclose(found.transform(storage(X)), expected.transform(X), atol=1e-7)


@pytest.mark.parametrize("library", ["dask.array", "torch"])
def test_other_homes(library):
    X, _ = with_gaps()
    held = pytest.importorskip(library).asarray(X)
    expected, found = ea.pca(X, 3, missing="impute"), ea.pca(held, 3, missing="impute")
    np.testing.assert_allclose(found.variance, expected.variance)
    np.testing.assert_allclose(np.asarray(found.transform(held)), expected.transform(X), atol=1e-7)
    assert type(found.scores) is type(found.transform(held)) is type(held)


def test_float32_far_from_zero():
    X, full = with_gaps()
    fit = ea.pca((X + 1e4).astype(np.float32), 3, missing="impute")
    assert fit.completed.dtype == fit.scores.dtype == np.float32
    assert error(fit.completed - 1e4, X, full) < 0.36


@pytest.mark.parametrize("shape", [(200, 20), (30, 300)])
def test_rows_of_weight_zero_are_filled_but_not_fitted(shape):
    X, _ = with_gaps(*shape)
    weights, spoiled = np.arange(len(X)) >= 5, X.copy()
    spoiled[:5] *= 100
    expected, found = (ea.pca(data, 3, row_weights=weights, missing="impute") for data in (X, spoiled))
    np.testing.assert_allclose(found.completed[5:], expected.completed[5:], rtol=1e-6)
    assert np.isfinite(found.scores).all()


@pytest.mark.parametrize("share", [0.05, 0.6])
def test_new_rows_are_placed_by_least_squares(share):
    weights = np.linspace(1, 2, 60)
    fit = ea.pca(with_gaps(p=60)[0], 3, scale=True, column_weights=weights, missing="impute")
    Y, _ = with_gaps(30, 60, share=share, seed=1)
    rows = (Y - fit.mean) / fit.scale * weights
    expected = [np.linalg.lstsq(fit.loadings[row == row], row[row == row])[0] for row in rows]
    np.testing.assert_allclose(fit.transform(Y), expected, atol=1e-9)
    np.testing.assert_allclose(fit.transform(Y[:1], whiten=True), expected[:1] / np.sqrt(fit.variance), atol=1e-9)
    squares = np.nansum((rows - expected @ fit.loadings.T) ** 2, axis=1) + np.square(expected).sum(axis=1)
    np.testing.assert_allclose(fit.describe_rows(Y).distance ** 2, squares)
    assert fit.project(Y).changes[0].count == np.isnan(Y).sum()


@pytest.mark.parametrize("shape", [(400, 20), (80, 300)])
def test_gaps_leave_the_rate_of_false_alarms(shape):
    rates = []
    for seed in range(4):
        X, full = with_gaps(shape[0] + 400, shape[1], share=0.3, seed=seed)
        fit = ea.pca(X[400:], 3, missing="impute")
        rates.append([np.mean(found.q > found.q_limit) for found in map(fit.diagnose, (None, full[:400], X[:400]))])
    np.testing.assert_allclose(np.mean(rates, axis=0), 0.05, atol=0.03)


def test_a_fit_of_all_components_gives_its_scores_back(tmp_path):
    X, _ = with_gaps()
    X[7] = np.nan
    fit = ea.pca(X, missing="impute")
    fit.save(tmp_path / "model.npz", scores=False)
    np.testing.assert_allclose(ea.load(tmp_path / "model.npz").transform(X), fit.scores, atol=1e-9)


def test_undetermined_rows_get_the_conditional_mean():
    _, full = with_gaps(p=5)
    fit, covariance, row = ea.pca(full), np.cov(full.T), np.append([np.nan, np.nan], full[0, 2:])
    with pytest.raises(ea.InputError, match="NaN at row 0, column 0"):
        fit.transform(row[None])
    expected = fit.mean[:2] + covariance[:2, 2:] @ np.linalg.solve(covariance[2:, 2:], (row - fit.mean)[2:])
    np.testing.assert_allclose(fit.inverse_transform(fit.transform(row[None], missing="impute"))[0, :2], expected)


def test_complete_data_is_left_alone():
    _, full = with_gaps()
    fit = ea.pca(full, 3, missing="impute")
    np.testing.assert_array_equal(fit.scores, ea.pca(full, 3).scores)
    np.testing.assert_array_equal(fit.completed, full)
    assert fit.changes == ()


@pytest.mark.parametrize("X", [[[1], [np.nan], [3]], [[1, 5], [np.nan, 5], [3, np.nan]], [[2, 1, 0], [np.nan, 2, 4]]])
def test_too_little_to_go_on_gives_the_mean(X):
    assert ea.pca(np.array(X), missing="impute").completed[1, 0] == 2


def test_bad_values_are_named():
    frame = pd.DataFrame(with_gaps(p=3)[0], columns=["a", "b", "c"])
    fit = ea.pca(frame, missing="impute")
    with pytest.raises(ea.InputError, match=r"Column 1 \('b'\) has no values"):
        ea.pca(frame.assign(b=np.nan), missing="impute")
    frame.iloc[4] = [np.nan, 1, np.inf]
    for call in (fit.transform, lambda data: ea.pca(data, missing="impute")):
        with pytest.raises(ea.InputError, match=r"infinity at row 4 .*column 2"):
            call(frame)


def test_kept_model_file_opens():
    fit = ea.load(Path(__file__).parents[1] / "models/pca.imputed.npz")
    row = [11.99761094202792, 10.359261457271243, 10.057376330455753, 10.99831284978433, 11.34084120157036, np.nan]
    expected = [-0.225602, 1.992354, -0.260516, 0.152986, -0.522195, -0.149837]
    np.testing.assert_allclose(fit.transform([row])[0], expected, atol=1e-6)
    assert fit.significance().n_significant == 3
