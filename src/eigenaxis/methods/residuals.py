"""What the components leave of each row."""

from dataclasses import replace

import numpy as np

from eigenaxis.matrices.affine import ROWS
from eigenaxis.matrices.cluster.anywhere import totals
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.model.decomposition import Decomposition
from eigenaxis.runtime.arrays import Array


def residual_norms(model: Decomposition, matrix: Matrix, scores: Array) -> Array:
    """‖a − V·t‖ for each analysed row a with its scores t, over the cells that are present."""
    affine = replace(model.map_for(matrix), rows=None)
    by_row = scores if model.gain == 1 else scores * np.float64(model.gain)
    factors = by_row.astype(affine.precision, copy=False), np.asfortranarray(model.axes, affine.precision)
    return np.sqrt(totals(matrix, ROWS, affine, _squares_left, "Residuals", factors)) / model.gain


def _squares_left(tile: Array, scores: Array, axes: Array) -> Array:
    tile -= scores @ axes.T if tile.flags.c_contiguous else (axes @ scores.T).T
    squares = np.einsum("ij,ij->i", tile, tile).astype(np.float64)
    if (gaps := np.isnan(squares)).any():
        squares[gaps] = np.nansum(np.square(tile[gaps]), axis=1)
    return squares
