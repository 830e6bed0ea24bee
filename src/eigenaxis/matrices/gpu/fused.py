"""A tile that is shifted and scaled inside the kernels that use it."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import torch
from torch import Tensor

from eigenaxis.matrices.gpu.tiles import NARROW, Tile

# On a smaller slab, copies cost less than loading or compiling a kernel.
MIN_VALUES = 2**24
# Terms that one program sums.
SPAN = 4096


@dataclass
class FusedTile(Tile):
    """B = diag(roots)·(X − shift − rest)·diag(scale), or its transpose if the `lines` of X are its columns.

    The vectors are of type `dtype`. Only `moments` takes float64.
    """

    lines: Tensor
    by_rows: bool
    dtype: torch.dtype = torch.float32
    shift: Tensor | None = None
    rest: Tensor | None = None
    scale: Tensor | None = None
    roots: Tensor | None = None

    def __post_init__(self) -> None:
        self.length, self.width = self.lines.shape

    def times(self, thin: Tensor) -> Tensor:
        count, parts = thin.shape[1], _blocks(self.width, SPAN)
        out, vectors = self._empty((parts, self.length, count)), min(_power_of_two(count), 64)
        programs = parts * _blocks(self.length, 128) * _blocks(count, vectors)
        sizes = {"SPAN": SPAN, "LINES": 128, "PLACES": 32, "VECTORS": vectors}
        self._launch("times", programs, thin.float().contiguous(), count, out, **sizes, num_warps=8)
        return out[0] if parts == 1 else out.sum(dim=0)

    def transpose_times(self, thin: Tensor) -> Tensor:
        return self._transposed().times(thin).double()

    def moments(self, axis: int) -> tuple[Tensor, Tensor]:
        if axis:
            return self._transposed().moments(0)
        parts, places = _blocks(self.length, SPAN), 64 if self.lines.stride(1) == 1 else 16
        out = self._empty((parts, 2, self.width), torch.float64)
        sizes = {"SPAN": SPAN, "LINES": 2048 // places, "PLACES": places}
        self._launch("moments", parts * _blocks(self.width, places), out, DTYPE=_triton_type(self.dtype), **sizes)
        sums, squares = out.sum(dim=0)
        return sums, squares

    def gram(self) -> tuple[Tensor, Tensor]:
        assert self.width <= NARROW
        parts, places = _blocks(self.length, SPAN), _power_of_two(self.width)
        out, sums = self._empty((parts, places, places)), self._empty((parts, places))
        sizes = {"SPAN": SPAN, "LINES": 32 if places > 32 else 64, "PLACES": places}
        self._launch("narrow_gram", parts, out, sums, **sizes, num_warps=8 if places > 64 else 4)
        total = out.double().sum(dim=0)[: self.width, : self.width]
        return (total + total.T) / 2, sums.double().sum(dim=0)[: self.width]

    def halves(self, factors: Tensor, padded: int) -> tuple[Tensor, Tensor]:
        high, low = self._empty((2, self.length, padded), torch.float16)
        programs = _blocks(self.length, 64) * _blocks(padded, 64)
        self._launch("halves", programs, factors, padded, high, low, LINES=64, PLACES=64)
        return high, low

    def _transposed(self) -> "FusedTile":
        return replace(self, lines=self.lines.T, by_rows=not self.by_rows)

    def _empty(self, shape: tuple[int, ...], dtype: torch.dtype = torch.float32) -> Tensor:
        return self.lines.new_empty(shape, dtype=dtype)

    def _launch(self, kernel: str, programs: int, *arguments: Any, **options: Any) -> None:
        from eigenaxis.matrices.gpu import kernels

        if not programs:
            return
        tile = self.lines, self.shift, self.rest, self.scale, self.roots, *self.lines.shape, *self.lines.stride()
        with torch.cuda.device_of(self.lines):  # Triton launches on the current device.
            getattr(kernels, kernel)[programs,](*tile, self.by_rows, *arguments, **options, enable_fp_fusion=True)


def worth_fusing(device: torch.device, values: int) -> bool:
    """Whether a slab of that many values should go through the kernels."""
    return device.type == "cuda" and values >= MIN_VALUES and _kernels_run(device)


@cache
def _kernels_run(device: torch.device) -> bool:
    """They need TF32 tensor cores, Triton, and the C compiler and headers with which Triton builds its launcher."""
    if torch.version.hip or torch.cuda.get_device_capability(device) < (8, 0):
        return False
    try:
        return bool(
            (FusedTile(torch.ones((64, 64), dtype=torch.float32, device=device), True).moments(0)[0] == 64).all()
        )
    except Exception:  # Each of those lacks raises another kind.
        return False


def _triton_type(dtype: torch.dtype) -> Any:
    import triton.language as tl

    return tl.float32 if dtype == torch.float32 else tl.float64


def _blocks(length: int, size: int) -> int:
    return -(-length // size)


def _power_of_two(size: int) -> int:
    """The least side of a tensor-core product that holds `size`."""
    return max(16, 1 << (size - 1).bit_length())
