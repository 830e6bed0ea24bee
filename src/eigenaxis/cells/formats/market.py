"""Matrix Market files with their lists of barcodes and genes."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from eigenaxis.cells.counts.regrouped import Part, Regrouped
from eigenaxis.cells.counts.slab import Slab
from eigenaxis.cells.counts.stores import damaged
from eigenaxis.cells.dataset import Dataset
from eigenaxis.cells.formats.lists import read_rows
from eigenaxis.cells.formats.request import Request, checked_shape
from eigenaxis.cells.formats.tenx import features_dataset, pick_genome
from eigenaxis.cells.genes import texts
from eigenaxis.errors import InputError
from eigenaxis.runtime.streams import line_blocks, open_bytes
from eigenaxis.runtime.threads import ordered_map

LONGEST_LINE = 2**16
_BANNER = re.compile(rb"(\xef\xbb\xbf)?%%matrixmarket\s+matrix\s+coordinate\s+(integer|real|double)\s+general", re.I)
_NUMERIC = b"0123456789 \t\r\n.eE+-"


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
    barcodes_path, features_path = _beside(path, "barcodes"), _beside(path, "features", "genes")
    with open_bytes(path) as file:
        rows, columns, entries = _header(path, file)
        checked_shape(str(path), max(rows, columns), min(rows, columns))
        barcodes, features = (read_rows(p, 2**20 + 256 * max(rows, columns)) for p in (barcodes_path, features_path))
        shape = (len(barcodes), len(features))
        if shape not in ((columns, rows), (rows, columns)):
            raise InputError(
                f"{path} has {rows:,} genes and {columns:,} cells, but {features_path.name} lists {shape[1]:,} and "
                f"{barcodes_path.name} {shape[0]:,}. Give files that belong together, without header lines."
            )
        room = request.resources.room()
        blocks = line_blocks(path, file, min(2**24, room // 16), LONGEST_LINE)
        parts = _parts(path, blocks, (rows, columns), entries, shape == (columns, rows))
        counts = Regrouped(shape, parts, room // 8)
    ids, names, kinds = (
        texts(row[place] if place < len(row) and row[place] else row[0] for row in features) for place in range(3)
    )
    cells = texts(row[0] for row in barcodes)
    typed = all(len(row) > 2 and row[2] for row in features)
    paths = (path, barcodes_path, features_path)
    return features_dataset(paths, counts, cells, ids, names, kinds if typed else None, request)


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


def _header(path: Path, file: Any) -> tuple[int, int, int]:
    if not _BANNER.match(file.readline(LONGEST_LINE)):
        raise InputError(
            f"{path} does not begin with '%%MatrixMarket matrix coordinate integer general' (or real). "
            "Give a sparse matrix in that format."
        )
    for _ in range(10_000):
        line = file.readline(LONGEST_LINE)
        if line.strip() and not line.startswith(b"%"):
            break
    if not (sizes := re.fullmatch(rb"\s*(\d{1,18})\s+(\d{1,18})\s+(\d{1,18})\s*", line)):
        raise damaged(str(path), "its header does not give the numbers of genes, cells and entries")
    return int(sizes[1]), int(sizes[2]), int(sizes[3])


def _parts(path: Path, blocks: Iterator[bytes], shape: tuple[int, int], entries: int, by_gene: bool) -> Iterator[Part]:
    """SciPy parses each block of lines as a file of its own, so the whole is never in memory."""
    from scipy import io as scipy_io
    from scipy import sparse

    def parse(block: bytes) -> tuple[int, Part]:
        # SciPy stops at the first stray character of a number, and so would read 1,5 as 1.
        if stray := block.translate(None, _NUMERIC)[:1]:
            line = block[block.rfind(b"\n", 0, block.index(stray)) + 1 :][:60].splitlines()[0]
            raise damaged(str(path), f"the line {line.decode(errors='replace')!r} is not three numbers")
        block = block.strip()
        count = block.count(b"\n") + 1
        filled = np.frombuffer(block, np.uint8) > ord(" ")
        numbers = 1 + np.count_nonzero(filled[1:] > filled[:-1])
        if numbers != 3 * count:
            count = sum(not line.isspace() for line in io.BytesIO(block))
        if numbers != 3 * count:
            raise damaged(str(path), "a line has more or fewer than three numbers")
        head = f"%%MatrixMarket matrix coordinate real general\n{shape[0]} {shape[1]} {count}\n".encode()
        try:
            found = scipy_io.mmread(io.BytesIO(head + block + b"\n"), spmatrix=False)
        except (ValueError, OverflowError) as error:
            raise damaged(str(path), re.sub(r"^Line \d+: ", "", str(error)).rstrip(".")) from error
        genes, cells = found.coords if by_gene else found.coords[::-1]
        first = int(cells.min())
        part = sparse.csr_array((found.data, (cells - first, genes)))
        return count, (first, Slab.of(part.indptr, part.indices, part.data))

    seen = 0
    for count, part in ordered_map(parse, (block for block in blocks if not block.isspace())):
        if (seen := seen + count) > entries:
            raise damaged(str(path), f"it has more than the {entries:,} entries that its header states")
        yield part
    if seen < entries:
        raise damaged(str(path), f"it ends after {seen:,} of its {entries:,} entries")
