"""Dask arrays and schedulers, on worker processes."""

import logging
import os
import signal
import socket
import time

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster, wait
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import eigenaxis as ea
from eigenaxis.errors import InputError
from eigenaxis.runtime.progress import listening
from tests.contract import HARD_INPUTS, assert_contract, decaying


@pytest.fixture(scope="module")
def client():
    """Two worker processes on loopback. Theirs is not the default client, so other tests keep Dask's threads."""
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    settings = {
        "distributed.comm.timeouts.connect": "5s",  # For so long Dask keeps trying a dead worker.
        "distributed.scheduler.work-stealing": False,  # It moves chunks to idle workers, which no formula foretells.
    }
    with (
        dask.config.set(settings),
        LocalCluster(**options, silence_logs=logging.CRITICAL) as cluster,
        Client(cluster, set_as_default=False, timeout=60) as client,
    ):
        yield client


def chunks_of(length):
    return st.lists(st.integers(0, length), max_size=3).map(
        lambda cuts: tuple(np.diff(sorted([0, *cuts, length])).tolist())
    )


@given(data=st.data(), shape=st.sampled_from([(120, 9), (9, 120), (30, 30)]))
def test_any_chunking(data, shape):
    X = HARD_INPUTS["log counts"](*shape)
    array = da.from_array(X, chunks=tuple(data.draw(chunks_of(length)) for length in shape))
    if layout := data.draw(st.sampled_from([None, sparse.csr_matrix, sparse.csc_array, sparse.coo_array])):
        array = array.map_blocks(layout)
    assert_contract(ea.pca(array, 3), X)


def test_unknown_chunk_sizes_and_data_frames():
    import dask.dataframe as dd
    import pandas as pd

    X = decaying(200, 3)
    array = da.from_array(X, chunks=(30, 3))
    assert_contract(ea.pca(array[array[:, 0] > X[0, 0]], 2), X[X[:, 0] > X[0, 0]])
    frame = dd.from_pandas(pd.DataFrame(X, columns=list("abc")), npartitions=3)
    fit = ea.pca(frame, 2)
    assert_contract(fit, X)
    np.testing.assert_allclose(fit.transform(frame[list("cab")]).compute(), fit.scores.compute(), atol=1e-12)


def test_scores_are_lazy_and_a_tall_fit_reads_once():
    X, reads, reports = decaying(400, 6), [], []
    array = da.from_array(X, chunks=(100, 6)).map_blocks(lambda chunk: reads.append(1) or chunk, meta=X[:0])
    with listening(lambda *report: reports.append(report)):
        fit = ea.pca(array, 2)
    projected = fit.transform(array)
    assert isinstance(fit.scores, da.Array) and projected.chunks == ((100,) * 4, (2,))
    assert len(reads) == 4 and reports[-1] == ("Covariance", 4, 4)
    np.testing.assert_allclose(projected[150:160].compute(), ea.pca(X, 2).scores[150:160], atol=1e-12)
    assert len(reads) == 5


def test_the_default_client_is_used_and_gives_the_same_bits(client):
    X = decaying(400, 6)
    array = da.from_array(X, chunks=(20, 6))
    with client.as_current():
        fit = ea.pca(array, 2)
    assert fit.matrix.client is client
    assert np.array_equal(fit.loadings, ea.pca(array, 2).loadings)


def test_files_and_sparse_data_by_the_address_of_a_scheduler(client, tmp_path):
    X = HARD_INPUTS["log counts"](500, 20)
    np.save(tmp_path / "X.npy", X)
    for data in (tmp_path / "X.npy", sparse.csr_array(X)):
        fit = ea.pca(data, 3, scheduler=client.scheduler.address)
        assert isinstance(fit.scores, np.ndarray)
        assert_contract(fit, X)


@pytest.mark.parametrize("kind", ["float32 near 288", "epoch nanoseconds", "condition 1e12", "float64 of size 1e200"])
@pytest.mark.parametrize("shape", [(260, 30), (30, 260)])
def test_hard_inputs_on_worker_processes(client, kind, shape):
    X = HARD_INPUTS[kind](*shape)
    for data in (X, da.from_array(X, chunks=(130, 20))):
        assert_contract(ea.pca(data, 5, scheduler=client), X)


def received_bytes(client):
    """All that has come over TCP to the workers and to this process, which holds the scheduler and the client."""

    def count():
        from distributed.comm import tcp

        if not hasattr(tcp, "received"):
            read, tcp.received = tcp.read_bytes_rw, []
            tcp.read_bytes_rw = lambda stream, size: tcp.received.append(size) or read(stream, size)
        return sum(tcp.received)

    return count() + sum(client.run(count).values())


@pytest.mark.parametrize(
    ("shape", "chunks", "solver"),
    [
        ((64_000, 100), (4000, 100), "auto"),
        ((100, 64_000), (100, 4000), "auto"),
        ((16_000, 600), (1000, 600), "krylov"),
    ],
)
def test_passes_and_bytes_moved_follow_the_documented_formulas(client, shape, chunks, solver):
    (n, p), k, workers, slabs = shape, 4, 2, 16
    rng = da.random.default_rng(0)
    signal_ = rng.standard_normal((n, k), chunks=(chunks[0], k)) @ rng.standard_normal((k, p), chunks=(k, chunks[1]))
    array = client.persist(signal_ + rng.standard_normal(shape, chunks=chunks))
    with client.as_current():
        wait(array)
    client.rebalance()
    before = received_bytes(client)
    fit = ea.pca(array, k, solver=solver, scheduler=client)
    moved, passes = received_bytes(client) - before, fit.accuracy.passes
    sums = slabs * (1 - 1 / workers) + 2
    if solver == "krylov":
        expected = (passes - 1) * 128 * p * (slabs + 1 + sums)
    elif n > p:
        assert passes == 2
        expected = 8 * p**2 * sums
    else:
        assert passes == 3
        expected = 8 * n**2 * sums + p * (120 + 16 * k)
    expected += 3000 * slabs * passes
    print(f"formula {expected:,.0f} bytes, measured {moved:,}")
    assert expected / 1.5 < moved < 1.5 * expected

    del array
    fit.matrix = None
    assert client.compute(fit.scores).result().shape == (n, k)


def test_ctrl_c_takes_the_tasks_off_the_cluster(client):
    X = decaying(600, 3)
    array = da.from_array(X, chunks=(10, 3)).map_blocks(lambda chunk: time.sleep(0.1) or chunk, meta=X[:0])

    def interrupt(*_):
        raise KeyboardInterrupt

    with listening(interrupt), pytest.raises(KeyboardInterrupt) as held:
        ea.pca(array, 2, scheduler=client)
    deadline = time.monotonic() + 30
    while client.run_on_scheduler(lambda dask_scheduler: any("pca_" in str(key) for key in dask_scheduler.tasks)):
        assert held and time.monotonic() < deadline


def test_bad_input_is_refused(client):
    X = decaying(50, 6)
    fit = ea.pca(X, 2)
    X[37, 3] = np.inf
    array = da.from_array(X, chunks=(20, 4))
    with pytest.raises(InputError, match="infinity at row 37, column 3"):
        ea.pca(array, 2, scheduler=client)
    with pytest.raises(InputError, match="infinity at row 37, column 3"):
        fit.transform(array).compute()
    with pytest.raises(InputError, match="not what the array says"):
        ea.pca(da.from_array(X, chunks=(20, 6)).map_blocks(lambda chunk: chunk[1:]), 2)
    with pytest.raises(InputError, match="2-D"):
        ea.pca(da.ones(5))
    with pytest.raises(InputError, match="address of a running scheduler"):
        ea.pca(X, scheduler="threads")


def test_a_scheduler_that_does_not_answer_is_a_clear_error(monkeypatch):
    monkeypatch.setattr("eigenaxis.matrices.cluster.matrix.CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved, pytest.raises(InputError, match="No Dask scheduler answers"):
        reserved.bind(("127.0.0.1", 0))
        ea.pca(decaying(20, 3), scheduler=f"tcp://127.0.0.1:{reserved.getsockname()[1]}")


@pytest.mark.parametrize("lazy", [True, False])
def test_a_worker_killed_in_mid_fit_changes_nothing(client, lazy):
    X = decaying(2000, 400, dtype=np.float32)
    data = da.from_array(X, chunks=(250, 400)) if lazy else X
    client.wait_for_workers(2, timeout=120)
    calm = ea.pca(data, 5, solver="krylov", scheduler=client)
    victims = list(client.run(os.getpid).values())[:1]

    def kill(step, done, total):
        if step == "Pass 3" and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    with listening(kill):
        fit = ea.pca(data, 5, solver="krylov", scheduler=client)
    assert not victims
    assert np.array_equal(fit.variance, calm.variance) and np.array_equal(fit.loadings, calm.loadings)
    assert_contract(fit, X)
