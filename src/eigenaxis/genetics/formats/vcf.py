"""VCF as text, plain or compressed. One thread inflates while the others parse."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from eigenaxis.errors import InputError
from eigenaxis.genetics.formats import vcf_calls as parser
from eigenaxis.genetics.formats.columns import parse_columns
from eigenaxis.genetics.panel import Panel, Samples
from eigenaxis.matrices.packed_calls import Calls
from eigenaxis.matrices.packed_codes import row_bytes
from eigenaxis.model.changes import Change
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.progress import track
from eigenaxis.runtime.streams import line_blocks, open_bytes
from eigenaxis.runtime.threads import ordered_map

_SITE = ("chromosome", "position", "id", "other", "counted")
_PIECE_BYTES = 2**22
_LONGEST_LINE = 2**28
_BGZF_START = b"\x1f\x8b\x08\x04"
_BGZF_END = _BGZF_START + bytes.fromhex("0000000000ff0600424302001b0003000000000000000000")
COPY_AGAIN = "Copy or download the file again."


@dataclass(frozen=True)
class _Piece:
    """Some lines, parsed up to the first fault."""

    status: int
    state: Array
    data: Array
    sites: bytes
    line: bytes


def read_vcf(path: Path, memory: int | None) -> Panel:
    sites, totals = [], np.zeros(6, np.int64)
    try:
        with open_bytes(path) as file:
            compressed = isinstance(file, gzip.GzipFile)
            ids, header_lines = _read_header(path, file)

            def rows() -> Iterator[Array]:
                texts = _whole_lines(path, file, len(ids), min(_PIECE_BYTES, (memory or 2**40) // 32))
                pieces = ordered_map(partial(_parse, samples=len(ids)), texts)
                for piece in track(
                    pieces, f"Reading {path.name}", path.stat().st_size * 20**compressed // _PIECE_BYTES
                ):
                    totals[:] += piece.state
                    if piece.status:
                        raise InputError(_fault(path, piece, ids, int(totals[parser.RECORDS]) + 1, header_lines))
                    sites.append(piece.sites)
                    yield piece.data

            calls = Calls.collected(rows(), len(ids), memory)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(
            f"{path} is cut short or damaged after record {totals[parser.RECORDS]:,} ({error}). {COPY_AGAIN}"
        ) from error
    check_ending(path, len(calls))
    if not len(calls):
        raise InputError(f"{path} has a header but no records. {COPY_AGAIN}")
    if totals[parser.WITHOUT_CALLS] == len(calls):
        raise InputError(f"{path} has no GT field from record 1 on. Call genotypes from its dosages or likelihoods.")
    variants = parse_columns(path, b"".join(sites), [_SITE], header_lines + 1).variants()
    return vcf_panel(path, ids, variants, calls, int(totals[parser.HALF_CALLS]))


def vcf_panel(path: Path, ids: list[str], variants: pl.DataFrame, calls: Calls, half_calls: int) -> Panel:
    panel = Panel(str(path), Samples.of(pl.DataFrame({"id": ids})), variants, calls)
    return panel.noting(Change("set to missing", half_calls, "calls", "only one of two alleles is known"))


def check_ending(path: Path, records: int) -> None:
    """A BGZF file that was cut between two blocks inflates without an error, but lacks its closing block."""
    with path.open("rb") as file:
        start = file.read(14)
        file.seek(max(0, path.stat().st_size - len(_BGZF_END)))
        if start[:4] == _BGZF_START and start[12:] == b"BC" and file.read() != _BGZF_END:
            raise InputError(f"{path} is cut short after record {records:,}: its closing block is absent. {COPY_AGAIN}")


def _read_header(path: Path, file: Any) -> tuple[list[str], int]:
    """The samples' names, and the number of lines in the header."""
    line, count = file.readline(_PIECE_BYTES).removeprefix(codecs.BOM_UTF8), 1
    blank = 0
    while line.startswith(b"##") or (line.isspace() and (blank := blank + 1) < 1000):
        line, count = file.readline(_LONGEST_LINE), count + 1
    fields = line.decode(errors="replace").rstrip().split("\t") if line.startswith(b"#CHROM\t") else []
    if not fields:
        raise InputError(
            f"{path}, line {count:,} is not the tab-separated #CHROM line that ends a VCF header. "
            "Give a whole VCF file, plain or compressed with gzip or bgzip."
        )
    if len(fields) < 10:
        raise InputError(f"{path}, line {count:,} names no samples. Give a VCF file with genotypes, not only sites.")
    return fields[9:], count


def _whole_lines(path: Path, file: Any, samples: int, size: int) -> Iterator[bytes]:
    for text in line_blocks(path, file, size, min(_LONGEST_LINE, 2**24 + 1000 * samples)):
        if not text.endswith(b"\n"):
            # A last call that was cut after its first allele would pass for haploid.
            text += b"/\n" if text[-2:-1] == b"\t" and text[-4:-3] in b"/|" else b"\n"
        yield text


def _parse(text: bytes, samples: int) -> _Piece:
    # No whole line is shorter than this, and one more row takes a faulty line's calls.
    data = np.zeros((len(text) // (samples + 9) + 1, row_bytes(samples)), np.uint8)
    sites, state = np.empty(len(text), np.uint8), np.zeros(6, np.int64)
    status = parser.parse_records(np.frombuffer(text, np.uint8), samples, data, sites, state)
    line = text[state[parser.OFFSET] : text.index(b"\n", state[parser.OFFSET])] if status else b""
    return _Piece(status, state, data[: state[parser.RECORDS]], sites[: state[parser.SITE_BYTES]].tobytes(), line)


def _fault(path: Path, piece: _Piece, ids: list[str], record: int, header_lines: int) -> str:
    fields = piece.line.decode(errors="replace").rstrip("\r").split("\t")
    place = f"{path}, line {header_lines + record:,} (record {record:,}, {':'.join(fields[:2]):.60})"
    if len(fields) != 9 + len(ids):
        return f"{place} has {len(fields):,} fields, but the header has {9 + len(ids):,}. {COPY_AGAIN}"
    sample = int(piece.state[parser.SAMPLE])
    call = f"{place}: {ids[sample]} has the call {fields[9 + sample].partition(':')[0]!r:.30}"
    if piece.status == parser.POLYPLOID:
        return f"{call}, with over two alleles. Give haploid or diploid calls."
    if piece.status == parser.UNKNOWN_ALLELE:
        return f"{call}, but ALT is {fields[4]:.30}. Correct the record."
    return f"{call}. Write it as 0/1, 1|1 or ./., or copy the file again if it was cut short."
