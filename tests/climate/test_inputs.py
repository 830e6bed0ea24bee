"""Files and xarray objects as people save them, and damaged ones."""

import contextlib
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import netCDF4
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import eigenaxis as ea
from eigenaxis.climate import eof
from eigenaxis.climate.axes.periods import in_period, season_months
from eigenaxis.climate.axes.places import Place
from eigenaxis.climate.inputs.reading import _boxes
from tests.climate.fields import assert_eofs, assert_same, field, monthly_anomalies


@pytest.fixture(scope="module")
def plain():
    return eof(field())


def with_time(values, **attrs):
    return field().assign_coords(time=("time", values, attrs))


@pytest.mark.parametrize("format", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_axes_are_found_by_metadata_in_any_order(tmp_path, plain, format):
    dataset = field().rename(time="a", lat="b", lon="c").transpose("c", "a", "b").to_dataset()
    dataset["mask"], dataset["series"] = dataset.sst.isel(a=0, drop=True), dataset.sst.mean(["b", "c"])
    dataset.to_netcdf(tmp_path / "a.nc", format=format, encoding={"sst": {"_FillValue": -999.0}})
    fit = eof(tmp_path / "a.nc")
    assert_same(fit, plain)
    assert fit.patterns.dims == ("mode", "c", "b") and fit.indices.dims == ("a", "mode")


def test_many_files_in_any_order_each_with_its_own_packing_and_epoch(tmp_path):
    sst, exact = field(calendar="noleap"), []
    for name, year in zip("hgfedcba", range(1980, 1988), strict=True):
        packing = {"dtype": "int16", "scale_factor": np.float32(year / 9e5), "add_offset": np.float32(288.1)}
        encoding = {"sst": packing | {"_FillValue": -32767}, "time": {"units": f"days since {year}-01-01"}}
        sst.sel(time=str(year)).to_netcdf(tmp_path / f"{name}.nc", encoding=encoding)
        raw = xr.load_dataarray(tmp_path / f"{name}.nc", mask_and_scale=False)
        exact.append(raw.where(raw != -32767).astype(float) * float(raw.scale_factor) + float(raw.add_offset))
    for source in (tmp_path, tmp_path / "*.nc", sorted(tmp_path.iterdir())):
        assert_eofs(eof(source), monthly_anomalies(xr.concat(exact, "time")))
    with pytest.raises(ea.InputError, match=r"1987-01-01 .* twice .*a\.nc"):
        eof([tmp_path / "a.nc", tmp_path])


def test_one_step_a_file(tmp_path):
    sst = field(6, freq="YS")
    for step in range(6):
        sst[step].to_netcdf(tmp_path / f"{step}.nc")
    assert_eofs(eof(tmp_path, 3), sst)


def test_files_on_other_grids_or_in_other_units_are_refused():
    early, late = field()[:48], field()[48:]
    assert_same(eof([early, late.sortby("lat", ascending=False)]), eof(field()))
    for wrong in (late.assign_attrs(units="degC"), late.assign_coords(lon=late.lon + 1)):
        with pytest.raises(ea.InputError, match="DataArray 2"):
            eof([early, wrong])
    with pytest.raises(ea.InputError, match="another grid"):
        eof([early.isel(lat=slice(4)), late])


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_zarr_and_dask(tmp_path, plain):
    lazy = field().chunk(time=10, lon=5)
    lazy.to_zarr(tmp_path / "sst.zarr")
    assert_same(eof(tmp_path / "sst.zarr"), plain)
    assert_same(eof(lazy), plain)


def test_several_variables_are_listed(tmp_path, cli):
    xr.Dataset({"sst": field(), "slp": field(seed=1)}).to_netcdf(tmp_path / "a.nc")
    message = cli("climate", tmp_path / "a.nc", "-o", tmp_path / "out", status=2)
    assert all(word in message for word in ("'sst'", "'slp'", "--variable", "a.nc"))
    assert_same(eof(tmp_path / "a.nc", variable="slp"), eof(field(seed=1)))
    assert set(eof(tmp_path / "a.nc", variable="sst,slp").patterns) == {"sst", "slp"}


def test_valid_range_unsigned_bytes_and_unwritten_steps(tmp_path):
    counts = ((field() - 240) * 2.5).round().clip(0, 249)
    stored = counts.fillna(254).astype(np.uint8).astype(np.int8)
    stored.assign_attrs(_Unsigned="true", valid_range=np.uint8([0, 250]).view(np.int8)).to_netcdf(tmp_path / "a.nc")
    assert_eofs(eof(tmp_path / "a.nc"), monthly_anomalies(counts))
    field().to_netcdf(tmp_path / "b.nc", encoding={"sst": {"_FillValue": None}}, unlimited_dims=["time"])
    with netCDF4.Dataset(tmp_path / "b.nc", "a") as file:
        file["time"][96] = file["time"][95] + 31
    assert_eofs(eof(tmp_path / "b.nc"), monthly_anomalies(field()))


MONTHS = np.arange(96)
DIGITS = (1980 + MONTHS // 12) * 100 + MONTHS % 12 + 1


@pytest.mark.parametrize(
    ("values", "attrs"),
    [
        (MONTHS + 240.5, {"units": "months since 1960-01-01", "calendar": "360"}),
        (MONTHS, {"units": "months since 1980-1-1"}),
        (np.round(MONTHS / 12, 3), {"units": "years since 1980-01-01"}),
        (DIGITS, {"units": "YYYYMM"}),
        (100 * DIGITS + 15.5, {"units": "day as %Y%m%d.%f"}),
        (30.4375 * MONTHS, {"units": "Days since 1980-01-01 00:00:0.0"}),
        (np.datetime_as_string(field().time.values, "D"), {}),
    ],
)
def test_other_ways_to_write_months(plain, values, attrs):
    fit = eof(with_time(values, **attrs))
    assert_same(fit, plain)
    assert fit.row_labels[0].startswith("1980-01")


def test_months_stamped_at_their_end_are_placed_by_their_bounds():
    edges = field(97).time.values
    dataset = with_time(edges[1:], bounds="edges").to_dataset()
    dataset["edges"] = ("time", "two"), np.column_stack([edges[:-1], edges[1:]])
    assert_same(eof(dataset, 3, season="DJF"), eof(field(), 3, season="DJF"))
    with pytest.raises(ea.InputError, match="lost the time bounds"):
        eof(dataset).project(dataset.sst)


@pytest.mark.parametrize(
    "unknown",
    [
        with_time(MONTHS),
        with_time(MONTHS, units="fortnights since the flood"),
        with_time(30 * MONTHS, units="days since 1980-01-01", calendar="martian"),
        with_time(np.where(MONTHS == 3, np.nan, 30 * MONTHS), units="days since 1980-01-01"),
        field().drop_vars("time"),
    ],
)
def test_a_time_axis_that_is_not_understood_is_named(unknown):
    with pytest.raises(ea.InputError, match=r"time axis 'time'.*--keep-seasonal"):
        eof(unknown)
    assert_eofs(eof(unknown, keep_seasonal=True), field())


def test_a_time_axis_that_is_not_marked():
    unmarked = field().drop_vars("time").rename(time="record")
    with pytest.raises(ea.InputError, match=r"record.*--time"):
        eof(unmarked)
    assert_eofs(eof(unmarked, time="record", keep_seasonal=True), field())


@pytest.mark.parametrize("format", ["NETCDF3_CLASSIC", "NETCDF4"])
@pytest.mark.parametrize("kept", [0, 3, 200, 30_000, -8])
def test_truncated_files_are_refused(tmp_path, cli, format, kept):
    path = tmp_path / "cut.nc"
    field().to_netcdf(path, format=format)
    path.write_bytes(path.read_bytes()[:kept])
    assert "cut.nc" in cli("climate", path, "-o", tmp_path / "out", status=2)
    assert not (tmp_path / "out").exists()


def test_a_huge_store_that_was_never_filled_is_refused(tmp_path, cli):
    import dask.array

    empty = xr.DataArray(dask.array.zeros((20000, 1000, 1000), chunks=(5000, -1, -1)), dims=("time", "lat", "lon"))
    empty.to_dataset(name="t").to_zarr(
        tmp_path / "empty.zarr", compute=False, consolidated=False, encoding={"t": {"chunks": (1, 50, 50)}}
    )
    assert "never filled" in cli("climate", tmp_path / "empty.zarr", "-o", tmp_path / "out", status=2)


def test_a_level_in_hectopascals_is_not_taken_for_pascals():
    layers = [field(seed=seed) for seed in range(2)]
    both = xr.concat(layers, xr.DataArray([50000.0, 500.0], dims="plev", attrs={"units": "Pa"}))
    with pytest.raises(ea.InputError, match="500hPa or 500Pa"):
        eof(both, level=500)
    for level, layer in (("500hPa", 0), (50000, 0), ("plev=500 Pa", 1), ("5mb", 1)):
        assert_same(eof(both, level=level), eof(layers[layer]))


def test_mislabelled_absent_and_oversized_files_are_refused(tmp_path, cli):
    (tmp_path / "table.nc").write_text("a,b\n1,2\n" * 100)
    (tmp_path / "store.zarr").mkdir()
    (tmp_path / "store.zarr/zarr.json").write_text("{")
    field().mean(["lat", "lon"]).to_netcdf(tmp_path / "series.nc")
    with netCDF4.Dataset(tmp_path / "huge.nc", "w") as file:
        for name in ("time", "lat", "lon"):
            file.createDimension(name, 10**5)
        file.createVariable("sst", "f4", ("time", "lat", "lon"), chunksizes=(1, 100, 100))
    for name in ("table.nc", "store.zarr", "series.nc", "huge.nc", "absent.nc"):
        assert name in cli("climate", tmp_path / name, "-o", tmp_path / "out", status=2)


@pytest.mark.parametrize("encoding", [{}, {"zlib": True, "complevel": 1, "chunksizes": (1, 90, 120)}])
@pytest.mark.parametrize("options", [{}, {"season": "DJF", "region": "lon=-150:150"}])
def test_a_field_larger_than_the_budget(tmp_path, encoding, options):
    sst = field(240, np.linspace(-89, 89, 90), np.arange(0, 360, 3), dtype=np.float32)
    sst.to_netcdf(tmp_path / "a.nc", encoding={"sst": encoding})
    whole = eof(sst, 3, **options)
    tracemalloc.start()
    fit = eof(tmp_path / "a.nc", 3, memory="3MB", **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_same(fit, whole, 1e-4)
    assert peak < 0.7 * sst.nbytes
    np.testing.assert_allclose(fit.transform(tmp_path / "a.nc", memory="3MB"), fit.scores, atol=0.02)


def test_torch_and_dask_back_ends(tmp_path, plain):
    distributed = pytest.importorskip("distributed")
    field().to_netcdf(tmp_path / "a.nc")
    with distributed.Client(processes=False, n_workers=1, dashboard_address=None) as client:
        for source in (tmp_path / "a.nc", field()):
            assert_same(eof(source, scheduler=client), plain)
    pytest.importorskip("torch")
    xr.testing.assert_allclose(eof(field(), device="torch:cpu").regression, plain.regression, atol=1e-7)


def test_fits_from_several_threads_and_pickles(tmp_path, plain):
    field().to_netcdf(tmp_path / "a.nc")
    with ThreadPoolExecutor(4) as pool:
        for fit in pool.map(eof, 8 * [tmp_path / "a.nc"]):
            xr.testing.assert_allclose(pickle.loads(pickle.dumps(fit)).regression, plain.regression)


@given(st.lists(st.integers(1, 4), min_size=1, max_size=4), st.data())
def test_boxes_make_up_any_range_of_cells(shape, data):
    cells = np.arange(np.prod(shape)).reshape(shape)
    start, stop = sorted(data.draw(st.tuples(*2 * [st.integers(0, cells.size)])))
    assert [cell for box in _boxes(tuple(shape), start, stop) for cell in cells[box].flat] == list(range(start, stop))


@given(st.lists(st.sampled_from([*"=:,-. NSEWDJF019", "lat", "lon", "1982", "Dec", "nan", "1e9"])).map("".join))
def test_option_texts_are_understood_or_refused(plain, text):
    with contextlib.suppress(ea.InputError):
        assert Place.parse(str(place := Place.parse(text, "region")), "region") == place
    with contextlib.suppress(ea.InputError):
        assert set(season_months(text)) <= set(range(1, 13))
    with contextlib.suppress(ea.InputError):
        assert in_period(plain.times, text, "period").any()


@pytest.mark.parametrize("season", ["DJF", "djf", "Dec-Feb", "12,1,2", "1,2,12", [12, 1, 2], "December:February"])
def test_ways_to_write_a_season(season):
    assert season_months(season) == (12, 1, 2)


@pytest.mark.parametrize(
    "options",
    [
        {"region": (20, 80, -80, 40)},
        {"region": "lat=70:80"},
        {"period": "2050:2060"},
        {"period": "1985:1981"},
        {"season": "winter"},
        {"level": 500},
        {"variable": "tas"},
        {"weights": "sqrt"},
        {"sign": "lat=89,lon=0"},
        {"rotate": ("varimax", 11)},
        {"rotate": "oblimin"},
        {"max_missing": 1},
        {"time": "t"},
    ],
)
def test_options_that_cannot_be_met(options):
    with pytest.raises(ea.InputError):
        eof(field(), **options)


@pytest.mark.parametrize("memory", [None, "900kB"])
@pytest.mark.parametrize("chunks", [(1, 2, 14, 24), (35, 1, 3, 7), (96, 2, 5, 24)])
@pytest.mark.parametrize("options", [{}, {"season": "DJF", "level": 2}, {"region": "lat=-30:50,lon=300:100"}])
def test_a_compressed_file_is_inflated_chunk_by_chunk(tmp_path, monkeypatch, chunks, memory, options):
    monkeypatch.setattr("eigenaxis.climate.inputs.opening.LEAST_DEFLATED", 0)
    layers = [field(96, np.linspace(-65, 65, 14), np.arange(0, 360, 15), seed=seed) for seed in (0, 1)]
    array = xr.concat(layers, "lev").assign_coords(lev=[1, 2]).transpose("time", ...)[::-1]
    array.to_netcdf(tmp_path / "sst.nc", encoding={"sst": {"zlib": True, "chunksizes": chunks}})
    assert_same(eof(tmp_path / "sst.nc", 3, memory=memory, **options), eof(array, 3, **options))


def test_time_in_two_dimensions_or_at_two_rates_is_refused(plain):
    array = field()
    folded = array.coarsen(time=12).construct(time=("year", "month")).drop_vars("time")
    with pytest.raises(ea.InputError, match="several dimensions"):
        eof(folded.assign_coords(year=np.arange(1980, 1988)))
    with pytest.raises(ea.InputError, match="days apart"):
        eof([array, field(900, freq="D").assign_coords(time=xr.date_range("1990", periods=900))])
    with pytest.raises(ea.InputError, match="Convert them"):
        plain.project(100 * array.drop_attrs(deep=False))
