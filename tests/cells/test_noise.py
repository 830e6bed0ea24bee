import numpy as np
import pytest

import eigenaxis as ea
from benchmarks.cells_noise import shuffled, simulated_types


@pytest.mark.parametrize("types", [2, 5])
def test_planted_types_are_counted(types):
    fit = ea.cells.pca(counts := simulated_types(types, 900, 700, depth_spread=0), "auto")
    assert fit.n_components == fit.significance().n_significant == types - 1
    assert ea.cells.pca(counts, 10).significance().n_significant == types - 1


@pytest.mark.parametrize("memory", [None, "6MB"])
def test_far_fewer_cells_than_genes(memory):
    assert ea.cells.pca(simulated_types(3, 200, 1500, depth_spread=0), "auto", memory=memory).n_components == 2


@pytest.mark.parametrize("scale", [True, False])
def test_shuffled_genes_give_none(scale):
    assert ea.cells.pca(shuffled(simulated_types(5, 900, 700)), "auto", scale=scale).n_components == 0


def test_depth_alone_is_not_counted_though_it_fools_tracy_widom(tmp_path):
    counts = simulated_types(1, 900, 1500, depth_spread=0.6)
    fit = ea.cells.pca(counts, "auto")
    assert fit.n_components == 0 < ea.cells.pca(counts, "tracy-widom").n_components
    assert "library size" in repr(fit)
    fit.write(tmp_path)
    assert ea.load(tmp_path / "model.npz").significance().n_significant == 0


def test_types_that_differ_in_size_are_not_taken_for_depth():
    rng = np.random.default_rng(0)
    profiles = np.exp(rng.normal(1, 1, 300) + rng.normal(0, 0.7, (2, 300))) * [[1], [3]]
    fit = ea.cells.pca(rng.poisson(profiles[np.arange(400) % 2]), "auto")
    assert fit.n_components >= 1 and abs(fit.library_size_correlation[0]) > 0.9


@pytest.mark.parametrize(("types", "spread"), [(2, 0.3), (3, 0.5), (4, 0.9)])
def test_depth_is_left_out_wherever_it_ranks(tmp_path, types, spread):
    counts = simulated_types(types, 1200, 1500, depth_spread=spread)
    fit, whole = ea.cells.pca(counts, "auto"), ea.cells.pca(counts, 8)
    assert fit.n_components == fit.significance().n_significant == types - 1
    assert np.abs(fit.library_size_correlation).max() < 0.7 < np.abs(whole.library_size_correlation).max()
    ranks = np.abs(whole.loadings.T @ fit.loadings).argmax(axis=0)
    np.testing.assert_allclose(fit.variance_ratio, whole.variance_ratio[ranks], rtol=1e-4)
    np.testing.assert_allclose(fit.significance().variance[: types - 1], fit.variance)
    np.testing.assert_allclose(fit.reconstruction_error(relative=True) ** 2, 1 - fit.variance_ratio.sum())
    fit.save(tmp_path / "model.npz")
    np.testing.assert_allclose(ea.load(tmp_path / "model.npz").transform(counts), fit.scores, atol=1e-3)


def test_a_few_marker_genes_keep_a_component_that_is_mostly_depth():
    rng, kinds = np.random.default_rng(0), np.arange(1200) % 2
    profiles = np.exp(rng.normal(0, 1.5, 1500) + (rng.random((2, 1500)) < 0.05) * rng.normal(0, 1.2, (2, 1500)))
    fit = ea.cells.pca(rng.poisson(profiles[kinds] * 0.2 * 4.0 ** kinds[:, None]), "auto")
    assert abs(np.corrcoef(fit.scores[:, 0], kinds)[0, 1]) > 0.95
