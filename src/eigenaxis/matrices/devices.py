"""Where arrays are, and moving them. PyTorch is imported only when a device or a tensor calls for it."""

import re
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array, float_type
from eigenaxis.runtime.extras import require

if TYPE_CHECKING:
    import torch

CPU_TENSORS = "torch:cpu"
"""The device that runs all of the GPU's code on CPU tensors, for tests."""
TENSOR_CORE_DRIFT = 4
"""Tensor cores truncate as they add, so their Gram matrices may err by this many times float32's usual bound."""


def is_device_array(data: Any) -> bool:
    """Whether `data` is a PyTorch tensor, or a dense or sparse CuPy array."""
    return _is_tensor(data) or type(data).__module__.partition(".")[0] in ("cupy", "cupyx")


def _is_tensor(data: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(data, torch.Tensor)


def _cupy_device(data: Any) -> Any:
    return (data.data if hasattr(data, "tocoo") else data).device  # A sparse matrix's own `device` raises.


def resolve_device(device: Any, data: Any = None) -> "torch.device | None":
    """Where to compute: on `device`, else where `data` is. None means with NumPy."""
    name = None if device is None else str(device).strip().lower()
    if name in (None, "cpu") and not is_device_array(data):
        return None
    if name is not None and not re.fullmatch(rf"cpu|{CPU_TENSORS}|cuda(:\d{{1,2}})?", name):
        raise InputError(f"device is {name!r}. Give 'cuda', 'cuda:1' for a second GPU, or 'cpu'.")
    torch = require("torch", "gpu")
    if name is None:
        # Other accelerators lack float64, which the accuracy contract needs.
        home = data.device if _is_tensor(data) else torch.device("cuda", _cupy_device(data).id)
        name = str(home) if home.type == "cuda" else "cpu"
    if not name.startswith("cuda"):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        reason = "finds no CUDA GPU" if torch.backends.cuda.is_built() else "is a build without CUDA, so it has no GPU"
        raise InputError(
            f"device is {name!r}, but PyTorch {torch.__version__} {reason}. "
            "Leave out device to use the CPU, or check the driver and install PyTorch's CUDA build."
        )
    index = int(name[5:]) if ":" in name else torch.cuda.current_device()
    if index >= (count := torch.cuda.device_count()):
        raise InputError(f"device is {name!r}, but the last GPU is 'cuda:{count - 1}'. Choose one that exists.")
    return torch.device("cuda", index)


def to_tensor(data: Any, device: Any = None) -> "torch.Tensor":
    """A dense array as a tensor outside autograd, on `device` or where it is. Memory is shared where it can be."""
    import torch

    if _is_tensor(data):
        tensor = data.detach()
    elif is_device_array(data):
        tensor = torch.from_dlpack(data if min(data.strides, default=0) >= 0 else data.copy())
    else:
        array = np.asarray(data)
        if not (array.flags.writeable and array.dtype.isnative and min(array.strides, default=0) >= 0):
            array = array.astype(array.dtype.newbyteorder("="))
        tensor = torch.from_numpy(array)
    return tensor if device is None else tensor.to(device)


def to_host(data: Any) -> Array:
    """A dense array of any kind as a NumPy array, and a device's sparse one as SciPy's. A lazy one is computed."""
    if not is_device_array(data):
        return np.asarray(data)
    if not _is_tensor(data):
        return data.get()
    if str(data.layout) != "torch.strided":
        from scipy import sparse

        entries = data.detach().to_sparse_coo()
        values, indices = to_host(entries._values()), to_host(entries._indices())
        return sparse.coo_array((values.astype(float_type(values.dtype)), tuple(indices)), tuple(data.shape))
    return (data.float() if str(data.dtype) == "torch.bfloat16" else data).numpy(force=True)


def off_device(data: Any) -> Any:
    """`data` on the host if it is a tensor or a CuPy array, and else as it is."""
    return to_host(data) if is_device_array(data) else data


def held_like(values: Any, original: Any) -> Any:
    """`values`, a tensor or a NumPy array, in the library and on the device of `original`."""
    if _is_tensor(original):
        return to_tensor(values, original.device)
    if is_device_array(original):
        import torch

        home = _cupy_device(original)
        with home, torch.cuda.device(home.id):  # DLPack works on the current device only.
            return sys.modules["cupy"].from_dlpack(to_tensor(values, f"cuda:{home.id}"))
    return to_host(values)


def exact_float32(device: "torch.device") -> bool:
    """Whether float32 products keep their 24 bits just now.

    TF32 or bfloat16 can be turned on by several settings and variables that belong to the user, so this tries one.
    """
    import torch

    ones = torch.full((256, 256), 1 + 2.0**-20, dtype=torch.float32, device=device)
    product = ones @ torch.eye(256, dtype=torch.float32, device=device)
    return product.dtype == torch.float32 and torch.equal(product, ones)
