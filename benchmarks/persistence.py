"""How many components `-k auto` keeps of rows in order of time: python -m benchmarks.persistence"""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

import eigenaxis as ea
from eigenaxis.api.series import series_count

ROWS, COLUMNS, DRAWS = 240, 300, 40


def red(rng, columns, r):
    steps = rng.standard_normal((ROWS, columns))
    steps[1:] *= np.sqrt(1 - r**2)
    return lfilter([1], [1, -r], steps, axis=0)


NOISES = {
    "white": lambda rng: red(rng, COLUMNS, 0),
    "red, r = 0.5": lambda rng: red(rng, COLUMNS, 0.5),
    "red, r = 0.9": lambda rng: red(rng, COLUMNS, 0.9),
    "white plus red, r = 0.97": lambda rng: red(rng, COLUMNS, 0) + red(rng, COLUMNS, 0.97),
    "red, r = 0.7, smooth in space": lambda rng: 3 * gaussian_filter1d(red(rng, COLUMNS, 0.7), 3, axis=1),
    "free diffusion": lambda rng: red(rng, COLUMNS, 0).cumsum(axis=0) / np.sqrt(ROWS / 6),
}

if __name__ == "__main__":
    for name, noise in NOISES.items():
        plain, alone, planted = [], [], []
        for rng in map(np.random.default_rng, range(DRAWS)):
            values = noise(rng)
            modes = red(rng, 3, 0.8) * [2, 1.4, 1] @ rng.standard_normal((3, COLUMNS))
            plain += [ea.pca(values, "auto").n_components] if len(plain) < 5 else []
            alone.append(ea.pca(values, series_count("auto")).n_components == 0)
            planted.append(ea.pca(values + modes, series_count("auto")).n_components == 3)
        print(f"| {name} | {np.median(plain):.0f} | {sum(alone)} | {sum(planted)} |")
