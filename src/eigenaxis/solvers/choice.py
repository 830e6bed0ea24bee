"""The rule that picks a solver, by estimated cost."""

from dataclasses import dataclass

from eigenaxis.errors import InputError
from eigenaxis.matrices.affine import COLUMNS, ROWS
from eigenaxis.matrices.matrix import MIN_WORKSPACE, Matrix
from eigenaxis.runtime.arrays import FLOAT32, FLOAT64, DType, float_type
from eigenaxis.runtime.memory import available_memory, format_size
from eigenaxis.solvers.costs import BASIS_BYTES, plan_for_side, top_seconds
from eigenaxis.solvers.eigenpairs import Tolerance
from eigenaxis.solvers.krylov import basis_size, block_size
from eigenaxis.solvers.lapack import eigh_seconds

SOLVER_NAMES = ("auto", "covariance", "gram", "svd", "krylov", "randomized")


@dataclass(frozen=True, slots=True)
class Route:
    """A solver, the side of the matrix that it works on, and the precision of its products."""

    solver: str
    axis: int
    precision: DType

    @property
    def precision_name(self) -> str:
        return f"float{8 * self.precision.itemsize}"

    def __str__(self) -> str:
        return f"{self.solver} in {self.precision_name}"


def precisions(matrix: Matrix, count: int, solver: str, tolerance: Tolerance) -> list[DType | None]:
    """The attempts in order. None is the last resort, which is as accurate as a float64 SVD."""
    if solver == "svd":
        return [None]
    single = float_type(matrix.dtype) == FLOAT32 and tolerance.variance >= 2e-5
    # With most of a tall matrix's components, checking and correcting float32 costs more than a float64 covariance.
    most = solver == "auto" and matrix.place.speed == 1 and matrix.shape[1] <= min(count / 0.7, matrix.shape[0])
    return [FLOAT32, FLOAT64, None] if single and not most else [FLOAT64, None]


def choose(matrix: Matrix, count: int, solver: str, tolerance: Tolerance, precision: DType | None) -> Route:
    """The route for `count` components. `solver` is followed as long as a precision is given."""
    rows, columns = matrix.shape
    short = ROWS if rows >= columns else COLUMNS
    if precision is None:
        route = Route("svd", short, FLOAT64) if solver == "svd" else _last_resort(matrix, count, tolerance, short)
    elif solver in ("covariance", "gram"):
        route = _direct(ROWS if solver == "covariance" else COLUMNS, precision)
    elif solver != "auto":
        route = Route(solver, _iteration_axis(matrix, count, tolerance, precision), precision)
    else:
        routes = [_direct(short, precision)]
        if short != matrix.axis and matrix.cut_seconds(short):
            routes.append(_direct(matrix.axis, precision))
        elif min(rows, columns) <= 128:
            return routes[0]
        routes.append(Route("krylov", _iteration_axis(matrix, count, tolerance, precision), precision))
        route = min(routes, key=lambda route: _burden(matrix, count, tolerance, route))
    _refuse_oversized(matrix, count, route)
    return route


def _direct(axis: int, precision: DType) -> Route:
    return Route("covariance" if axis == ROWS else "gram", axis, precision)


def _iteration_axis(matrix: Matrix, count: int, tolerance: Tolerance, precision: DType) -> int:
    """The side with the quicker products, unless its basis is so much longer that the other is cheaper."""
    if matrix.shape[matrix.axis] >= matrix.shape[1 - matrix.axis] and not matrix.fuses(1 - matrix.axis):
        return matrix.axis
    routes = [Route("krylov", axis, precision) for axis in (matrix.axis, 1 - matrix.axis)]
    return min(routes, key=lambda route: _burden(matrix, count, tolerance, route)).axis


def _last_resort(matrix: Matrix, count: int, tolerance: Tolerance, short: int) -> Route:
    routes = [Route("svd", short, FLOAT64)]
    if 4 * basis_size(count, block_size(count)) < min(matrix.shape):
        routes.append(Route("deflated krylov", _iteration_axis(matrix, count, tolerance, FLOAT64), FLOAT64))
    return min(routes, key=lambda route: _burden(matrix, count, tolerance, route))


def _burden(matrix: Matrix, count: int, tolerance: Tolerance, route: Route) -> tuple[float, float]:
    """Routes that fit the workspace come first, and among those the quickest."""
    needed = _bytes(matrix, count, route)
    result = 8 * count * (matrix.shape[1] if matrix.budgeted else sum(matrix.shape))
    return needed if needed > matrix.workspace + 4 * result else 0, _seconds(matrix, count, tolerance, route)


def _seconds(matrix: Matrix, count: int, tolerance: Tolerance, route: Route) -> float:
    axis, precision = route.axis, route.precision
    length, size = matrix.shape[axis], matrix.shape[1 - axis]
    moments = matrix.pass_seconds(4, precision)
    lift = matrix.pass_seconds(count, precision) / 2 if axis == COLUMNS else 0
    if route.solver == "svd":
        return moments + lift + matrix.cut_seconds(axis) + length * size**2 * 2e-10 + 3 * eigh_seconds(size)
    if route.solver in ("covariance", "gram"):
        direct = matrix.gram_seconds(axis, precision) + top_seconds(size, count, tolerance, matrix.place)
        return direct + (moments + lift if axis == COLUMNS else 0)
    rounds = 2 if route.solver == "deflated krylov" else 1
    return moments + lift + rounds * plan_for_side(matrix, axis, precision, count, tolerance).seconds


def _bytes(matrix: Matrix, count: int, route: Route) -> int:
    """Working memory that does not shrink with the slabs."""
    size = matrix.shape[1 - route.axis]
    if route.solver == "svd":
        return 48 * size * min(matrix.shape)
    if route.solver in ("covariance", "gram"):
        return 40 * size**2 if 8 * count > size else matrix.gram_bytes(route.axis, route.precision)
    return BASIS_BYTES * size * min(size, basis_size(count, block_size(count)))


def _refuse_oversized(matrix: Matrix, count: int, route: Route) -> None:
    needed = _bytes(matrix, count, route)
    result = float_type(matrix.dtype).itemsize * count * matrix.shape[1]
    if matrix.memory and needed > matrix.memory + 8 * result:
        limit = f"memory is {format_size(matrix.memory)}"
    elif needed + result > MIN_WORKSPACE and needed + result > (available := available_memory()):
        limit = f"{format_size(available)} is available"
    else:
        return
    raise InputError(
        f"Finding {count:,} components of a {matrix.shape[0]:,} x {matrix.shape[1]:,} matrix by the {route.solver} "
        f"solver needs {format_size(needed + result)}, but {limit}. "
        "Ask for fewer components, use solver='auto', or allow more memory."
    )
