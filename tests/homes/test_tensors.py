"""The PyTorch back end. Each test runs on CPU tensors, and on CUDA where there is a GPU."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

import eigenaxis as ea
from eigenaxis.errors import InputError
from eigenaxis.matrices.block import DenseBlock
from eigenaxis.matrices.dense import DenseMatrix
from eigenaxis.matrices.devices import resolve_device, to_host
from eigenaxis.matrices.inputs import as_matrix
from eigenaxis.matrices.places import DevicePlace
from tests.contract import HARD_INPUTS, assert_contract, decaying, two_valued

torch = pytest.importorskip("torch")

from eigenaxis.matrices.gpu.products import Products  # noqa: E402
from eigenaxis.matrices.gpu.tiles import PlainTile, contract  # noqa: E402
from eigenaxis.matrices.gpu.transfer import Uploader  # noqa: E402

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")
pytestmark = pytest.mark.filterwarnings("ignore:Sparse .* beta state")


@pytest.fixture(params=["torch:cpu", pytest.param("cuda", marks=needs_cuda)])
def device(request):
    return request.param


def tensor(X, device):
    return torch.tensor(X, device=resolve_device(device))


def assert_on_host(fit, X):
    fit.score_array = to_host(fit.score_array)
    assert_contract(fit, X)


@pytest.mark.parametrize("shape", [(500, 20), (20, 500)])
@pytest.mark.parametrize("layout", ["strided", "sparse_coo", "sparse_csr", "sparse_csc"])
@pytest.mark.parametrize("named", [False, True])
def test_scores_stay_on_the_device(device, shape, layout, named):
    X = HARD_INPUTS["log counts"](*shape)
    data = tensor(X, device)
    data = data.requires_grad_() if layout == "strided" else data.to_sparse(layout=getattr(torch, layout))
    options = {"device": device} if named else {}
    fit = ea.pca(data, 4, **options)
    projected, whitened = fit.transform(data), fit.model.transform(as_matrix(data, **options), whiten=True)
    for scores in (fit.scores, projected, whitened):
        assert (scores.device, scores.dtype, scores.requires_grad) == (data.device, torch.float32, False)
    torch.testing.assert_close(projected, fit.scores, atol=1e-4, rtol=0)
    np.testing.assert_allclose(to_host(whitened).std(axis=0, ddof=1), 1, rtol=1e-4)
    assert torch.equal(ea.pca(data, 4, **options).scores, fit.scores)
    assert np.array_equal(to_host(data.to_dense()), X)
    assert to_host(fit.inverse_transform(fit.scores)).shape == shape
    assert_on_host(fit, X)


@pytest.mark.parametrize("dtype", ["float16", "uint16", "uint32", "uint64", ">f4", "longdouble"])
@pytest.mark.parametrize("compressed", [False, True])
def test_unusual_types_of_host_data(device, dtype, compressed):
    X = (40 * HARD_INPUTS["log counts"](200, 12)).astype(dtype)
    X[:, 2] += 1000
    if compressed and dtype in ("float16", ">f4"):
        X = X.astype(np.float32)  # SciPy has no sparse form of these.
    assert_contract(ea.pca(sparse.csc_array(X) if compressed else X, 3, device=device, solver="krylov"), X)


def test_null_components_and_extreme_magnitudes_of_a_tensor(device):
    X = 1e200 * HARD_INPUTS["rank 3"](40, 5)
    assert_on_host(ea.pca(tensor(X, device)), X)


def test_bfloat16(device):
    data = tensor(decaying(300, 10), device).bfloat16()
    assert_on_host(ea.pca(data, 3), to_host(data))


def test_repeated_sparse_entries_add_up_without_overflow(device):
    rows, columns = np.random.default_rng(0).integers(0, [[30], [5]], (2, 400))
    data = torch.sparse_coo_tensor(np.array([rows, columns]), np.full(400, 100, np.int8), check_invariants=True)
    X = sparse.coo_array((np.full(400, 100), (rows, columns))).toarray()
    assert_on_host(ea.pca(data, 3, device=device), X)


@pytest.mark.parametrize("kind", ["plain float32", "float32 units 1e-3 to 1e3", "log counts"])
def test_the_split_gram_matrix_has_float32_accuracy(device, kind):
    X = HARD_INPUTS[kind](5000, 40)
    exact = X.astype(float).T @ X.astype(float)
    norms = np.sqrt(exact.diagonal())
    errors = (to_host(PlainTile(tensor(X, device)).split_gram()[0]) - exact) / norms / norms[:, None]
    # A card truncates each of the 2,048 terms of a sum, by up to a half of the total's last place.
    assert np.abs(errors).max() < (256 if device == "cuda" else 64) * np.finfo(np.float32).eps
    assert Products(resolve_device(device), split=True)._split_works


def test_the_batches_of_a_wide_float64_gram_matrix_take_less_room_than_its_tile(monkeypatch):
    sizes, bmm = [], torch.bmm
    monkeypatch.setattr(torch, "bmm", lambda *sides: sizes.append((found := bmm(*sides)).numel()) or found)
    tile = torch.ones((2 * 4096, 4096), dtype=torch.float64, device="meta")
    assert contract(tile, tile).shape == (4096, 4096)
    assert max(sizes) <= tile.numel() // 2


def test_memory_in_pytorchs_cache_counts_as_free(monkeypatch):
    for name, answer in {"mem_get_info": (1, 80), "memory_reserved": 79, "memory_allocated": 9}.items():
        monkeypatch.setattr(torch.cuda, name, lambda _, answer=answer: answer)
    assert DevicePlace(torch.device("cuda", 0)).budget(None) == 71


def test_a_sparse_cupy_matrix_is_not_asked_for_its_device(monkeypatch):
    class Matrix:
        __module__, tocoo, data = "cupyx.scipy.sparse._csr", None, SimpleNamespace(device=SimpleNamespace(id=1))

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert resolve_device(None, Matrix()) == torch.device("cuda", 1)


@pytest.mark.parametrize("setting", ["medium", "autocast"])
def test_reduced_precision_settings_change_nothing(device, setting):
    X = decaying(600, 300, dtype=np.float32)
    torch.set_float32_matmul_precision("medium" if setting == "medium" else "highest")
    try:
        with torch.autocast(resolve_device(device).type, enabled=setting == "autocast"):
            fits = [ea.pca(tensor(X, device), 10, device=device, solver=solver) for solver in ("covariance", "krylov")]
    finally:
        torch.set_float32_matmul_precision("highest")
    for fit in fits:
        assert_on_host(fit, X)


def test_a_large_gram_matrix_stays_on_the_device(device, monkeypatch):
    monkeypatch.delattr("eigenaxis.matrices.gpu.gram.DeviceGram.__array__")
    X = decaying(900, 800, dtype=np.float32)
    X[:, 5] = 1
    fit = ea.pca(X, 3, scale=True, device=device, solver="covariance", memory="20MB")
    assert_contract(fit, X, scale=True)


@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-1, ::2], np.s_[:0], np.s_[:, 0]])
@pytest.mark.parametrize("order", "CF")
def test_uploads_through_small_buffers(device, view, order):
    X = np.asarray(decaying(301, 7), order=order)[view]
    assert np.array_equal(to_host(Uploader(resolve_device(device), buffer_bytes=500)(X)), X)


class Nibbles(DenseBlock):
    """Two values a byte on the way to the device."""

    uploads = 0

    def device_form(self, upload):
        Nibbles.uploads += 1
        packed = upload(self.lines[:, 0::2] | self.lines[:, 1::2] << 4)
        return lambda lines: torch.stack([packed[lines] & 15, packed[lines] >> 4], dim=2).flatten(1)


class NibbleMatrix(DenseMatrix):
    def native_block(self, span):
        return Nibbles(self.array[span])


@pytest.mark.parametrize("fits", [True, False])
def test_a_block_gives_its_own_device_form_which_is_kept_if_it_fits(device, fits):
    X = np.clip(8 + decaying(2000, 40), 0, 15).astype(np.uint8)
    matrix, Nibbles.uploads = as_matrix(NibbleMatrix(X), device=device), 0
    matrix.room = 2**24 if fits else 2**17
    fit = ea.pca(matrix, 3, device=device)
    assert_contract(fit, X)
    assert Nibbles.uploads == len(matrix.spans(0)) * (1 if fits else fit.accuracy.passes)
    assert not matrix._resident


def test_bad_input_is_refused(device):
    X = decaying(50, 6)
    fit = ea.pca(X, 2)
    X[7, 3] = np.nan
    for call in (ea.pca, fit.transform, lambda data: fit.model.transform(as_matrix(data, device=device))):
        for data in (tensor(X, device), tensor(X, device).to_sparse()):
            with pytest.raises(InputError, match="NaN at row 7, column 3"):
                call(data)
    with pytest.raises(InputError, match="NaN at row 3, column 7"):
        ea.pca(tensor(X.T, device), device=device)
    for data, message in [(X[0], "2-D"), (X[:0], "empty"), (X + 1j, "real numbers")]:
        with pytest.raises(InputError, match=message):
            ea.pca(tensor(data, device))


@pytest.mark.parametrize(("name", "message"), [("gpu", "Give 'cuda'"), ("mps", "Give 'cuda'"), ("cuda:99", "GPU")])
def test_a_device_that_is_not_there_is_a_clear_error(name, message):
    with pytest.raises(InputError, match=message):
        ea.pca(decaying(20, 3), device=name)


@needs_cuda
@pytest.mark.parametrize("compressed", [False, True])
def test_cupy_arrays_give_cupy_scores(compressed):
    cupy = pytest.importorskip("cupy")
    from cupyx.scipy.sparse import csr_matrix

    X = HARD_INPUTS["log counts"](500, 20)
    fit = ea.pca(csr_matrix(cupy.asarray(X)) if compressed else cupy.asarray(X), 4)
    assert isinstance(fit.scores, cupy.ndarray)
    assert isinstance(ea.PCA(4).fit_transform(csr_matrix(cupy.asarray(X))), cupy.ndarray)
    assert_on_host(fit, X)


@pytest.mark.parametrize("indices", [[0, 2, 1, 0, 1, 2], [2, 0, 1, 0, 1, 2], [0, 2, 1, 0, 2, 2]])
def test_compressed_tensors_in_order_out_of_order_and_with_repeats(device, indices):
    parts = np.array([0, 2, 2, 3, 6]), np.array(indices), np.array([3.0, 1, 4, 1, 5, 9])
    data = torch.sparse_csr_tensor(*(tensor(part, device) for part in parts), (4, 3), check_invariants=False)
    assert_on_host(ea.pca(data, 2, device=device), sparse.csr_array(parts[::-1], (4, 3)).toarray())


def test_a_compressed_tensor_with_an_index_out_of_range_is_refused(device):
    parts = (tensor(np.array(part), device) for part in ([0, 1, 2, 3], [0, 1, 7], [3.0, 1, 4]))
    with pytest.raises(InputError, match="not valid"):
        ea.pca(torch.sparse_csr_tensor(*parts, (3, 2), check_invariants=False), device=device)


@pytest.mark.parametrize("lines", [np.s_[:], np.s_[3:20], np.s_[::7], np.s_[2:3], np.s_[5:30:4]])
def test_any_lines_of_a_sparse_tensor_expand(device, lines):
    X = HARD_INPUTS["log counts"](40, 4)
    block = as_matrix(tensor(X, device).to_sparse_csr(), device=device).native_block(slice(0, 40))
    assert np.array_equal(block.values(lines), X[lines])


@pytest.mark.parametrize("solver", ["auto", "krylov"])
@pytest.mark.parametrize("wide", [False, True])
def test_long_sums_of_two_values(device, solver, wide):
    X = two_valued(200_000, 3, 0.1, 0.3)
    X = X.T if wide else X
    assert_on_host(ea.pca(tensor(X, device), 1, solver=solver, device=device), X)
