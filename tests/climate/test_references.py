"""Public data sets against eofs, xeofs and published indices."""

import json

import numpy as np
import pytest
import xarray as xr

import eigenaxis as ea

ENSO, NAO = "enso_sst/sst_ndjfm_anom.nc", "nao_hgt/hgt_djf.nc"
OSTIA, A1B = "ostia_monthly/ostia_monthly.nc", "a1b_360day/A1B_north_america.nc"


@pytest.mark.parametrize(
    ("file", "reference", "options", "rtol"),
    [
        (ENSO, "coslat", {}, 1e-9),
        (NAO, "coslat", {}, 1e-9),
        (OSTIA, "anom", {}, 1e-4),
        (OSTIA, "raw", {"keep_seasonal": True}, 1e-4),
        (A1B, "raw", {}, 1e-4),
        (A1B, "detrended", {"detrend": True}, 1e-4),
    ],
)
def test_eofs_references(data, file, reference, options, rtol):
    path = data / "climate" / file
    fit, stem = ea.climate.eof(path, **options), f"{path.parent}/ref/eofs_{reference}"
    found = np.column_stack([fit.variance, fit.variance_ratio, fit.north(effective=False).error])
    np.testing.assert_allclose(found, np.loadtxt(f"{stem}_spectrum.txt"), rtol=rtol)
    indices = np.loadtxt(f"{stem}_pcs_unitvar.txt")
    signs = np.sign((indices * fit.indices.values[:, :3]).sum(axis=0))
    np.testing.assert_allclose(fit.indices[:, :3] * signs, indices, atol=10 * rtol)
    with np.load(f"{stem}_maps.npz") as maps:
        for ours, name in ((fit.patterns, "eofs"), (fit.regression, "covariance"), (fit.correlation, "correlation")):
            size = np.nanmax(np.abs(maps[name]))
            np.testing.assert_allclose(ours[:3] * signs[:, None, None], maps[name], atol=10 * rtol * size)


@pytest.mark.parametrize(("file", "share"), [(ENSO, "49.0%"), (NAO, "40.7%")])
def test_the_command_needs_no_options(data, cli, tmp_path, file, share):
    assert share in cli("climate", data / "climate" / file, "-o", tmp_path, "--no-report")
    assert f"{json.loads((tmp_path / 'summary.json').read_text())['variance_ratio'][0]:.1%}" == share


@pytest.mark.parametrize("file", [ENSO, NAO])
def test_varimax_references(data, file):
    path = data / "climate" / file
    rotated = ea.climate.eof(path, rotate="varimax").rotated
    with np.load(path.parent / "ref/xeofs_varimax10.npz") as reference:
        np.testing.assert_allclose(rotated.variance_ratio, reference["ratio"], rtol=1e-4)
        patterns = rotated.patterns.values[:, : reference["components"].shape[1]]
        np.testing.assert_allclose(np.abs(np.nansum(patterns * reference["components"], axis=(1, 2))), 1, atol=1e-6)
        assert np.abs(np.corrcoef(rotated.indices.T, reference["scores"]).diagonal(10)).min() > 1 - 1e-6


def test_raw_monthly_sst_gives_nino34(data):
    sst = xr.load_dataset(data / "climate" / OSTIA).surface_temperature
    nino = sst.sel(longitude=slice(190, 240)).mean(["latitude", "longitude"]).groupby("time.month")
    index = ea.climate.eof(data / "climate" / OSTIA).indices.sel(mode=1)
    assert xr.corr(index, nino - nino.mean()) > 0.98


def test_a_sign_at_the_azores_gives_the_published_nao(data):
    index = ea.climate.eof(data / "climate" / NAO, sign="lat=38,lon=-28").indices.sel(mode=1)
    published = xr.load_dataset(data / "climate/nao_hgt/nao.obs.nc").nao_pc_djf.sel(time=slice(1948, 2012))
    assert np.corrcoef(index, published)[0, 1] > 0.95
