"""The kernel that turns lines of a VCF file into packed calls."""

from eigenaxis.matrices.packed_bits import byte_at, set_byte, word_at
from eigenaxis.matrices.packed_codes import MISSING
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.jit import kernel

FINE, FEW_FIELDS, MANY_FIELDS, BAD_CALL, POLYPLOID, UNKNOWN_ALLELE = range(6)
# The entries of the kernel's `state`.
RECORDS, SITE_BYTES, HALF_CALLS, WITHOUT_CALLS, SAMPLE, OFFSET = range(6)

_TAB, _NEWLINE, _RETURN, _COLON, _COMMA, _DOT, _SLASH, _BAR, _ZERO, _G, _T = b"\t\n\r:,./|0GT"
# Two calls such as "0/1\t1|1\t" as a word: the bits that hold the alleles, and the rest with each separator as "|".
_ALLELES, _SEPARATORS, _PLAIN_PAIR = 0x0001_0001_0001_0001, 0x0000_0100_0000_0100, 0x0930_7C30_0930_7C30
_CODES = 0b00_10_11  # Of no, one and two copies of the alternate allele.


@kernel
def parse_records(text: Array, samples: int, data: Array, sites: Array, state: Array) -> int:
    """Fill `data` with the calls and `sites` with the first five fields of each line, and return a status.

    `text` ends with a line end, and `data` starts as zeros. Every allele but the reference counts as alternate.
    A half call is missing, and a haploid call is homozygous.
    """
    at, end = 0, len(text)
    while at < end:
        if byte_at(text, at) == _NEWLINE or byte_at(text, at) == _RETURN:
            at += 1
            continue
        state[OFFSET] = at
        tabs, alternates, written, has_calls = 0, 1, state[SITE_BYTES], False
        while tabs < 9:
            byte = byte_at(text, at)
            if byte == _NEWLINE:
                state[SAMPLE] = 0
                return FEW_FIELDS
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
        row, sample, byte = state[RECORDS] * data.shape[1], 0, _TAB
        while sample < samples:
            if byte != _TAB:
                state[SAMPLE] = sample
                return FEW_FIELDS
            if has_calls and sample & 3 == 0 and sample + 4 < samples and at + 16 < end:
                first, second = word_at(text, at), word_at(text, at + 8)
                # "/" is the only other separator with its lowest bit set, and 0x53 turns it into "|".
                odd = (first & ~_ALLELES ^ (first & _SEPARATORS) * 0x53) ^ _PLAIN_PAIR
                odd |= (second & ~_ALLELES ^ (second & _SEPARATORS) * 0x53) ^ _PLAIN_PAIR
                if odd == 0:
                    alleles = (first & _ALLELES) | (second & _ALLELES) << 4
                    sums = alleles + (alleles >> 16)
                    sums = (sums | sums >> 30) & 0xFF
                    set_byte(data, row + (sample >> 2), ~(sums | (sums >> 1 & 0x55)))
                    at, sample = at + 16, sample + 4
                    continue
            state[SAMPLE] = sample
            ploidy = copies = unknown = 0
            if (byte_at(text, at) == _SLASH) | (
                byte_at(text, at) == _BAR
            ):  # VCF 4.4 may mark the first allele's phase.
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
                        return UNKNOWN_ALLELE
                    copies += allele > 0
                else:
                    return BAD_CALL
                byte = byte_at(text, at)
                if byte != _SLASH and byte != _BAR:
                    break
                at += 1
            if ploidy > 2 and unknown < ploidy:
                return POLYPLOID
            if has_calls and byte != _TAB and byte != _COLON and byte != _NEWLINE and byte != _RETURN:
                return BAD_CALL
            while byte_at(text, at) != _TAB and byte_at(text, at) != _NEWLINE:
                at += 1
            byte = byte_at(text, at)
            state[HALF_CALLS] += 0 < unknown < ploidy
            code = MISSING if unknown or not has_calls else _CODES >> 2 * copies * (3 - ploidy) & 3
            place = row + (sample >> 2)
            set_byte(data, place, byte_at(data, place) | code << 2 * (sample & 3))
            at, sample = at + 1, sample + 1
        if byte == _TAB and byte_at(text, at) != _NEWLINE and byte_at(text, at) != _RETURN:
            return MANY_FIELDS
        state[RECORDS] += 1
        state[SITE_BYTES] = written
        state[WITHOUT_CALLS] += not has_calls
    return FINE
