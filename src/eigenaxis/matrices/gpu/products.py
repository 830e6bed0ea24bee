"""Which products a device can be trusted with during one pass."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from eigenaxis.matrices.devices import exact_float32, to_tensor
from eigenaxis.matrices.gpu.tiles import NARROW, SUMMED_LINES, Tile, contract
from eigenaxis.runtime.arrays import FLOAT32, DType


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
        """Whether float16 products are summed in float32. These sums would overflow in float16."""
        values = torch.full((2 * SUMMED_LINES + 16, 64), 256, dtype=torch.float16, device=self.device)
        try:
            return bool((contract(values, values) == 256**2 * len(values)).all())
        except RuntimeError:  # The card, or a setting such as allow_fp16_accumulation, rules out float32 sums.
            return False
