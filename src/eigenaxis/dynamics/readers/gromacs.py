"""XTC and TRR. The frames are indexed and checked in memory, so nothing is written beside the file."""

import ctypes
import os
import struct
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from eigenaxis.dynamics.readers.run import ANGSTROM_PER_NM, Run, pick_atoms
from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.extras import require

XTC_MAGIC, TRR_MAGIC = 1995, 1993
XTC_HEADER = np.dtype(
    [
        ("magic", ">i4"), ("atoms", ">i4"), ("step", ">i4"), ("time", ">f4"), ("box", ">f4", (3, 3)),
        ("atoms_again", ">i4"), ("precision", ">f4"), ("low", ">i4", 3), ("high", ">i4", 3), ("small", ">i4"),
        ("bytes", ">i4"),
    ]
)  # fmt: skip
HEAD_BYTES = XTC_HEADER.itemsize
# XTC leaves frames of so few atoms uncompressed.
MOST_PLAIN_ATOMS = 9
TRR_SIZES = struct.Struct(">i20x11i")


def _index(run: Run, frame_bytes: Callable[[bytes], int]) -> tuple[Array, bytes]:
    """The offsets of the whole frames, and their first bytes. `frame_bytes` gives 0 for a header that is not one."""
    offsets, heads, offset = [], [], 0
    size = os.path.getsize(run.path)
    with open(run.path, "rb", buffering=2**15) as file:
        while offset + 56 <= size:
            file.seek(offset)
            head = file.read(HEAD_BYTES).ljust(HEAD_BYTES, b"\0")
            length = frame_bytes(head)
            if length <= 0 or offset + length > size:
                break
            offsets.append(offset)
            heads.append(head)
            offset += length
    run.cut_off = offset != size
    return np.array(offsets, np.int64), b"".join(heads)


class XtcRun(Run):
    is_binary, seconds_per_atom = True, 6e-8

    def __init__(self, path: str) -> None:
        self.name, self.path = path, os.path.abspath(path)
        with open(path, "rb") as file:
            self.opening = file.read(8)
        self.n_atoms = int.from_bytes(self.opening[4:], signed=True)
        self.offsets, heads = _index(self, self._frame_bytes)
        headers = np.frombuffer(heads, XTC_HEADER)
        # The decoder trusts these numbers, and a wrong one would crash it.
        self.sound = headers["atoms_again"] == self.n_atoms
        # XTC has no checksum, but most damage throws some atom outside the extent that its frame's header states.
        self.bounds = np.broadcast_to([[-np.inf], [np.inf]], (len(headers), 2, 3))
        if self.n_atoms > MOST_PLAIN_ATOMS:
            ends = np.stack([headers["low"] - 0.5, headers["high"] + 0.5], axis=1)
            with np.errstate(all="ignore"):
                self.bounds = (ends + 1e-6 * np.abs(ends) * [[-1], [1]]) / headers["precision"][:, None, None]
            extent = headers["high"].astype(np.int64) - headers["low"]
            self.sound &= ((extent >= 0) & (extent < 2**31 - 1)).all(axis=1)
            self.sound &= (headers["small"] >= 9) & (headers["small"] < 73) & _usual_precision(headers["precision"])
            self.packing = np.column_stack([headers["bytes"], headers["small"], extent + 1])
        with np.errstate(invalid="ignore"):
            self.times, self.boxes = headers["time"].astype(float), headers["box"].astype(float) * ANGSTROM_PER_NM
        self.n_frames = len(self.offsets)

    def _frame_bytes(self, head: bytes) -> int:
        if head[:8] != self.opening or self.n_atoms < 1:
            return 0
        if self.n_atoms <= MOST_PLAIN_ATOMS:
            return 56 + 12 * self.n_atoms
        packed = int.from_bytes(head[-4:])
        return HEAD_BYTES + (packed + 3 & ~3) if self.n_atoms // 8 < packed <= 14 * self.n_atoms - 12 else 0

    def read(self, frames: Array, atoms: Array) -> tuple[Array, Array]:
        from eigenaxis.dynamics.readers.xtc_kernels import first_outside

        if not self.sound[frames].all():
            raise self.damaged(frames[self.sound[frames].argmin()])
        if self.n_atoms > MOST_PLAIN_ATOMS:
            self._check_streams(frames)
        decoded = np.empty((len(frames), self.n_atoms, 3), np.float32)
        decode = self._decode_unlocked if _xdrfile() else self._decode_locked
        decode(frames, decoded)
        if (row := first_outside(decoded, np.ascontiguousarray(self.bounds[frames]))) >= 0:
            raise self.damaged(frames[row])
        positions = decoded if len(atoms) == self.n_atoms else pick_atoms(decoded, atoms)
        positions *= ANGSTROM_PER_NM
        return positions, self.boxes[frames]

    def _check_streams(self, frames: Array) -> None:
        from eigenaxis.dynamics.readers.xtc_kernels import first_unsound

        starts, packing = self.offsets[frames] + HEAD_BYTES, self.packing[frames]
        sizes, widths, extents = (np.ascontiguousarray(packing[:, part]) for part in (0, 1, slice(2, 5)))
        if os.path.getsize(self.path) < starts[-1] + sizes[-1]:
            raise self.damaged(frames[-1])
        data = np.memmap(self.path, np.uint8, "r", int(starts[0]), int(starts[-1] + sizes[-1] - starts[0]))
        if (row := first_unsound(np.asarray(data), starts - starts[0], sizes, extents, widths, self.n_atoms)) >= 0:
            raise self.damaged(frames[row])

    def _decode_unlocked(self, frames: Array, decoded: Array) -> None:
        """MDTraj's own wrapper holds the interpreter's lock. Through ctypes the same routine runs on every thread."""
        from eigenaxis.dynamics.readers.xtc_kernels import decode_frames

        library = _xdrfile()
        handle = library.xdrfile_open(os.fsencode(self.path), b"r")
        if not handle:
            raise InputError(f"{self.name} can no longer be opened. Put it back, and run again.")
        try:
            offsets, unused = self.offsets[frames], np.empty(16, np.float32)
            offsets[1:][np.diff(frames) == 1] = -1
            done = decode_frames(library.xdr_seek, library.read_xtc, handle, offsets, decoded, unused)
        finally:
            library.xdrfile_close(handle)
        if done < len(frames):
            raise self.damaged(frames[done])

    def _decode_locked(self, frames: Array, decoded: Array) -> None:
        with require("mdtraj.formats.xtc", "dynamics").XTCTrajectoryFile(self.path) as file:
            file.offsets = self.offsets
            for positions, frame in zip(decoded, frames, strict=True):
                try:
                    file.seek(frame)
                    positions[:] = file.read(1)[0][0]
                except (RuntimeError, OSError, IndexError, ValueError) as error:
                    raise self.damaged(frame) from error


def _usual_precision(precisions: Array) -> Array:
    """A damaged one rescales its frame. Joined files may differ in it, but seldom by one frame of an odd value."""
    repeats = np.append(precisions[1:] == precisions[:-1], len(precisions) == 1)
    usual = repeats | np.roll(repeats, 1) | np.isin(precisions, 10.0 ** np.arange(10))
    return usual & (precisions >= 1) & (precisions <= 1e9)


@cache
def _xdrfile() -> Any:
    """The xdrfile library inside MDTraj, or None where its routines are not exported, as on Windows."""
    try:
        library = ctypes.CDLL(require("mdtraj.formats.xtc", "dynamics").__file__)
    except OSError:
        return None
    if not all(hasattr(library, name) for name in ("xdrfile_open", "xdrfile_close", "xdr_seek", "read_xtc")):
        return None
    pointer = ctypes.c_size_t  # Addresses pass through Numba as plain numbers.
    library.xdrfile_open.restype = pointer
    library.xdrfile_close.argtypes = [pointer]
    library.xdr_seek.argtypes = [pointer, ctypes.c_int64, ctypes.c_int]
    library.read_xtc.argtypes = [pointer, ctypes.c_int, *[pointer] * 5]
    return library


class TrrRun(Run):
    """Positions are plain numbers, so only the wanted atoms are touched. Frames without positions do not count."""

    is_binary = True

    def __init__(self, path: str) -> None:
        self.name, self.path, self.n_atoms, self.width = path, os.path.abspath(path), 0, 0
        offsets, heads = _index(self, self._frame_bytes)
        words = np.frombuffer(heads, ">i4").reshape(-1, HEAD_BYTES // 4)
        placed = words[:, 13] > 0
        if len(words) and not placed.any():
            raise InputError(f"{path} holds no positions, only velocities or forces. Give the run's XTC file.")
        words, self.stored = words[placed], np.dtype(f">f{self.width or 4}")
        self.box_offsets = offsets[placed] + 76 + 2 * self.width
        self.boxed = words[:, 8] > 0
        self.offsets = self.box_offsets + words[:, 8:11].sum(axis=1)
        self.times = words[:, 19:21].copy().view(self.stored)[:, 0].astype(float)
        self.n_frames, self.dtype = len(words), self.stored.newbyteorder("=")

    def _frame_bytes(self, head: bytes) -> int:
        magic, *sizes, atoms = TRR_SIZES.unpack_from(head)
        self.n_atoms = self.n_atoms or atoms
        if magic != TRR_MAGIC or atoms != self.n_atoms or atoms < 1:
            return 0
        counts = (0, 0, 9, 9, 9, 0, 0, 3 * atoms, 3 * atoms, 3 * atoms)
        self.width = self.width or sizes[2] // 9 or max(sizes[7:]) // (3 * atoms)
        if self.width not in (4, 8):
            self.width = 0
            return 0
        sound = all(size in (0, count * self.width) for size, count in zip(sizes, counts, strict=True))
        return 76 + 2 * self.width + sum(sizes) if sound else 0

    def read(self, frames: Array, atoms: Array) -> tuple[Array, Array]:
        first, count = int(atoms[0]), int(atoms[-1] - atoms[0]) + 1
        stored, boxes = np.empty((len(frames), count, 3), self.stored), np.zeros((len(frames), 3, 3), self.stored)
        with open(self.path, "rb") as file:
            for row, frame in enumerate(frames.tolist()):
                if self.boxed[frame]:
                    file.seek(self.box_offsets[frame])
                    file.readinto(boxes[row])
                file.seek(self.offsets[frame] + 3 * first * self.width)
                if file.readinto(stored[row]) < stored[row].nbytes:
                    raise self.damaged(frame)
        positions = stored if count == len(atoms) else pick_atoms(stored, atoms - first)
        return positions * ANGSTROM_PER_NM, boxes.astype(float) * ANGSTROM_PER_NM
