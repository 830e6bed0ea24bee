"""A Gram matrix that stays on the device."""

from typing import Any

import numpy as np
from torch import Tensor

from eigenaxis.matrices.devices import to_host, to_tensor
from eigenaxis.matrices.places import MIN_DEVICE_ORDER
from eigenaxis.runtime.arrays import Array


class DeviceGram:
    """A square float64 tensor with the few operations that the engine does on Gram matrices.

    Vectors come and go as NumPy arrays. Any other NumPy function, and pickling, get a copy on the host.
    """

    def __init__(self, tensor: Tensor) -> None:
        self.tensor, self.shape = tensor, tuple(tensor.shape)

    def _put(self, values: Any) -> Tensor:
        return values.tensor if isinstance(values, DeviceGram) else to_tensor(values, self.tensor.device).double()

    def __len__(self) -> int:
        return len(self.tensor)

    def __iadd__(self, other: Any) -> "DeviceGram":
        self.tensor += self._put(other)
        return self

    def __imul__(self, factors: Array) -> "DeviceGram":
        self.tensor *= self._put(factors)
        return self

    def __matmul__(self, thin: Array) -> Array:
        return to_host(self.tensor @ self._put(thin))

    def __getitem__(self, mesh: tuple[Array, Array]) -> "DeviceGram":
        """The rows and columns that np.ix_ picks."""
        return DeviceGram(self.tensor[tuple(to_tensor(index, self.tensor.device) for index in mesh)])

    def diagonal(self) -> Array:
        return to_host(self.tensor.diagonal().clone())

    def add_outer(self, left: Array, right: Array) -> None:
        self.tensor.addr_(self._put(left), self._put(right))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(to_host(self.tensor), dtype, copy=copy)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.array, (to_host(self.tensor),)


def kept(gram: Tensor) -> Any:
    return DeviceGram(gram) if len(gram) >= MIN_DEVICE_ORDER else to_host(gram)
