"""Thick-restart block Lanczos, for the largest eigenpairs of any symmetric operator."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from eigenaxis.errors import ConvergenceError
from eigenaxis.runtime.arrays import Array, column_norms
from eigenaxis.runtime.threads import brief_blas_work
from eigenaxis.solvers.eigenpairs import Eigenpairs, Tolerance, estimate_rest_squares, solver_rounding
from eigenaxis.solvers.lapack import eigh_seconds, whole_spectrum
from eigenaxis.solvers.orthogonal import free_of, orthonormalize

MAX_STEPS = 1000


@dataclass(frozen=True, slots=True)
class Operator:
    """A symmetric matrix S, known by its products. It need not be definite.

    apply:    S·thin, in float64.
    trace:    tr S, needed only for the estimate of the remaining Σλ².
    rounding: the absolute error that rounded products may put into an eigenvalue.
    seconds:  the rough cost of one product with 16 vectors, which sets how often convergence is tested.
    start:    guesses for the leading vectors, which take the place of random ones in the first block.
    block:    vectors in a block, where products are so cheap that a narrow one is quicker than the default.
    """

    apply: Callable[[Array], Array]
    size: int
    trace: float = 0.0
    rounding: float = 0.0
    seconds: float = 1.0
    start: Array | None = None
    block: int | None = None


def block_size(count: int) -> int:
    """Sixteen float32 values fill a vector register. Wider blocks need more products but fewer passes."""
    return 16 if count <= 80 else 32 if count <= 320 else 64


def basis_size(count: int, block: int) -> int:
    return block * max(12, -(-5 * count // (2 * block)) + 5)


def krylov(operator: Operator, count: int, tolerance: Tolerance, rng: np.random.Generator) -> Eigenpairs:
    """The `count` algebraically largest eigenpairs, each within the tolerance or at the operator's rounding."""
    block = operator.block or block_size(count)
    while basis_size(count, block) + block < operator.size:
        pairs = _lanczos(operator, count, block, tolerance, rng)
        if not _may_hide_copies(pairs, block, tolerance):
            return pairs
        block = min(4 * block, count)
    # The basis would fill the space, so the products with the identity are no dearer.
    return whole_spectrum(operator.apply(np.eye(operator.size)), operator.rounding, count)


def upkeep_seconds(size: int, basis: int, block: int) -> float:
    """Rough cost of keeping one new block orthogonal."""
    return size * block * (basis * 1e-10 + 1e-8) + 2e-4


class _Basis:
    """Orthonormal Q with H = QᵀSQ, such that S·Q = Q·H + fresh·coupling·(the last block's rows)."""

    def __init__(self, operator: Operator, limit: int, block: int, rng: np.random.Generator) -> None:
        size, first = operator.size, rng.standard_normal((operator.size, block))
        if operator.start is not None:
            first[:, : operator.start.shape[1]] = operator.start[:, :block]
        self.vectors, self.projected = np.empty((size, limit), order="F"), np.zeros((limit, limit))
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
        self.projected[: self.filled, last] = far
        self.projected[self.filled - len(near) : self.filled, last] += near
        self.fresh = orthonormalize(remainder.copy())
        self.coupling = self.fresh.T @ remainder
        spread = np.linalg.svd(self.coupling, compute_uv=False)
        if not spread[0] + np.linalg.norm(far) < 64 * spread[-1]:
            self.fresh = free_of(known, self.fresh, self.rng)
            self.coupling = self.fresh.T @ remainder

    def ritz_pairs(self, count: int) -> tuple[Array, Array, Array]:
        """All Ritz values, their vectors' coefficients, and the first `count` residuals."""
        values, mix = np.linalg.eigh(self.projected[: self.filled, : self.filled], UPLO="U")
        return values[::-1], mix[:, ::-1], column_norms(self.coupling @ mix[-self.block :, : -count - 1 : -1])

    def combine(self, mix: Array) -> Array:
        return self.vectors[:, : self.filled] @ np.ascontiguousarray(mix)

    def restart(self, values: Array, mix: Array, kept: int) -> None:
        self.vectors[:, :kept] = self.combine(mix[:, :kept])
        self.projected[:kept, :kept] = np.diag(values[:kept])
        self.filled = kept


def _lanczos(operator: Operator, count: int, block: int, tolerance: Tolerance, rng: np.random.Generator) -> Eigenpairs:
    limit = basis_size(count, block)
    upkeep = upkeep_seconds(operator.size, limit, block)
    with brief_blas_work(upkeep):
        basis = _Basis(operator, limit, block, rng)
    probes, untested_seconds, lowest = basis.fresh, 0.0, np.inf
    for step in range(MAX_STEPS):
        image = operator.apply(basis.fresh)
        if step == 0:
            probe_images = image
        with brief_blas_work(upkeep):
            basis.append(image)
            full = basis.filled == limit
            untested_seconds += operator.seconds + upkeep
            if not step or basis.filled <= count or not (full or untested_seconds > 2 * eigh_seconds(basis.filled)):
                continue
            untested_seconds = 0.0
            values, mix, residuals = basis.ritz_pairs(count + 1)
            following, lowest = float(values[count] + residuals[count]), min(lowest, values[-1])
            rounding = operator.rounding + solver_rounding(max(values[0], -lowest))
            if tolerance.met(values[:count], residuals[:count], following, rounding / 8).all():
                vectors, following = basis.combine(mix[:, :count]), min(following, values[count - 1])
                pairs = Eigenpairs(values[:count], vectors, residuals[:count], following, rounding, lowest=lowest)
                pairs.rest_squares = estimate_rest_squares(pairs, probes, probe_images, operator.trace)
                return pairs
            if full:
                basis.restart(values, mix, limit - block * max(1, (limit - count) * 2 // (3 * block)))
    raise ConvergenceError(
        f"The Krylov iteration did not reach the tolerance in {MAX_STEPS} passes. "
        "Ask for fewer components, give a larger tol, or use solver='svd'."
    )


def _may_hide_copies(pairs: Eigenpairs, block: int, tolerance: Tolerance) -> bool:
    """A block of b vectors finds b copies of a repeated eigenvalue at most, so b equal values may stand for more."""
    values, residuals = pairs.values, pairs.residuals
    if len(values) <= block:
        return False
    first, final = values[:-block], values[block - 1 : -1]
    blur = 2 * np.maximum(residuals[:-block], residuals[block - 1 : -1]) + pairs.rounding
    matters = final - values[-1] > tolerance.variance * np.abs(final) / 2 + pairs.rounding
    return bool(((first - final <= blur) & matters).any())
