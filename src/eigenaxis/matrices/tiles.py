"""Shifting stored values into a buffer that stays in cache for the product that follows."""

import numpy as np

from eigenaxis.matrices.affine import ROWS, Affine
from eigenaxis.runtime.arrays import Array

CACHE_BYTES = 2**19


def piece_length(line_bytes: int, wanted: int, limit_bytes: int) -> int:
    """Lines in one piece: a cache's worth, or as many as `wanted`, within the limit."""
    line_bytes = max(line_bytes, 1)
    return max(1, min(max(CACHE_BYTES // line_bytes, wanted), limit_bytes // line_bytes))


class Tiler:
    """Applies an affine map to successive pieces of one block."""

    def __init__(self, affine: Affine, axis: int, *, scaled: bool, reused: bool) -> None:
        self.affine, self.axis, self.scaled, self.reused = affine, axis, scaled, reused
        self.buffer: Array | None = None
        self.repeated: dict[int, Array] = {}

    def fill(self, raw: Array, span: slice) -> Array:
        affine = self.affine
        if self.buffer is None:
            # The source's memory order is kept, so that the copy is a stream and not a transposition.
            order = "F" if abs(raw.strides[0]) < abs(raw.strides[1]) else "C"
            self.buffer = np.empty(raw.shape, affine.precision, order=order)  # type: ignore[call-overload]
        tile = self.buffer[: len(raw)]
        if affine.unit is not None:
            raw = raw * (affine.unit if self.axis == ROWS else affine.unit[span, None])
        if affine.shift is None:
            tile[...] = raw
        elif raw.dtype.kind in "iu" and raw.dtype.itemsize == 8 and np.abs(affine.shift).max() > 2.0**50:
            # Such integers do not fit a float64, but their upper and lower bits each do.
            low = raw & 2047
            np.subtract(raw - low, self._spread(affine.shift, self.axis == ROWS, span, tile), out=tile)
            tile += low
        else:
            np.subtract(raw, self._spread(affine.shift, self.axis == ROWS, span, tile), out=tile)
        if affine.rest is not None:
            tile -= self._spread(affine.rest, self.axis == ROWS, span, tile)
        if self.scaled and affine.scale is not None:
            tile *= self._spread(affine.scale, self.axis == ROWS, span, tile)
        if self.scaled and affine.rows is not None:
            tile *= self._spread(affine.rows, self.axis != ROWS, span, tile)
        return tile

    def _spread(self, vector: Array, across: bool, span: slice, tile: Array) -> Array:
        """`vector` in the tile's dtype, shaped to broadcast across the lines or along them."""
        if not across:
            return vector[span, None].astype(tile.dtype)
        if id(vector) not in self.repeated:
            line = vector.astype(tile.dtype, copy=False)[None]
            # NumPy broadcasts one short line at a time; with a full copy it runs one long vector loop.
            short = self.reused and tile.flags.c_contiguous and tile.shape[1] < 256
            self.repeated[id(vector)] = line.repeat(len(tile), axis=0) if short else line
        return self.repeated[id(vector)][: len(tile)]
