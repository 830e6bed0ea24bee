"""The covariance of atoms' displacements, which the cross-correlation map scales."""

import numpy as np

from eigenaxis.dynamics.molecules.atoms import Atoms
from eigenaxis.dynamics.readers.run import pick_atoms
from eigenaxis.matrices.affine import ROWS
from eigenaxis.matrices.block import Block
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.runtime.arrays import Array, spans_of

MOST_MAPPED_ATOMS = 1000
MOST_MAPPED_RESIDUES = 2000


def mapped_atoms(atoms: Atoms) -> Array:
    if len(atoms) <= MOST_MAPPED_ATOMS:
        return np.arange(len(atoms))
    shown = atoms.one_a_residue()
    return shown[:: -(-len(shown) // MOST_MAPPED_RESIDUES)]


def atom_covariance(rows: Matrix, average: Array, atoms: Array) -> Array:
    """Σ Δrᵢ·Δrⱼ over the frames. With x, y and z as further rows, it is a third of the work of the whole covariance."""
    count = len(atoms)

    def summed(block: Block, _: slice) -> Array:
        total = np.zeros((count, count))
        for span in spans_of(block.length, max(1, min(512, block.tile_bytes // (24 * count)))):
            frames = block.values(span)
            steps = np.empty((len(frames), 3, count), frames.dtype)
            np.subtract(pick_atoms(frames.reshape(len(frames), -1, 3), atoms), average[atoms], steps.swapaxes(1, 2))
            lines = steps.reshape(-1, count)
            total += lines.T @ lines
        return total

    return rows.reduce(ROWS, summed, "Cross-correlation", 8 * count**2)
