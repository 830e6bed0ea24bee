"""EIGENSOFT: .geno with .snp and .ind. The calls are text, packed, or packed sample by sample."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from eigenaxis.errors import InputError
from eigenaxis.genetics.formats.columns import parse_columns, read_bytes
from eigenaxis.genetics.formats.plink import check_size
from eigenaxis.genetics.panel import Panel, Samples
from eigenaxis.matrices.packed_calls import Calls
from eigenaxis.matrices.packed_codes import MISSING, NONE, ONE, TWO, pack, recode, row_bytes
from eigenaxis.runtime.arrays import Array, spans_of
from eigenaxis.runtime.progress import track
from eigenaxis.runtime.streams import line_blocks

_SNP = ("id", "chromosome", "morgans", "position", "counted", "other")
_IND = ("id", "sex", "population")
_SHORTEST_RECORD = 48
_PIECE_BYTES = 2**20
_BAD = 255
_TEXT_CODES = bytes({48: NONE, 49: ONE, 50: TWO, 57: MISSING}.get(byte, _BAD) for byte in range(256))
_REMEDY = "Copy the .geno, .snp and .ind again, all from the same set."


def read_geno(path: Path, memory: int | None) -> Panel:
    ind, snp = path.with_suffix(".ind"), path.with_suffix(".snp")
    samples = Samples.of(parse_columns(ind, read_bytes(ind), [_IND]).table)
    columns = parse_columns(snp, read_bytes(snp), [_SNP, _SNP[:4]])
    if "counted" not in columns.table:
        columns = type(columns)(snp, columns.table.with_columns(counted=pl.lit("."), other=pl.lit(".")))
    variants = columns.variants()
    with path.open("rb") as file:
        header = file.read(_SHORTEST_RECORD).split(b"\0")[0].split()
    count, ids = len(samples), variants["id"]
    if header[:1] not in ([b"GENO"], [b"TGENO"]):
        return Panel(str(path), samples, variants, Calls.collected(_text_rows(path, count, ids), count, memory))
    if header[1:3] != [b"%d" % count, b"%d" % len(ids)]:
        held = b" by ".join(header[1:3]).decode(errors="replace")
        raise InputError(
            f"{path} says in its first record that it has {held} samples by variants, but {ind.name} lists "
            f"{count} and {snp.name} {len(ids)}. {_REMEDY}"
        )
    if header[0] == b"GENO":
        width = max(_SHORTEST_RECORD, row_bytes(count))
        check_size(path, width, width, ids, f"{count:,} samples of {ind.name}", snp)
        calls = Calls.collected(_packed_rows(path, width, width, len(ids), count), count, memory)
    else:
        width = max(_SHORTEST_RECORD, row_bytes(len(ids)))
        check_size(path, _SHORTEST_RECORD, width, pl.Series(samples.ids), f"{len(ids):,} variants of {snp.name}", ind)
        rows = _packed_rows(path, _SHORTEST_RECORD, width, count, len(ids))
        calls = Calls.collected(rows, len(ids), memory).transposed()
    return Panel(str(path), samples, variants, calls)


def _packed_rows(path: Path, offset: int, width: int, records: int, calls: int) -> Iterator[Array]:
    spans = spans_of(records, max(1, _PIECE_BYTES // width))
    with path.open("rb") as file:
        file.seek(offset)
        for span in track(spans, "Reading", len(spans)):
            rows = np.frombuffer(file.read(width * (span.stop - span.start)), np.uint8).reshape(-1, width)
            yield recode(rows, (NONE, ONE, TWO, MISSING), reverse=True)[:, : row_bytes(calls)]


def _text_rows(path: Path, samples: int, ids: pl.Series) -> Iterator[Array]:
    done = 0
    with path.open("rb") as file:
        for text in line_blocks(path, file, _PIECE_BYTES, samples + 100):
            lines = text.split()
            codes = b"".join(lines).translate(_TEXT_CODES)
            if _BAD in codes or set(map(len, lines)) - {samples}:
                raise InputError(_text_fault(path, lines, done, samples))
            if (done := done + len(lines)) > len(ids):
                raise InputError(f"{path} goes on after record {len(ids):,}, the last that its .snp lists. {_REMEDY}")
            yield pack(np.frombuffer(codes, np.uint8).reshape(-1, samples))
    if done < len(ids):
        raise InputError(f"{path} ends before record {done + 1:,} ({ids[done]:.60}) of {len(ids):,}. {_REMEDY}")


def _text_fault(path: Path, lines: list[bytes], done: int, samples: int) -> str:
    for number, line in enumerate(lines, done + 1):
        if (at := line.translate(_TEXT_CODES).find(_BAD)) >= 0:
            return f"{path}, record {number:,} has {chr(line[at])!r} as call {at + 1:,}. Use only 0, 1, 2 and 9."
        if len(line) != samples:
            break
    return f"{path}, record {number:,} has {len(line):,} calls, but its .ind lists {samples:,} samples. {_REMEDY}"
