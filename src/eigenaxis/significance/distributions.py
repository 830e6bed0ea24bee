"""The noise laws as SciPy distributions."""

import numpy as np
from scipy.stats import rv_continuous

from eigenaxis.runtime.arrays import Array
from eigenaxis.significance import marchenko_pastur_law, tracy_widom_law


class TracyWidom(rv_continuous):
    """TW₁: the limit law of the largest eigenvalue of real noise, centred and scaled."""

    def _logpdf(self, x: Array) -> Array:
        finite = np.isfinite(x)
        return np.where(finite, tracy_widom_law.log_pdf(np.where(finite, x, 0)), -np.inf)

    def _logcdf(self, x: Array) -> Array:
        return tracy_widom_law.log_cdf(x)

    def _logsf(self, x: Array) -> Array:
        return tracy_widom_law.log_sf(x)

    def _pdf(self, x: Array) -> Array:
        return np.exp(self._logpdf(x))

    def _cdf(self, x: Array) -> Array:
        return np.exp(self._logcdf(x))

    def _sf(self, x: Array) -> Array:
        return np.exp(self._logsf(x))

    def _ppf(self, p: Array) -> Array:
        return tracy_widom_law.quantile(np.log(p) - np.log1p(-p))

    def _isf(self, p: Array) -> Array:
        return tracy_widom_law.isf(p)

    def _munp(self, order: int) -> float:
        # The trapezoid rule is exact to rounding for a smooth density that dies at both ends.
        x = np.arange(-12, 40, 0.125)
        return float(0.125 * (x**order @ self._pdf(x)))


class MarchenkoPastur(rv_continuous):
    """Eigenvalues of the covariance matrix of white noise, for `ratio` = columns / rows and `scale` = its variance.

    Above ratio 1, `cdf` includes the share 1 − 1/ratio of eigenvalues at zero, and `pdf` integrates to the rest.
    """

    def _get_support(self, ratio: Array) -> tuple[Array, Array]:
        low, high = marchenko_pastur_law.edges(ratio)
        # SciPy's cdf is 0 at the start of the support, so that must lie just below the mass at zero.
        return np.where(ratio > 1, -np.finfo(float).tiny, low)[()], high

    def _pdf(self, x: Array, ratio: Array) -> Array:
        return marchenko_pastur_law.pdf(x, ratio)

    def _cdf(self, x: Array, ratio: Array) -> Array:
        return marchenko_pastur_law.cdf(x, ratio)

    def _sf(self, x: Array, ratio: Array) -> Array:
        return marchenko_pastur_law.sf(x, ratio)

    def _ppf(self, p: Array, ratio: Array) -> Array:
        return marchenko_pastur_law.ppf(p, ratio)

    def _isf(self, p: Array, ratio: Array) -> Array:
        return marchenko_pastur_law.isf(p, ratio)

    def _stats(self, ratio: Array) -> tuple[Array, Array, Array, Array]:
        return np.ones_like(ratio), ratio, np.sqrt(ratio), ratio - 1


tracy_widom = TracyWidom(name="tracy_widom")
marchenko_pastur = MarchenkoPastur(name="marchenko_pastur", shapes="ratio")
