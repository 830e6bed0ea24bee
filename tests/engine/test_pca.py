"""`ea.pca`: its inputs, options and errors."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer
from threadpoolctl import threadpool_info, threadpool_limits

import eigenaxis as ea
from eigenaxis.matrices.dense import DenseMatrix
from tests.contract import HARD_INPUTS, assert_contract, decaying, planted

SOLVERS = ["auto", "covariance", "gram", "svd", "krylov", "randomized"]


@pytest.mark.parametrize("dtype", [">f4", ">f8", ">i2", ">u8", "f2", "longdouble", "u2"])
@pytest.mark.parametrize("shape", [(400, 6), (6, 400)])
def test_any_dtype_byte_order_and_stride(dtype, shape):
    X = (50 + 9 * decaying(2 * shape[0], 2 * shape[1])).clip(0).astype(dtype)[::-2, ::2]
    X.flags.writeable = False
    assert_contract(ea.pca(X, 3), X)


@pytest.mark.parametrize("layout", ["coo", "csr", "lil", "dok"])
def test_repeated_sparse_entries_are_summed_without_overflow_or_change(layout):
    rng = np.random.default_rng(0)
    rows, columns, values = np.sort(rng.integers(0, 40, 900)), rng.integers(0, 9, 900), np.full(900, 100, np.int8)
    given = sparse.csr_array((values, columns, np.searchsorted(rows, np.arange(41))), shape=(40, 9))
    dense = np.zeros((40, 9), int)
    np.add.at(dense, (rows, columns), 100)
    source = {"coo": given.tocoo(), "csr": given}.get(layout, sparse.coo_array(dense).asformat(layout))
    assert_contract(ea.pca(source, 4), dense)
    assert given.nnz == 900


def test_unsorted_sparse_indices():
    X = sparse.random_array((500, 400), density=0.02, format="csr", rng=0)[:, ::-1]
    X = X[:, np.random.default_rng(0).permutation(400)]
    assert not X.has_sorted_indices
    for solver in ("covariance", "gram", "krylov"):
        assert_contract(ea.pca(X, 3, solver=solver), X.toarray())


def test_sparse_indices_outside_the_matrix_are_refused():
    X = sparse.random_array((30, 5), density=0.5, format="csr", rng=0)
    X.indices[3] = 10**6
    with pytest.raises(ea.InputError, match="outside"):
        ea.pca(X)


def test_a_column_of_rounding_noise_displaces_no_real_component():
    X = HARD_INPUTS["date that only rounding moves"](330, 260)
    assert_contract(ea.pca(X, 24), X)


@pytest.mark.parametrize("storage", [np.asarray, np.asfortranarray])
@pytest.mark.parametrize("shape", [(30, 200), (60, 20)])
def test_a_column_that_only_unweighted_rows_fill_is_not_scaled_up(storage, shape):
    X, rng = decaying(*shape), np.random.default_rng(0)
    weights = rng.random(shape[0]) * (np.arange(shape[0]) % 4 == 1)
    X[weights > 0, :10] = 0
    options = {"center": False, "scale": True, "row_weights": weights}
    assert_contract(ea.pca(storage(X), 2, **options), X, **options)


def test_real_components_are_found_behind_several_null_ones():
    X = HARD_INPUTS["date that only rounding moves"](23, 55)
    for seed in range(20):
        weights = np.random.default_rng(seed).random(55)
        assert_contract(ea.pca(X, 3, column_weights=weights), X, column_weights=weights)


@pytest.mark.parametrize("fill", [-9999, 1e6, 1e12])
@pytest.mark.parametrize("mean", [1, 100])
def test_fill_values_in_most_rows_do_no_harm_at_weight_zero(fill, mean):
    X, weights = (mean + 0.01 * decaying(2000, 6)).astype(np.float32), np.arange(2000) > 1400
    X[~weights] = fill
    exact = np.linalg.eigvalsh(np.cov(X[weights].astype(float).T))[::-1]
    np.testing.assert_allclose(ea.pca(X, 3, row_weights=weights).variance, exact[:3], rtol=1e-4)


@pytest.mark.parametrize(("count", "copied"), [(3, True), (100, False)])
def test_a_shifted_copy_gives_way_to_a_long_krylov_basis(count, copied, monkeypatch):
    X, copies, shifted = decaying(700, 700, dtype=np.float32), [], DenseMatrix.shifted
    monkeypatch.setattr("eigenaxis.matrices.matrix.MIN_WORKSPACE", 3 * X.nbytes)
    monkeypatch.setattr(DenseMatrix, "shifted", lambda *parts: copies.append(1) or shifted(*parts))
    assert_contract(ea.pca(X, count, solver="krylov"), X)
    assert bool(copies) == copied


def test_huge_sparse_integers_stay_exact_beside_a_column_that_only_unweighted_rows_fill():
    X, weights = HARD_INPUTS["epoch nanoseconds"](40, 6), np.arange(40) % 3
    X[:, 2] = weights == 0
    assert_contract(ea.pca(sparse.csr_array(X), row_weights=weights), X, row_weights=weights)


@pytest.mark.parametrize("solver", ["covariance", "gram", "krylov"])
@pytest.mark.parametrize("k", [10, 40])
def test_balanced_indicator_columns_whose_variances_are_all_tied(solver, k):
    X = np.tile(np.eye(300), (2, 1))
    fit = ea.pca(X, k, solver=solver)
    assert_contract(fit, X)
    assert fit.accuracy.tied.all()


def test_small_components_are_not_null():
    X = load_breast_cancer().data.astype(np.float32)
    fit = ea.pca(X)
    assert np.count_nonzero(fit.variance) == 30
    assert_contract(fit, X)


def test_many_float32_rows_near_288():
    X = (288 + 0.3 * decaying(200_000, 8)).astype(np.float32)
    assert_contract(ea.pca(X), X)


def test_float32_indicator_columns_whose_rounding_does_not_cancel():
    groups = np.random.default_rng(0).integers(0, 6, 100_000)
    X = (0.1 * np.eye(6)[groups].repeat(5, axis=1) + 0.3).astype(np.float32)
    assert_contract(ea.pca(X, 8, scale=True), X, scale=True)


@pytest.mark.parametrize("kind", ["epoch milliseconds", "rank 3", "float32 rank 3", "units 1e-6 to 1e6"])
def test_ill_conditioned_matrices_too_large_to_factor(kind):
    X = HARD_INPUTS[kind](850, 800)
    fit = ea.pca(X, 6, solver="krylov", memory="10MB")
    assert_contract(fit, X)
    assert fit.accuracy.solver in ("krylov", "deflated krylov")


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("share", [0.3, 0.9, 0.999999])
def test_a_share_of_variance_takes_the_fewest_components(solver, share):
    X = decaying(320, 280)
    variances = np.linalg.svd(X - X.mean(axis=0), compute_uv=False) ** 2
    fit = ea.pca(X, share, solver=solver)
    assert fit.n_components == np.searchsorted(np.cumsum(variances) / variances.sum(), share) + 1
    assert_contract(fit, X)


def test_tied_variances_are_flagged_also_across_the_cut():
    X = planted(60, 9, [5, 3, 3, 2, 1, 1])
    assert ea.pca(X, 5).accuracy.tied.tolist() == [False, True, True, False, True]


def test_two_standardised_columns_get_the_same_signs_every_time():
    signs = {tuple(np.sign(ea.pca(decaying(30, 2, seed), scale=True).loadings[0])) for seed in range(20)}
    assert signs == {(1, 1)}


def test_a_tiny_reconstruction_error_is_not_lost_to_cancellation():
    X = planted(300, 20, [1, 0.5, 1e-7, 1e-7])
    assert ea.pca(X, 2).reconstruction_error() == pytest.approx(np.sqrt(2) * 1e-7, rel=1e-6)


@pytest.mark.parametrize("kind", HARD_INPUTS)
def test_transform_after_saving_gives_the_scores(kind, tmp_path):
    X = HARD_INPUTS[kind](120, 25)
    fit = ea.pca(X, 4)
    fit.save(tmp_path / "model")
    limits = (1e-3 if X.dtype == np.float32 else 1e-6) * fit.singular_values + 3e-14 * fit.singular_values[0]
    for storage in (np.asarray, sparse.csr_array):
        assert np.all(np.abs(ea.load(tmp_path / "model").transform(storage(X)) - fit.scores) <= limits)


@pytest.mark.parametrize(
    ("shape", "k", "solver"), [((5000, 40), 5, "covariance"), ((40, 5000), 5, "gram"), ((3000, 3000), 5, "krylov")]
)
def test_auto_says_what_it_will_pick(shape, k, solver):
    assert ea.choose_solver(np.broadcast_to(0.0, shape), k) == solver


def test_pandas_frames_keep_their_labels_and_match_by_name():
    frame = pd.DataFrame(decaying(6, 3), index=list("uvwxyz"), columns=["a", "b", 3])
    fit = pickle.loads(pickle.dumps(ea.pca(frame, 2)))
    assert (list(fit.scores.index), list(fit.loadings.index)) == (list("uvwxyz"), ["a", "b", 3])
    pd.testing.assert_frame_equal(fit.transform(frame[[3, "a", "b"]].assign(note="x")), fit.scores)
    with pytest.raises(ea.InputError, match="'b'"):
        fit.transform(frame.drop(columns="b"))


@pytest.mark.parametrize("table", [pl.DataFrame, pa.table])
def test_other_frames_keep_their_column_names(table):
    X = decaying(9, 3)
    fit = ea.pca(table(dict(zip("abc", X.T, strict=True))))
    assert list(fit.column_labels) == list("abc")
    np.testing.assert_allclose(fit.transform(table(dict(zip("cba", X.T[::-1], strict=True)))), ea.pca(X).scores)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array, sparse.csc_array, np.float32])
@pytest.mark.parametrize("shape", [(40, 9), (9, 40)])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_values_that_are_not_finite_are_named(storage, shape, value, word):
    X = decaying(*shape)
    fit = ea.pca(X, 2)
    X[7, 3] = value
    for call in (ea.pca, fit.transform):
        with pytest.raises(ea.InputError, match=f"{word} at row 7, column 3"):
            call(storage(X))


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.ones((1, 4)), {}, "at least 2 rows"),
        (np.ones((0, 4)), {}, "empty"),
        (np.ones(4), {}, "2-D"),
        (np.ones((4, 4), complex), {}, "real numbers"),
        ([[1, 2], [3]], {}, "equal length"),
        (np.ma.masked_equal(np.eye(3), 1), {}, "NaN at row 0"),
        (pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}), {}, "'b'"),
        (np.eye(4), {"n_components": 5}, "at most 4"),
        (np.eye(4), {"n_components": 1.5}, "share of variance"),
        (np.eye(4), {"solver": "magic"}, "Choose from"),
        (np.eye(4), {"tol": 0}, "relative error"),
        (np.eye(4), {"row_weights": [1, 1, -1, 1]}, r"row_weights\[2\]"),
        (np.eye(4), {"row_weights": [1, 0, 0, 0]}, "at least 2 rows"),
        (np.eye(4), {"column_weights": [1, 1]}, "4 columns"),
        (sparse.eye_array(10**6), {}, "fewer components"),
    ],
)
def test_bad_input_names_the_cause(X, options, message):
    with pytest.raises(ea.InputError, match=message):
        ea.pca(X, **options)


def _variances(seed):
    with ea.threads(2):
        return ea.pca(decaying(12_000, 50, seed, np.float32), 3).variance


def test_concurrent_fits_repeat_their_bits_and_restore_blas():
    with threadpool_limits(2):
        before = threadpool_info()
        alone = [_variances(seed) for seed in range(4)]
        with ThreadPoolExecutor(4) as pool:
            np.testing.assert_array_equal(list(pool.map(_variances, range(4))), alone)
        assert threadpool_info() == before


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("backend", ["multiprocessing", "loky"])
def test_fits_in_child_processes(backend):
    expected = [_variances(seed) for seed in range(2)]
    found = joblib.Parallel(2, backend=backend, timeout=120)(joblib.delayed(_variances)(seed) for seed in range(2))
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_dense_pca_imports_nothing_heavy():
    program = "import sys, numpy, eigenaxis; eigenaxis.pca(numpy.eye(5)); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert not {"scipy", "numba", "sklearn", "pandas", "polars", "matplotlib", "torch"} & set(loaded)
