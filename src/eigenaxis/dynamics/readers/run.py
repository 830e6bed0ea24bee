"""A run: frames that can be read in any order, from several threads."""

import threading
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import FLOAT32, Array, DType, as_slice, float_type
from eigenaxis.runtime.files import refusing_damage

ANGSTROM_PER_NM = 10.0

_library_lock = threading.RLock()


class Run(ABC):
    name: str
    path: str
    """Absolute, for workers in other folders. Runs that are not files have none."""
    n_atoms: int
    n_frames: int
    dtype: DType = FLOAT32
    times: Array | None = None
    """In ps, one a frame."""
    cut_off: bool = False
    """Whether part of a further frame follows the last whole one."""
    is_binary: bool = False
    """Whether it is a simulation's own output, in which a changed byte is just another number."""
    seconds_per_atom: float = 3e-9
    """The rough cost of reading, for the rule that picks a solver."""

    @abstractmethod
    def read(self, frames: Array, atoms: Array) -> tuple[Array, Array | None]:
        """A new C-contiguous array (frames, atoms, 3) in Å, and box vectors as rows, (frames, 3, 3), if there are any.

        Both arguments ascend.
        """

    def bytes_to_read(self, atoms: Array) -> int:
        """The memory that one frame takes while those atoms are read."""
        return 3 * self.n_atoms * self.dtype.itemsize

    def damaged(self, frame: int) -> InputError:
        return InputError(
            f"{self.name} is damaged at frame {frame}. "
            f"Copy the file again, or use the frames before with --stop {frame}."
        )


class RecordRun(Run):
    """A file whose frames are records of one size, from `offset` on."""

    is_binary = True
    offset: int
    record: DType

    def bytes_to_read(self, atoms: Array) -> int:
        # Mapped pages are shared with the system's cache, and those of other atoms are hardly touched.
        return 3 * self.dtype.itemsize * max(len(atoms), self.n_atoms // 16)

    def records(self, frames: Array) -> Array:
        """Mapped afresh on each call, so that pages that were read do not stay in this process."""
        first, count = int(frames[0]), int(frames[-1] - frames[0]) + 1
        mapped = np.memmap(self.path, self.record, "r", self.offset + first * self.record.itemsize, (count,))
        return np.asarray(mapped)[as_slice(frames - first)]


class ArrayRun(Run):
    """Coordinates in an array of any kind that can be indexed by frame, such as a memory map."""

    def __init__(self, positions: Any, boxes: Array | None = None, name: str = "The coordinate array") -> None:
        shape = positions.shape
        if len(shape) != 3 or shape[2] != 3 or not shape[1] or positions.dtype.kind not in "fiu":
            raise InputError(
                f"{name} has shape {shape} and type {positions.dtype}. Give numbers in Å, of shape (frames, atoms, 3)."
            )
        self.positions, self.boxes, self.name, self.dtype = positions, boxes, name, float_type(positions.dtype)
        self.n_frames, self.n_atoms = shape[:2]

    def read(self, frames: Array, atoms: Array) -> tuple[Array, Array | None]:
        stored = self.positions[as_slice(frames)]
        chosen = np.ma.filled(stored.astype(self.dtype), np.nan) if np.ma.is_masked(stored) else np.asarray(stored)
        boxes = None if self.boxes is None else self.boxes[frames]
        return pick_atoms(chosen, atoms).astype(self.dtype, copy=False), boxes


class JoinedRun(Run):
    """Several files as one run."""

    def __init__(self, parts: Sequence[Run]) -> None:
        self.parts, self.name = parts, f"{parts[0].name} to {parts[-1].name}"
        self.starts = np.cumsum([0, *(part.n_frames for part in parts)])
        self.n_atoms, self.n_frames = parts[0].n_atoms, int(self.starts[-1])
        self.seconds_per_atom = parts[0].seconds_per_atom
        self.is_binary = all(part.is_binary for part in parts)

    def read(self, frames: Array, atoms: Array) -> tuple[Array, Array | None]:
        owners = np.searchsorted(self.starts, frames, "right") - 1
        pieces = [self.parts[i].read(frames[owners == i] - self.starts[i], atoms) for i in np.unique(owners)]
        boxes = [np.zeros((len(positions), 3, 3)) if box is None else box for positions, box in pieces]
        return np.concatenate([positions for positions, _ in pieces]), np.concatenate(boxes)


def pick_atoms(positions: Array, atoms: Array) -> Array:
    """A C-contiguous copy of positions[:, atoms]."""
    if atoms[-1] - atoms[0] + 1 == len(atoms):
        return positions[:, atoms[0] : atoms[-1] + 1].copy(order="C")
    if positions.flags.c_contiguous and positions.flags.aligned:
        return positions.take(atoms, axis=1)  # Three times as fast as indexing, but it copies any other source whole.
    return np.ascontiguousarray(positions[:, atoms])


@contextmanager
def quietly() -> Iterator[None]:
    """Use MDAnalysis without its warnings, one thread at a time: their filters and a reader's frame are shared."""
    with _library_lock, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


@contextmanager
def reading(place: str, remedy: str) -> Iterator[None]:
    with refusing_damage(place, remedy), quietly():
        yield
