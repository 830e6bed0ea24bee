"""What the components mean: how columns, rows and categories lie on them, as in Lê, Josse and Husson's FactoMineR."""

from dataclasses import dataclass

import numpy as np

from eigenaxis.matrices.affine import COLUMNS
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.model.decomposition import Decomposition
from eigenaxis.runtime.arrays import Array, column_norms, spans_of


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
    correlation, spread = np.zeros((values.shape[1], model.n_components)), np.zeros(values.shape[1])
    for index, column in enumerate(values.T):
        present = ~np.isnan(column) & (weights > 0)
        if np.count_nonzero(present) < 2:
            correlation[index] = np.nan
            continue
        whole = present.all()
        weight, column, own = (part if whole else part[present] for part in (weights, column, standard))
        weight, column = weight / weight.sum(), column.astype(np.float64)
        if model.centered:
            column -= column[0]  # This makes a constant column exactly zero.
            column -= weight @ column
            own = own if whole else own - weight @ own
        unit = np.abs(column).max() or 1.0
        column /= unit
        norm = np.sqrt(weight @ column**2)
        correlation[index] = ratio((weight * column) @ own, norm * np.sqrt(np.einsum("i,ij,ij->j", weight, own, own)))
        spread[index] = unit * norm * np.sqrt(len(weight) / (len(weight) - 1))
    correlation = np.clip(correlation, -1, 1)
    coordinates = correlation if model.scaled else correlation * spread[:, None]
    return Columns(labels, coordinates, correlation, np.zeros(correlation.shape))


def described_rows(model: Decomposition, scores: Array, residuals: Array, weights: Array, labels: Array | None) -> Rows:
    contribution = 100 * weights[:, None] * ratio(scores, model.singular_values) ** 2
    return Rows(labels, scores, np.hypot(row_norms(scores, model), residuals), contribution)


def row_norms(scores: Array, model: Decomposition) -> Array:
    unit = model.total_norm or 1.0
    return unit * column_norms((scores / np.float64(unit)).T)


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
    affine, distances = model.map_for(matrix), []
    for span in spans_of(size, max(1, matrix.workspace // (32 * max(matrix.shape)))):
        members = (codes[:, None] == np.arange(span.start, span.stop)) * shares[:, None]
        distances.append(column_norms(matrix.times(COLUMNS, affine, members, "Category means")))
    return np.concatenate(distances) / model.gain
