"""Rows and columns that resemble headers, units, totals or identifiers are taken for what they are."""

import numpy as np
import pandas as pd
import pytest

import eigenaxis as ea
from eigenaxis.table import delimited
from tests.table.samples import NAMES, VALUES, assert_is_pca_of, changed, rows, text

HEADER, *BODY = rows()
SHUFFLED = np.random.default_rng(0).permutation(len(BODY))


def with_column(name, cells):
    return text([[*HEADER, name], *([*row, str(cell)] for row, cell in zip(BODY, cells, strict=True))])


@pytest.mark.parametrize(("header", "options"), [("", {}), ("mass\n", {}), ("mass\n", {"decimal": ","})])
def test_one_column_of_decimal_commas(saved, header, options):
    fit = ea.table.pca(saved(header + "1,5\n2,05\n-3,25\n4\n"), **options)
    assert fit.mean == pytest.approx([4.3 / 4])


@pytest.mark.parametrize("content", ["mass\n1,5\n2,25\n4,75\n", "a,b\n1,5,2,5\n2,25,7,1\n4,75,3,3\n"])
def test_commas_that_may_be_decimal_marks_are_asked_about(saved, content):
    with pytest.raises(ea.InputError, match="commas may be decimal marks"):
        ea.table.pca(saved(content))
    assert ea.table.pca(saved(content), separator=",").mean[:2] == pytest.approx([7 / 3, 35])


@pytest.mark.parametrize(
    ("content", "mark", "one", "two"),
    [("12,5\n13,75\n9,25\n", ",", 35.5, [34, 105]), ("1,200.5\n2,300.25\n4,100.25\n", ".", 7601, [7, 601])],
)
def test_lines_that_may_be_one_number_or_two_are_asked_about(saved, content, mark, one, two):
    with pytest.raises(ea.InputError, match=rf"line 1: .* one number or two.*--decimal \{mark} .*--separator ,"):
        ea.table.pca(saved(content))
    assert 3 * ea.table.pca(saved(content), decimal=mark).mean == pytest.approx([one])
    assert 3 * ea.table.pca(saved(content), separator=",").mean == pytest.approx(two)


@pytest.mark.parametrize(
    ("content", "sums"),
    [
        ("12,5\n13,70\n9,25\n", [34, 100]),
        ("12,5\n13\n9,5\n", [35]),
        ("a,b\n12,5\n13,7\n9,2\n", [34, 14]),
        ("12,5 1,5\n13,5 7,25\n9,5 2,25\n", [35.5, 11]),
    ],
)
def test_lines_that_show_how_many_numbers_they_hold(saved, content, sums):
    assert 3 * ea.table.pca(saved(content)).mean == pytest.approx(sums)


@pytest.mark.parametrize(
    "first",
    [
        ["Ada", "gone", "spilt", "leak", "0.5", "Rome"],
        ["Ada", "BDL", "lost", "BDL", "NA", "Rome"],
        ["Zoë 99", "gone", "spilt", "leak", "torn", "Rome"],
        ["Ada", *["gone"] * 4, "Oslo"],
    ],
)
def test_a_first_row_of_words_that_may_be_data_is_asked_about(saved, first):
    path = saved(text([first, *BODY]))
    with pytest.raises(ea.InputError, match=r"line 1 .* --header or --no-header"):
        ea.table.pca(path)
    assert_is_pca_of(ea.table.pca(path, header=True), VALUES)
    with pytest.raises(ea.InputError, match=f"line 1, column 'V2': '{first[1]}' is not a number"):
        ea.table.pca(path, header=False)


def test_elements_named_like_gaps_are_names(saved):
    fit = ea.table.pca(saved(text([["Na", "Nd", "K", "Mg"], *(row[1:5] for row in BODY)])))
    assert fit.column_labels == ["Na", "Nd", "K", "Mg"]


@pytest.mark.parametrize(("usual", "odd"), [("{}%", "12"), ("{}", "12%"), ("${}", "12 €")])
@pytest.mark.parametrize("rows", [24, 24_000])
def test_a_column_in_two_units_is_refused(saved, monkeypatch, usual, odd, rows):
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 2**16)
    cells = [usual.format(row % 7 + 1) for row in range(rows // 2 + 1)] + [odd] * (rows // 2 - 1)
    content = "mass,share\n" + "".join(f"{row % 5}.5,{cell}\n" for row, cell in enumerate(cells))
    with pytest.raises(ea.InputError, match=f"line {rows // 2 + 3}, column 'share': '{odd}' stands among"):
        ea.table.pca(saved(content))


def test_zero_and_bare_amounts_need_no_unit(saved):
    assert ea.table.pca(saved("a,b\n10%,$4\n0,5\n20%,6 USD\n")).mean == pytest.approx([0.1, 5])


def test_a_code_for_gaps_is_asked_about(saved):
    path = saved(text(changed(3, 3, "-999.0")))
    with pytest.raises(ea.InputError, match=r"column 'delta': -999 lies far below .* --na-values=-999"):
        ea.table.pca(path)
    assert ea.table.pca(path, columns="delta").mean[0] == pytest.approx((VALUES[:, 2].sum() - VALUES[2, 2] - 999) / 24)


def test_points_that_may_mark_thousands_are_asked_about(saved):
    path = saved("a;b\n1.200;5\n950;7\n12.250;6\n")
    with pytest.raises(ea.InputError, match=r"column 1: '1\.200' may be 1\.2 or 1200"):
        ea.table.pca(path)
    assert ea.table.pca(path, decimal=",").mean == pytest.approx([4800, 6])


@pytest.mark.parametrize("cells", [["BDL"] * 4, ["lost", "broken", "", "NA"]])
def test_a_first_row_of_stray_words_is_no_row_of_units(saved, cells):
    with pytest.raises(ea.InputError, match=f"line 2, column 'Größe': '{cells[0]}' is not a number"):
        ea.table.pca(saved(text([HEADER, ["Ada", *cells, "Oslo"], *BODY])))


def test_a_first_row_of_gaps_is_kept(saved):
    fit = ea.table.pca(saved(text([HEADER, ["(control)", *["NA"] * 4, "Oslo"], *BODY])), 2)
    assert (fit.row_labels[0], len(fit.scores)) == ("(control)", len(BODY) + 1)


@pytest.mark.parametrize("units", [["text", "cm", "mg/L", "°C", "years", "text"], ["Unit", *["furlongs"] * 4, ""]])
def test_units(saved, units):
    assert_is_pca_of(ea.table.pca(saved(text([HEADER, units, *BODY]))), VALUES)


@pytest.mark.parametrize("name", ["Total", "Average", "SD"])
def test_an_observation_named_like_a_total_is_kept(saved, name):
    last = np.quantile(VALUES, 0.9, axis=0)
    fit = ea.table.pca(saved(text([*rows(), [name, *map(str, last), "Oslo"]])))
    assert_is_pca_of(fit, np.vstack([VALUES, last]))


@pytest.mark.parametrize("first", [("Sum", np.sum), ("Mean", np.mean), ("Median", np.median)])
def test_true_totals_are_skipped(saved, first):
    below = [
        [name, *map(str, how(VALUES, axis=0).round(2)), ""] for name, how in (first, ("SD", np.std), ("Max", np.max))
    ]
    assert_is_pca_of(ea.table.pca(saved(text(rows() + below))), VALUES)


@pytest.mark.parametrize(("name", "how"), [("Total", np.sum), ("Mean", np.mean), ("Median", np.median)])
def test_totals_of_many_chunks(saved, monkeypatch, name, how):
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 2**16)
    X = np.sort(np.tile(VALUES, (200, 1)), axis=0)
    table = [HEADER, *(["a", *map(str, row), "b"] for row in X), [name, *map(str, how(X, axis=0)), ""]]
    assert_is_pca_of(ea.table.pca(saved(text(table))), X)


@pytest.mark.parametrize(
    "table",
    [
        [*rows(), ["", *map(str, VALUES.sum(axis=0)), ""]],
        [*rows(), ["All", *map(str, VALUES.sum(axis=0)), ""]],
        [*rows(), ["All", *map(str, VALUES.mean(axis=0)), ""]],
        [*(row[1:5] for row in rows()), list(map(str, VALUES.sum(axis=0)))],
        [HEADER, ["Total", *map(str, VALUES.sum(axis=0)), ""], *BODY],
        [*rows(), *([name, *map(str, row), ""] for name, row in pd.DataFrame(VALUES).describe().iterrows())],
    ],
)
def test_totals_without_a_name_or_at_the_top_are_skipped(saved, table):
    assert_is_pca_of(ea.table.pca(saved(text(table))), VALUES)


@pytest.mark.parametrize("name", ["", "Total cholesterol"])
def test_a_huge_last_row_that_is_no_sum_is_kept(saved, name):
    last = 5 * VALUES.max(axis=0)
    assert_is_pca_of(ea.table.pca(saved(text([*rows(), [name, *map(str, last), ""]]))), np.vstack([VALUES, last]))


def test_the_index_that_pandas_saves_is_not_analysed(saved, tmp_path):
    frame = pd.DataFrame(VALUES, pd.MultiIndex.from_product([[1, 2], range(12)]), NAMES)
    assert_is_pca_of(ea.table.pca(saved(frame.to_csv())), VALUES)
    frame.set_axis(pd.Index(SHUFFLED / 7, name="depth")).to_parquet(tmp_path / "t.parquet")
    assert_is_pca_of(ea.table.pca(tmp_path / "t.parquet"), VALUES)


def test_subtotals_are_skipped(saved):
    def total(name, part):
        return [name, *map(str, part.sum(axis=0).round(2)), ""]

    table = [HEADER, *BODY[:9], total("North Total", VALUES[:9]), *BODY[9:], total("Subtotal", VALUES[9:])]
    table[3] = ["Total protein", *table[3][1:]]
    assert_is_pca_of(ea.table.pca(saved(text([*table, total("Grand Total", VALUES)]))), VALUES)


@pytest.mark.parametrize("memory", [None, "400kB"])
def test_nested_subtotals_of_many_chunks(saved, monkeypatch, memory):
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 2**16)
    X = np.random.default_rng(0).gamma(2, size=(2, 3, 2000, 3)).round(3)
    table = [["region", "town", "a", "b", "c", "fixed"]]
    for region, towns in zip(["North", "South"], X, strict=True):
        for town, part in zip("ABC", towns, strict=True):
            table += [[region, town, *map(str, row), "1"] for row in part]
            table.append(["", f"{town} Total", *map(str, part.sum(axis=0)), "2000"])
        table.append([f"{region} Total", "", *map(str, towns.sum(axis=(0, 1))), "see above"])
    fit = ea.table.pca(saved(text(table)), memory=memory)
    assert_is_pca_of(fit, X.reshape(-1, 3))
    assert str(fit.changes[0]).startswith("Skipped 8 lines: totals (A Total, B Total, C Total, North Total")
    assert list(fit.variables["town"][1999:2001]) == ["A", "B"]


def test_a_category_named_total_is_kept_where_it_sums_up_by_chance(saved):
    rng = np.random.default_rng(0)
    X, kinds = rng.integers(1, 4, (300, 2)), rng.choice(["partial loss", "total loss"], 300)
    table = [["kind", "a", "b"], *([kind, *map(str, row)] for kind, row in zip(kinds, X, strict=True))]
    assert_is_pca_of(ea.table.pca(saved(text(table))), X)


def test_doses_as_names(saved):
    doses = ["0", "0.5", "2", "10"]
    fit = ea.table.pca(saved(text([["gene", *doses], *(row[:5] for row in BODY)])))
    assert_is_pca_of(fit, VALUES)
    assert fit.column_labels == doses
    with pytest.raises(ea.InputError, match="--header or --no-header"):
        ea.table.pca(saved(text([["who", *doses], *(row[:5] for row in BODY)])))


def test_answers_in_order_are_not_taken_for_names(saved):
    answers = np.random.default_rng(0).integers(1, 6, (20, 5)).astype(str).tolist()
    with pytest.raises(ea.InputError, match="--header or --no-header"):
        ea.table.pca(saved(text([list("12345"), *answers])))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("Age (years)", range(20, 44)),
        ("lines of code", SHUFFLED * 70),
        ("sales to date", SHUFFLED * 70 + 20_000),
        ("time", SHUFFLED * 60.5),
        ("target", SHUFFLED * 3),
        ("NO", SHUFFLED),
        ("index", SHUFFLED // 4),
        ("heading", [f"{value * 15:03}" for value in SHUFFLED]),
        ("flux", [f"{value}.5D+02" for value in SHUFFLED]),
    ],
)
def test_measurements_are_analysed(saved, name, cells):
    assert ea.table.pca(saved(with_column(name, cells))).column_labels == [*NAMES, name]


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("PASSENGERID", SHUFFLED, "identifier"),
        ("Subject", SHUFFLED // 3, "identifier"),
        ("S.No", range(1, 49, 2), "identifier"),
        ("#", range(1, 49, 2), "identifier"),
        ("sample_id", SHUFFLED / 10, "identifier"),
        ("class", SHUFFLED % 3, "group codes"),
        ("time", SHUFFLED * 60.5 + 1.7e9, "date"),
        ("when", SHUFFLED + 20240101, "date"),
        ("treatment", ["0.5 mg", "1.5 mg", "none given"] * 8, "text"),
    ],
)
def test_labels_are_set_aside(saved, name, cells, reason):
    assert ea.table.pca(saved(with_column(name, cells))).unused_columns[name] == reason


@pytest.mark.parametrize(
    "cells", [[f"{value}.5 kg" for value in SHUFFLED], ["BDL" if value % 3 else value / 7 for value in SHUFFLED]]
)
def test_a_measurement_with_many_words_is_no_label(saved, cells):
    with pytest.raises(ea.InputError, match=r"column 'lead': .* is not a number"):
        ea.table.pca(saved(with_column("lead", cells)))


def test_headings_between_the_rows_are_skipped(saved):
    north, south = ([name, *[""] * 5] for name in ("Northern towns", "Region 2"))
    fit = ea.table.pca(saved(text([HEADER, north, *BODY[:9], south, *BODY[9:]])))
    assert_is_pca_of(fit, VALUES)
    assert "Northern towns, Region 2" in str(fit.changes[0])


@pytest.mark.parametrize("label", ["s{}", "2024-01-{:02}", "wren"])
def test_an_observation_without_values_is_no_heading(saved, label):
    table = [[label.format(at + 1), *map(str, row)] for at, row in enumerate(VALUES)]
    table[10][1:] = [""] * 4
    assert len(ea.table.pca(saved(text([["name", *NAMES], *table]))).scores) == len(VALUES)


def test_the_totals_of_a_frame_are_skipped_in_a_fit_only(tmp_path):
    frame = pd.DataFrame(VALUES, [f"s{at}" for at in range(len(VALUES))], NAMES)
    summed = pd.concat([frame[:9], frame[:9].sum().to_frame("Subtotal").T, frame[9:], frame.sum().to_frame("All").T])
    summed.to_parquet(tmp_path / "t.parquet")
    assert_is_pca_of(ea.table.pca(tmp_path / "t.parquet"), VALUES)
    assert_is_pca_of(fit := ea.table.pca(summed), VALUES)
    assert list(fit.scores.index) == list(frame.index)
    assert list(fit.transform(summed).index) == list(summed.index)
    summed.iloc[12, 0] = np.nan
    assert list(ea.table.pca(summed, missing="drop").scores.index) == list(frame.index.drop("s11"))
