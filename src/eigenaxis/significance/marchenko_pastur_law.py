"""The Marchenko-Pastur law of the eigenvalues of white noise of variance 1, for `ratio` = columns / rows.

Above ratio 1, a share 1 − 1/ratio of the eigenvalues is zero.
"""

from typing import Any

import numpy as np

from eigenaxis.runtime.arrays import Array


def edges(ratio: Any) -> tuple[Any, Any]:
    return (1 - np.sqrt(ratio)) ** 2, (1 + np.sqrt(ratio)) ** 2


def pdf(x: Any, ratio: Any) -> Array:
    """The density of the bulk. Above ratio 1 it integrates to 1/ratio."""
    low, high = edges(ratio)
    return np.sqrt(np.maximum((high - x) * (x - low), 0)) / (2 * np.pi * ratio * np.maximum(x, 1e-300))


def cdf(x: Any, ratio: Any) -> Array:
    low, high = edges(ratio)
    return np.maximum(1 - 1 / ratio, 0) + _mass(_angle(x - low, high - x), ratio, 1)


def sf(x: Any, ratio: Any) -> Array:
    low, high = edges(ratio)
    return _mass(_angle(high - x, x - low), ratio, -1)


def isf(p: Any, ratio: Any) -> Array:
    low, high = edges(ratio)
    return np.where(p * ratio > 1, 0, high - (high - low) * _depth(p, ratio, -1))


def ppf(p: Any, ratio: Any) -> Array:
    low, high = edges(ratio)
    inside = p - np.maximum(1 - 1 / ratio, 0)
    return np.where(inside < 0, 0, low + (high - low) * _depth(inside, ratio, 1))


def _angle(from_edge: Any, to_other_edge: Any) -> Array:
    """The bulk as a half circle: x = 1 + ratio ∓ 2√ratio·cos(angle)."""
    return 2 * np.arctan2(np.sqrt(np.maximum(from_edge, 0)), np.sqrt(np.maximum(to_other_edge, 0)))


def _mass(angle: Any, ratio: Any, side: int) -> Array:
    """The bulk's mass within `angle` of its lower edge (side 1) or its upper edge (side −1)."""
    root = side * np.sqrt(np.minimum(ratio, 1 / ratio))
    turn = np.arctan2(root * np.sin(angle), 1 - root + 2 * root * np.sin(angle / 2) ** 2)
    closed = angle + np.sin(angle) / root - (1 - root**2) / root**2 * turn
    # Near an edge those terms cancel, but the integrand 2·sin²/x is then smooth enough for three Gauss points.
    points = np.multiply.outer(0.5 + np.sqrt(0.15) * np.array([-1, 0, 1]), angle * np.ones_like(root))
    heights = 2 * np.sin(points) ** 2 / np.maximum((1 - root) ** 2 + 4 * root * np.sin(points / 2) ** 2, 1e-300)
    summed = angle * (5 * heights[0] + 8 * heights[1] + 5 * heights[2]) / 18
    return np.clip(np.where(angle < 0.02 * (1 - root), summed, closed) / np.pi, 0, 1) / np.maximum(ratio, 1)


def _depth(mass: Any, ratio: Any, side: int) -> Array:
    """How far into the bulk, as a share of its width, `mass` reaches from one edge."""
    angle = np.full(np.broadcast(mass, ratio).shape, np.pi / 2)
    for halving in range(2, 72):
        angle = angle + np.sign(mass - _mass(angle, ratio, side)) * np.pi / 2.0**halving
    return np.sin(angle / 2) ** 2
