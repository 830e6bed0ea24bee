"""Which columns are analysed, the options, the files written, and projection."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import eigenaxis as ea
from tests.table.samples import CITIES, NAMES, PEOPLE, VALUES, assert_is_pca_of, changed, rows, standardised, text

N = len(VALUES)
COLUMNS = dict(zip(NAMES, VALUES.T, strict=True))


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("n", np.arange(N) + 101, "identifier"),
        ("patient_id", np.arange(N) // 2 * 7, "identifier"),
        ("SampleID", np.arange(N)[::-1] * 3, "identifier"),
        ("plot", [f"{7 * row:04}" for row in range(N)], "identifier"),
        ("Year", 2000 + np.arange(N) % 3, "date"),
        ("taken", [f"{1 + row}.01.2024" for row in range(N)], "date"),
        ("site", [7.5] * N, "constant"),
        ("spare", [None] * N, "empty"),
    ],
)
def test_columns_that_are_no_measurements(saved, name, values, reason):
    fit = ea.table.pca(saved(pl.DataFrame({name: values, **COLUMNS}).write_csv()))
    assert_is_pca_of(fit, VALUES)
    assert fit.summary()["columns"]["not_used"] == {name: reason}
    assert f"1 column: {reason} ({name})" in repr(fit)


@pytest.mark.parametrize("name", ["lipid", "acid", "UV index", "number of rooms", "years", "valid"])
def test_measurements_with_misleading_names(name):
    counts = np.random.default_rng(0).permutation(N) * 2
    assert_is_pca_of(ea.table.pca({name: counts, **COLUMNS}), np.column_stack([counts, VALUES]))


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({"columns": ["delta", "Größe"]}, [0, 2]),
        ({"columns": "income:share"}, [1, 2, 3]),
        ({"columns": "2-3,SHARE"}, [0, 1, 3]),
        ({"exclude": "*e"}, [2]),
        ({"exclude": "delta", "color": "income"}, [0, 1, 3]),
        ({"supplementary": "share"}, [0, 1, 2]),
    ],
)
def test_choosing_columns(saved, options, kept):
    assert_is_pca_of(ea.table.pca(saved(text()), **options), VALUES[:, kept])


def test_a_code_that_colours_is_not_analysed():
    fit = ea.table.pca({**COLUMNS, "city": CITIES, "class": np.arange(N) % 2}, color="class")
    assert_is_pca_of(fit, VALUES)
    assert list(fit.color_variables()) == ["class", "city"]


def test_an_unknown_name_gets_a_suggestion(saved):
    with pytest.raises(ea.InputError, match=r"no column 'incom', which --exclude names. Did you mean 'income'"):
        ea.table.pca(saved(text()), exclude="incom")


def test_gaps_are_imputed_and_counted(saved):
    fit = ea.table.pca(saved(text(changed(4, 2, "NA"))))
    assert [(change.action, change.count) for change in fit.changes if change.what == "values"] == [("imputed", 1)]
    assert abs(fit.completed[3, 1] - VALUES[3, 1]) < abs(VALUES[:, 1].mean() - VALUES[3, 1])


def test_supplementary_elements(cli, saved, tmp_path):
    out = tmp_path / "out"
    cli("table", saved(text()), "-o", out, "--supplementary", "share,city", "--supplementary-rows", "Zoë 23")
    scores = pl.read_csv(out / "scores.csv")["PC1"].to_numpy()
    fitted = VALUES[:-1, :3]
    axis = np.linalg.svd(standardised(fitted))[2][0]
    assert abs(scores[-1]) == pytest.approx(abs((VALUES[-1, :3] - fitted.mean(0)) / fitted.std(0, ddof=1) @ axis))
    correlation = np.corrcoef(scores[:-1], VALUES[:-1, 3])[0, 1]
    assert pl.read_csv(out / "supplementary_columns.csv").row(0)[:2] == ("share", pytest.approx(correlation))
    means = dict(pl.read_csv(out / "supplementary_categories.csv")[:, :2].rows())
    assert means["city: Köln"] == pytest.approx(scores[::3].mean())


def test_rotation_carries_over_to_projection(cli, saved, tmp_path):
    path = saved(text())
    cli("table", path, "-k", 2, "--rotate", "varimax", "-o", tmp_path / "fit", "--no-report")
    cli("project", tmp_path / "fit/model.npz", path, "-o", tmp_path / "new", "--no-report")
    scores, again = (pl.read_csv(tmp_path / run / "rotated_scores.csv")[:, 1:].to_numpy() for run in ("fit", "new"))
    loadings = pl.read_csv(tmp_path / "fit/rotated_loadings.csv")[:, 1:].to_numpy()
    np.testing.assert_allclose(np.corrcoef(VALUES.T, scores.T)[:4, 4:], loadings, atol=1e-9)
    np.testing.assert_allclose(again, scores, atol=1e-9)


def test_project_matches_columns_by_name(cli, saved, tmp_path):
    cli("table", saved(text()), "-o", tmp_path / "fit", "--no-report")
    model, expected = tmp_path / "fit/model.npz", pl.read_csv(tmp_path / "fit/scores.csv")
    assert "Zo" not in json.dumps(np.load(model)["header"].tobytes().decode())
    shuffled = [[cell.upper() for cell in rows()[0][::-1]], rows()[3][::-1]]
    for table, wanted in ((shuffled, [2]), (rows()[1:], range(N)), ([row[1:5] for row in rows()[1:]], range(N))):
        cli("project", model, saved(text(table, ";"), "new.csv"), "-o", tmp_path / "new", "--no-report")
        found = pl.read_csv(tmp_path / "new/scores.csv")
        np.testing.assert_allclose(found[:, 1:], expected[list(wanted), 1:], atol=1e-9)
    lacking = saved(text([row[:2] + row[4:] for row in rows()]), "new.csv")
    assert "new.csv lacks these fitted columns: 'income', 'delta'" in cli("project", model, lacking, status=2)


def test_project_stacks_tables_and_counts_gaps(saved):
    fit = ea.table.pca(saved(text()), 2)
    projection = fit.project(saved(text(rows()[:4]), "a.csv"), saved(text(changed(1, 1, "")), "b.csv"))
    np.testing.assert_allclose(projection.scores[[0, 1, 2, 4]], fit.scores[[0, 1, 2, 1]], atol=1e-9)
    assert list(projection.row_labels) == PEOPLE[:3] + PEOPLE
    assert [(change.action, change.count) for change in projection.changes] == [("imputed", 1)]


def test_a_plain_model_projects_a_table(cli, saved, tmp_path):
    fit = ea.pca(VALUES, 2)
    fit.save(tmp_path / "plain.npz")
    cli("project", tmp_path / "plain.npz", saved(text()), "-o", tmp_path / "new", "--no-report")
    np.testing.assert_allclose(pl.read_csv(tmp_path / "new/scores.csv")[:, 1:], fit.scores, atol=1e-8)


def test_names_stay_text_in_a_spreadsheet(saved, tmp_path):
    table = changed(1, 0, "=1+1")
    table[0][1] = "@SUM(A1)"
    ea.table.pca(saved(text(table)), rotate="promax").write(tmp_path / "out", report=False)
    for name, first in [("scores", "'=1+1"), ("loadings", "'@SUM(A1)"), ("rotated_loadings", "'@SUM(A1)")]:
        assert pl.read_csv(tmp_path / f"out/{name}.csv")[0, 0] == first


def test_a_device_gives_the_same_result(saved):
    pytest.importorskip("torch")
    assert_is_pca_of(ea.table.pca(saved(text()), device="torch:cpu"), VALUES)


def test_the_kept_model_file_projects(saved):
    fit = ea.load(Path(__file__).parents[1] / "models/table.npz")
    fit.score_array = fit.project(saved(text())).scores
    assert_is_pca_of(fit, VALUES)
    assert fit.unused_columns == {"person": "text", "city": "text"}
