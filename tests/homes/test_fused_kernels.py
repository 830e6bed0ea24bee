"""The Triton kernels: on a GPU where there is one, else in Triton's interpreter."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import eigenaxis as ea
from eigenaxis.matrices.devices import to_host
from tests.contract import HARD_INPUTS, assert_contract, decaying

torch = pytest.importorskip("torch")
pytest.importorskip("triton")

from eigenaxis.matrices.gpu import fused  # noqa: E402
from eigenaxis.matrices.gpu.fused import FusedTile  # noqa: E402

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
HOME, DEVICE = ("cpu", "torch:cpu") if INTERPRETED else ("cuda", "cuda")
EPS32 = np.finfo(np.float32).eps
FLOAT32_INPUTS = [kind for kind in HARD_INPUTS if HARD_INPUTS[kind](30, 30).dtype == np.float32]

pytestmark = pytest.mark.skipif(not (INTERPRETED or torch.cuda.is_available()), reason="there is no CUDA GPU")


@pytest.fixture
def launches(monkeypatch):
    """Sends slabs of any size through the kernels, and lists those that ran."""
    names, launch = [], FusedTile._launch

    def listed(self, kernel, *arguments, **options):
        names.append(kernel)
        launch(self, kernel, *arguments, **options)

    monkeypatch.setattr(FusedTile, "_launch", listed)
    monkeypatch.setattr("eigenaxis.matrices.gpu.block.worth_fusing", lambda device, values: True)
    return names


def on_card(array):
    return torch.tensor(array, dtype=torch.float32, device=HOME)


@pytest.mark.parametrize("by_rows", [True, False])
@pytest.mark.parametrize("order", "CF")
def test_each_kernel_matches_its_formula(by_rows, order, monkeypatch):
    monkeypatch.setattr(fused, "SPAN", 128)
    rng, shape = np.random.default_rng(0), (300, 70) if by_rows else (70, 300)
    X = (288 + rng.standard_normal(shape)).astype(np.float32)
    shift, rest, scale = (rng.uniform(low, low + 1, shape[1]).astype(np.float32) for low in (287.5, 0, 1))
    roots = rng.random(shape[0]).astype(np.float32)
    A = (X.astype(float) - shift - rest) * scale * roots[:, None]
    stored = on_card(X) if order == "C" else on_card(X.T.copy()).T
    B, lines = (A, stored) if by_rows else (A.T, stored.T)
    tile = FusedTile(lines, by_rows, torch.float32, *map(on_card, (shift, rest, scale, roots)))
    right, left = (rng.standard_normal(size).astype(np.float32) for size in [(70, 67), (300, 3)])

    def check(found, exact, roundings=16):
        assert np.abs(to_host(found) - exact).max() < roundings * EPS32 * np.abs(exact).max()

    check(tile.times(on_card(right)), B @ right)
    check(tile.transpose_times(on_card(left)), B.T @ left)
    for axis in (0, 1):
        check(torch.stack(tile.moments(axis)), np.stack([B.sum(axis), (B * B).sum(axis)]))
    for gram, sums in (tile.gram(), tile.split_gram()):
        check(gram, B.T @ B, 16 if INTERPRETED else 64)  # Tensor cores truncate each of the 300 terms.
        check(sums, B.sum(0))
        assert torch.equal(gram, gram.T)


@pytest.mark.parametrize("kind", FLOAT32_INPUTS)
def test_hard_inputs(kind, launches):
    cases = [((260, 30), "covariance"), ((30, 260), "gram"), ((170, 140), "covariance"), ((150, 40), "krylov")]
    for shape, solver in cases:
        X = HARD_INPUTS[kind](*shape)
        fit = ea.pca(on_card(X), 5, solver=solver, device=DEVICE)
        fit.score_array = to_host(fit.score_array)
        assert_contract(fit, X)
    assert {"moments", "narrow_gram", "halves"} <= set(launches)


@pytest.mark.parametrize(("shape", "solver"), [((200, 20), "covariance"), ((20, 200), "gram"), ((250, 230), "krylov")])
def test_weights_and_scaling_of_streamed_float16(shape, solver, launches):
    X, rng = (5 + decaying(*shape)).astype(np.float16), np.random.default_rng(1)
    X[:, 4] = 7
    options = {"scale": True, "row_weights": rng.integers(0, 4, shape[0]), "column_weights": rng.random(shape[1])}
    assert_contract(ea.pca(X, 2, solver=solver, device=DEVICE, **options), X, **options)
    assert "times" in launches


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_values_that_are_not_finite_are_found(value, name, launches):
    X = decaying(50, 6, dtype=np.float32)
    X[7, 3] = value
    with pytest.raises(ea.InputError, match=f"{name} at row 7, column 3"):
        ea.pca(on_card(X), device=DEVICE)


@pytest.mark.parametrize(("capability", "shared_bytes"), [(86, 99 * 1024), (90, 227 * 1024)])
def test_kernels_compile_within_the_shared_memory_of_a_card(capability, shared_bytes):
    script, environment = Path(__file__).with_name("compile_kernels.py"), os.environ | {"TRITON_INTERPRET": "0"}
    printed = subprocess.check_output([sys.executable, script, str(capability)], env=environment)
    needed = [int(word) for word in printed.split()]
    assert len(needed) == 5
    assert max(needed) <= shared_bytes
