"""Products of two-bit genotypes with 16 vectors, without unpacking.

One byte holds four codes, so a table with a row of 16 sums for each byte value does 64 multiplications and
additions in one load. Eight tables are in use at a time, and their likely rows stay in the first-level cache.
Both kernels read the layout of a .bed file as it is, and rearrange only what fits in cache.
"""

from collections.abc import Callable

import numpy as np

from eigenaxis.matrices.packed_bits import (
    LOW_BITS,
    byte_at,
    copy_bytes,
    lowest_one,
    prefetch,
    set_byte,
    set_word,
    word_at,
)
from eigenaxis.matrices.packed_codes import Packed
from eigenaxis.runtime.arrays import FLOAT32, LONGEST_SUM, Array, spans_of
from eigenaxis.runtime.jit import kernel
from eigenaxis.runtime.lanes import LANES, add, add_multiple, load, panel, store, zeros

# Variants that share one set of tables, and words of each that are fetched together.
_CHUNK, _STRIP = 2048, 16
# Strides that are no power of two keep rows in use at the same time out of each other's cache sets.
_STRIP_STRIDE = _CHUNK + 8
_DOSAGE_TABLE, _CODE_TABLE = 173, 261
# Words of each variant whose samples' sums stay in the second-level cache, and bytes for eight variants' worth.
_STREAM_WORDS = 256
_PLANE = 64 * _STREAM_WORDS + 320
_EVEN_CODES, _LOW_NIBBLES = 0x3333_3333_3333_3333, 0x0F0F_0F0F_0F0F_0F0F


def sum_over_samples(packed: Packed, thin: Array, fill: Array, shift: Array) -> Array:
    """(G − shift)·thin, where G has the dosages, and a variant's `fill` for its missing calls."""
    vectors = panel(32 * -(-packed.samples // 32) + 1, thin.dtype)
    tables, scratch = panel(8 * _DOSAGE_TABLE + 256, thin.dtype), np.zeros((_STRIP + 2) * _STRIP_STRIDE, np.int64)
    carried = panel(_CHUNK, thin.dtype)
    # Counting the rarer allele keeps the sums small, so that centring them afterwards cancels few digits.
    kept = ~(fill > 1)
    signs, rare_homozygote = (2 * kept - 1).astype(thin.dtype), LOW_BITS * kept
    fill, shift = ((1 - signs + signs * vector).astype(thin.dtype) for vector in (fill, shift))

    def product(part: Array) -> Array:
        width, sums = part.shape[1], panel(len(packed) + 3, thin.dtype)
        vectors[: len(thin), :width], vectors[-1, :width] = part, np.ones(len(thin)) @ part
        _sum_over_samples(
            packed.data, packed.rows, rare_homozygote, fill, shift, signs, vectors, tables, scratch, carried, sums
        )
        return sums[:-3, :width]

    return _in_rounds(product, thin)


def sum_over_variants(packed: Packed, thin: Array, levels: Array) -> Array:
    """Gᵀ·thin in float64, where G has levels[variant, code] for each call."""
    data, padding = packed.data, -len(packed) % 32
    offsets, values = (
        np.pad(packed.rows * data.shape[1], (0, padding)),
        np.zeros((len(packed) + padding, 4), thin.dtype),
    )
    values[: len(packed)] = levels
    tables, streams = panel(8 * _CODE_TABLE + 32, thin.dtype), panel(4 * _PLANE // 64, FLOAT32)

    def product(part: Array) -> Array:
        width, total = part.shape[1], np.zeros((packed.samples, part.shape[1]))
        padded = np.pad(part, [(0, 0), (0, LANES - width)]) if width < LANES else part
        vectors = np.require(padded, requirements=("C", "W"))
        for span in spans_of(len(offsets), 32 * LONGEST_SUM):  # A sample's sum gains one term for 32 variants.
            sums = panel(4 * data.shape[1] + 32, thin.dtype)
            _sum_over_variants(data, offsets[span], values[span], vectors[span], tables, streams, sums)
            total += sums[: packed.samples, :width]
        return total

    return _in_rounds(product, thin)


def _in_rounds(product: Callable[[Array], Array], thin: Array) -> Array:
    if thin.shape[1] <= LANES:
        return product(thin)
    return np.hstack([product(thin[:, span]) for span in spans_of(thin.shape[1], LANES)])


@kernel
def _sum_over_samples(
    data: Array,
    rows: Array,
    rare_homozygote: Array,
    fill: Array,
    shift: Array,
    signs: Array,
    vectors: Array,
    tables: Array,
    scratch: Array,
    carried: Array,
    sums: Array,
) -> None:
    """A table serves four samples, so a strip of words is turned to run along the variants.

    The last row of `vectors` holds their totals. Bytes past a row's end meet vectors that are zero.
    """
    width, last_word = data.shape[1], data.size - 8
    words = (width + 7) >> 3
    gaps, gap_rows = 8 * _STRIP * _STRIP_STRIDE, 8 * (_STRIP + 1) * _STRIP_STRIDE
    for first in range(0, len(rows), _CHUNK):
        count = min(_CHUNK, len(rows) - first)
        for v in range(first, first + count):
            store(carried, v - first, add_multiple(zeros(sums), -shift[v], load(vectors, 32 * words)))
        for word in range(words):
            for v in range(count if word % LONGEST_SUM == LONGEST_SUM - 1 else 0):
                store(carried, v, add(load(carried, v), load(sums, first + v)))
                store(sums, first + v, zeros(sums))
            column = word % _STRIP
            if column == 0:
                for v in range(count):
                    if v + 16 < count:
                        ahead = rows[first + v + 16] * width + 8 * word
                        for line in range(0, 8 * _STRIP + 1, 64):
                            prefetch(data, ahead + line)
                    start = rows[first + v] * width + 8 * word
                    if start + 8 * _STRIP <= last_word:
                        for w in range(_STRIP):
                            set_word(scratch, 8 * (w * _STRIP_STRIDE + v), word_at(data, start + 8 * w))
                    else:
                        for b in range(min(8 * _STRIP, last_word + 8 - start)):
                            set_byte(scratch, 8 * ((b >> 3) * _STRIP_STRIDE + v) + (b & 7), byte_at(data, start + b))
            strip = 8 * column * _STRIP_STRIDE
            # Codes become counts of the rarer allele, with 0 for a missing call. That leaves 81 byte values.
            any_gap = 0
            for v in range(count):
                codes, rare = word_at(scratch, strip + 8 * v), word_at(rare_homozygote, 8 * (first + v))
                low, high = codes & LOW_BITS, (codes >> 1) & LOW_BITS
                set_word(scratch, strip + 8 * v, (high & ~low) | (((high ^ rare) & (low ^ rare)) << 1))
                set_word(scratch, gaps + 8 * v, low & ~high)
                any_gap |= low & ~high
            for table in range(8):
                sample = 32 * word + 4 * table
                for d in range(3):
                    one = add_multiple(zeros(sums), d, load(vectors, sample + 3))
                    for c in range(3):
                        two = add_multiple(one, c, load(vectors, sample + 2))
                        for b in range(3):
                            three = add_multiple(two, b, load(vectors, sample + 1))
                            row = table * _DOSAGE_TABLE + 64 * d + 16 * c + 4 * b
                            for a in range(3):
                                store(tables, row + a, add_multiple(three, a, load(vectors, sample)))
            # Loads are what limits this loop, so bytes are shifted out of a word. Four sums hide the adder's delay.
            for v in range(0, count, 4):
                at, row = strip + 8 * v, first + v
                p, q = word_at(scratch, at), word_at(scratch, at + 8)
                r, s = word_at(scratch, at + 16), word_at(scratch, at + 24)
                one, two = load(tables, p & 255), load(tables, q & 255)
                three, four = load(tables, r & 255), load(tables, s & 255)
                for table in range(1, 8):
                    one = add(one, load(tables, table * _DOSAGE_TABLE + (p >> 8 * table & 255)))
                    two = add(two, load(tables, table * _DOSAGE_TABLE + (q >> 8 * table & 255)))
                    three = add(three, load(tables, table * _DOSAGE_TABLE + (r >> 8 * table & 255)))
                    four = add(four, load(tables, table * _DOSAGE_TABLE + (s >> 8 * table & 255)))
                store(sums, row, add(one, load(sums, row)))
                store(sums, row + 1, add(two, load(sums, row + 1)))
                store(sums, row + 2, add(three, load(sums, row + 2)))
                store(sums, row + 3, add(four, load(sums, row + 3)))
            # Missing calls are added one to a word in rounds, from a list that is kept without branching.
            waiting = 0
            for v in range(count if any_gap else 0):
                set_word(scratch, gap_rows + 8 * waiting, v)
                waiting += word_at(scratch, gaps + 8 * v) != 0
            while waiting:
                kept = 0
                for entry in range(waiting):
                    listed = word_at(scratch, gap_rows + 8 * entry)
                    gap, variant = word_at(scratch, gaps + 8 * listed), np.uint64(first + listed)
                    vector = load(vectors, 32 * word + (lowest_one(gap) >> 1))
                    store(sums, variant, add_multiple(load(sums, variant), fill[variant], vector))
                    gap &= gap - 1
                    set_word(scratch, gaps + 8 * listed, gap)
                    set_word(scratch, gap_rows + 8 * kept, listed)
                    kept += gap != 0
                waiting = kept
        for v in range(first, first + count):
            store(sums, v, add_multiple(zeros(sums), signs[v], add(load(sums, v), load(carried, v - first))))


@kernel
def _sum_over_variants(
    data: Array, offsets: Array, levels: Array, vectors: Array, tables: Array, streams: Array, sums: Array
) -> None:
    """A table serves four variants, so their rows are interleaved into one byte a sample. Padding has levels of 0."""
    width, pairs, last = data.shape[1], 8 * _CODE_TABLE, len(vectors) - 1
    words = (width + 7) >> 3
    pieces = (words + _STREAM_WORDS - 1) // _STREAM_WORDS
    for piece in range(pieces):
        start = 8 * (words * piece // pieces)
        size = 8 * (words * (piece + 1) // pieces) - start
        for group in range(0, len(offsets), 32):
            for v in range(32):
                at = (v & 3) * _PLANE + (v >> 2) * size
                copy_bytes(data, offsets[group + v] + start, streams, at, min(size, width - start))
            # A transposition of 4 x 4 codes: plane j had the jth variant of each four, and gets the jth sample.
            for w in range(size):
                at = 8 * w
                a, b = word_at(streams, at), word_at(streams, at + _PLANE)
                c, d = word_at(streams, at + 2 * _PLANE), word_at(streams, at + 3 * _PLANE)
                ab, cd = (a >> 2 ^ b) & _EVEN_CODES, (c >> 2 ^ d) & _EVEN_CODES
                a, b, c, d = a ^ ab << 2, b ^ ab, c ^ cd << 2, d ^ cd
                ac, bd = (a >> 4 ^ c) & _LOW_NIBBLES, (b >> 4 ^ d) & _LOW_NIBBLES
                set_word(streams, at, a ^ ac << 4)
                set_word(streams, at + _PLANE, b ^ bd << 4)
                set_word(streams, at + 2 * _PLANE, c ^ ac)
                set_word(streams, at + 3 * _PLANE, d ^ bd)
            for table in range(8):
                for entry in range(32):
                    v = group + 4 * table + 2 * (entry >> 4)
                    one = add_multiple(zeros(sums), levels[v, entry & 3], load(vectors, min(v, last)))
                    two = add_multiple(one, levels[v + 1, entry >> 2 & 3], load(vectors, min(v + 1, last)))
                    store(tables, pairs + entry, two)
                for high in range(16):
                    upper = load(tables, pairs + 16 + high)
                    for low in range(16):
                        store(tables, table * _CODE_TABLE + 16 * high + low, add(upper, load(tables, pairs + low)))
            for place in range(4):
                ahead = min(group + 32, len(offsets) - 32) + 8 * place
                for i in range(0, size, 4):
                    # Meanwhile the next group's rows arrive, a cache line for every two steps.
                    prefetch(data, word_at(offsets, 8 * (ahead + (i >> 3 & 7))) + start + (i & ~63))
                    row, codes = 4 * (start + i) + place, word_at(streams, place * _PLANE + i)
                    one, two = load(tables, codes & 255), load(tables, codes >> 8 & 255)
                    three, four = load(tables, codes >> 16 & 255), load(tables, codes >> 24 & 255)
                    for table in range(1, 8):
                        codes, base = word_at(streams, place * _PLANE + table * size + i), table * _CODE_TABLE
                        one = add(one, load(tables, base + (codes & 255)))
                        two = add(two, load(tables, base + (codes >> 8 & 255)))
                        three = add(three, load(tables, base + (codes >> 16 & 255)))
                        four = add(four, load(tables, base + (codes >> 24 & 255)))
                    store(sums, row, add(one, load(sums, row)))
                    store(sums, row + 4, add(two, load(sums, row + 4)))
                    store(sums, row + 8, add(three, load(sums, row + 8)))
                    store(sums, row + 12, add(four, load(sums, row + 12)))
