"""Essential dynamics and quasi-harmonic analysis of trajectories. Lengths are in Å, masses in u and times in ps."""

from eigenaxis.dynamics.analysis import pca
from eigenaxis.dynamics.results.cartesian import DynamicsFit
from eigenaxis.dynamics.results.dihedral import DihedralFit
from eigenaxis.dynamics.results.projection import TrajectoryProjection

__all__ = ["DihedralFit", "DynamicsFit", "TrajectoryProjection", "pca"]
