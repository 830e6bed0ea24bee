"""Gavish and Donoho's (2014) hard threshold, which minimises the error of the denoised matrix."""

import math

import numpy as np

from eigenaxis.significance import marchenko_pastur_law
from eigenaxis.significance.evidence import Evidence, Verdict, leading_run
from eigenaxis.significance.patterson import tail_sums


def gavish_donoho(evidence: Evidence, alpha: float) -> Verdict:
    """The noise level comes from the median eigenvalue, or where that is unknown from the mean of those left out."""
    spectrum = evidence.spectrum
    shares = spectrum.shares
    short, long = sorted((evidence.free_rows, spectrum.n_columns))
    ratio = short / long
    factor = 2 * (ratio + 1) + 8 * ratio / (ratio + 1 + math.sqrt(ratio**2 + 14 * ratio + 1))
    if len(shares) > short // 2:
        median = np.sqrt(shares[[(short - 1) // 2, short // 2]]).mean() ** 2
        return leading_run(evidence, np.full(len(shares), factor * median / marchenko_pastur_law.ppf(0.5, ratio)))
    removed = np.arange(1, len(shares) + 1)
    thresholds = factor * tail_sums(spectrum)[0][1:] * long / ((short - removed) * (long - removed))
    last = np.flatnonzero(shares > thresholds).max(initial=0)
    return leading_run(evidence, np.full(len(shares), thresholds[last : last + 1].sum()))
