"""The accuracy record of a kernel fit."""

import numpy as np

from eigenaxis.methods.components import tied_values
from eigenaxis.model.decomposition import Accuracy
from eigenaxis.runtime.arrays import Array
from eigenaxis.solvers.eigenpairs import Eigenpairs, Tolerance, value_errors


def accuracy_of(
    values: Array, pairs: Eigenpairs, tolerance: Tolerance, attempts: list[str], passes: int, unseen: float = 0.0
) -> Accuracy:
    """`unseen` is the norm of what a low-rank form leaves of the matrix, or a bound on it."""
    count = len(values)
    residuals = np.zeros(count)
    residuals[: len(pairs.residuals)] = pairs.residuals[:count]
    divisors, following = np.where(values > 0, values, np.inf), pairs.after(count)
    solver, _, precision = attempts[-1].partition(" in ")
    return Accuracy(
        solver,
        precision,
        passes,
        tuple(attempts),
        tolerance.variance,
        (value_errors(values, residuals, following) + pairs.rounding + unseen) / divisors,
        (residuals + pairs.rounding + unseen) / divisors,
        tied_values(values, following, tolerance),
    )
