"""One round's reading of a matrix with gaps: fill each tile, and multiply it while it is in cache."""

import operator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from eigenaxis.matrices.affine import COLUMNS, ROWS, Affine
from eigenaxis.matrices.block import Block
from eigenaxis.matrices.filled import LowRank, fill_from
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.matrices.tasks import SlabTask
from eigenaxis.matrices.tiles import thin_product
from eigenaxis.runtime.arrays import Array, spans_of


@dataclass(frozen=True)
class Products:
    """For M, the filled matrix with its long side down: M·Q, Mᵀ·M·Q, and the sums and squares of the data's columns."""

    image: Array
    normal: Array
    sums: Array
    squares: Array


class GapReader:
    """Row weights enter the products, so that rows of weight zero are filled too."""

    def __init__(self, matrix: Matrix, weights: Array | None) -> None:
        self.matrix, self.weights = matrix, weights
        self.long = ROWS if matrix.shape[0] >= matrix.shape[1] else COLUMNS
        self.short = 1 - self.long

    def weighted(self, axis: int, thin: Array, span: slice = slice(None)) -> Array:
        """`thin` times the row weights, if `axis` is that of the rows."""
        return thin if axis != ROWS or self.weights is None else thin * self.weights[span, None].astype(thin.dtype)

    def orthonormal(self, basis: Array) -> Array:
        """Orthonormal under the weights of the short side."""
        if self.short != ROWS or self.weights is None:
            return np.linalg.qr(basis)[0]
        roots = np.sqrt(self.weights)[:, None]
        return np.linalg.qr(basis * roots)[0] / np.where(roots > 0, roots, np.inf)

    def distance(self, first: LowRank, second: LowRank) -> float:
        """The weighted ‖L₁R₁ᵀ − L₂R₂ᵀ‖², by QR of the short factors, so that nothing is squared before it cancels."""
        short, rank = np.hstack([first.factors[self.short], second.factors[self.short]]), first.factors[0].shape[1]
        if self.short == ROWS and self.weights is not None:
            short *= np.sqrt(self.weights)[:, None]
        mix, total = np.asarray(np.linalg.qr(short, mode="r")).T, 0.0
        for span in spans_of(self.matrix.shape[self.long], 2048):
            difference = first.factors[self.long][span] @ mix[:rank] - second.factors[self.long][span] @ mix[rank:]
            total += float(np.vdot(difference, self.weighted(self.long, difference, span)))
        return total

    def products(self, affine: Affine, fill: LowRank, basis: Array) -> Products:
        """In one pass if the matrix is cut along its long side, else in two."""
        thin = self.weighted(self.short, basis).astype(affine.precision)
        if self.matrix.axis == self.long:
            return Products(*self._sweep(affine, fill, right=thin))
        _, image, sums, squares = self._sweep(affine, fill, left=thin)
        image = image.astype(affine.precision)
        normal = self._sweep(affine, fill, right=self.weighted(self.long, image), left=thin[:, :0])[0]
        return Products(image, normal.astype(np.float64), sums, squares)

    def _sweep(
        self, affine: Affine, fill: LowRank, right: Array | None = None, left: Array | None = None
    ) -> list[Array]:
        """For the filled slabs B: B·right, Bᵀ·left, and the columns' sums and squares.

        Without `left`, the weighted B·right takes its place.
        """
        matrix, axis = self.matrix, self.matrix.axis
        along, across = fill.cut(axis, slice(None))
        right = np.empty((len(across), 0), affine.precision) if right is None else right
        # The row weights ride in the map, which is cut to each slab.
        affine = replace(affine, rows=self.weights)
        task = SlabTask(partial(_read, across, right), axis, affine, (along,) if left is None else (along, left))
        images, total, moments = matrix.reduce(axis, task, "Filling gaps", combine=_merged)
        return [np.concatenate(images), total, *(moments if axis == ROWS else np.hstack(moments))]


def _read(
    across: Array, right: Array, block: Block, affine: Affine, along: Array, left: Array | None = None
) -> list[Any]:
    by_rows, weighted = block.axis == ROWS, affine.rows is not None
    weights = np.ones(block.length if by_rows else block.width) if affine.rows is None else affine.rows
    weights = weights.astype(affine.precision)
    image, total, moments = np.empty((block.length, right.shape[1]), affine.precision), np.zeros(()), []
    for lines, tile in block.tiles(replace(affine, rows=None), 128):
        fill_from(tile, along[lines], across)
        back = thin_product(tile, right, image[lines]) if right.size else image[lines]
        if left is not None:
            back = left[lines]
        elif weighted and by_rows:
            back = back * weights[lines, None]
        total = total + thin_product(tile.T, back).astype(np.float64)
        values, weight = (tile, weights[lines]) if by_rows else (tile.T, weights)
        moments.append(np.array([weight @ values, weight @ np.square(values, out=values)], np.float64))
    return [[image], total, np.sum(moments, axis=0) if by_rows else moments]


def _merged(first: list[Any], second: list[Any]) -> list[Any]:
    """Arrays add up, and lists of pieces join."""
    return list(map(operator.add, first, second))
