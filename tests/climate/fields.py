"""Synthetic fields, and EOFs by plain NumPy to check against."""

import numpy as np
import xarray as xr

LAT = {"units": "degrees_north"}
LON = {"units": "degrees_east"}


def dates(steps, freq="MS", calendar=None, start="1980-01-01"):
    return xr.date_range(start, periods=steps, freq=freq, calendar=calendar or "standard", use_cftime=bool(calendar))


def field(steps=96, lat=None, lon=None, *, freq="MS", calendar=None, dtype=np.float64, seed=0, cycle=10.0, land=True):
    """Temperatures with four modes, noise, a seasonal cycle that dwarfs both, and some land."""
    rng = np.random.default_rng(seed)
    lat = np.arange(-60.0, 61, 20) if lat is None else np.asarray(lat)
    lon = np.arange(0.0, 360, 30) if lon is None else np.asarray(lon)
    time = xr.DataArray(dates(steps, freq, calendar), dims="time")
    shape = (len(lat), len(lon))
    values = np.tensordot(rng.standard_normal((steps, 4)) * [3, 2, 1.2, 0.7], rng.standard_normal((4, *shape)), 1)
    values += 0.3 * rng.standard_normal(values.shape) + 288 + rng.uniform(-10, 10, shape)
    phase = 2 * np.pi * (time.dt.dayofyear / time.dt.days_in_year if "M" not in freq else time.dt.month / 12).values
    values += cycle * np.sin(phase[:, None, None] + rng.uniform(0, 6, shape))
    if land:
        values[:, 1:3, 2:5] = np.nan
    coords = {"time": time, "lat": ("lat", lat, LAT), "lon": ("lon", lon, LON)}
    return xr.DataArray(values.astype(dtype), coords, ("time", "lat", "lon"), "sst", {"units": "K"})


def monthly_anomalies(array, base=slice(None)):
    array = array.astype(np.float64)
    usual = array.sel(time=base).groupby("time.month").mean()
    return (array.groupby("time.month") - usual).drop_vars("month")


def weighted_matrix(anomalies, areas=None):
    areas = np.cos(np.radians(anomalies.lat.astype(float))).clip(0) if areas is None else areas
    values = (anomalies.astype(float) * np.sqrt(areas)).transpose("time", ...).values.reshape(anomalies.time.size, -1)
    values = values[:, ~np.isnan(values).all(axis=0)]
    return values - values.mean(axis=0)


def variances(matrix):
    return np.linalg.svd(matrix, compute_uv=False) ** 2 / (len(matrix) - 1)


def assert_eofs(fit, anomalies, areas=None, rtol=1e-9):
    """The fit has the variances and the indices of these anomalies."""
    matrix = weighted_matrix(anomalies, areas)
    exact = variances(matrix)
    np.testing.assert_allclose(fit.variance, exact[: fit.n_components], rtol=rtol)
    np.testing.assert_allclose(fit.variance_ratio, exact[: fit.n_components] / exact.sum(), rtol=rtol)
    leading = np.linalg.svd(matrix, full_matrices=False)[0][:, 0]
    assert abs(np.corrcoef(leading, fit.scores[:, 0])[0, 1]) > 1 - rtol


def assert_same(fit, other, rtol=1e-9):
    np.testing.assert_allclose(fit.variance, other.variance, rtol=rtol)
    scale = np.abs(other.scores).max()
    np.testing.assert_allclose(np.abs(fit.scores[:, :3]), np.abs(other.scores[:, :3]), atol=100 * rtol * scale)
