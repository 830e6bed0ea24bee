"""The questions that a fit answers about itself. Nothing is imported or computed until one is asked."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from eigenaxis.errors import InputError

if TYPE_CHECKING:
    from eigenaxis.api.diagnostics import Diagnosis, RotatedFit
    from eigenaxis.api.fit import Fit
    from eigenaxis.methods.interpretation import Categories, Columns, Rows
    from eigenaxis.significance.bootstrap import Bootstrap
    from eigenaxis.significance.limits import ControlLimits
    from eigenaxis.significance.result import Significance


# A fit whose components one of these chose goes on using it.
TESTS_WITHOUT_DATA = ("tracy-widom", "gavish-donoho")


class Inquiries:
    """The part of `Fit` that says which components are real and what they mean."""

    def significance(self, method: str | None = None, alpha: float = 0.05) -> "Significance":
        """How many components stand above the noise, with the Tracy-Widom table and the Marchenko-Pastur bulk.

        `method` is "auto", "tracy-widom", "parallel" or "gavish-donoho". "auto" reads some rows once,
        and "parallel" all the data.
        """
        from eigenaxis.api.fitted_data import fitted_evidence
        from eigenaxis.significance.result import assess

        fit = cast("Fit", self)
        asked = fit.settings.get("n_components")
        usual = asked if isinstance(asked, str) and asked in TESTS_WITHOUT_DATA else fit.noise_method or "auto"
        with np.errstate(all="ignore"):
            return assess(fitted_evidence(fit), fit.total_variance, method or usual, alpha)

    def noise_test(self) -> "Significance | None":
        """The `significance` that summaries show. None if there is no default test, or its data has changed."""
        return self._default_test

    @cached_property
    def _default_test(self) -> "Significance | None":
        fit = cast("Fit", self)
        try:
            return fit.significance() if fit.noise_method else None
        except InputError:
            return None

    def bootstrap(
        self,
        n_resamples: int = 200,
        confidence: float = 0.95,
        *,
        n_components: int | None = None,
        seed: int | None = 0,
        serial: bool | None = None,
    ) -> "Bootstrap":
        """Intervals for the variances and loadings, from refits on rows drawn with replacement.

        `serial` rows are in order of time, and are drawn in runs. That is the default for trajectories and climate.
        """
        from eigenaxis.api.diagnostics import bootstrap

        return bootstrap(cast("Fit", self), n_resamples, confidence, n_components, seed, serial)

    def describe_columns(self, Z: Any = None) -> "Columns":
        """Correlations, cos² and contributions of the fitted columns, or of supplementary columns Z, shape (n, q)."""
        from eigenaxis.api.describing import columns

        return columns(cast("Fit", self), Z)

    def describe_rows(self, Y: Any = None) -> "Rows":
        """Distances, cos² and contributions of the fitted rows, or of supplementary rows Y."""
        from eigenaxis.api.describing import rows

        return rows(cast("Fit", self), Y)

    def describe_categories(self, labels: Any) -> "Categories":
        """The mean scores and v-tests of the categories in `labels`, which has one for each fitted row."""
        from eigenaxis.api.describing import categories

        return categories(cast("Fit", self), labels)

    def rotate(
        self, method: str = "varimax", n_components: int | None = None, *, normalize: bool = True
    ) -> "RotatedFit":
        """A "varimax" or "promax" rotation of the loadings times their standard deviations.

        If the fit holds every component, the default is to rotate those above the noise, and two at least.
        """
        from eigenaxis.api.diagnostics import rotate

        return rotate(cast("Fit", self), method, n_components, normalize)

    def diagnose(
        self, Y: Any = None, n_components: int | None = None, alpha: float = 0.05, *, serial: bool | None = None
    ) -> "Diagnosis":
        """Hotelling's T² and the squared residual Q of the fitted rows, or of new rows Y, with their limits.

        If the fit holds every component, the default is to use those above the noise, and one at least.
        """
        from eigenaxis.api.diagnostics import diagnose

        return diagnose(cast("Fit", self), Y, n_components, alpha, serial)

    def control_limits(
        self, n_components: int | None = None, alpha: float = 0.05, *, serial: bool | None = None
    ) -> "ControlLimits":
        """The limits of T² and Q for new rows. They are fixed by the fit, and a saved model gives the same.

        `serial` rows are in order of time, and count as fewer. That is the default for trajectories and climate.
        """
        from eigenaxis.api.diagnostics import control_limits

        return control_limits(cast("Fit", self), n_components, alpha, serial, fitted=False)
