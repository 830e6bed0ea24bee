"""Error rates by simulation: python -m benchmarks.calibration counts|limits|bootstrap [RUNS]"""

import sys

import numpy as np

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


def limits(runs):
    """The share of ordinary rows past each limit, at alpha 0.05."""
    print("| Data | T², fitted | Q, fitted | T², new | Q, new |")
    for n, p, scale, noisiest in [(30, 6, True, 1), (100, 20, False, 3), (2000, 20, True, 1), (50, 500, False, 1)]:
        rng, rates = np.random.default_rng(0), []
        for _ in range(runs):
            data = spiked(rng, n + 200, p, (10 * p, 5 * p), noisiest)
            fit = ea.pca(data[:n], 2, scale=scale)
            found = fit.diagnose(), fit.diagnose(data[n:])
            rates.append([rate.mean() for rows in found for rate in (rows.t2 > rows.t2_limit, rows.q > rows.q_limit)])
        name = f"{n:,} x {p}" + ", scaled" * scale + ", unequal noise" * (noisiest > 1)
        print(f"| {name} | " + " | ".join(f"{rate:.1%}" for rate in np.mean(rates, axis=0)) + " |", flush=True)


def bootstrap(runs):
    """How often 95% intervals hold the true variances and loadings of two spikes."""
    print("| Data | Variances | Loadings |")
    for n, p in [(50, 5), (300, 10), (60, 200)]:
        rng, held = np.random.default_rng(0), []
        strengths = np.array([4.0, 1.0]) * p
        for _ in range(runs):
            axes = np.linalg.qr(rng.standard_normal((p, 2)))[0]
            fit = ea.pca(rng.standard_normal((n, p)) + rng.standard_normal((n, 2)) * np.sqrt(strengths) @ axes.T, 2)
            found, axes = fit.bootstrap(), axes * np.sign((axes * fit.loadings).sum(axis=0))
            pairs = (found.variance, strengths + 1), (found.loadings, axes)
            held.append([((low <= truth) & (truth <= high)).mean() for (low, high), truth in pairs])
        print(f"| {n} x {p} | " + " | ".join(f"{rate:.0%}" for rate in np.mean(held, axis=0)) + " |", flush=True)


if __name__ == "__main__":
    study, runs = {"counts": (counts, 500), "limits": (limits, 200), "bootstrap": (bootstrap, 100)}[sys.argv[1]]
    study(int(sys.argv[2]) if len(sys.argv) > 2 else runs)
