"""The Tracy-Widom law TW₁ of the largest eigenvalue of real noise.

F(s) = det(I − K) with K(x, y) = Ai(x + y + s) on (0, ∞), by Bornemann's Gauss-Legendre discretisation, and asymptotic
series in the two tails. All goes through the log odds, ln F − ln(1 − F), which keep the digits of both tails.
"""

import math
from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, legendre, polynomial

from eigenaxis.runtime.arrays import Array

# Beyond these, the series are more accurate than the determinant.
LEFT, RIGHT = -8.0, 14.0
ZETA_PRIME_AT_MINUS_ONE = -0.16542114370045092
# isf(0.05). Having it at hand spares the usual test the determinants.
FIVE_PERCENT_POINT = 0.9793160535


def log_sf(s: Any) -> Array:
    """ln P(TW₁ > s), finite far beyond where the probability underflows."""
    with np.errstate(invalid="ignore"):
        return -np.logaddexp(0, log_odds(np.asarray(s, np.float64)))


def log_cdf(s: Any) -> Array:
    with np.errstate(invalid="ignore"):
        return -np.logaddexp(0, -log_odds(np.asarray(s, np.float64)))


def log_pdf(s: Any) -> Array:
    return log_cdf(s) + log_sf(s) + np.log(_slope(np.asarray(s, np.float64)))


def isf(p: Any) -> Array:
    """The s that TW₁ exceeds with probability p."""
    return quantile(np.log1p(-np.asarray(p, np.float64)) - np.log(p))


def critical_value(alpha: float) -> float:
    return FIVE_PERCENT_POINT if alpha == 0.05 else float(isf(alpha))


def quantile(odds: Array) -> Array:
    """The s with these log odds, by Newton's method from the tails' leading terms."""
    s = np.where(odds > 0, np.abs(1.5 * odds) ** (2 / 3), -np.cbrt(np.abs(24 * odds)) * 0.8) - 1.27
    for _ in range(8):
        s = s - (log_odds(s) - odds) / _slope(s)
    return s


def log_odds(s: Array) -> Array:
    """ln F(s) − ln(1 − F(s)). It is analytic in each piece, so s may carry a small imaginary part."""
    odds = np.array(s)
    for inside, piece in (
        (np.isfinite(s) & (s.real < LEFT), _left_tail),
        ((s.real >= LEFT) & (s.real <= RIGHT), _middle),
        (np.isfinite(s) & (s.real > RIGHT), _right_tail),
    ):
        if inside.any():
            odds[inside] = piece(s[inside])
    return odds


def _slope(s: Array) -> Array:
    """The derivative of the log odds, by a complex step."""
    return log_odds(np.asarray(s + 1e-20j)).imag * 1e20


def _middle(s: Array) -> Array:
    return _interpolant()(s)


@cache
def _interpolant() -> Chebyshev:
    return Chebyshev.interpolate(determinant_log_odds, 79, (LEFT, RIGHT))


def determinant_log_odds(s: Array, order: int = 40) -> Array:
    nodes, weights = legendre.leggauss(order)
    # The kernel is cut where Ai has fallen by e⁻²⁴ from its size at the corner.
    reach = ((np.maximum(s, 0) ** 1.5 + 36) ** (2 / 3) - s)[:, None] / 2
    x, roots = reach * (nodes + 1), np.sqrt(reach * weights)
    rows, columns = np.tril_indices(order)
    arguments = x[:, rows] + x[:, columns] + s[:, None]
    needed = x[:, rows] + x[:, columns] < 2.2 * reach
    values = np.zeros(arguments.shape)
    values[needed] = airy(arguments[needed])
    kernel = np.zeros((len(s), order, order))
    kernel[:, rows, columns] = roots[:, rows] * values * roots[:, columns]
    log_f = np.log1p(-np.linalg.eigvalsh(kernel)).sum(axis=1)
    return log_f - np.log(-np.expm1(log_f))


def airy(x: Array) -> Array:
    """Ai on [−8, 21], from its integral along the line Im t = a. SciPy takes longer to import than a small run does."""

    def height(x: Array) -> Array:
        """Near the saddle point √x where there is one, so that nothing cancels."""
        return np.sqrt((x + np.hypot(x, 4)) / 2)

    def integral(x: Array) -> Array:
        a, t = height(x)[:, None], np.arange(0.025, 9, 0.05)
        return 0.05 / np.pi * (np.exp(-a * t**2) * np.cos(t**3 / 3 + (x[:, None] - a**2) * t)).sum(axis=1)

    a = height(x)
    return np.exp(a**3 / 3 - a * x) * Chebyshev.interpolate(integral, 120, (LEFT, 21))(x)


def _left_tail(s: Array) -> Array:
    """2·ln F₁ = ln F₂ − ∫q, by the series of the Hastings-McLeod solution q of Painlevé II."""
    t = -s
    log_f2 = -(t**3) / 12 - np.log(t) / 8 + math.log(2) / 24 + ZETA_PRIME_AT_MINUS_ONE
    log_f2 += polynomial.polyval(t**-3.0, [0, 3 / 64, 63 / 256, 2407 / 512])
    series = polynomial.polyval(t**-3.0, [2 / 3, 1 / 12, 73 / 576, 10657 / 7680, 13912277 / 344064])
    log_f = (log_f2 - t**1.5 * series / math.sqrt(2) - math.log(2) / 2) / 2
    return log_f + np.exp(log_f)


def _right_tail(s: Array) -> Array:
    """1 − F = ½∫Ai from s up, to a relative error of its own size."""
    zeta = 2 / 3 * s**1.5
    airy_term, terms = 1.0, [1.0]
    for k in range(1, 16):
        airy_term *= (6 * k - 5) * (6 * k - 1) / (72 * k)
        terms.append(airy_term + (k - 0.5) * terms[-1])
    return zeta + np.log(4 * math.sqrt(math.pi) * s**0.75 / polynomial.polyval(-1 / zeta, terms))
