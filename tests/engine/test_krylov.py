"""The Krylov solver, mostly on diagonal operators, whose eigenvalues are known."""

import numpy as np
import pytest
from scipy import sparse

import eigenaxis as ea
from eigenaxis.solvers.eigenpairs import Tolerance
from eigenaxis.solvers.krylov import Operator, krylov
from tests.contract import assert_contract, decaying, planted


@pytest.mark.parametrize("block", [4, 8])
def test_a_cluster_with_more_members_than_the_block_is_found_whole(block):
    for seed in range(80):
        rng, members = np.random.default_rng(seed), block + 1
        cluster = 100 * (1 + rng.random(members) * 10 ** rng.uniform(-6, -3))
        values = np.sort(np.concatenate([cluster, 90 * 0.95 ** np.arange(4), rng.random(300) / 50]))[::-1]
        operator = Operator(values[:, None].__mul__, len(values), block=block)
        pairs = krylov(operator, members + 1, Tolerance(1e-4), rng)
        np.testing.assert_allclose(pairs.values[: members + 1], values[: members + 1], rtol=1e-4)


def test_float32_is_given_up_early_where_its_rounding_hides_the_last_components():
    rng = np.random.default_rng(0)
    X = (planted(900, 700, [5e4, 3e4]) + rng.standard_normal((900, 700))).astype("f4")
    fit, direct = ea.pca(X, 6, solver="krylov"), ea.pca(X.astype("f8"), 6, solver="krylov", tol=1e-4)
    assert_contract(fit, X)
    assert fit.accuracy.attempts == ("krylov in float32", "krylov in float64")
    assert fit.accuracy.passes <= direct.accuracy.passes + 12


@pytest.mark.parametrize("block", [4, 8])
def test_a_cluster_is_found_whole_when_the_count_ends_within_it(block):
    values = np.concatenate([np.ones(block), [0.998], 0.9 * np.linspace(1, 0.1, 600) ** 2])
    for seed in range(100):
        operator = Operator(values[:, None].__mul__, len(values), block=block)
        pairs = krylov(operator, block, Tolerance(1e-4), np.random.default_rng(seed))
        np.testing.assert_allclose(pairs.values[:block], 1, rtol=1e-4)


def test_the_rest_of_a_wide_spectrum_is_estimated_closely_from_either_side():
    X = decaying(1500, 6000, dtype=np.float32)
    X[:, 5] = 3
    centred = X - X.mean(axis=0, dtype=float)
    shares = np.linalg.eigvalsh(centred @ centred.T)[:-3] / (centred**2).sum()
    for order in "CF":
        spectrum = ea.pca(np.asarray(X, order=order), 3, solver="krylov").model.spectrum
        assert abs(spectrum.rest_squares - shares @ shares) < 4 * spectrum.rest_squares_error
    noise = np.random.default_rng(0).standard_normal(X.shape, np.float32)
    spectrum = ea.pca(noise, 1, solver="krylov").model.spectrum
    assert spectrum.rest_squares_error < 0.005 * spectrum.rest_squares


@pytest.mark.parametrize("shape", [(1585, 1013), (2424, 1037)])
@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_axes_stay_orthogonal_when_the_iteration_keeps_running_out_of_directions(shape, layout):
    rows, columns = shape
    for labels in (np.arange(rows) % columns, np.random.default_rng(0).zipf(1.5, rows) % columns):
        X = sparse.csr_array((np.ones(rows), labels, np.arange(rows + 1)), shape).asformat(layout)
        for seed in range(6):
            axes = ea.pca(X, 50, center=False, solver="krylov", seed=seed).loadings
            assert np.abs(axes.T @ axes - np.eye(50)).max() < 2e-14
