"""Rows of 16 floats held in vector registers, for Numba kernels.

LLVM's portable vector type becomes AVX-512, AVX2 or NEON instructions as the processor allows.
Arrays given to `load` and `store` are C-contiguous with 16 columns; `panel` makes them. For another number of columns,
give `zeros` and `load` a `width`: any tuple of that length, since a tuple's length is known when compiling.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.extending import models, register_model

from eigenaxis.runtime.arrays import Array, DType

LANES = 16

# Callers leave out an intrinsic's first parameter, which a type checker cannot know.
intrinsic: Callable[..., Any] = extending.intrinsic


def panel(rows: int, dtype: DType, lanes: int = LANES) -> Array:
    """Zeros of shape (rows, lanes) that start on a cache line, so that no load straddles two."""
    raw = np.zeros(rows * lanes * dtype.itemsize + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + len(raw) - 64].view(dtype).reshape(rows, lanes)


class Lanes(types.Type):
    def __init__(self, dtype: Any, width: Any = None) -> None:
        self.dtype, self.count = dtype, len(width) if isinstance(width, types.BaseTuple) else LANES
        super().__init__(name=f"Lanes({dtype}, {self.count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), lanes.count))


def _row_pointer(context: Any, builder: Any, signature: Any, args: Any, lanes: Lanes) -> Any:
    array, index = signature.args[:2]
    data = context.make_array(array)(context, builder, args[0]).data
    rows = builder.bitcast(data, context.get_value_type(lanes).as_pointer())
    return builder.gep(rows, [context.cast(builder, args[1], index, types.intp)])


@intrinsic
def zeros(typing: Any, like: Any, width: Any = None) -> Any:
    """Zeros of the dtype of the array `like`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return ir.Constant(context.get_value_type(signature.return_type), None)

    return Lanes(like.dtype, width)(like, width or types.Omitted(None)), generate


@intrinsic
def load(typing: Any, array: Any, row: Any, width: Any = None) -> Any:
    """array[row]"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_row_pointer(context, builder, signature, args, signature.return_type), align=4)

    return Lanes(array.dtype, width)(array, row, width or types.Omitted(None)), generate


@intrinsic
def store(typing: Any, array: Any, row: Any, lanes: Any) -> Any:
    """array[row] = lanes"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _row_pointer(context, builder, signature, args, lanes), align=4)

    return types.void(array, row, lanes), generate


@intrinsic
def add(typing: Any, left: Any, right: Any) -> Any:
    """left + right"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fadd(*args)

    return left(left, right), generate


@intrinsic
def add_multiple(typing: Any, total: Any, factor: Any, lanes: Any) -> Any:
    """total + factor·lanes, for a scalar factor of any real type."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        scalar = context.cast(builder, args[1], factor, lanes.dtype)
        first = builder.insert_element(ir.Constant(args[2].type, None), scalar, ir.IntType(32)(0))
        spread = builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), lanes.count), None))
        return builder.fadd(args[0], builder.fmul(spread, args[2], flags=["contract"]), flags=["contract"])

    return total(total, factor, lanes), generate
