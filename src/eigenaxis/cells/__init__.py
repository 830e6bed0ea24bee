"""Single cells: from raw counts to components that scanpy can take up."""

from eigenaxis.cells.analysis import pca
from eigenaxis.cells.projection import CellsProjection
from eigenaxis.cells.result import CellsFit

__all__ = ["CellsFit", "CellsProjection", "pca"]
