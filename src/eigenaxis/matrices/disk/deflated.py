"""Compressed HDF5 datasets, inflated on any number of threads.

The HDF5 library holds one lock over all reading and inflating. So it is only asked where the chunks lie.
"""

import math
import os
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.extras import require

_DEFLATE, _SHUFFLE = 1, 2


def plain_filters(dataset: Any, extra: str) -> list[int] | None:
    """The filters of a dataset, if it holds ordinary numbers at places in its file that h5py can list."""
    file, settings = dataset.file, dataset.id.get_create_plist()
    plain = dataset.dtype.kind in "fiu" and dataset.id.get_type() == require("h5py", extra).h5t.py_create(dataset.dtype)
    if plain and file.driver in ("sec2", "windows") and not file.userblock_size and hasattr(dataset.id, "chunk_iter"):
        return [settings.get_filter(number)[0] for number in range(settings.get_nfilters())]
    return None


def deflated(dataset: Any, extra: str) -> "DeflatedArray | None":
    """An h5py dataset in a form that outlives its open file, or None if only the library can read it."""
    if plain_filters(dataset, extra) not in ([_DEFLATE], [_SHUFFLE, _DEFLATE]):
        return None
    chunks: list[Any] = []
    dataset.id.chunk_iter(chunks.append)
    counts = [-(-length // size) for length, size in zip(dataset.shape, dataset.chunks, strict=True)]
    if len(chunks) != math.prod(counts) or any(chunk.filter_mask for chunk in chunks):
        return None
    places = np.array([(chunk.byte_offset, chunk.size) for chunk in sorted(chunks)])
    return DeflatedArray(dataset, places.reshape(*counts, 2), extra)


class DeflatedArray:
    """Indexed by a slice of step 1 for each dimension. Damage raises ValueError.

    `places` holds each chunk's offset and size in the file.
    """

    def __init__(self, dataset: Any, places: Array, extra: str) -> None:
        self.path, self.name, self.shuffled = os.path.abspath(dataset.file.filename), dataset.name, dataset.shuffle
        self.shape, self.dtype, self.chunks = dataset.shape, dataset.dtype, dataset.chunks
        self.places, self.extra = places, extra

    def __getitem__(self, box: slice | Sequence[slice]) -> Array:
        box = [box] if isinstance(box, slice) else box
        out = np.empty([span.stop - span.start for span in box], self.dtype)
        with open(self.path, "rb", buffering=0) as file:
            for parts in product(*map(chunk_parts, box, self.chunks)):
                number, inside, target = zip(*parts, strict=True)
                offset, size = self.places[number].tolist()
                file.seek(offset)
                self._decode(file.read(size), inside, out[target])
        return out

    def _decode(self, stored: bytes, inside: tuple[slice, ...], out: Array) -> None:
        width, library = self.dtype.itemsize, require("deflate", self.extra)
        try:
            raw = library.zlib_decompress(stored, math.prod(self.chunks) * width)
        except library.DeflateError as error:
            raise ValueError(f"a chunk of {self.name} does not inflate") from error
        if not self.shuffled:
            out[...] = np.frombuffer(raw, self.dtype).reshape(self.chunks)[inside]
            return
        # The shuffle filter stores all first bytes, then all second bytes, and so on.
        target = out[..., None].view(np.uint8)
        for byte, plane in enumerate(np.frombuffer(raw, np.uint8).reshape(width, *self.chunks)):
            target[..., byte] = plane[inside]


def chunk_parts(span: slice, size: int) -> list[tuple[int, slice, slice]]:
    """For each chunk that a span meets: its number, and where their overlap lies in the chunk and in the span."""
    parts = []
    for number in range(span.start // size, -(-span.stop // size)):
        first = number * size
        low, high = max(span.start, first), min(span.stop, first + size)
        parts.append((number, slice(low - first, high - first), slice(low - span.start, high - span.start)))
    return parts
