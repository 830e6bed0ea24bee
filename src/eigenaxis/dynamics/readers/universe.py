"""Any of MDAnalysis's readers, one frame at a time: text formats, and Universes with transformations."""

from typing import Any

import numpy as np

from eigenaxis.dynamics.periodic.boxes import from_dimensions
from eigenaxis.dynamics.readers.run import Run, quietly, reading
from eigenaxis.runtime.arrays import Array


class ReaderRun(Run):
    seconds_per_atom = 2e-6

    def __init__(self, reader: Any, name: str, *, borrowed: bool = False) -> None:
        """A `borrowed` reader is the user's, and is left on the frame where it was."""
        self.reader, self.name, self.borrowed = reader, name, borrowed
        self.n_atoms, self.n_frames = reader.n_atoms, reader.n_frames

    def read(self, frames: Array, atoms: Array) -> tuple[Array, Array]:
        positions, dimensions = np.empty((len(frames), len(atoms), 3), np.float32), np.zeros((len(frames), 6))
        with quietly():
            current = self.reader.ts.frame
            try:
                for row, frame in enumerate(frames.tolist()):
                    remedy = f"If the file is cut off there, use the frames before with --stop {frame}."
                    with reading(f"{self.name}, frame {frame},", remedy):
                        step = self.reader[frame]
                        positions[row] = step.positions[atoms]
                        if step.dimensions is not None:
                            dimensions[row] = step.dimensions
            finally:
                if self.borrowed:
                    self.reader[current]
        return positions, from_dimensions(dimensions)
