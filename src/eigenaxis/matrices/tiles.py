"""Shifting stored values into a buffer that stays in cache, and the thin products that follow."""

import numpy as np

from eigenaxis.matrices.affine import ROWS, Affine
from eigenaxis.runtime.arrays import LONGEST_SUM, Array

# Smaller pieces would fit a nearer cache, but threads then queue for the interpreter's lock between short calls.
CACHE_BYTES = 2**21
MOST_LINES = 2**16
# OpenBLAS multiplies without first repacking its operands when a product has at most this many terms.
UNPACKED_TERMS = 10**6
# NumPy broadcasts one line at a time, so this many short lines are treated as one.
JOINED_LINES = 64
# NumPy copies lines that are shorter than its buffer before it broadcasts, which takes as long as the arithmetic.
BUFFER_VALUES = 512


def piece_length(line_bytes: int, wanted: int, limit_bytes: int) -> int:
    """Lines in one piece: a cache's worth, or as many as `wanted`, within the limit."""
    line_bytes = max(line_bytes, 1)
    length = max(1, min(max(min(CACHE_BYTES // line_bytes, MOST_LINES), wanted), limit_bytes // line_bytes))
    return length if length < JOINED_LINES else length - length % JOINED_LINES


def thin_product(left: Array, thin: Array, out: Array | None = None) -> Array:
    """left·thin. With few columns repacking takes a third of the time, so the product is cut into unpacked ones."""
    (rows, inner), columns = left.shape, thin.shape[1]
    terms, run = rows * inner * columns, LONGEST_SUM if left.itemsize < 8 else inner
    if not terms or (terms <= UNPACKED_TERMS and inner <= run):
        return np.matmul(left, thin, out=out)
    if terms > UNPACKED_TERMS and (columns > 64 or (columns > 32 and inner > 256)):
        return np.matmul(left, thin, out=out)
    if out is None:
        out = np.empty((rows, columns), left.dtype)
    if inner <= run and (step := UNPACKED_TERMS // (inner * columns) // 16 * 16) >= 32:
        whole = rows - rows % step
        np.matmul(left[:whole].reshape(-1, step, inner), thin, out=out[:whole].reshape(-1, step, columns))
        np.matmul(left[whole:], thin, out=out[whole:])
    elif (step := min(UNPACKED_TERMS // (rows * columns), run) // 16 * 16) >= 64:
        whole = inner - inner % step
        parts = left[:, :whole].reshape(rows, -1, step).transpose(1, 0, 2) @ thin[:whole].reshape(-1, step, columns)
        np.add(parts.sum(axis=0), left[:, whole:] @ thin[whole:], out=out)
    else:
        np.matmul(left, thin, out=out)
    return out


def column_sums(tile: Array) -> Array:
    """In float64, from short sums in the tile's own precision."""
    length, width = tile.shape
    joined = -(-length // LONGEST_SUM)
    if joined == 1 or not tile.flags.c_contiguous:  # Down a contiguous column, each vector lane has a sum of its own.
        return (np.ones(length, tile.dtype) @ tile).astype(np.float64, copy=False)
    whole = length - length % joined
    parts = np.ones(whole // joined, tile.dtype) @ tile[:whole].reshape(-1, joined * width)
    return np.concatenate([parts.reshape(joined, width), tile[whole:]]).sum(axis=0, dtype=np.float64)


class Tiler:
    """Applies an affine map to successive pieces of one block."""

    def __init__(self, affine: Affine, axis: int, scaled: bool) -> None:
        self.affine, self.by_rows, self.scaled = affine, axis == ROWS, scaled
        self.as_stored = not scaled and affine.unit is None and affine.shift is None and affine.rest is None
        self.buffer: Array | None = None
        self.lines: dict[tuple[int, int], Array] = {}

    def fill(self, raw: Array, span: slice) -> Array:
        if (
            self.as_stored
            and raw.dtype == self.affine.precision
            and raw.itemsize in raw.strides
            and min(raw.strides) > 0
        ):
            return raw
        with np.errstate():  # This also restores the buffer's size.
            np.setbufsize(BUFFER_VALUES)
            return self._filled(raw, span)

    def _filled(self, raw: Array, span: slice) -> Array:
        affine, by_rows = self.affine, self.by_rows
        if self.buffer is None:
            # The source's memory order is kept, so that the copy is a stream and not a transposition.
            fortran = abs(raw.strides[0]) < abs(raw.strides[1])
            self.buffer = np.empty(raw.shape, affine.precision, order="F" if fortran else "C")
        tile = self.buffer[: len(raw)]
        if affine.unit is not None:
            raw = raw * (affine.unit if by_rows else affine.unit[span, None])
        if affine.shift is None:
            tile[...] = raw
        elif raw.dtype.kind in "iu" and raw.dtype.itemsize == 8 and np.abs(affine.shift).max() > 2.0**50:
            # Such integers do not fit a float64, but their upper and lower bits each do.
            low = raw & 2047
            self._apply(np.subtract, raw - low, affine.shift, by_rows, span, tile)
            tile += low
        elif raw.dtype != tile.dtype and np.can_cast(raw.dtype, tile.dtype):
            tile[...] = raw  # Quicker than converting on the way.
            self._apply(np.subtract, tile, affine.shift, by_rows, span, tile)
        else:
            self._apply(np.subtract, raw, affine.shift, by_rows, span, tile)
        if affine.rest is not None:
            self._apply(np.subtract, tile, affine.rest, by_rows, span, tile)
        if self.scaled and affine.scale is not None:
            self._apply(np.multiply, tile, affine.scale, by_rows, span, tile)
        if self.scaled and affine.rows is not None:
            self._apply(np.multiply, tile, affine.rows, not by_rows, span, tile)
        return tile

    def _apply(self, operation: np.ufunc, source: Array, vector: Array, across: bool, span: slice, tile: Array) -> None:
        """tile = operation(source, vector), with the vector running across the lines or along them."""
        if not across:
            operation(source, vector[span, None].astype(tile.dtype), out=tile)
            return
        length, width = tile.shape
        joined = 1
        if width < 256 and length > 256 and not length % JOINED_LINES and source.flags.c_contiguous:
            joined = JOINED_LINES if tile.flags.c_contiguous else 1
        if (line := self.lines.get((id(vector), joined))) is None:
            line = vector.astype(tile.dtype, copy=False)
            line = self.lines[id(vector), joined] = line if joined == 1 else line[None].repeat(joined, axis=0).ravel()
        if joined > 1:
            source, tile = source.reshape(-1, len(line)), tile.reshape(-1, len(line))
        operation(source, line, out=tile)
