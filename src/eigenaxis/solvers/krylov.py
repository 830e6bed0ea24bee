"""Thick-restart block Lanczos, for the largest eigenpairs of any symmetric operator."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from eigenaxis.errors import ConvergenceError
from eigenaxis.matrices.places import HOST, Place
from eigenaxis.runtime.arrays import Array, column_norms
from eigenaxis.runtime.threads import brief_blas_work
from eigenaxis.solvers.eigenpairs import Eigenpairs, Tolerance, estimate_rest_squares, solver_rounding, value_errors
from eigenaxis.solvers.lapack import eigh_seconds, whole_spectrum
from eigenaxis.solvers.orthogonal import factored, free_of, orthonormalize

MAX_STEPS = 1000


@dataclass(frozen=True, slots=True)
class Operator:
    """A symmetric matrix S, known by its products. It need not be definite.

    apply:    S·thin, in float64.
    trace:    tr S, needed only for the estimate of the remaining Σλ².
    rounding: the absolute error that rounded products may put into an eigenvalue.
    seconds:  the rough cost of one product with a block, which sets how often convergence is tested.
    start:    guesses for the leading vectors, which take the place of random ones in the first block.
    block:    vectors in a block, if not `block_size`.
    basis:    vectors in the basis, if more than `basis_size`.
    place:    where `apply` takes and gives thin matrices. The basis stays there, and only small matrices travel.
    coarse:   finer products can be had, so an iteration that this rounding dooms should stop at once.
    """

    apply: Callable[[Array], Array]
    size: int
    trace: float = 0.0
    rounding: float = 0.0
    seconds: float = 1.0
    start: Array | None = None
    block: int | None = None
    basis: int = 0
    place: Place = HOST
    coarse: bool = False


def block_size(count: int, place: Place = HOST) -> int:
    """Wider blocks need more products but fewer passes."""
    return max(place.lanes, 16 if count <= 80 else 32 if count <= 320 else 64)


def basis_size(count: int, block: int) -> int:
    return block * max(12, -(-5 * count // (2 * block)) + 5)


def krylov(operator: Operator, count: int, tolerance: Tolerance, rng: np.random.Generator) -> Eigenpairs:
    """The `count` algebraically largest eigenpairs, each within the tolerance or at the operator's rounding."""
    block = operator.block or block_size(count, operator.place)
    while basis_size(count, block) + block < operator.size:
        with brief_blas_work(30 * operator.seconds):
            if pairs := _lanczos(operator, count, block, tolerance, rng):
                return pairs
        block = min(4 * block, count + 4)
    # The basis would fill the space, so the products with the identity are no dearer.
    return whole_spectrum(operator.apply(operator.place.put(np.eye(operator.size))), operator.rounding, count)


def upkeep_seconds(size: int, basis: int, block: int, place: Place) -> float:
    """Rough cost of keeping one new block orthogonal."""
    return size * block * (basis * 1e-10 + 1e-8) / place.speed + 6e-5 + 10 * place.latency


class _Basis:
    """Orthonormal Q with H = QᵀSQ, such that S·Q = Q·H + fresh·coupling·(the last block's rows)."""

    def __init__(self, operator: Operator, limit: int, block: int, rng: np.random.Generator) -> None:
        place = self.place = operator.place
        first = place.normal(rng, (operator.size, block))
        if operator.start is not None:
            first[:, : operator.start.shape[1]] = place.put(operator.start[:, :block])
        self.vectors, self.projected = place.empty((limit, operator.size)).T, np.zeros((limit, limit))
        self.block, self.rng, self.filled = block, rng, 0
        self.fresh = orthonormalize(first)

    def append(self, image: Array) -> None:
        """Take in the fresh block, given S·fresh, and make the next."""
        last = slice(self.filled, self.filled + self.block)
        self.filled += self.block
        self.vectors[:, last] = self.fresh
        known = self.vectors[:, : self.filled]
        # In exact arithmetic only the last two blocks matter, so one sweep over all of Q then leaves little.
        recent = known[:, -2 * self.block :]
        near = recent.T @ image
        remainder = image - recent @ near
        far = known.T @ remainder
        remainder -= known @ far
        far, near = self.place.get(far), self.place.get(near)
        self.projected[: self.filled, last] = far
        self.projected[self.filled - len(near) : self.filled, last] += near
        if found := factored(remainder, float(np.linalg.norm(far))):
            self.fresh, self.coupling = found
        else:
            self.fresh = free_of(known, orthonormalize(1 * remainder), self.rng)
            self.coupling = self.place.get(self.fresh.T @ remainder)

    def ritz_pairs(self, count: int) -> tuple[Array, Array, Array]:
        """All Ritz values, their vectors' coefficients, and the first `count` residuals."""
        values, mix = self.place.eigh(self.projected[: self.filled, : self.filled])
        return values[::-1], mix[:, ::-1], column_norms(self.coupling @ mix[-self.block :, : -count - 1 : -1])

    def combine(self, mix: Array) -> Array:
        return self.vectors[:, : self.filled] @ self.place.put(mix)

    def restart(self, values: Array, mix: Array, kept: int) -> None:
        self.vectors[:, :kept] = self.combine(mix[:, :kept])
        self.projected[:kept, :kept] = np.diag(values[:kept])
        self.filled = kept


def _lanczos(
    operator: Operator, count: int, block: int, tolerance: Tolerance, rng: np.random.Generator
) -> Eigenpairs | None:
    """The pairs, or None if a wider block is needed to be sure of them."""
    limit = max(basis_size(count, block), operator.basis // block * block)
    upkeep = upkeep_seconds(operator.size, limit, block, operator.place)
    with brief_blas_work(upkeep):
        basis = _Basis(operator, limit, block, rng)
    probes, untested, lacking_digits, lowest = basis.fresh, 0, 0.0, np.inf
    for step in range(MAX_STEPS):
        image = operator.apply(basis.fresh)
        if step == 0:
            probe_images = image
        with brief_blas_work(upkeep):
            basis.append(image)
            full = basis.filled == limit
            untested += 1
            # A test waits until it is cheap beside the steps since the last, and these can have gained the digits.
            waited = untested * (operator.seconds + upkeep) / eigh_seconds(basis.filled, place=basis.place)
            due = full or waited > (2 if untested > 1.5 * lacking_digits else 30)
            if not step or basis.filled <= count or not due:
                continue
            values, mix, residuals = basis.ritz_pairs(count + 1)
            following, lowest = float(values[count] + residuals[count]), min(lowest, values[-1])
            rounding = operator.rounding + solver_rounding(max(values[0], -lowest))
            leading, residuals = values[:count], residuals[:count]
            if tolerance.met(leading, residuals, following, rounding / 8).all():
                spread, blur = _runs(leading, residuals, block, tolerance, rounding)
                if (spread <= 2 * blur + rounding).any() or _crowded(values[: count + 3], block, tolerance, rounding):
                    return None
                # The narrower the block, the likelier that a run which hides a value has small residuals by chance.
                if (spread > 1024 / block**2 * blur).all():
                    vectors = basis.combine(mix[:, :count])
                    rest = estimate_rest_squares(vectors, probes, probe_images, operator.trace - leading.sum())
                    vectors, following = basis.place.get(vectors), min(following, leading[-1])
                    return Eigenpairs(leading, vectors, residuals, following, rounding, rest, lowest=lowest)
            if operator.coarse and basis.filled > 2 * (count + block) and _blurred(values, count, tolerance, rounding):
                raise ConvergenceError("The products are too coarse for the last component.")
            excess = (residuals / (tolerance.residual * np.abs(leading) + rounding + 1e-300)).max()
            untested, lacking_digits = 0, math.log10(max(excess, 1))
            if full:
                basis.restart(values, mix, limit - block * max(1, (limit - count) * 2 // (3 * block)))
    raise ConvergenceError(
        f"The Krylov iteration did not reach the tolerance in {MAX_STEPS} passes. "
        "Ask for fewer components, give a larger tol, or use solver='svd'."
    )


def _blurred(values: Array, count: int, tolerance: Tolerance, rounding: float) -> bool:
    """Whether rounding would spoil the last value even after a Rayleigh-Ritz step, with three times its likely gap."""
    last = values[count - 1]
    return bool(value_errors(last, np.asarray(rounding), values[count + 2]) > tolerance.variance * last)


def _crowded(values: Array, block: int, tolerance: Tolerance, rounding: float) -> bool:
    """Whether `block` of the values lie close together, far above the next.

    Such a cluster converges before the iteration tells its members apart, so its residuals may not betray another.
    """
    first, final = values[:-block], values[block - 1 : -1]
    gaps = final - values[block:]
    return bool(((10 * (first - final) < gaps) & (gaps > tolerance.variance * np.abs(final) + rounding)).any())


def _runs(values: Array, residuals: Array, block: int, tolerance: Tolerance, rounding: float) -> tuple[Array, Array]:
    """The spread and the largest residual of each run of `block` values that stands above the last value.

    A block of b vectors finds b copies of a repeated eigenvalue at most, so b values that their residuals cannot
    tell apart may stand for more.
    """
    if len(values) <= block:
        return np.empty(0), np.empty(0)
    first, final = values[:-block], values[block - 1 : -1]
    blur = np.lib.stride_tricks.sliding_window_view(residuals[:-1], block).max(axis=1)
    matters = final - values[-1] > tolerance.variance * np.abs(final) / 2 + rounding
    return (first - final)[matters], blur[matters]
