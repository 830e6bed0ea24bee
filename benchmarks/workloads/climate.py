"""EOFs beside xeofs and eofs. Each side removes the seasonal cycle, weights by area, and gives maps and indices."""

import warnings
from functools import partial

import numpy as np
import xarray as xr

import eigenaxis as ea
from benchmarks import data
from benchmarks.harness import Case, Workload

MODES = 10


def field(steps, degrees, dtype=np.float32, land=True):
    """Monthly temperatures with a seasonal cycle over a slowly decaying spectrum. Land masks 30% of the globe."""
    lat, lon = np.arange(-90 + degrees / 2, 90, degrees), np.arange(0, 360, degrees)
    values = data.dense(steps, len(lat) * len(lon), dtype).reshape(steps, len(lat), len(lon))
    for month in range(12):
        values[month::12] += (288 + 10 * np.cos(np.pi * month / 6) * np.sin(np.radians(lat)))[:, None]
    if land:
        relief = np.sin(np.radians(3 * lon)) * np.cos(np.radians(4 * lat))[:, None] + np.sin(np.radians(lon))
        values[:, relief > np.quantile(relief, 0.7)] = np.nan
    time = xr.date_range("1900-01-01", periods=steps, freq="MS")
    return xr.DataArray(values, {"time": time, "lat": lat, "lon": lon}, name="sst", attrs={"units": "K"})


def anomalies(source):
    array = source if isinstance(source, xr.DataArray) else xr.load_dataarray(source)
    months = array.groupby("time.month")
    return (months - months.mean()).drop_vars("month")


def roots_of_area(array):
    return np.sqrt(np.cos(np.radians(array.lat.values)))[:, None]


def exact_variances(array):
    values = array.values.astype(np.float64)
    for month in range(12):
        values[month::12] -= values[month::12].mean(axis=0)
    values *= roots_of_area(array)
    return data.exact_variances(values[:, ~np.isnan(values[0])], MODES)


def ours(source, **options):
    fit = ea.climate.eof(source, MODES, **options)
    return fit.variance, fit.patterns, fit.indices


def with_xeofs(source, prepare=anomalies):
    from xeofs.single import EOF

    with warnings.catch_warnings(action="ignore"):
        model = EOF(n_modes=MODES, use_coslat=True, random_state=0).fit(prepare(source), "time")
        return model.explained_variance().values, model.components(), model.scores()


def with_eofs(source):
    from eofs.xarray import Eof

    array = anomalies(source)
    solver = Eof(array, weights=roots_of_area(array))
    return solver.eigenvalues(MODES).values, solver.eofs(neofs=MODES), solver.pcs(npcs=MODES, pcscaling=1)


def case(array, source, peers, **options):
    error = data.variance_error(exact_variances(array))
    tolerance = 1e-4 if array.dtype == np.float32 else 1e-9
    return Case(partial(ours, source, **options), peers, lambda result: error(result[0]), tolerance)


def in_memory(steps, degrees, folder, **options):
    array = field(steps, degrees, **options)
    peers = {
        "xeofs": partial(with_xeofs, array),
        "xeofs, given the anomalies": partial(with_xeofs, anomalies(array), lambda given: given),
        "eofs": partial(with_eofs, array),
    }
    return case(array, array, peers)


def from_file(steps, degrees, folder, memory=None, **encoding):
    array, path = field(steps, degrees), folder / "sst.nc"
    array.to_netcdf(path, encoding={"sst": {"_FillValue": 1e20, **encoding}})
    return case(array, path, {} if memory else {"xeofs": partial(with_xeofs, path)}, memory=memory)


DEFLATED = {"zlib": True, "complevel": 1, "chunksizes": (1, 180, 360)}

WORKLOADS = [
    Workload("tiny", "120 months on a 10° grid, float64", partial(in_memory, 120, 10, dtype=np.float64), 2),
    Workload("months", "1,000 months on a 1° grid, float32, 30% land, k 10", partial(in_memory, 1000, 1), 6),
    Workload("globe", "the same with no land", partial(in_memory, 1000, 1, land=False), 6),
    Workload("file", "1,000 months on a 1° grid from a NetCDF file", partial(from_file, 1000, 1), 6),
    Workload("deflated", "the same from a compressed file", partial(from_file, 1000, 1, **DEFLATED), 6),
    Workload("budget", "1,000 months at 0.5°, 1 GB, within 200 MB", partial(from_file, 1000, 0.5, memory="200MB")),
]
