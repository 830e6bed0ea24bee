"""Workbooks, Parquet, arrays, data frames and standard input."""

import contextlib
import datetime
import gzip
import re
import zipfile
from io import BytesIO

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import io, sparse

import eigenaxis as ea
from eigenaxis.table import parquet
from tests.table.samples import CITIES, NAMES, PEOPLE, VALUES, assert_is_pca_of, rows, text

X = VALUES / 7  # Every digit of a double is in use.
DAYS = [datetime.date(2024, 1, 1 + day) for day in range(len(X))]
COLUMNS = {"person": PEOPLE, **dict(zip(NAMES, X.T, strict=True)), "city": CITIES, "seen": DAYS, "ok": X[:, 2] > 0}


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, table in sheets.items():
        sheet = book.create_sheet(title)
        for row in table:
            sheet.append(row)
    book.save(path)
    return path


SHEET = [list(COLUMNS), *map(list, pl.DataFrame(COLUMNS).rows())]


@pytest.mark.parametrize(
    "make",
    [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table, dict, lambda columns: pd.DataFrame(columns).astype(object)],
)
def test_frames(make):
    fit = ea.table.pca(make(COLUMNS))
    assert_is_pca_of(fit, X)
    assert list(fit.row_labels) == PEOPLE
    assert fit.unused_columns == {"person": "text", "city": "text", "seen": "date", "ok": "text"}


def test_pandas_keeps_its_index_and_is_not_changed():
    frame = pd.DataFrame(COLUMNS).set_index("person").astype({"city": "category"})
    frame.iloc[3, 0] = np.nan
    before = frame.copy()
    fit = ea.table.pca(frame, 2, missing="drop")
    assert list(fit.scores.index) == PEOPLE[:3] + PEOPLE[4:]
    pd.testing.assert_frame_equal(fit.transform(frame.dropna()), fit.scores)
    pd.testing.assert_frame_equal(frame, before)


def test_a_stray_word_in_a_frame_is_named():
    frame = pd.DataFrame(COLUMNS).astype(object)
    frame.iloc[4, 2] = "lost"
    with pytest.raises(ea.InputError, match="row 5, column 'income': 'lost'"):
        ea.table.pca(frame)


@pytest.mark.parametrize("write", [pl.DataFrame.write_parquet, pl.DataFrame.write_ipc])
def test_columnar_files_whatever_their_name(tmp_path, write):
    write(pl.DataFrame(COLUMNS), path := tmp_path / "table [1].csv")
    assert_is_pca_of(ea.table.pca(path), X)
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(ea.InputError, match="cannot be read"):
        ea.table.pca(path)


@pytest.mark.parametrize("group", [100, 2500, 10_000])
def test_parquet_beyond_the_budget_streams(tmp_path, monkeypatch, group):
    monkeypatch.setattr(parquet, "_ROWS_AT_ONCE", 3000)
    frame = pl.concat([pl.DataFrame(COLUMNS)] * 300).cast({"city": pl.Categorical})
    frame.write_parquet(tmp_path / "t.parquet", row_group_size=group)
    fit = ea.table.pca(tmp_path / "t.parquet", memory="200kB")
    assert_is_pca_of(fit, np.tile(X, (300, 1)))
    assert (fit.matrix.nbytes, list(fit.variables["city"])) == (0, CITIES * 300)


def test_a_workbook_is_read_without_rounding(tmp_path):
    offset = [["Survey"], [], *([None, *row] for row in SHEET)]
    fit = ea.table.pca(workbook(tmp_path / "t.xlsx", Notes=[["Read me"]], Data=offset))
    assert_is_pca_of(fit, X, rtol=1e-12)
    assert fit.variables["seen"][0] == "2024-01-01"


def test_numbers_typed_with_commas_among_true_ones(tmp_path):
    table = [["a", "b"], ["1,5", "3.273"], [2.125, "1.000"], ["4,25", 77]]
    assert ea.table.pca(workbook(tmp_path / "t.xlsx", Data=table)).mean == pytest.approx([2.625, 1450])


def test_sheets(tmp_path):
    bad = [[], *SHEET[:5], [*SHEET[5][:2], "oops", *SHEET[5][3:]]]
    path = workbook(tmp_path / "t.xlsx", First=bad, Second=SHEET, Blank=[])
    for sheet in ("second", 2):
        assert_is_pca_of(ea.table.pca(path, sheet=sheet), X)
    for sheet, message in [
        (None, "'First', 'Second'. Choose one with --sheet"),
        ("First", "sheet 'First', row 7, column 'income': 'oops'"),
        ("Blank", "no values"),
        ("Fourth", "no sheet 'Fourth'"),
    ]:
        with pytest.raises(ea.InputError, match=message):
            ea.table.pca(path, sheet=sheet)


def test_a_sheet_with_a_far_stray_cell_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = 1
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(ea.InputError, match="limit"):
        ea.table.pca(tmp_path / "t.xlsx")


def test_a_sheet_that_hides_its_size_cannot_end_the_process(tmp_path, saved):
    def rewritten(path):
        with zipfile.ZipFile(path) as old, zipfile.ZipFile(buffer := BytesIO(), "w") as new:
            for member in old.namelist():
                new.writestr(member, re.sub(rb"<dimension .*?>", b'<dimension ref="A1"/>', old.read(member)))
        return saved(buffer.getvalue())

    assert_is_pca_of(ea.table.pca(rewritten(workbook(tmp_path / "t.xlsx", Data=SHEET))), X)
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = 1
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(ea.InputError, match="damaged, or has a sheet that spans"):
        ea.table.pca(rewritten(tmp_path / "t.xlsx"))


def test_a_sheet_with_names_in_its_first_row(tmp_path):
    table = [*SHEET[:9], [], *SHEET[9:], ["Total", *X.sum(axis=0)], ["Source: a survey"]]
    fit = ea.table.pca(workbook(tmp_path / "t.xlsx", Data=table))
    assert_is_pca_of(fit, X, rtol=1e-12)
    assert (list(fit.row_labels), fit.column_labels, fit.variables["seen"][0]) == (PEOPLE, NAMES, "2024-01-01")
    table[12] = [*table[12][:2], "NA", *table[12][3:]]
    with pytest.raises(ea.InputError, match="row 13, column 'income': the value is missing"):
        ea.table.pca(workbook(tmp_path / "t.xlsx", Data=table), missing="error")


def test_npy(tmp_path):
    np.save(path := tmp_path / "t.npy", X)
    assert_is_pca_of(ea.table.pca(path), X)
    assert_is_pca_of(ea.table.pca(path, exclude=2), X[:, [0, 2, 3]])
    assert_is_pca_of(ea.table.pca(X.T, transpose=True), X)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ea.InputError, match="cut short"):
        ea.table.pca(path)


def test_matrix_market(tmp_path, saved):
    thin = np.where(np.random.default_rng(0).random(X.shape) < 0.4, X, 0)
    io.mmwrite(path := tmp_path / "t.mtx", sparse.coo_array(thin), precision=17)
    for file in (path, saved(gzip.compress(path.read_bytes()), "t.mtx.gz")):
        assert_is_pca_of(ea.table.pca(file), thin)
    with pytest.raises(ea.InputError, match="is damaged"):
        ea.table.pca(saved(path.read_bytes()[:300]))
    with pytest.raises(ea.InputError, match="limits"):
        ea.table.pca(saved("%%MatrixMarket matrix coordinate real general\n9999999999 5 1\n1 1 1\n"))


def test_zstandard(saved):
    assert_is_pca_of(ea.table.pca(saved(pa.compress(text().encode(), "zstd", asbytes=True))), VALUES)


@pytest.mark.parametrize("header", [True, False])
def test_transpose(saved, header):
    turned = list(zip(*rows(), strict=True))
    fit = ea.table.pca(saved("Title\n" + text(turned if header else turned[1:5])), transpose=True)
    assert_is_pca_of(fit, VALUES)
    assert fit.column_labels == NAMES
    if header:
        assert (list(fit.row_labels), list(fit.variables["city"])) == (PEOPLE, CITIES)


def test_transposed_frames_and_sheets(tmp_path):
    fit = ea.table.pca(pd.DataFrame(X.T, NAMES, PEOPLE), transpose=True)
    assert_is_pca_of(fit, X)
    assert list(fit.row_labels) == PEOPLE
    assert_is_pca_of(ea.table.pca(workbook(tmp_path / "t.xlsx", Data=zip(*SHEET, strict=True)), transpose=True), X)


def test_standard_input(cli, tmp_path):
    cli("table", "-", "-o", tmp_path, "--no-report", input=gzip.compress(text().encode()))
    assert ea.load(tmp_path / "model.npz").mean == pytest.approx(VALUES.mean(axis=0))
    assert "Standard input (-) is empty" in cli("table", "-", "-o", tmp_path, input=b"", status=2)


def test_zero_bytes_in_matrix_market_are_refused(saved):
    with pytest.raises(ea.InputError, match="not three numbers"):
        ea.table.pca(saved("%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 1\n2 2 1\0\0\0\n"))


def test_cut_zstandard_is_refused(saved):
    with pytest.raises(ea.InputError, match="cut short"):
        ea.table.pca(saved(pa.compress(text().encode(), "zstd", asbytes=True)[:-20]))


def test_a_damaged_workbook_gives_its_result_or_a_message(tmp_path, saved):
    content = workbook(tmp_path / "t.xlsx", Data=SHEET).read_bytes()
    for start in range(30, len(content), 97):
        with contextlib.suppress(ea.InputError):
            assert_is_pca_of(ea.table.pca(saved(content[:start] + b"\xff" * 8 + content[start + 8 :])), X)


@pytest.mark.parametrize("memory", [None, "1MB"])
def test_hdf5_and_zarr(tmp_path, memory):
    h5py, zarr = pytest.importorskip("h5py"), pytest.importorskip("zarr")
    tall = np.tile(X, (2000, 1))
    with h5py.File(tmp_path / "t.h5", "w") as file:
        file.create_dataset("values", data=tall.astype(">f8"), chunks=(1000, 3))
    zarr.create_array(tmp_path / "t.zarr", data=tall, chunks=(5000, 4))
    for path in (tmp_path / "t.h5", tmp_path / "t.zarr"):
        assert_is_pca_of(fit := ea.table.pca(path, memory=memory), tall)
        np.testing.assert_allclose(fit.project(path).scores, fit.scores, atol=1e-9)
    with pytest.raises(ea.InputError, match="is an HDF5 file"):
        ea.table.pca((tmp_path / "t.h5").rename(tmp_path / "t.h5ad"))


@pytest.mark.parametrize("shape", [(40, 9), (6, 90), (700, 200)])
@pytest.mark.parametrize("types", [["f8"], ["f8", "i4", "f8", "Float64", "u1", "f8", "f2"]])
def test_pandas_columns_keep_their_places_whatever_their_types(shape, types):
    values = np.random.default_rng(0).integers(0, 200, shape).astype(float)
    frame = pd.DataFrame(values, columns=[f"x{at}" for at in range(shape[1])], copy=False)
    frame = frame.astype(dict(zip(frame, np.resize(types, shape[1]), strict=True))) if len(types) > 1 else frame
    fit = ea.table.pca(frame, 2)
    np.testing.assert_allclose(fit.mean, values.mean(axis=0))
    np.testing.assert_allclose(fit.variance, np.linalg.eigvalsh(np.corrcoef(values.T))[:-3:-1])


def test_an_hdf5_matrix_too_large_to_copy_is_refused_at_once(tmp_path):
    with pytest.importorskip("h5py").File(tmp_path / "t.h5", "w") as file:
        file.create_dataset("values", (10**10, 10**5), "f8", chunks=(10**5, 100))
    with pytest.raises(ea.InputError, match="no room for a copy"):
        ea.table.pca(tmp_path / "t.h5")
