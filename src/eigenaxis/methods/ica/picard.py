"""Maximum likelihood by preconditioned L-BFGS, in the manner of Picard (Ablin, Cardoso and Gramfort, 2018).

The loss is −log|det W| − Σ E[log pᵢ(yᵢ)], over unit rows. A step is W ← (I + D)·W. The rows need not stay
orthogonal, so chance correlation between the true sources is not forced into the estimate.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from eigenaxis.methods.ica.densities import Densities, Score, fit_densities, near_gaussian
from eigenaxis.methods.ica.fastica import Unmixing
from eigenaxis.methods.ica.signals import Signals
from eigenaxis.runtime.arrays import Array

MEMORY = 10
LEAST_CURVATURE = 0.03
LONGEST_STEP = 0.3
# Densities are fitted again while the sources still move, and then held, so that there is one loss to minimise.
REFITS = 4
STEPS_PER_FIT = 12
# From this √n on, `tol` bounds the decrement itself.
LONG_ROOT = 600
# Where a step cuts the decrement to this share, the Hessian is good and the next step will do as well.
QUICK = 0.25

# Independent sources need no measured curvature. Real ones share their loud and quiet spells, and do.
STEPS_PER_CURVATURE = 4

History = deque[tuple[Array, Array]]


@dataclass(frozen=True)
class _Point:
    """W, with the relative gradient there and the linear term that holds each source at unit variance."""

    matrix: Array
    gradient: Array
    linear: Array


def picard(signals: Signals, start: Array, tol: float, max_iter: int) -> tuple[Unmixing, Densities]:
    matrix, iterations = start, 0
    for fits_left in range(REFITS, -1, -1):
        densities = fit_densities(signals, matrix)
        last = min(iterations + STEPS_PER_FIT, max_iter) if fits_left else max_iter
        run = _Likelihood(signals, densities, iterations).minimise(matrix, tol, last)
        # In units of each density's narrowest feature.
        moved = np.sqrt(densities.information) * np.linalg.norm(run.matrix - matrix, axis=1)
        matrix, iterations = run.matrix, run.iterations
        if iterations >= max_iter or (run.change < tol and moved.max() < 0.2):
            break
    return run, densities


class _Likelihood:
    """The loss for one set of densities."""

    def __init__(self, signals: Signals, densities: Densities, iteration: int) -> None:
        self.signals, self.densities, self.iteration = signals, densities, iteration
        self.curvature = np.repeat(densities.information[:, None], signals.width, axis=1)
        self.score = Score(signals, densities)
        self.history: History = deque(maxlen=MEMORY)

    def minimise(self, matrix: Array, tol: float, last: int) -> Unmixing:
        point, vague = self._at(matrix), near_gaussian(self.densities)
        # Sampling error alone makes a decrement of 1/√n, so a short recording need not settle as closely as a long one.
        # The rotation of two Gaussian sources means nothing, and need only settle within that error.
        root = np.sqrt(self.signals.length)
        leniency = np.minimum(min(1.0, root / LONG_ROOT), np.where(vague & vague[:, None], 3 * tol * root, 1.0))
        change = 0.0
        while True:
            # The Newton decrement of each pair of sources.
            decrement = point.gradient * self._precondition(point.gradient)
            earlier, change = change, float((leniency * np.sqrt(np.abs(decrement + decrement.T))).max())
            if change < tol or self.iteration >= last:
                return Unmixing(point.matrix, self.iteration, change)
            if change < QUICK * earlier and (foreseen := change**2 / earlier) < tol:
                # The next step is the last, and the pass that would only confirm it is spared.
                matrix = point.matrix + self._direction(point.gradient) @ point.matrix
                return Unmixing(matrix / np.linalg.norm(matrix, axis=1)[:, None], self.iteration + 1, foreseen)
            self.iteration += 1
            if self.iteration >= STEPS_PER_CURVATURE and not (self.history and self.iteration % STEPS_PER_CURVATURE):
                self.curvature = self.score.curvatures(point.matrix) + point.linear[:, None]
            step = self._direction(point.gradient)
            if np.vdot(step, step) > LONGEST_STEP**2:
                step *= min(1.0, LONGEST_STEP / np.linalg.norm(step, 2))
            point = self._advance(point, step)

    def _at(self, matrix: Array) -> _Point:
        products = self.score.products(matrix, f"Likelihood step {self.iteration}")
        linear = 1 - products.diagonal()
        gradient = products + linear[:, None] * (matrix @ matrix.T)
        np.fill_diagonal(gradient, 0)
        return _Point(matrix, gradient, linear)

    def _precondition(self, gradient: Array) -> Array:
        """Solve with a Hessian that couples only Dᵢⱼ and Dⱼᵢ, by a block [[hᵢⱼ, 1], [1, hⱼᵢ]] made definite."""
        own, other = self.curvature, self.curvature.T
        least = (own + other - np.sqrt((own - other) ** 2 + 4)) / 2
        lift = np.maximum(LEAST_CURVATURE - least, 0)
        own, other = own + lift, other + lift
        return (other * gradient - gradient.T) / (own * other - 1)

    def _direction(self, gradient: Array) -> Array:
        """The two-loop recursion, started from the preconditioner."""
        step, shares = -gradient, []
        for moved, changed in reversed(self.history):
            shares.append(np.vdot(moved, step) / np.vdot(moved, changed))
            step = step - shares[-1] * changed
        step = self._precondition(step)
        if self.history:
            moved, changed = self.history[-1]
            step *= np.vdot(moved, changed) / np.vdot(changed, self._precondition(changed))
        for (moved, changed), share in zip(self.history, reversed(shares), strict=True):
            step += (share - np.vdot(changed, step) / np.vdot(moved, changed)) * moved
        return step

    def _advance(self, point: _Point, step: Array) -> _Point:
        """Take the step, or as much of it as lowers the loss.

        The loss falls by the mean of the slopes at the step's two ends. Unlike a difference of losses, that needs
        no logarithms and is not lost in float32's rounding.
        """
        identity = np.eye(len(step))
        for tries_left in range(8, -1, -1):
            trial = (identity + step) @ point.matrix
            norms = np.linalg.norm(trial, axis=1)
            later = self._at(trial / norms[:, None])
            first = np.vdot(point.gradient, step)
            last = np.vdot(later.gradient, np.linalg.solve(identity + step, step) * norms / norms[:, None])
            if last <= -0.5 * first or not tries_left:
                break
            step = step * np.clip(first / (first - last), 0.1, 0.6)
        if np.vdot(step, changed := later.gradient - point.gradient) > 0:
            self.history.append((step, changed))
        return later
