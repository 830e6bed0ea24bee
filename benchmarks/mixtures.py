"""Mixtures of known sources, and how well ICA solvers unmix them. Run it to print the Amari distances."""

import warnings

import numpy as np
from scipy import signal

import eigenaxis as ea

SHAPES = {
    "laplace": lambda rng, n: rng.laplace(size=n),
    "uniform": lambda rng, n: rng.uniform(-1, 1, n),
    "student": lambda rng, n: rng.standard_t(5, n),
    "logistic": lambda rng, n: rng.logistic(size=n),
    "exponential": lambda rng, n: rng.exponential(size=n),
    "bimodal": lambda rng, n: rng.choice([-1, 1], n) + 0.5 * rng.standard_normal(n),
    "sine": lambda rng, n: np.sin(rng.uniform(0.02, 0.5) * np.arange(n)),
    "square": lambda rng, n: signal.square(rng.uniform(0.02, 0.5) * np.arange(n)),
    "speech": lambda rng, n: (
        signal.lfilter([1], [1, -rng.uniform(0.3, 0.9)], rng.standard_normal(n))
        * np.repeat(rng.exponential(size=n // 100 + 1), 100)[:n]
    ),
}


def mixture(shapes, n, count, seed=0, noise=0.0):
    """Channels of shape (n, count) with non-zero means, and the matrix that mixed sources of unit variance."""
    rng = np.random.default_rng(seed)
    sources = np.array([SHAPES[shapes[j % len(shapes)]](rng, n) for j in range(count)])
    sources /= sources.std(axis=1, keepdims=True)
    if noise:
        sources += noise * rng.standard_normal(sources.shape)
    mixing = rng.standard_normal((count, count))
    return sources.T @ mixing.T + rng.uniform(-5, 5, count), mixing


def amari(unmixing, mixing):
    """0 where unmixing·mixing is a scaled permutation, and 1 at worst (Amari, Cichocki and Yang, 1996)."""
    product = np.abs(unmixing @ mixing)
    excess = sum((product.sum(axis=axis) / product.max(axis=axis) - 1).sum() for axis in (0, 1))
    return float(excess / (2 * len(product) * (len(product) - 1)))


def scikit_learn(X, **settings):
    from sklearn.decomposition import FastICA

    estimator = FastICA(random_state=0, **settings)
    estimator.fit_transform(X)
    return estimator.components_


def python_picard(X, **settings):
    from picard import picard

    whitening, rotation, _ = picard(X.T, random_state=0, **settings)
    return rotation @ whitening


def eigenaxis(X, **settings):
    estimator = ea.ICA(**settings)
    estimator.fit_transform(X)
    return estimator.components_


SOLVERS = {
    "eigenaxis": eigenaxis,
    "its FastICA": lambda X: eigenaxis(X, algorithm="parallel"),
    "scikit-learn": scikit_learn,
    "picard": python_picard,
    "picard, not orthogonal": lambda X: python_picard(X, ortho=False, extended=True),
}
CASES = [
    (["laplace"], 10_000, 8, 0),
    (["uniform"], 10_000, 8, 0),
    (["logistic"], 10_000, 8, 0),
    (["laplace", "uniform"], 500, 4, 0),
    (["laplace", "uniform", "student", "exponential", "bimodal"], 20_000, 20, 0),
    (["speech", "sine", "square"], 10_000, 6, 0.2),
]

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(f"Median Amari distance x 1000 over 10 mixtures: {' | '.join(SOLVERS)}")
    for shapes, n, count, noise in CASES:
        mixtures = [mixture(shapes, n, count, seed, noise) for seed in range(10)]
        table = np.array([[amari(solve(X), mixing) for solve in SOLVERS.values()] for X, mixing in mixtures])
        best = np.count_nonzero(table[:, 0] <= table[:, 2:].min(axis=1))
        medians = " | ".join(f"{1000 * value:.2f}" for value in np.median(table, axis=0))
        print(f"{count} x {n:,}, {', '.join(shapes)}: {medians} | best in {best} of 10", flush=True)
