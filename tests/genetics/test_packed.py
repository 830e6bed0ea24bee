"""The packed kernels against plain NumPy."""

import pickle

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import eigenaxis as ea
from eigenaxis.matrices.affine import Affine
from eigenaxis.matrices.packed import PackedBlock, PackedMatrix
from eigenaxis.matrices.packed_calls import Calls
from eigenaxis.matrices.packed_codes import Packed, pack
from tests.contract import assert_contract
from tests.genetics.files import assert_exact, populations


def random_calls(samples, variants):
    rng = np.random.default_rng(samples * variants)
    codes = rng.integers(0, 4, (variants + 3, samples), np.uint8)
    data, rows = pack(codes), rng.permutation(variants + 3)[:variants]
    data[:, -1] |= rng.integers(0, 256, len(data), np.uint8) & (255 << 2 * ((samples - 1) % 4 + 1) & 255)  # Padding.
    return rng, codes[rows], Packed.of(data, samples, rows)


@given(st.integers(1, 700), st.integers(1, 200), st.integers(1, 35), st.sampled_from(["float32", "float64"]))
@example(8300, 70, 16, "float32")
@example(37, 4200, 16, "float32")
def test_products_match_the_dense_matrix(samples, variants, count, precision):
    rng, codes, packed = random_calls(samples, variants)
    fill, shift, scale = rng.uniform(0, 2, (3, variants)).astype(np.float32).astype(float)
    dense = np.choose(codes, [2, fill[:, None], 1, 0])
    block, affine = PackedBlock(packed, fill), Affine(np.dtype(precision), shift=shift, scale=scale)
    B = (dense - shift[:, None]) * scale[:, None]
    right, left = rng.standard_normal((samples, count)), rng.standard_normal((variants, count))
    tolerance = 1000 * np.finfo(precision).eps
    for found, exact in [
        (block.values(slice(None, None, 2)), dense[::2]),
        (block.times(affine, right), B @ right),
        (block.transpose_times(affine, left), B.T @ left),
        (block.normal(affine, right), B.T @ (B @ right)),
        (np.vstack([tile.copy() for _, tile in block.tiles(affine)]), B),
    ]:
        np.testing.assert_allclose(found, exact, atol=tolerance * max(1, np.abs(exact).max()))


@given(st.integers(1, 300), st.integers(1, 600))
def test_counts_and_rearrangements(samples, variants):
    rng, codes, packed = random_calls(samples, variants)
    marks = rng.random(samples) < 0.7
    marks[0] = True
    for code in range(4):
        assert np.array_equal(packed.counts(marks)[:, code], (codes[:, marks] == code).sum(axis=1))
        assert np.array_equal(packed.sample_counts(code), (codes == code).sum(axis=0))
    assert np.array_equal(Packed.of(packed.of_samples(marks), marks.sum()).codes(), codes[:, marks])
    assert np.array_equal(Packed.of(packed.transposed(), variants).codes(), codes.T)
    assert np.array_equal(pickle.loads(pickle.dumps(packed)).codes(), codes)


def test_calls_beyond_the_budget_go_to_a_file():
    _, codes, packed = random_calls(500, 3000)
    calls = Calls.collected(np.array_split(packed.gathered(), 20), 500, 100_000)
    assert calls.streamed
    assert np.array_equal(calls[::-3].read().codes(), codes[::-3])
    assert np.array_equal(calls.transposed().read().codes(), codes.T)


@pytest.mark.parametrize("solver", ["covariance", "gram", "svd", "krylov", "randomized"])
def test_every_solver_meets_the_contract(solver):
    rng, codes, packed = random_calls(260, 300)
    weights = rng.uniform(0.5, 2, 260) if solver in ("gram", "krylov") else None
    matrix = PackedMatrix(Calls.collected([packed.gathered()], 260, None), np.full(300, 0.75))
    fit = ea.pca(matrix, 3, solver=solver, row_weights=weights)
    assert_contract(fit, np.choose(codes.T, [2, 0.75, 1, 0]).astype(np.float32), row_weights=weights)


def test_a_rare_reference_allele_loses_no_digits(tmp_path):
    data = populations(3000, 400, missing=0.001)
    data.dosages[:, ::2] = 2
    data.dosages[np.arange(200), np.arange(0, 400, 2)] = 1
    assert_exact(ea.genetics.pca(data.bed(tmp_path / "a"), 4, qc=False, solver="krylov"), data.dosages)


@pytest.mark.parametrize("home", ["memory", "threads", "device", "scheduler"])
def test_every_home_gives_the_same_fit(tmp_path, home):
    data = populations(401, 6000)
    path, options = data.bed(tmp_path / "a"), {"qc": False, "solver": "krylov"}
    if home == "scheduler":
        distributed = pytest.importorskip("distributed")
        with distributed.Client(processes=False, n_workers=1, dashboard_address="127.0.0.1:0") as client:
            fit = ea.genetics.pca(path, 2, scheduler=client, **options)
    elif home == "device":
        pytest.importorskip("torch")
        fit = ea.genetics.pca(path, 2, device="torch:cpu", **options)
    else:
        with ea.threads(3):
            fit = ea.genetics.pca(path, 2, memory="2MB" if home == "memory" else None, **options)
        assert fit.matrix.calls.streamed == (home == "memory")
    assert_exact(fit, data.dosages)


@pytest.mark.parametrize(("samples", "variants"), [(12, 400_000), (400_000, 64)])
def test_long_sums_over_two_clones_do_not_drift(samples, variants):
    codes = np.array([[0, 2, 3, 2], [2, 3, 0, 0]], np.uint8)[np.arange(samples) % 3 // 2].T
    dense, block = np.choose(codes, [2, 0, 1, 0]), Packed.of(np.tile(pack(codes), (variants // 4, 1)), samples)
    B, thin = dense - dense.mean(axis=1)[:, None], np.where(np.arange(samples) % 3 // 2, 0.7, -0.35)[:, None]
    affine = Affine(np.dtype("float32"), shift=np.tile(dense.mean(axis=1), variants // 4))
    found = PackedBlock(block, affine.shift).normal(affine, thin)
    np.testing.assert_allclose(found, variants // 4 * B.T @ (B @ thin), rtol=3e-5)
