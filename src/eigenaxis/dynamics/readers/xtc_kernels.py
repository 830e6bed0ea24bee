"""Decoding XTC's frames. Their compressed positions are checked first, since the decoder checks no index of its own.

The stream is a series of groups: one atom in full, a flag, five more bits if the flag is set, and a run of atoms as
small steps. The five bits give the run's length, which holds until they come again, and change the steps' width by
−1, 0 or 1. Following them, without decoding any atom, is enough to know all that the decoder will touch.
"""

from typing import Any

import numpy as np

from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.jit import kernel

NARROWEST_STEP, WIDEST_STEP = 9, 72


@kernel
def decode_frames(seek: Any, read_xtc: Any, handle: int, offsets: Array, out: Array, unused: Array) -> int:
    """Call xdrfile for each frame, with no return to Python and its lock between. Returns how many were read.

    A negative offset marks a frame that follows the last one read.
    """
    spare = unused.ctypes.data
    for f in range(len(out)):
        if offsets[f] >= 0 and seek(handle, offsets[f], 0):
            return f
        if read_xtc(handle, out.shape[1], spare, spare, spare, out[f].ctypes.data, spare):
            return f
    return len(out)


@kernel
def first_outside(frames: Array, bounds: Array) -> int:
    """The first frame with an atom below bounds[frame, 0] or above bounds[frame, 1], or -1."""
    for f in range(len(frames)):
        x, outside = frames[f], False
        x0, y0, z0 = np.float32(bounds[f, 0, 0]), np.float32(bounds[f, 0, 1]), np.float32(bounds[f, 0, 2])
        x1, y1, z1 = np.float32(bounds[f, 1, 0]), np.float32(bounds[f, 1, 1]), np.float32(bounds[f, 1, 2])
        for i in range(len(x)):
            outside |= (
                (x[i, 0] < x0) | (x[i, 1] < y0) | (x[i, 2] < z0) | (x[i, 0] > x1) | (x[i, 1] > y1) | (x[i, 2] > z1)
            )
        if outside:
            return f
    return -1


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
