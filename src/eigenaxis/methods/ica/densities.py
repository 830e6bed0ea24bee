"""Each source's own density, by its score ψ = −p'/p (Pham and Garat, 1997).

ψ is a sum of a few functions. The best coefficients solve E[f·fᵀ]·c = E[f'], which needs no knowledge of p.

    1, y          a Gaussian
    tanh y        heavy tails, or with a minus sign two modes: the function of FastICA and Infomax
    tanh a·y      a sharp peak, as in speech and in sparse signals
    y³            light tails, as in uniform and periodic signals
    tanh² y       skew
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from eigenaxis.methods.ica.signals import Signals
from eigenaxis.runtime.arrays import Array

ONE, LINE, SOFT, SHARP, CUBE, SKEW = range(6)
SHAPES = [
    (LINE, SOFT),
    (SOFT,),
    (SHARP,),
    (SOFT, SHARP),
    (LINE, SHARP),
    (LINE, SOFT, SHARP),
    (LINE, CUBE),
    (LINE, SOFT, CUBE),
    (LINE, SOFT, SHARP, CUBE),
]
_USED = np.array([[term in (ONE, *shape, *skew) for term in range(6)] for shape in SHAPES for skew in ((), (SKEW,))])
# A term must gain this much over the number of samples, which is more than it gains by chance.
PENALTIES = np.array([0, 0, 0, 30, 15, 15])
# Keeps the score finite for a source of few distinct values.
RIDGE = 1e-4
# A density has few coefficients, and an error in them costs accuracy only to second order.
ENOUGH_SAMPLES = 40_000


@dataclass(frozen=True)
class Densities:
    """information:    Fisher's, E[ψ']: 1 for a Gaussian, and larger the easier a source is to find.
    nongaussianity: χ² with two degrees of freedom for a Gaussian source that was not searched for.
    """

    coefficients: Array
    sharpness: Array
    information: Array
    nongaussianity: Array
    samples: int


def fit_densities(signals: Signals, unmixing: Array) -> Densities:
    """From part of a long recording, if that part shows every source at full strength and far from Gaussian."""
    if (step := signals.length // ENOUGH_SAMPLES) > 1:
        densities, variances = _fit(signals.thinned(step), unmixing)
        if (abs(variances - 1) < 0.1).all() and not near_gaussian(densities).any():
            return densities
    return _fit(signals, unmixing)[0]


def _fit(signals: Signals, unmixing: Array) -> tuple[Densities, Array]:
    """The densities, and the variance of each source."""
    xp = signals.xp
    (spread,) = signals.means(unmixing, lambda y, _: (xp.abs(y, out=y).sum(1),), "Densities")
    sharpness = 3 / np.maximum(spread, 1e-6)
    gram = _gram(signals, unmixing, sharpness)
    slopes = np.zeros(gram.shape[:2])
    slopes[:, LINE] = 1
    slopes[:, SOFT] = 1 - gram[:, SOFT, SOFT]
    slopes[:, SHARP] = sharpness * (1 - gram[:, SHARP, SHARP])
    slopes[:, CUBE] = 3 * gram[:, LINE, LINE]
    slopes[:, SKEW] = 2 * (gram[:, SOFT, ONE] - gram[:, SOFT, SKEW])
    coefficients = _best_shapes(gram, slopes, signals.length)
    # Every true score has E[ψ·y] = 1.
    coefficients /= np.vecdot(coefficients, gram[:, LINE])[:, None]
    # Stein's identity: E[f'] = E[y·f] for every f if y is Gaussian.
    excess = (slopes * gram[:, LINE, [LINE]] - gram[:, LINE])[:, [SOFT, SKEW]]
    statistic = signals.length * (excess**2 / _gaussian_variances()).sum(axis=1)
    information = np.vecdot(coefficients, slopes)
    return Densities(coefficients, sharpness, information, statistic, signals.length), gram[:, LINE, LINE]


def _gram(signals: Signals, unmixing: Array, sharpness: Array) -> Array:
    """E[f·fᵀ] for each source."""
    xp, steep = signals.xp, signals.put(sharpness[:, None])

    def measure(y: Any, z: Any) -> tuple[Any]:
        values = signals.place.empty((6, *y.shape), signals.precision)
        values[ONE], values[LINE] = 1, y
        xp.tanh(y, out=values[SOFT])
        xp.tanh(y * steep, out=values[SHARP])
        xp.multiply(y * y, y, out=values[CUBE])
        xp.multiply(values[SOFT], values[SOFT], out=values[SKEW])
        by_source = values.swapaxes(0, 1)
        # BLAS's routine for a symmetric product is several times slower at this size, so one row is left out.
        return (by_source[:, LINE:] @ by_source.swapaxes(1, 2),)

    gram = np.ones((len(unmixing), 6, 6))
    gram[:, LINE:] = signals.means(unmixing, measure, "Densities")[0]
    gram[:, ONE, LINE:] = gram[:, LINE:, ONE]
    return gram


def _best_shapes(gram: Array, slopes: Array, samples: int) -> Array:
    """Each source's best coefficients among those of true densities. With others the likelihood has no maximum."""
    used = _USED[:, None]
    ridged = gram * (1 + RIDGE * np.eye(6))
    systems = np.where(used[..., None] & used[..., None, :], ridged, np.eye(6))
    fits = np.linalg.solve(systems, (slopes * used)[..., None])[..., 0]
    one, line, soft, sharp, cube, skew = np.moveaxis(fits, -1, 0)
    platykurtic = gram[:, LINE, CUBE] < 3
    light = ((cube > 0) & platykurtic) | ((soft <= 0) & (sharp == 0) & (cube == 0) & (line > 0))
    heavy = (np.minimum(line, np.minimum(soft, sharp)) >= 0) & (cube == 0) & (abs(one + skew) <= line + soft + sharp)
    between = (cube > 0) & (np.minimum(line, np.minimum(soft, sharp)) >= 0)
    gains = np.where(light | heavy | between, np.vecdot(fits, slopes) - used @ PENALTIES / samples, -np.inf)
    return fits[gains.argmax(axis=0), np.arange(len(gram))]


@cache
def _gaussian_variances() -> Array:
    """The variances of f' − y·f for tanh and tanh², less what standardising y removes."""
    y, weights = np.polynomial.hermite_e.hermegauss(60)
    weights, soft = weights / weights.sum(), np.tanh(y)
    excess = np.array([1 - soft**2 - y * soft, 2 * soft * (1 - soft**2) - y * soft**2])
    return excess**2 @ weights - (excess * y @ weights) ** 2 - (excess * (y**2 - 1) @ weights) ** 2 / 2


class Score:
    """ψ of all the sources, less its constant and linear terms.

    Most sources have a sharp peak or light tails, and few have both. So they are sorted, and each of those two terms
    is computed for one run of them.
    """

    def __init__(self, signals: Signals, densities: Densities) -> None:
        sharp, cube, skew = densities.coefficients.T[[SHARP, CUBE, SKEW]] != 0
        self.signals, self.skewed = signals, skew.any()
        self.order = np.argsort(np.where(sharp, cube, 3 - cube), kind="stable")
        self.peaked = slice(np.count_nonzero(sharp))
        self.flat = slice(np.count_nonzero(sharp & ~cube), np.count_nonzero(sharp | cube))
        by_source = np.vstack([densities.sharpness, densities.coefficients.T[SOFT:]])
        self.steep, self.soft, self.sharp, self.cube, self.skew = signals.put(by_source[:, self.order, None])

    def products(self, unmixing: Array, step: str) -> Array:
        """E[ψ(y)·yᵀ]"""
        xp, peaked, flat = self.signals.xp, self.peaked, self.flat

        def measure(y: Any, z: Any) -> tuple[Any]:
            term = y[flat] * self.cube[flat]
            term *= y[flat]
            term *= y[flat]
            peak = y[peaked] * self.steep[peaked]
            xp.tanh(peak, out=peak)
            peak *= self.sharp[peaked]
            xp.tanh(y, out=y)
            y *= y * self.skew + self.soft if self.skewed else self.soft
            y[flat] += term
            y[peaked] += peak
            return (y @ z.T,)

        return self.signals.means(unmixing[self.order], measure, step)[0][self.order.argsort()] @ unmixing.T

    def curvatures(self, unmixing: Array) -> Array:
        """E[ψᵢ'(yᵢ)·yⱼ²]"""
        xp, places = self.signals.xp, self.order.argsort()

        def measure(y: Any, z: Any) -> tuple[Any]:
            gentle, peak = xp.tanh(y), xp.tanh(y * self.steep)
            y *= y
            slope = (1 - gentle * gentle) * (self.soft + 2 * self.skew * gentle) + 3 * self.cube * y
            return ((slope + (1 - peak * peak) * (self.sharp * self.steep)) @ y.T,)

        return self.signals.means(unmixing[self.order], measure, "Curvature")[0][places][:, places]


def near_gaussian(densities: Densities) -> Array:
    """Marks the sources that are no further from Gaussian than a search among Gaussian sources would get by chance.

    A search among m of them raises the statistic in proportion to m, and further once m nears the number of samples;
    the limits are a little above the largest values of simulations. So the answer is the largest m whose m weakest
    sources all pass for that.
    """
    statistics = densities.nongaussianity
    searched = np.arange(1, len(statistics) + 1)
    limits = (14 + 4 * searched) * (1 + searched / densities.samples)
    passing = np.flatnonzero(np.sort(statistics) < limits)
    return statistics < (limits[passing[-1]] if len(passing) else -np.inf)
