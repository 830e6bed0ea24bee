"""Error rates by simulation: python -m benchmarks.calibration counts|limits|bootstrap [RUNS]"""

import sys
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

import eigenaxis as ea

METHODS = ("auto", "tracy-widom", "parallel", "gavish-donoho")


def spiked(rng, n, p, strengths=(), noisiest=1.0):
    """Noise whose deviations run from 1 to `noisiest`, plus spikes of `strengths` times the largest noise variance."""
    noise = rng.standard_normal((n, p)) * np.geomspace(1, noisiest, p)
    axes = np.linalg.qr(rng.standard_normal((p, len(strengths))))[0]
    return noise + rng.standard_normal((n, len(strengths))) * np.sqrt(strengths) * noisiest @ axes.T


def factors(rng, n, p, count):
    """Each column loads 0.5 to 0.9 on one of `count` factors, as in a questionnaire."""
    loadings = rng.uniform(0.5, 0.9, p)
    common = rng.standard_normal((n, count))[:, np.arange(p) % count]
    return common * loadings + rng.standard_normal((n, p)) * np.sqrt(1 - loadings**2)


# Name, true count, whether to scale, and how to draw.
CASES = [
    ("white noise, 1,000 x 20", 0, False, lambda rng: spiked(rng, 1000, 20)),
    ("white noise, 100 x 100", 0, False, lambda rng: spiked(rng, 100, 100)),
    ("white noise, 30 x 500", 0, False, lambda rng: spiked(rng, 30, 500)),
    ("scaled noise, 50 x 4", 0, True, lambda rng: spiked(rng, 50, 4)),
    ("scaled noise, 30 x 8", 0, True, lambda rng: spiked(rng, 30, 8)),
    ("noise of sd 1 to 5, 300 x 30", 0, False, lambda rng: spiked(rng, 300, 30, noisiest=5)),
    ("noise of sd 1 to 5, 40 x 300", 0, False, lambda rng: spiked(rng, 40, 300, noisiest=5)),
    ("scaled log-normal noise, 100 x 10", 0, True, lambda rng: np.exp(spiked(rng, 100, 10))),
    ("scaled 0/1 noise, 5% ones, 40 x 200", 0, True, lambda rng: rng.random((40, 200)) < 0.05),
    ("0/1 noise, 5% ones, 40 x 200", 0, False, lambda rng: rng.random((40, 200)) < 0.05),
    ("scaled log-normal noise, 40 x 200", 0, True, lambda rng: np.exp(spiked(rng, 40, 200))),
    ("Student noise, 3 degrees, 100 x 100", 0, False, lambda rng: rng.standard_t(3, (100, 100))),
    ("rows of sd 1 to 3, 40 x 500", 0, False, lambda rng: spiked(rng, 500, 40, noisiest=3).T),
    ("rows of sd 1 to 3, 500 x 40", 0, False, lambda rng: spiked(rng, 40, 500, noisiest=3).T),
    ("spikes 4, 2, 1, 500 x 40", 3, False, lambda rng: spiked(rng, 500, 40, (4, 2, 1))),
    ("spikes 60, 40, 20, 40 x 500", 3, False, lambda rng: spiked(rng, 40, 500, (60, 40, 20))),
    ("spikes 1000, 30, 3, 200 x 30", 3, False, lambda rng: spiked(rng, 200, 30, (1000, 30, 3))),
    ("spikes 10, 6, 3, noise of sd 1 to 3, 300 x 30", 3, False, lambda rng: spiked(rng, 300, 30, (10, 6, 3), 3)),
    ("spikes 4, 3, 2, rows of sd 1 to 3, 300 x 100", 3, False, lambda rng: spiked(rng, 100, 300, (4, 3, 2), 3).T),
    ("1 factor, scaled, 50 x 4", 1, True, lambda rng: factors(rng, 50, 4, 1)),
    ("2 factors, scaled, 50 x 6", 2, True, lambda rng: factors(rng, 50, 6, 2)),
    ("3 factors, scaled, 100 x 12", 3, True, lambda rng: factors(rng, 100, 12, 3)),
    ("3 factors, scaled, 2,000 x 12", 3, True, lambda rng: factors(rng, 2000, 12, 3)),
]


def counts(runs):
    """The share of runs in which each method finds the true number. Parallel analysis gets a fifth of the runs."""
    print("| Data | True count | " + " | ".join(METHODS) + " |")
    for name, count, scale, draw in CASES:
        rng, right = np.random.default_rng(0), {method: [] for method in METHODS}
        for run in range(runs):
            fit = ea.pca(draw(rng), scale=scale)
            for method in METHODS:
                if method != "parallel" or run % 5 == 0:
                    right[method].append(fit.significance(method).n_significant == count)
        print(
            f"| {name} | {count} | " + " | ".join(f"{np.mean(found):.0%}" for found in right.values()) + " |",
            flush=True,
        )


def persistent(rows, memory):
    """Rows of the same distribution, with that correlation from each to the next."""
    gain = np.sqrt(1 - memory**2)
    return lfilter([gain], [1, -memory], rows, axis=0, zi=(1 - gain) * rows[:1])[0]


class Rows(NamedTuple):
    n: int
    p: int
    scale: bool = False
    noisiest: float = 1
    gaps: float = 0
    memory: float = 0
    serial: bool = False


def limits(runs):
    """The share of ordinary rows past each limit, at alpha 0.05."""
    print("| Data | T², fitted | Q, fitted | T², new | Q, new |")
    cases = {
        "30 x 6, scaled": Rows(30, 6, scale=True),
        "100 x 20, unequal noise": Rows(100, 20, noisiest=3),
        "2,000 x 20, scaled": Rows(2000, 20, scale=True),
        "50 x 500": Rows(50, 500),
        "300 x 20, 30% gaps; whole new rows": Rows(300, 20, gaps=0.3),
        "600 x 20, correlation 0.9 from row to row": Rows(600, 20, memory=0.9),
        "the same with `serial=True`": Rows(600, 20, memory=0.9, serial=True),
    }
    for name, case in cases.items():
        rng, rates = np.random.default_rng(0), []
        for _ in range(runs):
            data = spiked(rng, case.n + 200, case.p, (10 * case.p, 5 * case.p), case.noisiest)
            rows = persistent(data[: case.n], case.memory)
            if case.gaps:
                rows[rng.random(rows.shape) < case.gaps] = np.nan
            fit = ea.pca(rows, 2, scale=case.scale, missing="impute")
            found = (fit.diagnose(new, serial=case.serial) for new in (None, data[case.n :]))
            rates.append([rate.mean() for rows in found for rate in (rows.t2 > rows.t2_limit, rows.q > rows.q_limit)])
        print(f"| {name} | " + " | ".join(f"{rate:.1%}" for rate in np.mean(rates, axis=0)) + " |", flush=True)


def bootstrap(runs):
    """How often 95% intervals hold the true variances and loadings of two spikes."""
    print("| Data | Variances | Loadings |")
    for n, p, memory, serial in [
        (50, 5, 0, False),
        (300, 10, 0, False),
        (60, 200, 0, False),
        (600, 10, 0.9, False),
        (600, 10, 0.9, True),
    ]:
        rng, held = np.random.default_rng(0), []
        strengths = np.array([4.0, 1.0]) * p
        for _ in range(runs):
            axes = np.linalg.qr(rng.standard_normal((p, 2)))[0]
            rows = rng.standard_normal((n, p)) + rng.standard_normal((n, 2)) * np.sqrt(strengths) @ axes.T
            fit = ea.pca(persistent(rows, memory), 2)
            found, axes = fit.bootstrap(serial=serial), axes * np.sign((axes * fit.loadings).sum(axis=0))
            pairs = (found.variance, strengths + 1), (found.loadings, axes)
            held.append([((low <= truth) & (truth <= high)).mean() for (low, high), truth in pairs])
        name = f"{n} x {p}" + f", correlation {memory} from row to row" * bool(memory)
        name = "the same with `serial=True`" if serial else name
        print(f"| {name} | " + " | ".join(f"{rate:.0%}" for rate in np.mean(held, axis=0)) + " |", flush=True)


if __name__ == "__main__":
    study, runs = {"counts": (counts, 500), "limits": (limits, 200), "bootstrap": (bootstrap, 100)}[sys.argv[1]]
    study(int(sys.argv[2]) if len(sys.argv) > 2 else runs)
