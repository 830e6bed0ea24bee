"""The header and the lines of a VCF file."""

import codecs
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import polars as pl

from eigenaxis.errors import InputError
from eigenaxis.genetics.formats import records
from eigenaxis.genetics.formats.records import COPY_AGAIN, LONGEST_RECORD, Piece, call_code, four_codes
from eigenaxis.matrices.packed_bits import byte_at, set_byte, word_at
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.jit import kernel
from eigenaxis.runtime.streams import line_blocks

_TAB, _NEWLINE, _RETURN, _COLON, _COMMA, _DOT, _SLASH, _BAR, _ZERO, _G, _T = b"\t\n\r:,./|0GT"
# Two calls such as "0/1\t1|1\t" as a word: the bits that hold the alleles, and the rest with each separator as "|".
_ALLELES, _SEPARATORS, _PLAIN_PAIR = 0x0001_0001_0001_0001, 0x0000_0100_0000_0100, 0x0930_7C30_0930_7C30


class TextRecords:
    """A VCF file, whose first bytes `start` have been read already."""

    def __init__(self, path: Path, file: IO[bytes], start: bytes = b"") -> None:
        line = (start + file.readline(records.PIECE_BYTES)).removeprefix(codecs.BOM_UTF8)
        line, count, blank = line.lstrip() or line, 1, 0
        while line.startswith(b"##") or (line.isspace() and (blank := blank + 1) < 1000):
            line, count = file.readline(LONGEST_RECORD), count + 1
        if not line.startswith(b"#CHROM\t"):
            raise InputError(
                f"{path}, line {count:,} is not the tab-separated #CHROM line that ends a VCF header. "
                "Give a whole VCF or BCF file, plain or compressed."
            )
        self.path, self.file, self.header_lines = path, file, count
        self.ids = line.decode(errors="replace").rstrip().split("\t")[9:]
        if not self.ids:
            raise InputError(f"{path}, line {count:,} names no samples. Give a file with genotypes, not only sites.")

    def blocks(self, size: int) -> Iterator[bytes]:
        for text in line_blocks(self.path, self.file, size, min(LONGEST_RECORD, 2**24 + 1000 * len(self.ids))):
            if not text.endswith(b"\n"):
                # A last call that was cut after its first allele would pass for haploid.
                text += b"/\n" if text[-2:-1] == b"\t" and text[-4:-3] in b"/|" else b"\n"
            yield text

    def parse(self, text: bytes) -> Piece:
        # No whole line is shorter than this, and one more row takes a faulty line's calls.
        return Piece.parsed(_parse, text, len(self.ids), len(text) // (len(self.ids) + 9) + 1)

    def chromosomes(self, given: pl.Series) -> pl.Series:
        return given

    def fault(self, text: bytes, piece: Piece, record: int) -> str:
        start, sample = piece.state[[records.OFFSET, records.SAMPLE]]
        fields = text[start : text.index(b"\n", start)].decode(errors="replace").rstrip("\r").split("\t")
        place = f"{self.path}, line {self.header_lines + record:,} (record {record:,}, {':'.join(fields[:2]):.60})"
        if len(fields) != 9 + len(self.ids):
            return f"{place} has {len(fields):,} fields, but the header has {9 + len(self.ids):,}. {COPY_AGAIN}"
        call = f"{place}: {self.ids[sample]} has the call {fields[9 + sample].partition(':')[0]!r:.30}"
        if piece.status == records.POLYPLOID:
            return f"{call}, with over two alleles. Give haploid or diploid calls."
        if piece.status == records.UNKNOWN_ALLELE:
            return f"{call}, but ALT is {fields[4]:.30}. Correct the record."
        return f"{call}. Write it as 0/1, 1|1 or ./., or copy the file again if it was cut short."


@kernel
def _parse(text: Array, samples: int, data: Array, sites: Array, state: Array) -> int:
    """Fill `data` with the calls and `sites` with the first five fields of each line, and return a status.

    `text` ends with a line end, and `data` starts as zeros.
    """
    at, end = 0, len(text)
    while at < end:
        if byte_at(text, at) == _NEWLINE or byte_at(text, at) == _RETURN:
            at += 1
            continue
        state[records.OFFSET] = at
        tabs, alternates, written, has_calls = 0, 1, state[records.SITE_BYTES], False
        while tabs < 9:
            byte = byte_at(text, at)
            if byte == _NEWLINE:
                return records.BAD_RECORD
            at += 1
            if tabs < 5:
                set_byte(sites, written, byte)
                written += 1
                alternates += tabs == 4 and byte == _COMMA
            if byte == _TAB:
                tabs += 1
                if tabs == 8:
                    has_calls = at + 2 < end and byte_at(text, at) == _G and byte_at(text, at + 1) == _T
        set_byte(sites, written - 1, _NEWLINE)
        row, sample, byte = state[records.RECORDS] * data.shape[1], 0, _TAB
        while sample < samples:
            if byte != _TAB:
                return records.BAD_RECORD
            if has_calls and sample & 3 == 0 and sample + 4 < samples and at + 16 < end:
                first, second = word_at(text, at), word_at(text, at + 8)
                # "/" is the only other separator with its lowest bit set, and 0x53 turns it into "|".
                odd = (first & ~_ALLELES ^ (first & _SEPARATORS) * 0x53) ^ _PLAIN_PAIR
                odd |= (second & ~_ALLELES ^ (second & _SEPARATORS) * 0x53) ^ _PLAIN_PAIR
                if odd == 0:
                    alleles = (first & _ALLELES) | (second & _ALLELES) << 4
                    sums = alleles + (alleles >> 16)
                    set_byte(data, row + (sample >> 2), four_codes((sums | sums >> 30) & 0xFF))
                    at, sample = at + 16, sample + 4
                    continue
            state[records.SAMPLE] = sample
            ploidy = copies = unknown = 0
            # VCF 4.4 may mark the first allele's phase.
            if (byte_at(text, at) == _SLASH) | (byte_at(text, at) == _BAR):
                at += 1
            while has_calls:
                byte, ploidy = byte_at(text, at), ploidy + 1
                if byte == _DOT:
                    at, unknown = at + 1, unknown + 1
                elif 0 <= byte - _ZERO <= 9:
                    allele = 0
                    while 0 <= byte_at(text, at) - _ZERO <= 9 and allele <= alternates:
                        at, allele = at + 1, 10 * allele + byte_at(text, at) - _ZERO
                    if allele > alternates:
                        return records.UNKNOWN_ALLELE
                    copies += allele > 0
                else:
                    return records.BAD_CALL
                byte = byte_at(text, at)
                if byte != _SLASH and byte != _BAR:
                    break
                at += 1
            if ploidy > 2 and unknown < ploidy:
                return records.POLYPLOID
            if has_calls and byte != _TAB and byte != _COLON and byte != _NEWLINE and byte != _RETURN:
                return records.BAD_CALL
            while byte_at(text, at) != _TAB and byte_at(text, at) != _NEWLINE:
                at += 1
            byte = byte_at(text, at)
            state[records.HALF_CALLS] += 0 < unknown < ploidy
            place, code = row + (sample >> 2), call_code(ploidy, unknown, copies)
            set_byte(data, place, byte_at(data, place) | code << 2 * (sample & 3))
            at, sample = at + 1, sample + 1
        if byte == _TAB and byte_at(text, at) != _NEWLINE and byte_at(text, at) != _RETURN:
            return records.BAD_RECORD
        state[records.RECORDS] += 1
        state[records.SITE_BYTES] = written
        state[records.WITHOUT_CALLS] += not has_calls
    return records.FINE
