"""How gaps were filled, which is also how those of new rows can be."""

from dataclasses import dataclass

from eigenaxis.runtime.arrays import Array


@dataclass(frozen=True)
class Imputation:
    """With y = (x − mean)·scale, each gap equals its own entry of axes·diag(shrinkage)·axesᵀ·y.

    `gaps` counts those of each fitted column.
    """

    gaps: Array
    iterations: int
    mean: Array
    scale: Array
    axes: Array
    shrinkage: Array

    def __post_init__(self) -> None:
        if self.axes.shape != (*self.mean.shape, *self.shrinkage.shape) or self.scale.shape != self.mean.shape:
            raise ValueError("the parts of the imputation differ in size")

    @property
    def count(self) -> int:
        return int(self.gaps.sum())

    @property
    def rank(self) -> int:
        return len(self.shrinkage)
