"""Matrices that compute on a device."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import torch

from eigenaxis.errors import InputError
from eigenaxis.matrices.ahead import read_ahead
from eigenaxis.matrices.block import Block
from eigenaxis.matrices.devices import TENSOR_CORE_DRIFT
from eigenaxis.matrices.gpu.block import TensorBlock
from eigenaxis.matrices.gpu.products import Products
from eigenaxis.matrices.gpu.tiles import NARROW
from eigenaxis.matrices.gpu.transfer import BUFFER_BYTES, Uploader, is_compressed, upload_block
from eigenaxis.matrices.matrix import Matrix, Result, Task
from eigenaxis.matrices.placed import Placed
from eigenaxis.matrices.places import DevicePlace, Place
from eigenaxis.runtime.arrays import FLOAT32, DType
from eigenaxis.runtime.memory import budget
from eigenaxis.runtime.progress import track

TILE_BYTES, SLAB_BYTES = 2**31, 2**28
# For each entry of a Gram matrix: the total, a slab's, and the parts of a tile's.
GRAM_BYTES = 48

# Rough rates of a data-centre card. They only steer the rule that picks a solver.
MEMORY_RATE, BUS_RATE, FLOP_RATE, SPLIT_FLOP_RATE = 2.5e12, 2e10, 5e13, 3e14
PASS_SECONDS = 5e-4


class DeviceMatrix(Matrix):
    """Slabs are taken one at a time, since each fills the device."""

    placed = True
    device: torch.device
    split: bool
    """Whether Gram matrices go through float16."""

    @abstractmethod
    def slabs(self, axis: int) -> Iterator[tuple[TensorBlock, slice]]:
        """Each of `spans(axis)` on the device."""

    @property
    def place(self) -> Place:
        return DevicePlace(self.device)

    @cached_property
    def room(self) -> int:
        """Bytes that may be taken on the device, as a power of two so that the slabs seldom depend on it."""
        if self.device.type == "cpu":
            return budget(self.memory)
        return 2 ** (self.place.budget(None).bit_length() - 1)

    def ready(self, block: TensorBlock, products: Products | None = None) -> TensorBlock:
        block.products = products or Products(self.device, self.split)
        block.tile_bytes = min(TILE_BYTES, self.room // 32)
        return block

    def map(
        self, axis: int, task: Task[Result], step: str, result_bytes: int = 0, line_output: int = 0
    ) -> Iterator[Result]:
        products = Products(self.device, self.split)
        with _reporting_exhaustion(self.device):
            for block, span in track(self.slabs(axis), step, len(self.spans(axis))):
                yield task(self.ready(block, products), span)

    def drift(self, precision: DType) -> int:
        return TENSOR_CORE_DRIFT if self.split and precision == FLOAT32 else 1

    def transfer_seconds(self) -> float:
        """What a pass spends on bringing the data to the device."""
        return 0.0

    def pass_seconds(self, vectors: int, precision: DType) -> float:
        if self.device.type == "cpu":
            return super().pass_seconds(vectors, precision)
        # Fused float32 products read the data twice. Others also write a shifted copy, and read that.
        each = (8 if precision == FLOAT32 else 32) / MEMORY_RATE + 4 * vectors / FLOP_RATE
        return PASS_SECONDS + self.transfer_seconds() + self.values_held() * each

    def gram_seconds(self, axis: int, precision: DType) -> float:
        if self.device.type == "cpu":
            return Matrix.gram_seconds(self, axis, precision)
        length, width = self.shape[axis], self.shape[1 - axis]
        if GRAM_BYTES * width**2 > self.room:
            return math.inf
        rate = SPLIT_FLOP_RATE if precision == FLOAT32 and width > NARROW else FLOP_RATE
        each = 4 * precision.itemsize / MEMORY_RATE + 2 * width / rate
        return PASS_SECONDS + self.transfer_seconds() + length * width * each + self.cut_seconds(axis)


@contextmanager
def _reporting_exhaustion(device: torch.device) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise InputError(
            f"The GPU {device} ran out of memory. Free some of it, keep the data on the host so that it is streamed, "
            "or use solver='krylov' with fewer components."
        ) from error


class UploadedMatrix(DeviceMatrix, Placed):
    """Any matrix on the host or on disk. If it fits the device it is copied once, and else for every pass."""

    def __init__(self, source: Matrix, device: torch.device) -> None:
        super().__init__(source)
        self.device, self.split = device, True
        self._resident: list[tuple[TensorBlock, slice]] = []

    @cached_property
    def _value_bytes(self) -> float:
        """Bytes on the device for each of `values_held`."""
        block = self.source.block(self.axis, slice(0, 1))
        if is_compressed(block):
            return 2 * (block.dtype.itemsize + 4) + 8  # Compressed in both directions, and sorted on the way.
        if hasattr(block, "device_form"):
            return max(self.nbytes, self.line_bytes(self.axis) * self.shape[self.axis]) / max(self.values_held(), 1)
        return self.shape[0] * self.shape[1] * block.dtype.itemsize / max(self.values_held(), 1)

    @property
    def fits(self) -> bool:
        return self._value_bytes * self.values_held() <= self.room // 2

    def spans(self, axis: int, result_bytes: int = 0, line_output: int = 0) -> list[slice]:
        # One slab is in work, one waits and one is being read, on the host as on the device.
        on_device = self._value_bytes * self.values_held() / min(SLAB_BYTES, self.room // 8)
        on_host = 4 * self.shape[axis] * (self.line_bytes(axis) + line_output) / self.workspace
        return self.cut(axis, 1 + int(max(on_device, on_host)))

    def slabs(self, axis: int) -> Iterator[tuple[TensorBlock, slice]]:
        if axis == self.axis and self._resident:
            yield from self._resident
            return
        upload, seen = Uploader(self.device, min(BUFFER_BYTES, self.workspace // 16)), []
        for slab in read_ahead(lambda span: upload_block(self.source.block(axis, span), upload), self.spans(axis)):
            if axis == self.axis and self.fits:
                seen.append(slab)
            yield slab
        self._resident = self._resident or seen

    def block(self, axis: int, span: slice) -> Block:
        return self.source.block(axis, span)

    def transfer_seconds(self) -> float:
        return 0.0 if self.fits else self._value_bytes * self.values_held() / BUS_RATE

    def release(self) -> None:
        self._resident = []
        super().release()
