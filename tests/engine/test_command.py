"""What every command guarantees about its files and its errors."""

import errno
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import eigenaxis as ea
from tests.contract import decaying


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(decaying(30, 4), columns=list("abcd"), index=pd.Index([f"s{i}" for i in range(30)], name="id"))
    frame.to_csv("t.csv")
    return frame


def contents(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def test_demo_writes_every_file(cli, tmp_path):
    cli("demo", "-o", tmp_path)
    assert {"summary.json", "scores.csv", "loadings.csv", "model.npz", "report.html"} <= set(contents(tmp_path))
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["n_rows"], summary["n_columns"]) == (178, 13)
    assert summary["variance_ratio"][0] == pytest.approx(0.36198848)


def test_projecting_the_fitted_file_gives_its_scores(cli, table):
    cli("table", "t.csv", "-o", "fit", "--no-report")
    cli("project", "fit/model.npz", "t.csv", "-o", "new", "-k", "2")
    fitted, projected = (pd.read_csv(f"{folder}/scores.csv", index_col=0) for folder in ("fit", "new"))
    pd.testing.assert_frame_equal(projected, fitted[["PC1", "PC2"]], atol=1e-12)
    assert b"s17" not in Path("fit/model.npz").read_bytes()


def test_a_model_saved_by_the_library_projects_a_file(cli, table):
    fit = ea.pca(table, 2)
    fit.save("m.npz")
    cli("project", "m.npz", "t.csv", "-o", "new", "--no-report")
    np.testing.assert_allclose(pd.read_csv("new/scores.csv", index_col=0), fit.scores, atol=1e-12)


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_run_leaves_the_earlier_result(cli, table, monkeypatch, failure):
    cli("table", "t.csv", "-o", "fit", "--no-report")
    before = contents("fit")

    def fail(*arguments, **options):
        raise failure

    monkeypatch.setattr(np, "savez", fail)
    cli("table", "t.csv", "-o", "fit", "-k", "1", status=2 if isinstance(failure, OSError) else 130)
    assert contents("fit") == before


def test_an_earlier_runs_files_do_not_linger_but_the_users_do(cli, table):
    cli("table", "t.csv", "-o", "fit", "--no-report")
    Path("fit/notes.txt").write_text("mine")
    cli("table", "t.csv", "-o", "fit", "--no-report", "--parquet")
    assert {"notes.txt", "scores.parquet"} <= set(contents("fit"))
    assert "scores.csv" not in contents("fit")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("table absent.csv", "absent.csv"),
        ("table t.csv -k 9", "at most 4"),
        ("table t.csv -k many", "-k is 'many'"),
        ("table t.csv --memory lots", "2GB"),
        ("table t.csv -o t.csv", "not a folder"),
        ("table fit/scores.csv -o fit", "is an input"),
        ("project fit/model.npz t.csv -o fit", "another folder"),
        ("project fit/model.npz t.csv -k 9", "has 4 components"),
        ("project fit/model.npz t.csv --layer counts", "takes no --layer"),
        ("project t.csv t.csv", "not an eigenaxis model"),
    ],
)
def test_bad_input_ends_with_status_2_and_changes_nothing(cli, table, arguments, message):
    cli("table", "t.csv", "-o", "fit", "--no-report")
    before = contents("fit")
    assert message in cli(*arguments.split(), status=2)
    assert contents("fit") == before


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "eigenaxis", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(field in done.stdout for field in ea.FIELDS)
    assert "numpy" not in done.stderr
