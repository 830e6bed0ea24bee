"""The genes that the user names."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from eigenaxis.cells.dataset import Dataset
from eigenaxis.cells.genes import Genes, texts
from eigenaxis.errors import InputError
from eigenaxis.model.changes import Change
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.files import is_path
from eigenaxis.runtime.text import read_rows
from eigenaxis.runtime.wording import listed

LARGEST_FILE = 2**25


def named_genes(dataset: Dataset, given: Any) -> tuple[Array, Change]:
    """Marks the genes of a list, a mask, a text file or a boolean column of var. The change names those not found."""
    if not isinstance(given, Iterable | os.PathLike):
        raise InputError(f"genes is {given!r}. Give names, a mask or a file; for a number of genes, use n_top_genes.")
    if isinstance(given, str) and given in dataset.var:
        given = dataset.var[given]()
    place = given if is_path(given) else "genes"
    names = _read_names(Path(given), dataset.genes) if place is given else np.asarray(list(given))
    if names.dtype == bool:
        if len(names) != len(dataset.genes) or not names.any():
            raise InputError(
                f"The gene mask marks {names.sum():,} of {len(names):,} genes, and {dataset.place} has "
                f"{len(dataset.genes):,}. Give a mask of that length that marks some, or a list of names."
            )
        return names, Change.of("ignored", 0, "genes", "")
    names = np.array(list(dict.fromkeys(texts(names))), object)
    places = dataset.genes.find(Genes.of(names))
    # A symbol that several genes share names them all.
    chosen = np.isin(np.arange(len(dataset.genes)), places) | _among(dataset.genes.symbols, names)
    if not chosen.any():
        raise InputError(
            f"{place} names no gene of {dataset.place}: it has {listed(names, 3) or 'no names'}, and the data "
            f"{listed(dataset.genes.labels, 3)}. Give the same kind of symbols or IDs."
        )
    absent = names[(places < 0) & ~_among(names, dataset.genes.symbols)]
    return chosen, Change.naming("ignored", absent, "listed genes", "not in the data")


def _among(names: Array, others: Array) -> Array:
    known = set(others.tolist())
    return np.array([name in known for name in names], bool)


def _read_names(path: Path, genes: Genes) -> Array:
    """One line of names, or the column of a table that names the most genes."""
    rows = [row for row in read_rows(path, LARGEST_FILE) if not row[0].startswith("#")]
    if len(rows) == 1:
        return texts(name for field in rows[0] for name in field.split())
    known = {*genes.labels, *genes.ids, *genes.symbols}
    columns: dict[int, list[str]] = {0: []}
    for row in rows:
        for place, field in enumerate(row):
            columns.setdefault(place, []).extend([field] if field else [])
    return texts(max(columns.values(), key=lambda column: len(known.intersection(column))))
