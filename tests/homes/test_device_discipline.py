"""On the CPU, tensors and arrays mix freely. These tests forbid what CUDA forbids, so that it shows without a GPU."""

import numpy as np
import pytest
from scipy import sparse

import eigenaxis as ea
from eigenaxis.matrices.devices import to_host
from tests.contract import HARD_INPUTS, assert_contract, decaying

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore:Sparse .* beta state")


class OnHost(torch.Tensor):
    """Made from a NumPy array. It meets no other tensor until it is sent to a device."""

    @classmethod
    def __torch_function__(cls, function, types, arguments=(), options=None):
        with torch._C.DisableTorchFunctionSubclass():
            result = function(*arguments, **options or {})
        if function is torch.Tensor.to and any(isinstance(part, torch.device) for part in arguments):
            return result.as_subclass(torch.Tensor)
        assert not any(type(part) is torch.Tensor for part in arguments), f"{function} mixes host and device"
        return result.as_subclass(cls) if isinstance(result, torch.Tensor) else result


@pytest.fixture
def fit_strictly(monkeypatch):
    from_numpy = torch.from_numpy

    def fit(data, *arguments, **options):
        # A tensor made without a device gets no storage, so any use of it fails.
        with monkeypatch.context() as patch, torch.device("meta"):
            patch.setattr(torch, "from_numpy", lambda array: from_numpy(array).as_subclass(OnHost))
            patch.setattr(torch.Tensor, "__array__", None)
            found = ea.pca(data, *arguments, device="torch:cpu", **options)
        found.score_array = to_host(found.score_array)
        return found

    return fit


HOLDERS = {
    "tensor": torch.tensor,
    "csr tensor": lambda X: torch.tensor(X).to_sparse_csr(),
    "coo tensor": lambda X: torch.tensor(X).to_sparse(),
    "array": np.asarray,
    "csr array": sparse.csr_array,
}


@pytest.mark.parametrize("solver", ["covariance", "gram", "svd", "krylov", "randomized"])
@pytest.mark.parametrize("holder", HOLDERS)
def test_every_route_keeps_host_and_device_apart(fit_strictly, holder, solver):
    rng = np.random.default_rng(0)
    X = decaying(320, 280, dtype=np.float32)
    X[:, 3], X[:, 4] = 50 + rng.standard_normal(320), 7
    options = {"scale": True, "row_weights": rng.integers(1, 4, 320)}
    assert_contract(fit_strictly(HOLDERS[holder](X), 3, solver=solver, **options), X, **options)


@pytest.mark.parametrize("kind", ["rank 3", "float32 units 1e-3 to 1e3", "float32 of size 1e30"])
def test_so_do_the_repairs_of_hard_inputs(fit_strictly, kind):
    X = HARD_INPUTS[kind](280, 320)
    assert_contract(fit_strictly(torch.tensor(X), 8, solver="krylov"), X)


def test_what_follows_a_fit_takes_tensors_that_numpy_cannot_read(monkeypatch, tmp_path):
    X, groups = decaying(60, 5) ** 3, np.arange(60) % 3
    data, labels, plain = torch.tensor(X), torch.tensor(groups), ea.pca(X, 3, row_weights=groups + 1)
    monkeypatch.setattr(torch.Tensor, "__array__", None)
    fit = ea.pca(data, 3, row_weights=labels + 1, device="torch:cpu")
    fit.save(tmp_path / "model.npz")
    np.testing.assert_allclose(ea.load(tmp_path / "model.npz").scores, plain.scores)
    np.testing.assert_allclose(fit.rotate().transform(fit.scores), plain.rotate().scores)
    assert fit.describe_categories(labels).labels.tolist() == [0, 1, 2]
    assert len(fit.plot.scores(color=labels, labels=labels).collections) == len(
        plain.plot.scores(color=groups).collections
    )

    full = ea.PCA()
    torch.testing.assert_close(full.inverse_transform(full.fit_transform(data)), data)
    cube = {"fun": lambda y: (np.power(y, 3), 3 * np.square(y).mean(axis=-1))}
    for kind, options in [(ea.KernelPCA, {"kernel": "rbf"}), (ea.ICA, cube)]:
        found = kind(2, device="torch:cpu", **options).fit_transform(data.to_sparse())
        np.testing.assert_allclose(to_host(found), kind(2, **options).fit_transform(X), atol=1e-6)
