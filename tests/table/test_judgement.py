"""Rows and columns that resemble headers, units, totals or identifiers are taken for what they are."""

import numpy as np
import pytest

import eigenaxis as ea
from eigenaxis.table import delimited
from tests.table.samples import NAMES, VALUES, assert_is_pca_of, rows, text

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
    assert ea.table.pca(saved(content), header=False).mean[:2] == pytest.approx([7 / 3, 35])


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
    below = [[name, *map(str, how(VALUES, axis=0).round(2)), ""] for name, how in (first, ("SD", np.std))]
    assert_is_pca_of(ea.table.pca(saved(text(rows() + below))), VALUES)


@pytest.mark.parametrize(("name", "how"), [("Total", np.sum), ("Mean", np.mean)])
def test_totals_of_many_chunks(saved, monkeypatch, name, how):
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 2**16)
    X = np.tile(VALUES, (200, 1))
    table = [HEADER, *BODY * 200, [name, *map(str, how(X, axis=0)), ""]]
    assert_is_pca_of(ea.table.pca(saved(text(table))), X)


def test_subtotals_are_skipped(saved):
    def total(name, part):
        return [name, *map(str, part.sum(axis=0).round(2)), ""]

    table = [HEADER, *BODY[:9], total("North Total", VALUES[:9]), *BODY[9:], total("Subtotal", VALUES[9:])]
    table[3] = ["Total protein", *table[3][1:]]
    assert_is_pca_of(ea.table.pca(saved(text([*table, total("Grand Total", VALUES)]))), VALUES)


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
