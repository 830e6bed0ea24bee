"""The leading eigenpairs of the centred kernel matrix H·K·H, where H subtracts the mean."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from eigenaxis.errors import ConvergenceError, InputError
from eigenaxis.matrices.places import Place
from eigenaxis.methods.components import axis_signs
from eigenaxis.methods.kernel.definition import Kernel
from eigenaxis.methods.kernel.evidence import accuracy_of
from eigenaxis.methods.kernel.expansion import Basis, Expansion
from eigenaxis.methods.kernel.matrix import KernelMatrix, centred, kernel_matrix
from eigenaxis.methods.kernel.model import KernelModel
from eigenaxis.runtime.arrays import EPS, FLOAT32, FLOAT64, Array, column_norms
from eigenaxis.runtime.memory import available_memory, format_size
from eigenaxis.runtime.threads import thread_count
from eigenaxis.solvers.costs import plan_krylov, top_seconds
from eigenaxis.solvers.eigenpairs import Eigenpairs, Tolerance, value_errors
from eigenaxis.solvers.krylov import Operator, basis_size, block_size, krylov
from eigenaxis.solvers.lapack import eigh_seconds, whole_spectrum
from eigenaxis.solvers.methods import Seed

# Beyond this a pass takes a minute, and the low-rank option is the tool.
MOST_POINTS = 250_000
# Eigenvalues further down than this are seldom large enough for float32 to give them to float64's tolerance.
MOST_MIXED = 32
# Needs below this are met without asking how much memory there is.
SMALL = 2**25


@dataclass
class _Found:
    """Eigenpairs with their `images` H·K·H·v, the column `means` of K, and the sum of the positive eigenvalues."""

    pairs: Eigenpairs
    images: Array
    means: Array
    total: float


def exact_components(
    kernel: Kernel, rows: Any, count: int, tolerance: Tolerance, seed: Seed, place: Place, memory: int | None
) -> tuple[KernelModel, Array]:
    """The model and the scores."""
    size = rows.shape[0]
    whole = _wants_whole(size, count, tolerance, place, memory)
    room = _room(rows, count, whole, place, memory)
    search = _Search(kernel_matrix(kernel, rows, place, room), count, tolerance, seed)
    found = search.directly() if whole else search.iteratively()
    pairs, vectors = found.pairs, found.pairs.vectors[:, :count]
    values = np.where(pairs.values[:count] > pairs.rounding, pairs.values[:count], 0.0)
    factors = axis_signs(vectors) / np.sqrt(np.where(values > 0, values, np.inf))
    coefficients = centred(vectors) * factors
    basis = None if kernel.name == "precomputed" else Basis.of(rows)
    expansion = Expansion(kernel, basis, coefficients, -found.means @ coefficients)
    accuracy = accuracy_of(values, pairs, tolerance, search.attempts, search.passes + search.matrix.passes)
    negative = 0.0 if kernel.definite else float(pairs.lowest)
    total = max(found.total, float(values.sum()))
    return KernelModel(kernel, size, values, total, accuracy, expansion, negative=negative), found.images * factors


def _whole_bytes(size: int) -> int:
    """The matrix, LAPACK's copy and workspace, and the eigenvectors."""
    return 40 * size**2


def _wants_whole(size: int, count: int, tolerance: Tolerance, place: Place, memory: int | None) -> bool:
    if size < 256 or 5 * count > size:
        return True
    quicker = top_seconds(size, count, tolerance) >= eigh_seconds(size, count)
    return quicker and (_whole_bytes(size) <= SMALL or _whole_bytes(size) <= place.budget(memory))


def _room(rows: Any, count: int, whole: bool, place: Place, memory: int | None) -> int:
    """Bytes for kept tiles: most of what the budget leaves after the solver's own needs."""
    size = rows.shape[0]
    needed = _whole_bytes(size) if whole else 14 * size * basis_size(count, block_size(count))
    if size > MOST_POINTS:
        reason = f"is past the limit of {MOST_POINTS:,} points"
    elif needed > SMALL and needed > (limit := memory or available_memory()):
        reason = f"needs {format_size(needed)}, but there is {format_size(limit)}"
    elif whole:
        return 0
    elif 8 * size**2 < SMALL and not memory:
        return SMALL
    else:
        prepared_rows = 0 if rows.shape == (size, size) else 24 * rows.size
        in_work = thread_count() * 8 * (place.tile_side**2 + 2 * size * block_size(count))
        return max(0, int(0.8 * (place.budget(memory) - needed - prepared_rows - in_work)))
    raise InputError(
        f"Finding {count:,} exact kernel components of {size:,} points {reason}. "
        "Ask for a few components, and for many points give a rank, such as 500, to approximate the kernel."
    )


def _certain(pairs: Eigenpairs, rounding: float) -> Eigenpairs:
    """With a `lowest` of 0, unless it is further below zero than rounding could have put it."""
    return replace(pairs, lowest=pairs.lowest if pairs.lowest < -max(rounding, pairs.rounding) else 0.0)


class _Search:
    """The routes to the eigenpairs of one float64 matrix, with a record of those taken."""

    def __init__(self, matrix: KernelMatrix, count: int, tolerance: Tolerance, seed: Seed) -> None:
        self.matrix, self.count, self.tolerance, self.seed = matrix, count, tolerance, seed
        self.attempts: list[str] = []
        self.passes = 0

    def directly(self) -> _Found:
        self.attempts.append("gram in float64")
        whole = self.matrix.whole()
        means = whole.mean(axis=1)
        whole -= means
        whole -= (means - means.mean())[:, None]
        pairs = _certain(whole_spectrum(whole, self.matrix.rounding, self.count), 0.0)
        images = pairs.vectors[:, : self.count] * pairs.values[: self.count]
        return _Found(pairs, images, means, float(pairs.values[pairs.values > pairs.rounding].sum()))

    def iteratively(self) -> _Found:
        """Search in float32 where that pays, check in float64, and go on in float64 if the check fails."""
        matrix, rough = self.matrix, self._in_float32()
        # Rounding leaves residuals near eps·λ₁, so a small eigenvalue is known to fail without the check.
        if rough and rough.values[self.count - 1] * self.tolerance.residual > EPS[FLOAT32] / 8 * rough.values[0]:
            room, matrix.room = matrix.room, 0
            if self._accurate(found := self._checked(rough)):
                return found
            matrix.room = room
        pairs = self._krylov(matrix, rough.vectors if rough else None)
        return self._checked(replace(pairs, lowest=min(pairs.lowest, rough.lowest if rough else 0.0)))

    def _in_float32(self) -> Eigenpairs | None:
        if self.count > MOST_MIXED and self.tolerance.variance < 1e-6:
            return None
        try:
            if (single := self.matrix.in_float32()) is None:
                return None
            pairs = self._krylov(single)
        except (InputError, ConvergenceError):
            return None  # Overflow or noise, which float64 may not meet.
        self.passes += single.passes
        return pairs

    def _krylov(self, matrix: KernelMatrix, start: Array | None = None) -> Eigenpairs:
        def apply(thin: Any) -> Any:
            return centred(matrix.times(centred(thin)))

        self.attempts.append(f"krylov in {matrix.precision.name}")
        # The matrix's rounding is a bound for the worst case. Iteration can go on well below it.
        floor = matrix.rounding / (64 if matrix.precision == FLOAT64 else 512)
        plan = plan_krylov(matrix.size, self.count, self.tolerance, matrix.product_seconds, matrix.place)
        operator = Operator(
            apply,
            matrix.size,
            rounding=floor,
            seconds=plan.product_seconds,
            start=start,
            block=plan.block,
            place=matrix.place,
        )
        return _certain(krylov(operator, self.count, self.tolerance, np.random.default_rng(self.seed)), matrix.rounding)

    def _checked(self, pairs: Eigenpairs) -> _Found:
        """One float64 pass gives the means, a Rayleigh-Ritz step, the true residuals and the scores."""
        matrix, vectors = self.matrix, pairs.vectors[:, : self.count]
        thin = np.column_stack([centred(vectors), np.full(matrix.size, 1 / matrix.size)])
        product = matrix.place.get(matrix.times(matrix.place.put(thin)))
        images, means = centred(product[:, :-1]), product[:, -1]
        small = whole_spectrum(vectors.T @ images, matrix.rounding)
        vectors, images = vectors @ small.vectors, images @ small.vectors
        residuals, following = column_norms(images - vectors * small.values), pairs.after(self.count)
        checked = replace(small, vectors=vectors, residuals=residuals, following=following, lowest=pairs.lowest)
        return _Found(checked, images, means, float((matrix.diagonal - means).sum()) - pairs.lowest)

    def _accurate(self, found: _Found) -> bool:
        values, residuals = found.pairs.values, found.pairs.residuals
        errors = value_errors(values, residuals, found.pairs.following)
        close = (errors <= self.tolerance.variance * values) & (residuals <= self.tolerance.residual * values)
        return bool(close.all())
