"""Gaps in data that stays on a cluster's workers."""

import dask.array as da
import numpy as np
import pytest
from scipy import sparse

import eigenaxis as ea
from eigenaxis.matrices.cluster.arrays import DaskMatrix
from tests.homes.test_dask import client  # noqa: F401
from tests.stats.test_gaps import with_gaps


@pytest.fixture(autouse=True)
def no_slab_comes_to_the_client(monkeypatch):
    monkeypatch.setattr(DaskMatrix, "_fetch", None)


@pytest.mark.parametrize(("shape", "chunks"), [((200, 20), (70, 20)), ((30, 300), (30, 110)), ((60, 50), (25, 25))])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_equals_the_fit_in_memory_and_stays_lazy(shape, chunks, layout, monkeypatch):
    X, _ = with_gaps(*shape)
    array, weights = da.from_array(X, chunks=chunks).map_blocks(layout), np.arange(len(X)) % 3
    expected, found = (ea.pca(data, 3, missing="impute", row_weights=weights) for data in (X, array))
    np.testing.assert_allclose(found.scores.compute(), expected.scores, atol=1e-7)
    np.testing.assert_allclose(found.completed.compute(), expected.completed, rtol=1e-9)
    np.testing.assert_allclose(found.transform(array).compute(), expected.transform(X), atol=1e-7)
    np.testing.assert_allclose(found.describe_rows().distance, expected.describe_rows().distance)
    monkeypatch.undo()  # The test of noise fetches its sample of rows.
    np.testing.assert_allclose(found.significance().thresholds[:3], expected.significance().thresholds[:3], rtol=1e-5)


@pytest.mark.parametrize("lazy", [True, False])
def test_on_worker_processes(client, lazy):  # noqa: F811
    X, _ = with_gaps(60, 8, share=0.02)
    found = ea.pca(da.from_array(X, chunks=(30, 8)) if lazy else X, 3, missing="impute", scheduler=client)
    scores = found.scores.compute(scheduler=client) if lazy else found.scores
    np.testing.assert_allclose(scores, ea.pca(X, 3, missing="impute").scores, atol=1e-7)


def test_infinity_is_named():
    X, _ = with_gaps()
    fit = ea.pca(X, 3, missing="impute")
    X[150, 2] = np.inf
    array = da.from_array(X, chunks=(70, 20))
    for call in (fit.transform(array).compute, lambda: ea.pca(array, 3, missing="impute")):
        with pytest.raises(ea.InputError, match="infinity at row 150, column 2"):
            call()
