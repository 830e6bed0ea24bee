"""HDF5 arrays that can be read from several threads at once, and from other processes."""

from pathlib import Path
from typing import Any

import numpy as np

from eigenaxis.cells.counts.stores import damaged
from eigenaxis.matrices.disk.deflated import chunk_parts, deflated, plain_filters
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.extras import require


class StoredArray:
    """A dataset known by its path, which h5py reads."""

    def __init__(self, dataset: Any) -> None:
        self.path, self.name = Path(dataset.file.filename).absolute(), dataset.name
        self.shape, self.dtype, self.chunks = dataset.shape, dataset.dtype, dataset.chunks
        if not dataset.is_virtual and not dataset.id.get_storage_size():
            raise damaged(str(self.path), f"{self.name} was never written")

    def __getitem__(self, span: slice) -> Array:
        with require("h5py", "cells").File(self.path, "r") as file:
            return file[self.name][span]


class DirectArray(StoredArray):
    """An uncompressed 1-D dataset, read at the offsets that h5py lists. h5py holds one lock over all its reading."""

    def __init__(self, dataset: Any) -> None:
        super().__init__(dataset)
        self.length, self.offsets = max(1, dataset.shape[0]), [dataset.id.get_offset()]
        if dataset.chunks:
            found: list[Any] = []
            dataset.id.chunk_iter(found.append)
            self.length, self.offsets = dataset.chunks[0], [chunk.byte_offset for chunk in sorted(found)]
        self.chunks = None  # Any stretch is as cheap as a whole chunk.

    def __getitem__(self, span: slice) -> Array:
        out = np.empty(span.stop - span.start, self.dtype)
        with open(self.path, "rb") as file:
            for number, inside, target in chunk_parts(span, self.length):
                file.seek(self.offsets[number] + inside.start * self.dtype.itemsize)
                if file.readinto(out[target].view(np.uint8).data) < out[target].nbytes:
                    raise ValueError("the file ends early")
        return out


def detached(array: Any) -> Any:
    """An HDF5 dataset in a form that outlives its open file. Other arrays are returned as they are."""
    if not type(array).__module__.startswith("h5py"):
        return array
    file = array.file
    if file.driver not in ("sec2", "windows") or not array.size:
        return array[...]
    if file.mode != "r":
        file.flush()
    if array.ndim > 1 or array.is_virtual:
        return deflated(array, "cells") or StoredArray(array)
    if array.chunks and array.id.get_num_chunks() < -(-len(array) // array.chunks[0]):
        raise damaged(file.filename, f"parts of {array.name} were never written")
    if plain_filters(array, "cells") == [] and (array.chunks or array.id.get_offset() is not None):
        return DirectArray(array)
    return deflated(array, "cells") or StoredArray(array)
