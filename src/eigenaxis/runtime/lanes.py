"""Rows of 16 floats held in vector registers, for Numba kernels.

LLVM's portable vector type becomes AVX-512, AVX2 or NEON instructions as the processor allows.
Arrays given to `load` and `store` are C-contiguous with 16 columns; `panel` makes them.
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


def panel(rows: int, dtype: DType) -> Array:
    """Zeros of shape (rows, 16) that start on a cache line, so that no load straddles two."""
    raw = np.zeros(rows * LANES * dtype.itemsize + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + len(raw) - 64].view(dtype).reshape(rows, LANES)


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), LANES))


def _row_pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array, index = signature.args[:2]
    data = context.make_array(array)(context, builder, args[0]).data
    offset = builder.mul(context.cast(builder, args[1], index, types.intp), context.get_constant(types.intp, LANES))
    return builder.bitcast(builder.gep(data, [offset]), context.get_value_type(Lanes(array.dtype)).as_pointer())


@intrinsic
def zeros(typing: Any, like: Any) -> Any:
    """Sixteen zeros of the dtype of the array `like`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return ir.Constant(context.get_value_type(signature.return_type), None)

    return Lanes(like.dtype)(like), generate


@intrinsic
def load(typing: Any, array: Any, row: Any) -> Any:
    """array[row]"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_row_pointer(context, builder, signature, args), align=4)

    return Lanes(array.dtype)(array, row), generate


@intrinsic
def store(typing: Any, array: Any, row: Any, lanes: Any) -> Any:
    """array[row] = lanes"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _row_pointer(context, builder, signature, args), align=4)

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
        spread = builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), LANES), None))
        return builder.fadd(args[0], builder.fmul(spread, args[2], flags=["contract"]), flags=["contract"])

    return total(total, factor, lanes), generate
