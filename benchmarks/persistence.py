"""How many components `-k auto` keeps of rows in order of time: python -m benchmarks.persistence"""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

import eigenaxis as ea
from eigenaxis.api.series import Series, series_pca

ROWS, COLUMNS = 240, 300
SEEDS = range(1000, 1040)


def red(rng, r, columns=COLUMNS):
    steps = rng.standard_normal((ROWS, columns))
    steps[1:] *= np.sqrt(1 - r**2)
    return lfilter([1], [1, -r], steps, axis=0)


def diffusion(rng, runs=1):
    return red(rng, 0).reshape(runs, -1, COLUMNS).cumsum(axis=1).reshape(ROWS, COLUMNS) / np.sqrt(ROWS / 6)


def smooth(values, width=3):
    return gaussian_filter1d(values, width, axis=1) * np.sqrt(3 * width)


# Each with its number of runs.
NOISES = {
    "white": (lambda rng: red(rng, 0), 1),
    "red, r = 0.9": (lambda rng: red(rng, 0.9), 1),
    "white plus red, r = 0.97": (lambda rng: red(rng, 0) + red(rng, 0.97), 1),
    "red, r = 0.7, smooth over 3 columns": (lambda rng: smooth(red(rng, 0.7)), 1),
    "red, r = 0.7, smooth over 10 columns": (lambda rng: smooth(red(rng, 0.7), 10), 1),
    "free diffusion": (diffusion, 1),
    "diffusion, smooth over 3 columns": (lambda rng: smooth(diffusion(rng)), 1),
    "diffusion in 2 runs from one start": (lambda rng: diffusion(rng, 2), 2),
    "diffusion in 5 runs from one start": (lambda rng: diffusion(rng, 5), 5),
}


def planted(rng):
    return red(rng, 0.8, 3) * [2, 1.4, 1] @ rng.standard_normal((3, COLUMNS))


def kept(values, runs):
    return series_pca(values, "auto", Series(run_starts=range(0, ROWS, ROWS // runs))).n_components


if __name__ == "__main__":
    for name, (noise, runs) in NOISES.items():
        records = [(noise(rng), planted(rng)) for rng in map(np.random.default_rng, SEEDS)]
        plain = np.median([ea.pca(values, "auto").n_components for values, _ in records[:5]])
        alone = sum(kept(values, runs) == 0 for values, _ in records)
        found = sum(kept(values + modes, runs) == 3 for values, modes in records)
        print(f"| {name} | {plain:.0f} | {alone} | {found} |", flush=True)
