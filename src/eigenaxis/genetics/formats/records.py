"""What the parsers of VCF text and of BCF share: the meaning of a call, and the form of their results."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from eigenaxis.matrices.packed_codes import MISSING, row_bytes
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.jit import kernel

FINE, BAD_RECORD, BAD_CALL, POLYPLOID, UNKNOWN_ALLELE = range(5)
# The entries of a parser's `state`. The last two give the place of a fault.
RECORDS, SITE_BYTES, HALF_CALLS, WITHOUT_CALLS, SAMPLE, OFFSET = range(6)

PIECE_BYTES, LONGEST_RECORD = 2**22, 2**28
COPY_AGAIN = "Copy or download the file again."
_CODES = 0b00_10_11  # Of no, one and two copies of the alternate allele.


@dataclass(frozen=True)
class Piece:
    """Some records, parsed up to the first fault. `sites` has a line of CHROM, POS, ID, REF and ALT for each."""

    status: int
    state: Array
    calls: Array
    sites: bytes

    @classmethod
    def parsed(cls, parser: Callable[..., int], block: bytes, samples: int, most_records: int, *more: int) -> "Piece":
        calls = np.zeros((most_records, row_bytes(samples)), np.uint8)
        sites, state = np.empty(len(block), np.uint8), np.zeros(6, np.int64)
        status = parser(np.frombuffer(block, np.uint8), samples, calls, sites, state, *more)
        return cls(status, state, calls[: state[RECORDS]], sites[: state[SITE_BYTES]].tobytes())


@kernel
def call_code(ploidy: int, unknown: int, copies: int) -> int:
    """A half call is missing, and a haploid call is homozygous. Every allele but the reference counts in `copies`."""
    return MISSING if unknown or not ploidy else _CODES >> 2 * copies * (3 - ploidy) & 3


@kernel
def four_codes(copies: int) -> int:
    """The byte of codes for four diploid calls, from their copies of the alternate allele at two bits each."""
    return ~(copies | (copies >> 1 & 0x55))
