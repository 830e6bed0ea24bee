"""HDF5 arrays that can be read from several threads at once, and from other processes."""

from pathlib import Path
from typing import Any

import numpy as np

from eigenaxis.cells.counts.stores import damaged
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.extras import require


class StoredArray:
    """A dataset known by its path, which h5py reads."""

    def __init__(self, dataset: Any) -> None:
        self.path, self.name = Path(dataset.file.filename).absolute(), dataset.name
        self.shape, self.dtype, self.chunks = dataset.shape, dataset.dtype, dataset.chunks
        if dataset.size and not dataset.is_virtual and not dataset.id.get_storage_size():
            raise damaged(str(self.path), f"{self.name} was never written")

    def __getitem__(self, span: slice) -> Array:
        with require("h5py", "cells").File(self.path, "r") as file:
            return file[self.name][span]


class DirectArray(StoredArray):
    """A 1-D dataset that is read at the offsets which h5py lists.

    h5py holds one lock over all reading and inflating, which would leave every core but one idle.
    """

    def __init__(self, dataset: Any) -> None:
        super().__init__(dataset)
        self.inflate, self.shuffled = dataset.compression == "gzip", dataset.shuffle
        self.length = dataset.chunks[0] if dataset.chunks else max(1, dataset.shape[0])
        if dataset.chunks:
            found: list[Any] = []
            dataset.id.chunk_iter(found.append)
            if len(found) != -(-self.shape[0] // self.length):
                raise damaged(str(self.path), f"parts of {self.name} were never written")
            self.table = np.array([(chunk.byte_offset, chunk.size, chunk.filter_mask) for chunk in sorted(found)])
        else:
            self.table = np.array([(dataset.id.get_offset() or 0, dataset.nbytes, 0)])
        if not (self.inflate or self.shuffled):
            self.chunks = None  # Any stretch is as cheap as a whole chunk.

    def __getitem__(self, span: slice) -> Array:
        out, size = np.empty(span.stop - span.start, self.dtype), self.dtype.itemsize
        with open(self.path, "rb") as file:
            for number in range(span.start // self.length, -(-span.stop // self.length)):
                first, (offset, stored, skipped) = number * self.length, self.table[number].tolist()
                if skipped:
                    return super().__getitem__(span)
                low, high = max(span.start, first), min(span.stop, first + self.length)
                part = out[low - span.start : high - span.start]
                if self.chunks:
                    file.seek(offset)
                    self._decode(file.read(stored), slice(low - first, high - first), part)
                else:
                    file.seek(offset + (low - first) * size)
                    if file.readinto(part.view(np.uint8).data) < part.nbytes:
                        raise ValueError("the file ends early")
        return out

    def _decode(self, stored: bytes, span: slice, out: Array) -> None:
        size, deflate = self.dtype.itemsize, require("deflate", "cells")
        try:
            raw = deflate.zlib_decompress(stored, self.length * size) if self.inflate else stored
        except deflate.DeflateError as error:
            raise ValueError(f"a chunk of {self.name} does not inflate") from error
        if not self.shuffled:
            out[:] = np.frombuffer(raw, self.dtype).reshape(self.length)[span]
            return
        # The shuffle filter stores all first bytes, then all second bytes, and so on.
        target = out.view(np.uint8).reshape(-1, size)
        for byte, plane in enumerate(np.frombuffer(raw, np.uint8).reshape(size, self.length)):
            target[:, byte] = plane[span]


def detached(array: Any) -> Any:
    """An HDF5 dataset in a form that outlives its open file. Other arrays are returned as they are."""
    if not type(array).__module__.startswith("h5py"):
        return array
    file, settings = array.file, array.id.get_create_plist()
    if file.driver != "sec2" and file.driver != "windows":
        return array[...]
    if file.mode != "r":
        file.flush()
    filters = [settings.get_filter(number)[0] for number in range(settings.get_nfilters())]
    direct = (
        array.ndim == 1
        and array.dtype.kind in "fiu"
        and array.id.get_type() == require("h5py", "cells").h5t.py_create(array.dtype)
        and filters in ([], [_DEFLATE], [_SHUFFLE], [_SHUFFLE, _DEFLATE])
        and not file.userblock_size
        and (hasattr(array.id, "chunk_iter") if array.chunks else array.id.get_offset() is not None)
    )
    return DirectArray(array) if direct else StoredArray(array)


_DEFLATE, _SHUFFLE = 1, 2
