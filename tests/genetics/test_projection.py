"""New samples on a saved model."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import eigenaxis as ea
from tests.genetics.files import Genotypes, counted, populations

COMPLEMENT = np.vectorize({"A": "T", "C": "G", "G": "C", "T": "A"}.get, [object])


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A loaded model of 120 samples, their fit, and 60 new samples with their scores."""
    folder, data = tmp_path_factory.mktemp("study"), populations(180, 8000, drift=0.02)
    data.other[::10] = "T"  # A/T
    fit = ea.genetics.pca(data.samples(slice(120)).bed(folder / "reference"), 4)
    fit.save(folder / "model.npz", scores=False)
    model, new = ea.load(folder / "model.npz"), data.samples(slice(120, None))
    return folder, fit, model, new, model.transform(new.bed(folder / "new"))


def test_fitted_samples_get_their_scores_back(study):
    folder, fit, model, _, _ = study
    np.testing.assert_allclose(model.transform(folder / "reference"), fit.scores, atol=1e-3)
    np.testing.assert_allclose(model.transform(folder / "reference", whiten=True).std(axis=0, ddof=1), 1, atol=1e-3)
    assert b'"s119"' not in (folder / "model.npz").read_bytes()


def test_shrinkage_is_corrected(study):
    folder, fit, model, _, scores = study
    raw = model.project(folder / "new", shrinkage_correction=False).scores
    assert (raw.std(axis=0) / fit.scores.std(axis=0))[:2].max() < 0.7
    np.testing.assert_allclose((scores.std(axis=0) / fit.scores.std(axis=0))[:2], 1, atol=0.06)
    assert list(model.shrinkage[2:]) == [1, 1]


def test_one_sample_and_an_array_project_as_the_batch_does(study, tmp_path):
    _, _, model, new, scores = study
    one = new.samples([5]).variants()
    one.counted[one.dosages[0] == 0] = "."  # No sample carries it.
    np.testing.assert_allclose(model.transform(one.vcf(tmp_path / "one.vcf")), scores[[5]], atol=1e-3)
    dosages = new.dosages[:, np.isin(new.names, model.column_labels)]
    np.testing.assert_allclose(model.transform(dosages), scores, atol=1e-3)
    with pytest.raises(ea.InputError, match="Give 0, 1, 2 or NaN"):
        model.transform(np.nan_to_num(dosages, nan=-9))


@pytest.mark.parametrize("key", ["id", "position", "shifted ids"])
def test_variants_are_matched_in_any_order_and_orientation(study, tmp_path, key):
    _, _, model, new, scores = study
    other = new.variants(np.random.default_rng(0).permutation(8000))
    other.counted[::3], other.other[::3] = other.other[::3].copy(), other.counted[::3].copy()
    other.dosages[:, ::3] = 2 - other.dosages[:, ::3]
    if key == "id":
        other.positions += 17
    else:
        other.chromosomes, other.names = (
            "chr" + other.chromosomes,
            np.roll(other.names, 1) if " " in key else ["."] * 8000,
        )
    found = model.project(other.bed(tmp_path / "a"))
    np.testing.assert_allclose(found.scores, scores, atol=1e-3)
    assert found.overlap.share == 1 and abs(found.overlap.swapped - 2667) < 20


def test_strand_flips_cost_only_the_ambiguous_variants(study, tmp_path):
    _, _, model, new, _ = study
    flipped = new.variants()
    flipped.counted[::4], flipped.other[::4] = COMPLEMENT(new.counted[::4]), COMPLEMENT(new.other[::4])
    flipped.other[1:8:2] = "G"
    found = model.project(flipped.bed(tmp_path / "a"))
    usable = np.arange(8000) % 10 > 0
    usable[1:8:2] = False
    np.testing.assert_allclose(found.scores, model.transform(new.variants(usable).bed(tmp_path / "b")), atol=1e-3)
    assert counted(found, "other alleles") == 4 and abs(counted(found, "A/T") - 800) < 20


def test_ids_that_only_number_the_variants_are_refused(study, tmp_path):
    _, _, model, new, _ = study
    other = new.variants()
    other.positions += 7
    other.counted, other.other = np.array([("A", "G"), ("C", "T"), ("A", "C")], object)[np.arange(8000) % 3].T
    with pytest.raises(ea.InputError, match="name other variants"):
        model.project(other.bed(tmp_path / "a"))


def test_rows_are_described_from_files_as_from_dosages(study, tmp_path):
    _, _, model, new, _ = study
    other = new.variants(np.arange(7999, 999, -1))
    other.counted[::3], other.other[::3] = other.other[::3].copy(), other.counted[::3].copy()
    other.dosages[:, ::3] = 2 - other.dosages[:, ::3]
    dosages = np.where(np.arange(8000) < 1000, np.nan, new.dosages)[:, np.isin(new.names, model.column_labels)]
    scores = model.transform(dosages)
    residuals = np.nansum(((dosages - model.mean) / model.scale - scores @ model.loadings.T) ** 2, axis=1)
    for source in (dosages, other.bed(tmp_path / "a")):
        np.testing.assert_allclose(model.describe_rows(source).coordinates, scores, atol=1e-3)
        np.testing.assert_allclose(model.diagnose(source).q, residuals, rtol=1e-4)
    assert list(model.describe_rows(source).labels) == list(new.ids)


def test_a_frame_of_dosages_is_matched_by_name(study):
    _, _, model, new, scores = study
    frame = pd.DataFrame(new.dosages, columns=new.names).iloc[:, ::-1]
    np.testing.assert_allclose(model.transform(frame), scores, atol=1e-3)


def test_only_the_file_beside_the_model_tells_who_was_fitted(tmp_path):
    data = populations(90, 2000)
    path, out = data.bed(tmp_path / "a"), tmp_path / "out"
    fit = ea.genetics.pca(path, 2, fit_on=",".join(data.ids[:20]))
    fit.write(out, report=False)
    content = (out / "model.npz").read_bytes()
    assert b"s19" not in content.replace(b"rs19", b"") and b"fingerprints" not in content
    assert fit.fingerprints.hashes[0].tobytes() not in content
    found = ea.load(out / "model.npz").project(path)
    np.testing.assert_allclose(found.scores, fit.scores, atol=1e-3)
    assert np.array_equal(found.fitted, fit.fitted) and "20 of 90" in repr(found)
    ea.genetics.pca(path, 2).save(out / "other.npz", scores=False)
    assert ea.load(out / "other.npz").fingerprints is None
    (out / "fitted_samples.npz").write_bytes(b"PK")
    with pytest.raises(ea.InputError, match=r"fitted_samples\.npz .* is damaged"):
        ea.load(out / "model.npz")
    (out / "fitted_samples.npz").unlink()
    assert "All samples count as new" in repr(ea.load(out / "model.npz").project(path))


def test_shrinkage_allows_for_the_noise_of_a_components_own_samples(tmp_path):
    """Homozygous lines have twice the noise of the others, and so shrink more."""
    rng, common = np.random.default_rng(0), np.random.default_rng(1).uniform(0.3, 0.7, 8000)
    groups = np.repeat([0, 1, 2, 1, 2], [100, 10, 10, 60, 60])
    shift = rng.normal(0, 0.07, 8000)
    frequencies = np.stack([common, common + shift, common - shift]).clip(0, 1)[groups]
    dosages = np.where(groups[:, None] > 0, 2 * rng.binomial(1, frequencies), rng.binomial(2, frequencies))
    fit = ea.genetics.pca(Genotypes.of(dosages).bed(tmp_path / "a"), 2, qc=False, fit_on=np.arange(240) < 120)
    apart = fit.scores[:, 0] * np.where(groups == 1, 1, -1)
    assert fit.noise_ratios[0] > 1.5 and apart[120:].mean() / apart[100:120].mean() == pytest.approx(1, abs=0.07)


def test_ancient_samples_land_in_their_population(study, tmp_path):
    _, fit, model, new, _ = study
    rng, ancient = np.random.default_rng(0), new.variants()
    ancient.dosages = 2.0 * (rng.random(new.dosages.shape) < new.dosages / 2)
    ancient.dosages[np.isnan(new.dosages) | (rng.random(new.dosages.shape) < 0.9)] = np.nan
    ancient.dosages[-1] = np.nan
    found = model.project(ancient.geno(tmp_path / "a"))
    centres = fit.scores[:, :2].reshape(40, 3, 2).mean(axis=0)
    nearest = np.linalg.norm(found.scores[:-1, None, :2] - centres, axis=2).argmin(axis=1)
    assert (nearest == np.arange(59) % 3).mean() > 0.8
    means = found.scores[:57, :2].reshape(19, 3, 2).mean(axis=0)
    assert np.linalg.norm(means - centres, axis=1).max() < 0.3 * np.linalg.norm(centres, axis=1).min()
    assert np.isnan(found.scores[-1]).all() and counted(found, "too few calls") == 1
    assert tmp_path / "out/report.html" in found.write(tmp_path / "out")


def test_the_command_reports_the_overlap_and_refuses_a_small_one(study, tmp_path, cli):
    folder, _, _, new, _ = study
    arguments = ["project", folder / "model.npz", new.variants(slice(300)).bed(tmp_path / "a"), "-o", tmp_path / "out"]
    assert "overlap" in cli(*arguments, status=2)
    assert "Overlap: " in cli(*arguments, "--min-overlap", 0.03, "-k", 2, "--no-report")
    assert json.loads((tmp_path / "out/summary.json").read_text())["overlap"]["share"] == pytest.approx(
        0.0375, abs=1e-3
    )
    assert (tmp_path / "out/pca.eigenvec").read_text().startswith("#FID\tIID\tPC1\tPC2\ns120\t")


def test_the_kept_model_file_still_opens(tmp_path):
    """It was fitted with k = 2 and no filters on the first 60 of these samples."""
    data, model = populations(66, 300, drift=0.2), ea.load(Path(__file__).parents[1] / "models" / "genetics.npz")
    fit = ea.genetics.pca(data.samples(slice(60)).bed(tmp_path / "a"), 2, qc=False)
    scores = model.transform(data.bed(tmp_path / "b"))
    np.testing.assert_allclose(scores[:60], fit.scores, atol=1e-3)
    now = fit.project(tmp_path / "b", shrinkage_correction=False).scores
    np.testing.assert_allclose(scores[60:] * model.shrinkage, now[60:], atol=1e-3)
    np.testing.assert_allclose(model.shrinkage, fit.shrinkage, rtol=0.01)
