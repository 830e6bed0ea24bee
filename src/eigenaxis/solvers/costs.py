"""Rough costs of finding eigenpairs. They steer the choice of a solver and of its block, never the answer."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from eigenaxis.matrices.matrix import Matrix
from eigenaxis.matrices.places import HOST, Place
from eigenaxis.runtime.arrays import FLOAT32, DType
from eigenaxis.solvers.eigenpairs import Tolerance
from eigenaxis.solvers.krylov import basis_size, block_size, upkeep_seconds
from eigenaxis.solvers.lapack import eigh_seconds

# For each entry of a Krylov basis, with what a restart copies.
BASIS_BYTES = 14


class Plan(NamedTuple):
    """A Krylov iteration: its whole cost, its block and basis, and the cost of one product with that block."""

    seconds: float
    block: int
    basis: int
    product_seconds: float


def plan_krylov(
    size: int, count: int, tolerance: Tolerance, product: Callable[[int], float], place: Place, room: int = 0
) -> Plan:
    """The quickest block, given the cost of a `product` with so many vectors. A longer basis may take `room` bytes."""

    def plan(block: int) -> Plan:
        basis, seconds = basis_size(count, block), product(block)
        # For a spectrum that decays slowly into noise. A basis that would fill the space gives way to the identity.
        steps = (7 + 8 * count / block) * (1 if tolerance.variance > 1e-6 else 1.4)
        steps = steps if basis + block < size else 2 * max(steps, size / block)
        upkeep = upkeep_seconds(size, basis, block, place) + eigh_seconds(min(basis, size), place=place) / 12
        # For many components of a flat spectrum, restarting half as often saves a fifth of the products.
        longer = count > block and seconds > 4 * upkeep and 4 * basis < size and 2 * BASIS_BYTES * size * basis <= room
        return Plan(steps * (seconds + upkeep), block, (2 if longer else 1) * basis, seconds)

    widest = block_size(count, place)
    return min(plan(widest // divisor) for divisor in (1, 2, 4))


def plan_for_side(matrix: Matrix, axis: int, precision: DType, count: int, tolerance: Tolerance) -> Plan:
    """For products with the data."""
    product = partial(matrix.normal_seconds, axis, precision=precision)
    place = matrix.place if matrix.fuses(axis) else HOST
    return plan_krylov(matrix.shape[1 - axis], count, tolerance, product, place, matrix.workspace // 4)


def plan_for_matrix(size: int, count: int, tolerance: Tolerance, place: Place) -> Plan:
    """For a float64 matrix at hand."""
    return plan_krylov(size, count, tolerance, lambda block: size**2 * (3 + block) * 4e-11 / place.speed, place)


def serial_seconds(matrix: Matrix, count: int) -> float:
    """For the longest step of a fit that may want BLAS's own threads: an eigensolver, or a pass too large to split."""
    return max(eigh_seconds(min(*matrix.shape, 6 * count)), matrix.pass_seconds(count, FLOAT32))


def top_seconds(size: int, count: int, tolerance: Tolerance, place: Place = HOST) -> float:
    """For the leading pairs of a matrix at hand, by the quicker of LAPACK and Krylov."""
    return min(eigh_seconds(size, count, place), plan_for_matrix(size, count, tolerance, place).seconds)
