"""The command in a process of its own, where its start-up decides what xarray finds imported."""

import json
import subprocess
import sys

from tests.climate.fields import field


def test_the_command_runs_in_a_new_process(tmp_path):
    sst = field()
    sst.to_netcdf(tmp_path / "sst.nc")
    subprocess.run([sys.executable, "-m", "eigenaxis", "climate", "sst.nc", "--no-report"], cwd=tmp_path, check=True)
    summary = json.loads((tmp_path / "eigenaxis-results" / "summary.json").read_text())
    assert summary["n_rows"] == sst.sizes["time"]
