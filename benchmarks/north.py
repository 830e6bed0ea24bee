"""North's error for a leading mode of red noise, beside the true spread of its variance over many records."""

import numpy as np
import xarray as xr
from scipy.signal import lfilter

import eigenaxis as ea

STEPS, RECORDS = 600, 400


def main() -> None:
    rng = np.random.default_rng(0)
    coords = {"time": xr.date_range("1950", periods=STEPS, freq="MS"), "lat": [-10, 0, 10], "lon": [0, 10, 20, 30]}
    print("lag-1 correlation, true spread, error with the effective size, error with n (each over the variance)")
    for memory in (0.0, 0.5, 0.8, 0.95):
        found = []
        for _ in range(RECORDS):
            index = lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.standard_normal(2 * STEPS))[STEPS:]
            values = index[:, None, None] + 0.3 * rng.standard_normal((STEPS, 3, 4))
            fit = ea.climate.eof(xr.DataArray(values, coords), 1)
            found.append((fit.variance[0], fit.north().error[0], fit.north(effective=False).error[0]))
        variance, effective, plain = np.transpose(found)
        print(memory, *(f"{size / variance.mean():.1%}" for size in (variance.std(), effective.mean(), plain.mean())))


if __name__ == "__main__":
    main()
