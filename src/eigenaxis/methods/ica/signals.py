"""Whitened data, held for many passes."""

from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np

from eigenaxis.matrices.places import Place
from eigenaxis.runtime.arrays import Array, DType, spans_of

# Tiles in one task of the thread pool. It is fixed, so that the number of threads does not change the sums.
TASK_TILES = 8


class Signals:
    """Z in tiles of shape (k, samples).

    A tile and its few temporaries stay in cache from the product W·Z to the product that sums them up,
    so a pass reads memory once. With one source a row, a source's coefficient runs along a whole vector loop.
    """

    def __init__(self, rows: Array, place: Place, precision: DType, factors: Array | None = None) -> None:
        """`factors` multiply the columns of `rows`."""
        self.place, self.precision, self.xp = place, precision, place.xp
        self.length, self.width = rows.shape
        spans = spans_of(self.length, max(512, place.tile_side**2 // 4 // self.width))
        space = place.empty((rows.size,), precision)
        self.tiles = [space[self.width * span.start : self.width * span.stop].reshape(self.width, -1) for span in spans]
        self.tasks = spans_of(len(spans), TASK_TILES)

        def fill(task: slice) -> None:
            for span, tile in zip(spans[task], self.tiles[task], strict=True):
                tile[...] = self.put(rows[span] if factors is None else rows[span] * factors).T

        for _ in place.map(fill, self.tasks, "Whitening"):
            pass

    def thinned(self, step: int) -> "Signals":
        """Every `step`-th tile."""
        few = copy(self)
        few.tiles = self.tiles[::step]
        few.length, few.tasks = sum(tile.shape[1] for tile in few.tiles), spans_of(len(few.tiles), TASK_TILES)
        return few

    def put(self, array: Array) -> Any:
        return self.place.put(array, self.precision)

    def means(self, unmixing: Array, measure: Callable[[Any, Any], tuple[Any, ...]], step: str) -> list[Array]:
        """measure(Y, Z) gives sums over a tile's samples, and may overwrite Y = W·Z. This gives their means."""
        placed = self.put(unmixing)

        def sums(task: slice) -> list[Array]:
            parts = zip(*(measure(placed @ tile, tile) for tile in self.tiles[task]), strict=True)
            return [self.place.get(sum(part[1:], part[0])).astype(np.float64) for part in parts]

        totals = None
        for parts in self.place.map(sums, self.tasks, step):
            totals = parts if totals is None else [total + part for total, part in zip(totals, parts, strict=True)]
        return [total / self.length for total in totals or ()]
