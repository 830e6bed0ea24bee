"""The n x n kernel matrix, known by the tiles of its lower triangle."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.places import Place
from eigenaxis.methods.kernel.definition import Kernel
from eigenaxis.methods.kernel.tiles import Tiles
from eigenaxis.runtime.arrays import EPS, EPS64, FLOAT64, Array, DType, even_spans, float_type

SAMPLE = 128


class KernelMatrix(ABC):
    """K. Strip i is the tiles (i, 0) to (i, i). The first strips are kept, as far as `room` bytes go."""

    rounding: float
    """How far the rounding of the values can move an eigenvalue."""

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
        keep, height = self.strip_bytes[i] <= self.room, self.lengths[i]
        space = self.place.empty((height * (self.spans[i].stop if keep else max(self.lengths)),), self.precision)
        tiles = []
        for j, span in enumerate(self.spans[: i + 1]):
            out = space[height * span.start if keep else 0 :][: height * self.lengths[j]]
            tiles.append((span, self._tile(i, j, out.reshape(height, self.lengths[j]))))
            yield tiles[-1]
        if keep:
            self.kept[i] = tiles

    def times(self, thin: Array) -> Array:
        """K·thin in float64. Each tile serves both triangles while it is in cache."""
        place, spans = self.place, self.spans
        vectors = place.put(thin, self.precision)
        self.passes += 1

        def multiply(i: int) -> Array:
            part = place.empty((spans[i].stop, thin.shape[1]), self.precision)
            own = part[spans[i]]
            own[...] = 0
            for span, tile in self._strip(i):
                own += place.thin_product(tile, vectors[span])
                if span is not spans[i]:
                    place.thin_product(tile.T, vectors[spans[i]], part[span])
                elif self.passes == 1:
                    self.diagonal[span] = place.get(tile.diagonal())
            return place.get(part)

        product = np.zeros(thin.shape)
        with np.errstate(all="ignore"):
            for part in place.map(multiply, range(len(spans))[::-1], f"Pass {self.passes}"):
                product[: len(part)] += part
        self.kernel.refuse_nonfinite(product)
        return product

    def whole(self) -> Array:
        """K as one float64 array on the host."""
        whole = np.empty((self.size, self.size))
        self.passes += 1

        def copy(i: int) -> None:
            for span, tile in self._strip(i):
                values = self.place.get(tile)
                self.kernel.refuse_nonfinite(values)
                whole[span, self.spans[i]], whole[self.spans[i], span] = values.T, values

        for _ in self.place.map(copy, range(len(self.spans))[::-1], "Kernel matrix"):
            pass
        self.diagonal = whole.diagonal().copy()
        return whole

    def _norm_from(self, sample: Array) -> float:
        """‖K‖_F, estimated from the matrix of some of the points."""
        self.kernel.refuse_nonfinite(sample)
        peak = float(np.abs(sample).max())
        if peak and not 1e-140 < peak < 1e140:
            raise InputError(
                f"The kernel has values of size {peak:.0e}, whose squares float64 cannot hold. Scale the data."
            )
        return peak and self.size * peak * math.sqrt(np.mean((sample.astype(np.float64) / peak) ** 2))


class ComputedMatrix(KernelMatrix):
    def __init__(self, tiles: Tiles, rows: Any, room: int) -> None:
        super().__init__(tiles.kernel, rows.shape[0], tiles.place, tiles.precision, room)
        self.tiles, self.rows = tiles, rows
        with np.errstate(all="ignore"):
            self.points = [tiles.points(rows[span]) for span in self.spans]
            sample = tiles.points(rows[:: max(self.size // SAMPLE + 1, min(self.size // 32, 8))])
            values = self.place.get(tiles.between(sample, sample))
        self.norm = self._norm_from(values)
        values = values - values.mean(axis=0)
        self.centred_norm = self.size * float(values.std(axis=1).mean())
        self.pair_cost, self.rounding_growth = tiles.pair_cost(sample), tiles.rounding_growth(sample)
        self.rounding = 8 * EPS[self.precision] * self.rounding_growth * self.norm

    def _tile(self, i: int, j: int, out: Any) -> Any:
        self.tiles.fill(self.points[i], self.points[j], out)
        return out


class GivenMatrix(KernelMatrix):
    """A precomputed matrix. In float64 on the host, its tiles are views."""

    def __init__(self, kernel: Kernel, values: Any, place: Place, room: int) -> None:
        if values.shape[0] != values.shape[1]:
            raise InputError(
                f"A precomputed kernel must be a square matrix, but this has shape {values.shape}. "
                "Give k(x, y) for every pair of the points to fit."
            )
        self.values = values
        self.viewed = type(place) is Place and isinstance(values, np.ndarray) and values.dtype == FLOAT64
        super().__init__(kernel, values.shape[0], place, FLOAT64, 0 if self.viewed else room)
        every = slice(None, None, self.size // SAMPLE + 1)
        self.norm = self._norm_from(self._dense(every, every))
        self.rounding = max(8 * EPS64, EPS[float_type(values.dtype)]) * self.norm
        probe = np.random.default_rng(0).choice([-1.0, 1.0], self.size).astype(float_type(values.dtype))
        forward, backward = (np.asarray(side @ probe, np.float64) for side in (values, values.T))
        if np.linalg.norm(forward - backward) > 1e-5 * max(float(np.linalg.norm(forward)), self.norm):
            raise InputError(
                f"The precomputed kernel is not symmetric: row {np.abs(forward - backward).argmax()} differs most "
                "from its column. Give (K + K.T) / 2 if that is what you mean."
            )

    def _dense(self, rows: slice, columns: slice) -> Array:
        values = self.values[rows, columns]
        return values if isinstance(values, np.ndarray) else values.toarray()

    def _tile(self, i: int, j: int, out: Any) -> Any:
        values = self._dense(self.spans[i], self.spans[j])
        if self.viewed:
            return values
        out[...] = self.place.put(values, FLOAT64)
        return out
