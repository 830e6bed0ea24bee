"""The result of dihedral PCA."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from eigenaxis.dynamics.molecules.atoms import Atoms
from eigenaxis.dynamics.results.fit import TrajectoryFit
from eigenaxis.dynamics.rows.features import Torsions
from eigenaxis.runtime.arrays import Array


@dataclass(kw_only=True, eq=False, repr=False)
class DihedralFit(TrajectoryFit):
    """Modes of the cosines and sines of φ and ψ. They need no superposition, and have no unit."""

    kind: ClassVar[str] = "dynamics.dihedral"
    column_noun: ClassVar[str] = "feature"
    report_title: ClassVar[str] = "Dihedral PCA"

    features: Torsions

    @property
    def angle_names(self) -> list[str]:
        """Such as ARG2:phi."""
        return [str(label).removesuffix(":cos") for label in self.column_labels[::2]]

    @property
    def mean_angles(self) -> Array:
        """The circular mean of each angle, in degrees."""
        return np.degrees(np.arctan2(self.mean[1::2], self.mean[::2]))

    @property
    def angle_shares(self) -> Array:
        """Each angle's share of each mode, shape (angles, k)."""
        return (self.model.axes.astype(np.float64) ** 2).reshape(len(self.angle_names), 2, -1).sum(axis=1)

    def residue_motion(self) -> tuple[Atoms, Array, Array]:
        """The α-carbons; the root of the summed mean squares of their residue's features; and the same by mode."""
        atoms, quadruples = self.selection.atoms, self.features.quadruples
        carbons = np.where(atoms.names[quadruples[:, 1]] == "CA", quadruples[:, 1], quadruples[:, 2])
        owners, starts = np.unique(carbons, return_index=True)
        total = (self.model.column_norms**2).reshape(-1, 2).sum(axis=1)
        by_mode = self.angle_shares * self.singular_values**2
        total, by_mode = (np.sqrt(np.add.reduceat(part, starts) / self.model.n_rows) for part in (total, by_mode))
        return atoms[owners], total, by_mode

    def report_methods(self) -> list[str]:
        return [f"The columns are the cosines and sines of {len(self.angle_names):,} backbone torsions, φ and ψ."]
