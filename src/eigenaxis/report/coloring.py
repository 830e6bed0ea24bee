"""One value a row, as groups or as shades. Figures and the explorer colour alike through this."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from eigenaxis.runtime.arrays import Array

MOST_GROUPS = 30
MOST_INTEGER_GROUPS = 12
UNKNOWN, OTHER = "(missing)", "(other)"


@dataclass(frozen=True)
class Groups:
    """`codes` index `names`. The last `greys` groups hold the missing values and the rarest groups."""

    codes: Array
    names: list[str]
    greys: int


def coloring(values: Any) -> Groups | Array:
    """Groups for text and for a few whole numbers; float64 shades for other numbers."""
    array = np.asarray(values)
    if array.dtype.kind in "fiu":
        shades = array.astype(np.float64)
        known = shades[np.isfinite(shades)]
        if (known != np.round(known)).any() or len(np.unique(known)) > MOST_INTEGER_GROUPS:
            return shades
        column = pl.Series(shades).cast(pl.Int64, strict=False).cast(pl.String)
    else:
        column = pl.Series([_name(value) for value in array.tolist()], dtype=pl.String)
    counts = column.drop_nulls().alias("name").value_counts().sort("count", "name", descending=[True, False])
    names = sorted(counts["name"][:MOST_GROUPS], key=_natural)
    greys = [OTHER] * (len(counts) > MOST_GROUPS) + [UNKNOWN] * column.has_nulls()
    codes = column.replace_strict(names, range(len(names)), default=len(names), return_dtype=pl.Int32).to_numpy().copy()
    codes[column.is_null().to_numpy()] = len(names) + len(greys) - 1
    return Groups(codes, names + greys, len(greys))


def tells_apart(values: Any) -> bool:
    """Whether colouring by these values shows anything: they are shades, or groups of which most have a colour."""
    shades = coloring(np.asarray(values)[:: len(values) // 2000 + 1])
    if not isinstance(shades, Groups):
        return True
    real = len(shades.names) - shades.greys
    return 1 < len(shades.names) < 0.8 * len(shades.codes) and bool((shades.codes < real).mean() > 0.5)


def _name(value: Any) -> str | None:
    text = str(value)
    return None if value is None or text in ("", "nan", "<NA>", "NaT") else text


def _natural(name: str) -> tuple[int, str]:
    return (int(name), "") if name.isdecimal() and len(name) < 19 else (10**19, name)


def shown_rows(points: Array, most: int) -> Array:
    """At most `most` rows, in order: the most extreme on each axis, and a fixed random sample of the rest."""
    rows, axes = points.shape
    if rows <= most:
        return np.arange(rows)
    ends = max(1, most // 100 // max(axes, 1))
    # Extremes thin out by rank until the sample takes over. The farthest alone would look like a cluster of their own.
    ranks = np.unique(np.geomspace(1, ends * rows // most, ends).astype(int)) - 1
    extreme = []
    for nearness in -np.abs(points.T, order="C"):
        far = np.argpartition(nearness, ranks[-1])[: ranks[-1] + 1]
        extreme.append(far[np.argsort(nearness[far])[ranks]])
    sample = np.random.default_rng(0).choice(rows, most - ends * axes, replace=False)
    return np.unique(np.concatenate([sample, *extreme]))
