"""What the components leave of each row."""

from dataclasses import replace

import numpy as np

from eigenaxis.matrices.affine import ROWS, Affine
from eigenaxis.matrices.block import Block
from eigenaxis.matrices.cluster.anywhere import for_numpy
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.matrices.tasks import SlabTask
from eigenaxis.model.decomposition import Decomposition
from eigenaxis.runtime.arrays import Array


def residual_norms(model: Decomposition, matrix: Matrix, scores: Array) -> Array:
    """‖a − V·t‖ for each analysed row a with its scores t, over the cells that are present."""
    affine, axis = model.map_for(matrix), matrix.axis
    by_row = scores if model.gain == 1 else scores * np.float64(model.gain)
    along, across = (by_row, model.axes) if axis == ROWS else (model.axes, by_row)
    across = np.ascontiguousarray(across.T, affine.precision)

    def squares(block: Block, cut: Affine, own: Array) -> Array:
        parts = []
        for lines, tile in block.tiles(cut, 64):
            factors = own[lines].astype(tile.dtype, copy=False)
            tile -= factors @ across if tile.flags.c_contiguous else (across.T @ factors.T).T
            rows = tile if axis == ROWS else tile.T
            part = np.einsum("ij,ij->i", rows, rows).astype(np.float64)
            if (gaps := np.isnan(part)).any():
                part[gaps] = np.nansum(np.square(rows[gaps]), axis=1)
            parts.append(part)
        return np.concatenate(parts) if axis == ROWS else np.sum(parts, axis=0)

    local, task = for_numpy(matrix), SlabTask(squares, axis, replace(affine, rows=None), (along,))
    with np.errstate(all="ignore"):
        if axis == ROWS:
            return np.sqrt(np.concatenate(list(local.map(axis, task, "Residuals")))) / model.gain
        return np.sqrt(local.reduce(axis, task, "Residuals")) / model.gain
