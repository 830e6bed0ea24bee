"""Matrix products on a device, at the accuracy that the solvers assume of the CPU's."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from eigenaxis.matrices.devices import exact_float32
from eigenaxis.runtime.arrays import EPS, FLOAT32, Array, DType

# A float32 sum runs over this many lines at most. Tensor cores truncate as they add, so longer sums drift low.
SUMMED_LINES = 2048
# Below this width a Gram matrix is bound by memory, and splitting its input costs more than it saves.
MIN_SPLIT_WIDTH = 256


@dataclass
class Products:
    """How to multiply on `device` during one pass. With `split`, Gram matrices go through float16."""

    device: torch.device
    split: bool

    def dtype(self, precision: DType) -> torch.dtype:
        return torch.float32 if precision == FLOAT32 and self._exact_float32 else torch.float64

    def put(self, array: Array, dtype: torch.dtype = torch.float64) -> Tensor:
        """A copy of a small host array."""
        return torch.from_numpy(array.copy()).to(dtype).to(self.device)

    def add_gram(self, total: Tensor, tile: Tensor, precision: DType) -> None:
        """total += tileᵀ·tile."""
        if self.split and precision == FLOAT32 and tile.shape[1] >= MIN_SPLIT_WIDTH and self._split_works:
            total += split_gram(tile)
        else:
            total += contract(tile, tile)

    @cached_property
    def _exact_float32(self) -> bool:
        return exact_float32(self.device)

    @cached_property
    def _split_works(self) -> bool:
        """Cards and settings differ in how they add float16 products, so try values whose errors do not cancel."""
        tile = torch.linspace(1, 3, 64, dtype=torch.float32, device=self.device).repeat(2 * SUMMED_LINES, 1)
        try:
            error = split_gram(tile) / contract(tile.double(), tile.double()) - 1
        except RuntimeError:  # The card, or a setting such as allow_fp16_accumulation, rules out float32 sums.
            return False
        return bool(error.abs().max() <= 64 * EPS[FLOAT32])


def contract(left: Tensor, right: Tensor) -> Tensor:
    """leftᵀ·right in float64, summed in short batches. A batch also gives every core of a GPU some work."""
    batches = len(left) // SUMMED_LINES
    whole = batches * SUMMED_LINES
    total = _batched(left[None, whole:].mT, right[None, whole:])[0].double()
    if batches:
        left, right = (side[:whole].unflatten(0, (batches, SUMMED_LINES)) for side in (left, right))
        total += _batched(left.mT, right).sum(dim=0)
    return total


def _batched(left: Tensor, right: Tensor) -> Tensor:
    if left.dtype != torch.float16:
        return torch.bmm(left, right)
    if left.is_cuda and left.shape[2]:
        return torch.bmm(left, right, out_dtype=torch.float32)
    return torch.bmm(left.float(), right.float())  # The same products, since those of float16 values fit float32.


def split_gram(tile: Tensor) -> Tensor:
    """tileᵀ·tile from tensor cores, at the accuracy of float32.

    Each column is scaled into float16's range and split as H + L, which keeps 22 bits. Then the Gram matrix is
    HᵀH, corrected by HᵀL + LᵀH. What is left out, LᵀL, is as small as float32's rounding.
    """
    scale = 2.0**14 / torch.linalg.vector_norm(tile, torch.inf, dim=0).clamp_min(1e-30)
    scaled = tile * scale
    high = scaled.half()
    low = scaled.sub_(high).half()
    with torch.autocast(tile.device.type, enabled=False):
        total, correction = contract(high, high), contract(high, low)
    total += correction
    total += correction.T
    scale = scale.double()
    return total.div_(scale).div_(scale[:, None])
