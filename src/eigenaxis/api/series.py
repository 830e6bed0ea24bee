"""What the fields whose rows follow one another in time share."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from eigenaxis.api.fit import UNSAVED, Fit
from eigenaxis.api.fitted_data import fitted_evidence, fitted_matrix, fitted_scores
from eigenaxis.api.functions import pca
from eigenaxis.errors import ConvergenceError, InputError
from eigenaxis.matrices.view import View
from eigenaxis.methods.counts import NOISE_METHODS
from eigenaxis.model.decomposition import Spectrum
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.threads import brief_blas_work
from eigenaxis.significance.evidence import Evidence
from eigenaxis.significance.persistence import Artefact, Persistence, measure_persistence
from eigenaxis.significance.persistent_verdict import assess_persistent, judge_persistent
from eigenaxis.significance.serial import correlation_times, probed_rows

if TYPE_CHECKING:
    from eigenaxis.significance.result import Significance

DEFAULT_MODES = 10
ALPHA = 0.05
FIRST_AXES = 24


@dataclass(frozen=True)
class Series:
    """What a field knows of its rows, and the engine does not.

    fitted:     the terms that each column has lost, the mean included. Noise in fewer dimensions is wider.
    rank:       a bound on the components that are not null.
    run_starts: the first row of each unbroken run.
    """

    fitted: int = 1
    rank: int | None = None
    run_starts: Sequence[int] = (0,)
    artefact: Artefact = None

    def corrected(self, spectrum: Spectrum) -> Spectrum:
        rank = min(spectrum.rank, self.rank or spectrum.rank)
        return replace(spectrum, effective_rows=spectrum.effective_rows - (self.fitted - 1), rank=rank)


@dataclass(kw_only=True, eq=False, repr=False)
class SeriesFit(Fit):
    """`persistence` is measured when first needed, in one pass, and is saved."""

    serial: ClassVar[bool] = True
    report_drivers: ClassVar[bool] = False

    persistence: Persistence | None = None
    series: Series = field(default=Series(), metadata=UNSAVED)

    def significance(self, method: str | None = None, alpha: float = ALPHA) -> "Significance":
        """As for any fit, but against noise that persists as these rows do."""
        asked = self.settings.get("n_components")
        method = method or (asked if asked in NOISE_METHODS else "auto")
        persistence = self.persistence or self._measure_persistence()
        with np.errstate(all="ignore"), brief_blas_work(0):
            found = assess_persistent(fitted_evidence(self), persistence, self.total_variance, method, alpha)
        # The rule that chose the components saw further than the fit does.
        return replace(found, at_least=False) if (method, alpha) == (asked, ALPHA) else found

    @np.errstate(all="ignore")
    def _measure_persistence(self) -> Persistence:
        model, purpose = self.model, "The test of significance"
        matrix = self.matrix or fitted_matrix(self, purpose)
        try:
            scores, residual = probed_rows(matrix, model.map_for(matrix), model.axes)
        finally:
            matrix.release()
        # Scores that come out as they did spare the pass that makes sure of the data.
        if not np.linalg.norm(scores / model.gain - fitted_scores(self)) <= 1e-4 * model.total_norm:
            fitted_matrix(self, purpose)
        self.row_times = correlation_times(scores, residual * bool(model.residual_norm))
        if self.persistence is None:
            starts, artefact = self.series.run_starts, self.series.artefact
            self.persistence = measure_persistence(
                fitted_evidence(self), model.axes, scores, residual, starts, artefact
            )
        return self.persistence

    def _measure_rows(self) -> None:
        if self.persistence is None or self.row_times is None:
            with suppress(InputError):
                self._measure_persistence()
        super()._measure_rows()

    def __repr__(self) -> str:
        return "\n".join([super().__repr__(), *self.report_findings()])


def series_pca(matrix: Any, n_components: Any, series: Series, **options: Any) -> SeriesFit:
    """`pca`, where the name of a test stands for a count that allows for persistence."""
    persistence = None

    def rule(spectrum: Spectrum, view: View, axes_of: Callable[[int], Array]) -> int | None:
        """Reads the data once, and again only if the test goes past its first components."""
        nonlocal persistence
        wanted, spectrum = FIRST_AXES, series.corrected(spectrum)
        while True:
            axes = axes_of(wanted)[:, : len(spectrum.shares)]
            evidence = Evidence.of_view(spectrum, view, partial(_first_columns, axes))
            scores, residual = probed_rows(view.matrix, view.affine, axes)
            persistence = measure_persistence(evidence, axes, scores, residual, series.run_starts, series.artefact)
            verdict = judge_persistent(evidence, persistence, n_components, ALPHA)
            if verdict.settled or axes.shape[1] < wanted:
                break
            wanted *= 4
        if not spectrum.exact and (spectrum.shares[verdict.count :][:1] < 10 * evidence.floor).any():
            raise ConvergenceError("The noise is below the rounding of this solver.")
        return verdict.count if verdict.settled or len(spectrum.shares) >= spectrum.rank else None

    tested = isinstance(n_components, str) and n_components in NOISE_METHODS
    fit = pca(matrix, rule if tested else n_components, **options)
    return SeriesFit.extending(
        fit,
        model=replace(fit.model, spectrum=series.corrected(fit.model.spectrum)),
        settings=fit.settings | ({"n_components": n_components} if tested else {}),
        persistence=persistence,
        series=series,
    )


def mode_positions(modes: Any, count: int) -> Array:
    """Positions from 0 for one mode's number, or a list of them, counted from 1. None means all."""
    numbers = np.arange(1, count + 1) if modes is None else np.unique(modes)
    if numbers.dtype.kind not in "iu" or not ((numbers >= 1) & (numbers <= count)).all():
        raise InputError(
            f"The modes asked for are {modes!r:.60}, but the fit has modes 1 to {count}. "
            "Give numbers among those, or fit more with -k."
        )
    return numbers - 1


def _first_columns(axes: Array, count: int) -> Array:
    return axes[:, :count]
