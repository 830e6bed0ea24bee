"""Each kernel's values on one tile of pairs."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from eigenaxis.matrices.places import DevicePlace, Place
from eigenaxis.methods.kernel.definition import LARGEST_ARGUMENT, NEAR, Kernel, directions, row_sizes
from eigenaxis.runtime.arrays import FLOAT64, Array, DType, spans_of

# exp(−60) is nothing beside 1, and far enough from the subnormal numbers, which are slow.
LEAST_EXPONENT = -60.0
# ‖x‖² + ‖y‖² − 2x·y errs by eps·‖x‖². Beyond this γ‖x‖², differences are summed directly.
EXPANSION_LIMIT = 1e4
# From this many columns, copying the rows to join h to them costs more than adding h to each tile.
WIDE = 1024


@dataclass
class Points:
    """Rows made ready for tiles.

    values: what the kernel's products take, at its place and in its precision.
    rest:   the sparse columns, on the host.
    reach:  how far out the farthest row lies, in the kernel's own units.
    own:    for a product, the column h of each row's own term.
    joined: [z, h, 1], where z is `values`, unless the rows are wide.
    """

    rows: Any
    values: Any = None
    rest: Any = None
    reach: float = 0.0
    own: Any = None
    joined: Any = None

    def __len__(self) -> int:
        return int(self.rows.shape[0])

    @cached_property
    def swapped(self) -> Any:
        """[z, 1, h]. Its product with `joined` is z·z' + h + h'."""
        swapped = self.joined * 1
        swapped[:, -2], swapped[:, -1] = self.joined[:, -1], self.joined[:, -2]
        return swapped


class Tiles(ABC):
    """A kernel at one place and in one precision."""

    def __init__(self, kernel: Kernel, place: Place, precision: DType = FLOAT64) -> None:
        self.kernel, self.place, self.precision, self.xp = kernel, place, precision, place.xp

    def points(self, rows: Any) -> Points:
        return Points(rows)

    @abstractmethod
    def fill(self, left: Points, right: Points, out: Any) -> None:
        """out[i, j] = k(left[i], right[j])"""

    def between(self, left: Points, right: Points) -> Any:
        out = self.place.empty((len(left), len(right)), self.precision)
        self.fill(left, right, out)
        return out

    def diagonal(self, rows: Any) -> Array:
        pieces = (self.points(rows[span]) for span in spans_of(rows.shape[0], 128))
        return np.concatenate([self.place.get(self.between(piece, piece)).diagonal() for piece in pieces])

    def rounding_growth(self, points: Points) -> float:
        """How many times eps the relative error of a value may be."""
        return 1.0

    def pair_cost(self, points: Points) -> float:
        """Rough multiplications for one value."""
        return math.inf if points.values is None or points.rest is not None else float(points.values.shape[1])


class _Products(Tiles):
    """Kernels that are a function of z·z' + h + h', which is a single matrix product."""

    def _points(self, rows: Any, dense: Array, rest: Any, factor: float, own: Array, reach: float) -> Points:
        put, rest = partial(self.place.put, precision=self.precision), None if rest is None else rest * factor
        dense *= factor
        if dense.shape[1] >= WIDE:
            return Points(rows, put(dense), rest, reach, put(own[:, None]))
        joined = put(np.column_stack([dense, own, np.ones(len(own))]))
        return Points(rows, joined[:, :-2], rest, reach, joined[:, -2:-1], joined)

    def _multiply(self, left: Points, right: Points, out: Any) -> None:
        if left.joined is None:
            for own in self._terms(left, right, out):
                out += own
        else:
            self.xp.matmul(left.swapped, right.joined.T, out=out)
            self._add_sparse(left, right, out)

    def _terms(self, left: Points, right: Points, out: Any) -> tuple[Any, Any]:
        """h as a column and h' as a row, with z·z' in `out`."""
        self.xp.matmul(left.values, right.values.T, out=out)
        self._add_sparse(left, right, out)
        return left.own, right.own.T

    def _add_sparse(self, left: Points, right: Points, out: Any) -> None:
        if left.rest is not None:
            out += self.place.put((left.rest @ right.rest.T).toarray(), self.precision)


class _Stationary(Tiles):
    """exp(−γ·Σ|x − y|^power), less 1 when anchored."""

    power: int

    def diagonal(self, rows: Any) -> Array:
        return np.full(rows.shape[0], 0.0 if self.kernel.anchored else 1.0)

    def _differences(self, left: Points, right: Points, out: Any) -> None:
        from eigenaxis.methods.kernel.differences import dense_differences, sparse_differences

        squared = self.power == 2
        if isinstance(self.place, DevicePlace):
            distances = self.xp.cdist(left.values, right.values, self.power, "donot_use_mm_for_euclid_dist")
            out[...] = distances**self.power
        else:
            dense_differences(left.values, np.ascontiguousarray(right.values.T), squared, out)
        if left.rest is not None:
            sums = np.empty((len(left), len(right)))
            sides = [(rest.indptr.astype(int), rest.indices.astype(int), rest.data) for rest in (left.rest, right.rest)]
            sparse_differences(*sides, squared, sums)
            out += self.place.put(sums, self.precision)
        out *= -self.kernel.gamma

    def _unscaled(self, rows: Any) -> Points:
        dense, rest = self.kernel.split(rows)
        reach = self.kernel.gamma * float(row_sizes(dense, rest, self.power).max())
        if self.precision == FLOAT64:  # Differences of the stored values are exact where those of shifted ones are not.
            dense, _ = self.kernel.split(rows, shifted=False)
        return Points(rows, self.place.put(dense, self.precision), rest, reach)

    def _exponentiate(self, out: Any, depth: float) -> None:
        if depth > -LEAST_EXPONENT:
            self.xp.clip(out, LEAST_EXPONENT, 0.0, out=out)
        (self.xp.expm1 if self.kernel.anchored else self.xp.exp)(out, out=out)


class Laplacian(_Stationary):
    power = 1

    def points(self, rows: Any) -> Points:
        return self._unscaled(rows)

    def fill(self, left: Points, right: Points, out: Any) -> None:
        self._differences(left, right, out)
        self._exponentiate(out, left.reach + right.reach)


class Gaussian(_Stationary, _Products):
    power = 2

    def points(self, rows: Any) -> Points:
        dense, rest = self.kernel.split(rows)
        sizes = self.kernel.gamma * row_sizes(dense, rest, 2)
        return self._points(rows, dense, rest, math.sqrt(2 * self.kernel.gamma), -sizes, float(sizes.max()))

    def fill(self, left: Points, right: Points, out: Any) -> None:
        if min(left.reach, right.reach) <= EXPANSION_LIMIT and math.isfinite(left.reach + right.reach):
            self._multiply(left, right, out)
        else:
            self._differences(self._unscaled(left.rows), self._unscaled(right.rows), out)
        self._exponentiate(out, 2 * (left.reach + right.reach))

    def rounding_growth(self, points: Points) -> float:
        return 1 + min(float(-points.own.mean()), EXPANSION_LIMIT)


class _InnerProduct(_Products):
    """Functions of γ·x·y + coef0. About the centre m that is level + u + u' + z·z', with u = γ·m·(x − m)."""

    @property
    def unit(self) -> float:
        """What the anchored form measures u and z·z' in."""
        return 1.0

    def points(self, rows: Any) -> Points:
        kernel = self.kernel
        dense, rest = kernel.split(rows)
        along = kernel.gamma * (dense @ kernel.shift)
        if not kernel.anchored:
            return self._points(rows, dense, rest, math.sqrt(kernel.gamma), along + kernel.level / 2, 0.0)
        reach = max(kernel.gamma * row_sizes(dense, rest, 2).max(), np.abs(along).max()) / self.unit
        return self._points(rows, dense, rest, math.sqrt(kernel.gamma / self.unit), along / self.unit, reach)


class Sigmoid(_InnerProduct):
    def fill(self, left: Points, right: Points, out: Any) -> None:
        if self.kernel.anchored:
            return self._fill_anchored(left, right, out)
        self._multiply(left, right, out)
        self.xp.tanh(out, out=out)

    def _fill_anchored(self, left: Points, right: Points, out: Any) -> None:
        """k(x, y) − k(x, m) − k(m, y) + k(m, m), from tanh a − tanh b = sinh(a − b) / (cosh a·cosh b)."""
        xp, level, (u, w) = self.xp, self.kernel.level, self._terms(left, right, out)
        both, centre = level + u + w, math.cosh(level)
        own, other = xp.sinh(u) / xp.cosh(level + u), xp.sinh(w) / xp.cosh(level + w) / centre
        values = (xp.sinh(out) / xp.cosh(both + out) - own * other * xp.sinh(both + level)) / xp.cosh(both)
        # For a new point far from the fitted ones that overflows, and nothing cancels.
        if not (near := xp.isfinite(values) & (abs(u) + abs(out) < LARGEST_ARGUMENT)).all():
            values = xp.where(near, values, xp.tanh(both + out) - xp.tanh(level + u) - other)
        out[...] = values

    def rounding_growth(self, points: Points) -> float:
        return 1 + 2 * abs(self.kernel.level) * self.kernel.anchored


class Polynomial(_InnerProduct):
    @property
    def unit(self) -> float:
        return self.kernel.level

    def fill(self, left: Points, right: Points, out: Any) -> None:
        if self.kernel.anchored:
            return self._fill_anchored(left, right, out)
        self._multiply(left, right, out)
        _raise(out, self.kernel.degree)

    def _fill_anchored(self, left: Points, right: Points, out: Any) -> None:
        """k(x, y) − k(x, m) − k(m, y) + k(m, m).

        In units of the level, 1 + u + w + t = (1 + u)(1 + w)(1 + r) with r = (t − uw) / ((1 + u)(1 + w)).
        So with (1 + u)^d = 1 + p and (1 + w)^d = 1 + q, the value is pq + (1 + p)(1 + q)((1 + r)^d − 1).
        """
        xp, degree = self.xp, self.kernel.degree
        u, w = self._terms(left, right, out)
        if max(left.reach, right.reach) > 2 * NEAR:  # A new point far from the fitted ones: nothing cancels.
            out[...] = (1 + u + w + out) ** degree - (1 + u) ** degree - (1 + w) ** degree + 1
        else:
            p, q = xp.expm1(degree * xp.log1p(u)), xp.expm1(degree * xp.log1p(w))
            ratio = (out - u * w) / (1 + u) / (1 + w)
            out[...] = p * q + (1 + p) * (1 + q) * xp.expm1(degree * xp.log1p(ratio))
        out *= float(np.float64(self.kernel.level) ** degree)

    def rounding_growth(self, points: Points) -> float:
        return 1 + self.kernel.degree


def _raise(values: Any, degree: float) -> None:
    """values **= degree. For a whole degree, squaring is many times quicker than pow."""
    if degree < 1 or not degree.is_integer():
        values **= degree
        return
    digits = bin(int(degree))[3:]
    base = values * 1 if "1" in digits else None
    for digit in digits:
        values *= values
        if digit == "1":
            values *= base


class Cosine(Tiles):
    """For dense rows. Only pre-images need this kernel's matrix."""

    def points(self, rows: Any) -> Points:
        return Points(rows, self.place.put(directions(rows), self.precision))

    def fill(self, left: Points, right: Points, out: Any) -> None:
        self.xp.matmul(left.values, right.values.T, out=out)


class Pairwise(Tiles):
    """A user's function of two rows. It gets them in float64, so that its rounding is not taken for structure."""

    def points(self, rows: Any) -> Points:
        return Points(rows.astype(np.float64))

    def fill(self, left: Points, right: Points, out: Any) -> None:
        function, xs, ys = self._value, self._listed(left.rows), self._listed(right.rows)
        if left is right:
            values = np.zeros((len(xs), len(xs)))
            for i, x in enumerate(xs):
                values[i, : i + 1] = values[: i + 1, i] = [function(x, y) for y in xs[: i + 1]]
        else:
            values = np.array([[function(x, y) for y in ys] for x in xs], np.float64)
        out[...] = self.place.put(values, self.precision)

    def diagonal(self, rows: Any) -> Array:
        return np.array([self._value(x, x) for x in self._listed(rows.astype(np.float64))], np.float64)

    def _value(self, x: Any, y: Any) -> Any:
        value = self.kernel.function(x, y)
        return value if isinstance(value, float) else np.asarray(value).item()

    @staticmethod
    def _listed(rows: Any) -> list[Any]:
        return list(rows) if isinstance(rows, np.ndarray) else [rows[[i]] for i in range(rows.shape[0])]


_FAMILIES: dict[str, type[Tiles]] = {
    "rbf": Gaussian,
    "laplacian": Laplacian,
    "poly": Polynomial,
    "sigmoid": Sigmoid,
    "cosine": Cosine,
    "callable": Pairwise,
}


def tiles_for(kernel: Kernel, place: Place, precision: DType = FLOAT64) -> Tiles:
    return _FAMILIES[kernel.name](kernel, place, precision)


def cross_product(tiles: Tiles, rows: Any, basis: Any, thin: Array) -> Array:
    """k(rows, basis)·thin in float64, a tile at a time."""
    place = tiles.place
    spans = spans_of(basis.shape[0], place.tile_side)
    with np.errstate(all="ignore"):
        pieces = [(tiles.points(basis[span]), place.put(thin[span], FLOAT64)) for span in spans]
    product = np.zeros((rows.shape[0], thin.shape[1]))

    def strip(span: slice) -> None:
        left = tiles.points(rows[span])
        if pieces:
            product[span] = place.get(
                sum(place.thin_product(tiles.between(left, right), part) for right, part in pieces)
            )

    for _ in place.map(strip, spans_of(rows.shape[0], place.tile_side), "Scores"):
        pass
    tiles.kernel.refuse_nonfinite(product)
    return product
