"""Where arrays are computed on. NumPy and PyTorch spell most arithmetic alike, so each formula is written once."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from eigenaxis.matrices import devices
from eigenaxis.matrices.tiles import thin_product
from eigenaxis.runtime.arrays import FLOAT64, Array, DType, multiply_in_place, row_pieces
from eigenaxis.runtime.memory import budget
from eigenaxis.runtime.progress import track
from eigenaxis.runtime.threads import ordered_map

Item = TypeVar("Item")
Result = TypeVar("Result")

# A smaller symmetric matrix is quicker to factor on the host.
MIN_DEVICE_ORDER = 256


class Place:
    """The host: NumPy arrays, in tiles that fit a core's cache, on the engine's threads."""

    xp: Any = np
    tile_side = 512
    speed = 1
    """Roughly how many times as fast as one core it multiplies large float64 matrices."""
    latency = 0.0
    """Rough seconds that the host waits for any result."""
    lanes = 16
    """The most vectors worth a place in a Krylov block, when few components are wanted."""

    @property
    def exact_float32(self) -> bool:
        return True

    def put(self, array: Array, precision: DType = FLOAT64) -> Any:
        return np.ascontiguousarray(array, precision)

    def get(self, array: Any) -> Array:
        return array

    def empty(self, shape: tuple[int, ...], precision: DType = FLOAT64) -> Any:
        return np.empty(shape, precision)

    def normal(self, rng: np.random.Generator, shape: tuple[int, int]) -> Any:
        return rng.standard_normal(shape)

    def gram(self, thin: Any) -> Array:
        """thinᵀ·thin in float64, on the host."""
        if thin.dtype == FLOAT64:
            return thin.T @ thin
        pieces = (thin[span].astype(np.float64, copy=False) for span in row_pieces(thin))
        return sum((piece.T @ piece for piece in pieces), np.zeros((thin.shape[1],) * 2))

    def multiply(self, thin: Any, square: Array) -> Any:
        """thin·square. It may overwrite `thin`."""
        multiply_in_place(thin, square)
        return thin

    def eigh(self, matrix: Any) -> tuple[Array, Array]:
        """All eigenpairs from an upper triangle, in rising order, on the host."""
        return np.linalg.eigh(matrix, UPLO="U")

    def thin_product(self, tile: Any, thin: Any, out: Any = None) -> Any:
        return thin_product(tile, thin, out)

    def budget(self, memory: int | None) -> int:
        return budget(memory)

    def map(self, task: Callable[[Item], Result], items: Sequence[Item], step: str) -> Iterator[Result]:
        """task(item) for each item, in order. Overflow is left for the caller to find in the results."""

        def quietly(item: Item) -> Result:
            with np.errstate(all="ignore"):
                return task(item)

        if len(items) == 1:  # Asking how many threads there are takes as long as a small task.
            return map(quietly, items)
        return track(ordered_map(quietly, items, self._workers(len(items))), step, len(items))

    def _workers(self, tasks: int) -> int:
        return tasks


class DevicePlace(Place):
    """A PyTorch device: few large tiles, one after another."""

    def __init__(self, device: Any) -> None:
        import torch

        self.xp, self.device = torch, device
        if device.type != "cpu":
            self.tile_side, self.speed, self.latency, self.lanes = 4096, 200, 5e-5, 32

    @cached_property
    def exact_float32(self) -> bool:
        return devices.exact_float32(self.device)

    def put(self, array: Array, precision: DType = FLOAT64) -> Any:
        return devices.to_tensor(super().put(array, precision), self.device)

    def get(self, array: Any) -> Array:
        return devices.to_host(array)

    def empty(self, shape: tuple[int, ...], precision: DType = FLOAT64) -> Any:
        return self.xp.empty(shape, dtype=getattr(self.xp, precision.name), device=self.device)

    def normal(self, rng: np.random.Generator, shape: tuple[int, int]) -> Any:
        generator = self.xp.Generator(self.device).manual_seed(int(rng.integers(2**62)))
        return self.xp.randn(shape, generator=generator, dtype=self.xp.float64, device=self.device)

    def gram(self, thin: Any) -> Array:
        return self.get(thin.T @ thin)

    def multiply(self, thin: Any, square: Array) -> Any:
        return thin @ self.put(square)

    def eigh(self, matrix: Any) -> tuple[Array, Array]:
        if len(matrix) < MIN_DEVICE_ORDER:
            return super().eigh(self.get(matrix))
        values, vectors = self.xp.linalg.eigh(devices.to_tensor(matrix, self.device), UPLO="U")
        return self.get(values), self.get(vectors)

    def thin_product(self, tile: Any, thin: Any, out: Any = None) -> Any:
        return self.xp.matmul(tile, thin, out=out)

    def budget(self, memory: int | None) -> int:
        if self.device.type != "cuda":
            return budget(memory)
        cuda, device = self.xp.cuda, self.device
        # What PyTorch keeps in its cache is free too, and after other work it can be most of the card.
        free = cuda.mem_get_info(device)[0] + cuda.memory_reserved(device) - cuda.memory_allocated(device)
        return min(memory or free, free)

    def _workers(self, tasks: int) -> int:
        return 1


HOST = Place()


def place_for(device: str | None) -> Place:
    resolved = devices.resolve_device(device)
    return HOST if resolved is None else DevicePlace(resolved)


def place_of(array: Any) -> Place:
    return HOST if isinstance(array, np.ndarray) else DevicePlace(array.device)
