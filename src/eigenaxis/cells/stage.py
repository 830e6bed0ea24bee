"""How far stored values have been processed already."""

import math
from dataclasses import dataclass

import numpy as np

from eigenaxis.cells.counts.slab import Slab
from eigenaxis.cells.counts.stores import Counts
from eigenaxis.runtime.arrays import even_spans
from eigenaxis.runtime.options import check_choice

# Counts per million reach 20 in base 2, so no logarithm of counts is larger than this.
LARGEST_LOG = 24
VALUE_KINDS = ("auto", "counts", "logged")


@dataclass(frozen=True)
class Stage:
    """What a matrix holds.

    log_base: None unless the values are log(1 + x).
    whole:    whether they are whole numbers.
    guessed:  whether this was judged from a sample, and so is to be checked on every cell.
    """

    log_base: float | None = None
    whole: bool = True
    guessed: bool = True

    def __str__(self) -> str:
        return "logged values" if self.log_base else "counts" if self.whole else "fractional counts"


def judge(counts: Counts, values: str, log_base: float | None = None) -> Stage | None:
    """The stage of a matrix, from a sample unless the user's `values` says. None if it has been centred."""
    check_choice("values", values, VALUE_KINDS)
    if values == "counts" or 0 in counts.shape:
        return Stage(None, True, False)
    # The first cell that holds anything, in each of a few stretches.
    marks = [counts.ends[0] + span.start for span in even_spans(int(counts.ends[-1] - counts.ends[0]), 3)]
    firsts = np.unique(np.clip(np.searchsorted(counts.ends, marks, "right") - 1, 0, counts.shape[0] - 1)).tolist()
    slabs = [counts.read(slice(first, min(first + 32, counts.shape[0]))) for first in firsts]
    sample = Slab.stacked(slabs)
    finite = sample.values[np.isfinite(sample.values)]
    if values == "logged":
        return Stage(log_base or _base_shown(sample) or math.e, False, False)
    whole = finite == np.floor(finite)
    if whole.all():
        return Stage()
    if finite.min() < 0:
        return None
    if finite.max() > LARGEST_LOG or _equal_totals(sample):
        return Stage(whole=False)
    if base := _base_shown(sample):
        return Stage(log_base or base, False)
    # Tools that share ambiguous reads between genes leave most counts whole.
    return Stage(whole=False) if whole.mean() > 0.5 else Stage(log_base or math.e, False)


def _base_shown(cells: Slab) -> float | None:
    """The base in which undoing the logarithm gives equal totals, or counts. Bioconductor's 2 is not recorded."""
    for base in (math.e, 2.0, 10.0):
        with np.errstate(all="ignore"):
            undone = np.expm1(cells.values * np.float64(math.log(base)))
            if _equal_totals(cells.with_values(undone)) or (np.abs(undone - np.rint(undone)) <= 1e-4 * undone).all():
                return base
    return None


def _equal_totals(cells: Slab) -> bool:
    totals = np.bincount(np.repeat(np.arange(len(cells.lengths)), cells.lengths), cells.values)
    totals = totals[totals > 0]
    return len(totals) > 1 and totals.max() < (1 + 1e-4) * totals.min()
