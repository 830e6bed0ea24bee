"""The tiles for each kernel by name, and the two kinds that need no shift."""

from typing import Any

import numpy as np

from eigenaxis.matrices.places import Place
from eigenaxis.methods.kernel.definition import Kernel, directions
from eigenaxis.methods.kernel.distances import Gaussian, Laplacian
from eigenaxis.methods.kernel.inner_products import Polynomial, Sigmoid
from eigenaxis.methods.kernel.tiles import Points, Tiles
from eigenaxis.runtime.arrays import FLOAT64, Array, DType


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

    def pair_seconds(self, rows: Any) -> float:
        return 5e-6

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


def tiles_for(kernel: Kernel, place: Place, pairs: int, precision: DType = FLOAT64) -> Tiles:
    return _FAMILIES[kernel.name](kernel, place, precision, pairs)
