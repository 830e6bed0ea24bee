"""The CF NetCDF file and the table of indices."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from eigenaxis import __version__
from eigenaxis.api.labels import component_names
from eigenaxis.climate.inputs.opening import NETCDF_LOCK
from eigenaxis.climate.results.modes import MAP_NAMES, Modes, mode_numbers
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.extras import require

if TYPE_CHECKING:
    from eigenaxis.climate.results.fit import EofFit
    from eigenaxis.climate.results.projection import EofProjection

_ANGLES = {"latitude": "degrees_north", "longitude": "degrees_east"}


def fit_dataset(fit: "EofFit") -> Any:
    north, flags = fit.north(), {"flag_values": np.arange(2, dtype=np.int8), "flag_meanings": "no yes"}
    variables = _mode_variables(fit.modes) | _by_field("weights", fit.weights)
    variables |= {
        "north_error": ("mode", north.error, {"long_name": "sampling error of the variance", **_variance_units(fit)}),
        "effective_size": ("mode", north.effective_size, {"long_name": "number of independent steps", "units": "1"}),
        "separated": ("mode", north.separated.astype(np.int8), {"long_name": "separated by North's rule", **flags}),
    }
    if fit.rotated is not None:
        rotated, every = _mode_variables(fit.rotated), variables["variance"].mode
        variables |= {f"rotated_{name}": item.reindex(mode=every) for name, item in rotated.items()}
    return _dataset(variables, "Empirical orthogonal functions", fit)


def projection_dataset(projection: "EofProjection") -> Any:
    variables = {"indices": projection.indices}
    if (rotated := projection.rotated_indices) is not None:
        variables["rotated_indices"] = rotated.reindex(mode=variables["indices"].mode)
    return _dataset(variables, "Projection onto empirical orthogonal functions", projection.fit)


def _mode_variables(modes: Modes) -> dict[str, Any]:
    xarray, variables = require("xarray", "climate"), dict[str, Any]()
    for kind in MAP_NAMES:
        variables |= _by_field(kind, modes.maps(kind))
    if modes.fit.score_array is not None:
        variables["indices"] = modes.indices
    described = {
        "variance": {"long_name": "variance of the weighted anomalies in the mode", **_variance_units(modes.fit)},
        "variance_ratio": {"long_name": "share of the total variance", "units": "1"},
    }
    numbers = {"mode": mode_numbers(len(modes))}
    return variables | {
        name: xarray.DataArray(getattr(modes, name), numbers, "mode", attrs=attrs) for name, attrs in described.items()
    }


def _by_field(kind: str, maps: Any) -> dict[str, Any]:
    if not hasattr(maps, "data_vars"):
        return {kind: maps}
    return {re.sub(r"\W", "_", f"{name}_{kind}"): array for name, array in maps.data_vars.items()}


def _variance_units(fit: "EofFit") -> dict[str, str]:
    if fit.model.scaled or len(fit.fields) > 1:
        return {"units": "1"}
    return {"units": f"({units})^2"} if (units := fit.fields[0].attrs.get("units")) else {}


def _dataset(variables: dict[str, Any], title: str, fit: "EofFit") -> Any:
    attrs = {"Conventions": "CF-1.8", "title": title, "source": f"eigenaxis {__version__}"}
    attrs["comment"] = " ".join(fit.preparation)
    dataset = require("xarray", "climate").Dataset(variables, attrs=attrs)
    for grid in (field.grid for field in fit.fields):
        for name, (standard, units) in zip((grid.latitude, grid.longitude), _ANGLES.items(), strict=True):
            if name in dataset.variables:
                dataset[name].attrs = {"standard_name": standard, "units": units} | dataset[name].attrs
    for coordinate in dataset.indexes:
        if hasattr(dataset.indexes[coordinate], "year"):
            dataset[coordinate].attrs |= {"standard_name": "time", "axis": "T"}
            dataset[coordinate].encoding |= {"units": "hours since 1970-01-01", "dtype": "float64"}
    return dataset


def write_netcdf(path: Path, dataset: Any) -> None:
    require("netCDF4", "climate")
    for name, variable in dataset.variables.items():
        if name in dataset.coords:
            variable.encoding["_FillValue"] = None  # CF allows a coordinate no missing values.
        if "grid_mapping" in variable.attrs:
            variable.encoding["grid_mapping"] = variable.attrs.pop("grid_mapping")
    try:
        with NETCDF_LOCK:
            dataset.to_netcdf(path, engine="netcdf4")
    except RuntimeError as error:  # The library reports a full disk as an error of HDF5.
        raise OSError(28, str(error), path.name) from error


def write_indices(path: Path, fit: "EofFit", scores: Array, labels: Any) -> None:
    from eigenaxis.api.tabular import write_table

    values, names = fit.modes.standardised(scores), fit.component_names[: scores.shape[1]]
    if fit.rotated is not None and len(fit.rotated) <= scores.shape[1]:
        values = np.hstack([values, fit.rotated.standardised(scores)])
        names += component_names(len(fit.rotated), "RC")
    write_table(path, fit.row_noun, labels, names, values)


def cell_labels(fit: "EofFit") -> Any:
    import polars as pl

    return pl.concat([(f"{field.name} " if len(fit.fields) > 1 else "") + field.labels for field in fit.fields])
