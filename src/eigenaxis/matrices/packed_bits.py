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


def _pointer(context: Any, builder: Any, kind: Any, array: Any, offset: Any, to: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(builder.bitcast(data, _BYTE.as_pointer()), [offset]), to.as_pointer())


@intrinsic
def byte_at(typing: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.load(_pointer(context, builder, array, args[0], args[1], _BYTE)), _WORD)

    return types.int64(array, types.intp), generate


@intrinsic
def set_byte(typing: Any, array: Any, offset: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(builder.trunc(args[2], _BYTE), _pointer(context, builder, array, args[0], args[1], _BYTE))

    return types.void(array, types.intp, types.int64), generate


@intrinsic
def word_at(typing: Any, array: Any, offset: Any) -> Any:
    """The eight bytes at any offset, aligned or not."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_pointer(context, builder, array, args[0], args[1], _WORD), align=1)

    return types.int64(array, types.intp), generate


@intrinsic
def set_word(typing: Any, array: Any, offset: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _pointer(context, builder, array, args[0], args[1], _WORD), align=1)

    return types.void(array, types.intp, types.int64), generate


@intrinsic
def copy_bytes(typing: Any, array: Any, offset: Any, buffer: Any, at: Any, count: Any) -> Any:
    """Copy bytes into a buffer, where they can be read as whole words without passing the end of a mapped file."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        source = _pointer(context, builder, array, args[0], args[1], _BYTE)
        cgutils.raw_memcpy(builder, _pointer(context, builder, buffer, args[2], args[3], _BYTE), source, args[4], 1)

    return types.void(array, types.intp, buffer, types.intp, types.intp), generate


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Start to fetch a cache line. The offset may lie outside the array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer, integer = _pointer(context, builder, array, args[0], args[1], _BYTE), ir.IntType(32)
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
