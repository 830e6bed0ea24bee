"""The default test: is the next component more than independent columns, each of its own variance, would give?

After the components before it are taken out, each column's noise variance is estimated from what is left of it.
The component is then held against the Tracy-Widom law of such noise, widened if the rows' noise is unequal too.
Only that takes any data, a bounded number of rows, and nothing is random.
"""

from contextlib import nullcontext
from functools import partial

import numpy as np

from eigenaxis.runtime.arrays import EPS64, Array
from eigenaxis.runtime.threads import blas_threads
from eigenaxis.significance.edges import BINS, condensed, noise_edge, unmixed
from eigenaxis.significance.evidence import Evidence, Verdict
from eigenaxis.significance.row_noise import FIRST_AXES
from eigenaxis.significance.tracy_widom_law import critical_value

# A few noisy columns or rows can make components that come before the real ones. So testing goes on this far
# past a failure, with the critical value raised so that the further tests add almost no false alarms.
LOOK_AHEAD, LATER_MARGIN = 8, 4.0
# With many rows the sampling error falls below the error in the noise variances, which does not shrink.
LEAST_MARGIN = 0.05
# Up to this many columns, the noise left by the earlier components is worked out exactly.
FEW_COLUMNS = 64
NOISE_STEPS = 48


def independent_columns(evidence: Evidence, alpha: float) -> Verdict:
    spectrum, critical, floor = evidence.spectrum, critical_value(alpha), evidence.floor
    live = slice(None) if evidence.columns.all() else evidence.columns > 0
    # What cancellation leaves of a loud column, once its component is taken out, is no noise.
    left, rounding = evidence.columns[live] * (1 - 1024 * EPS64), evidence.rounding[live]
    leverage, axes = np.zeros(len(left)), np.asfortranarray(evidence.axes(FIRST_AXES)[live])
    count, thresholds = 0, list[float]()
    # The bound on the first unknown eigenvalue can show that it is noise, though never that it is not.
    for index, share in enumerate([*spectrum.shares, spectrum.following]):
        dof = evidence.free_rows - index
        if dof < 2 or len(left) - index < 2:
            return Verdict(count, True, np.array(thresholds))
        if index > axes.shape[1] >= FIRST_AXES:
            axes = np.asfortranarray(evidence.axes(4 * index)[live])
        if index > axes.shape[1]:
            break
        if index:
            squares = np.square(axes[:, index - 1], dtype=np.float64)
            leverage += squares
            left -= spectrum.shares[index - 1] * squares
        variances, weights = _noise(left, rounding, leverage, axes[:, :index])
        if len(variances) > 2 * BINS:
            variances, weights = condensed(variances, weights)
        first = None if index or not axes.shape[1] else float((np.square(axes[:, 0], dtype=np.float64) / left).sum())
        limit = partial(_limit, variances, weights, dof, critical + LATER_MARGIN * (index > count), first)
        threshold = max(limit(evidence.weights), floor, (1 + LEAST_MARGIN) * variances.max() * (index > 0))
        beats_columns = share > threshold
        if beats_columns and (rows := evidence.rows()[: index + 1]) and rows[-1].size:
            threshold = max(threshold, limit(rows[-1]))
        passed = share > threshold
        if passed and index == len(spectrum.shares):
            break
        thresholds.append(threshold)
        if passed:
            count = index + 1
        elif (
            index >= count + LOOK_AHEAD
            or share <= floor
            or not (beats_columns or _loud_column(share, variances, weights))
        ):
            return Verdict(count, True, np.array(thresholds))
    return Verdict(count, False, np.array(thresholds))


def _loud_column(share: float, variances: Array, weights: Array) -> bool:
    """Whether a column far noisier than the others could account for much of this eigenvalue."""
    return bool(variances.max() > max(share / 4, 1.5 * (weights @ variances) / weights.sum()))


def _limit(
    variances: Array, weights: Array, dof: float, critical: float, first: float | None, rows: Array | None
) -> float:
    """For PC1, `first` is Σv²/s². Times λ, that is the sum of its squared correlations with the columns.

    The sum is at most the top eigenvalue of the correlation matrix, a test that does not depend on the columns' units.
    """
    threshold = _threshold(variances, weights, dof, critical, rows)
    if first is None:
        return threshold
    return min(threshold, _threshold(np.ones(1), np.array([len(variances)], np.float64), dof, critical, rows) / first)


def _threshold(variances: Array, weights: Array, dof: float, critical: float, rows: Array | None) -> float:
    centre, scale = noise_edge(variances, dof, weights)
    # The variances are the sample's own, so the scatter of S's diagonal is in them already and must not count twice.
    columns = (weights @ variances) ** 2 / (weights @ variances**2)
    inequality = 1.0 if rows is None else rows[1] @ rows[0] ** 2 / rows[1].sum()
    threshold = centre * (1 - min(2 * np.sqrt(inequality / (dof * columns)), 0.9)) + critical * scale
    if rows is None:
        return threshold
    # Unequal rows are unequal columns of the transposed matrix. They widen this noise as they would white noise.
    weighted, plain = (
        np.dot(noise_edge(levels, columns, rows[1]), (1, critical)) for levels in (rows[0], np.ones_like(rows[0]))
    )
    return threshold * weighted / plain


def _noise(left: Array, rounding: Array, leverage: Array, axes: Array) -> tuple[Array, Array]:
    """The eigenvalues, with multiplicities, of PΨP: noise of diagonal covariance Ψ, less its part along `axes`.

    Ψ is chosen so that the diagonal of PΨP is `left`. What `rounding` may have put there counts as part of Ψ.
    """
    size, removed = axes.shape
    free = np.maximum(1 - leverage, 1e-12)
    left = np.maximum(left - rounding, 0) + free * rounding * (free > 1e-6)
    if not removed:
        return left, free
    if size > FEW_COLUMNS:
        return unmixed(left, leverage), free
    variances = left / free
    projector = np.eye(size) - axes.astype(np.float64) @ axes.T
    mixing = projector**2
    balance = np.maximum(mixing.sum(axis=1), 1e-300)
    for _ in range(NOISE_STEPS):  # Richardson-Lucy steps keep Ψ positive, also where it is not identified.
        variances = variances * (mixing @ (left / np.maximum(mixing @ variances, 1e-300))) / balance
    with blas_threads(1) if size > 24 else nullcontext():  # Waking BLAS's threads takes longer than this does.
        values = np.linalg.eigvalsh((projector * variances) @ projector)[removed:]
    return np.maximum(values, 0), np.ones(len(values))
