"""Tiles of the kernels that are a function of γ·x·y + coef0: polynomial and sigmoid."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from eigenaxis.methods.kernel.definition import LARGEST_ARGUMENT, NEAR
from eigenaxis.methods.kernel.tiles import Points, ProductTiles
from eigenaxis.runtime.arrays import Array


class _InnerProduct(ProductTiles):
    """About the centre m the argument is level + u + u' + z·z', with u = γ·m·(x − m)."""

    @property
    def unit(self) -> float:
        """What the anchored form measures u and z·z' in."""
        return 1.0

    def _scaling(self, sizes: Array, along: Callable[[], Array]) -> tuple[float, Array, float]:
        gamma = self.kernel.gamma
        own = gamma * along()
        if not self.kernel.anchored:
            return math.sqrt(gamma), own + self.kernel.level / 2, 0.0
        unit = self.unit
        return math.sqrt(gamma / unit), own / unit, max(gamma * sizes.max(), np.abs(own).max()) / unit


class Sigmoid(_InnerProduct):
    def fill(self, left: Points, right: Points, out: Any) -> None:
        if self.kernel.anchored:
            return self._fill_anchored(left, right, out)
        self._multiply(left, right, out)
        self.xp.tanh(out, out=out)

    def _fill_anchored(self, left: Points, right: Points, out: Any) -> None:
        """k(x, y) − k(x, m) − k(m, y) + k(m, m), from tanh a − tanh b = sinh(a − b) / (cosh a·cosh b)."""
        xp, level, (u, w) = self.xp, self.kernel.level, self._terms(left, right, out)
        both, centre = level + u + w, math.cosh(level)
        own, other = xp.sinh(u) / xp.cosh(level + u), xp.sinh(w) / xp.cosh(level + w) / centre
        values = (xp.sinh(out) / xp.cosh(both + out) - own * other * xp.sinh(both + level)) / xp.cosh(both)
        # For a new point far from the fitted ones that overflows, and nothing cancels.
        if not (near := xp.isfinite(values) & (abs(u) + abs(out) < LARGEST_ARGUMENT)).all():
            values = xp.where(near, values, xp.tanh(both + out) - xp.tanh(level + u) - other)
        out[...] = values

    def rounding_growth(self, points: Points) -> float:
        return 1 + 2 * abs(self.kernel.level) * self.kernel.anchored


class Polynomial(_InnerProduct):
    @property
    def unit(self) -> float:
        return self.kernel.level

    def fill(self, left: Points, right: Points, out: Any) -> None:
        if self.kernel.anchored:
            return self._fill_anchored(left, right, out)
        self._multiply(left, right, out)
        _raise(out, self.kernel.degree)

    def _fill_anchored(self, left: Points, right: Points, out: Any) -> None:
        """k(x, y) − k(x, m) − k(m, y) + k(m, m).

        In units of the level, 1 + u + w + t = (1 + u)(1 + w)(1 + r) with r = (t − uw) / ((1 + u)(1 + w)).
        So with (1 + u)^d = 1 + p and (1 + w)^d = 1 + q, the value is pq + (1 + p)(1 + q)((1 + r)^d − 1).
        """
        xp, degree = self.xp, self.kernel.degree
        u, w = self._terms(left, right, out)
        if max(left.reach, right.reach) > 2 * NEAR:  # A new point far from the fitted ones: nothing cancels.
            out[...] = (1 + u + w + out) ** degree - (1 + u) ** degree - (1 + w) ** degree + 1
        else:
            p, q = xp.expm1(degree * xp.log1p(u)), xp.expm1(degree * xp.log1p(w))
            ratio = (out - u * w) / (1 + u) / (1 + w)
            out[...] = p * q + (1 + p) * (1 + q) * xp.expm1(degree * xp.log1p(ratio))
        out *= float(np.float64(self.kernel.level) ** degree)

    def rounding_growth(self, points: Points) -> float:
        return 1 + self.kernel.degree


def _raise(values: Any, degree: float) -> None:
    """values **= degree. For a whole degree, squaring is many times quicker than pow."""
    if degree < 1 or not degree.is_integer():
        values **= degree
        return
    digits = bin(int(degree))[3:]
    base = values * 1 if "1" in digits else None
    for digit in digits:
        values *= values
        if digit == "1":
            values *= base
