"""Genotype calls at two bits each, in the codes of a PLINK .bed file, and kernels that count and rearrange them.

A row is one variant. Its first sample is in the lowest two bits of its first byte.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from eigenaxis.matrices.packed_bits import LOW_BITS, byte_at, copy_bytes, ones, set_word, word_at
from eigenaxis.runtime.arrays import Array, spans_of
from eigenaxis.runtime.jit import kernel

# Named for the copies of the counted allele.
TWO, MISSING, ONE, NONE = 0, 1, 2, 3

BYTE_CODES = (np.arange(256, dtype=np.uint8)[:, None] >> np.arange(0, 8, 2, dtype=np.uint8)) & 3
"""The four codes in each byte value."""


def row_bytes(samples: int) -> int:
    return -(-samples // 4)


def pack(codes: Array) -> Array:
    """Packed rows from rows of one code a byte."""
    padded = np.pad(codes, [(0, 0), (0, -codes.shape[1] % 4)]) if codes.shape[1] % 4 else codes
    padded = np.ascontiguousarray(padded, np.uint8)
    # The product moves each of a word's four codes into its top byte.
    return ((padded.view("<u4") * np.uint32(0x01041040)) >> 24).astype(np.uint8)


def recode(data: Array, codes: tuple[int, int, int, int], reverse: bool = False) -> Array:
    """Packed rows with codes[c] in place of each c, and on request the four codes of each byte in reverse order."""
    table = pack(np.array(codes, np.uint8)[BYTE_CODES[:, ::-1] if reverse else BYTE_CODES])
    return np.frombuffer(data.tobytes().translate(table.tobytes()), np.uint8).reshape(data.shape)


def mean_dosages(counts: Array) -> Array:
    """Twice each variant's allele frequency, from the counts of its codes; 0 if it has no calls."""
    return (2.0 * counts[:, TWO] + counts[:, ONE]) / np.maximum(counts[:, TWO] + counts[:, ONE] + counts[:, NONE], 1)


@dataclass(frozen=True)
class Packed:
    """The rows `rows` of `data`, each with the calls of `samples` samples."""

    data: Array
    rows: Array
    samples: int

    @classmethod
    def of(cls, data: Array, samples: int, rows: Array | None = None) -> "Packed":
        # Kernels are compiled for one kind of array, and a mapped file is read-only.
        data = np.ascontiguousarray(data).view()
        data.flags.writeable = False
        return cls(data, np.arange(len(data)) if rows is None else np.array(rows, np.int64), samples)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: slice | Array) -> "Packed":
        return Packed.of(self.data, self.samples, self.rows[index])

    def __reduce__(self) -> tuple[object, ...]:
        return Packed.of, (self.gathered(), self.samples)

    def gathered(self) -> Array:
        return self.data[self.rows]

    def codes(self) -> Array:
        """One code a byte, of shape (variants, samples)."""
        return BYTE_CODES.view(np.uint32)[:, 0][self.gathered()].view(np.uint8)[:, : self.samples]

    def decode(self, levels: Array, out: Array | None = None) -> Array:
        """levels[variant, code] for each call. `out` has room for whole bytes: four columns for each."""
        if out is None:
            out = np.empty((len(self), 4 * self.data.shape[1]), levels.dtype)
        _decode(self.data, self.rows, np.ascontiguousarray(levels), out)
        return out[: len(self), : self.samples]

    def counts(self, among: Array | None = None) -> Array:
        """How often each code occurs in each variant, of shape (variants, 4), among the marked samples."""
        among = np.ones(self.samples, bool) if among is None else among
        mask = pack(np.pad(among, (0, -self.samples % 32))[None])[0].view(np.int64)
        counts = np.empty((len(self), 4), np.int32)
        _count(self.data, self.rows, mask, np.empty_like(mask), counts)
        counts[:, TWO] = np.count_nonzero(among) - counts[:, MISSING] - counts[:, ONE] - counts[:, NONE]
        return counts

    def sample_counts(self, code: int) -> Array:
        """How often a code occurs in each sample."""
        words = -(-self.samples // 32)
        counts, tallies = np.zeros((words, 8, 4), np.int64), np.empty((4, words), np.int64)
        buffer = np.empty(words, np.int64)
        for span in spans_of(len(self), 255):
            _tally(self.data, self.rows[span], code, buffer, tallies)
            counts += tallies.view(np.uint8).reshape(4, words, 8).transpose(1, 2, 0)
        return counts.reshape(-1)[: self.samples]

    def of_samples(self, marks: Array) -> Array:
        """The packed rows with only the marked samples."""
        masks = pack(marks[None].astype(np.uint8) * 3)[0].astype(np.int64)
        width = row_bytes(int(np.count_nonzero(marks)))
        out = np.empty(len(self) * width + 8, np.uint8)
        _squeeze(self.data, self.rows, masks, _squeezed_bytes(), width, out)
        return out[:-8].reshape(len(self), width)

    def transposed(self, columns: slice = slice(None)) -> Array:
        """Packed rows of one sample each, for the samples in some columns of bytes."""
        part = self.data[:, columns]
        out = np.empty((4 * part.shape[1], row_bytes(len(self))), np.uint8)
        for span in spans_of(out.shape[1], 64):
            rows = part[self.rows[4 * span.start : 4 * span.stop]]
            rows = np.pad(rows, [(0, -len(rows) % 4), (0, 0)])
            for place in range(4):
                codes = (rows >> 2 * place) & 3
                out[place::4, span] = (codes[0::4] | codes[1::4] * 4 | codes[2::4] * 16 | codes[3::4] * 64).T
        return out[: self.samples - 4 * (columns.start or 0)]


@cache
def _squeezed_bytes() -> Array:
    """For each mask and byte, the masked bits moved together."""
    mask, byte = np.indices((256, 256), np.uint8)
    out, filled = np.zeros((2, 256, 256), np.uint8)
    for bit in range(8):
        out |= ((byte & mask) >> bit & 1) << filled
        filled += mask >> bit & 1
    return out


@kernel
def _decode(data: Array, rows: Array, levels: Array, out: Array) -> None:
    width = data.shape[1]
    for v in range(len(rows)):
        start, two, gap, one, none = rows[v] * width, levels[v, 0], levels[v, 1], levels[v, 2], levels[v, 3]
        for i in range(width):
            byte = byte_at(data, start + i)
            for place in range(4):
                low, high = byte & (1 << 2 * place), byte & (2 << 2 * place)
                out[v, 4 * i + place] = (none if low else one) if high else (gap if low else two)


@kernel
def _count(data: Array, rows: Array, mask: Array, buffer: Array, counts: Array) -> None:
    for v in range(len(rows)):
        copy_bytes(data, rows[v] * data.shape[1], buffer, 0, data.shape[1])
        lows = highs = both = 0
        for w in range(len(mask)):
            low, high = buffer[w] & mask[w], (buffer[w] >> 1) & mask[w]
            lows += ones(low)
            highs += ones(high)
            both += ones(low & high)
        counts[v, MISSING], counts[v, ONE], counts[v, NONE] = lows - both, highs - both, both


@kernel
def _tally(data: Array, rows: Array, code: int, buffer: Array, tallies: Array) -> None:
    """Count one code in up to 255 variants, with a byte for each sample, eight to an addition."""
    words, complement = len(buffer), ~(code * LOW_BITS)
    for w in range(4 * words):
        set_word(tallies, 8 * w, 0)
    for v in range(len(rows)):
        copy_bytes(data, rows[v] * data.shape[1], buffer, 0, data.shape[1])
        for place in range(4):
            for w in range(words):
                codes, at = (buffer[w] ^ complement) >> 2 * place, 8 * (place * words + w)
                set_word(tallies, at, word_at(tallies, at) + (codes & (codes >> 1) & 0x0101_0101_0101_0101))


@kernel
def _squeeze(data: Array, rows: Array, masks: Array, squeezed: Array, width: int, out: Array) -> None:
    """Rows are written in order, so that each overwrites what the last one's final word spilled."""
    for v in range(len(rows)):
        start, at, pending, filled = rows[v] * len(masks), v * width, 0, 0
        for i in range(len(masks)):
            pending |= byte_at(squeezed, 256 * masks[i] + byte_at(data, start + i)) << filled
            filled += ones(masks[i])
            if filled >= 48:
                set_word(out, at, pending)
                at, pending, filled = at + 6, pending >> 48, filled - 48
        set_word(out, at, pending)
