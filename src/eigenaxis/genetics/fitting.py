"""Fit, remove what should not shape the components, and fit again."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from eigenaxis.api.fit import Fit
from eigenaxis.genetics.cohort import OUTLIER, Cohort
from eigenaxis.genetics.linkage import Region, long_range_regions
from eigenaxis.genetics.settings import Settings
from eigenaxis.matrices.packed import PackedMatrix
from eigenaxis.matrices.packed_calls import Calls
from eigenaxis.runtime.arrays import Array, column_norms

DEFAULT_COUNT = 10
LONG_RANGE_ROUNDS = 5


@dataclass(frozen=True)
class Fitted:
    """The engine's `fit` of the `cohort` that remained, its fitted samples' `calls`, and marks on those far out."""

    fit: Fit
    cohort: Cohort
    calls: Calls
    regions: tuple[Region, ...]
    outlying: Array


def fit_cohort(cohort: Cohort, n_components: Any, settings: Settings, engine: Callable[..., Fit]) -> Fitted:
    """`engine` is `pca` with the user's choice of device, memory and seed."""
    wanted = "tracy-widom" if isinstance(n_components, str) and n_components == "auto" else n_components
    # Which samples are outliers does not depend on how many components the user wants to see.
    apart = settings.remove_outliers and not (
        isinstance(wanted, Integral) and int(wanted) >= settings.outlier_components
    )
    regions: list[Region] = []
    region_rounds = LONG_RANGE_ROUNDS * settings.long_range_ld
    outlier_rounds = settings.outlier_rounds * settings.remove_outliers
    while True:
        calls = cohort.panel.calls.of_samples(cohort.fitted)
        fit = _fit(calls, cohort.mean, _at_most(settings.outlier_components, calls) if apart else wanted, engine)
        if region_rounds:
            real = fit.model.loadings[:, fit.variance > 0]
            marks, found = long_range_regions(cohort.panel.variants, real, settings.long_range_limit)
            if found and not marks.all():
                cohort = cohort.drop(marks, f"long-range LD at {', '.join(map(str, found))}")
                regions, region_rounds = regions + found, region_rounds - 1
                continue
        outlying = np.zeros(len(cohort.roles), bool)
        outlying[cohort.fitted] = _outliers(fit.score_array[:, : settings.outlier_components], settings.outlier_sigma)
        if not (outlier_rounds and outlying.any()):
            fit = _fit(calls, cohort.mean, wanted, engine) if apart else fit
            return Fitted(fit, cohort, calls, tuple(regions), outlying)
        reason = f"over {settings.outlier_sigma:g} standard deviations out on a component"
        cohort, outlier_rounds = cohort.leave_out(outlying, OUTLIER, reason).polymorphic(), outlier_rounds - 1


def _at_most(count: int, calls: Calls) -> int:
    return min(count, calls.samples - 1, len(calls))


def _fit(calls: Calls, mean: Array, wanted: Any, engine: Callable[..., Fit]) -> Fit:
    """PCA of (g − 2p)/√(2p(1 − p)), with 0 for a missing call."""
    deviations = np.sqrt(mean * (1 - mean / 2))
    count = _at_most(DEFAULT_COUNT, calls) if wanted is None else wanted
    fit = engine(PackedMatrix(calls, mean), count, column_weights=1 / deviations)
    # To users this is the scale of each variant, not a weight.
    fit.model = replace(fit.model, scale=deviations, column_weights=None, scaled=True)
    return fit


def _outliers(scores: Array, sigma: float) -> Array:
    """smartpca's rule, whose standard deviations divide by n."""
    return (np.abs(scores) > sigma * column_norms(scores) / np.sqrt(len(scores))).any(axis=1)
