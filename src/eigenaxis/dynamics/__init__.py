"""Essential dynamics and quasi-harmonic analysis of trajectories. Lengths are in Å, masses in u and times in ps."""

from eigenaxis.dynamics.analysis import pca
from eigenaxis.dynamics.cartesian import DynamicsFit
from eigenaxis.dynamics.dihedral import DihedralFit

__all__ = ["DihedralFit", "DynamicsFit", "pca"]
