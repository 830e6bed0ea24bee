"""A slab of rows or of columns, with the dense kernels that every storage falls back on."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from eigenaxis.matrices.affine import COLUMNS, ROWS, Affine, weighted
from eigenaxis.matrices.moments import SAFE_SQUARES, UNDERFLOW, Moments
from eigenaxis.matrices.tiles import Tiler, column_sums, piece_length, thin_product
from eigenaxis.runtime.arrays import EPS, FLOAT64, Array, DType, add_outer, spans_of

# Rows of weight zero can put the first shift anywhere. The next is then zero, and two more reach any mean.
MOST_RESHIFTS = 3


class Block(ABC):
    """Whole rows (axis 0) or whole columns (axis 1) of a matrix.

    A block is always seen as B, of shape (length, width), with one *line* a row: a column slab is transposed.
    So each operation is written once for both directions. A new storage supplies `values`, and overrides
    whichever kernels it can do faster. Every operation takes the affine map already cut to the block.
    """

    axis: int
    length: int
    width: int
    dtype: DType
    tile_bytes: int = 2**25
    run: int = 1
    """The fewest lines worth reading at once."""

    @abstractmethod
    def values(self, lines: slice) -> Array:
        """Some lines as stored, dense, of shape (lines, width). The slice may have a step."""

    def tiles(self, affine: Affine, lines: int = 1, *, scaled: bool = True) -> Iterator[tuple[slice, Array]]:
        """B in dense pieces of cache size, or of `lines` lines if that is more. Each overwrites the last.

        Pieces that are not `scaled` may be the stored values themselves, and must not be changed.
        """
        size = piece_length(self.width * affine.precision.itemsize, max(lines, self.run), self.tile_bytes)
        tiler = Tiler(affine, self.axis, scaled)
        for span in spans_of(self.length, size):
            yield span, tiler.fill(self.values(span), span)

    def times(self, affine: Affine, thin: Array, out: Array | None = None) -> Array:
        """B·thin, of shape (length, k)."""
        if out is None:
            out = np.empty((self.length, thin.shape[1]), affine.precision)
        self.centred_times(affine, weighted(affine.factors(1 - self.axis), thin, affine.precision), out)
        if (along := affine.factors(self.axis)) is not None:
            out *= along[:, None]
        return out

    def transpose_times(self, affine: Affine, thin: Array) -> Array:
        """Bᵀ·thin, of shape (width, k), in float64."""
        product = self.centred_transpose_times(affine, weighted(affine.factors(self.axis), thin, affine.precision))
        return weighted(affine.factors(1 - self.axis), product, FLOAT64)

    def normal(self, affine: Affine, thin: Array) -> Array:
        """Bᵀ·B·thin in one reading, in float64."""
        across = affine.factors(1 - self.axis)
        return weighted(across, self.centred_normal(affine, weighted(across, thin, affine.precision)), FLOAT64)

    def centred_times(self, affine: Affine, thin: Array, out: Array) -> None:
        """`times`, leaving out the map's `rows` and `scale`: these are cheaper to apply to the thin matrices."""
        for span, tile in self.tiles(affine, 64 if thin.shape[1] <= 32 else min(8 * thin.shape[1], 1024), scaled=False):
            thin_product(tile, thin, out[span])

    def centred_transpose_times(self, affine: Affine, thin: Array) -> Array:
        """`transpose_times`, leaving out the map's `rows` and `scale`."""
        total = np.zeros((self.width, thin.shape[1]))
        for span, tile in self.tiles(affine, max(256, thin.shape[1]), scaled=False):
            total += thin_product(tile.T, thin[span])
        return total

    def centred_normal(self, affine: Affine, thin: Array) -> Array:
        """`normal`, with the factors of the lines but not those across them."""
        along = affine.factors(self.axis)
        total = np.zeros(thin.shape)
        # Few lines keep a tile in cache between its two products, but each tile adds to the whole total.
        lines = max(64 if self.width * affine.precision.itemsize <= 2**17 else 128, 4 * thin.shape[1])
        for span, tile in self.tiles(affine, lines, scaled=False):
            image = weighted(None if along is None else along[span] ** 2, thin_product(tile, thin), affine.precision)
            total += thin_product(tile.T, image)
        return total

    def gram(self, affine: Affine) -> Array:
        """BᵀB in float64."""
        total = np.zeros((self.width, self.width))
        for _, tile in self.tiles(affine, self._gram_lines):
            total += tile.T @ tile
        return total

    def triangle(self, affine: Affine) -> Array:
        """R of B = QR."""
        factor = np.empty((0, self.width))
        for _, tile in self.tiles(affine, 8 * self.width):
            factor = stack_triangles(factor, tile)
        return factor

    def distances(self, affine: Affine, basis: Array) -> Array:
        """The squared distance of each line from the span of the orthonormal `basis`."""
        squares = np.empty(self.length)
        basis = basis.astype(affine.precision, copy=False)
        for span, tile in self.tiles(affine, 128):
            tile -= (tile @ basis) @ basis.T
            squares[span] = np.einsum("ij,ij->i", tile, tile, dtype=np.float64)
        return squares

    def peaks(self) -> Array:
        """The largest magnitude in each column; not finite where a value is not."""
        parts = [np.abs(raw.astype(np.float64)).max(axis=self.axis) for _, raw in self._raw_pieces()]
        return np.max(parts, axis=0) if self.axis == ROWS else np.concatenate(parts)

    def first_nonfinite(self) -> tuple[int, int, float] | None:
        """The line, the position in it and the value of the first NaN or infinity."""
        for span, raw in self._raw_pieces():
            if (bad := ~np.isfinite(raw)).any():
                line, position = np.unravel_index(bad.argmax(), bad.shape)
                return span.start + int(line), int(position), float(raw[line, position])
        return None

    def moments(self, affine: Affine, gram: bool = False) -> Moments:
        """Weighted column moments of X·unit, and for a row slab on request its centred Gram matrix."""
        # A median is a stored value, so a constant column shifts to exactly zero, and outliers cannot move it.
        sample = self._sample_rows(31 if gram else 3)
        shift = np.partition(sample, len(sample) // 2, axis=0)[len(sample) // 2].astype(np.float64)
        if affine.unit is not None:
            shift *= affine.unit
        found = self._moments_about(affine, shift, gram)
        for _ in range(MOST_RESHIFTS):
            misled = found.weight / (8 if gram else 2**12) * found.rest**2 > found.squares
            if not np.count_nonzero(misled):
                break
            # Centring cancelled too many digits. The mean is known by now, though only to the rounding of the shift.
            mean = (shift + found.rest).astype(affine.precision).astype(np.float64)
            mean[np.abs(mean) < 2**10 * EPS[affine.precision] * np.abs(shift)] = 0  # A column of zeros stays exact.
            if np.array_equal(mean[misled], shift[misled]):
                break
            shift = np.where(misled, mean, shift)
            found = self._moments_about(affine, shift, gram)
        if self.dtype.kind == "f" and affine.unit is None:
            self._mark_underflow(found, SAFE_SQUARES[affine.precision][0])
        return found

    @property
    def _gram_lines(self) -> int:
        """Enough lines a piece that the product outweighs adding it to the total."""
        return min(max(16 * self.width, 1024), 4096)

    def _raw_pieces(self) -> Iterator[tuple[slice, Array]]:
        for span in spans_of(self.length, piece_length(self.width * 8, 1, self.tile_bytes)):
            yield span, self.values(span)

    def _sample_rows(self, count: int) -> Array:
        if self.axis == ROWS:
            return self.values(slice(None, None, self.length // count + 1))
        return np.concatenate([raw[:, :: self.width // count + 1].copy() for _, raw in self._raw_pieces()]).T

    def _moments_about(self, affine: Affine, shift: Array, gram: bool) -> Moments:
        about = Affine(affine.precision, affine.unit, shift, rows=affine.rows)
        rows = self.length if self.axis == ROWS else self.width
        roots = affine.rows
        weight = float(rows if roots is None else roots @ roots)
        sums, squares = np.zeros(len(shift)), np.zeros(len(shift))
        products = np.zeros((self.width, self.width)) if gram else None
        for span, tile in self.tiles(about, self._gram_lines if gram else 64):
            if self.axis == COLUMNS:
                sums[span] = tile @ (np.ones(rows) if roots is None else roots)
                squares[span] = np.einsum("ij,ij->i", tile, tile)
                continue
            sums += column_sums(tile if roots is None else tile * roots[span, None].astype(tile.dtype))
            if products is None:
                squares += np.einsum("ij,ij->j", tile, tile)
            else:
                products += tile.T @ tile
        rest = sums / (weight or 1.0)
        if products is not None:
            squares = products.diagonal().copy()
            add_outer(products, -sums, rest)
        centred = squares - sums * rest
        centred[centred < 16 * EPS[affine.precision] * squares] = 0
        return Moments(weight, shift, rest, centred, products)

    def _mark_underflow(self, moments: Moments, low: float) -> None:
        if not np.count_nonzero(small := moments.squares < low):
            return
        faint = np.flatnonzero(small & (np.abs(moments.shift) < low**0.25))
        if not len(faint):
            return
        for span, raw in self._raw_pieces():
            if self.axis == ROWS:
                filled = faint[raw[:, faint].any(axis=0)]
            else:
                inside = faint[(faint >= span.start) & (faint < span.stop)]
                filled = inside[raw[inside - span.start].any(axis=1)]
            moments.squares[filled] = np.maximum(moments.squares[filled], UNDERFLOW)


class DenseBlock(Block):
    """Lines that are at hand as an array, in any dtype, byte order and memory order."""

    def __init__(self, lines: Array, axis: int = ROWS) -> None:
        self.lines, self.axis, self.dtype = lines, axis, lines.dtype
        self.length, self.width = lines.shape
        if abs(lines.strides[0]) < abs(lines.strides[1]):
            # Memory runs across the lines, and the processor prefetches only runs of several pages.
            fitting = 2**21 // (self.width * lines.itemsize)
            self.run = min(8192 // lines.itemsize, max(fitting, min(256, 4 * fitting)))

    def values(self, lines: slice) -> Array:
        return self.lines[lines]


def stack_triangles(upper: Array, lower: Array) -> Array:
    """R of the two matrices stacked: the step of a tall-skinny QR."""
    stacked = np.empty((len(upper) + len(lower), upper.shape[1]), order="F")
    return np.asarray(np.linalg.qr(np.concatenate([upper, lower], out=stacked), mode="r"))
