"""Making frames whole across the periodic box."""

from dataclasses import dataclass

import numpy as np

from eigenaxis.dynamics.periodic.boxes import inverses_and_heights
from eigenaxis.runtime.arrays import Array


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
        """Repair `frames` of a system of `n_atoms` in place.

        Returns a row for each: 1 if it was split, and the length of its longest step along bonds.
        """
        found = np.zeros((len(frames), 2), np.float32)
        if len(self.edges) and (boxes is not None or self.bonded.any()):
            from eigenaxis.dynamics.periodic import kernels

            boxes = np.zeros((len(frames), 3, 3)) if boxes is None else np.array(boxes, np.float64, order="C")
            edges = self.edges.astype(np.uint32, order="C")
            kernels.make_whole(frames, boxes, *inverses_and_heights(boxes, n_atoms), edges, self.bonded, found)
        return found

    def longest_bond(self, frame: Array) -> str:
        """Which step along bonds is the longest in a whole frame, in words."""
        lengths = np.linalg.norm(frame[self.edges[:, 0]] - frame[self.edges[:, 1]], axis=1) * self.bonded
        first, second = np.sort(self.atoms[self.edges[lengths.argmax()]]) + 1
        return f"atoms {first} and {second} belong to one molecule but lie {lengths.max():.3g} Å apart"
