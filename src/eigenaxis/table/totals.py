"""Rows that sum up other rows. A name is not enough: Total is also a company, Average a rating, and SD a state."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from eigenaxis.runtime.arrays import Array
from eigenaxis.table.storage import slabs

_SUM = r"(?i)\b(sub)?total[es]?\b|(summe|ergebnis)\W*$|^\s*(sum|gesamt|totaal|итого)\W*$|[合小总総][計计]"
_GRAND = r"(grand |sub)?total[es]?|sum|all|overall|gesamt|(gesamt)?(summe|ergebnis)|totaal|итого|[合总総][計计]"
_STATISTICS: dict[str, Callable[..., Any]] = {
    r"mean|average|avg|mittelwert|moyenne|promedio|平均": np.nanmean,
    r"median": np.nanmedian,
    r"s\.?d|std?\.? ?(dev)?|standard deviation": partial(np.nanstd, ddof=1),
    r"min(imum)?": np.nanmin,
    r"max(imum)?": np.nanmax,
    r"n|count": lambda values, axis: np.isfinite(values).sum(axis),
}
_FOOTER = rf"(?i)\s*({_GRAND}|{'|'.join(_STATISTICS)}|\d+%|var|variance|sem?|cv|range)\W*"

FOOTER_ROWS = 12
_LEADING_COLUMNS = 6
_CHECKED_COLUMNS = 50
_CHECKED_ROWS = 50_000
_DEEPEST = 500


def named_as_totals(frame: pl.DataFrame, last: bool) -> dict[int, str]:
    """The rows with a name such as North Total, or such as Mean near the end of the table's `last` rows.

    The very last row is among them even without such a name, and then has an empty one.
    """
    names = {frame.height - 1: ""} if last and frame.height else {}
    for position in range(min(frame.width, _LEADING_COLUMNS))[::-1]:
        column = frame.to_series(position)
        if column.dtype == pl.String and column.cast(pl.Float64, strict=False).null_count() > column.null_count():
            rows = np.flatnonzero(column.str.contains(_SUM).fill_null(False).to_numpy())
            names |= zip(rows.tolist(), column.gather(rows) if len(rows) else (), strict=True)
            start = max(frame.height - FOOTER_ROWS, 0) if last else frame.height
            for row, cell in enumerate(column[start:], start):
                if cell and re.fullmatch(_FOOTER, cell) and (column == cell).sum() == 1:
                    names[row] = cell
    return {row: names[row].strip() for row in sorted(names)}


def true_totals(values: Array, names: Mapping[int, str]) -> list[int]:
    """Those of the named rows whose values bear their names out."""
    if not (names := {row: name for row, name in names.items() if name or _towers(values)}):
        return []
    rows = np.array(list(names))
    step, carried = len(values) // _CHECKED_ROWS + 1, np.zeros(1)
    own, before, sample = [], [], []
    for span, slab in slabs(values):
        part, inside = slab[:, :_CHECKED_COLUMNS].copy(), rows[(rows >= span.start) & (rows < span.stop)] - span.start
        own.append(part[inside])
        part[inside] = np.nan
        running = carried + np.nancumsum(part, axis=0)
        before.append(running[inside])
        sample.append(part[::step].copy())
        carried = running[-1]
    claims, sums = np.concatenate(own), np.concatenate(before)
    found = _sums_of_groups(claims, sums, names)
    found |= _sums_of_groups(claims[::-1], (carried - sums)[::-1], dict(reversed(names.items())))  # Above their groups.
    footer, above, uses = list[int](), np.concatenate(sample), Counter(names.values())
    while (row := len(values) - len(footer) - 1) in names and (row in found or uses[names[row]] == 1):
        footer.append(row)
    # Below one true statistic, the rows are statistics too, even those that cannot be checked.
    for row in footer[:FOOTER_ROWS][::-1]:
        if re.fullmatch(_FOOTER, names[row]) and (row in found or _sums_up(values[row], names[row], above, carried)):
            return sorted({*found, *range(row, len(values))})
    return sorted(found)


def _towers(values: Array) -> bool:
    """Whether the last row is far larger than those before it, as an unnamed row of sums is."""
    sizes = np.abs(values[-100:, :_CHECKED_COLUMNS])
    return len(sizes) > 4 and int((sizes[-1] > 2 * np.fmax.reduce(sizes[:-1])).sum()) >= 2


def _sums_of_groups(claims: Array, sums: Array, names: Mapping[int, str]) -> set[int]:
    """The rows that hold the sums since the top, or since an earlier named row. `sums` run over the unnamed rows."""
    starts, depth, named_data = np.zeros((len(names) + 1, sums.shape[1])), 1, np.zeros(sums.shape[1])
    # Among small whole numbers, a few rows of a category such as "total loss" are sums by chance. So most must be.
    found, seen = defaultdict[str, list[int]](list), Counter[str]()
    for (row, name), claim, unnamed in zip(names.items(), np.nan_to_num(claims), sums, strict=True):
        seen[kind := re.sub(r"\d+", "", name)] += 1
        if (name and not re.search(_SUM, name)) or seen[kind] > 100 + 4 * len(found[kind]):
            named_data += claim
            continue
        open_groups, filled = np.r_[0, max(1, depth - _DEEPEST) : depth], claim != 0
        misses = np.abs(unnamed + named_data - starts[open_groups] - claim)
        matches = ((misses <= 1e-3 * np.abs(claim)) & filled).sum(axis=1)
        if matches.max() >= max(2, filled.sum() / 2):
            found[kind].append(row)
            depth = open_groups[matches.argmax()] + 1
        else:
            named_data += claim
        starts[depth], depth = unnamed + named_data, depth + 1
    return {row for kind, rows in found.items() if 2 * len(rows) >= seen[kind] for row in rows}


def _sums_up(row: Array, name: str, above: Array, total: Array) -> bool:
    """Whether a row at the end holds the statistic that it is named for. `above` samples the rows of data."""
    claim = row[:_CHECKED_COLUMNS]
    known = np.isfinite(claim) & (np.isfinite(above).sum(axis=0) > 1)
    is_total = bool(re.fullmatch(rf"({_GRAND})\W*", name, re.IGNORECASE))
    if not known.any():
        return is_total
    claim, above, total = claim[known], above[:, known], total[known]
    near = 0.1 * np.nanstd(above, axis=0)
    if is_total:
        is_sum, beyond = np.abs(claim - total) <= near, np.abs(claim) > np.nanmax(np.abs(above), axis=0)
        is_mean = np.abs(claim - np.nanmean(above, axis=0)) <= near  # The total of a rate or a price is its mean.
        return bool((is_sum & beyond).any() or beyond.all() or (is_sum | is_mean).mean() > 0.5)
    for pattern, statistic in _STATISTICS.items():
        if re.fullmatch(rf"({pattern})\W*", name, re.IGNORECASE):
            agreeing = (np.abs(claim - statistic(above, axis=0)) <= near).mean()
            return bool(agreeing == 1 if statistic in (np.nanmin, np.nanmax) else agreeing > 0.5)
    return False
