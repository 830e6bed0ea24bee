import json
from dataclasses import replace

import mdtraj
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import eigenaxis as ea
from eigenaxis.cli.dynamics import mode_numbers
from eigenaxis.dynamics.readers import open_run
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
