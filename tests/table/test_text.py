"""The same table gives the same result however it is saved, or a message that names the cause."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import eigenaxis as ea
from eigenaxis.table import delimited
from eigenaxis.table.columns import read_all
from eigenaxis.table.numbers import NUMBER, Spelling
from tests.table.samples import NAMES, PEOPLE, VALUES, assert_is_pca_of, changed, rows, text


def european(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("table.csv", content)
    return buffer.getvalue()


HEADER, *BODY = rows()
SPELLINGS = {
    "plain": text(),
    "tabs": text(separator="\t"),
    "pipes": text(separator="|"),
    "decimal commas": text(rows(lambda value: str(value).replace(".", ",")), ";"),
    "quoted decimal commas": text(rows(lambda value: f'"{value}"'.replace(".", ","))),
    "thousands points": text(rows(european), ";"),
    "thousands commas": text(rows(lambda value: f'"{value:,}"')),
    "thousands spaces": text(rows(lambda value: f"{value:,}".replace(",", "\u202f"))),
    "accounts": text(rows(lambda value: f"${value}" if value > 0 else f"(${-value})")),
    "minus signs": text(rows(lambda value: str(value).replace("-", "−"))),
    "exponents": text(rows(lambda value: f"{value:.9E}")),
    "BOM": text().encode("utf-8-sig"),
    "UTF-16": text(separator="\t", end="\r\n").encode("utf-16"),
    "Windows": text(end="\r\n").encode("cp1252"),
    "old Mac": text(end="\r"),
    "no last newline": text().strip(),
    "padded": text(separator=" ,  "),
    "quoted and padded": text([[f'"{cell}"' for cell in row] for row in rows()], ", "),
    "titles": "Survey, spring 2024\nExported,2024\n\n" + text(),
    "a long preamble": "".join(f"setting {number}: on\n" for number in range(20)) + text(),
    "padded titles": "Survey,,,,,\n,,,,,\n" + text(),
    "comments": "# made by hand\n" + text(rows()[:9]) + "# second day, 2 more\n" + text(rows()[9:]),
    "units": text([HEADER, ["", "cm", "EUR", "K", "%", ""], *BODY]),
    "dashes for units": text([HEADER, ["", "-", "-", "-", "-", ""], *BODY]),
    "group names": text([["", "body", "money", "", "", ""], *rows()]),
    "blank rows": text([HEADER, [], *BODY[:5], [""] * 6, ["  "], *BODY[5:], [], [""] * 6]),
    "totals and notes": text([*rows(), ["Total", *map(str, VALUES.sum(axis=0)), ""], [], ["Source: a survey"]]),
    "trailing separators": text(end=",\n"),
    "R's short header": text([HEADER[1:], *BODY], "\t"),
    "aligned": text([[f'"{cell}"'.rjust(12) for cell in row] for row in rows()], " "),
    "an index": text([[str(number - 1) if number else "", *row] for number, row in enumerate(rows())]),
    "gzip": gzip.compress(text().encode()),
    "bzip2": bz2.compress(text().encode()),
    "xz": lzma.compress(text().encode("utf-16")),
    "zip": zipped(text()),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_result(saved, spelling):
    fit = ea.table.pca(saved(SPELLINGS[spelling]))
    assert_is_pca_of(fit, VALUES)
    assert list(fit.column_labels) == NAMES
    assert list(fit.row_labels) == PEOPLE
    assert set(fit.variables["city"]) == {"Köln", "Genève", "Oslo"}


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
def test_no_header_loses_no_row(saved, separator):
    table = [[cell.replace(".", "," if separator == ";" else ".") for cell in row[1:5]] for row in BODY]
    fit = ea.table.pca(saved(text(table, separator)))
    assert_is_pca_of(fit, VALUES)
    assert fit.column_labels == ["V1", "V2", "V3", "V4"]


@pytest.mark.parametrize("names", [["0", "1", "2", "3"], ["1990", "2000", "2005", "2010"]])
def test_numbers_as_names(saved, names):
    fit = ea.table.pca(saved(text([names, *(row[1:5] for row in BODY)])))
    assert_is_pca_of(fit, VALUES)
    assert fit.column_labels == names


def test_a_doubtful_header_is_asked_about(saved):
    path = saved(text([["17", "4", "230", "9"], *(row[1:5] for row in BODY)]))
    with pytest.raises(ea.InputError, match=r"line 1 .* --header or --no-header"):
        ea.table.pca(path)
    assert_is_pca_of(ea.table.pca(path, header=True), VALUES)
    assert_is_pca_of(ea.table.pca(path, header=False), np.vstack([[17, 4, 230, 9], VALUES]))


def test_a_doubtful_comma_is_asked_about(saved):
    path = saved("a;b\n1,234;5\n2,100;7\n4,500;6\n")
    with pytest.raises(ea.InputError, match=r"line 2, column 'a': '1,234' may be 1234 or 1.234.*--decimal"):
        ea.table.pca(path)
    assert ea.table.pca(path, decimal=",").mean[0] == pytest.approx(7.834 / 3)
    assert ea.table.pca(path, decimal=".").mean[0] == pytest.approx(7834 / 3)


def test_semicolons_inside_names_are_no_separator(saved):
    table = [HEADER, *([f"k__A;p__B;{row[0]}", *row[1:]] for row in BODY)]
    assert_is_pca_of(ea.table.pca(saved(text(table))), VALUES)


@pytest.mark.parametrize("gap", ["", " ", "NA", "n/a", "NaN", "null", "None", "-", ".", "?", "#N/A", "#DIV/0!", "-999"])
@pytest.mark.parametrize("row", [1, 7])
def test_gaps(saved, gap, row):
    fit = ea.table.pca(saved(text(changed(row, 2, gap))), missing="drop", na_values="-999")
    assert_is_pca_of(fit, np.delete(VALUES, row - 1, axis=0))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (text(changed(1, 2, "oops")), "line 2, column 'income': 'oops' is not a number"),
        ("Title\n\n" + text(changed(9, 3, "<0.01")), "line 12, column 'delta': '<0.01' is not a number"),
        (text(changed(5, 1, "inf")), "line 6, column 'Größe': the value is infinite"),
        (text(changed(5, 1, '"1,5"')), "line 6, column 'Größe': '1,5' does not fit"),
        (text(changed(24, 5, "Oslo,extra")), "line 25: .* this line has 7"),
        (text(changed(1, 5, "Oslo,extra")), "line 2: .* this line has 7"),
        (text()[:-14], "line 25: .* this line has [34]"),
        (text(changed(20, 0, '"Zoë')), "line 21: .*quote"),
        (text(changed(20, 5, '"Oslo')), "line 21: .*quote"),
        ('a,b\n"1","5"\n"2","4"\n"3","', "line 4, column 'b': the value is missing"),
        (zipped(text())[:60] + zipped(text())[120:], "cut short"),
        (gzip.compress(text().encode())[:-20], "cut short"),
        (zipped(text())[:-30], "cut short"),
        (text().encode("ascii", "ignore").decode().encode("utf-16-le"), "--encoding utf-16-le"),
        ("", "is empty"),
        (",,\n,,\n", "no values"),
        (text(rows()[:1]), "no rows"),
        (text(rows()[:2]), "one row"),
        ("a,b\nx,y\nz,w\n", "no column of numbers"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 9, "not .*text"),
    ],
)
def test_bad_files_name_the_place(saved, content, message):
    with pytest.raises(ea.InputError, match=r"table\.csv.*" + message):
        ea.table.pca(saved(content), missing="error")


def test_names_that_look_like_gaps_or_totals_are_kept(saved):
    fit = ea.table.pca(saved("PAR1,dose,a,b\nNA,None,1,2\nUS,low,NA,5\nDE,None,3,1\nSD,low,7,7\n"))
    assert (list(fit.row_labels), list(fit.variables["dose"])) == (["NA", "US", "DE", "SD"], ["None", "low"] * 2)


def test_a_named_encoding(saved):
    fit = ea.table.pca(saved("имя,рост,вес\nАня,1,5\nОля,3,2\nЮра,4,9\n".encode("cp1251")), encoding="cp1251")
    assert fit.column_labels == ["рост", "вес"]


class TestPastTheSample:
    """Files of many chunks, whose surprises come long after the rows that the columns were judged by."""

    X = np.random.default_rng(1).integers(0, 99, (30_000, 3)).astype(float)

    @pytest.fixture(autouse=True)
    def small_chunks(self, monkeypatch):
        monkeypatch.setattr(delimited, "CHUNK_BYTES", 2**16)

    def file(self, saved, line, label="r{}"):
        lines = [f"{label.format(row)},{a:g},{b:g},{c:g}," for row, (a, b, c) in enumerate(self.X.tolist())]
        lines[25_000] = line
        return saved("name,a,b,c,note\n" + "\n".join(lines) + "\n")

    @pytest.mark.parametrize("line", ["x,1.6,2,3,", "x, 1.6 ,2,3,late note", '"x\ny",1.6,2,3,', '5" x,1.6,2,3,'])
    @pytest.mark.parametrize("label", ["r{}", '"r,{}"'])
    def test_nothing_is_rounded_or_lost(self, saved, line, label):
        X = self.X.copy()
        X[25_000] = 1.6, 2, 3
        assert_is_pca_of(ea.table.pca(self.file(saved, line, label)), X)

    @pytest.mark.parametrize(
        ("line", "message"),
        [("x,1,two,3,", ", column 'b': 'two'"), ("x,1,2", ": .* has 3"), ("x,1,2,3,,5", ": .* has 6")],
    )
    def test_errors_name_the_line(self, saved, line, message):
        with pytest.raises(ea.InputError, match="line 25002" + message):
            ea.table.pca(self.file(saved, line))

    def test_a_gap_names_the_line(self, saved):
        with pytest.raises(ea.InputError, match="line 25002, column 'c': the value is missing"):
            ea.table.pca(self.file(saved, "x,1,2,N/A,"), missing="error")

    @pytest.mark.parametrize("missing", ["drop", "impute"])
    def test_a_file_beyond_the_budget_streams(self, saved, missing):
        path = self.file(saved, "x,1,2,,")
        streamed = ea.table.pca(path, memory="400kB", missing=missing)
        np.testing.assert_allclose(streamed.scores, ea.table.pca(path, missing=missing).scores, atol=1e-6)
        if missing == "drop":
            assert streamed.matrix.nbytes == 0
            assert_is_pca_of(streamed, np.delete(self.X, 25_000, axis=0))


@given(st.floats(-1e12, 1e12), st.sampled_from([",.", ".,", " ,", "'."]))
def test_written_numbers_read_back(value, marks):
    written = f"{value:,.4f}".translate(str.maketrans(",.", marks))
    assert Spelling(marks[1]).read(written) == (float(f"{value:.4f}"), NUMBER)


@pytest.mark.parametrize("decimal", [".", ",", None])
def test_many_cells_read_as_each_does_alone(decimal):
    rng = np.random.default_rng(0)
    forms = ["${:,.2f}", "{:.1f}%", "({:,.0f})", "{:,.3f} €", "{:.3e}%", "{:09,.1f}", "{:,.14f}", "s{:.0f}", "{:,.0f}-"]
    cells = [form.format(value) for form in forms for value in rng.normal(size=300) * 10.0 ** rng.integers(-2, 8, 300)]
    cells += [cell.translate(str.maketrans(",.", ".,")) for cell in cells] + ["0%", "NA", "", "１２%", "0,123"]
    values, kinds, _ = read_all(pl.Series(cells), Spelling(decimal))
    np.testing.assert_array_equal(np.column_stack([values, kinds]), list(map(Spelling(decimal).read, cells)))


@pytest.mark.parametrize("end", ["\n", "  \r\n"])
def test_aligned_numbers(saved, end):
    assert_is_pca_of(
        ea.table.pca(saved(text([[cell.rjust(12) for cell in row[1:5]] for row in rows()], "", end))), VALUES
    )


@given(
    st.lists(st.text(' ,;\t"\n#=é|', max_size=5), min_size=24, max_size=24),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_labels_leave_the_numbers_alone(labels, separator, quoting):
    table = [HEADER, *([f"n{label}", *row[1:]] for label, row in zip(labels, BODY, strict=True))]
    csv.writer(buffer := io.StringIO(), delimiter=separator, quoting=quoting).writerows(table)
    assert_is_pca_of(ea.table.pca(io.StringIO(buffer.getvalue())), VALUES)


@given(st.lists(st.tuples(st.integers(0, 400), st.integers(0, 60), st.binary(max_size=3)), max_size=4))
def test_damage_gives_a_result_or_a_message(edits):
    content = text(rows()[:9]).encode()
    for start, length, patch in edits:
        content = content[:start] + patch + content[start + length :]
    try:
        assert np.isfinite(ea.table.pca(io.BytesIO(content)).scores).all()
    except ea.InputError as error:
        assert str(error).endswith((".", ","))
