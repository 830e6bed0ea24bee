"""The contract's hard inputs on tensors, from files and on Dask."""

import itertools

import dask.array as da
import h5py
import numpy as np
import pytest
import zarr
from scipy import sparse

import eigenaxis as ea
from eigenaxis.matrices.devices import to_host
from tests.contract import HARD_INPUTS, assert_contract, decaying

SOLVERS = ["auto", "covariance", "gram", "svd", "krylov", "randomized"]
SHAPES = {"tall": (260, 30), "wide": (30, 260)}
SMALL = {"memory": "100kB"}


def torch_():
    return pytest.importorskip("torch")


def cuda():
    if not torch_().cuda.is_available():
        pytest.skip("there is no CUDA GPU")
    return "cuda"


def npy(X, folder):
    np.save(folder / "X.npy", X)
    return folder / "X.npy", SMALL


def hdf5(X, folder):
    with h5py.File(folder / "X.h5", "w") as file:
        file.create_dataset("X", data=X, chunks=(min(len(X), 130), 11))
    return folder / "X.h5", SMALL


def sparse_tensor(X):
    entries = sparse.coo_array(X)
    return torch_().sparse_coo_tensor(np.array(entries.coords), entries.data, X.shape, check_invariants=True)


def grid(X):
    return da.from_array(X, chunks=(-(-X.shape[0] // 2), -(-X.shape[1] // 2)))


HOMES = {
    "tensor": lambda X, _: (torch_().tensor(X), {"device": "torch:cpu"}),
    "sparse tensor": lambda X, _: (sparse_tensor(X), {}),
    "streamed": lambda X, _: (X, {"device": torch_() and "torch:cpu", **SMALL}),
    "streamed csr": lambda X, _: (sparse.csr_array(X), {"device": torch_() and "torch:cpu", **SMALL}),
    "npy": npy,
    "hdf5": hdf5,
    "dask": lambda X, _: (grid(X), {}),
    "sparse dask": lambda X, _: (grid(X).map_blocks(sparse.csr_array), {}),
    "cuda tensor": lambda X, _: (torch_().tensor(X, device=cuda()), {}),
    "cuda sparse tensor": lambda X, _: (sparse_tensor(X).to(cuda()), {}),
    "cuda streamed": lambda X, _: (X, {"device": cuda(), **SMALL}),
    "cuda streamed csr": lambda X, _: (sparse.csr_array(X), {"device": cuda(), **SMALL}),
}


def check(data, X, k, options, **preparation):
    fit = ea.pca(data, k, **options, **preparation)
    fit.score_array = to_host(fit.score_array)
    assert_contract(fit, X, **preparation)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("home", HOMES)
def test_hard_inputs(home, shape, tmp_path_factory):
    # Each input meets the default and one other solver. Which one moves on from home to home.
    others = itertools.islice(itertools.cycle(SOLVERS[1:]), list(HOMES).index(home), None)
    for (kind, make), solver in zip(HARD_INPUTS.items(), others, strict=False):
        X = make(*SHAPES[shape])
        data, options = HOMES[home](X, tmp_path_factory.mktemp("data"))
        try:
            check(data, X, 5, options)
            check(data, X, None, options | {"solver": solver, "memory": None})
        except AssertionError as error:
            raise AssertionError(f"{kind}, by default or with {solver}") from error


@pytest.mark.parametrize("shape", [(300, 240), (20, 50)])
@pytest.mark.parametrize("home", HOMES)
def test_weights_and_preparation(home, shape, tmp_path):
    rng = np.random.default_rng(1)
    X = decaying(*shape) * (rng.random(shape) < 0.1)
    X[:, 3], X[:, 4] = 50 + rng.standard_normal(shape[0]), 7
    weights = {"row_weights": rng.integers(0, 4, shape[0]), "column_weights": rng.integers(0, 4, shape[1]) / 2}
    data, options = HOMES[home](X, tmp_path)
    for solver, center, scale in [("covariance", 1, 1), ("covariance", 0, 0), ("gram", 1, 0), ("krylov", 1, 1)]:
        check(data, X, 4, options | {"solver": solver, "memory": "4MB"}, center=center, scale=scale, **weights)


@pytest.mark.parametrize("kind", [kind for kind in HARD_INPUTS if HARD_INPUTS[kind](30, 30).dtype == np.float32])
@pytest.mark.parametrize("home", ["streamed", "cuda streamed"])
def test_hard_inputs_wide_enough_for_tensor_cores(home, kind):
    X = HARD_INPUTS[kind](330, 260)
    data, options = HOMES[home](X, None)
    check(data, X, 24, options | {"solver": "covariance", "memory": "4MB"})


@pytest.mark.parametrize("kind", HARD_INPUTS)
def test_hard_inputs_under_a_budget_with_room_for_one_gram_matrix(kind, tmp_path):
    tall = list(HARD_INPUTS).index(kind) % 3
    X = HARD_INPUTS[kind](*((330, 260) if tall else (260, 330)))
    weights = np.arange(len(X)) // 100 if tall == 2 else None
    options = {"solver": "covariance" if tall else "gram", "memory": "3.5MB"}
    check(npy(X, tmp_path)[0], X, 5, options, row_weights=weights)


@pytest.mark.parametrize("kind", ["float32 mean 1e4", "units 1e-6 to 1e6", "int8"])
@pytest.mark.parametrize("shape", SHAPES)
def test_hard_inputs_in_zarr(kind, shape, tmp_path):
    X = HARD_INPUTS[kind](*SHAPES[shape])
    check(zarr.create_array(tmp_path / "X.zarr", data=X, chunks=(130, 100)), X, 5, SMALL)
