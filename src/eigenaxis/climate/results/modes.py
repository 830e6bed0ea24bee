"""Modes as xarray objects on the input's grid."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from eigenaxis.api.series import mode_positions
from eigenaxis.climate.anomalies.field import Field, together, with_columns
from eigenaxis.climate.axes.times import Times
from eigenaxis.methods.interpretation import ratio
from eigenaxis.runtime.arrays import Array, column_norms, spans_of
from eigenaxis.runtime.extras import require
from eigenaxis.runtime.options import check_choice
from eigenaxis.runtime.wording import elided

if TYPE_CHECKING:
    from eigenaxis.climate.results.fit import EofFit

MAP_NAMES = {
    "patterns": "pattern of unit length in the weighted anomalies",
    "regression": "anomaly for one standard deviation of the index",
    "correlation": "correlation of the anomalies with the index",
}


class Maps(ABC):
    """What both a fit and a rotation of its modes offer.

    Maps have the dimension `mode`, numbered from 1, then the grid's. They are NaN where a cell was masked.
    For several fields they are Datasets with one variable a field.
    """

    @property
    @abstractmethod
    def modes(self) -> "Modes": ...

    @property
    def patterns(self) -> Any:
        """The EOFs of the weighted anomalies, each of unit length."""
        return self.modes.maps("patterns")

    @property
    def regression(self) -> Any:
        """The anomaly that goes with one standard deviation of each index, in the input's units."""
        return self.modes.maps("regression")

    @property
    def correlation(self) -> Any:
        """The correlation of each cell's anomalies with each index."""
        return self.modes.maps("correlation")

    @property
    def indices(self) -> Any:
        """Time by mode, with unit variance, and zero mean over the base period."""
        return self.modes.indices_of(self.modes.fit.scores, self.modes.fit.times)

    def reconstruct(self, modes: Any = None, *, anomalies: bool = False) -> Any:
        """The field from the first `modes`, or from a list of mode numbers, with its climatology unless `anomalies`."""
        return self.modes.rebuild(self.modes.fit.scores, self.modes.fit.times, modes, anomalies)


@dataclass(frozen=True, repr=False)
class Modes(Maps):
    """A fit's modes, after the `rotation` of the leading ones if there is one."""

    fit: "EofFit"
    rotation: Array | None = None

    @property
    def modes(self) -> "Modes":
        return self

    def __len__(self) -> int:
        return self.fit.n_components if self.rotation is None else len(self.rotation)

    @property
    def method(self) -> str:
        """The rotation's name. Only promax lets the indices correlate."""
        turn = np.eye(1) if self.rotation is None else self.rotation
        return "varimax" if np.allclose(turn.T @ turn, np.eye(len(turn))) else "promax"

    def _turned(self, columns: Array, *, indices: bool = False) -> Array:
        """Maps turn by the rotation, and `indices` by its inverse, so that together they give the same field."""
        if self.rotation is None:
            return columns
        turn = np.linalg.inv(self.rotation).T if indices else self.rotation
        return columns[:, : len(self)] @ turn.astype(columns.dtype)

    @property
    def variance(self) -> Array:
        return self._shared(self.fit.variance)

    @property
    def variance_ratio(self) -> Array:
        return self._shared(self.fit.variance_ratio)

    def _shared(self, variance: Array) -> Array:
        if (turn := self.rotation) is None:
            return variance
        return variance[: len(self)] @ (turn * np.linalg.inv(turn).T)

    def columns(self, kind: str) -> Array:
        """The maps of one kind with one analysed cell a row, shape (p, k)."""
        fit, model = self.fit, self.fit.model
        check_choice("kind", kind, MAP_NAMES)
        if kind == "patterns" and self.rotation is None:
            return model.loadings
        if kind == "patterns":
            turned = self._turned(model.axes * np.sqrt(model.variance_ratio))
            return (turned / column_norms(turned)).astype(model.dtype)
        regression = self._turned(fit.regression_array, indices=kind == "correlation")
        if kind == "regression":
            return regression
        deviations = np.where(fit.cell_deviations > 0, fit.cell_deviations, np.nan)
        return (regression / deviations[:, None]).clip(-1, 1).astype(model.dtype)

    def maps(self, kind: str) -> Any:
        columns = self.columns(kind)
        arrays = [
            _on_grid(field, "mode", field.on_grid(columns[own].T), MAP_NAMES[kind], physical=kind == "regression")
            for field, own in with_columns(self.fit.fields)
        ]
        return together(arrays).assign_coords(mode=mode_numbers(len(self)))

    def standardised(self, scores: Array) -> Array:
        """The indices for some scores, which may lack the last modes."""
        count = scores.shape[1]
        indices = ratio(scores - self.fit.index_origin[:count], self.fit.model.deviations[:count])
        return self._turned(indices, indices=True).astype(scores.dtype)

    def indices_of(self, scores: Array, times: Times | None) -> Any:
        assert times is not None  # They are saved with the scores.
        values = self.standardised(scores)
        coordinates = {times.name: times.coordinate, "mode": mode_numbers(values.shape[1])}
        attrs = {"long_name": "standardised index", "units": "1"}
        return require("xarray", "climate").DataArray(values, coordinates, (times.name, "mode"), "indices", attrs)

    def rebuild(self, scores: Array, times: Times | None, modes: Any, anomalies: bool) -> Any:
        assert times is not None
        fit = self.fit
        series = self._turned(ratio(scores, fit.model.deviations[: scores.shape[1]]), indices=True)
        first = isinstance(modes, int | np.integer) and modes >= 0
        chosen = mode_positions(np.arange(1, modes + 1) if first else modes, series.shape[1])
        series, regression = series[:, chosen], self.columns("regression")[:, chosen]
        terms, arrays = fit.design.terms(times), []
        for field, own in with_columns(fit.fields):
            values = np.empty((len(times), field.grid.size), fit.model.dtype)
            for rows in spans_of(len(times), max(16, 2**21 // field.grid.size)):
                rebuilt = series[rows] @ regression[own].T + (fit.mean[own] - field.climatology.levels)
                rebuilt += 0 if anomalies else field.climatology.expected(terms.take(rows))
                values[rows] = field.on_grid(rebuilt)
            described = f"{'anomalies ' * anomalies}rebuilt from {len(chosen)} modes"
            arrays.append(_on_grid(field, times.name, values, described, physical=True))
        return together(arrays).assign_coords({times.name: times.coordinate})

    def __repr__(self) -> str:
        shares = elided([f"{share:.1%}" for share in self.variance_ratio], 10)
        return f"{len(self)} modes{'' if self.rotation is None else ' after ' + self.method}, with shares of {shares}"


def mode_numbers(count: int) -> tuple[str, Array, dict[str, str]]:
    return "mode", np.arange(1, count + 1, dtype=np.int32), {"long_name": "mode", "units": "1"}


def weight_map(fit: "EofFit") -> Any:
    weights, name = fit.column_weights, "factor on the anomalies"
    return together(
        [_on_grid(field, None, field.on_grid(weights[own]), name, False) for field, own in with_columns(fit.fields)]
    )


def _on_grid(field: Field, leading: str | None, values: Array, described: str, physical: bool) -> Any:
    attrs = {"long_name": f"{field.attrs.get('long_name', field.attrs.get('standard_name', field.name))}: {described}"}
    if units := field.attrs.get("units") if physical else "1":
        attrs["units"] = units
    if (mapping := field.attrs.get("grid_mapping", "")) in field.grid.coordinates:
        attrs["grid_mapping"] = mapping
    return field.grid.array(leading, values, field.name, attrs)


def anchored_signs(regression: Array, weights: Array, columns: Array | None) -> Array:
    """The signs that make each mode's regression positive, on average over the area of those columns."""
    if columns is None:
        return np.ones(regression.shape[1])
    return np.where((weights[columns] / weights.max()) ** 2 @ regression[columns] < 0, -1.0, 1.0)
