"""An AnnData's obs and var, as labels and columns that are read on demand.

Stored ones are read here and not by anndata, which would load every layer and takes a second to import.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import numpy as np

from eigenaxis.cells.dataset import NO_TEXT, Columns, missing
from eigenaxis.cells.genes import Genes, texts
from eigenaxis.runtime.arrays import Array

Table = tuple[Array, Columns]
Opener = Callable[[], AbstractContextManager[Any]]

ID_COLUMNS = ("gene_ids", "gene_id", "ensembl_id", "ensembl_ids", "feature_id", "accession")
SYMBOL_COLUMNS = ("gene_symbols", "gene_symbol", "feature_name", "gene_name", "gene_names", "symbol")


def genes_of(var: Table) -> Genes:
    names, columns = var
    by_lower = {column.lower(): read for column, read in columns.items()}

    def first_of(known: tuple[str, ...]) -> Array:
        found = next((by_lower[column]() for column in known if column in by_lower), names)
        return np.where(missing(found), names, found)

    return Genes.of(names, first_of(ID_COLUMNS), first_of(SYMBOL_COLUMNS))


def frame_table(frame: Any) -> Table:
    return texts(frame.index), {str(name): partial(_frame_column, column) for name, column in frame.items()}


def _frame_column(column: Any) -> Array:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiub":
        return column.to_numpy()
    if column.dtype.kind in "fiu":
        return column.to_numpy(np.float64, na_value=np.nan)
    return np.where(column.isna(), NO_TEXT, texts(column))


def holds(group: Any, key: str) -> bool:
    """anndata writes None as an array that is marked null."""
    parts = key.split("/")
    for depth in range(1, len(parts) + 1):
        step = "/".join(parts[:depth])
        if step not in group or group[step].attrs.get("encoding-type") == "null":
            return False
    return True


def stored_table(root: Any, key: str, length: int, opened: Opener) -> Table:
    node = root[key]
    if hasattr(node, "keys"):
        index, names = node.attrs.get("_index", "_index"), texts(node.attrs.get("column-order", ())).tolist()
    else:
        index, *names = node.dtype.names
    columns = {name: partial(_reopened_column, opened, key, name, length) for name in names}
    return texts(_stored_column(root, key, index, length)), columns


def _reopened_column(opened: Opener, key: str, name: str, length: int) -> Array:
    with opened() as root:
        return _stored_column(root, key, name, length)


def _stored_column(root: Any, key: str, name: str, length: int) -> Array:
    """Tables were records until anndata 0.7, and their categories have had three homes."""

    def read(array: Any, most: int = length) -> Array:
        if len(array.shape) != 1 or array.shape[0] > most:
            raise ValueError(f"{key} has more rows than the matrix")
        return array[:]

    table = root[key]
    node: Any = table[name] if hasattr(table, "keys") else None
    if not hasattr(node, "keys"):
        values = read(table)[name] if node is None else read(node)
        home = f"uns/{name}_categories" if node is None else f"{key}/__categories/{name}"
        categories = root[home] if holds(root, home) else None
    elif "codes" in node:
        values, categories = read(node["codes"]), node["categories"]
    else:
        values, gaps = read(node["values"]), read(node["mask"])
        return np.where(gaps, np.nan, values) if values.dtype.kind in "fiu" else np.where(gaps, NO_TEXT, texts(values))
    if len(values) != length:
        raise ValueError(f"{key} has {len(values):,} rows where the matrix has {length:,}")
    if categories is not None:
        categories = categories["values"] if hasattr(categories, "keys") else categories
        return np.append(texts(read(categories, length + 10**7)), NO_TEXT)[values]
    return values if values.dtype.kind in "fiub" else texts(values)
