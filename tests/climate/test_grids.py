"""Areas, regions and levels."""

import numpy as np
import pytest
import xarray as xr

import eigenaxis as ea
from eigenaxis.climate import eof
from tests.climate.fields import LAT, LON, assert_eofs, assert_same, field, monthly_anomalies


def assert_areas(fit, areas, rtol):
    ratio = (fit.weights**2 / areas).values
    np.testing.assert_allclose(ratio / ratio.mean(), 1, rtol=rtol)


def polar_grid(size=30):
    """A stereographic grid over the pole, its corners, and its exact relative areas."""

    def angles(x, y):
        return 90 - np.degrees(2 * np.arctan(np.hypot(x, y))), np.degrees(np.arctan2(y, x))

    x, y = np.meshgrid(*2 * [np.linspace(-0.5, 0.5, size)])
    half = 0.5 / (size - 1)
    corners = angles(x[..., None] + half * np.array([-1, 1, 1, -1]), y[..., None] + half * np.array([-1, -1, 1, 1]))
    array = field(36, np.arange(size), np.arange(size), land=False).drop_vars(["lat", "lon"]).rename(lat="y", lon="x")
    lat, lon = angles(x, y)
    array = array.assign_coords(nav_lat=(("y", "x"), lat, LAT), nav_lon=(("y", "x"), lon, LON))
    return array, corners, xr.DataArray(1 / (1 + x**2 + y**2) ** 2, dims=("y", "x"))


def test_gaussian_grid():
    nodes, weights = np.polynomial.legendre.leggauss(32)
    sst = field(36, np.degrees(np.arcsin(nodes)), land=False)
    assert_areas(eof(sst, 1), sst.lat.copy(data=weights), 0.01)


def test_uneven_grid_with_and_without_bounds():
    north, east = 85 * np.sinh(np.linspace(-1.5, 1.5, 41)) / np.sinh(1.5), np.geomspace(100, 300, 21)
    sst = field(36, (north[1:] + north[:-1]) / 2, (east[1:] + east[:-1]) / 2, land=False)
    areas = sst.lat.copy(data=np.diff(np.sin(np.radians(north)))) * sst.lon.copy(data=np.diff(east))
    assert_areas(eof(sst, 1), areas, 0.06)  # The outermost edges can only be guessed.
    dataset = sst.to_dataset()
    for name, edges in (("lat", north), ("lon", east)):
        dataset[f"{name}_edges"] = (name, "two"), np.column_stack([edges[:-1], edges[1:]])
        dataset[name].attrs["bounds"] = f"{name}_edges"
    assert_areas(eof(dataset, 1), areas, 1e-9)


def test_a_repeated_meridian_counts_once():
    sst = field()
    assert_same(eof(xr.concat([sst, sst.isel(lon=[0]).assign_coords(lon=[360.0])], "lon")), eof(sst))


def test_curvilinear_areas_from_spacing_corners_or_measures():
    array, corners, areas = polar_grid()
    assert_areas(eof(array, 1), areas, 0.03)
    dataset = array.to_dataset()
    for name, values in zip(("nav_lat", "nav_lon"), corners, strict=True):
        dataset[f"corners_{name}"] = ("y", "x", "corner"), values
        dataset[name].attrs["bounds"] = f"corners_{name}"
    assert_areas(eof(dataset, 1), areas, 2e-3)
    dataset["areacello"] = 1e9 * areas**2
    dataset.sst.attrs["cell_measures"] = "area: areacello"
    assert_eofs(eof(dataset), monthly_anomalies(array), areas**2 / (areas**2).max())


def test_curvilinear_region_and_projection():
    array, _, areas = polar_grid()
    fit = eof(array, 3, region="lat=50:80,lon=100:-120", weights=areas)
    inside = (abs(array.nav_lat - 65) <= 15) & ((array.nav_lon - 100) % 360 <= 140)
    assert_eofs(fit, monthly_anomalies(array).where(inside), areas / areas.max())
    flipped = array.isel(y=slice(None, None, -1)).transpose("x", "time", "y").rename(x="i", y="j")
    np.testing.assert_allclose(fit.transform(flipped), fit.scores, atol=1e-9)
    with pytest.raises(ea.InputError, match="Regrid"):
        fit.project(array.assign_coords(nav_lon=array.nav_lon + 1))


def test_cells_of_unknown_area_are_refused():
    sst = field()
    listed = sst.stack(cell=("lat", "lon"))
    for unknown in (listed, sst.drop_vars(["lat", "lon"]).rename(lat="y", lon="x")):
        with pytest.raises(ea.InputError, match="--weights"):
            eof(unknown)
        assert_eofs(eof(unknown, weights="none"), monthly_anomalies(sst), areas=1.0)
    assert_same(eof(listed, weights="coslat"), eof(sst))


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize(
    ("region", "longitudes"),
    [
        ("lat=-20:40,lon=120:-90", [120, 150, 180, 210, 240, 270]),
        ("lat=40N:20S,lon=120E:90W", [120, 150, 180, 210, 240, 270]),
        ({"lat": (-20, 40), "lon": slice(120, 270)}, [120, 150, 180, 210, 240, 270]),
        ("lat=-20:40, lon=-65:65", [0, 30, 60, 300, 330]),
        ("lat=-20:40,lon=-180:180", list(range(0, 360, 30))),
    ],
)
def test_regions_in_either_convention(signed, region, longitudes):
    sst = field()
    given = sst.assign_coords(lon=("lon", (sst.lon.values + 180) % 360 - 180, LON)).sortby("lon") if signed else sst
    fit = eof(given.sortby("lat", ascending=not signed), region=region)
    assert_eofs(fit, monthly_anomalies(sst).sel(lat=slice(-20, 40), lon=longitudes))
    assert sorted(fit.patterns.lon.values % 360) == longitudes and fit.patterns.lon.isin(given.lon).all()


def test_a_region_cut_beforehand_gets_no_weight_for_its_hole():
    sst = field(lon=np.arange(-180.0, 180, 15))
    pacific = sst.where(abs(sst.lon) >= 120, drop=True)
    assert_eofs(eof(pacific), monthly_anomalies(pacific))


def test_levels_are_combined_or_selected():
    layers = xr.concat([field(seed=seed) for seed in range(3)], xr.DataArray([850.0, 500, 250], dims="plev"))
    layers = layers.transpose("lat", "plev", "time", "lon")
    fit = eof(layers)
    assert_eofs(fit, monthly_anomalies(layers))
    assert fit.patterns.dims == ("mode", "lat", "plev", "lon") and "3 values of plev" in repr(fit)
    assert_eofs(eof(layers, level="plev=850,250"), monthly_anomalies(layers.sel(plev=[850, 250])))
    middle = eof(layers, level=500)
    assert_same(middle, eof(field(seed=1)))
    assert middle.patterns.dims == ("mode", "lat", "lon") and middle.patterns.plev == 500
    for new in (layers, layers.sel(plev=500), field(seed=1)):
        np.testing.assert_allclose(middle.transform(new), middle.scores, atol=1e-9)
    for wrong in (layers.sel(plev=[850]), layers.sel(plev=850)):
        with pytest.raises(ea.InputError, match="plev"):
            middle.project(wrong)
    with pytest.raises(ea.InputError, match="850"):
        eof(layers, level=700)


def test_zonal_means():
    zonal = field(land=False).mean("lon")
    assert_eofs(eof(zonal, 3), monthly_anomalies(zonal))
