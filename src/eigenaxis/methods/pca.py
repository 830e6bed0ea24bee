"""Principal components of a matrix: try the cheapest route, and hand over until one meets the tolerance."""

import math
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from eigenaxis.errors import ConvergenceError, InputError
from eigenaxis.matrices.affine import ROWS
from eigenaxis.matrices.dense import DenseMatrix
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.matrices.view import Preparation, Side, View
from eigenaxis.methods.components import Components, components, principal_axes, tied_values
from eigenaxis.methods.counts import CountRule
from eigenaxis.methods.small import small_decomposition
from eigenaxis.model.decomposition import Accuracy, Decomposition, Spectrum
from eigenaxis.runtime.arrays import EPS64, FLOAT32, Array, DType, float_type
from eigenaxis.runtime.threads import brief_blas_work
from eigenaxis.solvers.choice import Route, choose, precisions
from eigenaxis.solvers.costs import serial_seconds
from eigenaxis.solvers.eigenpairs import Eigenpairs, Tolerance
from eigenaxis.solvers.methods import SOLVERS, Seed

# A rule starts with this many components, and triples them until it can decide.
FIRST_GUESS = 24


def decompose(
    matrix: Matrix,
    wanted: int | CountRule,
    preparation: Preparation,
    tolerance: Tolerance,
    solver: str = "auto",
    seed: Seed = 0,
    scores: bool = True,
) -> tuple[Decomposition, Any]:
    """The decomposition and the scores. Without `scores`, their pass is made only if the accuracy needs it."""
    return Search(matrix, wanted, preparation, tolerance, solver, seed, scores).run()


@dataclass(slots=True)
class Search:
    """The state that attempts share: the view, the number of components and the record of the work."""

    matrix: Matrix
    wanted: int | CountRule
    preparation: Preparation
    tolerance: Tolerance
    solver: str
    seed: Seed
    scores: bool
    count: int = 0
    view: View | None = None
    routes: list[Route] = field(default_factory=list)
    solved: Eigenpairs | None = None
    """The most pairs that the last route has given."""
    scatter: Array | None = None
    """AᵀA, if the answer came from it."""

    def run(self) -> tuple[Decomposition, Any]:
        matrix, weights = self.matrix, self.preparation.row_weights
        if (rows := matrix.shape[0] if weights is None else np.count_nonzero(weights)) < 2:
            raise InputError(
                f"The data has {rows} sample to fit, in shape {matrix.shape}, but a variance needs at least 2 rows. "
                "If the observations run along the columns, transpose it."
            )
        self.count = self.wanted if isinstance(self.wanted, int) else min(FIRST_GUESS, *matrix.shape)
        # NaN and overflow are found in the moments, where they get a message or a remedy.
        with np.errstate(all="ignore"):
            if result := self._attempt_small():
                return result
            self.matrix = matrix.for_many_passes()
            with brief_blas_work(serial_seconds(matrix, self.count)) if matrix.pooled else nullcontext():
                for precision in precisions(matrix, self.count, self.solver, self.tolerance):
                    if result := self._attempt(precision):
                        return result
        raise AssertionError("the last resort is exact")

    def _attempt_small(self) -> tuple[Decomposition, Any] | None:
        matrix, preparation = self.matrix, self.preparation
        plain = preparation.center and preparation.row_weights is None and preparation.column_weights is None
        free_choice = self.solver == "auto" and not matrix.memory
        if not (plain and free_choice and type(matrix) is DenseMatrix and isinstance(self.wanted, int)):
            return None
        if not (found := small_decomposition(matrix.array, self.wanted, preparation.scale, self.tolerance)):
            return None
        model, scores, self.scatter = found
        return model, scores if self.scores else None

    def _attempt(self, precision: DType | None) -> tuple[Decomposition, Any] | None:
        if not (counted := self._counted(precision)):
            return None
        side, pairs, count = counted
        if not (checked := self._checked(side, pairs, count)):
            return None
        pairs, found = checked
        model = self._model(side, pairs, found, count)
        if model.accuracy.solver == "covariance" and side.view.gain == 1:
            self.scatter = side.view.grams[ROWS]
        if not self.scores:
            return model, None
        computed = len(found.values)
        return model, found.scores if computed == count else self.matrix.rotate(found.scores, np.eye(computed, count))

    def _counted(self, precision: DType | None) -> tuple[Side, Eigenpairs, int] | None:
        """Solve for more and more components, until it is known how many are wanted."""
        while True:
            side = self._side(precision)
            if (pairs := self._solve(side, self.count)) is None:
                return None
            try:
                count = self._decide(side, pairs)
            except ConvergenceError:
                if precision is None:
                    raise
                return None  # The rule cannot tell at this precision.
            if count is not None:
                return side, pairs, count

    def _checked(self, side: Side, solved: Eigenpairs, count: int) -> tuple[Eigenpairs, Components] | None:
        """`count` components, and spare ones to take the place of any that are null."""
        rank, spare = side.view.rank, self._noise_columns(side.view, count)
        pairs: Eigenpairs | None = solved
        while True:
            if pairs and min(count + spare, rank) > max(self.count, pairs.vectors.shape[1]):
                self.count = count + spare
                pairs = self._solve(side, self.count)
            if not pairs or not (found := components(side, pairs, count + spare, self.tolerance, self.scores)):
                return None
            real = int(np.count_nonzero(found.values))
            if not spare or real >= count or count + spare == rank:
                return pairs, found
            # A column of noise can leak into its neighbours in the spectrum, and make them null too. Real ones may
            # follow those, until the values fall to the rounding of an ordinary column.
            if pairs.after(count + spare) <= (2 * self.matrix.rounding * np.median(side.view.stored_norms)) ** 2:
                return pairs, found
            spare = min(2 * spare + count - real, rank - count)

    def _noise_columns(self, view: View, count: int) -> int:
        """Columns that are only rounding noise. Each makes a null component, which must not displace a real one."""
        if count >= view.rank:
            return 0
        noisy = view.live & (view.norms <= 2 * self.matrix.rounding * view.stored_norms)
        return min(int(np.count_nonzero(noisy)), view.rank - count)

    def _side(self, precision: DType | None) -> Side:
        last = self.routes[-1] if self.routes else None
        if last and self.view and last.precision is precision and last.axis in self.view.grams:
            return Side(self.view, last.axis)  # That Gram matrix is paid for.
        route = choose(self.matrix, max(self.count, 1), self.solver, self.tolerance, precision)
        if route != last:
            self.routes.append(route)
            self.solved = None
        if self.view is None or self.view.affine.precision != route.precision:
            passes = self.view.passes if self.view else 0
            self.view = None
            self.view = View(self.matrix, self.preparation, route.precision, gram=route.solver == "covariance")
            self.view.passes += passes
        return Side(self.view, route.axis)

    def _solve(self, side: Side, count: int) -> Eigenpairs | None:
        if not side.view.rank:
            return Eigenpairs(np.empty(0), np.empty((side.size, 0)), np.empty(0), exact=True)
        solver, count = self.routes[-1].solver, min(max(count, 1), side.view.rank)
        try:
            known = self.solved and self.solved.with_vectors(count)
            self.solved = known or SOLVERS[solver](side, count, self.tolerance, self.seed)
            if isinstance(self.wanted, int):
                self.solved.leading = None  # It holds a matrix as large as the Gram matrix.
            return self.solved
        except ConvergenceError:
            if solver == "deflated krylov":
                raise
            if solver == "randomized":
                self.solver = "krylov"
            return None

    def _decide(self, side: Side, pairs: Eigenpairs) -> int | None:
        """The number of components, or None after raising the number to solve for."""
        if isinstance(self.wanted, int):
            return self.wanted
        view = side.view

        def axes(count: int) -> Array:
            return principal_axes(side, (pairs.with_vectors(min(count, len(pairs.values))) or pairs).vectors[:, :count])

        count = self.wanted(_spectrum(view, pairs), view, axes)
        if count is not None:
            return count
        if len(pairs.values) >= view.rank or len(pairs.values) < self.count:
            return max(1, min(view.rank, len(pairs.values)))
        self.count = min(3 * self.count, view.rank)
        return None

    def _model(self, side: Side, pairs: Eigenpairs, found: Components, count: int) -> Decomposition:
        view, route = side.view, self.routes[-1]
        values = found.values[:count]
        divisors = np.where(values > 0, values, np.inf)
        floor = 4 * EPS64 * np.sqrt(values[0] / divisors) if count else 0.0
        outside = _squares_outside(side, pairs, values)
        spectrum = _spectrum(view, pairs, found.values, outside if len(pairs.values) == count else None)
        accuracy = Accuracy(
            route.solver,
            route.precision_name,
            view.passes,
            tuple(map(str, self.routes)),
            self.tolerance.variance,
            found.errors[:count] / divisors + floor,
            found.residuals[:count] / divisors + floor,
            tied_values(values, pairs.after(count) if count < view.rank else -np.inf, self.tolerance),
        )
        return Decomposition(
            np.sqrt(values) / view.gain,
            found.axes[:, :count],
            float_type(self.matrix.dtype),
            view.mean,
            view.deviations,
            self.preparation.column_weights,
            view.norms / view.gain,
            math.sqrt(view.total) / view.gain,
            math.sqrt(outside) / view.gain,
            self.preparation.center,
            self.preparation.scale,
            replace(found.affine, rows=None),
            view.gain,
            spectrum,
            accuracy,
        )


def _squares_outside(side: Side, pairs: Eigenpairs, values: Array) -> float:
    """The sum of the eigenvalues left out. Where subtraction from the total would cancel, it is measured."""
    view, count = side.view, len(values)
    if count >= view.rank or (count and not values[-1]):
        return 0.0
    if len(pairs.values) >= view.rank:
        listed = float(pairs.values[count : view.rank].sum())
        if pairs.exact or pairs.rounding * (view.rank - count) < 1e-4 * listed:
            return listed
    outside = view.total - float(values.sum())
    if outside > (1e-4 if side.precision == FLOAT32 else 1e-10) * view.total:
        return outside
    return side.squares_outside(pairs.vectors[:, :count])


def _spectrum(view: View, pairs: Eigenpairs, leading: Array | None = None, rest: float | None = None) -> Spectrum:
    total = view.total or 1.0
    values = np.maximum(pairs.values[: view.rank], 0)
    if leading is not None:
        known = min(len(leading), len(values))
        values[:known] = leading[:known]
        if known and not values[known - 1]:
            values[known:] = 0
    if rest is None:
        rest = max(view.total - float(values.sum()), 0.0) if len(values) < view.rank else 0.0
    squares, error = pairs.rest_squares
    weights = view.preparation.row_weights
    return Spectrum(
        values / total,
        max(pairs.following, 0.0) / total if rest else 0.0,
        rest / total,
        squares / total**2,
        error / total**2,
        view.count,
        float(view.count if weights is None else weights.sum() ** 2 / (weights @ weights)),
        view.live_count,
        view.rank,
        pairs.exact,
    )
