"""What an ICA fit found."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.model.decomposition import Decomposition
from eigenaxis.runtime.arrays import Array


@dataclass(frozen=True)
class Separation:
    """Sources of whitened data Z: S = Z·unmixingᵀ.

    information:   each source's Fisher information, which is 1 for a Gaussian and more for any other shape.
    near_gaussian: marks the sources that the data cannot tell from Gaussian ones.
    change:        the solver's last measure of its distance from a solution, which `tol` bounds on convergence.
    """

    unmixing: Array
    information: Array
    near_gaussian: Array
    algorithm: str
    iterations: int
    change: float
    tol: float

    def __post_init__(self) -> None:
        count = len(self.unmixing)
        if self.unmixing.shape != (count, count) or not self.information.shape == self.near_gaussian.shape == (count,):
            raise ValueError("the parts of an unmixing differ in size")

    @cached_property
    def mixing(self) -> Array:
        return np.linalg.inv(self.unmixing)

    @property
    def converged(self) -> bool:
        return self.change <= self.tol

    @property
    def identified(self) -> Array:
        """One Gaussian source is what the others leave. Two or more can be rotated into each other."""
        return ~self.near_gaussian | (np.count_nonzero(self.near_gaussian) < 2)

    def convergence_remark(self) -> str | None:
        if self.converged:
            return None
        remedy = "" if self.algorithm == "picard" else ", or use the picard algorithm"
        return (
            f"ICA did not converge in {self.iterations} iterations: the last change was {self.change:.1e}, and tol is "
            f"{self.tol:g}. Raise max_iter or ask for fewer components{remedy}."
        )

    def gaussian_remark(self, names: list[str]) -> str | None:
        if self.identified.all():
            return None
        vague = [name for name, known in zip(names, self.identified, strict=True) if not known]
        return (
            f"{len(vague)} sources are too close to Gaussian to be identified ({', '.join(vague[:8])}"
            f"{', ...' * (len(vague) > 8)}). Any rotation of them fits as well, so do not read them one by one. "
            "Give more samples, or ask for fewer components."
        )

    def chosen(self, sources: Any, first: int = 0) -> Array:
        """Positions of some sources, given by a mask or by numbers that start at `first`."""
        count, given = len(self.unmixing), np.atleast_1d(sources)
        if given.dtype == bool and given.shape == (count,):
            return np.flatnonzero(given)
        if given.size and not (given.dtype.kind in "iu" and ((first <= given) & (given < first + count)).all()):
            raise InputError(
                f"The sources to remove are {sources!r}. Give numbers from {first} to {first + count - 1}."
            )
        return np.unique(given).astype(int) - first


def sources_of(matrix: Matrix, pca: Decomposition, separation: Separation) -> Any:
    """The sources of new rows, shape (m, k). Any null components of `pca` are passed over."""
    rotation = np.zeros((pca.n_components, len(separation.unmixing)))
    rotation[: rotation.shape[1]] = separation.unmixing.T
    return matrix.rotate(pca.transform(matrix, whiten=True), rotation)


def patterns(pca: Decomposition, mixing: Array) -> Array:
    """What one unit of each source adds to each analysed column, shape (p, k)."""
    count = len(mixing)
    return pca.axes[:, :count] * pca.deviations[:count] @ mixing
