"""One round's reading of a matrix with gaps: fill each tile, and multiply it while it is in cache."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from eigenaxis.matrices.affine import COLUMNS, ROWS, Affine
from eigenaxis.matrices.block import Block
from eigenaxis.matrices.filled import LowRank, fill_from
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.runtime.arrays import Array, spans_of


@dataclass(frozen=True)
class Products:
    """For M, the filled matrix with its long side down: M·Q, Mᵀ·M·Q, and the sums and squares of the data's columns."""

    image: Array
    normal: Array
    sums: Array
    squares: Array


class GapReader:
    """Reads a matrix on this machine. Row weights enter the products, so that rows of weight zero are filled too."""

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
            image = np.empty((self.matrix.shape[self.long], basis.shape[1]), affine.precision)

            def fused(tile: Array, place: slice) -> Array:
                return tile.T @ self.weighted(self.long, np.matmul(tile, thin, out=image[place]), place)

            return Products(image, *self._sweep(affine, fill, fused))
        image, sums, squares = self._sweep(affine, fill, lambda tile, place: tile.T @ thin[place])
        image = image.astype(affine.precision)
        normal, right = np.empty(basis.shape), self.weighted(self.long, image)

        def back(tile: Array, place: slice) -> float:
            normal[place] = tile @ right
            return 0.0

        self._sweep(affine, fill, back)
        return Products(image, normal, sums, squares)

    def _sweep(self, affine: Affine, fill: LowRank, work: Callable[[Array, slice], Any]) -> list[Array]:
        """The sum of work(tile, its lines) over the filled tiles, then the columns' sums and squares."""
        matrix, axis = self.matrix, self.matrix.axis

        def task(block: Block, span: slice) -> list[Array]:
            along, across = fill.cut(axis, span)
            total, (sums, squares) = np.zeros(()), np.zeros((2, matrix.shape[1]))
            for lines, tile in block.tiles(affine.cut(axis, span), 128):
                fill_from(tile, along[lines], across)
                place = slice(span.start + lines.start, span.start + lines.stop)
                total = total + work(tile, place)
                values, rows, columns = (tile, place, slice(None)) if axis == ROWS else (tile.T, slice(None), place)
                weights = (np.ones(len(values)) if self.weights is None else self.weights[rows]).astype(tile.dtype)
                sums[columns] += weights @ values
                squares[columns] += weights @ np.square(values, out=values)
            return [total, sums, squares]

        return matrix.reduce(axis, task, "Filling gaps", combine=lambda *parts: list(map(np.add, *parts)))
