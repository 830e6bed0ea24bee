"""Where tiles are computed. NumPy and PyTorch spell tile arithmetic alike, so each formula is written once."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from eigenaxis.matrices import devices
from eigenaxis.matrices.tiles import thin_product
from eigenaxis.runtime.arrays import Array, DType
from eigenaxis.runtime.memory import budget
from eigenaxis.runtime.progress import track
from eigenaxis.runtime.threads import ordered_map

Item = TypeVar("Item")
Result = TypeVar("Result")


class Place:
    """The host: NumPy arrays, in tiles that fit a core's cache, on the engine's threads."""

    xp: Any = np
    tile_side = 512
    exact_float32 = True

    def put(self, array: Array, precision: DType) -> Any:
        return np.ascontiguousarray(array, precision)

    def get(self, array: Any) -> Array:
        return array

    def empty(self, shape: tuple[int, ...], precision: DType) -> Any:
        return np.empty(shape, precision)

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
        self.exact_float32 = devices.exact_float32(device)
        if device.type != "cpu":
            self.tile_side = 4096

    def put(self, array: Array, precision: DType) -> Any:
        return devices.to_tensor(super().put(array, precision), self.device)

    def get(self, array: Any) -> Array:
        return devices.to_host(array)

    def empty(self, shape: tuple[int, ...], precision: DType) -> Any:
        return self.xp.empty(shape, dtype=getattr(self.xp, precision.name), device=self.device)

    def thin_product(self, tile: Any, thin: Any, out: Any = None) -> Any:
        return self.xp.matmul(tile, thin, out=out)

    def budget(self, memory: int | None) -> int:
        if self.device.type != "cuda":
            return budget(memory)
        free = self.xp.cuda.mem_get_info(self.device)[0]
        return min(memory or free, free)

    def _workers(self, tasks: int) -> int:
        return 1


def place_for(device: str | None) -> Place:
    resolved = devices.resolve_device(device)
    return Place() if resolved is None else DevicePlace(resolved)
