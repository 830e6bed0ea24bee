"""Which products a device can be trusted with during one pass."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from eigenaxis.matrices.devices import exact_float32, to_tensor
from eigenaxis.matrices.gpu.tiles import NARROW, SUMMED_LINES, PlainTile, Tile
from eigenaxis.runtime.arrays import EPS, FLOAT32, DType


@dataclass
class Products:
    """How to multiply on `device`. With `split`, Gram matrices go through float16."""

    device: torch.device
    split: bool

    def dtype(self, precision: DType) -> torch.dtype:
        """The type in which PyTorch's own products have that precision."""
        return torch.float32 if precision == FLOAT32 and self._exact_float32 else torch.float64

    def put(self, array: Any, dtype: torch.dtype = torch.float64) -> Tensor:
        """A small array on the device. It may be the same memory, and must not be changed."""
        return to_tensor(array).to(self.device, dtype)

    def splits(self, width: int, precision: DType) -> bool:
        return self.split and precision == FLOAT32 and width > NARROW and self._split_works

    def gram(self, tile: Tile, precision: DType) -> tuple[Tensor, Tensor]:
        """tileᵀ·tile and the sum of its lines."""
        return tile.split_gram() if self.splits(tile.width, precision) else tile.gram()

    @cached_property
    def _exact_float32(self) -> bool:
        return exact_float32(self.device)

    @cached_property
    def _split_works(self) -> bool:
        """Cards and settings differ in how they add float16 products, so try values whose errors do not cancel."""
        line = torch.linspace(1, 3, 64, dtype=torch.float32, device=self.device)
        try:
            gram, _ = PlainTile(line.expand(2 * SUMMED_LINES, -1)).split_gram()
        except RuntimeError:  # The card, or a setting such as allow_fp16_accumulation, rules out float32 sums.
            return False
        error = gram / (2 * SUMMED_LINES * torch.outer(line.double(), line.double())) - 1
        return bool(error.abs().max() <= 64 * EPS[FLOAT32])
