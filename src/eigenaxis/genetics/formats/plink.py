"""PLINK 1: .bed with .bim and .fam. The calls are used where they lie."""

from pathlib import Path

import numpy as np
import polars as pl

from eigenaxis.errors import InputError
from eigenaxis.genetics.formats.columns import parse_columns, read_bytes
from eigenaxis.genetics.panel import Panel, Samples
from eigenaxis.matrices.packed_calls import Calls
from eigenaxis.matrices.packed_codes import BYTE_CODES, TWO, row_bytes

_MAGIC = b"\x6c\x1b\x01"
_BIM = ("chromosome", "id", "centimorgans", "position", "counted", "other")
_FAM = ("family", "id", "father", "mother", "sex", "phenotype")


def read_bim(path: Path, text: bytes) -> pl.DataFrame:
    return parse_columns(path, text, [_BIM, _BIM[:2] + _BIM[3:]]).variants()


def read_fam(path: Path, text: bytes) -> pl.DataFrame:
    return parse_columns(path, text, [_FAM, _FAM[:5]]).table


def read_bed(path: Path, memory: int | None) -> Panel:
    with path.open("rb") as file:
        magic = file.read(3)
    if magic == _MAGIC[:2] + b"\x00":
        raise InputError(f"{path} lists its calls sample by sample. Rewrite it with `plink2 --make-bed`.")
    if magic != _MAGIC:
        raise InputError(f"{path} does not begin as a PLINK .bed file does. Give the .bed of `plink2 --make-bed`.")
    fam, bim = path.with_suffix(".fam"), path.with_suffix(".bim")
    samples, variants = Samples.of(read_fam(fam, read_bytes(fam))), read_bim(bim, read_bytes(bim))
    check_size(
        path, len(_MAGIC), row_bytes(len(samples)), variants["id"], f"{len(samples):,} samples of {fam.name}", bim
    )
    calls = Calls.in_file(path, len(_MAGIC), len(variants), len(samples), memory)
    _check_last_byte(path, fam, calls)
    return Panel(str(path), samples, variants, calls)


def check_size(path: Path, header: int, width: int, ids: pl.Series, content: str, listing: Path) -> None:
    """Refuse a file that does not have one record of `width` bytes for each of `ids`."""
    size, needed = path.stat().st_size, header + width * len(ids)
    if size == needed:
        return
    record = max(size - header, 0) // width
    place = (
        f"ends in record {record + 1:,} ({ids[record]:.60})" if size < needed else f"goes on after record {len(ids):,}"
    )
    raise InputError(
        f"{path} {place}: it has {size:,} bytes, but the {len(ids):,} records of {listing.name} and the {content} "
        f"need {needed:,}. Copy the files again, all from the same set."
    )


def _check_last_byte(path: Path, fam: Path, calls: Calls) -> None:
    """A .fam that is up to three lines off gives the right size. Only the padding of each record shows it."""
    step = len(calls) // 200 + 1
    spread = calls.read(slice(None, None, step))
    codes, used = BYTE_CODES[spread.data[spread.rows, -1]], (calls.samples - 1) % 4 + 1
    varies = codes != codes[0]
    if len(varying := np.flatnonzero(varies[:, used:].any(axis=1))) > len(codes) / 10:
        raise InputError(
            f"{path} has calls after the last of the {calls.samples:,} samples of {fam.name}, as in record "
            f"{varying[0] * step + 1:,}. Give the .fam that belongs to it."
        )
    if len(codes) >= 100 and (codes[:, used - 1] == TWO).all() and (codes[:, 0] == TWO).mean() < 0.7:
        raise InputError(
            f"{path} has only padding for the last of the {calls.samples:,} samples of {fam.name}, from record 1 on. "
            "Give the .fam that belongs to it."
        )
