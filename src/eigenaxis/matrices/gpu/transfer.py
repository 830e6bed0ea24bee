"""Copying host data to a device while the device computes."""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from eigenaxis.matrices.block import Block
from eigenaxis.matrices.gpu.block import TensorBlock
from eigenaxis.matrices.gpu.sparse import SparseTensorBlock
from eigenaxis.runtime.arrays import FLOAT64, Array, even_spans, spans_of
from eigenaxis.runtime.threads import ordered_map

BUFFER_BYTES = 2**25
# One core copies at a fraction of the bus's speed, so each stretch of this size gets a thread.
THREAD_BYTES = 2**22


class Uploader:
    """Two pinned buffers take turns: the host fills one while the other crosses the bus, on a stream of its own.

    Make it on the thread that computes. One other thread may then call it. On the CPU, PyTorch's streams and
    events do nothing, and the rest runs as it is.
    """

    def __init__(self, device: torch.device, buffer_bytes: int = BUFFER_BYTES) -> None:
        self.device, self.buffer_bytes, self.turn = device, buffer_bytes, 0
        self.cuda = device.type == "cuda"
        self.module: Any = torch.cuda if self.cuda else torch.cpu
        self.computing = self.module.current_stream(device)
        self.copying = _copying_stream(device)
        self.buffers: dict[int, tuple[Tensor, Any]] = {}

    def __call__(self, array: Array) -> Tensor:
        """A copy of `array` on the device, complete when this returns."""
        if array.ndim == 2 and abs(array.strides[0]) < abs(array.strides[1]) and min(array.shape) > 1:
            return self(array.T).T  # The source's memory order is kept, so that the copy is a stream.
        dtype = array.dtype.newbyteorder("=") if array.dtype.itemsize <= 8 else FLOAT64
        line_bytes = max(1, array[:1].size * dtype.itemsize)
        with self.module.stream(self.copying):
            target = torch.empty(array.shape, dtype=getattr(torch, dtype.name), device=self.device)
            for span in spans_of(len(array), max(1, self.buffer_bytes // line_bytes)):
                part = target[span]
                buffer, free = self._next_buffer(part.nbytes)
                staged = buffer[: part.nbytes].view(part.dtype).view(part.shape)
                _fill(staged.numpy(), array[span])
                part.copy_(staged, non_blocking=True)
                free.record(self.copying)
        for _, free in self.buffers.values():
            free.synchronize()
        if self.cuda:
            # Else the allocator could hand this memory to the next copy while kernels still read it.
            target.record_stream(self.computing)
        return target

    def _next_buffer(self, size: int) -> tuple[Tensor, Any]:
        """A buffer whose last copy has finished, and the event that will say so of its next."""
        self.turn = 1 - self.turn
        held = self.buffers.get(self.turn)
        if held:
            held[1].synchronize()
        if not held or len(held[0]) < size:
            buffer = torch.empty(size, dtype=torch.uint8, device="cpu", pin_memory=self.cuda)
            held = self.buffers[self.turn] = buffer, self.module.Event()
        return held


@cache
def _copying_stream(device: torch.device) -> Any:
    """One for each device, since PyTorch reuses freed memory only on the stream that took it."""
    return torch.cuda.Stream(device) if device.type == "cuda" else torch.cpu.Stream()


def _fill(target: Array, source: Array) -> None:
    parts = even_spans(len(source), target.nbytes // THREAD_BYTES)
    list(ordered_map(lambda span: np.copyto(target[span], source[span]), parts, len(parts)))


def upload_block(block: Block, upload: Uploader) -> TensorBlock:
    """The block on the device, in its own `device_form` if it has one, else compressed or dense as it is held.

    `device_form(upload)` copies what it needs with `upload`, and returns a function that does on the device
    what `values` does on the host.
    """
    held: Any = block
    if hasattr(block, "device_form"):
        lines = held.device_form(upload)
    elif is_compressed(block):
        indices = held.indices.astype(np.int32 if max(block.width, len(held.data)) < 2**31 else np.int64, copy=False)
        arrays = upload(held.starts), upload(indices), upload(held.data)
        return SparseTensorBlock(*arrays, block.width, block.axis, block.dtype)
    else:
        lines = upload(block.values(slice(0, block.length))).__getitem__
    return TensorBlock(lines, (block.length, block.width), block.axis, block.dtype)


def is_compressed(block: Block) -> bool:
    """Whether its values are just what a `SparseBlock` stores. A subclass may mean something else by them."""
    return getattr(type(block).values, "__qualname__", "") == "SparseBlock.values"
