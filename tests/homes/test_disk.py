"""Matrices in files: formats, the budget, progress and bad files."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st

import eigenaxis as ea
from eigenaxis.errors import InputError
from eigenaxis.matrices.ahead import read_ahead
from eigenaxis.matrices.disk.files import open_matrix
from eigenaxis.matrices.disk.pages import memmap_of
from eigenaxis.matrices.inputs import as_matrix
from eigenaxis.runtime.memory import cgroup_room
from eigenaxis.runtime.progress import listening
from tests.contract import assert_contract, decaying

SUFFIXES = [".npy", ".h5", ".zarr", ".parquet"]


def write(path, X, chunks=None):
    if path.suffix == ".npy":
        np.save(path, X)
    elif path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file.create_dataset("X", data=X, chunks=chunks)
    elif path.suffix == ".zarr":
        zarr.create_array(path, data=X, chunks=chunks or "auto", compressors=None)
    else:
        table = pa.table({f"c{index}": column for index, column in enumerate(X.T)})
        pq.write_table(table, path, row_group_size=chunks and chunks[0], use_dictionary=False, compression=None)
    return path


def read(matrix, axis):
    lines = np.concatenate(list(matrix.map(axis, lambda block, _: block.values(slice(None)).copy(), "Reading")))
    return lines.T if axis else lines


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(
    shape=st.tuples(st.integers(1, 700), st.integers(1, 30)),
    pieces=st.tuples(st.integers(1, 4), st.integers(1, 3)),
    order=st.sampled_from("CF"),
)
def test_slabs_in_both_directions_hold_the_values(suffix, tmp_path_factory, shape, pieces, order):
    X = np.arange(float(np.prod(shape))).reshape(shape, order=order)
    chunks = tuple(-(-length // count) for length, count in zip(shape, pieces, strict=True))
    matrix = as_matrix(write(tmp_path_factory.mktemp("data") / f"X{suffix}", X, chunks), memory="400kB")
    assert np.array_equal(read(matrix, 0), X)
    assert np.array_equal(read(pickle.loads(pickle.dumps(matrix)), 1), X)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_tall_data_takes_one_pass_to_fit_and_one_for_scores(suffix, tmp_path):
    X = decaying(3000, 200, dtype=np.float32)
    path = write(tmp_path / f"X{suffix}", X, (500, 100))
    reports = []
    with listening(lambda *report: reports.append(report)):
        fit = ea.pca(path, 5, memory="2MB")
    assert_contract(fit, X)
    assert fit.accuracy.passes == 2
    assert [step for step, done, total in reports if done == total > 1] == ["Covariance", "Scores"]
    np.testing.assert_allclose(fit.transform(path, memory="1MB"), fit.scores, atol=1e-4)


def test_a_few_thousand_columns_still_take_one_pass(tmp_path):
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.float32, (200_000, 4000))  # A hole, never read.
    assert ea.choose_solver(X, 10, memory="1GB") == "covariance"


@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-2, 3:], np.s_[5:, ::3]])
@pytest.mark.parametrize("shape", [(9000, 12), (12, 9000)])
@pytest.mark.parametrize("order", "CF")
def test_views_of_a_memmap(view, shape, order, tmp_path):
    X = np.asarray(decaying(*shape), ">f8", order)
    matrix = as_matrix(np.asarray(np.load(write(tmp_path / "X.npy", X), mmap_mode="r"))[view], memory="4MB")
    sent = pickle.dumps(matrix)
    assert len(sent) < 2000
    assert_contract(ea.pca(pickle.loads(sent), 3), X[view])


@pytest.mark.parametrize("mode", ["r+", "c"])
def test_unsaved_changes_to_a_memmap_count_and_stay(mode, tmp_path):
    X = np.load(write(tmp_path / "X.npy", decaying(10, 9000)), mmap_mode=mode)
    X[3] *= 5
    expected = np.array(X)
    assert_contract(ea.pca(X, 3, memory="1MB"), expected)
    assert np.array_equal(X, expected)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says which file is mapped")
def test_a_memmap_keeps_its_values_when_its_file_is_replaced(tmp_path):
    X = decaying(10, 9000)
    mapped = np.load(write(tmp_path / "X.npy", X), mmap_mode="r")
    write(tmp_path / "other.npy", decaying(10, 9000, seed=1)).replace(tmp_path / "X.npy")
    assert_contract(ea.pca(mapped, 3, memory="1MB"), X)


def test_large_scores_go_to_a_temporary_file_and_save(tmp_path):
    X = decaying(20_000, 6) * 1e200
    fit = ea.pca(write(tmp_path / "X.npy", X), memory="1MB")
    assert memmap_of(fit.scores) is not None
    assert_contract(fit, X)
    fit.save(tmp_path / "model.npz")
    assert np.array_equal(ea.load(tmp_path / "model.npz").scores, fit.scores)


RESIDENT = """
import sys, numpy, h5py, zarr, pyarrow.parquet, eigenaxis
def status(key):
    return next(int(line.split()[1]) * 1024 for line in open("/proc/self/status") if line.startswith(key))
for path in sys.argv[1:]:
    eigenaxis.pca(path.replace("large", "small"), 10)  # Libraries load their code here.
    open("/proc/self/clear_refs", "w").write("5")
    before = status("VmRSS")
    fit = eigenaxis.pca(path, 10, memory="24MB")
    print(status("VmHWM") - before, fit.variance[0])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of resident memory from /proc")
def test_a_file_ten_times_the_budget_stays_inside_it(tmp_path):
    piece = decaying(10_000, 50, dtype=np.float32)
    X = np.tile(piece, (120, 1))
    for suffix in SUFFIXES:
        write(tmp_path / f"small{suffix}", X[:50_000], (10_000, 10))
    paths = [write(tmp_path / f"large{suffix}", X, (50_000, 2)) for suffix in SUFFIXES[2:]]
    paths += [write(tmp_path / f"large{suffix}", X) for suffix in SUFFIXES[:2]]
    lines = subprocess.run([sys.executable, "-c", RESIDENT, *paths], capture_output=True, check=True).stdout
    peaks, variances = np.loadtxt(lines.splitlines()).T
    assert X.nbytes == 10 * 24e6
    assert (peaks < 24e6).all(), peaks
    np.testing.assert_allclose(variances, np.linalg.eigvalsh(np.cov(piece.T, ddof=0))[-1], rtol=1e-4)


@pytest.mark.parametrize("suffix", [".npy", ".h5"])
def test_ctrl_c_stops_within_a_few_slabs(suffix, tmp_path):
    matrix, taken = as_matrix(write(tmp_path / f"X{suffix}", decaying(40_000, 20)), memory="400kB"), []

    def task(block, span):
        taken.append(span)
        if span.start == 0:
            os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.01)
        return 0

    with pytest.raises(KeyboardInterrupt):
        matrix.reduce(0, task, "Reading")
    assert len(taken) < len(matrix.spans(0)) / 4


def test_the_next_slab_is_read_while_this_one_is_used():
    started = [threading.Event() for _ in range(3)]
    for _, span in read_ahead(lambda span: started[span.start].set(), [slice(i, i + 1) for i in range(3)]):
        assert span.stop == 3 or started[span.stop].wait(30)
        assert not any(event.is_set() for event in started[span.stop + 1 :])


def test_open_hdf5_datasets_and_zarr_arrays(tmp_path):
    X = decaying(300, 8)
    assert_contract(ea.pca(zarr.array(X, chunks=(70, 3)), 3), X)
    with h5py.File(tmp_path / "X.h5", "w") as file:
        dataset = file.create_dataset("group/X", data=X, compression="gzip")
        assert_contract(ea.pca(dataset, 3), X)
    with pytest.raises(InputError, match="closed"):
        ea.pca(dataset, 3)


def test_parquet_types_labels_and_nulls(tmp_path):
    path, steps = tmp_path / "X.parquet", np.arange(40)
    columns = {"time": 1_700_000_000_000_000_001 + 3 * steps, "count": steps.astype(np.int8) % 7}
    pq.write_table(pa.table(columns), path, row_group_size=9)
    fit = ea.pca(path)
    assert list(fit.column_labels) == ["time", "count"]
    assert_contract(fit, np.column_stack(list(columns.values())))

    pq.write_table(pa.table({"a": [1, 2, None], "b": [True, False, True], "name": ["x", "y", "z"]}), path)
    assert np.array_equal(read(open_matrix(path, ["b", "a"]), 0), [[1, 1], [0, 2], [1, np.nan]], equal_nan=True)
    with pytest.raises(InputError, match=r"NaN at row 2, column 0 \('a'\)"):
        ea.pca(open_matrix(path, ["a", "b"]))
    with pytest.raises(InputError, match="do not hold numbers: 'name'"):
        ea.pca(path)


@pytest.mark.parametrize("suffix", [".npy", ".h5", ".parquet"])
@pytest.mark.parametrize("share", [0, 0.01, 0.7])
def test_truncated_files_are_refused(suffix, share, tmp_path):
    path = write(tmp_path / f"X{suffix}", decaying(500, 4))
    os.truncate(path, int(share * path.stat().st_size))
    with pytest.raises(InputError, match=f"X{suffix} cannot be read"):
        ea.pca(path)


def test_other_bad_files_are_refused(tmp_path):
    zarr.create_array(tmp_path / "X.zarr", data=decaying(100, 4), chunks=(50, 4))
    (tmp_path / "X.zarr/c/1/0").write_bytes(b"damaged")
    np.save(tmp_path / "objects.npy", np.array([[{}, {}]]))
    np.save(tmp_path / "cube.npy", np.zeros((2, 2, 2)))
    with h5py.File(tmp_path / "two.h5", "w") as file:
        file["a"] = file["b"] = np.eye(3)
    for name, message in [
        ("X.zarr", "X.zarr cannot be read in rows"),
        ("objects.npy", "cannot be read as a NumPy file"),
        ("cube.npy", "2-D matrix"),
        ("two.h5", "several matrices: 'a', 'b'"),
        ("absent.npy", "does not exist"),
        ("table.csv", r"eigenaxis\.table\.pca"),
    ]:
        with pytest.raises(InputError, match=message):
            ea.pca(tmp_path / name)


@pytest.mark.parametrize(
    ("line", "folder", "limit", "used"),
    [("0::", "", "memory.max", "anon"), ("4:memory:", "memory", "memory.limit_in_bytes", "total_rss")],
)
def test_limits_of_the_process_group_and_its_parents_count(line, folder, limit, used, tmp_path):
    files = {"proc/self/cgroup": f"2:cpu:/\n{line}/jobs/one/step\n"}
    for level, allowed in [("jobs", 1000), ("jobs/one", 5000), ("jobs/one/step", "max")]:
        files[f"sys/fs/cgroup/{folder}/{level}/{limit}"] = f"{allowed}\n"
        files[f"sys/fs/cgroup/{folder}/{level}/memory.stat"] = f"file 900\n{used} 300\n"
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert sorted(cgroup_room(tmp_path)) == [700, 4700]
