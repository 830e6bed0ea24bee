"""Maps, indices, North's rule, rotation, projection and the files."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xarray as xr
from scipy.signal import lfilter

import eigenaxis as ea
from eigenaxis.climate import North, eof
from tests.climate.fields import LON, field, monthly_anomalies
from tests.climate.test_grids import polar_grid


@pytest.fixture(scope="module")
def sst():
    return field(lat=np.arange(-90.0, 91, 30))


@pytest.fixture(scope="module")
def fit(sst):
    return eof(sst, 5, rotate=("varimax", 4), sign="lat=30,lon=200")


@pytest.mark.parametrize("rotated", [False, True])
def test_maps_are_covariances_and_correlations_with_the_indices(sst, fit, rotated):
    modes, anomalies = fit.rotated if rotated else fit, monthly_anomalies(sst)
    indices = modes.indices
    np.testing.assert_allclose(np.cov(indices.T), np.eye(indices.mode.size), atol=1e-9)
    xr.testing.assert_allclose(modes.regression, xr.cov(indices, anomalies, "time"), atol=1e-9)
    xr.testing.assert_allclose(modes.correlation, xr.corr(indices, anomalies, "time"), atol=1e-9)
    weighted = modes.regression * fit.weights
    np.testing.assert_allclose((weighted**2).sum(["lat", "lon"]), modes.variance)
    xr.testing.assert_allclose(modes.patterns, weighted / np.sqrt((weighted**2).sum(["lat", "lon"])), atol=1e-9)
    assert (modes.regression.units, modes.patterns.units, modes.regression.lat.units) == ("K", "1", "degrees_north")
    assert (modes.regression.sel(lat=30, lon=210) > 0).all()
    xr.testing.assert_equal(indices.time, sst.time)


def test_a_sign_over_a_region(sst):
    regression = eof(sst, sign={"lat": (0, 60), "lon": (-30, 30)}).regression.sel(lat=[0, 30, 60], lon=[330, 0, 30])
    assert (regression.weighted(np.cos(np.radians(regression.lat))).mean(["lat", "lon"]) > 0).all()


@pytest.mark.parametrize("options", [{}, {"detrend": True, "scale": True}, {"keep_seasonal": True}])
def test_all_modes_rebuild_the_field(options):
    sst = field(48)
    xr.testing.assert_allclose(eof(sst, 48, **options).reconstruct(), sst, rtol=1e-10)


def test_some_modes_rebuild_their_part(fit):
    parts = (fit.indices * fit.regression).transpose("time", ...)
    xr.testing.assert_allclose(fit.reconstruct([2], anomalies=True), parts.sel(mode=2, drop=True), atol=1e-9)
    xr.testing.assert_allclose(fit.rotated.reconstruct(), fit.reconstruct(4))
    with pytest.raises(ea.InputError, match="modes"):
        fit.reconstruct([0])


def test_north_errors_match_the_spread_of_red_noise():
    noise = lfilter([1], [1, -0.8], np.random.default_rng(0).standard_normal((700, 3000)), axis=0)[100:]
    sst = field(600, [0], [0], land=False, freq="D")
    norths = [eof(sst.copy(data=noise[:, i, None, None]), 1, keep_seasonal=True).north() for i in range(20)]
    assert np.mean([north.error for north in norths]) == pytest.approx(noise.var(axis=0, ddof=1).std(), rel=0.15)


def test_north_groups_modes_that_are_close(sst):
    north = North.of(np.array([10, 5, 4.8, 4.5, 2, 1.0]), 0.95, np.full(6, 200))
    assert north.groups == [[2, 3, 4], [6, 7]] and north.separated.tolist() == [1, 0, 0, 0, 1, 0]
    assert eof(sst, 6).north().close.tolist() == eof(sst, 9).north().close[:6].tolist()


def test_auto_allows_for_what_the_seasonal_cycle_takes():
    grid = np.linspace(-60, 60, 20), np.arange(0, 360, 10)
    fits = [eof(field(60, *grid, seed=seed), "auto") for seed in range(10)]
    assert sum(fit.n_components == fit.significance().n_significant == 4 for fit in fits) >= 9


def red_noise(steps, r, seed):
    array = field(steps, np.linspace(-60, 60, 12), np.arange(0, 360, 15), seed=seed, land=False)
    noise = lfilter([np.sqrt(1 - r**2)], [1, -r], np.random.default_rng(seed + 99).standard_normal(array.shape), axis=0)
    return array, array.copy(data=noise)


@pytest.mark.parametrize("r", [0.6, 0.9])
@pytest.mark.parametrize("options", [{}, {"detrend": True, "scale": True}])
def test_auto_keeps_planted_modes_and_no_red_noise(r, options):
    for seed in range(3):
        planted, noise = red_noise(240, r, seed)
        assert eof(noise, "auto", **options).n_components == 0
        found = eof(planted + 0.7 * noise, "auto", **options)
        assert found.n_components == found.significance().n_significant == 4


@pytest.mark.parametrize("method", ["auto", "tracy-widom", "parallel", "gavish-donoho"])
def test_no_part_of_significance_takes_red_noise_for_signal(method):
    test = eof(red_noise(120, 0.8, 0)[1]).significance(method)
    assert test.n_significant == 0 and not (test.tracy_widom.p_value < 0.05).any()
    assert test.variance[0] < 1.2 * test.bulk_edges[1] and np.isnan(test.debiased_variance).all()


def test_errors_that_gaps_leave_in_the_seasonal_cycle_are_no_modes():
    for seed in range(3):
        gappy = field(seed=seed)
        gappy.values[np.random.default_rng(seed + 9).random(gappy.shape) < 0.2] = np.nan
        assert eof(gappy, "auto").n_components == eof(gappy, 20).significance().n_significant == 4


def test_the_command_with_no_mode_above_the_noise(cli, tmp_path):
    red_noise(120, 0.8, 0)[1].to_netcdf(tmp_path / "noise.nc")
    assert "0 components" in cli("climate", tmp_path / "noise.nc", "-k", "auto", "-o", tmp_path / "out")
    assert ea.load(tmp_path / "out/model.npz").significance().n_significant == 0


@pytest.mark.parametrize("mark", [-9999.0, -99.9, 1e15, 1e20])
@pytest.mark.parametrize("steps", [slice(5, 6), slice(None)])
def test_an_undeclared_mark_in_new_steps_is_refused(sst, fit, mark, steps):
    new, gappy = sst.copy(), sst.copy()
    new[5, 4, 3], gappy[5, 4, 3] = mark, np.nan
    with pytest.raises(ea.InputError, match=r"lat=30.0, lon=90.0 and time 1980-06-01.*--fill-value"):
        fit.project(new[steps])
    np.testing.assert_array_equal(fit.project(new[steps], fill_value=mark).scores, fit.project(gappy[steps]).scores)


def test_a_mark_is_found_before_a_season_is_averaged(sst):
    marked = sst.copy()
    marked[12, 4, 3] = -9999
    for attempt in (lambda: eof(marked, season="DJF"), lambda: eof(sst, season="DJF").project(marked)):
        with pytest.raises(ea.InputError, match=r"time 1981-01-01.*--fill-value -9999"):
            attempt()


def test_anomalies_and_whole_values_are_not_taken_for_each_other(sst, fit):
    with pytest.raises(ea.InputError, match="give --anomalies"):
        fit.project(monthly_anomalies(sst))
    with pytest.raises(ea.InputError, match="Leave out --anomalies"):
        fit.project(sst, anomalies=True)


def test_new_steps_lose_the_fitted_climatology_and_not_their_own(sst):
    fit = eof(sst[:60], 4)
    new = sst[60:] + 1
    expected = (new.groupby("time.month") - sst[:60].groupby("time.month").mean()) * fit.weights * fit.patterns
    projection = fit.project(new)
    np.testing.assert_allclose(projection.scores, expected.sum(["lat", "lon"]), atol=1e-9)
    np.testing.assert_allclose(projection.indices, fit.transform(new, whiten=True))
    np.testing.assert_allclose(fit.transform(new[7]), projection.scores[7:8])
    np.testing.assert_allclose(fit.transform(projection.reconstruct()), projection.scores, atol=1e-9)
    given = fit.project(monthly_anomalies(sst[:60]).drop_vars("time"), anomalies=True)
    np.testing.assert_allclose(given.scores, fit.scores, atol=1e-9)


@pytest.mark.parametrize("options", [{"detrend": True, "base": "1981:1983"}, {"season": "DJF"}, {"scale": True}])
def test_new_fields_are_aligned_by_coordinates(sst, options):
    fit = eof(sst, 4, region="lat=-30:60,lon=-90:90", **options)
    moved = sst.assign_coords(lon=("lon", np.float32((sst.lon + 180) % 360 - 180 + 1e-5), LON)).sortby("lon")
    moved = moved.sortby("lat", ascending=False).transpose("lon", "lat", "time").rename(lat="y", lon="x").rename("ts")
    xr.testing.assert_allclose(fit.project(moved).indices, fit.indices, atol=1e-9)


def test_new_steps_with_gaps(sst, fit):
    new = sst.where(np.random.default_rng(0).random(sst.shape) > 0.2)
    new[3] = np.nan
    projection = fit.project(new)
    assert xr.corr(projection.indices, fit.indices, "time")[:4].min() > 0.99
    assert [change.action for change in projection.changes] == ["dropped", "imputed"]


def test_new_fields_that_do_not_match_are_refused(sst, fit):
    winters = eof(sst.where(sst.time.dt.month < 3, drop=True))
    for model, new, words in [
        (fit, sst.isel(lon=slice(1, None)), "lacks these values of 'lon'"),
        (fit, (sst - 273.15).assign_attrs(units="degC"), "units"),
        (fit, sst.resample(time="YS").mean(), "a year apart"),
        (fit, sst.drop_vars("time"), "time axis"),
        (winters, sst, "no climatology"),
        (eof(sst[::12], 2), sst, "one step a year"),
    ]:
        with pytest.raises(ea.InputError, match=words):
            model.project(new)


def test_a_saved_fit_does_all_that_it_did(tmp_path):
    sst = field(calendar="360_day", dtype=np.float32)
    fit = eof(sst, 4, rotate=("varimax", 3), detrend=True)
    fit.save(tmp_path / "fit.npz")
    loaded = ea.load(tmp_path / "fit.npz")
    xr.testing.assert_identical(loaded.to_dataset(), fit.to_dataset())
    xr.testing.assert_identical(loaded.reconstruct(), fit.reconstruct())
    assert repr(loaded) == repr(fit)


def test_the_command_writes_cf_netcdf_and_a_model_that_projects(tmp_path, cli):
    sst = field(calendar="noleap").assign_attrs(units="<b>$K^$")
    sst.to_netcdf(tmp_path / "a.nc")
    options = ["--region", "lat=-40:60", "--detrend", "--rotate", "varimax", "--sign", "lat=20,lon=-90", "-k", 3]
    cli("climate", tmp_path / "a.nc", "-o", tmp_path / "fit", *options)
    fit = eof(sst, 3, region="lat=-40:60", detrend=True, rotate="varimax", sign="lat=20,lon=-90")
    written = xr.load_dataset(tmp_path / "fit/eof.nc")
    xr.testing.assert_allclose(written, fit.to_dataset())
    assert written.Conventions.startswith("CF-") and written.lat.standard_name == "latitude"
    summary = json.loads((tmp_path / "fit/summary.json").read_text())
    assert (summary["n_rows"], summary["n_columns"], len(summary["north"]["error"])) == (96, 66, 3)
    assert pl.read_csv(tmp_path / "fit/loadings.csv")[0, 0] == "lat=-40 lon=0"
    page = (tmp_path / "fit/report.html").read_text()
    assert "modes after varimax" in page and "<b>$K" not in page and "&lt;b&gt;$K" in page and "North" in page

    cli("project", tmp_path / "fit/model.npz", tmp_path / "a.nc", "-o", tmp_path / "new")
    indices = xr.load_dataset(tmp_path / "new/indices.nc")
    xr.testing.assert_allclose(indices.rotated_indices, fit.rotated.indices, atol=1e-9)
    np.testing.assert_allclose(pl.read_csv(tmp_path / "new/indices.csv")[:, 1:4], fit.indices, atol=1e-9)
    assert ea.load(tmp_path / "fit/model.npz").times is None


def test_every_kind_of_grid_is_drawn_and_written(tmp_path):
    from eigenaxis.report.style import new_axes

    sst = field(36, land=False)
    layers = xr.concat([sst, 2 * sst], xr.DataArray(["a", "b"], dims="run"))
    others = {"polar": polar_grid(8)[0], "layers": layers, "section": layers.mean("lon"), "zonal": sst.mean("lon")}
    fit = eof({"sst": sst, **others}, 2)
    for name in ("sst", *others):
        ax = fit.plot.map(2, variable=name, ax=new_axes())
        drawn = ax.collections[0].get_array() if ax.collections else ax.lines[0].get_ydata()
        assert np.abs(drawn).max() == pytest.approx(float(abs(fit.regression[name].sel(mode=2)).max()))
    fit.write(tmp_path, report=False)
    assert xr.load_dataset(tmp_path / "eof.nc").polar_regression.shape == (2, 8, 8)


def test_a_model_of_the_first_format_still_projects():
    fit, sst = ea.load(Path(__file__).parents[1] / "models/climate.npz"), field(calendar="noleap")
    assert fit.variance_ratio[0] == pytest.approx(0.636491, abs=1e-6)
    projection = fit.project(sst)
    np.testing.assert_allclose(projection.scores, fit.scores, atol=1e-9)
    xr.testing.assert_allclose(projection.rotated_indices, fit.rotated.indices, atol=1e-9)
    assert float(abs(projection.reconstruct() - sst).mean()) < 1


def test_promax_modes_give_the_same_field_with_correlated_indices(sst):
    fit = eof(sst, 4, rotate="promax")
    rotated, plain, anomalies = fit.rotated, fit.rotate("promax", 4), monthly_anomalies(sst)
    assert "promax" in repr(rotated) and fit.varimax().method == "varimax"
    np.testing.assert_allclose(rotated.variance, plain.variance)
    np.testing.assert_allclose(np.abs(np.cov(rotated.indices.T)), np.abs(plain.correlation), atol=1e-9)
    xr.testing.assert_allclose(rotated.reconstruct(), fit.reconstruct())
    expected = xr.corr(rotated.indices, anomalies, "time").transpose(*rotated.correlation.dims)
    np.testing.assert_allclose(rotated.correlation, expected, atol=1e-9)


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("pole", [80, 90])
def test_regression_maps_of_a_wide_field(pole, scale):
    array = field(48, np.linspace(-pole, pole, 19), np.arange(0, 360, 10), dtype=np.float32)
    fit = eof(array, 4, scale=scale, solver="gram")
    expected = xr.cov(fit.indices, monthly_anomalies(array), "time").transpose(*fit.regression.dims)
    np.testing.assert_allclose(fit.regression, expected, atol=1e-3)
