"""Whether a doubtful row at the top of a table heads the columns, or is the first observation."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array
from eigenaxis.table.numbers import GAPS

_UNIT = re.compile(
    r"[(\[].*[)\]]|[^\d]{0,8}[/%‰°^²³$€£].{0,12}|-+|[fpnuµμmcdhkMG]?(m|g|s|l|L|mol|M|Pa|bar|Hz|V|A|W|J|N|K|S|eV)[23]?"
    r"|(?i:sec|min|h|hrs?|d|(second|minute|hour|day|week|month|year|yr|degree|unit|count|point|metre|meter|gram|lb)s?"
    r"|deg ?[cf]?|c|f|t|ha|in|ft|oz|mi|mph|pp[mbt]|psu|ntu|[br]pm|mmhg|psi|kcal|kwh|db|ph|a\.?u\.?|eur|usd|gbp|chf"
    r"|percent|ratio|score|n|numeric|number|continuous|float\d*|int\d*|integer|double|real|[if]64)"
)
_STRAY = re.compile(
    r"b?[dq]l|[bu]?l?lo[dq]|n\.?[qt]\.?|trace|lost|fail(ed)?|err|broken|invalid|unknown|pending|tbd|#+|\*+|not .*",
    re.IGNORECASE,
)
_UNITS_LABEL = re.compile(r"\W*(units?|einheit(en)?|unités?|unidad(es)?)?\W*", re.IGNORECASE)
_HEADS_LABELS = re.compile(
    r"(\w+[ _.])?(id|name)|label|sample|gene|subject|patient|country|region|species|compound|time|date|wavelength",
    re.IGNORECASE,
)


def are_units(row: Sequence[str], numeric: Array, textual: Array) -> bool:
    """Whether a row without numbers describes the columns. An observation has a name, and no units for values."""
    if not "".join(row).strip("-–—:"):
        return True
    words = [cell for cell, is_number in zip(row, numeric, strict=False) if is_number and cell.lower() not in GAPS]
    labels = [cell for cell, is_label in zip(row, textual & ~numeric, strict=False) if is_label]
    units = [word for word in words if _UNIT.fullmatch(word)]
    if len(words) < 2:
        return any(unit[0] in "([" for unit in units)
    return 2 * len(units) > len(words) or (bool(labels) and all(map(_UNITS_LABEL.fullmatch, labels)))


def check_names(row: Sequence[str], below: Sequence[Sequence[str]], values: Array, numeric: Array, place: str) -> None:
    """Refuse a row of mostly words that may be an observation, as "s1, BDL, BDL, 3.2" above "s2, 1.1, 4.0, 2.7" is."""
    below = [other for other in below[:200] if len(other) == len(row)]
    if not below:
        return
    words = [cell for cell, is_number in zip(row, numeric, strict=False) if is_number and cell]
    labels = [(row[at], [other[at] for other in below]) for at in np.flatnonzero(~numeric[: len(row)])[:10] if row[at]]
    if (values[numeric] > np.floor(values[numeric])).any():
        doubt = "holds words beside measurements"
    elif sum(bool(_STRAY.fullmatch(word)) for word in words) > len(words) / 2:
        doubt = "holds words that stand for failed measurements"
    elif any(_is_numbered_like(label, others) for label, others in labels):
        doubt = "is labelled as the rows below are"
    elif len(set(words)) == 1 < len(words) and (not labels or any(label in others for label, others in labels)):
        doubt = "repeats one word"
    else:
        return
    raise InputError(f"{place} {doubt}, so it may be names or data. Say which with --header or --no-header.")


def _is_numbered_like(label: str, others: Sequence[str]) -> bool:
    """Whether only its digits tell a label from most of the others, as with dates and with s1, s2, s3."""
    if not re.search(r"\d", label):
        return False
    return 2 * sum(re.sub(r"\d+", "0", other) == re.sub(r"\d+", "0", label) for other in others) > len(others)


def numbers_are_names(values: Array, labels: Sequence[str], place: str) -> bool:
    """Whether a first row of numbers is a header: years, wavelengths, doses, or the positions that pandas writes."""
    known = np.isfinite(values[0])
    values = values[:, known]
    top, below = values[0], values[1:]
    if len(top) < 2 or not len(below) or len(np.unique(top)) < len(top):
        return False
    if labels and _HEADS_LABELS.fullmatch(labels[0]) and labels[0] not in labels[1:]:
        return True
    fractions = np.nan_to_num(below, posinf=0, neginf=0) % 1 != 0
    lone_whole = bool((top == np.round(top)).all() and fractions.any(axis=0).all())
    steps = np.diff(np.where(np.isinf(values), np.nan, values), axis=1)
    ordered: Any = (steps > 0).all(axis=1) | (steps < 0).all(axis=1)
    if _is_a_scale(values, steps, ordered, lone_whole):
        if fractions.any() or not _could_be_data(top, below):
            return True
        doubt = "holds numbers in order, which would also fit the columns below"
    elif lone_whole and len(below) >= 5 and (1 - fractions.mean()) ** len(top) < 0.002:
        doubt = "holds whole numbers above columns of fractions"
    elif len(top) > 2 and ordered[0] and ordered[1:].mean() < 0.5 and _stands_out(labels):
        doubt = "holds numbers in order, and is named unlike the other rows"
    else:
        return False
    raise InputError(f"{place} {doubt}, so it may be names or data. Say which with --header or --no-header.")


def _is_a_scale(values: Array, steps: Array, ordered: Array, lone_whole: bool) -> bool:
    """Whether the first row runs through years, even steps or a long series, as the other rows do not."""
    top = values[0]
    even: Any = ordered & (np.ptp(steps, axis=1) <= 0.02 * np.abs(steps[:, 0]))
    years: Any = ((values >= 1750) & (values <= 2200)).all(axis=1)
    if (top == np.round(top)).all() and ordered[0] and years[0] and years[1:].mean() < 0.2:
        return True
    if even[0] and even[1:].mean() < 0.2 and (len(top) >= 5 or (lone_whole and top[0] in (0, 1) and len(top) > 2)):
        return True
    return bool(ordered[0] and ordered[1:].mean() < 0.1 and len(top) >= 10)


def _could_be_data(top: Array, below: Array) -> bool:
    """Whether chance could have put a row in order, as with the answers 1, 2, 3, 4, 5."""
    low, high = np.fmin.reduce(below, axis=None), np.fmax.reduce(below, axis=None)
    return bool(((low <= top) & (top <= high)).all() and (len(top) == 2 or (len(top) < 8 and high - low <= 10)))


def _stands_out(labels: Sequence[str]) -> bool:
    numbered = [any(map(str.isdigit, label)) for label in labels]
    return len(labels) > 3 and (all(labels[1:]) if not labels[0] else not numbered[0] and all(numbered[1:]))
