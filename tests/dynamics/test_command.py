import gzip
import json
import os
from dataclasses import replace

import mdtraj
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import eigenaxis as ea
from eigenaxis.cli.dynamics import mode_numbers
from eigenaxis.dynamics.readers import gromacs, open_run
from tests.dynamics.molecules import CUBE, expected_variance

BINARY = ["xtc", "trr", "dcd", "nc"]


def test_the_command_writes_files_that_other_tools_read(cli, protein, files, tmp_path):
    out, end = tmp_path / "out", protein.write(tmp_path / "end.pdb", topology=True)
    printed = cli("dynamics", *files, files[1], "-k", 3, "-o", out, "--filter", "1,3", "--overlap", end)
    fit, summary = ea.dynamics.pca(files[0], [files[1]] * 2, 3), json.loads((out / "summary.json").read_text())
    assert "u·Å²" in printed
    assert_allclose(summary["variance"], expected_variance(protein, count=3) * 58 / 59, rtol=1e-4)
    assert_allclose(summary["overlap"], fit.overlap(end))
    assert_allclose(summary["runs"]["rmsip"], 1, atol=1e-5)
    assert summary["entropy"]["schlitter"] == pytest.approx(
        pl.read_csv(out / "spectrum.csv")["schlitter_entropy"].sum()
    )
    assert_allclose(10 * mdtraj.load(out / "average.pdb").xyz[0], fit.average, atol=1e-3)
    movie = fit.transform(10 * mdtraj.load(out / "mode_PC2.pdb").xyz, whiten=True)
    assert_allclose(movie, np.outer(np.linspace(-2, 2, 11), [0, 1, 0]), atol=1e-2)
    filtered = 10 * mdtraj.load(out / "filtered.dcd", top=out / "average.pdb").xyz
    assert_allclose(fit.transform(filtered), fit.scores * [1, 0, 1], atol=1e-3)
    nmd = [line.split() for line in (out / "modes.nmd").read_text().splitlines()]
    assert_allclose(
        [list(map(float, line[3:])) for line in nmd if line[0] == "mode"], fit.modes.reshape(3, -1), atol=1e-5
    )
    assert_allclose(pl.read_csv(out / "cross_correlation.csv")[:, 1:], fit.cross_correlation(), atol=1e-4)
    page = (out / "report.html").read_text()
    assert all(text in page for text in ("Projections over time", "free-energy surface", "Motion by residue"))
    cli("project", out / "model.npz", files[1], "-o", tmp_path / "new", "--step", 2)
    assert_allclose(pl.read_csv(tmp_path / "new" / "scores.csv")[:, 1:], fit.scores[:30:2], atol=1e-3)


def test_options_reach_the_library(cli, files, tmp_path):
    arguments = "--no-mass", "--reference", "mean", "--start", 2, "--stop", 25, "--step", 2, "--no-report"
    cli("dynamics", *files, "--select", "name N O", "--fit-select", "name C", *arguments, "-o", tmp_path / "out")
    window = {"start": 2, "stop": 25, "step": 2}
    fit = ea.dynamics.pca(*files, select="name N O", fit_select="name C", mass=False, reference="mean", **window)
    assert_allclose(pl.read_csv(tmp_path / "out" / "scores.csv")[:, 1:], fit.scores, atol=1e-5)
    cli("dynamics", *files, "--dihedral", "-o", tmp_path / "out")
    assert pl.read_csv(tmp_path / "out" / "loadings.csv")[0, 0] == "ALA1:psi:cos"
    assert not (tmp_path / "out" / "average.pdb").exists()


@pytest.mark.parametrize("suffix", [*BINARY, "pdb"])
def test_a_filtered_trajectory_in_each_format(files, tmp_path, suffix):
    fit = ea.dynamics.pca(*files)
    fit.write_filtered(tmp_path / f"filtered.{suffix}", [1, 2])
    positions, _ = open_run(tmp_path / f"filtered.{suffix}").read(np.arange(30), np.arange(12))
    assert_allclose(positions, fit.filtered([1, 2]), atol=6e-3)


@pytest.mark.parametrize("memory", [None, "400kB"])
@pytest.mark.parametrize("r", [0, 0.95, 1])
def test_auto_keeps_planted_modes_and_neither_red_noise_nor_diffusion(r, memory):
    rng = np.random.default_rng(0)
    noise = lfilter([1], [1, -r], rng.standard_normal((400, 60, 3)), axis=0)
    frames = rng.uniform(-20, 20, (60, 3)) + 0.1 * noise / noise.std(axis=0).mean()
    modes = np.tensordot(np.sin(np.arange(400)[:, None] * [0.1, 0.23]) * [0.6, 0.4], rng.standard_normal((2, 60, 3)), 1)
    for count, values in ((0, frames), (2, frames + modes)):
        assert ea.dynamics.pca(values, "auto", memory=memory).n_components == count
        assert ea.dynamics.pca(values, memory=memory).significance().n_significant == count


@pytest.mark.parametrize("atoms", [4, 5, 10])
def test_the_null_modes_of_a_small_molecule_do_not_make_the_others_real(protein, atoms):
    frames = protein.frames[0, :atoms] + np.random.default_rng(0).normal(0, 0.05, (2000, atoms, 3))
    assert ea.dynamics.pca(frames, "auto").n_components == 0


def test_the_command_with_no_mode_above_the_noise(cli, protein, files, tmp_path):
    walk = np.random.default_rng(0).normal(0, 0.02, (100, 51, 3)).cumsum(axis=0)
    np.save(tmp_path / "walk.npy", protein.frames[0] + walk)
    arguments = files[0], tmp_path / "walk.npy", "--select", "protein", "-k", "auto", "-o", tmp_path / "out"
    assert "0 components" in cli("dynamics", *arguments)


def test_names_stay_text(protein, tmp_path):
    names, resnames = protein.names.astype("U8"), protein.resnames.astype("U16")
    names[0], resnames[:4] = "%d$x", "=[exec ls]<b>"
    ea.dynamics.pca(replace(protein, names=names, resnames=resnames).universe(), select="all").write(
        tmp_path, report=False
    )
    assert not set("[]$") & set((tmp_path / "modes.nmd").read_text())
    assert ",=" not in (tmp_path / "cross_correlation.csv").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--select", "name XX"], "selection is empty"),
        (["--select", ""], "selection is empty"),
        (["--fit-select", "resid 99"], "fit_select 'resid 99'"),
        (["--select", "nmae CA"], "'nmae CA'"),
        (["--select", "index 0 1"], "one line"),
        (["--start", 30], "has 30 frames"),
        (["--stop", 1], "at least 2"),
        (["--temperature", -5], "kelvin"),
        (["--reference", "absent.pdb"], "absent.pdb"),
        (["--filter", "11"], "modes 1 to 10"),
        (["--dihedral", "--filter", "1"], "--filter is for coordinates"),
    ],
)
def test_bad_options_are_named(cli, files, tmp_path, arguments, message):
    assert message in cli("dynamics", *files, *arguments, "-o", tmp_path / "out", status=2)
    assert not (tmp_path / "out").exists()


def test_wrong_files_are_named(cli, protein, files, tmp_path):
    def refusal(*paths):
        return cli("dynamics", *paths, "-o", tmp_path / "out", status=2)

    fewer = protein.only(np.arange(48)).write(tmp_path / "fewer.xtc")
    assert f"top.psf has 51 atoms, but {fewer} has 48" in refusal(*files, fewer)
    assert "is a trajectory (XTC)" in refusal(fewer, files[0])
    assert "holds no frames" in refusal(files[0])
    frames = protein.frames.copy()
    frames[7, 5, 1] = np.nan
    assert "frame 7: atom 6" in refusal(files[0], replace(protein, frames=frames).write(tmp_path / "nan.dcd"))
    (tmp_path / "two.gro").write_text(2 * protein.write(tmp_path / "one.gro").read_text())
    assert "several frames" in refusal(files[0], tmp_path / "two.gro")
    for content in (b"", b"some words\n" * 50, bytes(range(256)) * 9):
        for suffix in (*BINARY, "pdb", "txt"):
            (bad := tmp_path / f"bad.{suffix}").write_bytes(content)
            assert bad.name in refusal(files[0], bad)
        for suffix in ("pdb", "gro", "psf", "tpr", "prmtop"):
            (bad := tmp_path / f"bad.{suffix}").write_bytes(content)
            assert bad.name in refusal(bad, files[1])


@pytest.mark.parametrize("suffix", [*BINARY, "pdb"])
def test_a_cut_off_file_is_named_and_its_whole_frames_can_be_used(cli, protein, files, tmp_path, suffix):
    path = protein.wrapped(CUBE, breathing=0).write(tmp_path / f"cut.{suffix}")
    path.write_bytes(path.read_bytes()[:-150])
    printed = cli("dynamics", files[0], path, "-o", tmp_path / "out", status=2)
    assert all(text in printed for text in (path.name, "cut off", "--stop 29"))
    expected = expected_variance(protein, count=3, frames=slice(29))
    assert_allclose(ea.dynamics.pca(files[0], path, 3, stop=29).variance, expected, rtol=1e-2)


@pytest.mark.parametrize("suffix", [*BINARY, "pdb"])
def test_a_file_cut_or_changed_anywhere_is_read_or_refused(protein, files, tmp_path, suffix):
    path = protein.wrapped(CUBE, breathing=0).write(tmp_path / f"run.{suffix}")
    content, intact = path.read_bytes(), open_run(path).read(np.arange(30), np.arange(51))[0]

    @given(st.integers(0, len(content) - 1), st.integers(0, 250), st.binary(min_size=4, max_size=4))
    def check(length, word, replacement):
        path.write_bytes(content[:length])
        try:
            run = open_run(path)
            positions, _ = run.read(np.arange(run.n_frames), np.arange(run.n_atoms))
            assert np.array_equal(positions, intact[: run.n_frames, : run.n_atoms])
        except ea.InputError as error:
            assert path.name in str(error)
        path.write_bytes(content[: 4 * word] + replacement + content[4 * word + 4 :])
        try:
            assert np.isfinite(ea.dynamics.pca(files[0], path, 2).variance).all()
        except ea.InputError as error:
            assert path.name in str(error) or files[0].name in str(error)

    check()


def test_endless_lines_and_false_counts_are_refused_unparsed(cli, protein, files, tmp_path):
    def refusal(path, *before):
        printed = cli("dynamics", *before, path, *files[1:], "-o", tmp_path / "out", status=2)
        assert path.name in printed
        return printed

    for suffix in ("pdb", "gro", "psf", "prmtop"):
        os.truncate(path := protein.write(tmp_path / f"padded.{suffix}", topology=True), 10**8)
        assert "not lines of plain text" in refusal(path)
    assert "not lines of plain text" in refusal(tmp_path / "padded.gro", files[0])
    for suffix, count in (("gro", "51\n"), ("psf", "51 !NATOM"), ("prmtop", "      51")):
        path = protein.write(tmp_path / f"many.{suffix}", topology=True)
        path.write_text(path.read_text().replace(count, count.lstrip().replace("51", "99999999"), 1))
        assert "announces more atoms" in refusal(path)
    (path := tmp_path / "bomb.pdb.gz").write_bytes(gzip.compress(b"\n" * 10**6) * 100)
    assert "unpacks" in refusal(path)


@pytest.mark.parametrize("exported", [True, False])
def test_no_damage_to_an_xtc_stream_reaches_the_decoder(protein, tmp_path, monkeypatch, exported):
    if not exported:
        monkeypatch.setattr(gromacs, "_xdrfile", lambda: None)
    path, rng, refused = protein.write(tmp_path / "run.xtc"), np.random.default_rng(0), 0
    content = path.read_bytes()[: open_run(path).offsets[1]]
    for _ in range(500):
        place, length = rng.integers(56, len(content) - 16), rng.integers(1, 17)
        path.write_bytes(content[:place] + rng.bytes(length) + content[place + length :])
        try:
            open_run(path).read(np.arange(1), np.arange(51))
        except ea.InputError as error:
            assert path.name in str(error)
            refused += 1
    assert refused > 300


def test_damage_inside_an_xtc_frame_is_noticed_where_it_throws_atoms_out(protein, files, tmp_path):
    path = protein.write(tmp_path / "run.xtc")
    content, place = bytearray(path.read_bytes()), open_run(path).offsets[5] + 92
    content[place : place + 5] = b"\xff" * 5
    path.write_bytes(content)
    with pytest.raises(ea.InputError, match="damaged at frame 5"):
        ea.dynamics.pca(files[0], path)


@given(st.lists(st.tuples(st.integers(1, 50), st.integers(0, 4)), min_size=1), st.text("0123-, x", max_size=8))
def test_lists_of_modes(ranges, noise):
    text = ",".join(f"{first}-{first + more}" if more else str(first) for first, more in ranges)
    assert mode_numbers(text) == [mode for first, more in ranges for mode in range(first, first + more + 1)]
    try:
        assert min(mode_numbers(noise)) >= 1
    except ea.InputError as error:
        assert "--filter" in str(error)


def test_a_runs_name_is_escaped_once_in_a_figure(protein, files, tmp_path):
    fit = ea.dynamics.pca(files[0], protein.write(tmp_path / "a$b.dcd"), 2)
    assert fit.plot.projections().lines[0].get_label().strip() == r"a\$b.dcd"
