"""The seasonal cycle, trends, gaps, seasons and the accuracy contract."""

import numpy as np
import pytest
import xarray as xr

import eigenaxis as ea
from eigenaxis.climate import eof
from tests.climate.fields import assert_eofs, field, monthly_anomalies, variances, weighted_matrix


@pytest.fixture(autouse=True, params=["numpy", "compiled"])
def loops(request, monkeypatch):
    """Large fields take the compiled loops, which these small ones must therefore be made to take too."""
    if request.param == "compiled":
        monkeypatch.setattr("eigenaxis.climate.anomalies.matrix.COMPILED_FROM", 0)


def residuals(array, design):
    """What least squares on the columns of `design` leaves of each cell's present values."""
    values = array.values.reshape(len(array), -1).astype(float)
    for series in values.T:
        if (present := ~np.isnan(series)).any():
            series -= design @ np.linalg.lstsq(design[present], series[present])[0]
    return array.copy(data=values.reshape(array.shape))


@pytest.mark.parametrize("calendar", [None, "360_day", "noleap", "all_leap", "julian"])
def test_monthly_anomalies_by_default(calendar):
    sst = field(calendar=calendar)
    before = sst.copy(deep=True)
    fit = eof(sst)
    assert_eofs(fit, monthly_anomalies(sst))
    assert fit.n_components == 10 and fit.model.n_columns == 78
    assert "seasonal cycle" in repr(fit) and "Masked 6 cells" in repr(fit)
    xr.testing.assert_identical(sst, before)


@pytest.mark.parametrize("shape", [(400, 4, 6), (40, 20, 30)])
@pytest.mark.parametrize("solver", ["covariance", "gram", "svd", "krylov"])
def test_every_solver_and_shape(shape, solver):
    sst = field(shape[0], np.linspace(-80, 80, shape[1]), np.linspace(0, 300, shape[2]))
    assert_eofs(eof(sst, 4, solver=solver), monthly_anomalies(sst))


@pytest.mark.parametrize(
    ("dtype", "factor", "offset", "rtol"),
    [("f4", 0.01, 288, 1e-4), ("f4", 1e-23, 0, 1e-4), ("f4", 1e30, 0, 1e-4), ("f8", 1, 1e9, 1e-9), (">f8", 1, 0, 1e-9)],
)
def test_the_contract_follows_the_stored_dtype(dtype, factor, offset, rtol):
    sst = (factor * (field() - 288) + offset).astype(dtype)
    fit = eof(sst)
    assert_eofs(fit, monthly_anomalies(sst.astype(float) - offset), rtol=rtol)
    assert fit.scores.dtype == fit.regression.dtype == fit.patterns.dtype == np.dtype(dtype).newbyteorder("=")


@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_extreme_magnitudes(factor):
    sst = field()
    fit, plain = eof(sst * factor), eof(sst)
    np.testing.assert_allclose(fit.singular_values / factor, plain.singular_values, rtol=1e-9)
    np.testing.assert_allclose(fit.correlation, plain.correlation, atol=1e-7)


def test_keep_seasonal_and_yearly_steps_remove_only_the_mean():
    assert_eofs(eof(field(), keep_seasonal=True), field())
    yearly = field(30, freq="YS")
    assert_eofs(eof(yearly), yearly)


def test_trend_and_cycle_are_fitted_together():
    sst = field(100, calendar="360_day")
    sst += xr.DataArray(np.arange(100.0), dims="time") * sst.lon / 100
    design = np.column_stack([np.eye(12)[np.arange(100) % 12], np.arange(100)])
    assert_eofs(eof(sst, detrend=True), residuals(sst, design))


@pytest.mark.parametrize(("freq", "slots"), [("D", 1), ("7D", 1), ("12h", 2)])
def test_daily_cycles_are_harmonics_for_each_time_of_day(freq, slots):
    sst = field(1600, [0, 10, 20, 30], [0, 10, 20], freq=freq, calendar="noleap", land=False)
    sst += sst.time.dt.hour * np.sin(2 * np.pi * sst.time.dt.dayofyear / 365) * sst.lat
    angles = 2 * np.pi * ((sst.time.dt.dayofyear - 1 + sst.time.dt.hour / 24) / 365).values[:, None] * np.arange(7)
    waves = np.hstack([np.cos(angles), np.sin(angles[:, 1:])])
    design = np.hstack([waves * (np.arange(1600) % slots == slot)[:, None] for slot in range(slots)])
    assert_eofs(eof(sst, 4), residuals(sst, design))


def test_daily_steps_of_one_season_lose_their_cycle():
    options = {"lat": [0, 10, 20], "lon": [0, 10, 20], "freq": "D", "land": False}
    with_cycle, without = (eof(field(3650, cycle=c, **options), 3, season="DJF", season_mean=False) for c in (10, 0))
    np.testing.assert_allclose(with_cycle.variance, without.variance, rtol=1e-3)


def test_base_period():
    sst = field()
    fit = eof(sst, base=(1981, 1984))
    anomalies = monthly_anomalies(sst, slice("1981", "1984"))
    assert_eofs(fit, anomalies)
    np.testing.assert_allclose(fit.indices.sel(time=slice("1981", "1984")).mean("time"), 0, atol=1e-10)
    xr.testing.assert_allclose(eof(sst, 78, base="1981-1984").reconstruct(anomalies=True), anomalies, atol=1e-8)
    with pytest.raises(ea.InputError, match="does not cover"):
        eof(sst, base="1981-01:1981-06")


def test_scaling_comes_before_the_weights_and_skips_cells_that_only_rounding_moves():
    sst = field(dtype=np.float32)
    sst[:, 0, 0] = 271.35
    sst[:, 0, 1] = np.tile(np.linspace(270, 280, 12), 8)
    fit, anomalies = eof(sst, scale=True), monthly_anomalies(sst)
    anomalies[:, 0, :2] = np.nan
    assert_eofs(fit, anomalies / anomalies.std("time", ddof=1), rtol=1e-4)
    assert not fit.regression[:, 0, :2].any() and "Ignored 2 cells" in repr(fit)


def test_modes_beyond_the_rank_are_null():
    fit = eof(field(24, dtype=np.float32), 20)
    assert np.count_nonzero(fit.variance) == 12 and not fit.indices[:, 12:].any()


def test_a_single_year_is_refused():
    with pytest.raises(ea.InputError, match="keep-seasonal"):
        eof(field(13))


@pytest.mark.parametrize("options", [{}, {"detrend": True}, {"scale": True}])
def test_scattered_gaps_are_filled(options):
    sst = field(240, np.linspace(-60, 60, 12), np.arange(0, 360, 20))
    gappy = sst.where(np.random.default_rng(1).random(sst.shape) > 0.05)
    gappy[:200, 0, 0] = gappy[7] = np.nan
    fit, whole = eof(gappy, 4, **options), eof(sst.drop_isel(time=7), 4, **options)
    assert fit.model.n_columns == whole.model.n_columns - 1
    np.testing.assert_allclose(fit.variance, whole.variance, rtol=0.04)
    assert abs(xr.corr(fit.indices, whole.indices, "time")).min() > 0.995
    assert [change.action for change in fit.changes] == ["dropped", "masked", "masked", "imputed"]
    np.testing.assert_allclose(fit.transform(gappy), fit.scores, atol=0.01 * fit.scores.std())
    assert float(abs(fit.correlation).max()) <= 1 and not fit.reconstruct()[:, 5].isnull().any()


@pytest.mark.parametrize("freq", ["MS", "5D"])
def test_the_climatology_of_a_cell_with_gaps_uses_its_own_steps(freq):
    sst = field(360, freq=freq, calendar="360_day")
    sst = sst.where(np.random.default_rng(1).random(sst.shape) > 0.2)
    fit, steps = eof(sst, 2, detrend=True), np.arange(360)
    angles = 2 * np.pi * steps[:, None] / 72 * np.arange(7)
    cycle = np.eye(12)[steps % 12] if freq == "MS" else np.hstack([np.cos(angles), np.sin(angles[:, 1:])])
    anomalies = sst - (fit.reconstruct() - fit.reconstruct(anomalies=True))
    xr.testing.assert_allclose(anomalies, residuals(sst, np.column_stack([cycle, steps])), atol=2e-3)


@pytest.mark.parametrize("calendar", [None, "360_day"])
def test_winters_cross_the_year_end_and_must_be_whole(calendar):
    sst = field(240, calendar=calendar)
    fit = eof(sst, season="DJF")
    assert_eofs(fit, sst.rolling(time=3, center=True).mean().isel(time=slice(12, None, 12)))
    assert fit.row_labels[0] == "1981-01-01" and "Dropped 2 seasons" in repr(fit)
    single = eof(sst, season="DJF", season_mean=False, period="1981:1995-02")
    winter = sst.sel(time=slice("1981", "1995-02"))
    assert_eofs(single, monthly_anomalies(winter.where(winter.time.dt.month.isin([12, 1, 2]), drop=True)))


def test_daily_steps_are_averaged_into_seasons():
    sst = field(365 * 8, freq="D", calendar="noleap")
    assert_eofs(eof(sst, 4, season="JJA"), sst.resample(time="QS-DEC").mean().isel(time=slice(2, None, 4)))


def test_a_gap_does_not_bias_its_season():
    sst = field(480, cycle=1000)
    gappy = sst.where(np.random.default_rng(0).random(sst.shape) > 0.02)
    np.testing.assert_allclose(eof(gappy, 2, season="NDJFM").variance, eof(sst, 2, season="NDJFM").variance, rtol=0.02)


def test_combined_fields_count_alike():
    sst = field()
    pressure = (1000 * field(108, np.arange(0, 81, 10), seed=1, land=False)).rename("slp").assign_attrs(units="Pa")
    pressure = pressure.assign_coords(time=pressure.time + np.timedelta64(14, "D"))
    fit = eof([sst, pressure])
    parts = [weighted_matrix(monthly_anomalies(array)) for array in (sst, pressure[:96])]
    exact = variances(np.hstack([part / np.sqrt(variances(part).sum()) for part in parts]))
    np.testing.assert_allclose(fit.variance, exact[:10], rtol=1e-9)
    assert fit.regression.slp.units == "Pa" and fit.regression.slp.shape == (10, 9, 12)
    assert "Dropped 12 steps" in repr(fit)
    np.testing.assert_allclose(fit.transform([pressure[:96], sst]), fit.scores, atol=1e-9)
    with pytest.raises(ea.InputError, match="steps do not match"):
        eof([sst, field(400, freq="D").rename("daily")])


@pytest.mark.parametrize("mark", [-9999.0, 1e20, np.inf])
def test_an_undeclared_mark_for_gaps_is_refused(mark):
    sst = field(dtype=np.float32)
    sst[5, 4, 3] = mark
    with pytest.raises(ea.InputError, match=r"lat=20.0, lon=90.0 and time 1980-06-01"):
        eof(sst)
    assert eof(sst, fill_value=mark).changes[-1].count == 1


@pytest.mark.parametrize("mark", [-1000, -888.8, 0, -32766, 9999999, 1e10])
@pytest.mark.parametrize("where", [(7, 0, 3), (7, 0), (slice(0, 40, 12), 5)])
def test_any_value_far_from_the_whole_field_is_a_mark(mark, where):
    marked, gappy = field(dtype=np.float32), field(dtype=np.float32)
    marked[where], gappy[where] = mark, np.nan
    for analyse in (eof, eof(gappy, 1).project):
        with pytest.raises(ea.InputError, match="far from that cell's usual values"):
            analyse(marked)
    np.testing.assert_allclose(eof(marked, 1, fill_value=mark).variance, eof(gappy, 1).variance)


def test_the_long_tail_of_rain_is_no_mark():
    rng, rain = np.random.default_rng(0), field()
    for power in (1, 3):
        values = np.round(rng.lognormal(0, power, rain.shape) * (rng.random(rain.shape) < 0.1), 1)
        assert_eofs(eof(rain.copy(data=values), 3), monthly_anomalies(rain.copy(data=values)))
    rain[7, 0, 3] = 1e5
    assert_eofs(eof(rain, 3, fill_value=np.nan), monthly_anomalies(rain))


def test_steps_with_values_only_in_masked_cells_are_dropped():
    array = field()
    array[-3:] = np.where(np.isnan(array[-3:]), 280, np.nan)
    assert_eofs(eof(array), monthly_anomalies(array[:-3]))
