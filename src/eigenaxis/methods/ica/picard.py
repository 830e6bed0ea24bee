"""Maximum likelihood by preconditioned L-BFGS, in the manner of Picard (Ablin, Cardoso and Gramfort, 2018).

The loss is −log|det W| − Σ E[log pᵢ(yᵢ)], over unit rows. A step is W ← (I + D)·W. The rows need not stay
orthogonal, so chance correlation between the true sources is not forced into the estimate.
"""

from collections import deque

import numpy as np

from eigenaxis.methods.ica.densities import Densities, fit_densities, score_products
from eigenaxis.methods.ica.fastica import Unmixing
from eigenaxis.methods.ica.signals import Signals
from eigenaxis.runtime.arrays import Array

MEMORY = 10
LEAST_CURVATURE = 0.03
LONGEST_STEP = 0.3
# Densities are fitted again while the sources still move, and then held, so that there is one loss to minimise.
REFITS = 4
STEPS_PER_FIT = 12

History = deque[tuple[Array, Array]]


def picard(signals: Signals, start: Array, tol: float, max_iter: int) -> tuple[Unmixing, Densities]:
    matrix, iterations = start, 0
    for fits_left in range(REFITS, -1, -1):
        densities = fit_densities(signals, matrix)
        allowed = max_iter - iterations
        run = _minimise(signals, matrix, densities, tol, min(allowed, STEPS_PER_FIT) if fits_left else allowed)
        # In units of each density's narrowest feature.
        moved = np.sqrt(densities.information) * np.linalg.norm(run.matrix - matrix, axis=1)
        matrix, iterations = run.matrix, iterations + run.iterations
        if iterations >= max_iter or (run.change < tol and moved.max() < 0.2):
            break
    return Unmixing(matrix, iterations, run.change), densities


def _minimise(signals: Signals, matrix: Array, densities: Densities, tol: float, max_iter: int) -> Unmixing:
    history: History = deque(maxlen=MEMORY)
    gradient, iteration = _gradient(signals, matrix, densities, 0), 0
    while True:
        # The Newton decrement of each pair of sources. Sampling error alone is 1/√n in these units.
        decrement = gradient * _precondition(gradient, densities)
        change = float(np.sqrt(np.abs(decrement + decrement.T).max()))
        if change < tol or iteration >= max_iter:
            return Unmixing(matrix, iteration, change)
        iteration += 1
        step = _direction(gradient, history, densities)
        step *= min(1.0, LONGEST_STEP / np.linalg.norm(step, 2))
        matrix, step, later = _line_search(signals, matrix, densities, gradient, step, iteration)
        if np.vdot(step, later - gradient) > 0:
            history.append((step, later - gradient))
        gradient = later


def _gradient(signals: Signals, matrix: Array, densities: Densities, iteration: int) -> Array:
    """The relative gradient. Holding each source at unit variance fixes the linear term of its score."""
    products = score_products(signals, matrix, densities, f"Likelihood step {iteration}")
    gradient = products - (products.diagonal()[:, None] - 1) * (matrix @ matrix.T)
    np.fill_diagonal(gradient, 0)
    return gradient


def _precondition(gradient: Array, densities: Densities) -> Array:
    """Solve with the Hessian that independent sources would have: a block [[Jᵢ, 1], [1, Jⱼ]] for each pair."""
    own, other = densities.information[:, None], densities.information
    least = (own + other - np.sqrt((own - other) ** 2 + 4)) / 2
    lift = np.maximum(LEAST_CURVATURE - least, 0)
    own, other = own + lift, other + lift
    return (other * gradient - gradient.T) / (own * other - 1)


def _direction(gradient: Array, history: History, densities: Densities) -> Array:
    """The two-loop recursion, started from the preconditioner."""
    step, shares = -gradient, []
    for moved, changed in reversed(history):
        shares.append(np.vdot(moved, step) / np.vdot(moved, changed))
        step = step - shares[-1] * changed
    step = _precondition(step, densities)
    if history:
        moved, changed = history[-1]
        step *= np.vdot(moved, changed) / np.vdot(changed, _precondition(changed, densities))
    for (moved, changed), share in zip(history, reversed(shares), strict=True):
        step += (share - np.vdot(changed, step) / np.vdot(moved, changed)) * moved
    return step


def _line_search(
    signals: Signals, matrix: Array, densities: Densities, gradient: Array, step: Array, iteration: int
) -> tuple[Array, Array, Array]:
    """The new W, the step taken and the new gradient.

    The loss falls by the mean of the slopes at the step's two ends. Unlike a difference of losses, that needs no
    logarithms and is not lost in float32's rounding.
    """
    identity = np.eye(len(matrix))
    for tries_left in range(5, -1, -1):
        trial = (identity + step) @ matrix
        norms = np.linalg.norm(trial, axis=1)
        trial /= norms[:, None]
        later = _gradient(signals, trial, densities, iteration)
        first = np.vdot(gradient, step)
        last = np.vdot(later, np.linalg.solve(identity + step, step) * norms / norms[:, None])
        if last <= -0.8 * first or not tries_left:
            break
        step = step * max(first / (first - last), 0.1)
    return trial, step, later
