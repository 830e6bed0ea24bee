"""Exact PCA of rows that arrive in batches."""

import math
from dataclasses import dataclass, replace

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.affine import ROWS, Affine
from eigenaxis.matrices.block import stack_triangles
from eigenaxis.matrices.dense import DenseMatrix
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.matrices.view import Preparation, Side, View
from eigenaxis.methods.counts import CountRule
from eigenaxis.methods.pca import decompose
from eigenaxis.model.decomposition import Decomposition, Spectrum
from eigenaxis.runtime.arrays import FLOAT64, Array, DType, column_norms, float_type
from eigenaxis.solvers.eigenpairs import Tolerance


@dataclass
class Batches:
    """All that PCA needs of the rows so far: their mean, as shift + rest, and a factor R with RᵀR = AᵀA.

    R is kept in parts, which are merged by QR once they hold twice as many rows as there are columns.
    """

    count: int
    shift: Array
    rest: Array
    parts: list[Array]
    dtype: DType
    rounding: float

    @classmethod
    def of(cls, matrix: Matrix) -> "Batches":
        with np.errstate(all="ignore"):
            view = View(matrix, Preparation(), FLOAT64)
            side = Side(view, ROWS)
            factor = side.widen(side.triangle().T).T / view.gain
        shift, rest = _two_term_mean(view.affine)
        return cls(view.count, shift, rest, [factor], float_type(matrix.dtype), matrix.rounding)

    @classmethod
    def resumed(cls, model: Decomposition, factor: Array, rounding: float) -> "Batches":
        shift, rest = _two_term_mean(model.affine)
        return cls(model.n_rows, shift, rest, [factor], model.dtype, rounding)

    def add(self, other: "Batches") -> None:
        step = (other.shift - self.shift) + (other.rest - self.rest)
        total = self.count + other.count
        # One further row carries the scatter between the two means.
        self.parts += [*other.parts, math.sqrt(self.count * other.count / total) * step[None]]
        self.rest = self.rest + other.count / total * step
        self.count, self.rounding = total, max(self.rounding, other.rounding)
        self.dtype = np.result_type(self.dtype, other.dtype)
        if sum(map(len, self.parts)) > max(2 * len(step), 256):
            self.parts = [stack_triangles(self.parts[0][:0], np.concatenate(self.parts))]

    def decomposition(self, wanted: int | CountRule, seed: int) -> Decomposition:
        if self.count < 2:
            raise InputError("Only 1 sample has been given, but a variance needs at least 2. Add another batch.")
        factor = np.concatenate(self.parts)
        if (short := min(self.count, factor.shape[1] + 1) - len(factor)) > 0:
            factor = np.pad(factor, [(0, short), (0, 0)])
        rule = wanted if isinstance(wanted, int) else lambda found, *more: wanted(self._spectrum(found), *more)
        tolerance = Tolerance.default(self.dtype)
        model, _ = decompose(DenseMatrix(factor), rule, Preparation(center=False), tolerance, seed=seed, scores=False)
        # The factor is float64 and centred, so the rule for null components is applied here, for the rows as stored.
        mean = self.shift + self.rest
        stored_norms = np.hypot(model.column_norms, math.sqrt(self.count) * mean) * (model.column_norms > 0)
        unit = stored_norms.max() or 1.0
        limits = 2 * self.rounding * unit * column_norms(stored_norms[:, None] / unit * model.axes)
        real = model.singular_values > limits
        order = np.argsort(~real, kind="stable")
        offset = 4 * model.column_norms < math.sqrt(self.count) * np.abs(mean)
        return replace(
            model,
            singular_values=(model.singular_values * real)[order],
            axes=model.axes[:, order],
            dtype=self.dtype,
            mean=mean,
            centered=True,
            affine=Affine(FLOAT64, shift=mean, rest=(self.shift - mean) + self.rest, offset=offset),
            gain=1.0,
            spectrum=self._spectrum(model.spectrum),
        )

    def _spectrum(self, of_factor: Spectrum) -> Spectrum:
        rank = min(of_factor.rank, self.count - 1)
        return replace(
            of_factor, shares=of_factor.shares[:rank], n_rows=self.count, effective_rows=self.count, rank=rank
        )


def _two_term_mean(affine: Affine) -> tuple[Array, Array]:
    assert affine.shift is not None
    unit = 1.0 if affine.unit is None else affine.unit
    return affine.shift / unit, np.zeros(len(affine.shift)) if affine.rest is None else affine.rest / unit
