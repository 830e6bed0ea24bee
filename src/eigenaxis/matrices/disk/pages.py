"""Keeping the pages of mapped files out of resident memory."""

import mmap
import os
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array, DType
from eigenaxis.runtime.memory import format_size

# Touching one page can map its neighbours too, up to a huge page.
HUGE_PAGE = 2**21


class _Scratch(np.memmap):
    file: IO[bytes]


def memmap_of(array: Any) -> np.memmap | None:
    """The memmap that opened the file behind `array`, which may be any view of it."""
    while isinstance(array, np.ndarray):
        if isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap):
            return array
        array = array.base
    return None


def file_offset(view: Array, owner: np.memmap) -> int:
    return view.ctypes.data - owner.ctypes.data + owner.offset


def backing_path(owner: np.memmap) -> str | None:
    """A path at which the memmap's values can be read. None if it has private changes, or its file was replaced."""
    if owner.mode == "c" or not os.path.isfile(path := os.path.realpath(owner.filename or "")):
        return None
    with suppress(OSError):  # Only Linux says which file is mapped now.
        for line in Path("/proc/self/maps").read_bytes().splitlines():
            low, high = (int(end, 16) for end in line.partition(b" ")[0].split(b"-"))
            if low <= owner.ctypes.data < high:
                return path if line.endswith(b" " + os.fsencode(path)) else None
    return path


def descriptor(owner: np.memmap, holder: object) -> int | None:
    """The memmap's file, open for positioned reads while `holder` lives, if that can be had."""
    if not hasattr(os, "preadv"):
        return None
    if isinstance(owner, _Scratch):
        return owner.file.fileno()
    if (path := backing_path(owner)) is None:
        return None
    opened = os.open(path, os.O_RDONLY)
    weakref.finalize(holder, os.close, opened)
    return opened


def store(view: Array, values: Array) -> None:
    """view[...] = values. A scratch array gets them by a plain write, which is ten times as fast as page faults."""
    owner = memmap_of(view)
    if isinstance(owner, _Scratch) and view.flags.forc and hasattr(os, "pwrite"):
        flat = values.astype(view.dtype, copy=False).ravel("C" if view.flags.c_contiguous else "F").view(np.uint8)
        written = 0
        while written < len(flat):
            written += os.pwrite(owner.file.fileno(), flat[written:].data, file_offset(view, owner) + written)
    else:
        view[...] = values
        drop_pages(view)


def drop_pages(view: Array) -> None:
    """Give back the resident pages of a view of a memmap. Its values stay, and other arrays are left alone."""
    if (owner := memmap_of(view)) is None:
        return
    if owner.mode != "c":
        _advise(owner, view, getattr(mmap, "MADV_DONTNEED", None))
    elif os.name == "posix" and os.uname().sysname == "Linux":
        # DONTNEED would discard changes to a copy-on-write map. This is MADV_PAGEOUT, which Python does not name.
        _advise(owner, view, 21)


def read_pages_ahead(view: Array) -> None:
    """Have the system start reading a view of a memmap into its cache, and return at once."""
    if (owner := memmap_of(view)) is not None:
        _advise(owner, view, getattr(mmap, "MADV_WILLNEED", None))


def _advise(owner: np.memmap, view: Array, advice: int | None) -> None:
    if advice is None or not view.size:
        return
    mapping: Any = owner.base
    origin = owner.ctypes.data - owner.offset % mmap.ALLOCATIONGRANULARITY
    low, high = byte_bounds(view)
    start = max(low // HUGE_PAGE * HUGE_PAGE - origin, 0)
    with suppress(OSError):  # It is only advice.
        mapping.madvise(advice, start, -(-high // HUGE_PAGE) * HUGE_PAGE - origin - start)


def scratch_array(shape: tuple[int, ...], dtype: DType) -> Array:
    """Zeros in a nameless temporary file, which goes when the array does."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    if not size:
        return np.zeros(shape, dtype)
    try:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        # A write to a mapped hole on a full disk would kill the process, so the space is claimed now.
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, size)
        owner = _Scratch(file, dtype, "r+", shape=shape)
    except OSError as error:
        raise InputError(
            f"{format_size(size)} of temporary space cannot be had in {tempfile.gettempdir()}: {error.strerror}. "
            "Set TMPDIR to a folder with room, ask for fewer components, or allow more memory."
        ) from error
    owner.file = file
    weakref.finalize(owner, file.close)
    return np.asarray(owner)
