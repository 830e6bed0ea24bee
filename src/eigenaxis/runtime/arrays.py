"""Array aliases and constants that every layer shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
DType = np.dtype[Any]

FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
EPS = {FLOAT32: 2.0**-23, FLOAT64: 2.0**-52}
EPS64 = EPS[FLOAT64]


def float_type(stored: DType) -> DType:
    """The dtype of results, and of the first attempt's products, for values stored as `stored`."""
    return FLOAT32 if stored.kind == "f" and stored.itemsize <= 4 else FLOAT64


def even_spans(length: int, count: int) -> list[slice]:
    """Cut range(length) into at most `count` non-empty spans of nearly equal size."""
    count = max(1, min(count, length))
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]


def spans_of(length: int, size: int) -> list[slice]:
    """Cut range(length) into spans of `size`; the last may be shorter."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def column_norms(matrix: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->j", matrix, matrix, dtype=np.float64))


def add_outer(matrix: Any, left: Array, right: Array) -> None:
    """matrix += left·rightᵀ, without a temporary of the matrix's size."""
    if not isinstance(matrix, np.ndarray):
        matrix.add_outer(left, right)  # A Gram matrix that stays on its device.
    elif matrix.size <= 2**16:
        matrix += left[:, None] * right
    else:
        for span in spans_of(len(left), max(1, 2**16 // len(right))):
            matrix[span] += left[span, None] * right
