"""Tests of significance for rows in order of time.

Each threshold for independent rows is raised as persistence raises the edge of the noise. Neighbouring cells and atoms
also share their noise, which makes a smooth slope of eigenvalues and no floor. So the last component that counts must
also stand clear of the slope behind it, after Onatski (2010).
"""

from dataclasses import dataclass, replace

import numpy as np

from eigenaxis.model.decomposition import Spectrum
from eigenaxis.runtime.arrays import Array
from eigenaxis.significance import marchenko_pastur_law
from eigenaxis.significance.evidence import Evidence, Verdict
from eigenaxis.significance.independence import LATER_MARGIN, LOOK_AHEAD
from eigenaxis.significance.patterson import TracyWidomTable
from eigenaxis.significance.persistence import Persistence
from eigenaxis.significance.result import Significance, assess
from eigenaxis.significance.tracy_widom_law import critical_value
from eigenaxis.significance.verdicts import judge

# The eigenvalues that give the slope, and how far past the count a step in it is looked for.
FOLLOWERS, REACH = 5, 40
# The sampling errors that make a step in a slope, and the factor that makes one in the jitter.
STEP_ERRORS, JITTER_STEP = 2.5, 6.0
# Beyond this factor on the noise's edge, the formulas for a component's bias, which are for white noise, do not hold.
NEARLY_WHITE = 1.2


@dataclass(frozen=True)
class PersistentVerdict(Verdict):
    """For each tested component: the factor on its threshold, and its TW₁ statistic."""

    widening: Array
    statistic: Array


def judge_persistent(evidence: Evidence, persistence: Persistence, method: str, alpha: float) -> PersistentVerdict:
    plain, critical = judge(evidence, method, alpha), critical_value(alpha)
    shares = np.append(evidence.spectrum.shares, evidence.spectrum.following)
    rank = min(evidence.spectrum.rank, evidence.free_rows)
    steps = _clear_of_slope(evidence.spectrum, rank)
    known = min(len(plain.thresholds), plain.count + 1, len(persistence))
    edges, white_edges = (part[:known] @ [1, critical] for part in (persistence.edges, persistence.white_edges))
    widening, scale = np.maximum(edges / white_edges, 1), persistence.edges[:known, 1] / edges
    edges, tested = plain.thresholds[:known] * widening, min(known, len(steps))
    beyond = np.append(shares[:known] > edges, False)
    count, above, settled, thresholds = 0, 0, tested + plain.settled > plain.count, []
    for index in range(tested):
        # Slow components look like noise to the test of those before them, so it goes on past a failure.
        edge, step = edges[index] * (1 + LATER_MARGIN * scale[index] * (index > above)), steps[index]
        if step and (beyond[index + 1] or index > above):
            step = max(step, _clear_of_chance(shares[index + 1 : -1], persistence.rows[index]))
        if index >= count + 2 * FOLLOWERS:
            # Where a long, steep slope ends on a floor, its last fall is no step.
            step = max(step, shares[index + 1] * _usual_ratio(shares[index - FOLLOWERS : index]) ** 4)
        elif _ends_jitter(persistence.jitter[:rank], index):
            edge = step = plain.thresholds[index]
        step = np.inf if persistence.artefact[index] else step
        thresholds.append(max(edge, step))
        if index < plain.count and shares[index] > edge:
            count, above = index + 1 if shares[index] > step else count, index + 1
        if index >= min(above + LOOK_AHEAD, count + REACH):
            settled = True
            break
    tested = len(thresholds)
    statistic = critical + (shares[:tested] / thresholds - 1) / scale[:tested]
    return PersistentVerdict(count, settled, np.array(thresholds), widening[:tested], statistic)


def _clear_of_slope(spectrum: Spectrum, rank: int) -> Array:
    """What each eigenvalue must pass to stand apart from those after it, as far as enough of these are known.

    At the edge of any noise, eigenvalues fall along a line in (their number)^⅔. A step is twice its slope.
    """
    shares, followers = spectrum.shares, min(FOLLOWERS, max(rank // 2, 2))
    if rank == spectrum.n_columns <= 2 * FOLLOWERS:
        return np.zeros(len(shares))  # So few columns have no slope.
    steps = np.full(len(shares) if len(shares) >= rank else max(len(shares) - followers, 0), np.inf)
    for index in range(min(len(shares), rank) - followers):
        places = np.arange(index + 1, index + 1 + followers)
        x = places ** (2 / 3) - np.mean(places ** (2 / 3))
        steps[index] = shares[index + 1] - 2 * (x @ shares[places]) / (x @ x)
        if index >= FOLLOWERS:
            # A very smooth field's tail falls by ratios, which a line understates.
            steps[index] = max(steps[index], shares[index + 1] * _usual_ratio(shares[places]) ** 4)
    return steps


def _clear_of_chance(following: Array, rows: float) -> float:
    """The next eigenvalue, raised by the usual ratio of its neighbours and by some of North's sampling errors."""
    return following[:1].sum() * _usual_ratio(following[:FOLLOWERS]) * (1 + STEP_ERRORS * np.sqrt(2 / rows))


def _usual_ratio(shares: Array) -> float:
    return (shares[0] / shares[-1]) ** (1 / (len(shares) - 1)) if len(shares) > 1 and shares[-1] > 0 else 1.0


def _ends_jitter(jitter: Array, index: int) -> bool:
    """Whether all components up to this one move far more from row to row than the next few.

    Diffusion makes large components out of ordinary steps. So its steep slope can hide modes that its steps cannot.
    """
    following = jitter[index + 1 : index + 1 + FOLLOWERS]
    following = following[~np.isnan(following)]
    return len(following) > 2 and bool(jitter[: index + 1].min() > JITTER_STEP * following.max())


def assess_persistent(
    evidence: Evidence, persistence: Persistence, total_variance: float, method: str, alpha: float
) -> Significance:
    """The count, the thresholds, the p-values and the bulk, all for noise as persistent as was measured."""
    verdict = judge_persistent(evidence, persistence, method, alpha)
    white = assess(evidence, total_variance, method, alpha, verdict)
    count, tested = len(white.variance), len(verdict.statistic)
    statistic, columns = (
        np.append(part, [np.nan] * count)[:count] for part in (verdict.statistic, persistence.columns[:tested])
    )
    widening = float(np.append(1.0, verdict.widening[: verdict.count + 1])[-1])
    ratio = float((np.sqrt(widening) * (1 + np.sqrt(white.ratio)) - 1) ** 2)
    (low, high), top = marchenko_pastur_law.edges(ratio), white.bulk_edges[1] * widening
    known = white.significant & (widening < NEARLY_WHITE)
    return replace(
        white,
        at_least=not verdict.settled,
        tracy_widom=TracyWidomTable(statistic, np.zeros(count), columns),
        bulk_edges=(float(top * low / high), top),
        ratio=ratio,
        debiased_variance=np.where(known, white.debiased_variance, np.nan),
        alignment=np.where(known, white.alignment, np.nan),
    )
