"""Compiles the Triton kernels for the compute capability given, which needs no GPU, and prints their shared memory."""

import sys
from types import SimpleNamespace

import torch
from triton.backends.compiler import GPUTarget
from triton.runtime import driver

from eigenaxis.matrices.gpu import kernels
from eigenaxis.matrices.gpu.fused import FusedTile


class Compiled:
    def __init__(self, kernel):
        self.kernel = kernel

    def __getitem__(self, grid):
        return lambda *arguments, **options: print(self.kernel.warmup(*arguments, grid=grid, **options).metadata.shared)


if __name__ == "__main__":
    target = GPUTarget("cuda", int(sys.argv[1]), 32)
    card = {"get_current_target": lambda: target, "get_current_device": lambda: 0, "get_current_stream": lambda _: 0}
    driver.set_active(SimpleNamespace(**card))
    for name in ("times", "moments", "narrow_gram", "halves"):
        setattr(kernels, name, Compiled(getattr(kernels, name)))
    vector = torch.zeros(4096)
    tile = FusedTile(torch.zeros(4096, 128), True, torch.float32, vector, vector, vector, vector)
    tile.times(torch.zeros(128, 64))
    tile.transpose_times(torch.zeros(4096, 1))
    tile.gram()
    tile.halves(vector, 128)
    FusedTile(torch.zeros(99, 1, dtype=torch.bfloat16), False, torch.float64, vector.double()).moments(0)
