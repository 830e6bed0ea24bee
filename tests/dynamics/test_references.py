"""Adenylate kinase, against GROMACS, MDAnalysis, ProDy and cpptraj. All but MDAnalysis divide by n."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import eigenaxis as ea


@pytest.fixture(scope="module")
def dims(data):
    return data / "dynamics" / "adk_dims"


@pytest.fixture(scope="module")
def plain(dims):
    return ea.dynamics.pca(dims / "adk.psf", dims / "adk_dims.dcd", mass=False)


def xvg(path):
    return np.loadtxt(path, comments=("#", "@", "&"))[:, 1]


def test_modes_and_projections(plain, dims):
    assert_allclose(plain.spectrum, np.loadtxt(dims / "ref/mda_ca_eigenvalues_A2.txt")[:97], rtol=1e-4)
    assert_allclose(plain.variance, plain.spectrum[:10], rtol=1e-4)
    assert_allclose(np.abs(plain.loadings), np.abs(np.loadtxt(dims / "ref/mda_ca_eigenvectors_10.txt")), atol=1e-4)
    assert_allclose(np.abs(plain.scores[:, :3]), np.abs(np.loadtxt(dims / "ref/mda_ca_scores_3.txt")), atol=2e-3)
    assert_allclose(plain.cosine_content[:3], xvg(dims / "ref/gmx_ca_cosine.xvg"), atol=1e-5)
    assert_allclose(plain.rmsf_by_mode[:, :3].T.ravel(), 10 * xvg(dims / "ref/gmx_ca_rmsf.xvg"), atol=2e-4)


def test_the_mean_as_reference(dims):
    fit = ea.dynamics.pca(dims / "ca_frame0.pdb", dims / "ca_dims1.trr", mass=False, reference="mean")
    assert_allclose(
        fit.variance * 97 / 98, np.loadtxt(dims / "ref/prody_ca_iterpose_eigenvalues_A2.txt")[:10], rtol=1e-4
    )


def test_runs_and_the_known_change(plain, dims):
    other = ea.dynamics.pca(dims / "adk.psf", dims / "adk_dims2.dcd", mass=False)
    assert plain.rmsip(other) == pytest.approx(0.5366645, abs=1e-5)
    assert plain.covariance_overlap(other) == pytest.approx(0.732, abs=1e-3)
    assert plain.overlap(dims / "adk_closed.pdb", dims / "adk_open.pdb")[0] > 0.98


def test_frequencies_and_entropies(dims):
    fit = ea.dynamics.pca(dims / "adk.psf", dims / "adk_dims.dcd", 2)
    assert_allclose([fit.entropy().quasi_harmonic, fit.entropy().schlitter], [1940.5, 1942.7], atol=0.05)
    assert_allclose(fit.frequencies()[[0, 1, 23]], [0.752, 3.233, 40.288], atol=1e-3)


@pytest.mark.parametrize("topology", ["tpr", "gro"])
def test_the_split_run_with_no_options(data, topology):
    folder = data / "dynamics" / "adk_pbc"
    paths = folder / f"adk_oplsaa.{topology}", folder / "adk_oplsaa.xtc"
    assert_allclose(ea.dynamics.pca(*paths).variance * 0.009, xvg(folder / "ref/gmx_tpr_mwa_eigenval.xvg"), rtol=1e-4)
    backbone = ea.dynamics.pca(*paths, select="protein and name N CA C")
    assert_allclose(backbone.variance * 0.009, xvg(folder / "ref/gmx_tpr_backbone_mwa_eigenval.xvg"), rtol=1e-4)
