"""Tables: files and data frames with one row an observation."""

from eigenaxis.table.analysis import pca
from eigenaxis.table.fit import TableFit

__all__ = ["TableFit", "pca"]
