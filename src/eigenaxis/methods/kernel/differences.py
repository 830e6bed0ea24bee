"""Σ|x − y| and Σ(x − y)² for all pairs of rows, summed term by term so that nothing cancels."""

from typing import Any

from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.jit import kernel


@kernel
def dense_differences(left: Array, right_columns: Array, squared: bool, out: Array) -> None:
    """The right rows come transposed, so that the inner loop runs along a row of `out` in vector registers."""
    for i in range(left.shape[0]):
        row = out[i]
        row[:] = 0
        for column in range(left.shape[1]):
            x, ys = left[i, column], right_columns[column]
            if squared:
                for j in range(len(row)):
                    row[j] += (x - ys[j]) * (x - ys[j])
            else:
                for j in range(len(row)):
                    row[j] += abs(x - ys[j])


@kernel
def sparse_differences(left: tuple[Any, ...], right: tuple[Any, ...], squared: bool, out: Array) -> None:
    """Each side is (starts, sorted columns, values). Two rows are merged as two sorted lists are."""
    left_starts, left_columns, left_values = left
    right_starts, right_columns, right_values = right
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            a, a_end, b, b_end = left_starts[i], left_starts[i + 1], right_starts[j], right_starts[j + 1]
            total = 0.0
            while a < a_end and b < b_end:
                from_left, from_right = left_columns[a] <= right_columns[b], right_columns[b] <= left_columns[a]
                gap = abs(left_values[a] * from_left - right_values[b] * from_right)
                total += gap * gap if squared else gap
                a += from_left
                b += from_right
            for x in left_values[a:a_end]:
                total += x * x if squared else abs(x)
            for y in right_values[b:b_end]:
                total += y * y if squared else abs(y)
            out[i, j] = total
