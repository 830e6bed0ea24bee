"""Tables: files and data frames with one row an observation."""

from eigenaxis.table.analysis import pca
from eigenaxis.table.fit import TableFit
from eigenaxis.table.ica import IcaFit
from eigenaxis.table.kernel import KernelFit
from eigenaxis.table.result import TableProjection

__all__ = ["IcaFit", "KernelFit", "TableFit", "TableProjection", "pca"]
