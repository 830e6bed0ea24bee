"""Public data, against the output of smartpca, twstats, EIGENSTRAT and plink2."""

import numpy as np
import pandas as pd
import pytest

import eigenaxis as ea
from tests.genetics.files import standardised

SETS = {"hgdp_europe": "H938_Euro.LDprune", "wolves": "wolvesadmix"}


def assert_same_vectors(fit, path):
    theirs = pd.read_csv(path, sep="\t").iloc[:, -10:].to_numpy()
    assert np.abs(np.sum(fit.eigenvectors * theirs, axis=0)).min() > 0.9999


@pytest.mark.parametrize("name", SETS)
def test_without_filters_it_is_smartpca(data, name):
    folder = data / "genetics" / name
    fit = ea.genetics.pca(folder / SETS[name], qc=False)
    np.testing.assert_allclose(fit.eigenvalues, np.loadtxt(folder / "ref/smartpca.eval")[:10], rtol=1e-5)
    assert_same_vectors(fit, folder / "ref/plink2_meanimpute.eigenvec")
    statistics = np.genfromtxt(folder / "ref/twstats.txt", usecols=3, max_rows=20)
    np.testing.assert_allclose(fit.significance().tracy_widom.statistic[:20], statistics, atol=0.01)


def test_thousand_genomes_vcfs(data):
    folder = data / "genetics/kg_phase3_vcf"
    fit = ea.genetics.pca(folder, qc=False, maf=0.05, populations=folder / "1kg-sample-2504-phased.txt")
    expected = np.loadtxt(folder / "ref/plink2.eigenval")
    np.testing.assert_allclose(fit.variance * 99 / fit.model.n_columns, expected, rtol=1e-4)
    assert_same_vectors(fit, folder / "ref/plink2.eigenvec")
    assert fit.populations[0] == "GBR"


def test_eigensoft_example(data):
    folder = data / "genetics/eig_examples"
    fit = ea.genetics.pca(folder / "example.geno", 1, qc=False, trait=folder / "example.ind")
    assert fit.eigenvalues[0] == pytest.approx(3.145, abs=1e-3)
    np.testing.assert_allclose(
        fit.association.chi2_before, np.loadtxt(folder / "example.chisq", skiprows=1)[:, 0], atol=1e-4
    )


def test_eigenstrat_on_hgdp(data):
    folder = data / "genetics/hgdp_europe"
    trait = folder / "pheno.sim.txt"
    found = ea.genetics.pca(folder / SETS["hgdp_europe"], qc=False, trait=trait, fit_on=trait).association
    before, after = pd.read_csv(folder / "ref/eigenstrat.chisq", sep=r"\s+").dropna().to_numpy().T
    np.testing.assert_allclose(found.chi2_before, before, atol=1e-4)
    # The reference rests on smartpca's least-squares scores, which are not quite the eigenvectors.
    np.testing.assert_allclose(found.chi2_after, after, atol=0.06)
    assert (found.lambda_before, found.lambda_after) == pytest.approx((1.539, 1.031), abs=0.003)


def test_outliers_relatives_and_map_of_the_wolves(data):
    folder = data / "genetics/wolves"
    fit = ea.genetics.pca(folder / "wolvesadmix", qc=False, remove_outliers=True)
    assert list(fit.row_labels[fit.fitted]) == list(
        np.loadtxt(folder / "ref/outliers.evec", str, usecols=0, skiprows=1)
    )
    np.testing.assert_allclose(fit.eigenvalues, np.loadtxt(folder / "ref/outliers.eval")[:10], rtol=1e-5)
    fit = ea.genetics.pca(folder / "wolvesadmix", unrelated=True, coordinates=folder / "wolvesadmix.coord")
    expected = np.loadtxt(folder / "ref/king_prune.kin0", usecols=7)
    np.testing.assert_allclose(fit.relatives.kinship, expected, atol=1e-5)
    assert fit.geography.similarity > 0.65 and fit.geography.p_value == 0.001


def test_projected_wolves_agree_with_smartpca(data):
    folder = data / "genetics/wolves"
    options = {"qc": False, "populations": folder / "ref/project.ind", "fit_on": "Ref"}
    fit = ea.genetics.pca(folder / "wolvesadmix", 4, **options)
    theirs = np.loadtxt(folder / "ref/project.evec", usecols=range(1, 5))[~fit.fitted]
    assert np.abs(np.corrcoef(fit.scores[~fit.fitted].T, theirs.T).diagonal(4)).min() > 0.9999


def test_held_out_wolves_lie_where_they_would_if_fitted(data):
    path, found, expected = data / "genetics/wolves/wolvesadmix", [], []
    for fold in range(4):
        fitted = np.arange(111) % 4 != fold
        fit = ea.genetics.pca(path, qc=False, fit_on=fitted)
        calls = np.array([2, np.nan, 1, 0], np.float32)[fit.matrix.calls.read().codes().T]
        for wolf in np.flatnonzero(~fitted):
            Z = np.nan_to_num(standardised(np.vstack([calls[fitted], calls[wolf]])))
            axes = np.column_stack([np.ones(len(Z)), np.linalg.eigh(Z @ Z.T)[1][:, -8:]])
            expected.append(axes[-1] @ np.linalg.lstsq(axes[:-1], fit.scores[fitted, :4])[0])
            found.append([fit.scores[wolf, :4], fit.scores[wolf, :4] * fit.shrinkage[:4]])
    corrected, raw = np.linalg.norm(found, axis=0) / np.linalg.norm(expected, axis=0)
    np.testing.assert_allclose(corrected, [1.03, 1.04, 1.04, 1.05], atol=0.01)
    np.testing.assert_allclose(raw, [0.79, 0.79, 0.64, 0.66], atol=0.01)
