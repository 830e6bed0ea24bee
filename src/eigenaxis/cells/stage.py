"""How far stored values have been processed already."""

from dataclasses import dataclass

import numpy as np

from eigenaxis.cells.counts.stores import Counts
from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import even_spans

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
    if values not in VALUE_KINDS:
        raise InputError(f"values is {values!r}. Choose from {', '.join(VALUE_KINDS)}.")
    logged = Stage(log_base or float(np.e), False, values == "auto")
    if values != "auto" or 0 in counts.shape:
        return logged if values == "logged" else Stage(None, True, False)
    # The first cell that holds anything, in each of a few stretches.
    marks = [counts.ends[0] + span.start for span in even_spans(int(counts.ends[-1] - counts.ends[0]), 3)]
    firsts = np.unique(np.clip(np.searchsorted(counts.ends, marks, "right") - 1, 0, counts.shape[0] - 1)).tolist()
    slabs = [counts.read(slice(first, min(first + 32, counts.shape[0]))) for first in firsts]
    sample = np.concatenate([slab.values for slab in slabs])
    sample = sample[np.isfinite(sample)]
    if (sample == np.floor(sample)).all():
        return Stage()
    if sample.min() < 0:
        return None
    totals = np.concatenate([slab.to_scipy(counts.shape[1]).sum(axis=1, dtype=np.float64) for slab in slabs])
    totals = totals[totals > 0]
    only_normalised = len(totals) > 1 and totals.max() < (1 + 1e-4) * totals.min()
    return Stage(whole=False) if sample.max() > LARGEST_LOG or only_normalised else logged
