"""Each solver, as a function from one side of a view to its leading eigenpairs."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from eigenaxis.matrices.places import HOST, place_of
from eigenaxis.matrices.view import Side, View
from eigenaxis.runtime.arrays import EPS64, FLOAT32, Array
from eigenaxis.solvers.costs import BASIS_BYTES, plan_for_matrix, plan_for_side
from eigenaxis.solvers.eigenpairs import Eigenpairs, Tolerance, estimate_rest_squares, product_rounding, solver_rounding
from eigenaxis.solvers.krylov import Operator, krylov
from eigenaxis.solvers.lapack import eigh_seconds, whole_spectrum
from eigenaxis.solvers.orthogonal import orthonormalize
from eigenaxis.solvers.randomized import randomized

Seed = int | None
Solver = Callable[[Side, int, Tolerance, Seed], Eigenpairs]
Iteration = Callable[[Operator, int, Tolerance, np.random.Generator], Eigenpairs]


def top_of_matrix(matrix: Any, count: int, tolerance: Tolerance, seed: Seed, rounding: float = 0.0) -> Eigenpairs:
    """At least `count` leading eigenpairs of a symmetric matrix, with all the values unless Krylov is cheaper."""
    matrix = getattr(matrix, "tensor", matrix)
    size, place = len(matrix), place_of(matrix)
    if size < 128 or (plan := plan_for_matrix(size, count, tolerance, place)).seconds >= eigh_seconds(
        size, count, place
    ):
        return whole_spectrum(matrix, rounding, count)
    apply = partial(place.thin_product, matrix)
    operator = Operator(apply, size, 0.0, rounding, plan.product_seconds, block=plan.block, place=place)
    pairs = krylov(operator, count, tolerance, np.random.default_rng(seed))
    squares = float(place.xp.linalg.norm(matrix)) ** 2
    pairs.rest_squares = max(squares - float(pairs.values @ pairs.values), 0.0), solver_rounding(squares)
    return pairs


def gram_rounding(view: View, value: float) -> float:
    """How far the rounding of a Gram matrix can move an eigenvalue of that size."""
    return view.matrix.drift(view.affine.precision) * product_rounding(view.affine.precision, value)


def solve_gram(side: Side, count: int, tolerance: Tolerance, seed: Seed) -> Eigenpairs:
    """Form MᵀM: the covariance matrix on one side, the Gram matrix of the rows on the other."""
    gram = side.gram()
    return top_of_matrix(gram, count, tolerance, seed, gram_rounding(side.view, float(gram.diagonal().max())))


def solve_svd(side: Side, count: int, tolerance: Tolerance, seed: Seed) -> Eigenpairs:
    """Tall-skinny QR, then the SVD of R. Nothing is squared, so small components keep their digits."""
    _, singular_values, rows = np.linalg.svd(side.triangle(), full_matrices=False)
    return Eigenpairs(singular_values**2, rows.T, np.zeros(len(rows)), exact=True)


def _operator(side: Side, count: int, tolerance: Tolerance) -> Operator:
    view = side.view
    rounding = product_rounding(side.precision, float(view.norms.max()) ** 2)
    plan = plan_for_side(view.matrix, side.axis, side.precision, count, tolerance)
    if BASIS_BYTES * side.size * plan.basis <= view.matrix.workspace // 3:
        side.shift_once()
    return Operator(
        side.normal, side.size, view.total, rounding, plan.product_seconds, block=plan.block, basis=plan.basis,
        place=side.place, coarse=side.precision == FLOAT32,
    )  # fmt: skip


def _solve_iteratively(iteration: Iteration, side: Side, count: int, tolerance: Tolerance, seed: Seed) -> Eigenpairs:
    rng, matrix = np.random.default_rng(seed), side.view.matrix
    pairs = iteration(_operator(side, count, tolerance), count, tolerance, rng)
    if side.axis != matrix.axis and matrix.shape[side.axis] < side.size and len(pairs.values) < side.view.rank:
        pairs.rest_squares = _rest_squares_across(side, pairs, rng)
    return pairs


def _rest_squares_across(side: Side, pairs: Eigenpairs, rng: np.random.Generator) -> tuple[float, float]:
    """Σλ² of the rest, probed on the short side. The long side's zero eigenvalues blur it for tests of significance."""
    other = Side(side.view, 1 - side.axis)
    probes = orthonormalize(rng.standard_normal((other.size, min(other.size, 8))))
    halfway = side.narrow(other.times(probes))
    images = other.narrow(side.times(halfway - pairs.vectors @ (pairs.vectors.T @ halfway)))
    return estimate_rest_squares(probes[:, :0], probes, images, side.view.total - pairs.values.sum())


def solve_deflated(side: Side, count: int, tolerance: Tolerance, seed: Seed) -> Eigenpairs:
    """Krylov in rounds, for ill-conditioned matrices too large to factor.

    With the larger components projected out on both sides of MᵀM, rounding falls from eps·σ₁² to
    eps·σ₁·σ for the largest σ that remains: the accuracy of an SVD. Each round keeps what it resolved.
    """
    rng, plain = np.random.default_rng(seed), _operator(side, count, tolerance)
    values, residuals, locked = np.empty(0), np.empty(0), np.empty((side.size, 0))
    rounding, remaining = 0.0, plain.trace

    def project(thin: Array) -> Array:
        return thin - locked @ (locked.T @ thin)

    def apply(thin: Array) -> Array:
        return project(project(plain.apply(project(thin))))

    while True:
        wanted = count - len(values)
        pairs = krylov(
            replace(plain, apply=apply, trace=remaining, rounding=rounding, place=HOST), wanted, tolerance, rng
        )
        found = np.maximum(pairs.values[:wanted], 0)
        first = np.sqrt(values[0] if len(values) else found[0])
        noise = 16 * EPS64 * first * np.sqrt(found[0])
        resolved = noise <= tolerance.variance * found / 2 + 100 * EPS64 * first * np.sqrt(found)
        kept = int(np.count_nonzero(resolved))
        if np.sqrt(found[0]) <= 100 * EPS64 * first:
            return Eigenpairs(values, locked, residuals, exact=True)  # All that remains is null.
        values = np.append(values, found[:kept])
        residuals = np.append(residuals, pairs.residuals[:kept])
        locked = np.hstack([locked, np.linalg.qr(project(pairs.vectors[:, :kept]))[0]])
        if kept == wanted:
            rest = pairs.values[kept:]
            squares = pairs.rest_squares[0] + float(rest @ rest), pairs.rest_squares[1]
            return Eigenpairs(values, locked, residuals, max(pairs.after(kept), 0.0), 0.0, squares, exact=True)
        remaining = max(remaining - float(found[:kept].sum()), 0.0)
        # The next value is known only where it stood above this round's noise.
        rounding = 16 * EPS64 * first * max(np.sqrt(max(found[kept] - noise, 0.0)), 100 * EPS64 * first)


SOLVERS: dict[str, Solver] = {
    "covariance": solve_gram,
    "gram": solve_gram,
    "svd": solve_svd,
    "krylov": partial(_solve_iteratively, krylov),
    "randomized": partial(_solve_iteratively, randomized),
    "deflated krylov": solve_deflated,
}
