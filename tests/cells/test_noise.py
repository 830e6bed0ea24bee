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
