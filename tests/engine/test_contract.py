"""One suite over every storage and solver, with default settings."""

import numpy as np
import pytest
from scipy import sparse

import eigenaxis as ea
from eigenaxis.matrices.sparse import SparseMatrix
from tests.contract import HARD_INPUTS, assert_contract, decaying

STORAGES = {
    "dense": np.asarray,
    "fortran": np.asfortranarray,
    "csr": lambda X: SparseMatrix(sparse.csr_array(X)),
    "csc": lambda X: SparseMatrix(sparse.csc_matrix(X)),
}
SOLVERS = ["auto", "covariance", "gram", "svd", "krylov", "randomized"]
SHAPES = {"tall": (260, 30), "wide": (30, 260)}


@pytest.mark.parametrize("kind", HARD_INPUTS)
@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("shape", SHAPES)
def test_hard_inputs(kind, storage, shape):
    X = HARD_INPUTS[kind](*SHAPES[shape])
    for solver in SOLVERS:
        for k in (5, None):
            assert_contract(ea.pca(STORAGES[storage](X), k, solver=solver), X)


@pytest.mark.parametrize("kind", HARD_INPUTS)
@pytest.mark.parametrize(
    ("storage", "solver"), [("dense", "covariance"), ("dense", "krylov"), ("csr", "krylov"), ("dense", "randomized")]
)
def test_hard_inputs_large_enough_to_iterate(kind, storage, solver):
    X = HARD_INPUTS[kind](330, 300)
    assert_contract(ea.pca(STORAGES[storage](X), 24, solver=solver), X)


@pytest.mark.parametrize("kind", HARD_INPUTS)
@pytest.mark.parametrize("storage", ["dense", "csr", "csc"])
@pytest.mark.parametrize("shape", SHAPES)
def test_hard_inputs_scaled_and_in_many_slabs(kind, storage, shape):
    X = HARD_INPUTS[kind](*SHAPES[shape])
    assert_contract(ea.pca(STORAGES[storage](X), 5, scale=True, memory="100kB"), X, scale=True)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("shape", [(300, 240), (20, 50), (50, 20)])
@pytest.mark.parametrize(("center", "scale"), [(True, False), (True, True), (False, False), (False, True)])
def test_weights_and_preparation(solver, storage, shape, center, scale):
    rng = np.random.default_rng(1)
    X = decaying(*shape) * (rng.random(shape) < 0.1)
    X[:, 3] = 50 + rng.standard_normal(shape[0])
    X[:, 4] = 7
    options = {
        "center": center,
        "scale": scale,
        "row_weights": rng.integers(0, 4, shape[0]),
        "column_weights": rng.integers(0, 4, shape[1]) / 2,
    }
    assert_contract(ea.pca(STORAGES[storage](X), 4, solver=solver, **options), X, **options)
