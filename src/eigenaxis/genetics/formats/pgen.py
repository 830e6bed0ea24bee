"""PLINK 2: .pgen with .pvar and .psam, through pgenlib. Only hard calls are read."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl

from eigenaxis.errors import InputError
from eigenaxis.genetics.formats.columns import Columns, parse_columns, read_bytes
from eigenaxis.genetics.formats.plink import read_bim, read_fam
from eigenaxis.genetics.panel import Panel, Samples
from eigenaxis.matrices.packed_calls import Calls
from eigenaxis.matrices.packed_codes import pack, row_bytes
from eigenaxis.runtime.arrays import Array, even_spans, spans_of
from eigenaxis.runtime.extras import require
from eigenaxis.runtime.threads import tracked_map

_PVAR = {"CHROM": "chromosome", "POS": "position", "ID": "id", "REF": "other", "ALT": "counted"}
_PSAM = {"FID": "family", "IID": "id", "POPULATION": "population", "POP": "population"}
_REMEDY = "Copy the .pgen, .pvar and .psam again, all from the same set."


def read_pgen(path: Path, memory: int | None) -> Panel:
    pgenlib = require("pgenlib", "genetics")
    samples, variants = _read_samples(path.with_suffix(".psam")), _read_variants(path)
    alleles = variants["counted"].str.count_matches(",", literal=True).to_numpy() + 2
    offsets = np.append(0, np.cumsum(alleles)).astype(np.uintp) if alleles.max() > 2 else None
    with path.open("rb") as file:
        header = file.read(11)
    if header[:2] != b"\x6c\x1b" or len(header) < 11:
        raise InputError(f"{path} does not begin as a PLINK .pgen file does. Give the .pgen of `plink2 --make-pgen`.")
    if header[2] != 1 and (held := tuple(np.frombuffer(header[3:], "<u4").tolist())) != (len(variants), len(samples)):
        raise InputError(
            f"{path} has {held[0]:,} records of {held[1]:,} samples, but its .pvar lists {len(variants):,} and its "
            f".psam {len(samples):,}. {_REMEDY}"
        )

    def convert(span: slice) -> Array:
        rows, done = np.empty((span.stop - span.start, row_bytes(len(samples))), np.uint8), 0
        try:
            with pgenlib.PgenReader(bytes(path), len(samples), len(variants), allele_idx_offsets=offsets) as reader:
                for piece in spans_of(len(rows), max(1, 2**19 // len(samples))):
                    dosages, done = np.empty((piece.stop - piece.start, len(samples)), np.int8), piece.start
                    reader.read_range(span.start + piece.start, span.start + piece.stop, dosages)
                    # A missing call is −9, whose low bits are 3. The codes of 0 to 3 are their Gray codes, inverted.
                    packed = pack(dosages.view(np.uint8) & 3)
                    rows[piece] = ~(packed ^ (packed >> 1 & 0x55))
        except RuntimeError as error:
            record = span.start + done + 1
            raise InputError(f"{path} cannot be read from record {record:,} on ({error}). {_REMEDY}") from error
        return rows

    spans = even_spans(len(variants), -(-len(variants) * len(samples) // min(2**24, memory or 2**24)))
    pieces = tracked_map(convert, spans, "Reading")
    return Panel(str(path), samples, variants, Calls.collected(pieces, len(samples), memory))


def _read_samples(path: Path) -> Samples:
    text = read_bytes(path)
    found = _under_header(path, text, rb"#[FI]ID", _PSAM, ["id"])
    return Samples.of(read_fam(path, text) if found is None else found.table)


def _read_variants(pgen: Path) -> pl.DataFrame:
    plain, compressed = pgen.with_suffix(".pvar"), pgen.with_suffix(".pvar.zst")
    path = compressed if compressed.exists() and not plain.exists() else plain
    text = read_bytes(path)
    found = _under_header(path, text, rb"#CHROM", _PVAR, list(_PVAR.values()))
    return read_bim(path, text) if found is None else found.variants()


def _under_header(path: Path, text: bytes, start: bytes, known: Mapping[str, str], needed: list[str]) -> Columns | None:
    """The columns under a header line, or None if there is no such line."""
    header = re.search(rb"^" + start + rb".*\n?", text, re.MULTILINE)
    if header is None:
        return None
    names: list[str] = []
    for number, title in enumerate(header[0][1:].decode(errors="replace").split()):
        name = known.get(title.upper())
        names.append(name if name and name not in names else f"{title} {number + 1}")
    if not set(needed) <= set(names):
        titles = ", ".join(title for title, name in known.items() if name in needed)
        raise InputError(f"{path} lacks one of the columns {titles} in its header line. {_REMEDY}")
    return parse_columns(path, text[header.end() :], [names], text.count(b"\n", 0, header.end()) + 1)
