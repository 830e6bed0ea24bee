"""`eigenaxis.table.pca`: from a file or a data frame to its components."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.frames import is_pandas
from eigenaxis.matrices.inputs import Size
from eigenaxis.methods.rotation import ROTATIONS
from eigenaxis.model.changes import Change
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.memory import parse_size
from eigenaxis.runtime.options import check_choice, entries
from eigenaxis.table.choice import Choice, positions
from eigenaxis.table.fit import TableFit
from eigenaxis.table.ica import fit_ica
from eigenaxis.table.kernel import fit_kernel
from eigenaxis.table.preparation import prepare
from eigenaxis.table.prepared import Prepared
from eigenaxis.table.source import Reading

Names = str | int | Sequence[str | int] | None

OTHER_METHODS: dict[str, Any] = {"kernel": fit_kernel, "ica": fit_ica}


def pca(
    source: Any,
    n_components: Any = None,
    *,
    scale: bool = True,
    missing: str = "impute",
    columns: Names = None,
    exclude: Names = None,
    supplementary: Names = None,
    supplementary_rows: Names = None,
    color: str | None = None,
    labels: str | None = None,
    rotate: str | None = None,
    transpose: bool = False,
    sheet: str | int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    na_values: Names = None,
    method: str = "pca",
    memory: Size = None,
    **options: Any,
) -> Any:
    """Principal components of a table's measurements, as a `TableFit`. Its other columns name and colour the rows.

    Parameters
    ----------
    source : a path, "-" for standard input, an open file, a data frame or a matrix.
    n_components : a count, a share of variance in (0, 1), "auto" for those above the noise, or None for all.
    scale : give every column unit variance.
    missing : "impute" gaps, "drop" the rows that have them, or "error".
    columns, exclude : the columns to analyse and to leave out: names, positions from 1, ranges "a:b" or patterns.
    supplementary, supplementary_rows : columns and rows that are placed on the components without shaping them.
    color, labels : the columns that colour and name the rows.
    rotate : "varimax" or "promax", for `fit.rotated`.
    transpose : the observations run along the columns.
    sheet, separator, decimal, encoding, header : how the file is written, where that cannot be found from it.
    na_values : further spellings of a gap, such as "-999".
    method : "pca", "kernel" or "ica". The last two return results of their own.
    memory : a budget such as "2GB". A larger table streams through a scratch file.
    options : those of the method, such as `center`, `solver`, `device` and `scheduler`.
    """
    check_choice("--method", method, ["pca", *OTHER_METHODS])
    if rotate is not None:
        check_choice("--rotate", rotate, ROTATIONS)
    if method != "pca" and (rotate or supplementary_rows):
        raise InputError(f"--rotate and --supplementary-rows do not apply to --method {method}. Leave them out.")
    reading = Reading(sheet, separator, decimal, encoding, header, transpose, entries(na_values))
    choice = Choice(entries(columns), entries(exclude), entries(supplementary), color, labels)
    table = prepare(source, reading, choice, missing, parse_size(memory))
    if method != "pca":
        return OTHER_METHODS[method](table, n_components, scale=scale, memory=memory, **options)
    if supplementary_rows is not None:
        options["row_weights"] = _weights_without(table, entries(supplementary_rows)) * options.get("row_weights", 1.0)
    fit = table.pca(n_components, memory, scale=scale, **options)
    fit.settings |= {"missing": missing, "rotate": rotate, "transpose": transpose}
    fields = table.fields(fit)
    if is_pandas(source) and not transpose:
        fields |= {"as_pandas": True, "row_labels": _pandas_labels(source, table)}
    return TableFit.extending(fit, **fields)


def _weights_without(table: Prepared, wanted: tuple[str, ...]) -> Array:
    count = table.values.shape[0]
    labels = [str(label) for label in (range(1, count + 1) if table.row_labels is None else table.row_labels)]
    rows = positions(wanted, labels, "--supplementary-rows", table.recipe.source or "The table", "row")
    table.changes += (Change.of("set aside", len(rows), "rows", "supplementary"),)
    weights = np.ones(count)
    weights[rows] = 0
    return weights


def _pandas_labels(frame: Any, table: Prepared) -> Any:
    """The frame's own index, unless that merely counts the rows and a column names them."""
    if type(frame.index).__name__ == "RangeIndex" and table.recipe.labels in set(map(str, frame.columns)):
        return table.row_labels
    return frame.index if table.kept is None else frame.index[table.kept]
