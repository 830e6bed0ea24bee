"""Two-bit genotypes as a matrix: one row a sample, one column a variant, and a dosage of 0, 1 or 2 in each cell.

A missing call stands for its variant's `fill`, usually the mean dosage.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from eigenaxis.matrices.affine import COLUMNS, Affine, weighted
from eigenaxis.matrices.block import Block
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.matrices.moments import Moments
from eigenaxis.matrices.packed_calls import Calls, RowFile
from eigenaxis.matrices.packed_codes import BYTE_CODES, MISSING, Packed
from eigenaxis.matrices.packed_products import sum_over_samples, sum_over_variants
from eigenaxis.matrices.tiles import piece_length
from eigenaxis.runtime.arrays import FLOAT32, Array, DType, spans_of
from eigenaxis.runtime.lanes import LANES

_DOSAGES = np.array([2.0, 0.0, 1.0, 0.0])
# Rough seconds on one core: for a call in a fused product with 16 float32 vectors, and for a variant's tables.
_CALL_SECONDS, _VARIANT_SECONDS = 3e-10, 1e-7


def dosage_levels(fill: Array, shift: Array | float = 0.0) -> Array:
    """What each code stands for in each variant, less `shift`, of shape (variants, 4)."""
    levels = np.empty((4, len(fill)))  # NumPy is slow along a short last axis.
    np.subtract(_DOSAGES[:, None], shift, out=levels)
    np.subtract(fill, shift, out=levels[MISSING])
    return levels.T


class PackedBlock(Block):
    """Some variants. Dosages are too small to need the affine map's `unit`."""

    axis, dtype = COLUMNS, FLOAT32

    def __init__(self, packed: Packed, fill: Array) -> None:
        self.packed, self.fill = packed, fill
        self.length, self.width = len(packed), packed.samples

    def values(self, lines: slice) -> Array:
        return self.packed[lines].decode(dosage_levels(self.fill[lines]).astype(FLOAT32))

    def device_form(self, upload: Callable[[Array], Any]) -> Callable[[slice], Any]:
        """Calls go to a GPU packed, and are decoded there a tile at a time."""
        data, levels = upload(self.packed.gathered()), upload(dosage_levels(self.fill).astype(FLOAT32, "C"))
        codes = upload(BYTE_CODES.astype(np.int64))
        return lambda lines: levels[lines].gather(1, codes[data[lines].long()].flatten(1)[:, : self.width])

    def tiles(self, affine: Affine, lines: int = 1, *, scaled: bool = True) -> Iterator[tuple[slice, Array]]:
        size = min(self.length, piece_length(self.width * affine.precision.itemsize, lines, self.tile_bytes))
        levels = weighted(affine.scale if scaled else None, self._centred_levels(affine), affine.precision)
        buffer = np.empty((size, 4 * self.packed.data.shape[1]), affine.precision)
        for span in spans_of(self.length, size):
            tile = self.packed[span].decode(levels[span], buffer)
            if scaled and affine.rows is not None:
                tile *= affine.rows.astype(affine.precision)
            yield span, tile

    def moments(self, affine: Affine, gram: bool = False) -> Moments:
        if affine.rows is not None:
            return super().moments(affine, gram)
        counts, levels = self.packed.counts(), dosage_levels(self.fill)
        mean = np.einsum("ij,ij->i", counts, levels) / self.width
        levels -= mean[:, None]
        return Moments(float(self.width), mean, np.zeros(self.length), np.einsum("ij,ij,ij->i", counts, levels, levels))

    def centred_times(self, affine: Affine, thin: Array, out: Array) -> None:
        out[...] = sum_over_samples(self.packed, thin, self.fill, self._shift(affine))

    def centred_transpose_times(self, affine: Affine, thin: Array) -> Array:
        return sum_over_variants(self.packed, thin, self._centred_levels(affine))

    def centred_normal(self, affine: Affine, thin: Array) -> Array:
        levels = self._centred_levels(affine)
        if affine.scale is not None:
            levels *= affine.scale[:, None] ** 2
        image = sum_over_samples(self.packed, thin, self.fill, self._shift(affine))
        return sum_over_variants(self.packed, image, levels)

    def _shift(self, affine: Affine) -> Array:
        return np.zeros(self.length) if affine.mean is None else affine.mean

    def _centred_levels(self, affine: Affine) -> Array:
        return dosage_levels(self.fill, self._shift(affine))


class PackedMatrix(Matrix):
    """Slabs of variants are views of the store, or are read from its file."""

    axis, dtype = COLUMNS, FLOAT32

    def __init__(self, calls: Calls, fill: Array) -> None:
        self.calls, self.fill, self.memory = calls, fill, calls.memory
        self.shape = (calls.samples, len(calls))

    def native_block(self, span: slice) -> Block:
        return PackedBlock(self.calls.read(span), self.fill[span])

    @property
    def nbytes(self) -> int:
        return 0 if isinstance(self.calls.store, RowFile) else self.calls.store.nbytes

    @property
    def portable(self) -> bool:
        return not self.calls.local

    def line_bytes(self, axis: int) -> float:
        if axis != COLUMNS:
            return super().line_bytes(axis)
        return 300 + self.calls.width * self.calls.streamed  # A variant's products and levels, and its calls.

    def values_held(self) -> int:
        """Counted in bytes, which is what a pass looks up."""
        return len(self.calls) * self.calls.width

    def slab_values(self, axis: int) -> int:
        """Enough variants to repay a slab's tables and its result, however many samples there are."""
        return max(2 * super().slab_values(axis), 6000 * self.calls.width)

    def pass_seconds(self, vectors: int, precision: DType) -> float:
        rounds = -(-vectors // LANES) * precision.itemsize / 4
        return rounds * self.shape[1] * (self.shape[0] * _CALL_SECONDS + _VARIANT_SECONDS)
