"""The tests of significance by name."""

from collections.abc import Callable
from numbers import Real

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.significance.evidence import Evidence, Verdict, leading_run
from eigenaxis.significance.gavish_donoho import gavish_donoho
from eigenaxis.significance.independence import independent_columns
from eigenaxis.significance.parallel import parallel_analysis
from eigenaxis.significance.patterson import critical_shares
from eigenaxis.significance.tracy_widom_law import critical_value


def sequential_tracy_widom(evidence: Evidence, alpha: float) -> Verdict:
    return leading_run(evidence, critical_shares(evidence.spectrum, evidence.free_rows, critical_value(alpha)))


TESTS: dict[str, Callable[[Evidence, float], Verdict]] = {
    "auto": independent_columns,
    "tracy-widom": sequential_tracy_widom,
    "parallel": parallel_analysis,
    "gavish-donoho": gavish_donoho,
}


def judge(evidence: Evidence, method: str, alpha: float) -> Verdict:
    if not isinstance(method, str) or method not in TESTS:
        raise InputError(f"method is {method!r}. Choose from {', '.join(TESTS)}.")
    check_alpha(alpha)
    if not evidence.spectrum.shares.any():
        return Verdict(0, not evidence.spectrum.rank, np.empty(0))
    return TESTS[method](evidence, float(alpha))


def check_alpha(alpha: float) -> None:
    if not (isinstance(alpha, Real) and 1e-12 <= alpha <= 0.5):
        raise InputError(f"alpha is {alpha!r}. Give a false-alarm rate from 1e-12 to 0.5, such as 0.05.")
