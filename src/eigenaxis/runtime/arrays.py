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
# The most float32 terms added one after another. On data of few distinct values their rounding errors all lean one
# way, and 30,000 terms are 3e-4 off. BLAS's packed products keep their sums shorter than this by themselves.
LONGEST_SUM = 1024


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


def as_slice(indices: Array) -> slice | Array:
    """Evenly spaced indices as a slice, which is read without a gather."""
    step = int(indices[1] - indices[0]) if len(indices) > 1 else 1
    return slice(int(indices[0]), int(indices[-1]) + 1, step) if (np.diff(indices) == step).all() else indices


def column_norms(matrix: Array, factors: Array | None = None) -> Array:
    """The norm of each column of diag(factors)·matrix, in float64."""
    if factors is None:
        return np.sqrt(np.einsum("ij,ij->j", matrix, matrix, dtype=np.float64))
    squares = (column_norms(factors[span, None] * matrix[span]) ** 2 for span in row_pieces(matrix))
    return np.sqrt(sum(squares, np.zeros(matrix.shape[1])))


def row_pieces(matrix: Array) -> list[slice]:
    """Spans of rows long enough for BLAS, and short enough that a temporary of each is small."""
    return spans_of(len(matrix), max(2048, 2**19 // max(1, matrix.shape[1])))


def multiply_in_place(matrix: Array, square: Array, rows: int | None = None) -> None:
    """matrix = matrix·square, so many `rows` at a time if given."""
    square = square.astype(matrix.dtype, order="C", copy=False)
    for span in spans_of(len(matrix), rows) if rows else row_pieces(matrix):
        matrix[span] = matrix[span] @ square


def add_outer(matrix: Any, left: Array, right: Array) -> None:
    """matrix += left·rightᵀ, without a temporary of the matrix's size."""
    if not isinstance(matrix, np.ndarray):
        matrix.add_outer(left, right)  # A Gram matrix that stays on its device.
    elif matrix.size <= 2**16:
        matrix += left[:, None] * right
    else:
        for span in spans_of(len(left), max(1, 2**16 // len(right))):
            matrix[span] += left[span, None] * right
