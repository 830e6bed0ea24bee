"""Tables: files and data frames with one row an observation."""

from eigenaxis.table.analysis import TableFit, pca

__all__ = ["TableFit", "pca"]
