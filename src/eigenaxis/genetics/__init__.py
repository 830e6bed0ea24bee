"""Population genetics: ancestry components from genotype files, with quality control, projection and association."""

from eigenaxis.genetics.analysis import pca
from eigenaxis.genetics.projection import GeneticsProjection
from eigenaxis.genetics.result import GeneticsFit

__all__ = ["GeneticsFit", "GeneticsProjection", "pca"]
