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
BATCH_ROWS = 2**16
# Each of Arrow's threads keeps a heap of its own, which a small budget has no room for.
THREAD_HEAP_BYTES = 2**26


class ZarrMatrix(ChunkedMatrix):
    def __init__(self, array: Any) -> None:
        super().__init__(array.shape, array.dtype, regular_edges(array.shape, array.chunks))
        self.array, self.name = array, str(array.store_path)

    @property
    def portable(self) -> bool:
        return not self.name.startswith("memory:")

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
        self.reopened = False

    def read(self, rows: slice, columns: slice, out: Array) -> None:
        dataset = self.dataset
        if not dataset:  # It was closed, or this is another process.
            import h5py

            dataset = self.dataset = h5py.File(self.name, "r")[self.key]
            self.reopened = True
        if out.flags.c_contiguous:
            dataset.read_direct(out, (rows, columns))
        else:
            out[...] = dataset[rows, columns]

    def release(self) -> None:
        super().release()
        if self.reopened:
            self.dataset = None  # The file closes with its last handle, and writers can have it again.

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
        first, last = np.searchsorted(edges, rows.start, "right") - 1, np.searchsorted(edges, rows.stop)
        threaded = thread_count() > 1 and self.workspace >= THREAD_HEAP_BYTES * pyarrow.cpu_count()
        options = {"metadata": self.metadata, "pre_buffer": False, "buffer_size": 2**16}
        with pyarrow.parquet.ParquetFile(self.name, **options) as file:
            row = edges[first] - rows.start
            for batch in file.iter_batches(BATCH_ROWS, self.groups[first:last].tolist(), names, threaded):
                wanted = batch[max(-row, 0) : len(out) - row]
                for position, name in enumerate(names if len(wanted) else ()):
                    out[max(row, 0) : max(row, 0) + len(wanted), position] = _numbers(wanted.column(name))
                if (row := row + len(batch)) >= len(out):
                    return
        raise ValueError("it has fewer rows than its footer says")


def _numbers(column: Any) -> Array:
    from pyarrow import types

    if types.is_boolean(column.type) or types.is_decimal(column.type):
        column = column.cast("float64", safe=False)
    # to_numpy imports pandas, which takes more time and memory than a small budget has.
    return column.to_numpy(zero_copy_only=False) if column.null_count else np.from_dlpack(column)
