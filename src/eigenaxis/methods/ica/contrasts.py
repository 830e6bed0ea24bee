"""FastICA's measures of non-Gaussianity. Each maps a tile Y to g(Y) and the sums of g'(Y) along its rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from eigenaxis.errors import InputError

Contrast = Callable[[Any, Any], tuple[Any, Any]]


def _logcosh(xp: Any, y: Any, alpha: float = 1.0) -> tuple[Any, Any]:
    if alpha != 1:
        y *= alpha
    xp.tanh(y, out=y)
    return y, alpha * (y.shape[1] - xp.linalg.vecdot(y, y))


def _exp(xp: Any, y: Any) -> tuple[Any, Any]:
    bell = y * y
    bell *= -0.5
    xp.exp(xp.clip(bell, -60.0, 0.0, out=bell), out=bell)  # Subnormal numbers are slow.
    total = bell.sum(1)
    bell *= y
    return bell, total - xp.linalg.vecdot(bell, y)


def _cube(xp: Any, y: Any) -> tuple[Any, Any]:
    slopes = 3 * xp.linalg.vecdot(y, y)
    y *= y * y
    return y, slopes


CONTRASTS: dict[str, Contrast] = {"logcosh": _logcosh, "exp": _exp, "cube": _cube, "kurtosis": _cube}


def make_contrast(fun: Any, arguments: dict[str, Any] | None = None) -> Contrast:
    """From a name, or from a function that gives g(Y) and the means of g'(Y) along the last axis."""
    arguments = arguments or {}
    if callable(fun):

        def contrast(xp: Any, y: Any) -> tuple[Any, Any]:
            values, slopes = fun(y, **arguments)
            return values, (slopes.sum(1) if np.ndim(slopes) == 2 else slopes * y.shape[1])

        return contrast
    if fun not in CONTRASTS:
        raise InputError(f"fun is {fun!r}. Choose from {', '.join(CONTRASTS)}.")
    if not 1 <= (alpha := arguments.get("alpha", 1.0)) <= 2:
        raise InputError(f"alpha must be in [1,2], but fun_args gives {alpha}.")
    return partial(_logcosh, alpha=float(alpha)) if fun == "logcosh" else CONTRASTS[fun]
