"""Checking XTC's compressed positions before the decoder gets them, since it checks no index of its own.

The stream is a series of groups: one atom in full, a flag, five more bits if the flag is set, and a run of atoms as
small steps. The five bits give the run's length, which holds until they come again, and change the steps' width by
−1, 0 or 1. Following them, without decoding any atom, is enough to know all that the decoder will touch.
"""

from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.jit import kernel

NARROWEST_STEP, WIDEST_STEP = 9, 72


@kernel
def first_unsound(data: Array, starts: Array, sizes: Array, extents: Array, widths: Array, n_atoms: int) -> int:
    """The first frame whose `sizes` bytes from `starts` do not hold exactly `n_atoms`, or -1.

    extents: how many integers each axis spans. widths: the bits of a frame's first small step.
    """
    for f in range(len(starts)):
        bit, end = 8 * starts[f], 8 * (starts[f] + sizes[f])
        full, width = _full_bits(extents[f, 0], extents[f, 1], extents[f, 2]), widths[f]
        atoms = run = 0
        while atoms < n_atoms:
            bit += full
            if bit >= end:
                return f
            pair = (data[bit >> 3] << 8) | data[min((bit >> 3) + 1, len(data) - 1)]
            code, change = (pair >> (10 - (bit & 7))) & 63, 0
            if code >= 32:
                run, change, bit = (code - 32) // 3, (code - 32) % 3 - 1, bit + 5
            bit, atoms, width = bit + 1 + run * width, atoms + 1 + run, width + change
            if not NARROWEST_STEP <= width <= WIDEST_STEP:
                return f
        if atoms != n_atoms or not end - 32 < bit <= end:
            return f
    return -1


@kernel
def _full_bits(x: int, y: int, z: int) -> int:
    """Extents under 2²⁴ are packed as one number, whose 72 bits are counted in two parts."""
    if (x | y | z) >> 24:
        return _bit_length(x) + _bit_length(y) + _bit_length(z)
    high = (x * y >> 24) * z + ((x * y & 0xFFFFFF) * z >> 24)
    return 24 + _bit_length(high) if high else _bit_length(x * y * z)


@kernel
def _bit_length(number: int) -> int:
    length = 0
    while number >> length:
        length += 1
    return length
