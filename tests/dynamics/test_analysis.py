import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from MDAnalysis.lib.distances import calc_dihedrals
from numpy.testing import assert_allclose
from scipy import constants

import eigenaxis as ea
from tests.dynamics.molecules import CUBE, OCTAHEDRON, exact, helix, superposed

MODELS = Path(__file__).parents[1] / "models"


@pytest.fixture
def fit(files):
    return ea.dynamics.pca(*files, 3, select="protein")


@pytest.fixture
def moved(protein):
    return superposed(protein.frames[:, :48], weights=protein.masses[:48])


def test_fluctuations_and_correlations(fit, moved, files):
    steps = moved - moved.mean(axis=0)
    covariance = np.einsum("tia,tja->ij", steps, steps) / len(steps)
    rmsf = np.sqrt(covariance.diagonal())
    assert_allclose(fit.average, moved.mean(axis=0), atol=1e-4)
    assert_allclose(fit.rmsf, rmsf, rtol=1e-4)
    assert_allclose(fit.cross_correlation(), covariance / np.outer(rmsf, rmsf), atol=1e-4)
    assert_allclose(fit.rmsf_by_mode[:, 1], np.linalg.norm(fit.filtered(2).std(axis=0), axis=1), rtol=1e-3)
    everything = ea.dynamics.pca(*files, 99, select="protein")
    assert_allclose(np.linalg.norm(everything.rmsf_by_mode, axis=1), rmsf, rtol=1e-4)
    assert_allclose(everything.cross_correlation(range(1, 30)), fit.cross_correlation(), atol=1e-4)
    assert_allclose(everything.filtered(), moved, atol=1e-3)


def test_collectivity_and_cosine_content_of_planted_modes(files, protein):
    frames = np.repeat(protein.frames[:1].astype(float), 200, axis=0)
    phase = np.linspace(0, np.pi, 200)
    frames[:, 8:28, 0] += 2 * np.cos(phase)[:, None]
    frames[:, 30, 1] += np.cos(7 * phase)
    fit = ea.dynamics.pca(files[0], frames, select="resid 3-12", fit_select="resid 1-2")
    assert_allclose(fit.collectivity, [20 / 40, 1 / 40], rtol=1e-2)
    assert_allclose(fit.cosine_content, [1, 0], atol=1e-2)


def test_entropies_come_from_the_whole_spectrum(fit, moved, protein):
    squares = exact(moved, protein.masses[:48])[0][:29] * 29 / 30 * constants.atomic_mass * 1e-20
    omega = np.sqrt(constants.k * 350 / squares)
    a = constants.hbar * omega / (constants.k * 350)
    entropy = fit.entropy(350)
    assert_allclose(fit.frequencies(350), omega / (200 * np.pi * constants.c), rtol=1e-4)
    assert entropy.quasi_harmonic == pytest.approx(constants.R * np.sum(a / np.expm1(a) - np.log(1 - np.exp(-a))), 1e-5)
    assert entropy.schlitter == pytest.approx(constants.R / 2 * np.log(1 + np.e**2 / a**2).sum(), 1e-5)


def test_no_entropy_is_given_without_masses(files):
    plain = ea.dynamics.pca(*files, mass=False)
    assert plain.summary()["entropy"] is None
    with pytest.raises(ea.InputError, match="weighted by mass"):
        plain.entropy()


def test_a_large_spectrum_waits_for_a_temperature(files, monkeypatch):
    monkeypatch.setattr("eigenaxis.dynamics.results.cartesian.MOST_UNASKED_MODES", 5)
    unasked = ea.dynamics.pca(*files)
    assert unasked.summary()["entropy"] is None
    assert "--temperature" in repr(unasked)
    assert ea.dynamics.pca(*files, temperature=310).summary()["entropy"]["temperature"] == 310


def test_the_free_energy_is_the_log_of_the_counts(fit):
    surface = fit.free_energy(bins=3, temperature=300)
    counts = np.histogram2d(fit.scores[:, 0], fit.scores[:, 1], [surface.x_edges, surface.y_edges])[0]
    assert_allclose(np.exp(-surface.energy / 2.494339), counts / counts.max(), rtol=1e-5)


def test_runs_are_compared_in_one_frame(tmp_path):
    runs = [helix(seed=seed).tumbling(seed) for seed in (1, 2)]
    top, paths = runs[0].write(tmp_path / "top.psf"), [run.write(tmp_path / f"{i}.dcd") for i, run in enumerate(runs)]
    carbons = [run.frames[:, run.carbons] for run in runs]
    (first, ours, _), (second, theirs, _) = (exact(superposed(frames, carbons[0][0])) for frames in carbons)
    roots = [(axes * np.sqrt(variance)) @ axes.T for variance, axes in ((first, ours), (second, theirs))]
    rmsip = np.sqrt(((ours[:, :4].T @ theirs[:, :4]) ** 2).sum() / 4)
    overlap = 1 - np.linalg.norm(roots[0] - roots[1]) / np.sqrt(first.sum() + second.sum())
    one, other = (ea.dynamics.pca(top, path, 4) for path in paths)
    together = ea.dynamics.pca(top, paths).compare_runs(4)
    assert_allclose([one.rmsip(other), one.project(paths[1]).rmsip(), together.rmsip[0, 1]], rmsip, atol=1e-4)
    assert_allclose([one.covariance_overlap(other), together.covariance_overlap[1, 0]], overlap, atol=1e-4)
    copied = pickle.loads(pickle.dumps(other))
    assert one.rmsip(copied) == pytest.approx(rmsip, abs=1e-2)
    assert one.covariance_overlap(copied, 4) == pytest.approx(one.covariance_overlap(other, 4), abs=2e-2)
    with pytest.raises(ea.InputError, match="n_modes=4"):
        one.covariance_overlap(copied)
    with pytest.raises(ea.InputError, match="same atoms"):
        one.rmsip(ea.dynamics.pca(top, paths[1], select="name N"))


def test_overlap_with_a_change(fit, moved, protein):
    change = ((moved[9] - moved[4]) * np.sqrt(protein.masses[:48])[:, None]).ravel()
    expected = np.abs(change @ exact(moved, protein.masses[:48])[1][:, :3]) / np.linalg.norm(change)
    assert_allclose(fit.overlap(protein.frames[4], protein.frames[9]), expected, atol=1e-4)
    assert_allclose(fit.overlap(fit.average + fit.modes[1]), [0, 1, 0], atol=1e-4)


def test_dihedral_pca_across_the_box_the_wrap_of_the_angle_and_two_chains(tmp_path):
    whole = (helix(6, angles=(-150, 178), spread=9) + helix(5, seed=1, chain="B", shift=(0, 9, 0))).tumbling()
    split, angles = whole.wrapped(OCTAHEDRON), []
    for residue in range(11):
        n = 4 * residue
        quadruples = [(n - 2, n, n + 1, n + 2)] * (residue not in (0, 6)) + [(n, n + 1, n + 2, n + 4)] * (
            residue not in (5, 10)
        )
        angles += [calc_dihedrals(*(whole.frames[:, atom] for atom in atoms)) for atoms in quadruples]
    features = np.stack([np.cos(angles), np.sin(angles)], axis=1).reshape(-1, 30).T
    paths = split.write(tmp_path / "top.gro"), split.write(tmp_path / "run.trr")
    fit = ea.dynamics.pca(*paths, dihedral=True)
    assert_allclose(fit.mean, features.mean(axis=0), atol=1e-5)
    assert_allclose(fit.variance, exact(features)[0][:10], rtol=1e-4)
    assert_allclose(fit.transform(paths[1]), fit.scores, atol=1e-5)
    assert_allclose(fit.transform(features), fit.scores, atol=1e-4)
    assert_allclose(fit.mean_angles[-2:], [-45, -60], atol=3)
    assert_allclose(fit.angle_shares.sum(axis=0), 1, rtol=1e-5)


def test_projection_repeats_the_repair_and_the_fit_on_any_form_of_input(files, protein, tmp_path):
    fitted = ea.dynamics.pca(*files)
    fitted.save(tmp_path / "model.npz", scores=False)
    fit, split = ea.load(tmp_path / "model.npz"), protein.tumbling(9).wrapped(CUBE)
    shuffled = split.only(np.arange(48).reshape(12, 4)[:, ::-1].ravel())
    carbons = split.only(protein.carbons)
    for inputs in (
        [split.write(tmp_path / "split.trr")],
        [split.write(tmp_path / "split.gro"), tmp_path / "split.trr"],
        [shuffled.write(tmp_path / "shuffled.gro"), shuffled.write(tmp_path / "shuffled.dcd")],
        [carbons.write(tmp_path / "carbons.nc")],
        [split.universe()],
        [protein.frames],
    ):
        assert_allclose(fit.project(*inputs).scores, fitted.scores, atol=1e-3)
    assert_allclose(fit.transform(protein.frames[7]), fitted.scores[[7]], atol=1e-4)
    assert_allclose(fit.transform(fit.inverse_transform(fitted.scores)), fitted.scores, atol=1e-3)
    with pytest.raises(ea.InputError, match="covers 11 residues"):
        fit.project(split.only(np.arange(44)).universe())


def test_a_saved_model_keeps_what_needed_the_frames(fit, tmp_path):
    fit.save(tmp_path / "model.npz")
    loaded = ea.load(tmp_path / "model.npz")
    assert loaded.entropy(280) == fit.entropy(280)
    assert_allclose(loaded.cross_correlation(), fit.cross_correlation())
    assert_allclose(loaded.filtered(1), fit.filtered(1))
    assert {path.name for path in loaded.write(tmp_path / "a", report=False)} >= {"spectrum.csv", "frames.csv"}
    assert str(tmp_path).encode() not in (tmp_path / "model.npz").read_bytes()


def test_links_that_point_outside_their_atoms_are_refused(fit, tmp_path):
    fit.save(tmp_path / "model.npz")
    for name in ("selection.links.edges", "features.fitted"):
        arrays = dict(np.load(tmp_path / "model.npz"))
        np.savez(tmp_path / "bad.npz", **arrays | {name: arrays[name] + 1000})
        with pytest.raises(ea.InputError, match="damaged"):
            ea.load(tmp_path / "bad.npz")


@pytest.mark.parametrize("kind", ["dynamics", "dynamics.dihedral"])
def test_kept_model_files_open_and_project(kind):
    whole = helix(6, 12).tumbling()
    fresh = ea.dynamics.pca(whole.universe(), 3, dihedral=kind != "dynamics")
    split = replace(whole, frames=whole.frames[:4]).wrapped(CUBE)
    assert_allclose(ea.load(MODELS / f"{kind}.npz").transform(split.universe()), fresh.scores[:4], atol=1e-3)
