"""Counting the components above the noise, for fields whose rows follow one another in time."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from eigenaxis.api.fitted_data import fitted_matrix
from eigenaxis.errors import ConvergenceError
from eigenaxis.matrices.view import View
from eigenaxis.methods.counts import NOISE_METHODS
from eigenaxis.model.decomposition import Spectrum
from eigenaxis.runtime.arrays import Array

if TYPE_CHECKING:
    from eigenaxis.api.fit import Fit
    from eigenaxis.significance.persistence import Artefact
    from eigenaxis.significance.result import Significance

# Beyond this factor on the noise's edge, the formulas for a component's bias, which are for white noise, do not hold.
NEARLY_WHITE = 1.2
ALPHA = 0.05


def less_fitted(spectrum: Spectrum, fitted: int) -> Spectrum:
    """Of columns that each lost `fitted` terms, the mean included. Noise in fewer dimensions has larger eigenvalues."""
    return replace(spectrum, effective_rows=spectrum.effective_rows - (fitted - 1))


def _bounded(spectrum: Spectrum, rank: int | None) -> Spectrum:
    return spectrum if rank is None else replace(spectrum, rank=min(spectrum.rank, rank))


def series_count(n_components: Any, fitted: int = 1, rank: int | None = None, artefact: "Artefact" = None) -> Any:
    """`n_components` for the engine, with a test's name replaced by a rule that allows for persistence.

    `rank` bounds the components that are not null, where the field knows better than the engine.
    """
    if not (isinstance(n_components, str) and n_components in NOISE_METHODS):
        return n_components
    from eigenaxis.significance.evidence import Evidence
    from eigenaxis.significance.persistence import judge_series

    def rule(spectrum: Spectrum, view: View, axes: Callable[[int], Array]) -> int | None:
        evidence = Evidence.of_view(_bounded(less_fitted(spectrum, fitted), rank), view, axes)
        verdict = judge_series(evidence, n_components, ALPHA, artefact)
        if not spectrum.exact and (spectrum.shares[verdict.count :][:1] < 10 * evidence.floor).any():
            raise ConvergenceError("The noise is below the rounding of this solver.")
        return verdict.count if verdict.settled or len(spectrum.shares) >= spectrum.rank else None

    return rule


def series_significance(
    fit: "Fit", method: str | None, alpha: float, rank: int | None = None, artefact: "Artefact" = None
) -> "Significance":
    """The count, the thresholds, the p-values and the bulk, all for noise as persistent as the fit's."""
    from eigenaxis.api.above_noise import row_noise
    from eigenaxis.significance import marchenko_pastur_law
    from eigenaxis.significance.evidence import Evidence
    from eigenaxis.significance.patterson import TracyWidomTable
    from eigenaxis.significance.persistence import judge_series
    from eigenaxis.significance.result import assess

    matrix, asked = fitted_matrix(fit, "The test of significance"), fit.settings.get("n_components")
    method = method or (asked if asked in NOISE_METHODS else "auto")
    evidence = Evidence.of_model(fit.model, lambda: (matrix, fit.model.map_for(matrix)), rows=partial(row_noise, fit))
    evidence = replace(evidence, spectrum=_bounded(evidence.spectrum, rank))
    with np.errstate(all="ignore"):
        verdict = judge_series(evidence, method, alpha, artefact)
        white = assess(evidence, fit.total_variance, method, alpha, verdict)
    count = len(white.variance)
    statistic, columns = (np.append(part, [np.nan] * count)[:count] for part in (verdict.statistic, verdict.columns))
    widening = float(np.append(1.0, verdict.widening[: verdict.count + 1])[-1])
    ratio = float((np.sqrt(widening) * (1 + np.sqrt(white.ratio)) - 1) ** 2)
    (low, high), top = marchenko_pastur_law.edges(ratio), white.bulk_edges[1] * widening
    known = white.significant & (widening < NEARLY_WHITE)
    return replace(
        white,
        # The rule that chose the components saw further than the fit does.
        at_least=not (verdict.settled or (method, alpha) == (asked, ALPHA)),
        tracy_widom=TracyWidomTable(statistic, np.zeros(count), columns),
        bulk_edges=(float(top * low / high), top),
        ratio=ratio,
        debiased_variance=np.where(known, white.debiased_variance, np.nan),
        alignment=np.where(known, white.alignment, np.nan),
    )
