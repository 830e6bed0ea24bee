"""Each source's own density, by its score ψ = −p'/p (Pham and Garat, 1997).

ψ is a sum of six functions. The best coefficients solve E[f·fᵀ]·c = E[f'], which needs no knowledge of p.

    1, y          a Gaussian
    tanh y        heavy tails, or with a minus sign two modes: the function of FastICA and Infomax
    tanh a·y      a sharp peak, as in speech and in sparse signals
    y³            light tails, as in uniform and periodic signals
    tanh² y       skew
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from eigenaxis.methods.ica.signals import Signals
from eigenaxis.runtime.arrays import Array

ONE, LINE, SOFT, SHARP, CUBE, SKEW = range(6)
# Keeps the score finite for a source of few distinct values.
RIDGE = 1e-4


@dataclass(frozen=True)
class Densities:
    """`information` is Fisher's, E[ψ²]: 1 for a Gaussian, and larger the easier a source is to find."""

    coefficients: Array
    sharpness: Array
    information: Array


def fit_densities(signals: Signals, unmixing: Array) -> Densities:
    xp = signals.xp
    (spread,) = signals.means(unmixing, lambda y, _: (xp.abs(y, out=y).sum(1),), "Densities")
    sharpness = 3 / np.maximum(spread, 1e-6)
    steep = signals.put(sharpness[:, None])

    def measure(y: Any, z: Any) -> tuple[Any]:
        values = signals.place.empty((6, *y.shape), signals.precision)
        values[ONE], values[LINE] = 1, y
        xp.tanh(y, out=values[SOFT])
        xp.tanh(y * steep, out=values[SHARP])
        xp.multiply(y * y, y, out=values[CUBE])
        xp.multiply(values[SOFT], values[SOFT], out=values[SKEW])
        by_source = values.swapaxes(0, 1)
        return (by_source @ by_source.swapaxes(1, 2),)

    (gram,) = signals.means(unmixing, measure, "Densities")
    slopes = np.zeros(gram.shape[:2])
    slopes[:, LINE] = 1
    slopes[:, SOFT] = 1 - gram[:, SOFT, SOFT]
    slopes[:, SHARP] = sharpness * (1 - gram[:, SHARP, SHARP])
    slopes[:, CUBE] = 3 * gram[:, LINE, LINE]
    slopes[:, SKEW] = 2 * (gram[:, SOFT, ONE] - gram[:, SOFT, SKEW])
    for term in (SOFT, SHARP, CUBE, SKEW):
        gram[:, term, term] *= 1 + RIDGE
    coefficients = np.linalg.solve(gram, slopes[..., None])[..., 0]
    return Densities(coefficients, sharpness, np.vecdot(coefficients, slopes) * gram[:, LINE, LINE])


def score_products(signals: Signals, unmixing: Array, densities: Densities, step: str) -> Array:
    """E[ψ(y)·yᵀ], leaving out the constant and the linear term of ψ."""
    xp = signals.xp
    soft, sharp, cube, skew = (signals.put(densities.coefficients[:, [term]]) for term in (SOFT, SHARP, CUBE, SKEW))
    steep = signals.put(densities.sharpness[:, None])

    def measure(y: Any, z: Any) -> tuple[Any]:
        term = xp.tanh(y)
        score = term * skew
        score += soft
        score *= term
        xp.tanh(xp.multiply(y, steep, out=term), out=term)
        term *= sharp
        score += term
        xp.multiply(y, y, out=term)
        y *= cube
        y *= term
        score += y
        return (score @ z.T,)

    return signals.means(unmixing, measure, step)[0] @ unmixing.T


def near_gaussian(densities: Densities, samples: int) -> Array:
    """Marks the sources that are no further from Gaussian than a search among Gaussian sources would get by chance.

    For a fixed Gaussian source, samples·(information − 1) is χ² with 4 degrees of freedom at most. A search among m of
    them raises it in proportion to m. So the answer is the largest m whose m weakest sources all pass for that.
    """
    statistics = samples * (densities.information - 1)
    limits = 16 + 8 * np.arange(1, len(statistics) + 1)
    passing = np.flatnonzero(np.sort(statistics) < limits)
    return statistics < (limits[passing[-1]] if len(passing) else -np.inf)
