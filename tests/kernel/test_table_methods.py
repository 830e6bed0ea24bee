import contextlib
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse
from sklearn.datasets import make_circles
from sklearn.decomposition import KernelPCA

import eigenaxis as ea
from benchmarks.mixtures import amari, mixture

MODELS = Path(__file__).parents[1] / "models"


def rings(n=300):
    X, ring = make_circles(n, factor=0.3, noise=0.05, random_state=0)
    return pd.DataFrame({"x": 10 * X[:, 0] + 500, "y": X[:, 1], "ring": np.where(ring, "inner", "outer")})


def channels(n=2000):
    X, mixing = mixture(["laplace", "uniform", "sine"], n, 3)
    return pd.DataFrame(X, columns=["left", "centre", "right"]), mixing


def numbers(path):
    return pd.read_csv(path, index_col=0)


def standardised(frame):
    return ((frame - frame.mean()) / frame.std()).to_numpy()


def test_kernel_command_separates_rings_and_projects(cli, tmp_path):
    frame = rings()
    frame.to_csv(tmp_path / "rings.csv", index=False)
    assert "Kernel PCA of 300 rows" in cli(
        "table", tmp_path / "rings.csv", "--method", "kernel", "-o", tmp_path / "fit"
    )
    scores, summary = numbers(tmp_path / "fit/scores.csv"), json.loads((tmp_path / "fit/summary.json").read_text())
    inner, outer = (scores["PC1"].to_numpy()[frame.ring == name] for name in ("inner", "outer"))
    assert inner.min() > outer.max() or outer.min() > inner.max()
    oracle = KernelPCA(10, kernel="rbf", gamma=summary["kernel"]["gamma"]).fit(standardised(frame[["x", "y"]]))
    np.testing.assert_allclose(summary["variance"], oracle.eigenvalues_ / 299, rtol=1e-9)
    correlations = np.corrcoef(frame[["x", "y"]].T, scores.T)[:2, 2:]
    np.testing.assert_allclose(numbers(tmp_path / "fit/loadings.csv"), correlations, atol=1e-9)
    assert "feature space" in (tmp_path / "fit/report.html").read_text("utf-8")

    frame[["ring", "y", "x"]][:20].to_csv(tmp_path / "new.csv", index=False, sep=";")
    cli("project", tmp_path / "fit/model.npz", tmp_path / "new.csv", "--separator", ";", "-o", tmp_path / "new")
    np.testing.assert_allclose(numbers(tmp_path / "new/scores.csv"), scores[:20], atol=1e-6)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kernel", ["rbf", "poly", "laplacian", "cosine", "sigmoid", "linear"])
@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("stored", ["dense", "sparse"])
def test_each_kernel_saves_and_loads(kernel, scale, stored, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.exponential(size=(80, 12)) * (rng.random((80, 12)) < np.geomspace(0.9, 0.08, 12))
    source = X
    if stored == "sparse":
        io.mmwrite(source := tmp_path / "counts.mtx", sparse.coo_array(X))
    fit = ea.table.pca(source, 3, method="kernel", kernel=kernel, gamma=0.05, scale=scale)
    expected = ea.KernelPCA(3, kernel=kernel, gamma=0.05).fit_transform(standardised(pd.DataFrame(X)) if scale else X)
    np.testing.assert_allclose(fit.scores, expected, atol=1e-9)
    fit.save(tmp_path / "model.npz", scores=False)
    np.testing.assert_allclose(ea.load(tmp_path / "model.npz").transform(source), expected, atol=1e-9)


def test_low_rank_and_indefinite_kernels_are_said(cli, tmp_path):
    rings().to_csv(path := tmp_path / "rings.csv", index=False)
    run = ("table", path, "--method", "kernel", "--no-report", "-o", tmp_path / "fit")
    assert "40 landmarks, which miss" in cli(*run, "--rank", 40)
    assert "not positive definite" in cli(*run, "--kernel", "sigmoid", "--gamma", 2)
    assert "so narrow" in cli(*run, "--gamma", 1e9)


def test_ica_command_unmixes_cleans_and_projects(cli, tmp_path):
    frame, mixing = channels()
    frame.to_csv(path := tmp_path / "mixed.csv", index=False)
    assert "converged" in cli("table", path, "--method", "ica", "--remove", "IC1,3", "-o", tmp_path / "fit")
    sources, found = numbers(tmp_path / "fit/scores.csv"), numbers(tmp_path / "fit/mixing.csv").to_numpy()
    assert list(sources.columns) == ["IC1", "IC2", "IC3"]
    assert amari(np.linalg.inv(found), mixing) < 0.03
    np.testing.assert_allclose(sources.var(), 1)
    np.testing.assert_allclose(sources.to_numpy() @ found.T, frame - frame.mean(), atol=1e-9)
    np.testing.assert_allclose(numbers(tmp_path / "fit/loadings.csv"), found / frame.std().to_numpy()[:, None])
    kept = np.outer(sources["IC2"], found[:, 1]) + frame.mean().to_numpy()
    np.testing.assert_allclose(numbers(tmp_path / "fit/cleaned.csv"), kept, atol=1e-9)
    assert "Fisher information" in (tmp_path / "fit/report.html").read_text("utf-8")

    cli("project", tmp_path / "fit/model.npz", path, "-k", 2, "-o", tmp_path / "new")
    np.testing.assert_allclose(numbers(tmp_path / "new/scores.csv"), sources[["IC1", "IC2"]], atol=1e-9)
    loaded = ea.load(tmp_path / "fit/model.npz")
    np.testing.assert_allclose(loaded.remove(frame, [1, 3]), kept, atol=1e-9)
    np.testing.assert_allclose(loaded.inverse_transform(sources), frame, atol=1e-9)


def test_ica_doubts_reach_the_user(cli, tmp_path):
    np.save(path := tmp_path / "noise.npy", np.random.default_rng(0).standard_normal((500, 4)))
    printed = cli("table", path, "--method", "ica", "--algorithm", "parallel", "--max-iter", 2, "-o", tmp_path / "fit")
    for text in (printed, *((tmp_path / "fit" / name).read_text("utf-8") for name in ("summary.json", "report.html"))):
        assert "did not converge" in text and "too close to Gaussian" in text


@pytest.mark.parametrize("method", ["kernel", "ica"])
def test_gaps(method):
    frame, _ = channels(400)
    frame["echo"] = frame.left + frame.right + 0.01 * np.random.default_rng(0).laplace(size=400)
    holed = frame.copy()
    holed.iloc[::40, 0] = np.nan
    fit = ea.table.pca(holed, 3, method=method)
    np.testing.assert_allclose(fit.transform(holed), fit.scores, atol=1e-6)
    whole = ea.table.pca(frame, 3, method=method)
    projection = whole.project(holed)
    np.testing.assert_allclose(projection.scores, whole.scores, atol=0.1)
    assert [change.count for change in projection.changes] == [10]


@pytest.mark.parametrize("method", ["kernel", "ica"])
def test_what_holds_only_for_pca_is_refused(method):
    with pytest.raises(ea.InputError, match="method='pca'"):
        ea.table.pca(channels(300)[0], method=method).diagnose()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--gamma 2", "belongs to --method kernel"),
        ("--method kernel --remove 1", "belongs to --method ica"),
        ("--method kernel --kernel gauss", "Choose from rbf"),
        ("--method kernel --kernel precomputed", "named kernel"),
        ("--method kernel --gamma -1", "positive number"),
        ("--method kernel --gamma nan", "positive number"),
        ("--method kernel --gamma 0", "all rows alike"),
        ("--method kernel -k auto", "number of components"),
        ("--method kernel -k 9000", "Ask for fewer"),
        ("--method kernel --no-center", "takes no --no-center"),
        ("--method kernel --kernel poly --degree 1e9", "NaN or infinite"),
        ("--method ica --algorithm jade", "Choose from"),
        ("--method ica --remove 4", "from 1 to 2"),
        ("--method ica --remove x", "from 1 to 2"),
    ],
)
def test_refusals(cli, tmp_path, options, message):
    rings(60).to_csv(path := tmp_path / "rings.csv", index=False)
    assert message in cli("table", path, *options.split(), "-o", tmp_path / "fit", status=2)


def saved_rows():
    """The table behind the kept model files. It is a formula, so that no library's generator can change it."""
    t = np.arange(120)
    wave, saw = np.sin(0.37 * t), (0.093 * t) % 1
    return pd.DataFrame({"a": 2 * wave + saw + 10, "b": wave - 3 * saw}), np.column_stack([wave, saw])


def test_kept_kernel_model_opens():
    frame, _ = saved_rows()
    expected = KernelPCA(3, kernel="rbf", gamma=0.5).fit_transform(standardised(frame))
    np.testing.assert_allclose(ea.load(MODELS / "table.kernel.npz").project(frame).scores, expected, atol=1e-8)


def test_kept_ica_model_opens():
    frame, sources = saved_rows()
    found = ea.load(MODELS / "table.ica.npz").project(frame).scores
    np.testing.assert_allclose(np.abs(found), np.abs(standardised(pd.DataFrame(sources))), atol=0.06)


@pytest.mark.parametrize("kind", ["table.kernel", "table.ica"])
def test_model_with_any_array_cut_short_is_refused_or_harmless(kind, tmp_path):
    frame, _ = saved_rows()
    expected = ea.load(MODELS / f"{kind}.npz").project(frame).scores
    arrays = dict(np.load(MODELS / f"{kind}.npz"))
    for name in [name for name in arrays if not name.startswith("model.")]:
        np.savez(tmp_path / "cut.npz", **arrays | {name: arrays[name][..., :-1]})
        with contextlib.suppress(ea.InputError):
            np.testing.assert_array_equal(ea.load(tmp_path / "cut.npz").project(frame).scores, expected, name)
