"""A SciPy sparse matrix as users give it: in any format, perhaps with repeated entries or broken indices."""

from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.dense import DenseMatrix
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.runtime.arrays import DType, float_type

# With so few values, and terms in its Gram matrix, a dense copy costs little and needs no compiled kernel.
DENSE_VALUES, DENSE_TERMS = 2**18, 2**24
COMPRESSED = ("csr", "csc")


def sparse_matrix(source: Any) -> Matrix:
    values = source.shape[0] * source.shape[1]
    if values > DENSE_VALUES or values * min(source.shape) > DENSE_TERMS:
        from eigenaxis.matrices.sparse import SparseMatrix

        return SparseMatrix(source)
    source = source if source.format in COMPRESSED else summed(source)
    check_starts(source)
    length, width = source.shape if source.format == "csr" else source.shape[::-1]
    starts = source.indptr
    indices = source.indices[starts[0] : starts[-1]]
    if len(indices) and not 0 <= indices.min() <= indices.max() < width:
        raise broken_indices()
    lines = np.zeros((length, width), _sum_type(source.dtype))
    places = np.arange(0, lines.size, width).repeat(starts[1:] - starts[:-1]) + indices
    np.add.at(lines.reshape(-1), places, source.data[starts[0] : starts[-1]].astype(lines.dtype, copy=False))
    return DenseMatrix(lines if source.format == "csr" else lines.T)


def summed(source: Any) -> Any:
    """A compressed copy along the long direction, with repeated entries added up."""
    from scipy import sparse

    entries = source.tocoo(copy=False)
    layout = sparse.csr_array if source.shape[0] >= source.shape[1] else sparse.csc_array
    return layout((entries.data.astype(_sum_type(source.dtype), copy=False), entries.coords), shape=source.shape)


def check_starts(source: Any) -> None:
    starts, held = source.indptr, min(len(source.indices), len(source.data))
    fits = len(starts) == source.shape[source.format == "csc"] + 1 and 0 <= starts[0] <= starts[-1] <= held
    if not fits or np.count_nonzero(starts[1:] < starts[:-1]):
        raise broken_indices()


def broken_indices() -> InputError:
    return InputError("The sparse matrix's indices point outside it. Build it again; check_format() names the fault.")


def _sum_type(dtype: DType) -> DType:
    """One in which repeated entries cannot overflow."""
    if dtype.kind == "f":
        return float_type(dtype)
    return np.dtype(np.int64) if dtype.kind in "iu" and dtype.itemsize < 8 else dtype.newbyteorder("=")
