"""The n x n kernel matrix, known by the tiles of its lower triangle."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.places import HOST, Place
from eigenaxis.methods.kernel.definition import Kernel
from eigenaxis.methods.kernel.families import tiles_for
from eigenaxis.methods.kernel.tiles import ProductTiles, task_count
from eigenaxis.runtime.arrays import EPS, FLOAT32, FLOAT64, Array, DType, even_spans, float_type

SAMPLE = 128
# Below this many points, a search in float32 saves less than its check costs.
LEAST_MIXED = 1200


class KernelMatrix(ABC):
    """K. Strip i is the tiles (i, 0) to (i, i). The first strips are kept, as far as `room` bytes go."""

    rounding: float
    """How far the rounding of the values can move an eigenvalue."""
    growth = 1.0
    """How many times eps the relative error of a value may be."""
    pair_seconds = 5e-10
    """The rough cost of making one value."""
    viewed = False
    """Whether tiles are views, which take no room."""

    def __init__(self, kernel: Kernel, size: int, place: Place, precision: DType, room: int) -> None:
        self.kernel, self.size, self.place, self.precision = kernel, size, place, precision
        self.spans = even_spans(size, -(-size // place.tile_side))
        self.lengths = [span.stop - span.start for span in self.spans]
        self.strip_bytes = np.cumsum([precision.itemsize * (span.stop - span.start) * span.stop for span in self.spans])
        self.room, self.passes = room, 0
        self.kept: dict[int, list[tuple[slice, Any]]] = {}
        self.diagonal = np.zeros(size)

    @abstractmethod
    def _tile(self, i: int, j: int, out: Any) -> Any:
        """Tile (i, j), in `out` or elsewhere."""

    def _strip(self, i: int) -> Iterator[tuple[slice, Any]]:
        if i in self.kept:
            yield from self.kept[i]
            return
        # One allocation a strip gets huge pages; a strip that is not kept reuses one tile, which stays in cache.
        keep, height = self.viewed or self.strip_bytes[i] <= self.room, self.lengths[i]
        packed = keep and not self.viewed
        space = self.place.empty((height * (self.spans[i].stop if packed else max(self.lengths)),), self.precision)
        tiles = []
        for j, span in enumerate(self.spans[: i + 1]):
            out = space[height * span.start if packed else 0 :][: height * self.lengths[j]]
            tiles.append((span, self._tile(i, j, out.reshape(height, self.lengths[j]))))
            yield tiles[-1]
        if keep:
            self.kept[i] = tiles

    def times(self, thin: Any) -> Any:
        """K·thin in float64, at the matrix's place. Each tile serves both triangles while it is in cache."""
        place, spans = self.place, self.spans
        self.passes += 1
        if len(spans) == 1 and self.kept and self.precision == FLOAT64:
            return place.thin_product(self.kept[0][0][1], thin)
        vectors = place.empty(thin.shape, self.precision)
        vectors[...] = thin

        def multiply(strips: list[int]) -> Any:
            part = place.xp.zeros_like(vectors)
            for i in strips:
                for span, tile in self._strip(i):
                    part[spans[i]] += place.thin_product(tile, vectors[span])
                    if span is not spans[i]:
                        part[span] += place.thin_product(tile.T, vectors[spans[i]])
                    elif self.passes == 1:
                        self.diagonal[span] = place.get(tile.diagonal())
            return part

        product = place.xp.zeros_like(thin)
        with np.errstate(all="ignore"):
            for part in place.map(multiply, self._tasks(), f"Pass {self.passes}"):
                product += part
            self.kernel.refuse_nonfinite(place.get(product.sum(0)))
        return product

    def product_seconds(self, vectors: int) -> float:
        """The rough cost of a pass after the first."""
        remade = 0.0 if self.viewed else max(1 - self.room / self.strip_bytes[-1], 0.0)
        return self.size**2 * ((16 + vectors) * 5e-11 + remade * self.pair_seconds / 2) / self.place.speed

    def _tasks(self) -> list[list[int]]:
        """The strips, dealt back and forth from the longest, so that the tasks are about equal."""
        strips = len(self.spans)
        made = 1 - (len(self.kept) / strips) ** 2
        count = min(strips, task_count(self.size**2 / 2 * (1.5e-9 + made * self.pair_seconds)))
        return [
            [strips - 1 - i for i in range(strips) if i % (2 * count) in (task, 2 * count - 1 - task)]
            for task in range(count)
        ]

    def in_float32(self) -> "KernelMatrix | None":
        """The same matrix for a first search, where that pays and float32 can resolve it."""
        resolved = self.growth * self.norm < 1000 * self.centred_norm and 1e-20 < self.norm < 1e20
        return self._single() if resolved and self.place.exact_float32 else None

    @abstractmethod
    def _single(self) -> "KernelMatrix | None":
        """The matrix in float32, if its passes save more than the check in float64 costs."""

    def whole(self) -> Array:
        """K as one float64 array on the host."""
        whole = np.empty((self.size, self.size))
        self.passes += 1

        def copy(strips: list[int]) -> None:
            for i in strips:
                for span, tile in self._strip(i):
                    values = self.place.get(tile)
                    self.kernel.refuse_nonfinite(values)
                    whole[span, self.spans[i]], whole[self.spans[i], span] = values.T, values

        list(self.place.map(copy, self._tasks(), "Kernel matrix"))
        self.diagonal = whole.diagonal().copy()
        return whole

    def _measure(self, sample: Array) -> None:
        """Estimate ‖K‖_F, also after centring, from the matrix of some of the points."""
        self.kernel.refuse_nonfinite(sample)
        peak = float(np.abs(sample).max())
        if peak and not 1e-140 < peak < 1e140:
            raise InputError(
                f"The kernel has values of size {peak:.0e}, whose squares float64 cannot hold. Scale the data."
            )
        sample, unit = np.divide(sample, peak or 1.0, dtype=np.float64), peak * self.size / len(sample)
        self.norm = unit * float(np.linalg.norm(sample))
        self.centred_norm = unit * float(np.linalg.norm(centred(centred(sample).T)))
        self.rounding = 8 * EPS[self.precision] * self.growth * self.norm


class ComputedMatrix(KernelMatrix):
    def __init__(self, kernel: Kernel, rows: Any, place: Place, room: int, precision: DType = FLOAT64) -> None:
        super().__init__(kernel, rows.shape[0], place, precision, room)
        self.tiles, self.rows = tiles_for(kernel, place, self.size**2, precision), rows
        with np.errstate(all="ignore"):
            self.points = [self.tiles.points(rows[span]) for span in self.spans]
            sample = self.tiles.points(rows[:: max(self.size // SAMPLE + 1, min(self.size // 32, 8))])
            values = place.get(self.tiles.between(sample, sample))
        self.pair_seconds, self.growth = self.tiles.pair_seconds(rows), self.tiles.rounding_growth(sample)
        self._measure(values)

    def _tile(self, i: int, j: int, out: Any) -> Any:
        self.tiles.fill(self.points[i], self.points[j], out)
        return out

    def _single(self) -> KernelMatrix | None:
        """Float32 halves the memory and the time of a pass, but the check computes every value a second time."""
        dense = self.points[0].values is not None and self.points[0].rest is None
        if dense and self.size >= LEAST_MIXED and (self.rows.shape[1] <= 400 or self.strip_bytes[-1] > self.room):
            return ComputedMatrix(self.kernel, self.rows, self.place, self.room, FLOAT32)
        return None


class GivenMatrix(KernelMatrix):
    """A matrix at hand. On the host and in its own precision, its tiles are views."""

    def __init__(
        self, kernel: Kernel, values: Any, place: Place, room: int, precision: DType = FLOAT64, growth: float = 1.0
    ) -> None:
        super().__init__(kernel, values.shape[0], place, precision, room)
        self.values, self.growth = values, growth
        self.viewed = place is HOST and isinstance(values, np.ndarray) and values.dtype == precision
        every = slice(None, None, self.size // SAMPLE + 1)
        self._measure(self._dense(every, every))
        self.rounding = max(self.rounding, EPS[float_type(values.dtype)] * self.norm)

    def _dense(self, rows: slice, columns: slice) -> Array:
        values = self.values[rows, columns]
        return values if isinstance(values, np.ndarray) else values.toarray()

    def _tile(self, i: int, j: int, out: Any) -> Any:
        values = self._dense(self.spans[i], self.spans[j])
        if self.viewed:
            return values
        out[...] = values if self.place is HOST else self.place.put(values, self.precision)
        return out

    def _single(self) -> KernelMatrix | None:
        if self.values.dtype != FLOAT32:
            return None
        return GivenMatrix(self.kernel, self.values, self.place, self.room, FLOAT32)


def kernel_matrix(kernel: Kernel, rows: Any, place: Place, room: int) -> KernelMatrix:
    """K in float64, in the form that suits the rows. For a precomputed kernel they are K itself."""
    size, width = rows.shape
    if kernel.name == "precomputed":
        return _checked_given(kernel, rows, place, room)
    tiles = tiles_for(kernel, place, size**2)
    if (
        width >= max(1024, 8 * size)
        and isinstance(rows, np.ndarray)
        and place is HOST
        and isinstance(tiles, ProductTiles)
    ):
        with np.errstate(all="ignore"):
            points = tiles.among(rows)
            return GivenMatrix(kernel, tiles.between(points, points), place, room, growth=tiles.rounding_growth(points))
    return ComputedMatrix(kernel, rows, place, room)


def _checked_given(kernel: Kernel, values: Any, place: Place, room: int) -> GivenMatrix:
    if values.shape[0] != values.shape[1]:
        raise InputError(
            f"A precomputed kernel must be a square matrix, but this has shape {values.shape}. "
            "Give k(x, y) for every pair of the points to fit."
        )
    matrix = GivenMatrix(kernel, values, place, room)
    probe = np.random.default_rng(0).choice([-1.0, 1.0], matrix.size).astype(float_type(values.dtype))
    forward, backward = (np.asarray(side @ probe, np.float64) for side in (values, values.T))
    if np.linalg.norm(forward - backward) > 1e-5 * max(float(np.linalg.norm(forward)), matrix.norm):
        raise InputError(
            f"The precomputed kernel is not symmetric: row {np.abs(forward - backward).argmax()} differs most "
            "from its column. Give (K + K.T) / 2 if that is what you mean."
        )
    return matrix


def centred(thin: Any) -> Any:
    """H·thin"""
    if not isinstance(thin, np.ndarray):
        return thin - thin.mean(0)
    return thin - np.full(len(thin), 1 / len(thin)) @ thin  # NumPy's own mean is slow along a thin matrix.
