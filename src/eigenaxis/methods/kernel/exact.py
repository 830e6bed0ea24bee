"""The leading eigenpairs of the centred kernel matrix H·K·H, where H subtracts the mean."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from eigenaxis.errors import ConvergenceError, InputError
from eigenaxis.methods.components import axis_signs
from eigenaxis.methods.kernel.definition import Kernel
from eigenaxis.methods.kernel.evidence import accuracy_of
from eigenaxis.methods.kernel.matrix import ComputedMatrix, GivenMatrix, KernelMatrix
from eigenaxis.methods.kernel.model import Expansion, KernelModel
from eigenaxis.methods.kernel.tiles import tiles_for
from eigenaxis.methods.places import Place
from eigenaxis.runtime.arrays import FLOAT32, FLOAT64, Array, column_norms
from eigenaxis.runtime.memory import available_memory, format_size
from eigenaxis.solvers.eigenpairs import Eigenpairs, Tolerance, value_errors
from eigenaxis.solvers.krylov import Operator, basis_size, block_size, krylov
from eigenaxis.solvers.lapack import eigh_seconds, whole_spectrum
from eigenaxis.solvers.methods import Seed, top_seconds

# Beyond this a pass takes many minutes, and the low-rank option is the tool.
MOST_POINTS = 500_000
# Below this, a search in float32 saves less than its check costs.
LEAST_MIXED = 3000


@dataclass
class _Found:
    """Eigenpairs with their `images` H·K·H·v, the column `means` of K, and the trace of H·K·H."""

    pairs: Eigenpairs
    images: Array
    means: Array
    trace: float


def exact_components(
    kernel: Kernel, rows: Any, count: int, tolerance: Tolerance, seed: Seed, place: Place, memory: int | None
) -> tuple[KernelModel, Array]:
    """The model and the scores."""
    size = rows.shape[0]
    whole = size < 256 or top_seconds(size, count, tolerance) >= eigh_seconds(size, count)
    whole = whole and (_whole_bytes(size) <= place.budget(memory) or basis_size(count, block_size(count)) > size / 2)
    room = _room(rows, count, whole, place, memory)
    matrix = _matrix(kernel, rows, place, 0 if whole else room)
    attempts, passes, found = [], 0, None
    if whole:
        found = _from_whole(matrix, count)
    elif isinstance(matrix, ComputedMatrix) and _suits_float32(matrix, tolerance):
        attempts.append("krylov in float32")
        found, passes = _from_float32(matrix, rows, count, tolerance, seed)
    if found is None:
        found = _checked(matrix, _search(matrix, count, tolerance, seed), count)
        attempts.append("krylov in float64")
    pairs = found.pairs
    values = np.where(pairs.values[:count] > pairs.rounding, pairs.values[:count], 0.0)
    vectors = pairs.vectors[:, :count]
    factors = axis_signs(vectors) * np.divide(1, np.sqrt(values), out=np.zeros(count), where=values > 0)
    coefficients = _centred(vectors) * factors
    negative = pairs.lowest if not kernel.definite and pairs.lowest < -_blur(matrix, pairs, attempts) else 0.0
    total = float(np.maximum(pairs.values, 0).sum()) if whole else max(found.trace - negative, float(values.sum()))
    accuracy = accuracy_of(values, pairs, tolerance, attempts or ["gram in float64"], passes + matrix.passes)
    expansion = Expansion(
        kernel, None if kernel.name == "precomputed" else rows, coefficients, -found.means @ coefficients
    )
    return KernelModel(kernel, size, values, total, accuracy, expansion, negative=negative), found.images * factors


def _blur(matrix: KernelMatrix, pairs: Eigenpairs, attempts: list[str]) -> float:
    """How far below zero rounding alone could put an eigenvalue of the search."""
    return max(pairs.rounding, matrix.rounding * (2.0**29 if attempts[-1:] == ["krylov in float32"] else 1))


def _matrix(kernel: Kernel, rows: Any, place: Place, room: int) -> KernelMatrix:
    if kernel.name == "precomputed":
        return GivenMatrix(kernel, rows, place, room)
    return ComputedMatrix(tiles_for(kernel, place), rows, room)


def _whole_bytes(size: int) -> int:
    """The matrix, LAPACK's copy and workspace, and the eigenvectors."""
    return 40 * size**2


def _room(rows: Any, count: int, whole: bool, place: Place, memory: int | None) -> int:
    """Bytes for kept tiles: most of what the budget leaves after the solver's own needs."""
    size = rows.shape[0]
    needed = _whole_bytes(size) if whole else 14 * size * basis_size(count, block_size(count))
    limit = memory or available_memory()
    if size > MOST_POINTS or (needed > limit and needed > 2**25):
        reason = f"needs {format_size(needed)}, but there is {format_size(limit)}"
        raise InputError(
            f"Finding {count:,} exact kernel components of {size:,} points "
            f"{f'is past the limit of {MOST_POINTS:,} points' if size > MOST_POINTS else reason}. "
            "Ask for a few components, and for many points give a rank, such as rank=500, to approximate the kernel."
        )
    held = 0 if isinstance(rows, np.ndarray) and rows.shape[1] == size else 24 * rows.size
    return max(0, int(0.8 * (place.budget(memory) - needed - held)))


def _centred(thin: Array) -> Array:
    return thin - thin.mean(axis=0)


def _from_whole(matrix: KernelMatrix, count: int) -> _Found:
    centred = matrix.whole()
    means = centred.mean(axis=1)
    centred -= means
    centred -= (means - means.mean())[:, None]
    pairs = whole_spectrum(centred, matrix.rounding, count)
    return _Found(pairs, pairs.vectors[:, :count] * pairs.values[:count], means, float(centred.trace()))


def _search(matrix: KernelMatrix, count: int, tolerance: Tolerance, seed: Seed) -> Eigenpairs:
    def apply(thin: Array) -> Array:
        return _centred(matrix.times(_centred(thin)))

    # The matrix's rounding is a bound for the worst case. Iteration goes on well below it.
    floor = matrix.rounding / (64 if matrix.precision == FLOAT64 else 512)
    operator = Operator(apply, matrix.size, rounding=floor, seconds=matrix.size**2 * 1e-9)
    return krylov(operator, count, tolerance, np.random.default_rng(seed))


def _checked(matrix: KernelMatrix, pairs: Eigenpairs, count: int) -> _Found:
    """One float64 pass gives the means, a Rayleigh-Ritz step, the true residuals and the scores."""
    size, vectors = matrix.size, pairs.vectors[:, :count]
    product = matrix.times(np.column_stack([_centred(vectors), np.full(size, 1 / size)]))
    images, means = _centred(product[:, :-1]), product[:, -1]
    small = whole_spectrum(vectors.T @ images, matrix.rounding)
    vectors, images = vectors @ small.vectors, images @ small.vectors
    residuals = column_norms(images - vectors * small.values)
    checked = replace(small, vectors=vectors, residuals=residuals, following=pairs.after(count), lowest=pairs.lowest)
    return _Found(checked, images, means, float((matrix.diagonal - means).sum()))


def _suits_float32(matrix: ComputedMatrix, tolerance: Tolerance) -> bool:
    """Float32 halves the memory and the time of a pass, but the check computes every value a second time."""
    cheap = matrix.pair_cost <= 400 or (matrix.pair_cost < np.inf and matrix.strip_bytes[-1] > matrix.room)
    in_range = 1e-20 < matrix.norm < 1e20 and tolerance.residual >= 1e-6 * 0.999
    return cheap and in_range and matrix.size >= LEAST_MIXED and matrix.place.exact_float32


def _from_float32(
    matrix: ComputedMatrix, rows: Any, count: int, tolerance: Tolerance, seed: Seed
) -> tuple[_Found | None, int]:
    """Search in float32 and check in float64. None if the check fails; and the passes of the search."""
    try:
        single = ComputedMatrix(tiles_for(matrix.kernel, matrix.place, FLOAT32), rows, matrix.room)
        pairs = _search(single, count, tolerance, seed)
    except (InputError, ConvergenceError):
        return None, 0  # Overflow in float32, which float64 may not meet.
    passes = single.passes
    del single
    hopeless = pairs.values[count - 1] * tolerance.residual < 2.0**-27 * pairs.values[0]
    if hopeless:
        return None, passes
    room, matrix.room = matrix.room, 0
    found = _checked(matrix, pairs, count)
    matrix.room = room
    values, residuals = found.pairs.values, found.pairs.residuals
    accurate = value_errors(values, residuals, found.pairs.following) <= tolerance.variance * values
    return (found if (accurate & (residuals <= tolerance.residual * values)).all() else None), passes
