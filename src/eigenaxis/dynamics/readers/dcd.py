"""DCD. MDAnalysis reads the header; the frames are records of one size, which NumPy maps."""

import os

import numpy as np

from eigenaxis.dynamics.periodic.boxes import box_vectors
from eigenaxis.dynamics.readers.run import RecordRun
from eigenaxis.runtime.arrays import Array, as_slice
from eigenaxis.runtime.extras import require

PS_PER_AKMA = 0.04888821


class DcdRun(RecordRun):
    def __init__(self, path: str) -> None:
        self.name, self.path = path, os.path.abspath(path)
        with open(path, "rb") as raw:
            order = "<" if raw.read(1) != b"\0" else ">"
        with require("MDAnalysis.lib.formats.libdcd", "dynamics").DCDFile(path) as file:
            header, self.offset, self.n_atoms = file.header, file._header_size, file.header["natoms"]
            first, later, axes = file._firstframesize, file._framesize, file.ndims
        self.has_fixed_atoms = first != later
        following, extra = divmod(os.path.getsize(path) - self.offset - first, later)
        self.n_frames, self.cut_off = max(following + 1, 0), extra != 0
        plane = [("opening", f"{order}i4"), ("values", f"{order}f4", (self.n_atoms,)), ("closing", f"{order}i4")]
        cell = [("opening", f"{order}i4"), ("cell", f"{order}f8", (6,)), ("closing", f"{order}i4")]
        self.record = np.dtype([*(cell if header["is_periodic"] else []), ("planes", plane, (axes,))])
        # The step is stored in single precision and in another unit, so its last digits are noise.
        step = float(f"{header['delta'] * PS_PER_AKMA:.6g}")
        self.times = np.round((header["istart"] + header["nsavc"] * np.arange(self.n_frames)) * step, 9)

    def read(self, frames: Array, atoms: Array) -> tuple[Array, Array | None]:
        records = self.records(frames)
        planes, wanted = records["planes"], as_slice(atoms)
        if not (sound := planes["opening"][:, 0] == 4 * self.n_atoms).all():
            raise self.damaged(frames[sound.argmin()])
        positions = np.empty((len(frames), len(atoms), 3), np.float32)
        for axis in range(3):
            positions[:, :, axis] = planes["values"][:, axis, wanted]
        return positions, _boxes(records["cell"].astype(float)) if "cell" in (self.record.names or ()) else None


def _boxes(cells: Array) -> Array:
    """A cell is a, γ, b, β, α, c, with the angles as cosines or in degrees, or CHARMM's symmetric matrix of vectors."""
    lengths, angles = cells[:, [0, 2, 5]], cells[:, [4, 3, 1]]
    in_degrees: Array = np.all(np.abs(angles - 90) <= 60, axis=1)
    as_matrix = ~in_degrees & (np.abs(angles) > 1).any(axis=1)
    boxes = box_vectors(lengths, np.where(in_degrees[:, None], np.cos(np.radians(np.clip(angles, 0, 180))), angles))
    boxes[as_matrix] = cells[as_matrix][:, [[0, 1, 3], [1, 2, 4], [3, 4, 5]]]
    return boxes
