"""A piece of B on a device, and its products, at the accuracy that the solvers assume of the CPU's."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from eigenaxis.runtime.arrays import spans_of

# A float32 sum runs over this many lines at most. Tensor cores truncate as they add, so sums of like signs drift
# low in proportion to their length: at this one, by 1e-5 to 3e-5.
SUMMED_LINES = 2048
# Up to this width a Gram matrix is bound by memory, and splitting its input costs more than it saves.
NARROW = 128
# HᵀH is symmetric, so it is made in panels of this many rows that start at the diagonal.
PANEL = 512


class Tile(ABC):
    """Some lines of B. Sums over the lines are float64."""

    width: int

    @abstractmethod
    def times(self, thin: Tensor) -> Tensor:
        """B·thin."""

    @abstractmethod
    def transpose_times(self, thin: Tensor) -> Tensor:
        """Bᵀ·thin."""

    @abstractmethod
    def moments(self, axis: int) -> tuple[Tensor, Tensor]:
        """The sums of the values and of their squares along `axis`."""

    @abstractmethod
    def gram(self) -> tuple[Tensor, Tensor]:
        """BᵀB and the sum of the lines."""

    @abstractmethod
    def halves(self, factors: Tensor, padded: int) -> tuple[Tensor, Tensor]:
        """B·diag(factors) as the sum of two float16 matrices, with zeros up to the `padded` width."""

    def split_gram(self) -> tuple[Tensor, Tensor]:
        """`gram` from float16 tensor cores.

        Each column is scaled into float16's range and split as H + L, which keeps 22 bits. Then the Gram matrix is
        HᵀH, corrected by HᵀL + LᵀH. What is left out, LᵀL, is as small as float32's rounding.
        """
        sums, squares = self.moments(0)
        factors = (2.0**15 / squares.sqrt().clamp_min(1e-30)).float()
        padded = -(-self.width // 16) * 16  # cuBLAS is slow on lines that are not aligned.
        high, low = self.halves(factors, padded)
        total = contract(high, low, 16 * SUMMED_LINES)  # Its drift is as small as L itself.
        total = total + total.T
        for panel in spans_of(padded, PANEL):
            total[panel, panel.start :] += contract(high[:, panel], high[:, panel.start :])
        total = total[: self.width, : self.width].div_(factors).div_(factors[:, None])
        return total.triu() + total.triu(1).T, sums


class PlainTile(Tile):
    """A tile whose shifted values are at hand. They may be the user's own memory, and are never changed."""

    def __init__(self, values: Tensor) -> None:
        self.values, self.width = values, values.shape[1]

    def times(self, thin: Tensor) -> Tensor:
        return self.values @ thin.to(self.values.dtype)

    def transpose_times(self, thin: Tensor) -> Tensor:
        return contract(self.values, thin.to(self.values.dtype))

    def moments(self, axis: int) -> tuple[Tensor, Tensor]:
        values = self.values.double()
        return values.sum(dim=axis), torch.linalg.vector_norm(values, dim=axis).square()

    def gram(self) -> tuple[Tensor, Tensor]:
        return contract(self.values, self.values), self.values.sum(dim=0).double()

    def halves(self, factors: Tensor, padded: int) -> tuple[Tensor, Tensor]:
        scaled = self.values.new_zeros((len(self.values), padded))
        torch.mul(self.values, factors, out=scaled[:, : self.width])
        high = scaled.half()
        return high, scaled.sub_(high).half()


def contract(left: Tensor, right: Tensor, lines: int = SUMMED_LINES) -> Tensor:
    """leftᵀ·right in float64, summed in batches of `lines`. A batch also gives every core of a GPU some work."""
    if left.dtype == torch.float64:  # These sums need no cutting, and the batches' results must not outgrow the tile.
        lines = max(lines, 16 * right.shape[1])
    batches = len(left) // lines
    whole = batches * lines
    total = _batched(left[None, whole:].mT, right[None, whole:])[0].double()
    if batches:
        left, right = (side[:whole].unflatten(0, (batches, lines)) for side in (left, right))
        total += _batched(left.mT, right).sum(dim=0)
    return total


def _batched(left: Tensor, right: Tensor) -> Tensor:
    if left.dtype != torch.float16:
        return torch.bmm(left, right)
    with torch.autocast(left.device.type, enabled=False):
        if left.is_cuda and left.shape[2]:
            return torch.bmm(left, right, out_dtype=torch.float32)
        return torch.bmm(left.float(), right.float())  # The same products, since those of float16 values fit float32.
