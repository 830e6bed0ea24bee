import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import eigenaxis as ea
from tests.contract import decaying


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.npz"
    frame = pd.DataFrame(decaying(12, 4), columns=["a", "é", 3, "$array"], index=[f"row {i}" for i in range(12)])
    fit = ea.pca(frame, 2, scale=True, column_weights=[1, 2, 3, 4])
    fit.save(path)
    return frame, fit, path


def rewritten(path, target, header=None, **members):
    arrays = dict(np.load(path)) | members
    text = json.dumps(json.loads(arrays["header"].tobytes()) | (header or {}))
    np.savez(target, **arrays | {"header": np.frombuffer(text.encode(), np.uint8)})
    return target


def test_a_model_comes_back_whole(saved):
    frame, fit, path = saved
    loaded = ea.load(path)
    assert repr(loaded) == repr(fit)
    pd.testing.assert_frame_equal(loaded.scores, fit.scores)
    pd.testing.assert_frame_equal(loaded.loadings, fit.loadings)
    pd.testing.assert_frame_equal(loaded.transform(frame), fit.transform(frame), check_exact=True)
    assert (loaded.settings, loaded.reconstruction_error()) == (fit.settings, fit.reconstruction_error())


def test_without_scores_nothing_about_single_rows_is_saved(saved, tmp_path):
    saved[1].save(tmp_path / "bare.npz", scores=False)
    assert b"row 1" not in (tmp_path / "bare.npz").read_bytes()
    with pytest.raises(ea.InputError, match="without its scores"):
        _ = ea.load(tmp_path / "bare.npz").scores


@pytest.mark.parametrize(
    ("header", "members", "message"),
    [
        ({"format_version": 2}, {}, "Upgrade"),
        ({"field": "os.system"}, {}, "unknown kind"),
        ({"parts": {"surprise": 1}}, {}, "damaged"),
        ({}, {"model.mean": np.zeros(3)}, "damaged"),
        ({}, {"model.axes": np.full((4, 2), "x")}, "damaged"),
        ({}, {"model.axes": np.full((4, 2), np.nan)}, "damaged"),
        ({}, {"model.mean": np.array([print] * 4, object)}, "damaged"),
    ],
)
def test_altered_models_are_refused(saved, tmp_path, header, members, message):
    with pytest.raises(ea.InputError, match=message):
        ea.load(rewritten(saved[2], tmp_path / "altered.npz", header, **members))


def test_a_small_file_cannot_ask_for_much_memory(tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.npy", bytes(10**7))
    with pytest.raises(ea.InputError, match="larger than the file"):
        ea.load(tmp_path / "bomb.npz")


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_damage_is_refused_or_harmless(saved, place, cut):
    frame, fit, path = saved
    content = bytearray(path.read_bytes())
    position = int(place * len(content))
    content[position] ^= 0x55
    path.with_name("damaged.npz").write_bytes(content[:position] if cut else content)
    try:
        loaded = ea.load(path.with_name("damaged.npz"))
    except ea.InputError as error:
        assert "damaged.npz" in str(error)
    else:
        pd.testing.assert_frame_equal(loaded.transform(frame), fit.transform(frame), check_exact=True)


def test_a_model_of_format_version_1_opens():
    X = np.cos(np.arange(60.0).reshape(12, 5) ** 2) + np.arange(5)
    left, sigma, _ = np.linalg.svd((X - X.mean(axis=0)) / X.std(axis=0, ddof=1), full_matrices=False)
    fit = ea.load(Path(__file__).parents[1] / "models" / "pca.npz")
    np.testing.assert_allclose(fit.variance, sigma[:3] ** 2 / 11)
    np.testing.assert_allclose(np.abs(fit.transform(X)), np.abs(left * sigma)[:, :3], atol=1e-12)
    np.testing.assert_allclose(fit.transform(X), fit.scores, atol=1e-12)
