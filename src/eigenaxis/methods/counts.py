"""How many components to return."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np

from eigenaxis.errors import ConvergenceError, InputError
from eigenaxis.matrices.view import View
from eigenaxis.model.decomposition import Spectrum
from eigenaxis.runtime.arrays import Array

NOISE_METHODS = ("auto", "tracy-widom", "parallel", "gavish-donoho")

CountRule = Callable[[Spectrum, View, Callable[[int], Array]], int | None]
"""The number of components to keep, or None if more of the spectrum is needed to tell.

Once every eigenvalue is known, None means all of them. The third argument gives the first so many loadings, of those
whose values are known, and may cost a pass. A rule raises ConvergenceError to ask for a higher precision.
"""


def share_rule(share: float) -> CountRule:
    """The fewest components that explain at least `share` of the variance."""

    def rule(spectrum: Spectrum, view: View, axes: Callable[[int], Array]) -> int | None:
        enough = np.flatnonzero(np.cumsum(spectrum.shares) >= share * (1 - 1e-14))
        return int(enough[0]) + 1 if len(enough) else None

    return rule


def noise_rule(method: str = "auto", alpha: float = 0.05) -> CountRule:
    """The components that a test of significance puts above the noise. There may be none."""
    from eigenaxis.significance.evidence import Evidence
    from eigenaxis.significance.verdicts import judge

    def rule(spectrum: Spectrum, view: View, axes: Callable[[int], Array]) -> int | None:
        evidence = Evidence.of_view(spectrum, view, axes)
        verdict = judge(evidence, method, alpha)
        # Only the default test looks past its first failure.
        failed = spectrum.shares[verdict.count : max(verdict.count + 1, len(verdict.thresholds) * (method == "auto"))]
        if not spectrum.exact and (failed < 10 * evidence.floor).any():
            raise ConvergenceError("The noise is below the rounding of this solver.")
        return verdict.count if verdict.settled or len(spectrum.shares) >= spectrum.rank else None

    return rule


def parse_count(n_components: Any, shape: tuple[int, int]) -> int | CountRule:
    """The user's `n_components` as a count or a rule."""
    most = min(shape)
    if n_components is None:
        return most
    if isinstance(n_components, str) and n_components in NOISE_METHODS:
        return noise_rule(n_components)
    if callable(n_components):
        return n_components
    if isinstance(n_components, int | Integral) and not isinstance(n_components, bool):
        if not 0 <= int(n_components) <= most:
            raise InputError(
                f"n_components is {n_components}, but a {shape[0]:,} x {shape[1]:,} matrix has at most {most:,} "
                f"components. Ask for 1 to {most:,}."
            )
        return int(n_components)
    if isinstance(n_components, Real) and 0 < float(n_components) < 1:
        return share_rule(float(n_components))
    raise InputError(
        f"n_components is {n_components!r}. Give a whole number, a share of variance between 0 and 1, 'auto' or None."
    )
