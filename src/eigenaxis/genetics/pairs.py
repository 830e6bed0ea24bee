"""Kernels that compare two packed rows by counting bits: two variants for their r², or two samples for their kinship.

A row is first split into three planes of one bit a call: called, homozygous, and which homozygote. A call is then
x = −1, 0 or 1, and every sum runs over the calls that both rows have.
"""

import numpy as np

from eigenaxis.matrices.packed_bits import LOW_BITS, copy_bytes, ones, word_at
from eigenaxis.matrices.packed_codes import Packed, pack
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.jit import kernel

# Calls in one 512-bit vector of a plane.
_VECTOR_CALLS = 512
# Kinship is first estimated from this many words, which rules out most pairs.
_SCREEN_WORDS = 64


def planes_of(packed: Packed, among: Array | None = None) -> Array:
    """Planes of shape (rows, 3, words), in which only the marked calls count as called."""
    marks = np.zeros((1, -(-packed.samples // _VECTOR_CALLS) * _VECTOR_CALLS), np.uint8)
    marks[0, : packed.samples] = True if among is None else among
    mask = pack(marks)[0].view(np.int64)
    planes = np.empty((len(packed), 3, len(mask) // 2), np.int64)
    _split(packed.data, packed.rows, mask, np.zeros_like(mask), planes)
    return planes


@kernel
def _split(data: Array, rows: Array, mask: Array, buffer: Array, planes: Array) -> None:
    words = planes.shape[2]
    for v in range(len(rows)):
        copy_bytes(data, rows[v] * data.shape[1], buffer, 0, data.shape[1])
        for w in range(words):
            first, second = buffer[w], word_at(buffer, 8 * (words + w))
            low = (first & LOW_BITS) | (second & LOW_BITS) << 1
            high = (first >> 1 & LOW_BITS) | (second & ~LOW_BITS)
            called = (high | ~low) & (mask[w] | word_at(mask, 8 * (words + w)) << 1)
            planes[v, 0, w], planes[v, 1, w], planes[v, 2, w] = called, ~(low ^ high) & called, low & high & called


@kernel
def _sums(left: Array, i: int, right: Array, j: int, words: int) -> tuple[int, int, int, int, int, int]:
    """The number of calls, Σx, Σy, Σx², Σy² and Σxy over the first `words` words."""
    plane = 8 * left.shape[2]
    a, b = 3 * plane * i, 3 * plane * j
    # Two counts share each word, so that there are fewer totals to gather from the vector lanes.
    positives = squares = products = count = 0
    for w in range(words):
        x_called, y_called = word_at(left, a + 8 * w), word_at(right, b + 8 * w)
        x_full, y_full = word_at(left, a + plane + 8 * w), word_at(right, b + plane + 8 * w)
        x_plus, y_plus = word_at(left, a + 2 * plane + 8 * w), word_at(right, b + 2 * plane + 8 * w)
        count += ones(x_called & y_called)
        positives += ones(x_plus & y_called) + (ones(y_plus & x_called) << 32)
        squares += ones(x_full & y_called) + (ones(y_full & x_called) << 32)
        products += ones(x_full & y_full) + (ones(x_full & y_full & (x_plus ^ y_plus)) << 32)
    xx, yy = squares & 0xFFFF_FFFF, squares >> 32
    xy = (products & 0xFFFF_FFFF) - 2 * (products >> 32)
    return count, 2 * (positives & 0xFFFF_FFFF) - xx, 2 * (positives >> 32) - yy, xx, yy, xy


@kernel
def mark_linked(
    planes: Array, starts: Array, limit: float, chance: float, recent: Array, kept: int, linked: Array
) -> int:
    """Mark each variant whose r² with one of the `recent` kept ones is above both `limit` and `chance`/calls.

    `recent` is a ring that has taken `kept` variants so far, and is emptied where `starts` marks a new chromosome.
    """
    window, _, words = recent.shape
    for v in range(len(planes)):
        if starts[v]:
            kept = 0
        linked[v], slot = False, kept % window
        for _ in range(min(kept, window)):
            slot = slot - 1 if slot else window - 1
            n, x, y, xx, yy, xy = _sums(planes, v, recent, slot, words)
            squared, variances = float(n * xy - x * y) ** 2, float(n * xx - x * x) * float(n * yy - y * y)
            if squared > limit * variances and n * squared > chance * variances:
                linked[v] = True
                break
        if not linked[v]:
            slot = kept % window
            for plane in range(3):
                for w in range(words):
                    recent[slot, plane, w] = planes[v, plane, w]
            kept += 1
    return kept


@kernel
def fill_kinship(left: Array, right: Array, limit: float, kinship: Array) -> None:
    """KING-robust kinship (Manichaikul et al., 2010) where `kinship` is not NaN. Pairs far below `limit` get NaN."""
    total = left.shape[2]
    for i in range(len(left)):
        for j in range(len(right)):
            words = min(_SCREEN_WORDS, total)
            while not np.isnan(kinship[i, j]):
                n, _, _, xx, yy, xy = _sums(left, i, right, j, words)
                distance, heterozygous = xx + yy - 2 * xy, n - max(xx, yy)
                kinship[i, j] = 0.5 - distance / (4 * heterozygous) if heterozygous else -np.inf
                if words == total:
                    break
                # The estimate's standard error is at most about √distance / (2·heterozygous).
                if heterozygous > 50 and kinship[i, j] + 2 * np.sqrt(distance) / heterozygous < limit:
                    kinship[i, j] = np.nan
                words = min(4 * words, total)
