"""What the components mean: how columns, rows and categories lie on them, as in Lê, Josse and Husson's FactoMineR."""

from dataclasses import dataclass

import numpy as np

from eigenaxis.matrices.affine import COLUMNS, Affine
from eigenaxis.matrices.block import Block
from eigenaxis.matrices.cluster.anywhere import for_numpy
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.matrices.tasks import SlabTask
from eigenaxis.model.decomposition import Decomposition
from eigenaxis.runtime.arrays import FLOAT32, Array, column_norms, spans_of

FEW_CATEGORIES = 32


@dataclass(frozen=True)
class Columns:
    """One row a column of the data, and one column a component.

    coordinates:  the covariance with the standardised component. For scaled data it is the correlation.
    cos2:         the squared correlation: the share of the column's variance that the component explains.
    contribution: the percentage of the component that is due to the column; 0 for supplementary ones.
    """

    labels: Array | None
    coordinates: Array
    correlation: Array
    contribution: Array

    @property
    def cos2(self) -> Array:
        return self.correlation**2


@dataclass(frozen=True)
class Rows:
    """coordinates are the scores, and `distance` is from the centre, in all dimensions.

    cos2:         the share of the squared distance that lies along each component.
    contribution: the percentage of each component's variance that is due to the row; 0 for supplementary ones.
    """

    labels: Array | None
    coordinates: Array
    distance: Array
    contribution: Array

    @property
    def cos2(self) -> Array:
        return ratio(self.coordinates, self.distance[:, None]) ** 2


@dataclass(frozen=True)
class Categories:
    """The mean row of each category. `distance` and `cos2` are NaN if they need data that the fit no longer has.

    v_test: how many standard errors that mean is from zero, were its rows drawn at random. Beyond ±1.96 is notable.
    eta2:   the share of each component's variance that lies between the categories, shape (k,).
    """

    labels: Array
    count: Array
    coordinates: Array
    distance: Array
    v_test: Array
    eta2: Array

    @property
    def cos2(self) -> Array:
        return ratio(self.coordinates, self.distance[:, None]) ** 2


def ratio(above: Array, below: Array) -> Array:
    """above / below in float64, and 0 where `below` is 0."""
    return above / np.where(below == 0, np.inf, below.astype(np.float64, copy=False))


def fitted_columns(model: Decomposition, labels: Array | None) -> Columns:
    axes = model.axes.astype(np.float64)
    correlation = np.clip(ratio(axes * model.singular_values, model.column_norms[:, None]), -1, 1)
    coordinates = axes * model.deviations
    if model.column_weights is not None:
        coordinates = ratio(coordinates, model.column_weights[:, None])
    return Columns(labels, coordinates, correlation, 100 * axes**2 * (model.singular_values > 0))


def supplementary_columns(
    model: Decomposition, scores: Array, weights: Array, values: Array, labels: Array | None
) -> Columns:
    """Each column is compared with the scores over the rows where it is present."""
    standard = ratio(scores, model.deviations)
    spans = spans_of(values.shape[1], max(4, 2**19 // len(values)))
    parts = (_correlations(values[:, span].T, standard, weights, model.centered) for span in spans)
    correlation, spread = map(np.concatenate, zip(*parts, strict=True))
    coordinates = correlation if model.scaled else correlation * spread[:, None]
    return Columns(labels, coordinates, correlation, np.zeros(correlation.shape))


def _correlations(lines: Array, standard: Array, weights: Array, centered: bool) -> tuple[Array, Array]:
    """Of each line with each standardised score, and each line's deviation. NaN for a line of fewer than two values."""
    lines = np.array(lines, np.float64, order="C")
    present = (lines == lines) & (weights > 0)
    counts, shares = np.count_nonzero(present, axis=1), present * weights
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)
    if centered:
        lines -= np.take_along_axis(lines, present.argmax(axis=1)[:, None], 1)  # A constant line becomes exactly zero.
    lines[~present] = 0
    lines -= centered * np.vecdot(shares, lines)[:, None]
    units = np.maximum(np.maximum(lines.max(axis=1), -lines.min(axis=1)), 1e-300)
    lines /= units[:, None]
    squares = shares @ standard**2
    variances = squares - centered * (shares @ standard) ** 2
    shares *= lines
    norms = np.sqrt(np.vecdot(shares, lines))
    deviations = np.sqrt(np.where(variances > 1e-14 * squares, variances, 0))
    correlation = np.clip(ratio(shares @ standard, norms[:, None] * deviations), -1, 1)
    correlation[counts < 2] = np.nan
    return correlation, units * norms * np.sqrt(counts / np.maximum(counts - 1, 1))


def described_rows(model: Decomposition, scores: Array, residuals: Array, weights: Array, labels: Array | None) -> Rows:
    contribution = 100 * weights[:, None] * ratio(scores, model.singular_values) ** 2
    return Rows(labels, scores, np.hypot(row_norms(scores, model), residuals), contribution)


def row_norms(scores: Array, model: Decomposition) -> Array:
    if scores.dtype == FLOAT32 or 1e-100 < (unit := model.total_norm or 1.0) < 1e100:
        return column_norms(scores.T)  # The squares fit a float64.
    return unit * column_norms((scores / unit).T)


def categories(
    model: Decomposition, scores: Array, weights: Array, codes: Array, labels: Array, matrix: Matrix | None
) -> Categories:
    """`codes` index the `labels`. The distances need the `matrix`, unless the components span the data."""
    size, count = len(labels), model.n_rows
    weight = np.bincount(codes, weights, size)
    means = np.zeros((size, model.n_components))
    for index, column in enumerate(scores.T):
        means[:, index] = ratio(np.bincount(codes, weights * column, size), weight)
    centre = weight @ means / count
    spread = np.sqrt(np.maximum(1 / count - ratio(centre, model.singular_values) ** 2, 0)) * model.singular_values
    standard = ratio(means - centre, spread)
    # The variance of a weighted mean of rows drawn without replacement.
    variance = ratio(np.bincount(codes, weights**2, size), weight**2) * count / (count - 1) - 1 / (count - 1)
    v_test = ratio(standard, np.sqrt(np.where(variance > 1e-14, variance, 0))[:, None])
    if not model.residual_norm:
        distance = row_norms(means, model)
    elif matrix is None:
        distance = np.full(size, np.nan)
    else:
        distance = _mean_distances(model, matrix, codes, ratio(weights, weight[codes]), size)
    members = np.bincount(codes[weights > 0], minlength=size)
    return Categories(labels, members, means, distance, v_test, weight @ standard**2 / count)


def _mean_distances(model: Decomposition, matrix: Matrix, codes: Array, shares: Array, size: int) -> Array:
    affine = model.map_for(matrix)
    if size <= FEW_CATEGORIES:  # The storage's own product, which keeps sparse data sparse.
        members = (codes[:, None] == np.arange(size)) * shares[:, None]
        return column_norms(matrix.times(COLUMNS, affine, members, "Category means")) / model.gain
    from scipy import sparse

    members = sparse.csr_array((shares, codes, np.arange(len(codes) + 1))).T

    def squares(block: Block, cut: Affine) -> Array:
        means = (members @ np.ascontiguousarray(tile.T) for _, tile in block.tiles(cut, 16))
        return sum((np.vecdot(mean, mean) for mean in means), np.zeros(size))

    return np.sqrt(for_numpy(matrix).reduce(COLUMNS, SlabTask(squares, COLUMNS, affine), "Category means")) / model.gain
