"""Centring, scaling and weights, as a view on a matrix. Solvers see nothing else."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.affine import COLUMNS, ROWS, Affine
from eigenaxis.matrices.block import stack_triangles
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.matrices.moments import SAFE_SQUARES, Moments, offset_columns, side_by_side
from eigenaxis.matrices.places import HOST, place_of
from eigenaxis.matrices.tasks import SlabTask
from eigenaxis.runtime.arrays import FLOAT64, Array, DType, add_outer


@dataclass(frozen=True, slots=True)
class Preparation:
    """What is done to the stored values. Positive row weights have mean 1; column weights multiply the columns."""

    center: bool = True
    scale: bool = False
    row_weights: Array | None = None
    column_weights: Array | None = None


class View:
    """The analysed matrix A, never formed. Making one takes a pass for the moments.

    A is multiplied by `gain`, a power of two that is 1 unless magnitudes are extreme.

    count:        rows of positive weight.
    norms:        the norm of each column of A.
    stored_norms: the same before centring, which is what the input's rounding is relative to.
    deviations:   what each column was divided by, in the input's units.
    live:         marks the columns that are not all zero in A.
    rank:         a bound on the rank of A.
    """

    def __init__(self, matrix: Matrix, preparation: Preparation, precision: DType, gram: bool = False) -> None:
        """With `gram`, the pass for the moments also sums AᵀA."""
        self.matrix, self.preparation, self.passes = matrix, preparation, 0
        weights = preparation.row_weights
        self.count = matrix.shape[0] if weights is None else int(np.count_nonzero(weights))
        raw = Affine(precision, rows=None if weights is None else np.sqrt(weights))
        moments = self._measure(raw, gram)
        mean = moments.shift + moments.rest
        stored = moments.squares + moments.weight * mean**2
        if _out_of_range(moments.squares, stored, precision):
            raw = replace(raw, unit=self._units())
            moments = self._measure(raw, gram)
            mean = moments.shift + moments.rest
            stored = moments.squares + moments.weight * mean**2
        norms = np.sqrt(moments.squares if preparation.center else stored)
        self.live = norms > 0
        scale = self._scale(norms, raw.unit)
        self.norms = norms if scale is None else norms * scale
        self.stored_norms = np.sqrt(stored) if scale is None else np.sqrt(stored) * scale
        self.total = float(self.norms @ self.norms)
        if not preparation.center:
            self.affine = replace(raw, scale=scale)
        else:
            exact = Affine(FLOAT64, raw.unit, moments.shift, moments.rest, scale, raw.rows, offset_columns(moments))
            self.affine = exact.rounded(precision, norms / math.sqrt(moments.weight))
        self.mean = np.zeros(len(mean)) if not preparation.center else mean if raw.unit is None else mean / raw.unit
        self.live_count = int(np.count_nonzero(self.live))
        self.rank = min(self.count - preparation.center, self.live_count)
        self.grams: dict[int, Array] = {}
        if (product := moments.gram) is not None:
            if not preparation.center:
                add_outer(product, moments.weight * mean, mean)
            if scale is not None:
                product *= scale
                product *= scale[:, None]
            self.grams[ROWS] = product

    def _measure(self, raw: Affine, gram: bool) -> Moments:
        self.passes += 1
        matrix = self.matrix
        if gram:
            return matrix.covariance(raw)
        task = SlabTask(lambda block, cut: block.moments(cut), matrix.axis, replace(raw, precision=FLOAT64))
        if matrix.axis == COLUMNS:
            return side_by_side(list(matrix.map(COLUMNS, task, "Means")))
        return matrix.reduce(ROWS, task, "Means", 0, Moments.merge)

    def _units(self) -> Array:
        """Powers of two that bring each column's largest value near 1."""
        self.passes += 1
        matrix = self.matrix
        join: Any = np.maximum if matrix.axis == ROWS else np.append
        peaks = matrix.reduce(matrix.axis, lambda block, _: block.peaks(), "Checking values", combine=join)
        if not np.isfinite(peaks).all():
            matrix.refuse_nonfinite()
            raise InputError("The data holds values beyond the range of float64. Divide it by a constant first.")
        return np.ldexp(1.0, np.clip(-np.frexp(peaks)[1], -1000, 1000))

    def _scale(self, norms: Array, unit: Array | None) -> Array | None:
        """What multiplies each centred column. Also sets `deviations` and `gain`, and narrows `live`."""
        weights, live = self.preparation.column_weights, self.live
        self.gain, self.deviations = 1.0, np.ones(len(norms))
        if not self.preparation.scale and weights is None and unit is None:
            return None
        scale = live.astype(np.float64)
        if self.preparation.scale:
            self.deviations[live] = norms[live] / math.sqrt(self.count - 1)
            scale /= self.deviations
            if unit is not None:
                self.deviations[live] /= unit[live]
        elif unit is not None and live.any():
            self.gain = float(unit[live].min())
            scale[live] = self.gain / unit[live]
        if weights is not None:
            scale *= weights
        largest = float((norms * scale).max())
        if largest and not 2.0**-30 < largest < 2.0**30:
            power = math.ldexp(1.0, -math.frexp(largest)[1])
            self.gain *= power
            scale *= power
        self.live = scale != 0
        return scale


def _out_of_range(squares: Array, stored: Array, precision: DType) -> bool:
    low, high = SAFE_SQUARES[precision]
    return not stored.max() < high or bool(squares.min() < low and ((squares > 0) & (squares < low)).any())


class Side:
    """M = A for axis 0, or M = Aᵀ for axis 1. Solvers find the leading eigenvectors of MᵀM, of order `size`.

    Constant columns are left out of A, so that their loadings are exactly zero.
    """

    def __init__(self, view: View, axis: int) -> None:
        self.view, self.axis, self.precision = view, axis, view.affine.precision
        self.width = view.matrix.shape[1 - axis]
        self.kept = np.flatnonzero(view.live) if axis == ROWS and view.live_count < self.width else None
        self.size = self.width if self.kept is None else len(self.kept)
        self.place = view.matrix.place if axis == view.matrix.axis else HOST
        self._multiplied = view.matrix, view.affine

    def shift_once(self) -> None:
        """Spare the products that follow their shifting, by a copy of the data if its storage has room for one."""
        self._multiplied = self.view.matrix.shifted(self.view.affine)

    def widen(self, vectors: Array) -> Array:
        """Vectors of order `size`, with zeros for what was left out."""
        if self.kept is None:
            return vectors
        full = place_of(vectors).xp.zeros((self.width, vectors.shape[1]), dtype=vectors.dtype, device=vectors.device)
        full[self.kept] = vectors
        return full

    def narrow(self, vectors: Array) -> Array:
        """The reverse of `widen`."""
        return vectors if self.kept is None else vectors[self.kept]

    def gram(self) -> Array:
        """MᵀM in float64. It is kept, and must not be changed."""
        view, axis = self.view, self.axis
        if axis not in view.grams:
            view.passes += 1
            view.grams[axis] = view.matrix.gram(axis, view.affine)
        return view.grams[axis] if self.kept is None else view.grams[axis][np.ix_(self.kept, self.kept)]

    def times(self, vectors: Array) -> Array:
        """M·vectors."""
        self.view.passes += 1
        matrix, affine = self._multiplied
        return matrix.times(self.axis, affine, self.widen(vectors), "Products")

    def normal(self, vectors: Array) -> Array:
        """MᵀM·vectors: in one pass if the matrix can be cut along this side's axis, else in two.

        The vectors are on the host or at `place`, and so is their product.
        """
        (matrix, affine), axis, thin = self._multiplied, self.axis, self.widen(vectors)
        self.view.passes += 1 if matrix.fuses(axis) else 2
        step = f"Pass {self.view.passes}"
        if matrix.fuses(axis):
            task = SlabTask(lambda block, cut: block.normal(cut, thin), axis, affine)
            product = matrix.reduce(axis, task, step, thin.nbytes)
        else:
            image = matrix.times(axis, affine, thin, step)
            product = matrix.times(1 - axis, affine, image, step).astype(np.float64, copy=False)
        return self.narrow(product)

    def triangle(self) -> Array:
        """R of M = QR."""
        self.view.passes += 1
        task = SlabTask(lambda block, cut: block.triangle(cut), self.axis, self.view.affine)
        factor = self.view.matrix.reduce(self.axis, task, "QR", 32 * self.width**2, stack_triangles)
        return factor if self.kept is None else factor[:, self.kept]

    def squares_outside(self, vectors: Array) -> float:
        """‖M − M·V·Vᵀ‖² for orthonormal V, summed directly in float64."""
        axis, affine, basis = self.axis, replace(self.view.affine, precision=FLOAT64), self.widen(vectors)
        self.view.passes += 1
        task = SlabTask(lambda block, cut: float(block.distances(cut, basis).sum()), axis, affine)
        return self.view.matrix.reduce(axis, task, "Residual")
