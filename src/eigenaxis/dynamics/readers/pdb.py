"""The frames of a PDB file.

MDAnalysis's reader drops a box that stands once above all models, and cannot tell apart frames that only END divides.
"""

import mmap
import os
import re
from itertools import pairwise

import numpy as np

from eigenaxis.dynamics.periodic.boxes import from_dimensions
from eigenaxis.dynamics.readers.run import Run
from eigenaxis.runtime.arrays import Array

BOUNDARY = re.compile(rb"\n(?:END|MODEL)")
CELL = re.compile(rb"CRYST1(.{9})(.{9})(.{9})(.{7})(.{7})(.{7})")
POSITION = re.compile(rb"^(?:ATOM..|HETATM).{24}(.{24})", re.MULTILINE)


class PdbRun(Run):
    seconds_per_atom = 5e-7

    def __init__(self, path: str) -> None:
        self.name, self.path, self.spans = path, os.path.abspath(path), list[tuple[int, int]]()
        cells, cell = [], [0.0] * 6
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
            edges = [0, *(match.start() for match in BOUNDARY.finditer(text)), len(text)]
            for span in pairwise(edges):
                first = POSITION.search(text, *span)
                if stated := CELL.search(text, span[0], first.start() if first else span[1]):
                    cell = [float(number.strip() or 0) for number in stated.groups()]
                if first:
                    self.spans.append(span)
                    cells.append(cell)
            counts = [len(POSITION.findall(text, *span)) for span in self.spans[:1] + self.spans[-1:]] or [0]
        self.n_atoms, self.cut_off = counts[0], counts[-1] < counts[0]
        self.n_frames, self.boxes = len(self.spans) - self.cut_off, from_dimensions(np.reshape(cells, (-1, 6)))

    def read(self, frames: Array, atoms: Array) -> tuple[Array, Array]:
        positions = np.empty((len(frames), len(atoms), 3), np.float32)
        with open(self.path, "rb") as file:
            for row, frame in enumerate(frames.tolist()):
                start, stop = self.spans[frame]
                file.seek(start)
                fields = b"".join(POSITION.findall(file.read(stop - start)))
                try:
                    positions[row] = np.frombuffer(fields, "S8").reshape(self.n_atoms, 3)[atoms]
                except ValueError as error:
                    raise self.damaged(frame) from error
        return positions, self.boxes[frames]
