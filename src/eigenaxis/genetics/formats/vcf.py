"""VCF and BCF, plain or compressed. One thread inflates while the others parse."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from eigenaxis.errors import InputError
from eigenaxis.genetics.formats.bcf import MAGIC, BinaryRecords
from eigenaxis.genetics.formats.columns import parse_columns
from eigenaxis.genetics.formats.records import COPY_AGAIN, HALF_CALLS, PIECE_BYTES, RECORDS, WITHOUT_CALLS
from eigenaxis.genetics.formats.vcf_text import TextRecords
from eigenaxis.genetics.panel import Panel, Samples
from eigenaxis.matrices.packed_calls import Calls
from eigenaxis.model.changes import Change
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.progress import track
from eigenaxis.runtime.streams import open_bytes
from eigenaxis.runtime.threads import ordered_map

_SITE = ("chromosome", "position", "id", "other", "counted")
_BGZF_START = b"\x1f\x8b\x08\x04"
_BGZF_END = _BGZF_START + bytes.fromhex("0000000000ff0600424302001b0003000000000000000000")


def read_vcf(path: Path, memory: int | None) -> Panel:
    sites, totals = list[bytes](), np.zeros(6, np.int64)
    size = min(PIECE_BYTES, (memory or 2**40) // 32)
    likely_bytes = path.stat().st_size * (1 if path.suffix == ".vcf" else 10)

    def rows() -> Iterator[Array]:
        pieces = ordered_map(lambda block: (block, source.parse(block)), source.blocks(size))
        for block, piece in track(pieces, f"Reading {path.name}", likely_bytes // size):
            totals[:] += piece.state
            if piece.status:
                raise InputError(source.fault(block, piece, int(totals[RECORDS]) + 1))
            sites.append(piece.sites)
            yield piece.calls

    try:
        with open_bytes(path) as file:
            start = file.read(len(MAGIC))
            source = BinaryRecords(path, file) if start == MAGIC else TextRecords(path, file, start)
            calls = Calls.collected(rows(), len(source.ids), memory)
    except InputError as error:
        if (damage := error.__cause__) is None:
            raise
        raise InputError(
            f"{path} is cut short or damaged after record {totals[RECORDS]:,} ({damage}). {COPY_AGAIN}"
        ) from damage
    _check_ending(path, len(calls))
    if not len(calls):
        raise InputError(f"{path} has a header but no records. {COPY_AGAIN}")
    if totals[WITHOUT_CALLS] == len(calls):
        raise InputError(f"{path} has no GT field from record 1 on. Call genotypes from its dosages or likelihoods.")
    variants = parse_columns(path, b"".join(sites), [_SITE], source.header_lines + 1).variants()
    variants = variants.with_columns(source.chromosomes(variants["chromosome"]))
    panel = Panel(str(path), Samples.of(pl.DataFrame({"id": source.ids})), variants, calls)
    return panel.noting(Change("set to missing", int(totals[HALF_CALLS]), "calls", "only one of two alleles is known"))


def _check_ending(path: Path, records: int) -> None:
    """A BGZF file that was cut between two blocks inflates without an error, but lacks its closing block."""
    with path.open("rb") as file:
        start = file.read(14)
        file.seek(max(0, path.stat().st_size - len(_BGZF_END)))
        if start[:4] == _BGZF_START and start[12:] == b"BC" and file.read() != _BGZF_END:
            raise InputError(f"{path} is cut short after record {records:,}: its closing block is absent. {COPY_AGAIN}")
