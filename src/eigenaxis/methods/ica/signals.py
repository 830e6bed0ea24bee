"""Whitened data, held for many passes."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np

from eigenaxis.matrices.places import HOST, Place
from eigenaxis.matrices.tiles import UNPACKED_TERMS
from eigenaxis.runtime.arrays import FLOAT32, Array, DType, even_spans
from eigenaxis.runtime.threads import thread_count

# The most tiles that are summed in their own precision. Groups follow from the shape, so threads change no bit.
GROUP_TILES = 8
# Handing a task to a thread takes as long as a tile does, so a thread gets this many groups at once.
TASK_GROUPS = 32
# A pass of less work than this, about 3 ms, is quicker on one thread.
LEAST_SHARED = 6e7
# From this many sources, BLAS is quicker on tiles that keep a sample's values together, and they need no transposing.
MANY_SOURCES = 40


class Signals:
    """Z in tiles of shape (k, samples).

    A tile and its few temporaries stay in cache from the product W·Z to the product that sums them up,
    so a pass reads memory once. With one source a row, a source's coefficient runs along a whole vector loop.
    """

    def __init__(self, rows: Array, place: Place, precision: DType, factors: Array) -> None:
        """`factors` multiply the columns of `rows`."""
        self.place, self.precision, self.xp = place, precision, place.xp
        length, width = self.length, self.width = rows.shape
        samples, by_sample = max(512, place.tile_side**2 // 4 // width), width >= MANY_SOURCES
        if place is HOST and not by_sample:
            samples = min(samples, UNPACKED_TERMS // width**2)
        spans, space = even_spans(length, -(-length // samples)), place.empty((rows.size,), precision)
        pieces = (space[width * span.start : width * span.stop] for span in spans)
        self.tiles = [piece.reshape(-1, width).T if by_sample else piece.reshape(width, -1) for piece in pieces]
        if rows.dtype == FLOAT32 and factors.max() < 1e30:
            factors = factors.astype(FLOAT32)

        def fill(group: slice) -> None:
            for span, tile in zip(spans[group], self.tiles[group], strict=True):
                if place is HOST:
                    np.multiply(rows[span].T, factors[:, None], out=tile)
                else:
                    tile[...] = self.put(rows[span] * factors).T

        list(self._map(fill, "Whitening"))

    def thinned(self, step: int) -> "Signals":
        """Every `step`-th tile."""
        few = copy(self)
        few.tiles = self.tiles[::step]
        few.length = sum(tile.shape[1] for tile in few.tiles)
        return few

    def put(self, array: Array) -> Any:
        return self.place.put(array, self.precision)

    def means(self, unmixing: Array, measure: Callable[[Any, Any], tuple[Any, ...]], step: str) -> list[Array]:
        """measure(Y, Z) gives sums over a tile's samples, and may overwrite Y = W·Z. This gives their means."""
        placed = self.put(unmixing)

        def sums(group: slice) -> list[Array]:
            parts = zip(*(measure(placed @ tile, tile) for tile in self.tiles[group]), strict=True)
            return [self.place.get(sum(part[1:], part[0])).astype(np.float64) for part in parts]

        totals = reduce(lambda *pair: list(map(np.add, *pair)), self._map(sums, step))
        return [total / self.length for total in totals]

    def _map(self, work: Callable[[slice], Any], step: str) -> Iterator[Any]:
        """work(group) for each group of tiles, in order."""
        count = len(self.tiles)
        if self.length * self.width * (self.width + 40) < LEAST_SHARED:
            with np.errstate(all="ignore"):
                return iter([work(slice(None))])
        groups, threads = even_spans(count, 2 * -(-count // (2 * GROUP_TILES))), thread_count()
        tasks = even_spans(len(groups), threads * -(-len(groups) // (threads * TASK_GROUPS)))
        return chain.from_iterable(self.place.map(lambda task: list(map(work, groups[task])), tasks, step))
