"""pandas, Polars and Arrow tables as labelled matrices."""

import sys
from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.dense import DenseMatrix
from eigenaxis.matrices.inputs import check_layout
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.runtime.arrays import FLOAT64, Array


def is_pandas(data: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame)


def frame_matrix(frame: Any) -> Matrix:
    """The frame's values, with nulls as NaN. Every column must hold numbers."""
    values, labels = _pandas_values(frame) if is_pandas(frame) else _arrow_values(frame)
    check_layout(values.shape, values.dtype)
    matrix = DenseMatrix(values)
    matrix.column_labels = labels
    matrix.row_labels = frame.index if is_pandas(frame) else None
    return matrix


def _pandas_values(frame: Any) -> tuple[Array, Any]:
    dtypes = set(frame.dtypes)
    if any(dtype.kind not in "fiub" for dtype in dtypes):
        frame = frame.infer_objects()
        _refuse_text([name for name, dtype in frame.dtypes.items() if dtype.kind not in "fiub"])
    if dtypes and all(isinstance(dtype, np.dtype) and dtype.kind != "O" for dtype in dtypes):
        return frame.to_numpy(np.result_type(*dtypes)), frame.columns
    return frame.to_numpy(np.float64, na_value=np.nan), frame.columns


def _arrow_values(native: Any) -> tuple[Array, Any]:
    import narwhals as nw

    try:
        frame = nw.from_native(native)
    except TypeError as error:
        raise InputError(f"A {type(native).__name__} is not a table that can be read. Pass a NumPy array.") from error
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    schema = frame.schema
    _refuse_text([name for name, dtype in schema.items() if not (dtype.is_numeric() or dtype == nw.Boolean)])
    if not schema:
        return np.empty((0, 0), FLOAT64), []
    if odd := [name for name, dtype in schema.items() if dtype in (nw.Boolean, nw.Decimal)]:
        frame = frame.with_columns(nw.col(odd).cast(nw.Float64))
    return frame.to_numpy(), frame.columns


def _refuse_text(names: list[Any]) -> None:
    if names:
        listed = ", ".join(repr(name) for name in names[:8]) + (", ..." if len(names) > 8 else "")
        raise InputError(
            f"These columns do not hold numbers: {listed}. "
            "Leave them out, or use eigenaxis.table.pca, which takes them as labels."
        )
