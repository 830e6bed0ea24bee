"""HDF5 datasets, Zarr arrays and Parquet files as chunked matrices."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.disk.chunked import ChunkedMatrix, regular_edges
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.threads import thread_count

# A contiguous dataset can be cut anywhere. Cuts this far apart keep reads efficient and the list of edges short.
CONTIGUOUS_VALUES = 2**12


class ZarrMatrix(ChunkedMatrix):
    def __init__(self, array: Any) -> None:
        super().__init__(array.shape, array.dtype, regular_edges(array.shape, array.chunks))
        self.array, self.name = array, str(array.store_path)

    def read(self, rows: slice, columns: slice, out: Array) -> None:
        out[...] = self.array[rows, columns]


class HDF5Matrix(ChunkedMatrix):
    def __init__(self, dataset: Any) -> None:
        rows, columns = dataset.shape
        chunks = dataset.chunks or (-(-CONTIGUOUS_VALUES // columns), -(-CONTIGUOUS_VALUES // rows))
        super().__init__(dataset.shape, dataset.dtype, regular_edges(dataset.shape, chunks))
        self.dataset, self.key, self.name = dataset, dataset.name, os.path.abspath(dataset.file.filename)
        # Another process sees only what a closed file holds.
        self.shared = dataset.file.mode == "r" and os.path.isfile(self.name)

    def read(self, rows: slice, columns: slice, out: Array) -> None:
        if self.dataset is None:
            import h5py

            self.dataset = h5py.File(self.name, "r")[self.key]
        if out.flags.c_contiguous:
            self.dataset.read_direct(out, (rows, columns))
        else:
            out[...] = self.dataset[rows, columns]

    @property
    def portable(self) -> bool:
        return self.shared

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"dataset": None}


class ParquetMatrix(ChunkedMatrix):
    """A chunk is one column of one row group. Nulls become NaN."""

    def __init__(self, path: str, columns: Sequence[str] | None = None) -> None:
        import pyarrow.parquet

        self.name = os.path.abspath(path)
        with pyarrow.parquet.ParquetFile(self.name) as file:
            self.metadata, schema = file.metadata, file.schema_arrow
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        self.names = [name for name in schema.names if name not in index] if columns is None else list(columns)
        self.column_labels = self.names
        sizes = [self.metadata.row_group(group).num_rows for group in range(self.metadata.num_row_groups)]
        self.groups = np.flatnonzero(sizes)
        edges = np.unique(np.cumsum([0, *sizes])), np.arange(len(self.names) + 1)
        super().__init__((sum(sizes), len(self.names)), self._common_type(schema), edges)

    def _common_type(self, schema: Any) -> np.dtype[Any]:
        from pyarrow import types

        if odd := [name for name in self.names if len(schema.get_all_field_indices(name)) != 1]:
            raise InputError(f"{self.name} does not have exactly one column named {odd[0]!r}. Check its header.")
        kinds = [schema.field(name).type for name in self.names]
        numeric = (types.is_floating, types.is_integer, types.is_boolean, types.is_decimal)
        if text := [
            name for name, kind in zip(self.names, kinds, strict=True) if not any(test(kind) for test in numeric)
        ]:
            raise InputError(
                f"These columns of {self.name} do not hold numbers: {', '.join(map(repr, text[:8]))}. "
                "Use eigenaxis.table.pca, which takes them as labels."
            )
        if kinds and all(map(types.is_signed_integer, kinds)) and self._has_no_nulls():
            return np.dtype(np.int64)  # Large values, such as nanoseconds, keep all their digits.
        single = any(map(types.is_floating, kinds)) and all(
            kind.bit_width <= (32 if types.is_floating(kind) else 16) for kind in kinds
        )
        return np.dtype(np.float32 if single else np.float64)

    def _has_no_nulls(self) -> bool:
        names, groups = set(self.names), map(self.metadata.row_group, self.groups)
        chunks = (group.column(index) for group in groups for index in range(group.num_columns))
        counts = (getattr(chunk.statistics, "null_count", None) for chunk in chunks if chunk.path_in_schema in names)
        return all(count == 0 for count in counts)

    def empty(self, shape: tuple[int, int]) -> Array:
        return np.empty(shape, self.dtype, order="F")

    def read(self, rows: slice, columns: slice, out: Array) -> None:
        import pyarrow.parquet

        edges, names = self.edges[0], self.names[columns]
        with pyarrow.parquet.ParquetFile(self.name, metadata=self.metadata, pre_buffer=False) as file:
            for band in range(np.searchsorted(edges, rows.start, "right") - 1, np.searchsorted(edges, rows.stop)):
                start, stop = max(rows.start, edges[band]), min(rows.stop, edges[band + 1])
                table = file.read_row_group(self.groups[band], names, use_threads=thread_count() > 1)
                table = table.slice(start - edges[band], stop - start)
                for position, name in enumerate(names):
                    parts = [_numbers(part) for part in table.column(name).chunks]
                    np.concatenate(parts, out=out[start - rows.start : stop - rows.start, position], casting="unsafe")


def _numbers(column: Any) -> Array:
    from pyarrow import types

    if types.is_boolean(column.type) or types.is_decimal(column.type):
        column = column.cast("float64", safe=False)
    # to_numpy imports pandas, which takes more time and memory than a small budget has.
    return column.to_numpy(zero_copy_only=False) if column.null_count else np.from_dlpack(column)
