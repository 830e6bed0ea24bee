import bz2

import numpy as np
import polars as pl
import pytest

from eigenaxis import InputError
from eigenaxis.api import tabular
from eigenaxis.runtime.text import read_lines, read_rows


@pytest.mark.parametrize(("suffix", "read"), [("csv", pl.read_csv), ("parquet", pl.read_parquet)])
@pytest.mark.parametrize("shape", [(2500, 3), (3, 3), (3, 0)])
def test_tables_are_written_exactly_across_slabs(tmp_path, monkeypatch, suffix, read, shape):
    monkeypatch.setattr(tabular, "SLAB_CELLS", 1)
    values, path = np.random.default_rng(0).standard_normal(shape), tmp_path / f"t.{suffix}"
    tabular.write_table(path, "row", None, list("abc")[: shape[1]], values)
    np.testing.assert_array_equal(read(path), np.column_stack([np.arange(1, shape[0] + 1), values]))


def test_formulas_stay_text_in_cells_and_in_the_header(tmp_path):
    tabular.write_table(tmp_path / "t.csv", "row", ["+A1", "-2.5"], ["=B2"], np.array([[-1.0], [2.0]]))
    assert (tmp_path / "t.csv").read_text() == "row,'=B2\n'+A1,-1.0\n-2.5,2.0\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("text", ["IID,height\nHG100,−3000.25\nHG101,−1799.75\n", "a,°C\n1,2\n", "x,y\n1,2\n3,4\n"])
def test_decoding(saved, text, encoding):
    assert read_lines(saved(text.encode(encoding))) == text.splitlines()


def test_small_lists(saved):
    content = 'id;place\r\n\r\nZoë, jr.;"Köln; Süd"\r\n'.encode("cp1252")
    assert read_rows(saved(bz2.compress(content))) == [["id", "place"], ["Zoë, jr.", "Köln; Süd"]]
    for bad, message in [
        ('a\n"b\nc\n', "line 2: .*quotation"),
        (b"a\0b", "not a text"),
        (bz2.compress(content)[:-9], "cut"),
    ]:
        with pytest.raises(InputError, match=message):
            read_rows(saved(bad))
