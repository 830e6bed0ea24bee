"""The header and the records of a BCF 2 file."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from eigenaxis.errors import InputError
from eigenaxis.genetics.formats import records
from eigenaxis.genetics.formats.records import COPY_AGAIN, LONGEST_RECORD, Piece, call_code, four_codes
from eigenaxis.genetics.formats.vcf_text import TextRecords
from eigenaxis.matrices.packed_bits import byte_at, set_byte, word_at
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.jit import kernel

MAGIC = b"BCF\x02"
_FIXED_BYTES = 32
_LOW_BYTES = 0x0101_0101_0101_0101
_TAB, _NEWLINE, _COMMA, _DOT, _ZERO = b"\t\n,.0"


class BinaryRecords:
    """A BCF file, from just after its `MAGIC`. Records give contigs and fields by their numbers in the header."""

    header_lines = 0

    def __init__(self, path: Path, file: IO[bytes]) -> None:
        header = file.read(min(int.from_bytes(file.read(5)[1:], "little"), LONGEST_RECORD)).rstrip(b"\0")
        self.path, self.file, self.ids = path, file, TextRecords(path, io.BytesIO(header)).ids
        text = header.decode(errors="replace")
        self.contigs = _numbered(text, "contig", {})
        self.calls_key = _numbered(text, "FILTER|INFO|FORMAT", {"PASS": 0}).get("GT", -1)

    def blocks(self, size: int) -> Iterator[bytes]:
        while block := self.file.read(size):
            while 0 < (lacking := _walk(_array(block))[1]) <= LONGEST_RECORD and (more := self.file.read(lacking)):
                block += more
            yield block

    def parse(self, block: bytes) -> Piece:
        return Piece.parsed(_parse, block, len(self.ids), _walk(_array(block))[0], self.calls_key)

    def chromosomes(self, given: pl.Series) -> pl.Series:
        names = given.replace_strict({str(at): name for name, at in self.contigs.items()}, default=None)
        if len(unknown := names.is_null().arg_true()):
            raise InputError(f"{self.path}, record {unknown[0] + 1:,} has an unknown contig. {COPY_AGAIN}")
        return names

    def fault(self, block: bytes, piece: Piece, record: int) -> str:
        place, sample = f"{self.path}, record {record:,}", self.ids[piece.state[records.SAMPLE]]
        if piece.status == records.POLYPLOID:
            return f"{place}: {sample} has a call with over two alleles. Give haploid or diploid calls."
        if piece.status == records.UNKNOWN_ALLELE:
            return f"{place}: {sample} has an allele that ALT does not list. Correct the record."
        return f"{place} is cut short or damaged. {COPY_AGAIN}"


def _array(block: bytes) -> Array:
    return np.frombuffer(block, np.uint8)


def _numbered(header: str, kinds: str, numbers: dict[str, int]) -> dict[str, int]:
    """Each ID's number: its IDX, or else its place among the header's lines of those kinds."""
    for fields in re.findall(rf"^##(?:{kinds})=<(.*)>", header, re.MULTILINE):
        unquoted = re.sub(r'"(?:[^"\\]|\\.)*"?', "", fields)
        name, index = re.search(r"\bID=([^,]*)", unquoted), re.search(r"\bIDX=(\d{1,9})", unquoted)
        if name:
            numbers.setdefault(name[1], int(index[1]) if index else len(numbers))
    return numbers


@kernel
def _unsigned(block: Array, at: int, size: int) -> int:
    """A little-endian integer, with zeros for any bytes past the end."""
    value = 0
    for place in range(min(size, len(block) - at)):
        value |= byte_at(block, at + place) << 8 * place
    return value


@kernel
def _walk(block: Array) -> tuple[int, int]:
    """The records that begin in a block, and the bytes that the last one lacks at least."""
    at = count = 0
    while at < len(block):
        at, count = at + max(_FIXED_BYTES, 8 + _unsigned(block, at, 4) + _unsigned(block, at + 4, 4)), count + 1
    return count, at - len(block)


@kernel
def _typed(block: Array, at: int) -> tuple[int, int, int]:
    """Where a typed vector's values begin, their number, and the bytes in each."""
    head = _unsigned(block, at, 1)
    at, count = at + 1, head >> 4
    if count == 15:
        size = _size(_unsigned(block, at, 1))
        at, count = at + 1 + size, _unsigned(block, at + 1, size)
    return at, count, _size(head)


@kernel
def _size(head: int) -> int:
    """Types 1, 2 and 3 are integers of 1, 2 and 4 bytes, 5 is a float and 7 a character."""
    return 0x1040_4210 >> 4 * (head & 7) & 15


@kernel
def _write_number(sites: Array, at: int, number: int) -> int:
    """Write it with a tab after it, and return the next place."""
    unit = 1
    while 10 * unit <= number:
        unit *= 10
    while unit:
        set_byte(sites, at, _ZERO + number // unit % 10)
        at, unit = at + 1, unit // 10
    set_byte(sites, at, _TAB)
    return at + 1


@kernel
def _parse(block: Array, samples: int, data: Array, sites: Array, state: Array, calls_key: int) -> int:
    """As the parser of text. A site's line is no longer than its record, and gives the contig by number."""
    start = 0
    while start < len(block):
        fields = start + 8 + _unsigned(block, start, 4)
        end, alleles = fields + _unsigned(block, start + 4, 4), _unsigned(block, start + 26, 2)
        if not start + _FIXED_BYTES <= fields <= end <= len(block) or _unsigned(block, start + 28, 3) != samples:
            return records.BAD_RECORD
        written = _write_number(sites, state[records.SITE_BYTES], _unsigned(block, start + 8, 4))
        written = _write_number(sites, written, (_unsigned(block, start + 12, 4) + 1) & 0xFFFF_FFFF)
        at = start + _FIXED_BYTES
        for text in range(1 + max(alleles, 2)):  # ID, REF and each of ALT
            at, length, _ = _typed(block, at) if text <= alleles else (at, 0, 0)
            if at + length > fields or written + length + 2 > len(sites):
                return records.BAD_RECORD
            set_byte(sites, written, _DOT)
            for place in range(length):
                set_byte(sites, written + place, byte_at(block, at + place))
            at, written = at + length, written + max(length, 1) + 1
            set_byte(sites, written - 1, _TAB if text < 2 else _COMMA)
        set_byte(sites, written - 1, _NEWLINE)
        at, ploidy, size = fields, 0, 1
        for _ in range(byte_at(block, start + 31)):
            at, _, key_size = _typed(block, at)
            key = _unsigned(block, at, key_size)
            at, count, size = _typed(block, at + key_size)
            if at + samples * count * size > end or (count and not size):
                return records.BAD_RECORD
            if key == calls_key:
                ploidy = count
                break
            at += samples * count * size
        status = _parse_calls(block, at, samples, ploidy, size, alleles, data, state)
        if status:
            return status
        state[records.RECORDS] += 1
        state[records.SITE_BYTES], start = written, end
        state[records.WITHOUT_CALLS] += not ploidy
    return records.FINE


@kernel
def _parse_calls(
    block: Array, at: int, samples: int, slots: int, size: int, alleles: int, data: Array, state: Array
) -> int:
    """A slot holds 2·(allele + 1) + phased: under 2 for an unknown allele, and negative once the call has ended."""
    row, plain = state[records.RECORDS] * data.shape[1], slots == 2 and size == 1 and alleles > 1
    for first in range(0, samples, 4):
        if plain and first + 4 <= samples:
            counted = (word_at(block, at + 2 * first) & ~_LOW_BYTES) - 2 * _LOW_BYTES >> 1
            if not counted & ~_LOW_BYTES:
                sums = (counted + (counted >> 8)) & 0x0003_0003_0003_0003
                sums |= sums >> 14
                set_byte(data, row + (first >> 2), four_codes((sums | sums >> 28) & 0xFF))
                continue
        codes = 0
        for sample in range(first, min(first + 4, samples)):
            ploidy = copies = unknown = 0
            while ploidy < slots:
                value = _unsigned(block, at + (sample * slots + ploidy) * size, size) >> 1
                if value >> 8 * size - 2:
                    break
                if value > alleles:
                    state[records.SAMPLE] = sample
                    return records.UNKNOWN_ALLELE
                ploidy, unknown, copies = ploidy + 1, unknown + (value == 0), copies + (value > 1)
            if ploidy > 2 and unknown < ploidy:
                state[records.SAMPLE] = sample
                return records.POLYPLOID
            state[records.HALF_CALLS] += 0 < unknown < ploidy
            codes |= call_code(ploidy, unknown, copies) << 2 * (sample & 3)
        set_byte(data, row + (first >> 2), codes)
    return records.FINE
