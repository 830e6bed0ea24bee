"""What the tests of significance look at, and what they conclude."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from eigenaxis.matrices.affine import Affine
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.matrices.view import View
from eigenaxis.model.decomposition import Decomposition, Spectrum
from eigenaxis.runtime.arrays import EPS, EPS64, FLOAT64, Array, DType
from eigenaxis.significance.edges import weight_histogram
from eigenaxis.significance.row_noise import FIRST_AXES, row_levels, sample_rows

Axes = Callable[[int], Array]
"""The first so many loadings, of shape (p, count), or all that are known."""
Data = Callable[[], tuple[Matrix, Affine]]
Rows = Callable[[], list[Array]]


@dataclass(frozen=True)
class Evidence:
    """A spectrum with the columns that it came from. All variances are shares of the total.

    columns:  the variance of each column.
    rounding: the variance that rounding, of the input and of inexact products, may have added to each.
    data:     the matrix and its map, for a test that reads it again.
    weights:  a histogram of the row weights, if they differ.
    rows:     histograms of the rows' noise, as `row_levels` gives them. Asking may read some rows.
    """

    spectrum: Spectrum
    centered: bool
    columns: Array
    rounding: Array
    axes: Axes
    data: Data | None
    weights: Array | None = None
    rows: Rows = list

    @classmethod
    def of_view(cls, spectrum: Spectrum, view: View, axes: Axes) -> "Evidence":
        total = view.total or 1.0
        columns, stored = view.norms**2 / total, (view.stored_norms * view.live) ** 2 / total
        rounding = _rounding(columns * (not spectrum.exact), stored, view.affine.precision, view.matrix.dtype)
        center, weights = view.preparation.center, weight_histogram(view.preparation.row_weights)

        @cache
        def rows() -> list[Array]:
            return row_levels(sample_rows(view.matrix, view.affine, axes(FIRST_AXES))[1] / total, spectrum, center)

        return cls(spectrum, center, columns, rounding, axes, lambda: (view.matrix, view.affine), weights, rows)

    @classmethod
    def of_model(
        cls, model: Decomposition, data: Data | None = None, weights: Array | None = None, rows: Rows = list
    ) -> "Evidence":
        columns = (model.column_norms / (model.total_norm or 1.0)) ** 2
        spectrum, precision = model.spectrum, model.affine.precision
        if model.n_components >= spectrum.rank:  # Each eigenvalue was checked, however small.
            spectrum = replace(spectrum, exact=True)
        inexact = not spectrum.exact or precision != FLOAT64
        rounding = _rounding(columns * inexact, stored_shares(model), precision, model.dtype)
        return cls(
            spectrum, model.centered, columns, rounding, lambda count: model.axes[:, :count], data, weights, rows
        )

    @property
    def free_rows(self) -> int:
        """The rows' degrees of freedom, whatever their weights. A field that took out more lowers `effective_rows`."""
        return round(self.dimensions) if self.weights is None else self.spectrum.n_rows - self.centered

    @property
    def dimensions(self) -> float:
        """The number of free rows of equal weight that would give noise as wide."""
        return max(self.spectrum.effective_rows - self.centered, 1.0)

    @property
    def floor(self) -> float:
        """The largest eigenvalue that could be rounding alone. An exact spectrum leaves the input's to `rounding`."""
        first = float(self.spectrum.shares[:1].sum())
        return (100 * EPS64) ** 2 * first if self.spectrum.exact else float(self.rounding.max()) + 64 * EPS64 * first


def stored_shares(model: Decomposition) -> Array:
    """Each column's sum of squares before centring, over the total. The input's rounding is relative to it."""
    total = model.total_norm or 1.0
    means = np.where(model.column_norms > 0, model.mean, 0) / model.scale / total
    if model.column_weights is not None:
        means *= model.column_weights
    return (model.column_norms / total) ** 2 + model.n_rows * means**2


def _rounding(columns: Array, stored: Array, precision: DType, dtype: DType) -> Array:
    stored_eps = max(float(np.finfo(dtype).eps), EPS64) if dtype.kind == "f" else EPS64
    return 64 * EPS[precision] * columns + (2 * stored_eps) ** 2 * stored


@dataclass(frozen=True)
class Verdict:
    """`count` components are above the noise; `thresholds` are the shares that the tested ones had to beat.

    `settled` is False if more of the spectrum might raise the count.
    """

    count: int
    settled: bool
    thresholds: Array


def leading_run(evidence: Evidence, thresholds: Array) -> Verdict:
    """The verdict of a test that stops at the first eigenvalue under its threshold."""
    shares = evidence.spectrum.shares[: len(thresholds)]
    thresholds = np.maximum(thresholds, max(evidence.floor, evidence.rounding.max()))
    count = int(np.append(shares > thresholds, False).argmin())
    return Verdict(count, count < len(shares) or count >= evidence.spectrum.rank, thresholds)
