import struct
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from MDAnalysis import Universe, transformations
from mdtraj.formats import XTCTrajectoryFile
from numpy.testing import assert_allclose

import eigenaxis as ea
from eigenaxis.dynamics.readers import gromacs, open_run
from tests.dynamics.molecules import CUBE, DODECAHEDRON, expected_variance, helix

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")
BINARY = ["xtc", "trr", "dcd", "nc"]
# XTC keeps 0.01 Å and PDB 0.001 Å.
TOLERANCE = {"xtc": 2e-2, "pdb": 2e-3}


@pytest.mark.parametrize(
    ("topology", "trajectory"),
    [("gro", "xtc"), ("pdb", "trr"), ("psf", "dcd"), ("prmtop", "nc"), ("psf", "pdb"), (None, "pdb")],
)
def test_each_format_is_read_and_made_whole_and_nothing_is_written(protein, tmp_path, topology, trajectory):
    split = protein.wrapped(DODECAHEDRON, breathing=0.01 * (trajectory != "pdb"))
    paths = [split.write(tmp_path / f"top.{topology}", topology=True)] if topology else []
    paths.append(split.write(tmp_path / f"run.{trajectory}"))
    fit = ea.dynamics.pca(*paths)
    assert_allclose(fit.variance, expected_variance(protein), rtol=TOLERANCE.get(trajectory, 1e-4))
    assert sorted(tmp_path.iterdir()) == sorted(paths)


@pytest.mark.parametrize("suffix", BINARY)
def test_readers_agree_with_mdanalysis_on_any_frames_and_atoms(protein, tmp_path, suffix):
    path = protein.wrapped(DODECAHEDRON).write(tmp_path / f"run.{suffix}")
    run, steps = open_run(path), [step.copy() for step in Universe(str(path), to_guess=()).trajectory]

    @given(st.sets(st.integers(0, 29), min_size=1), st.sets(st.integers(0, 50), min_size=1))
    def check(frames, atoms):
        frames, atoms = np.array(sorted(frames)), np.array(sorted(atoms))
        positions, boxes = run.read(frames, atoms)
        assert_allclose(positions, [steps[frame].positions[atoms] for frame in frames], rtol=1e-6)
        assert_allclose(boxes, [steps[frame].triclinic_dimensions for frame in frames], atol=1e-4)

    check()
    assert_allclose(run.times, [step.time for step in steps], atol=1e-4)


def test_xtc_is_read_where_the_decoder_is_not_exported(protein, tmp_path, monkeypatch):
    run = open_run(protein.write(tmp_path / "run.xtc"))
    frames, atoms = np.array([0, 3, 4, 29]), np.arange(5, 20)
    usual = run.read(frames, atoms)[0]
    monkeypatch.setattr(gromacs, "_xdrfile", lambda: None)
    assert np.array_equal(run.read(frames, atoms)[0], usual)


@pytest.mark.parametrize("problem", ["unloadable", "partly exported"])
def test_a_library_that_cannot_be_called_is_not_used(monkeypatch, problem):
    def load(path):
        if problem == "unloadable":
            raise OSError(path)
        return SimpleNamespace(read_xtc=None)

    monkeypatch.setattr(gromacs, "ctypes", SimpleNamespace(CDLL=load))
    assert gromacs._xdrfile.__wrapped__() is None


@pytest.mark.parametrize("spread", [0.002, 0.1, 3, 500, 3000, 20_000])
def test_sound_xtc_streams_of_any_extent_pass_the_check(tmp_path, spread):
    rng = np.random.default_rng(0)
    positions = rng.uniform(0, spread, (40, 30, 1, 3)) + rng.normal(0, 0.05, (40, 30, 3, 3)) * min(spread, 1)
    with XTCTrajectoryFile(str(tmp_path / "run.xtc"), "w") as file:
        file.write(positions := positions.reshape(40, 90, 3).astype(np.float32))
    found = open_run(tmp_path / "run.xtc").read(np.arange(40), np.arange(90))[0]
    assert_allclose(found, 10 * positions, rtol=1e-6, atol=0.006)


def test_an_array_in_nanometres_is_refused(protein, files):
    for attempt in (partial(ea.dynamics.pca, files[0]), ea.dynamics.pca(*files).project):
        with pytest.raises(ea.InputError, match="not in Å"):
            attempt(protein.frames / 10)


def test_xtc_of_under_ten_atoms(tmp_path):
    tiny = helix(2).tumbling()
    assert_allclose(
        open_run(tiny.write(tmp_path / "run.xtc")).read(np.arange(30), np.arange(8))[0], tiny.frames, atol=1e-5
    )


def test_trr_in_double_precision_with_frames_of_velocities_alone(protein, tmp_path):
    atoms = len(protein.names)
    with (tmp_path / "run.trr").open("wb") as file:
        for step, frame in enumerate(protein.frames.astype(float).repeat(2, axis=0)):
            sizes = (0, 0, 72, 0, 0, 0, 0, 24 * atoms * (step % 2), 24 * atoms, 0, atoms, step, 0)
            file.write(struct.pack(">3i12s13i2d", 1993, 13, 12, b"GMX_trn_file", *sizes, step, 0))
            file.write(np.vstack([9 * np.eye(3), *[frame / 10] * (step % 2), -frame]).astype(">f8").tobytes())
    fit = ea.dynamics.pca(protein.write(tmp_path / "top.psf"), tmp_path / "run.trr", select="protein")
    assert_allclose(fit.variance, expected_variance(protein, np.arange(48)), rtol=1e-6)
    assert_allclose(fit.timeline.times, np.arange(1, 60, 2))


def dcd_bytes(frames, order="<", cell=None, free=None):
    """A CHARMM DCD. Later frames hold only the `free` atoms."""

    def record(payload):
        return struct.pack(f"{order}i", len(payload)) + payload + struct.pack(f"{order}i", len(payload))

    atoms = frames.shape[1]
    fixed = 0 if free is None else atoms - len(free)
    control = struct.pack(f"{order}9if10i", len(frames), 0, 1, *[0] * 5, fixed, 1.0, cell is not None, *[0] * 8, 24)
    parts = [b"CORD" + control, struct.pack(f"{order}i80s", 1, b"test"), struct.pack(f"{order}i", atoms)]
    parts += [] if free is None else [(free + 1).astype(f"{order}i4").tobytes()]
    for number, frame in enumerate(frames):
        parts += [] if cell is None else [np.array(cell, f"{order}f8").tobytes()]
        parts += [axis.astype(f"{order}f4").tobytes() for axis in (frame[free] if fixed and number else frame).T]
    return b"".join(map(record, parts))


def test_dcd_that_is_big_endian_with_charmms_symmetric_box(protein, files):
    box = np.array([[60.0, -9, -7], [-9, 62, -8], [-7, -8, 61]])
    wrapped = protein.frames @ np.linalg.inv(box) % 1 @ box
    files[1].write_bytes(dcd_bytes(wrapped, ">", box[np.tril_indices(3)]))
    assert_allclose(ea.dynamics.pca(*files).variance, expected_variance(protein), rtol=1e-4)


def test_dcd_with_fixed_atoms(tmp_path):
    molecules = helix()
    molecules.frames[:, :8] = molecules.frames[0, :8]
    (tmp_path / "run.dcd").write_bytes(dcd_bytes(molecules.frames, free=np.arange(8, 48)))
    fit = ea.dynamics.pca(molecules.write(tmp_path / "top.psf"), tmp_path / "run.dcd")
    assert_allclose(fit.variance, expected_variance(molecules), rtol=1e-4)


@pytest.mark.parametrize("style", ["gromacs", "vmd"])
def test_pdb_files_with_a_box_for_each_model_or_no_model_records(protein, tmp_path, style):
    split, lines = protein.wrapped(CUBE, breathing=0.01 * (style == "gromacs")), []
    for number, model in enumerate(split.write(tmp_path / "run.pdb").read_text().split("MODEL")[1:]):
        cell = "CRYST1{:9.3f}{:9.3f}{:9.3f}{:7.2f}{:7.2f}{:7.2f} P 1".format(*split.box[number])
        atoms = [line for line in model.splitlines() if line.startswith("ATOM")]
        lines += [cell, "MODEL 1", *atoms, "ENDMDL"] if style == "gromacs" else [*[cell][number:], *atoms, "END"]
    (tmp_path / "run.pdb").write_text("\r\n".join(lines))
    assert_allclose(ea.dynamics.pca(tmp_path / "run.pdb").variance, expected_variance(protein), rtol=2e-3)


def test_universes_and_atom_groups(protein, files):
    universe = Universe(*files)
    universe.trajectory[7]
    for source in (universe, protein.wrapped(CUBE).universe(), Universe(files[0], [files[1]], in_memory=True)):
        assert_allclose(ea.dynamics.pca(source, 4).variance, expected_variance(protein, count=4), rtol=1e-4)
    assert_allclose(ea.dynamics.pca(universe.atoms[:20]).variance, expected_variance(protein, np.arange(20)), rtol=1e-4)
    assert ea.dynamics.pca(Universe(files[0], [files[1], files[1]]), start=25, stop=40).model.n_rows == 15
    assert universe.trajectory.frame == 7


def test_a_universes_transformations_are_applied(protein, files):
    def stretch(step):
        step.positions *= 1.1
        return step

    universe = Universe(*files, transformations=[transformations.translate([1, 2, 3]), stretch])
    universe.trajectory[3]
    assert_allclose(ea.dynamics.pca(universe).variance, 1.21 * expected_variance(protein), rtol=1e-4)
    assert universe.trajectory.frame == 3


def test_arrays_with_and_without_masses_a_box_and_a_topology(protein, files):
    chain = protein.only(np.arange(48))
    before, expected = chain.frames.copy(), expected_variance(chain, np.arange(48))
    assert_allclose(ea.dynamics.pca(chain.frames, masses=chain.masses).variance, expected, rtol=1e-4)
    split = chain.wrapped(DODECAHEDRON)
    assert_allclose(ea.dynamics.pca(split.frames, masses=chain.masses, box=split.box).variance, expected, rtol=1e-4)
    assert_allclose(ea.dynamics.pca(files[0], protein.frames).variance, expected_variance(protein), rtol=1e-4)
    bare = ea.dynamics.pca(protein.frames[:, protein.carbons].reshape(30, -1), 3)
    assert_allclose(bare.variance, expected_variance(protein, count=3) / 12.011, rtol=1e-4)
    assert bare.units["variance"] == "Å²"
    assert np.array_equal(chain.frames, before)


def test_start_stop_and_step_apply_to_each_run(protein, files):
    fit = ea.dynamics.pca(files[0], [files[1], files[1]], 4, start=3, stop=-2, step=4)
    used = np.arange(3, 28, 4)
    assert_allclose(fit.variance, expected_variance(protein, count=4, frames=np.tile(used, 2)), rtol=1e-4)
    assert fit.row_labels.tolist() == [*used, *(used + 30)]


def test_a_folder_of_structures_keeps_its_first(protein, tmp_path):
    singles = [replace(protein, frames=protein.frames[[i]]) for i in range(4)]
    paths = [single.write(tmp_path / f"{i}.pdb", topology=True) for i, single in enumerate(singles)]
    fit = ea.dynamics.pca(paths[0], paths[1:])
    assert_allclose(fit.variance, expected_variance(protein, count=3, frames=slice(4)), rtol=2e-3)


def test_fits_from_several_threads_leave_the_warning_filters_alone(protein, files):
    before, universe = list(warnings.filters), Universe(*files, transformations=[transformations.translate([1, 2, 3])])
    with ThreadPoolExecutor(4) as pool:
        fits = list(pool.map(lambda inputs: ea.dynamics.pca(*inputs), [files, [universe]] * 4))
    assert_allclose([fit.variance for fit in fits], [expected_variance(protein)] * 8, rtol=1e-4)
    assert warnings.filters == before


@pytest.mark.parametrize("suffix", ["xtc", "dcd"])
@pytest.mark.parametrize("reference", ["first", "mean"])
def test_streaming_gives_what_memory_gives(tmp_path, suffix, reference):
    split = helix(10, 600).tumbling().wrapped(CUBE)
    paths = split.write(tmp_path / "top.gro"), split.write(tmp_path / f"run.{suffix}")
    held = ea.dynamics.pca(*paths, 3, select="all", reference=reference)
    with ea.threads(2):
        streamed = ea.dynamics.pca(*paths, 3, select="all", reference=reference, memory="500kB")
    assert streamed.rows.nbytes == 0 < held.rows.nbytes
    assert_allclose(streamed.variance, held.variance, rtol=1e-4)
    assert_allclose(streamed.scores, held.scores, atol=2e-2)
    assert_allclose(streamed.spectrum, held.spectrum, rtol=1e-3)
    assert_allclose(streamed.cross_correlation(), held.cross_correlation(), atol=1e-4)
    assert streamed.changes == held.changes


@pytest.mark.parametrize("suffix", ["xtc", "trr", "dcd", "ncdf"])
@pytest.mark.parametrize(("frame", "memory"), [(0, None), (17, None), (17, "100kB")])
def test_an_atom_thrown_a_few_angstroms_in_one_frame_is_refused(protein, files, tmp_path, suffix, frame, memory):
    frames, (before, atom) = protein.frames.copy(), protein.carbons[4:6]
    frames[frame, atom] += 0.7 * (frames[frame, atom] - frames[frame, before])
    path = replace(protein, frames=frames).write(tmp_path / f"run.{suffix}")
    with pytest.raises(ea.InputError, match=f"damaged at frame {frame}: atoms .*{atom + 1}"):
        ea.dynamics.pca(files[0], path, memory=memory)
    assert len(ea.dynamics.pca(files[0], path, whole=False).scores) == len(frames)


def test_a_damaged_precision_is_refused(protein, files, tmp_path):
    path = protein.write(tmp_path / "run.xtc")
    content = bytearray(path.read_bytes())
    content[open_run(path).offsets[5] + 57] ^= 0x10
    path.write_bytes(content)
    with pytest.raises(ea.InputError, match="damaged at frame 5"):
        ea.dynamics.pca(files[0], path)


def test_a_frame_of_zeros_is_refused(protein):
    frames = protein.frames.copy()
    frames[20:] = 0
    with pytest.raises(ea.InputError, match="--stop 20"):
        ea.dynamics.pca(frames)


def test_new_frames_can_be_diagnosed(files):
    fit = ea.dynamics.pca(*files, 3)
    assert_allclose(fit.diagnose(files[1]).q, fit.diagnose().q, rtol=1e-3)


@pytest.mark.parametrize(("start", "rows"), [(19, 30), (0, 31)])
def test_the_frame_that_a_continuation_repeats_counts_once(protein, files, tmp_path, start, rows):
    with XTCTrajectoryFile(str(protein.write(tmp_path / "whole.xtc"))) as file:
        positions = file.read()[0]
    parts = [str(tmp_path / name) for name in ("first.xtc", "second.xtc")]
    for path, frames, time in zip(parts, (positions[:20], positions[19:]), (0, start), strict=True):
        with XTCTrajectoryFile(path, "w") as file:
            file.write(frames, time + np.arange(len(frames), dtype="f4"))
    fit = ea.dynamics.pca(files[0], parts)
    assert len(fit.scores) == rows
    if start:
        assert_allclose(fit.variance, expected_variance(protein), rtol=TOLERANCE["xtc"])
