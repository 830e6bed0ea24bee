"""Matrix Market files with their lists of barcodes and genes."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from eigenaxis.cells.counts.regrouped import Part, Regrouped
from eigenaxis.cells.counts.slab import Slab
from eigenaxis.cells.dataset import Dataset
from eigenaxis.cells.formats.request import Request, checked_shape
from eigenaxis.cells.formats.tenx import features_dataset, pick_genome
from eigenaxis.cells.genes import texts
from eigenaxis.errors import InputError
from eigenaxis.matrices.disk.market import BLOCK_BYTES, Market
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.streams import open_bytes
from eigenaxis.runtime.text import read_lines, read_rows


def matrix_in(folder: Path, genome: str | None) -> Path:
    """The matrix in a folder, or in its folder for a genome, as in version 2."""
    for pattern in ("*.mtx", "*/*.mtx"):
        found = sorted({*folder.glob(pattern), *folder.glob(f"{pattern}.gz")})
        found = [path for path in found if not path.name.startswith(".") and path.with_suffix("") not in found]
        if len(found) > 1 and genome is not None and pattern != "*.mtx":
            genomes = {path.parent.name: path for path in found}
            return genomes[pick_genome(str(folder), list(genomes), genome)]
        if len(found) > 1:
            names = ", ".join(str(path.relative_to(folder)) for path in found[:6])
            raise InputError(f"{folder} holds {len(found)} matrices ({names}). Give the ones that you want as inputs.")
        if found:
            return found[0]
    raise InputError(f"{folder} holds no matrix.mtx and is not a Zarr store. Give a 10x folder or an h5ad file.")


def read_market(path: Path, request: Request) -> Dataset:
    if request.genome not in (None, path.absolute().parent.name):
        raise InputError(f"{path} does not say which genes are of {request.genome!r}. Give the .h5 file, or no genome.")
    barcodes_path, features_path = _beside(path, "barcodes"), _beside(path, "features", "genes")
    with open_bytes(path) as file:
        market = Market(path, file)
        rows, columns = market.shape
        checked_shape(str(path), max(rows, columns), min(rows, columns))
        largest = 2**20 + 256 * max(rows, columns)
        cells, features = _barcodes(barcodes_path, largest), read_rows(features_path, largest)
        shape = (len(cells), len(features))
        if shape not in ((columns, rows), (rows, columns)):
            raise InputError(
                f"{path} has {rows:,} genes and {columns:,} cells, but {features_path.name} lists {shape[1]:,} and "
                f"{barcodes_path.name} {shape[0]:,}. Give files that belong together, without header lines."
            )
        size = min(BLOCK_BYTES, request.resources.room() // 16)
        parts = market.parts(partial(_by_cell, shape == (columns, rows)), size)
        counts = Regrouped(shape, parts, request.room)
    ids, names, kinds = (
        texts(row[place] if place < len(row) and row[place] else row[0] for row in features) for place in range(3)
    )
    typed = all(len(row) > 2 and row[2] for row in features)
    paths = (path, barcodes_path, features_path)
    return features_dataset(paths, counts, cells, ids, names, kinds if typed else None, request)


def _barcodes(path: Path, largest: int) -> Array:
    """The first column. Unfiltered lists have millions of plain lines, which are not worth splitting."""
    lines = list(filter(None, map(str.strip, read_lines(path, largest))))
    joined = "".join(lines)
    plain = not any(mark in joined for mark in '\t;,"')
    return np.array(lines if plain else [row[0] for row in read_rows(path, largest)], object)


def _beside(matrix: Path, *kinds: str) -> Path:
    """The list that goes with a matrix. Its name has the same prefix and suffix, as in GEO's downloads."""
    stem = matrix.name.partition(".mtx")[0]
    before, word, after = stem.rpartition("matrix")
    stems = [f"{before}{kind}{after}" if word else f"{stem}{joint}{kind}" for kind in kinds for joint in "_."]
    stems += [] if word else kinds
    for name in (f"{stem}{suffix}" for stem in stems for suffix in (".tsv", ".tsv.gz", ".txt", ".txt.gz")):
        if (matrix.parent / name).is_file():
            return matrix.parent / name
    raise InputError(f"{matrix} has no {stems[0]}.tsv or {stems[0]}.tsv.gz beside it. Put that list in its folder.")


def _by_cell(by_gene: bool, part: Any) -> Part:
    from scipy import sparse

    entries = sparse.coo_array(part.T if by_gene else part)
    first = int(entries.row.min(initial=entries.shape[0] - 1))
    shape = int(entries.row.max(initial=first)) - first + 1, entries.shape[1]
    cells = sparse.csr_array((entries.data, (entries.row - first, entries.col)), shape)
    return first, Slab.of(cells.indptr, cells.indices, cells.data)
