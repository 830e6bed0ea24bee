from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import eigenaxis as ea
from eigenaxis.dynamics.rows.features import Superposition
from tests.dynamics.molecules import CUBE, DODECAHEDRON, OCTAHEDRON, exact, expected_variance, helix, ions, superposed


def fit_of(molecules, folder, topology="gro", **options):
    paths = molecules.write(folder / f"top.{topology}", topology=True), molecules.write(folder / "run.trr")
    return ea.dynamics.pca(*paths, **options)


@pytest.mark.parametrize("topology", ["gro", "psf"])
@pytest.mark.parametrize("box", [CUBE, DODECAHEDRON, OCTAHEDRON])
def test_a_complex_longer_than_half_the_box_is_kept_together(tmp_path, box, topology):
    chains = [helix(26, seed=i, chain="ABC"[i], shift=(4 * i, 9 * i, 0), spread=2) for i in range(3)]
    whole = (chains[0] + chains[2] + ions(4, 30) + chains[1]).tumbling(box[0])
    fit = fit_of(whole.wrapped(box), tmp_path, topology)
    assert_allclose(fit.variance, expected_variance(whole), rtol=2e-4)
    assert [change.count for change in fit.changes if change.action == "repaired"] == [30]


@pytest.mark.parametrize("topology", ["gro", "psf"])
def test_the_ends_of_a_rod_are_joined_through_its_unselected_middle(tmp_path, topology):
    whole = helix(32, spread=2).tumbling()
    fit = fit_of(whole.wrapped(CUBE), tmp_path, topology, select="name CA and (resid 1-4 or resid 29-32)")
    assert_allclose(fit.variance, expected_variance(whole, whole.carbons[np.r_[:4, -4:0]]), rtol=2e-4)


def test_two_chains_are_joined_through_an_unselected_third(tmp_path):
    chains = [helix(14, seed=i, chain="ABC"[i], shift=(21 * i, 3 * i, 0), spread=2) for i in range(3)]
    whole = (chains[0] + chains[1] + chains[2]).tumbling()
    fit = fit_of(whole.wrapped([80, 80, 80, 90, 90, 90]), tmp_path, "pdb", select="name CA and not chainID B")
    assert_allclose(fit.variance, expected_variance(whole, whole.carbons[np.r_[:14, 28:42]]), rtol=2e-4)


def test_molecules_that_do_not_touch_take_the_nearest_image(tmp_path):
    whole = (helix(8) + helix(8, seed=1, chain="B", shift=(0, 22, 0))).tumbling()
    assert_allclose(fit_of(whole.wrapped(DODECAHEDRON), tmp_path).variance, expected_variance(whole), rtol=2e-4)


def test_alpha_carbons_alone_with_a_missing_loop(tmp_path):
    rod = helix(30, spread=2).tumbling()
    whole = rod.only(np.delete(rod.carbons, np.s_[12:17]))
    assert_allclose(fit_of(whole.wrapped(CUBE), tmp_path, "pdb").variance, expected_variance(whole), rtol=2e-4)


@pytest.mark.parametrize("length", [0, 1, 12, 200])
def test_whole_frames_stay_as_they_are_in_any_box(protein, tmp_path, length):
    fit = fit_of(replace(protein, box=[length] * 3 + [90] * 3), tmp_path, "psf")
    assert_allclose(fit.variance, expected_variance(protein), rtol=1e-4)
    assert not fit.changes


def test_split_frames_without_a_box_are_refused_unless_asked_for(protein, tmp_path):
    split = replace(protein.wrapped(CUBE), box=None)
    with pytest.raises(ea.InputError, match=r"run.trr, frame 0: atoms \d+ and \d+ .* no box"):
        fit_of(split, tmp_path, "psf")
    assert_allclose(fit_of(split, tmp_path, "psf", whole=False).variance, expected_variance(split), rtol=1e-4)


@given(st.integers(0, 1000), st.sampled_from([0, np.pi / 2, np.pi]), st.sampled_from([1, 0, -1]))
def test_superposition_is_kabschs_at_any_angle_and_never_a_reflection(seed, angle, depth):
    rng = np.random.default_rng(seed)
    reference, weights = rng.normal(0, 5, (9, 3)), rng.uniform(1, 16, 9)
    frames = Rotation.from_rotvec([0, angle, 0]).apply(reference * [1, 1, depth])[None] + 30
    out, atoms = np.empty((1, 27)), np.arange(9)
    Superposition(atoms, atoms, reference, weights).fill(frames.copy(), atoms, out)
    assert_allclose(out.reshape(1, 9, 3), superposed(frames, reference, weights), atol=1e-8)


def test_masses_weight_both_the_fit_and_the_coordinates(protein, files):
    frames, masses = protein.frames[:, :48], protein.masses[:48]
    variance, axes, scores = exact(superposed(frames, weights=masses), masses)
    fit = ea.dynamics.pca(*files, 5, select="protein")
    signs = np.sign((fit.loadings * axes[:, :5]).sum(axis=0))
    assert_allclose(fit.loadings, axes[:, :5] * signs, atol=1e-3)
    assert_allclose(fit.scores, scores[:, :5] * signs, atol=1e-2)
    assert_allclose(fit.variance_ratio, variance[:5] / variance.sum(), rtol=1e-4)
    plain = ea.dynamics.pca(*files, 5, select="protein", mass=False)
    assert_allclose(plain.variance, exact(superposed(frames))[0][:5], rtol=1e-4)


def test_fitting_on_other_atoms_than_are_analysed(protein, files):
    moved = superposed(protein.frames, weights=protein.masses[:16], fitted=slice(16))[:, protein.carbons[6:]]
    fit = ea.dynamics.pca(*files, 99, select="protein and name CA and resid 7-12", fit_select="resid 1-4")
    assert_allclose(fit.variance, exact(moved, np.full(6, 12.011))[0], rtol=1e-3)


def test_the_mean_as_reference(protein, files):
    moved = superposed(protein.frames[:, protein.carbons])
    for _ in range(20):
        moved = superposed(moved, moved.mean(axis=0))
    fit = ea.dynamics.pca(*files, reference="mean", mass=False)
    assert_allclose(fit.variance, exact(moved)[0][:10], rtol=1e-4)
    assert_allclose(fit.features.reference, fit.average, atol=1e-4)


def test_a_reference_file_that_is_split_renumbered_and_has_other_atoms(protein, files, tmp_path):
    other = helix(frames=1, seed=5).tumbling()
    path = replace(other, resids=other.resids + 100).wrapped(CUBE).write(tmp_path / "other.pdb", topology=True)
    moved = superposed(protein.frames[:, protein.carbons], other.frames[0, other.carbons])
    fit = ea.dynamics.pca(*files, reference=path, mass=False)
    assert_allclose(fit.variance, exact(moved)[0][:10], rtol=1e-3)
    assert fit.settings["reference"] == "other.pdb"


def test_the_default_takes_modified_residues_but_no_calcium_or_ligand(tmp_path):
    chain, ligand = helix(), helix(1, chain="L", shift=(0, 9, 0))
    chain.resnames[12:24] = "SEP"
    ligand.resnames[:] = "SAM"
    fit = fit_of(chain + ligand + ions(2, 30), tmp_path)
    assert fit.atoms.indices.tolist() == chain.carbons.tolist()


def test_masses_from_names_tell_calcium_from_carbon_and_drop_virtual_sites(tmp_path):
    molecules = helix() + ions(1, 30)
    molecules.names[3] = "MW"
    fit = fit_of(molecules, tmp_path, select="all")
    assert_allclose(fit.atoms.masses, np.delete(molecules.masses, 3), rtol=1e-3)
    molecules.names[3] = "BB"
    with pytest.raises(ea.InputError, match=r"ALA1:BB.*--no-mass"):
        fit_of(molecules, tmp_path, select="all")


def test_only_the_first_alternate_location_is_used(protein, files, tmp_path):
    lines = protein.write(tmp_path / "crystal.pdb", topology=True).read_text().splitlines()
    place = next(i for i, line in enumerate(lines) if line[12:16] == " CA ")
    lines[place : place + 1] = [lines[place][:16] + mark + lines[place][17:] for mark in "AB"]
    (tmp_path / "crystal.pdb").write_text("\n".join(lines))
    fit = ea.dynamics.pca(*files)
    assert_allclose(fit.transform(tmp_path / "crystal.pdb"), fit.scores[:1], atol=1e-2)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_null_modes_are_not_returned(dtype):
    rng = np.random.default_rng(0)
    shapes = rng.normal(0, 5, (1, 20, 3)) + rng.normal(0, 0.3, (3, 20, 3))
    turns = Rotation.random(60, rng=rng).as_matrix()
    three = ea.dynamics.pca((np.tile(shapes, (20, 1, 1)) @ turns + 500).astype(dtype), 10)
    assert three.n_components == len(three.spectrum) == 2
    assert "Dropped 8 modes: null" in repr(three)
    free = ea.dynamics.pca((shapes[0, :5] + rng.normal(0, 0.3, (60, 5, 3))).astype(dtype), 15)
    assert free.n_components == len(free.spectrum) == 9
    with pytest.raises(ea.InputError, match="Nothing moves"):
        ea.dynamics.pca((shapes[0] @ turns + 500).astype(dtype))
