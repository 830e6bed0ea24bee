"""Association, geography, the tables that they read, and the files that a run writes."""

import json
from contextlib import suppress

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import procrustes

import eigenaxis as ea
from benchmarks.genotypes import stepping_stone
from eigenaxis.genetics import annotations
from eigenaxis.genetics.panel import Samples
from tests.genetics.files import Genotypes, plink2, populations, standardised

SAMPLES = Samples(np.array(["f", "f", "g"], object), np.array(["1", "2", "c"], object))


@pytest.mark.parametrize("case_control", [False, True])
def test_eigenstrat_removes_the_inflation(tmp_path, case_control):
    rng, data = np.random.default_rng(0), populations(200, 3000, missing=0)
    trait = 1.5 * (data.groups == "pop0") + 0.8 * data.dosages[:, 7] + rng.standard_normal(200)
    trait = (trait > np.median(trait)) * 1.0 if case_control else trait
    trait[:10], data.dosages[::7, 100:] = (
        np.nan,
        np.where(rng.random((29, 2900)) < 0.1, np.nan, data.dosages[::7, 100:]),
    )
    data.dosages[20:80:3, 100] = np.nan
    fit = ea.genetics.pca(data.bed(tmp_path / "a"), 2, qc=False, trait=trait)
    found, design = fit.association, np.column_stack([np.ones(190), fit.scores[10:]])
    both = np.column_stack([data.dosages[10:, :100], trait[10:]])
    residuals = both - design @ np.linalg.lstsq(design, both)[0]
    np.testing.assert_allclose(found.chi2_after[:100], 187 * np.corrcoef(residuals.T)[-1, :-1] ** 2, atol=1e-4)
    called = np.isfinite(data.dosages[:, 100] + trait)
    before = called.sum() * np.corrcoef(data.dosages[called, 100], trait[called])[0, 1] ** 2
    assert found.chi2_before[100] == pytest.approx(before)
    dosages, called = data.dosages[called, 100] - data.dosages[called, 100].mean(), called[10:]
    for axis in np.linalg.svd(design[:, 1:] - design[:, 1:].mean(axis=0), full_matrices=False)[0][called].T:
        dosages -= axis * (axis @ dosages) / (axis @ axis)
    after = (called.sum() - 3) * np.corrcoef(dosages, residuals[called, -1])[0, 1] ** 2
    assert not called.all() and found.chi2_after[100] == pytest.approx(after, rel=1e-4)
    # The median of 3,000 statistics has a standard error of 0.043.
    assert found.lambda_before > 1.8 and abs(found.lambda_after - 1) < 0.13 and found.p_after.argmin() == 7
    assert found.case_control == case_control


def test_a_stepping_stone_grid_is_recovered(tmp_path):
    dosages, places = stepping_stone(8, 3, 10_000)
    fit = ea.genetics.pca(Genotypes.of(dosages.T).bed(tmp_path / "a"), coordinates=places)
    assert fit.geography.similarity == pytest.approx(np.sqrt(1 - procrustes(places, fit.scores[:, :2])[2]), abs=1e-6)
    assert fit.geography.similarity > 0.97 and fit.geography.p_value == 0.001
    assert np.abs(fit.geography.fitted - places).mean() < 0.4


def test_auto_keeps_the_real_components(tmp_path):
    assert ea.genetics.pca(populations(150, 3000, count=4).bed(tmp_path / "a"), "auto").n_components == 3


@pytest.mark.parametrize(
    "text",
    [
        "f 1 1.5\nf 2 -9\ng c 3\n",
        "c\t3\n1\t1.5\nelse\t7",
        "\ufeffStudy of 2024;;\r\n\r\nsample;sex;trait\r\n1;m;1,5\r\n2;f;\r\nc;f;3\r\n",
        '"","IID","height"\n"1","c",3\n"2","1",1.5\n"3","2",NA\n',
        "#FID  IID  PHENO1\n f  1  15e-1 \n f  2  NA\n g  c  3\n",
    ],
)
def test_a_trait_as_people_save_it(tmp_path, text):
    (tmp_path / "t").write_text(text, newline="")
    np.testing.assert_array_equal(annotations.read_trait(tmp_path / "t", None, SAMPLES)[1], [1.5, np.nan, 3])


def test_codes_of_cases_and_controls(tmp_path):
    for text, expected in (("1 1\n2 0\nc 2", [1, np.nan, 2]), ("1 U Case\n2 U Ignore\nc U Control", [1, np.nan, 0])):
        (tmp_path / "t.ind").write_text(text)
        np.testing.assert_array_equal(annotations.read_trait(tmp_path / "t.ind", None, SAMPLES)[1], expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\t1,500\nc\t2,250", "line 1, column 2 is '1,500'"),
        ("1 2\nc 3\n1 4", "lines 1 and 3 give 1 different values"),
        ("1,2\n2,2\nc,1,5", "line 3 has 3 cells"),
        ("x 7\ny 8", "names none of the samples"),
        ("1\n2", "only IDs"),
    ],
)
def test_an_ambiguous_trait_is_refused(tmp_path, text, message):
    (tmp_path / "t").write_text(text)
    with pytest.raises(ea.InputError, match=message):
        annotations.read_trait(tmp_path / "t", None, SAMPLES)


@pytest.mark.parametrize(
    "text",
    [
        "1 2\n3 4\n5.5 6\n",
        "lat,lon\n2,1\n4,3\n6,5.5",
        "wolf,lat,lon,\n1,2,1,\n2,4,3,\nc,6,5.5,",
        "id,place,Latitude,Longitude\nc,Le Puy,6,5.5\n1,a,2,1\n2,b,4,3",
    ],
)
def test_coordinates_with_and_without_ids(tmp_path, text):
    (tmp_path / "t").write_text(text)
    np.testing.assert_array_equal(annotations.read_coordinates(tmp_path / "t", SAMPLES), [[1, 2], [3, 4], [5.5, 6]])


def test_populations_from_a_file_or_a_series(tmp_path):
    (tmp_path / "t").write_bytes("sample\tpop\tregion\nc\tSão Tomé\tAFR\n1\tHan N\tEAS\n".encode("cp1252"))
    assert list(annotations.read_populations(tmp_path / "t", None, SAMPLES)) == ["Han N", "unknown", "São Tomé"]
    assert list(annotations.read_populations(tmp_path / "t", "Region", SAMPLES)) == ["EAS", "unknown", "AFR"]
    assert list(annotations.read_populations(pd.Series({"c": "x", 1: "y"}), None, SAMPLES)) == ["y", "unknown", "x"]


@given(st.text('12cf \t,;"#.-\n', max_size=40))
def test_any_table_gives_values_or_a_message(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("table") / "t"
    path.write_text(text)
    readers = (
        lambda: annotations.read_trait(path, None, SAMPLES)[1],
        lambda: annotations.read_populations(path, None, SAMPLES),
        lambda: annotations.read_coordinates(path, SAMPLES),
        lambda: annotations.read_selection(path, SAMPLES)[0],
    )
    for read in readers:
        with suppress(ea.InputError):
            assert len(read()) == 3


@pytest.mark.parametrize("layout", ["bed", "vcf"])
def test_plink2_agrees_and_reads_our_covariates(tmp_path, cli, layout):
    data, out = populations(90, 1500), tmp_path / "out"
    path = data.bed(tmp_path / "a") if layout == "bed" else data.vcf(tmp_path / "a.vcf")
    source = ["--bfile", tmp_path / "a"] if layout == "bed" else ["--vcf", path]
    cli("genetics", path, "--no-qc", "-k", 2, "-o", out, "--no-report")
    (tmp_path / "trait").write_text("#IID y\n" + "".join(f"s{i} {i % 7}.5\n" for i in range(90)))
    plink2(*source, "--pca", 2, "meanimpute", "--out", tmp_path / "p")
    np.testing.assert_allclose(np.loadtxt(out / "pca.eigenval"), np.loadtxt(tmp_path / "p.eigenval"), rtol=1e-4)
    ours, theirs = (
        pd.read_csv(file, sep="\t").iloc[:, -2:] for file in (out / "pca.eigenvec", tmp_path / "p.eigenvec")
    )
    np.testing.assert_allclose(ours.abs(), theirs.abs(), atol=1e-4)
    pheno = tmp_path / "trait"
    if layout == "bed":
        pheno.write_text("".join(f"s{i} s{i} {i % 7}.5\n" for i in range(90)))
    plink2(*source, "--pheno", pheno, "--glm", "--covar", out / "pca.eigenvec", "--out", tmp_path / "p")
    tests = pd.read_csv(next(tmp_path.glob("p.*.glm.linear")), sep="\t")
    assert set(tests["TEST"]) == {"ADD", "PC1", "PC2"} and tests["OBS_CT"].max() == 90


def test_the_command_writes_everything(tmp_path, cli):
    rng, data, out = np.random.default_rng(0), populations(61, 900), tmp_path / "out"
    data.ids[0], data.dosages[60] = "=1+1", np.nan
    table = pd.DataFrame({"id": data.ids, "pop": data.groups + " <b>$x$", "trait": rng.random(61)})
    table.assign(lon=rng.random(61), lat=rng.random(61)).to_csv(sheet := tmp_path / "s.csv", index=False)
    tables = ["--populations", sheet, "--trait", sheet, "--coordinates", sheet]
    printed = cli(
        "genetics", data.bed(tmp_path / "a"), "-o", out, "--unrelated", "--call-rate", 0, "--no-prune", *tables
    )
    summary, page = json.loads((out / "summary.json").read_text()), (out / "report.html").read_text()
    assert (summary["n_rows"], summary["n_samples"], summary["n_input_variants"]) == (60, 61, 900)
    assert "genomic inflation" in printed and summary["association"]["n_samples"] == 60
    assert all(title in page for title in ("Populations", "along the genome", "Association", "Geography"))
    assert "<b>$x" not in page and "\n'=1+1," in (out / "samples.csv").read_text()
    values = np.linalg.svd(np.nan_to_num(standardised(data.dosages[:60])), compute_uv=False) ** 2
    np.testing.assert_allclose(np.loadtxt(out / "pca.eval"), 59 * values / values.sum(), atol=1e-4)
    head, *rows = (line.split() for line in (out / "pca.evec").read_text().splitlines())
    assert head[0] == "#eigvals:" and len(head) == 11 and {len(row) for row in rows} == {12}
    assert b'"s60"' not in (out / "model.npz").read_bytes() and bytes(tmp_path) not in (out / "model.npz").read_bytes()
    assert ea.load(out / "model.npz").write(tmp_path / "again", report=False)


@pytest.mark.parametrize(
    ("n", "m", "k"), [(2, 30, None), (12, 1, None), (12, 60, 12), (40, 300, "auto"), (40, 300, 0.5)]
)
def test_extreme_shapes_and_counts(tmp_path, n, m, k):
    path = populations(n + 1, m, count=1).bed(tmp_path / "a")
    fit = ea.genetics.pca(path, k, fit_on=np.arange(n + 1) < n, remove_outliers=True)
    np.testing.assert_allclose(fit.transform(path), fit.scores, atol=1e-3)
    assert tmp_path / "out/pca.eigenvec" in fit.write(tmp_path / "out", report=k == "auto")
    assert fit.n_components == 0 or k != "auto"


@pytest.mark.parametrize("form", ["column", "index", "in order", "polars"])
def test_samples_are_described_by_data_frames(tmp_path, form):
    data, (trait, east, north) = populations(30, 300), np.random.default_rng(0).normal(size=(3, 30))
    trait[3] = np.nan
    frame = pd.DataFrame({"lat": north, "IID": data.ids, "lon": east, "trait": trait, "pop": data.groups})
    frame = {
        "column": frame[::-1],
        "index": frame[::-1].set_index("IID"),
        "in order": frame.drop(columns="IID"),
        "polars": pl.from_pandas(frame[::-1]),
    }[form]
    path, first = data.bed(tmp_path / "a"), pd.Series(np.arange(30) < 20, data.ids)[::-1]
    fit = ea.genetics.pca(path, 2, populations=frame, trait=frame, coordinates=frame, fit_on=first)
    plain = ea.genetics.pca(path, 2, trait=trait, fit_on=list(data.ids[:20]))
    assert list(fit.populations) == list(data.groups)
    np.testing.assert_allclose(fit.association.chi2_after, plain.association.chi2_after)
    np.testing.assert_allclose(fit.geography.coordinates, np.column_stack([east, north]))
