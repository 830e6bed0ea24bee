"""How well a table's other columns tell its rows apart along the components."""

from typing import Any

import numpy as np

from eigenaxis.runtime.arrays import Array

_JUDGED_ROWS = 10_000


def by_interest(variables: dict[str, Array], scores: Any, chosen: str | None) -> dict[str, Array]:
    """The variables, led by the chosen one or else by the grouping that best separates the first two components."""
    if len(variables) < 2 or not isinstance(scores, np.ndarray):
        return variables

    def interest(name: str) -> float:
        if name == chosen:
            return np.inf
        share, groups = variance_between(variables[name], scores[:, :2])
        rows = min(len(scores), _JUDGED_ROWS)
        # Any split into many groups accounts for some variance by chance.
        return share - groups / rows - 0.5 * (groups > 12) if 2 <= groups <= min(30, rows / 2) else -np.inf

    return {name: variables[name] for name in sorted(variables, key=interest, reverse=True)}


def variance_between(values: Array, scores: Array) -> tuple[float, int]:
    """The share of the scores' variance that lies between the groups of equal values, and the number of groups."""
    rows = np.random.default_rng(0).choice(len(scores), _JUDGED_ROWS) if len(scores) > _JUDGED_ROWS else slice(None)
    points = scores[rows] - scores[rows].mean(axis=0)
    groups = np.unique(values[rows], return_inverse=True)[1]
    counts = np.bincount(groups)
    between = sum(float((np.bincount(groups, column) ** 2 / counts).sum()) for column in points.T)
    return between / (float((points**2).sum()) or 1.0), len(counts)
