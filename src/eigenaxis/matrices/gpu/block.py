"""A slab on a device. Results come back as NumPy arrays, unless the solver keeps its own on the device."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from eigenaxis.matrices.affine import COLUMNS, ROWS, Affine
from eigenaxis.matrices.block import Block
from eigenaxis.matrices.devices import held_like, to_host
from eigenaxis.matrices.gpu.fused import FusedTile, worth_fusing
from eigenaxis.matrices.gpu.gram import kept
from eigenaxis.matrices.gpu.products import Products
from eigenaxis.matrices.gpu.tiles import NARROW, PlainTile, Tile
from eigenaxis.matrices.moments import UNDERFLOW, Moments
from eigenaxis.runtime.arrays import EPS, FLOAT32, Array, DType, spans_of

Lines = Callable[[slice], Tensor]
"""Gives some lines of a slab as stored, dense, on the device."""

CPU_TILE_BYTES = 2**22


class TensorBlock(Block):
    """Tiles are large on a GPU, so that each kernel outweighs its launch. Totals stay there until the slab is done."""

    products: Products
    """Set for each pass."""

    def __init__(self, lines: Lines, shape: tuple[int, int], axis: int, dtype: DType) -> None:
        self.lines, self.axis, self.dtype = lines, axis, dtype
        self.length, self.width = shape

    def values(self, lines: slice) -> Array:
        return to_host(self.lines(lines))

    def tensor_times(self, affine: Affine, thin: Tensor) -> Iterator[tuple[slice, Tensor]]:
        """`centred_times` in pieces, left on the device."""
        for span, tile in self._tiles(_unscaled(affine)):
            yield span, tile.times(thin)

    def centred_times(self, affine: Affine, thin: Array, out: Array) -> None:
        for span, product in self.tensor_times(affine, self.products.put(thin)):
            out[span] = to_host(product)

    def centred_transpose_times(self, affine: Affine, thin: Array) -> Array:
        right, total = self.products.put(thin), self._zeros(self.width, thin.shape[1])
        for span, tile in self._tiles(_unscaled(affine)):
            total += tile.transpose_times(right[span])
        return to_host(total)

    def normal(self, affine: Affine, thin: Any) -> Any:
        """`thin` may be on the device, and the product then stays there."""
        right, total = self.products.put(thin), self._zeros(*thin.shape)
        for _, tile in self._tiles(affine):
            total += tile.transpose_times(tile.times(right))
        return held_like(total, thin)

    def gram(self, affine: Affine) -> Any:
        total = self._zeros(self.width, self.width)
        for _, tile in self._tiles(affine, gram=True):
            total += self.products.gram(tile, affine.precision)[0]
        return kept(total)

    def triangle(self, affine: Affine) -> Array:
        factor = self._zeros(0, self.width)
        for _, tile in self._shifted(affine, 8 * self.width):
            factor = torch.linalg.qr(torch.cat([factor, tile.double()]), mode="r").R
        return to_host(factor)

    def distances(self, affine: Affine, basis: Array) -> Array:
        axes = self.products.put(basis, self.products.dtype(affine.precision))
        parts = [(tile - tile @ axes @ axes.T).double().square().sum(dim=1) for _, tile in self._shifted(affine)]
        return to_host(torch.cat(parts))

    def peaks(self) -> Array:
        parts = [self.lines(span).double().abs().amax(dim=self.axis) for span in self._spans()]
        return to_host(torch.stack(parts).amax(dim=0) if self.axis == ROWS else torch.cat(parts))

    def first_nonfinite(self) -> tuple[int, int, float] | None:
        for span in self._spans() if self.dtype.kind == "f" else ():
            if len(bad := (~self.lines(span).isfinite().all(dim=1)).nonzero()):
                line = span.start + int(bad[0])
                values = self.values(slice(line, line + 1))[0]
                position = int(np.isfinite(values).argmin())
                return line, position, float(values[position])
        return None

    def _sample_rows(self, count: int) -> Array:
        if self.axis == ROWS:
            return super()._sample_rows(count)
        return to_host(torch.cat([self.lines(span)[:, :: self.width // count + 1].clone() for span in self._spans()])).T

    def _moments_about(self, affine: Affine, shift: Array, gram: bool) -> Moments:
        rows = self.length if self.axis == ROWS else self.width
        weight = float(rows if affine.rows is None else affine.rows @ affine.rows)
        about = replace(affine, shift=shift)
        sums, squares = self._zeros(len(shift)), self._zeros(len(shift))
        total = self._zeros(self.width, self.width) if gram else None
        for span, tile in self._tiles(about, gram=gram, summed=not gram):
            columns = span if self.axis == COLUMNS else slice(None)
            if total is None:
                tile_sums, tile_squares = tile.moments(self.axis)
                squares[columns] += tile_squares
            else:
                product, tile_sums = self.products.gram(tile, affine.precision)
                total += product
            sums[columns] += tile_sums
        if affine.rows is not None:  # Squares take the roots of the weights, but sums take the weights.
            sums = self._column_sums(replace(about, rows=affine.rows**2))
        rest = sums / (weight or 1.0)
        if total is not None:
            squares = total.diagonal().clone()
            total.addr_(sums, rest, alpha=-1)
        centred = squares - sums * rest
        centred.masked_fill_(centred < 16 * EPS[affine.precision] * squares, 0)
        return Moments(weight, shift, to_host(rest), to_host(centred), None if total is None else kept(total))

    def _column_sums(self, affine: Affine) -> Tensor:
        parts = [tile.moments(self.axis)[0] for _, tile in self._tiles(affine, summed=True)]
        return torch.stack(parts).sum(dim=0) if self.axis == ROWS else torch.cat(parts)

    def _mark_underflow(self, moments: Moments, low: float) -> None:
        faint = (moments.squares < low) & (np.abs(moments.shift) < low**0.25)
        if faint.any():
            parts = [(self.lines(span) != 0).any(dim=self.axis) for span in self._spans()]
            faint &= to_host(torch.stack(parts).any(dim=0) if self.axis == ROWS else torch.cat(parts))
            moments.squares[faint] = np.maximum(moments.squares[faint], UNDERFLOW)

    def _zeros(self, *shape: int) -> Tensor:
        return torch.zeros(shape, dtype=torch.float64, device=self.products.device)

    def _spans(self, wanted: int = 256) -> list[slice]:
        size = max(1, self.tile_bytes // (4 * self.width))
        if self.products.device.type == "cpu":
            size = min(size, max(wanted, CPU_TILE_BYTES // (4 * self.width)))
        return spans_of(self.length, size)

    def _spread(self, vector: Array, axis: int, dtype: torch.dtype) -> Lines:
        """A value for each row or each column of the matrix, shaped to broadcast over some lines."""
        tensor = self.products.put(vector, dtype)
        return tensor[:, None].__getitem__ if axis == self.axis else lambda _: tensor

    def _tiles(self, affine: Affine, *, gram: bool = False, summed: bool = False) -> Iterator[tuple[slice, Tile]]:
        """B in pieces that can be multiplied. Say if they are for a `gram` matrix, or only to be `summed`."""
        wanted = self._gram_lines if gram else 256
        fused = self.dtype.kind == "f" and self.dtype.itemsize <= 4 and affine.unit is None
        fused = fused and (summed or affine.precision == FLOAT32)
        fused = fused and worth_fusing(self.products.device, self.length * self.width)
        if not fused or (gram and self.width > NARROW and not self.products.splits(self.width, affine.precision)):
            yield from ((span, PlainTile(values)) for span, values in self._shifted(affine, wanted))
            return
        dtype = torch.float32 if affine.precision == FLOAT32 else torch.float64
        vectors = [
            None if vector is None else (self.products.put(vector, dtype).contiguous(), axis)
            for vector, axis in zip(
                (affine.shift, affine.rest, affine.scale, affine.rows), (COLUMNS, COLUMNS, COLUMNS, ROWS), strict=True
            )
        ]
        for span in self._spans(wanted):
            cut = (pair and (pair[0][span] if pair[1] == self.axis else pair[0]) for pair in vectors)
            yield span, FusedTile(self.lines(span), self.axis == ROWS, dtype, *cut)

    def _shifted(self, affine: Affine, wanted: int = 256) -> Iterator[tuple[slice, Tensor]]:
        """B in dense pieces. A piece may be the user's own memory, and must not be changed."""
        dtype = self.products.dtype(affine.precision)
        # Values are shifted in a type that holds them exactly, and only then rounded.
        exact = dtype if affine.unit is None and np.can_cast(self.dtype, np.float32) else torch.float64
        unit, shift, rest, scale, rows = (
            None if vector is None else self._spread(vector, axis, kind)
            for vector, axis, kind in (
                (affine.unit, COLUMNS, exact),
                (affine.shift, COLUMNS, exact),
                (affine.rest, COLUMNS, dtype),
                (affine.scale, COLUMNS, dtype),
                (affine.rows, ROWS, dtype),
            )
        )
        huge = self.dtype.kind in "iu" and self.dtype.itemsize == 8 and affine.unit is None
        huge = huge and affine.shift is not None and np.abs(affine.shift).max() > 2.0**50
        for span in self._spans(wanted):
            tile, low = self.lines(span), None
            if huge:  # Such integers do not fit a float64, but their upper and lower bits each do.
                low = tile.view(torch.int64) & 2047
                tile = (tile.view(torch.int64) - low).view(tile.dtype)
            tile = tile.to(exact) if unit is None else tile.to(exact) * unit(span)
            tile = tile if shift is None else tile - shift(span)
            tile = (tile if low is None else tile + low).to(dtype)
            tile = tile if rest is None else tile - rest(span)
            for factor in (scale, rows):
                tile = tile if factor is None else tile * factor(span)
            yield span, tile


def _unscaled(affine: Affine) -> Affine:
    return replace(affine, scale=None, rows=None)
