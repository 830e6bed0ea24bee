"""Control limits for Hotelling's T² and the squared residual Q. They come from the model alone."""

import math
from dataclasses import dataclass

import numpy as np

from eigenaxis.model.decomposition import Decomposition
from eigenaxis.runtime.arrays import EPS, Array
from eigenaxis.significance.evidence import Evidence, stored_shares
from eigenaxis.significance.patterson import tail_sums
from eigenaxis.significance.verdicts import check_alpha


@dataclass(frozen=True)
class ControlLimits:
    """A Gaussian row like the fitted ones passes each limit with probability `alpha`."""

    t2: float
    q: float
    n_components: int
    alpha: float


def control_limits(
    model: Decomposition, count: int, alpha: float, fitted: bool, times: Array | None = None, gaps: int = 0
) -> ControlLimits:
    """For the first `count` components. Rows that were `fitted` lie closer to the components than new ones.

    Rows in order of time give their `correlation_times`, and count as fewer. The fit's filled `gaps` hold no noise.
    """
    check_alpha(alpha)
    evidence = Evidence.of_model(model)
    real = int(np.count_nonzero(model.singular_values[:count]))
    within, across, outside = (1.0, 1.0, 1.0) if times is None else _mean_times(model, times, real)
    seen = float(noise_seen(model, real, gaps / model.n_rows))
    # Fitted rows have fewer noisy cells, and differ in how many. A whole new row has more noise than they showed.
    share = _q_limit(evidence, real, alpha, fitted, across / seen, outside, (3 - seen) / (2 * seen) if fitted else 1.0)
    share /= 1.0 if fitted else seen
    if model.scaled and not fitted and evidence.dimensions > 2:
        # New rows are divided by estimated deviations, and the mean of σ²/s² is above 1.
        share *= evidence.dimensions / (evidence.dimensions - 2)
    # A residual is as uncertain as the row and the axes that it is the difference of.
    rounding = (100 * EPS[model.dtype]) ** 2 * (1 + float(stored_shares(model).sum()) / 2500)
    q = (share + rounding) * model.total_variance
    return ControlLimits(_t2_limit(evidence, real, alpha, fitted, within), q, count, alpha)


def noise_seen(model: Decomposition, count: int, gaps: float | Array) -> Array:
    """The share of a whole row's residual that a row with so many gaps has. Its scores use up `count` cells."""
    columns = model.n_columns
    return np.maximum(1 - gaps / max(columns - count, 1), np.maximum(1 - gaps / columns, 1 / columns) / 2)


def _mean_times(model: Decomposition, times: Array, count: int) -> tuple[float, float, float]:
    """Correlation times among the mean and `count` components, between them and the rest, and within the rest."""
    rest = np.append(model.singular_values[count:], model.residual_norm) / (model.total_norm or 1.0)
    shares, used = rest**2 / (rest @ rest or 1.0), count + 1
    within = times[:used, 1:used].mean() if count else 1.0
    across, outside = times[:used, used:].mean(axis=0) @ shares, shares @ times[used:, used:] @ shares
    return float(within), max(float(across), 1.0), max(float(outside), 1.0)


def _dimensions(evidence: Evidence, count: int, time: float) -> float:
    """Free rows, where `time` of them count as one. Persistence leaves a few, since the components do vary."""
    return max((evidence.dimensions + 1) / time - 1, min(evidence.dimensions, 1.5 * count + 3))


def _t2_limit(evidence: Evidence, count: int, alpha: float, fitted: bool, time: float) -> float:
    """Tracy, Young and Mason's (1992): a beta law for the fitted rows, and an F law for new ones."""
    from scipy.special import betainccinv

    # The fitted rows' T² has mean `count` however they persist, and its tail hardly changes.
    rows, dimensions = evidence.spectrum.n_rows, _dimensions(evidence, count, 1.0 if fitted else time)
    if not count or dimensions <= count:
        return math.inf
    beta = float(betainccinv(count / 2, (dimensions - count + (not fitted)) / 2, alpha))
    unit = dimensions * (rows - 1) / (rows - evidence.centered)
    mean = evidence.centered / (dimensions + evidence.centered)
    return unit * (1 - mean) * beta if fitted else unit * (1 + mean) * beta / max(1 - beta, 1e-300)


def _q_limit(
    evidence: Evidence, count: int, alpha: float, fitted: bool, across: float, outside: float, widening: float
) -> float:
    """Q is a weighted sum of χ² variables. This is the quantile of the shifted χ² with its first three moments."""
    from scipy.special import chdtri

    spectrum, dimensions = evidence.spectrum, _dimensions(evidence, count, across)
    left, spared = _dimensions(evidence, count, outside) - count, dimensions - count
    first, second = (float(tail[count]) for tail in tail_sums(spectrum))
    if left < 2:
        return first * left if fitted else math.inf
    if first <= 0 or second <= 0:
        return 0.0
    third = float((spectrum.shares[count:] ** 3).sum()) + spectrum.rest_squares**2 / (spectrum.rest or math.inf)
    # Sample eigenvalues are spread more widely than the population's, the more so the fewer the rows.
    mean = first / left
    third += first * (2 * mean**2) - 3 * mean * second
    second = max((second - first * mean) * left**2 / ((left - 1) * (left + 2)), first**2 / spectrum.n_columns)
    # Each estimated axis is tilted by the noise, which adds to a new row's residual and takes from a fitted one's.
    tilt = first / spared
    second += count * tilt**2
    third = min(max(third + count * tilt**3 * (-1 if fitted else 1), 0.1 * second**2 / first), second**1.5)
    second, third = second * widening, third * widening**2
    freedom = second**3 / third**2
    limit = first + third / second * (float(chdtri(freedom, alpha)) - freedom)
    rows = spectrum.n_rows
    if fitted:
        return limit * (rows - 1) / rows
    # The error of the mean is missing from the fitted rows' residuals, and adds to those of new ones.
    lost = evidence.centered * min(across, rows / 2)
    unit = (rows - 1) / (rows - lost) * (1 + lost / rows)
    return limit * unit * dimensions / spared * (1 + count / max(spared - 1, 1))
