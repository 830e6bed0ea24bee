"""Compressed rows or columns on a device."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from eigenaxis.matrices.affine import COLUMNS, ROWS, Affine
from eigenaxis.matrices.devices import held_like, to_host
from eigenaxis.matrices.gpu.block import TensorBlock
from eigenaxis.matrices.moments import UNDERFLOW, Moments, offset_columns
from eigenaxis.runtime.arrays import FLOAT64, Array, DType


class SparseTensorBlock(TensorBlock):
    """Gram matrices come from dense tiles, on the tensor cores. Products with thin matrices stay sparse.

    Those are centred implicitly, in float64. As on the CPU, columns whose mean dwarfs their spread are taken out
    as a dense block and shifted first.
    """

    def __init__(self, starts: Tensor, indices: Tensor, data: Tensor, width: int, axis: int, dtype: DType) -> None:
        """`starts` begins at 0. No line may repeat an index."""
        super().__init__(self._expand, (len(starts) - 1, width), axis, dtype)
        self.starts, self.indices, self.data = starts.long(), indices, data

    def part(self, span: slice) -> "SparseTensorBlock":
        """Some of the lines."""
        starts = self.starts[span.start : span.stop + 1]
        held = slice(int(starts[0]), int(starts[-1]))
        indices = self.indices[held].to(torch.int32 if max(self.width, held.stop - held.start) < 2**31 else torch.int64)
        return SparseTensorBlock(starts - held.start, indices, self.data[held], self.width, self.axis, self.dtype)

    def tensor_times(self, affine: Affine, thin: Tensor) -> Iterator[tuple[slice, Tensor]]:
        yield slice(0, self.length), self._centred(affine, thin.double(), self.axis)

    def centred_transpose_times(self, affine: Affine, thin: Array) -> Array:
        return to_host(self._centred(affine, self.products.put(thin), 1 - self.axis))

    def normal(self, affine: Affine, thin: Any) -> Any:
        along, across = (
            1.0 if (factors := affine.factors(axis)) is None else self.products.put(factors[:, None])
            for axis in (self.axis, 1 - self.axis)
        )
        image = self._centred(affine, self.products.put(thin) * across, self.axis).mul_(along**2)
        return held_like(self._centred(affine, image, 1 - self.axis).mul_(across), thin)

    def moments(self, affine: Affine, gram: bool = False) -> Moments:
        if gram or affine.unit is not None:
            return super().moments(affine, gram)
        weights = np.ones(self.length if self.axis == ROWS else self.width) if affine.rows is None else affine.rows**2
        weight, thin = float(weights.sum()), self.products.put(weights[:, None])
        starts, indices, data = self._by(COLUMNS)
        data = data.double()
        sums, squares, filled = (
            to_host(_gather(starts, indices, entries, thin))[:, 0] for entries in (data, data * data, data.abs())
        )
        mean = sums / (weight or 1.0)
        found = Moments(weight, mean, np.zeros(len(mean)), squares - mean * sums)
        found.squares[(squares == 0) & (filled > 0)] = UNDERFLOW
        if len(chosen := np.flatnonzero(offset_columns(found))):
            exact = self._columns(chosen).moments(replace(affine.cut(COLUMNS, chosen), precision=FLOAT64))
            found.shift[chosen], found.rest[chosen], found.squares[chosen] = exact.shift, exact.rest, exact.squares
        return found

    def _centred(self, affine: Affine, thin: Tensor, axis: int) -> Tensor:
        """(X·unit − mean)·thin for axis 0, and its transpose times `thin` for axis 1."""
        put = self.products.put
        starts, indices, data = self._by(axis)
        data = data.double()
        if affine.unit is not None:
            data = data * put(affine.unit)[indices if axis == ROWS else _owners(starts, len(data))]
        offset = np.flatnonzero(affine.offset) if affine.offset is not None else np.empty(0, np.intp)
        chosen = put(offset, torch.int64)
        sparse_thin = thin.index_fill(0, chosen, 0) if axis == ROWS else thin
        product = _gather(starts, indices, data, sparse_thin)
        if (mean := affine.mean) is not None:
            product -= put(mean) @ sparse_thin if axis == ROWS else torch.outer(put(mean), thin.sum(dim=0))
        if len(offset):
            dense_map = replace(affine.cut(COLUMNS, offset), precision=FLOAT64, scale=None, rows=None)
            shifted = torch.cat([tile for _, tile in self._columns(offset)._shifted(dense_map)])
            if axis == ROWS:
                product += shifted.T @ thin[chosen]
            else:
                product[chosen] = shifted @ thin
        return product

    def _by(self, axis: int) -> tuple[Tensor, Tensor, Tensor]:
        """Starts, indices and data, compressed by rows or by columns."""
        return (self.starts, self.indices, self.data) if axis == self.axis else self._transposed

    @cached_property
    def _transposed(self) -> tuple[Tensor, Tensor, Tensor]:
        # Scattering would need atomic additions, whose order, and so whose rounding, differs from run to run.
        across, order = torch.sort(self.indices, stable=True)
        starts = torch.searchsorted(across, torch.arange(self.width + 1, dtype=across.dtype, device=across.device))
        return (
            starts,
            _owners(self.starts, len(order))[order].to(across.dtype),
            _signed(self.data)[order].view(self.data.dtype),
        )

    def _columns(self, columns: Array) -> TensorBlock:
        starts, indices, data = self._by(COLUMNS)
        rows, ends = self.length if self.axis == ROWS else self.width, to_host(starts)
        dense = _signed(data).new_zeros((len(columns), rows))
        for line, column in zip(dense, columns, strict=True):
            entries = slice(ends[column], ends[column + 1])
            line[indices[entries]] = _signed(data)[entries]
        block = TensorBlock(dense.view(data.dtype).__getitem__, (len(columns), rows), COLUMNS, self.dtype)
        block.products, block.tile_bytes = self.products, self.tile_bytes
        return block

    def _expand(self, lines: slice) -> Tensor:
        ends = self.starts[1:][lines]
        counts = ends - self.starts[:-1][lines]
        owners = torch.repeat_interleave(counts)
        entries: slice | Tensor
        if lines.step in (None, 1):
            entries = slice((stop := int(ends[-1])) - len(owners), stop)
        else:
            entries = torch.arange(len(owners), device=owners.device) + (ends - counts.cumsum(0))[owners]
        dense = _signed(self.data).new_zeros((len(ends), self.width))
        dense[owners, self.indices[entries]] = _signed(self.data)[entries]
        return dense.view(self.data.dtype)


def _gather(starts: Tensor, indices: Tensor, data: Tensor, thin: Tensor) -> Tensor:
    """Compressed lines times `thin`. This kernel adds in a fixed order, which cuSPARSE's default does not promise."""
    if not thin.numel():
        return thin.new_zeros((len(starts) - 1, 0))
    return torch.nn.functional.embedding_bag(
        indices, thin.contiguous(), starts[:-1].to(indices.dtype), mode="sum", per_sample_weights=data
    )


def _owners(starts: Tensor, entries: int) -> Tensor:
    """The line of each entry. With the count given, the host need not wait for the device."""
    return torch.repeat_interleave(starts.diff(), output_size=entries)


def _signed(data: Tensor) -> Tensor:
    """The same bits in a type that PyTorch can index."""
    return data.view(
        {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}.get(data.dtype, data.dtype)
    )
