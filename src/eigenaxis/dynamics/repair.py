"""Making frames whole across the periodic box."""

from dataclasses import dataclass

import numpy as np

from eigenaxis.dynamics.boxes import inverses_and_heights
from eigenaxis.runtime.arrays import Array

# No step along bonds is ever this long, in Å, unless a box has cut it.
BROKEN_BOND = 25.0


class BrokenBondError(Exception):
    """Its arguments are the frame's row, and the indices of two bonded atoms that stay far apart."""


@dataclass(frozen=True)
class Links:
    """A tree of short steps through the atoms that are read.

    atoms:  ascending indices in the topology: the selected atoms, and the few that are needed between them.
    edges:  rows of child and parent, as positions in `atoms`. Parents come before their children.
    bonded: marks the edges that run along bonds.
    """

    atoms: Array
    edges: Array
    bonded: Array

    def __post_init__(self) -> None:
        # The kernel does not check its indices, and these may come from a file.
        shaped = self.edges.shape == (len(self.bonded), 2) and self.edges.dtype.kind == self.atoms.dtype.kind == "i"
        if not (shaped and ((self.edges >= 0) & (self.edges < len(self.atoms))).all()):
            raise ValueError("the links do not fit their atoms")

    @classmethod
    def chain(cls, atoms: Array) -> "Links":
        """From each atom to the next."""
        children = np.arange(1, len(atoms))
        return cls(atoms, np.stack([children, children - 1], axis=1), np.zeros(len(children), bool))

    @classmethod
    def none(cls, atoms: Array) -> "Links":
        return cls(atoms, np.empty((0, 2), np.int64), np.empty(0, bool))

    def make_whole(self, frames: Array, boxes: Array | None, n_atoms: int) -> Array:
        """Repair `frames` of a system of `n_atoms` in place, and mark those that were split."""
        split = np.zeros(len(frames), bool)
        if not len(self.edges) or (boxes is None and not self.bonded.any()):
            return split
        from eigenaxis.dynamics import kernels

        boxes = np.zeros((len(frames), 3, 3)) if boxes is None else np.array(boxes, np.float64, order="C")
        inverses, heights = inverses_and_heights(boxes, n_atoms)
        edges = self.edges.astype(np.uint32, order="C")
        frame, edge = kernels.make_whole(frames, boxes, inverses, heights, edges, self.bonded, BROKEN_BOND, split)
        if frame >= 0:
            raise BrokenBondError(frame, *self.atoms[self.edges[edge]])
        return split
