"""Products of two-bit genotypes with 16 vectors, without unpacking.

One byte holds four codes, so a table with a row of 16 sums for each byte value does 64 multiplications and
additions in one load. Eight tables are in use at a time, and their likely rows stay in the first-level cache.
Both kernels read the layout of a .bed file as it is, and rearrange only what fits in cache.
"""

import numpy as np

from eigenaxis.matrices.packed_bits import LOW_BITS, byte_at, lowest_one, prefetch, set_byte, set_word, word_at
from eigenaxis.runtime.arrays import Array, spans_of
from eigenaxis.runtime.jit import kernel
from eigenaxis.runtime.lanes import LANES, add, add_multiple, load, panel, store, zeros

# Variants that share one set of tables, and words of each that are fetched together.
_CHUNK, _STRIP = 1024, 16
# Strides that are no power of two keep rows in use at the same time out of each other's cache sets.
_STRIP_STRIDE = _CHUNK + 8
_DOSAGE_TABLE, _CODE_TABLE = 173, 261
# Bytes of each variant whose samples' sums stay in the second-level cache.
_STREAM = 1600


def sum_over_samples(data: Array, rows: Array, thin: Array, fill: Array, shift: Array) -> Array:
    """(G − shift)·thin, where G has the dosages of data[rows], and a variant's `fill` for its missing calls."""
    words = -(-data.shape[1] // 8)
    out = np.empty((len(rows), thin.shape[1]), thin.dtype)
    # Counting the rarer allele keeps the sums small, so that centring them afterwards cancels few digits.
    flipped = fill > 1
    signs = np.where(flipped, -1, 1).astype(thin.dtype)
    fill, shift = (np.where(flipped, 2 - vector, vector).astype(thin.dtype) for vector in (fill, shift))
    rare_homozygote = np.where(flipped, 0, LOW_BITS)
    vectors, sums = panel(32 * words + 1, thin.dtype), panel(len(rows), thin.dtype)
    tables, scratch = panel(8 * _DOSAGE_TABLE, thin.dtype), np.empty((_STRIP + 2) * _STRIP_STRIDE, np.int64)
    for span in spans_of(thin.shape[1], LANES):
        width = span.stop - span.start
        vectors[: len(thin), :width] = thin[:, span]
        vectors[-1, :width] = np.ones(len(thin)) @ thin[:, span]
        _sum_over_samples(data, rows, rare_homozygote, fill, shift, signs, vectors, tables, scratch, sums)
        if thin.shape[1] == LANES:
            return sums
        out[:, span] = sums[:, :width]
    return out


def sum_over_variants(data: Array, rows: Array, samples: int, thin: Array, levels: Array) -> Array:
    """Gᵀ·thin in float64, where G has levels[variant, code] for each call of data[rows]."""
    out = np.empty((samples, thin.shape[1]))
    padded = -(-len(rows) // 32) * 32
    offsets, values = np.zeros(padded, np.int64), np.zeros((padded, 4), thin.dtype)
    offsets[: len(rows)], values[: len(rows)] = rows * data.shape[1], levels
    vectors, tables = panel(padded, thin.dtype), panel(8 * _CODE_TABLE + 32, thin.dtype)
    streams = np.empty(32 * _STREAM, np.uint8)
    for span in spans_of(thin.shape[1], LANES):
        width, sums = span.stop - span.start, panel(4 * data.shape[1], thin.dtype)
        vectors[: len(thin), :width] = thin[:, span]
        _sum_over_variants(data, offsets, values, vectors, tables, streams, sums)
        out[:, span] = sums[:samples, :width]
    return out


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
            store(sums, v, add_multiple(zeros(sums), -shift[v], load(vectors, 32 * words)))
        for word in range(words):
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
            for v in range(count):
                total = load(tables, byte_at(scratch, strip + 8 * v))
                for table in range(1, 8):
                    total = add(total, load(tables, table * _DOSAGE_TABLE + byte_at(scratch, strip + 8 * v + table)))
                store(sums, first + v, add(total, load(sums, first + v)))
            # Missing calls are added one to a word in rounds, from a list that is kept without branching.
            waiting = 0
            for v in range(count if any_gap else 0):
                set_word(scratch, gap_rows + 8 * waiting, v)
                waiting += word_at(scratch, gaps + 8 * v) != 0
            while waiting:
                kept = 0
                for entry in range(waiting):
                    v = word_at(scratch, gap_rows + 8 * entry)
                    gap, row = word_at(scratch, gaps + 8 * v), np.uint64(first + v)
                    vector = load(vectors, 32 * word + (lowest_one(gap) >> 1))
                    store(sums, row, add_multiple(load(sums, row), fill[row], vector))
                    gap &= gap - 1
                    set_word(scratch, gaps + 8 * v, gap)
                    set_word(scratch, gap_rows + 8 * kept, v)
                    kept += gap != 0
                waiting = kept
        for v in range(first, first + count):
            store(sums, v, add_multiple(zeros(sums), signs[v], load(sums, v)))


@kernel
def _sum_over_variants(
    data: Array, offsets: Array, levels: Array, vectors: Array, tables: Array, streams: Array, sums: Array
) -> None:
    """A table serves four variants, so their rows are interleaved into one byte a sample."""
    width, pairs = data.shape[1], 8 * _CODE_TABLE
    pieces = (width + _STREAM - 1) // _STREAM
    for piece in range(pieces):
        start = width * piece // pieces
        count = width * (piece + 1) // pieces - start
        for group in range(0, len(offsets), 32):
            for table in range(8):
                v = group + 4 * table
                for entry in range(32):
                    left = v + 2 * (entry >> 4)
                    one = add_multiple(zeros(sums), levels[left, entry & 3], load(vectors, left))
                    two = add_multiple(one, levels[left + 1, (entry >> 2) & 3], load(vectors, left + 1))
                    store(tables, pairs + entry, two)
                for high in range(16):
                    upper = load(tables, pairs + 16 + high)
                    for low in range(16):
                        store(tables, table * _CODE_TABLE + 16 * high + low, add(upper, load(tables, pairs + low)))
                p, q, r, s = offsets[v] + start, offsets[v + 1] + start, offsets[v + 2] + start, offsets[v + 3] + start
                for i in range(count):
                    a, b, c, d = byte_at(data, p + i), byte_at(data, q + i), byte_at(data, r + i), byte_at(data, s + i)
                    even_ab, odd_ab = (a & 0x33) | ((b & 0x33) << 2), ((a >> 2) & 0x33) | (b & 0xCC)
                    even_cd, odd_cd = (c & 0x33) | ((d & 0x33) << 2), ((c >> 2) & 0x33) | (d & 0xCC)
                    at = 4 * (table * _STREAM + i)
                    set_byte(streams, at, (even_ab & 0x0F) | (even_cd << 4))
                    set_byte(streams, at + 1, (odd_ab & 0x0F) | (odd_cd << 4))
                    set_byte(streams, at + 2, (even_ab >> 4) | (even_cd & 0xF0))
                    set_byte(streams, at + 3, (odd_ab >> 4) | (odd_cd & 0xF0))
            for i in range(4 * count):
                total = load(tables, byte_at(streams, i))
                for table in range(1, 8):
                    total = add(total, load(tables, table * _CODE_TABLE + byte_at(streams, 4 * table * _STREAM + i)))
                store(sums, 4 * start + i, add(total, load(sums, 4 * start + i)))
