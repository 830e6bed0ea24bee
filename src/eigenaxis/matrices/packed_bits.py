"""Bytes, words and bit counts for Numba kernels.

Offsets are flat, in bytes, into a C-contiguous array of any dtype. Unlike indexing, these accesses have no test
for negative indices, which would keep loops from vectorising.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from eigenaxis.runtime.lanes import intrinsic

LOW_BITS = 0x5555_5555_5555_5555
"""The lower bit of each of a word's 32 codes. Words are signed, so that arithmetic on them stays integer."""

_BYTE, _WORD = ir.IntType(8), ir.IntType(64)


def _pointer(context: Any, builder: Any, signature: Any, args: Any, to: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(builder.bitcast(data, _BYTE.as_pointer()), [args[1]]), to.as_pointer())


@intrinsic
def byte_at(typing: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.load(_pointer(context, builder, signature, args, _BYTE)), _WORD)

    return types.int64(array, types.intp), generate


@intrinsic
def set_byte(typing: Any, array: Any, offset: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(builder.trunc(args[2], _BYTE), _pointer(context, builder, signature, args, _BYTE))

    return types.void(array, types.intp, types.int64), generate


@intrinsic
def word_at(typing: Any, array: Any, offset: Any) -> Any:
    """The eight bytes at any offset, aligned or not."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, args, _WORD), align=1)

    return types.int64(array, types.intp), generate


@intrinsic
def set_word(typing: Any, array: Any, offset: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _pointer(context, builder, signature, args, _WORD), align=1)

    return types.void(array, types.intp, types.int64), generate


@intrinsic
def copy_row(typing: Any, array: Any, row: Any, buffer: Any) -> Any:
    """Copy a row of a byte matrix to the start of `buffer`, where it can be read as whole words."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        width = builder.extract_value(context.make_array(array)(context, builder, args[0]).shape, 1)
        source = _pointer(context, builder, signature, (args[0], builder.mul(args[1], width)), _BYTE)
        target = context.make_array(buffer)(context, builder, args[2]).data
        cgutils.raw_memcpy(builder, target, source, width, 1)

    return types.void(array, types.intp, buffer), generate


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Start to fetch a cache line. The offset may lie outside the array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer, integer = _pointer(context, builder, signature, args, _BYTE), ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [pointer.type, integer, integer, integer])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [pointer, integer(0), integer(2), integer(1)])

    return types.void(array, types.intp), generate


@intrinsic
def ones(typing: Any, word: Any) -> Any:
    """The number of bits set."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), generate


@intrinsic
def lowest_one(typing: Any, word: Any) -> Any:
    """The position of the lowest bit set, in a word that has one."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.int64(types.int64), generate
