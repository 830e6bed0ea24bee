"""What a kernel fit found, and how it scores new points."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from eigenaxis.matrices.inputs import as_matrix
from eigenaxis.matrices.places import place_for
from eigenaxis.methods.kernel.definition import Kernel, directions
from eigenaxis.methods.kernel.expansion import Expansion
from eigenaxis.model.decomposition import Accuracy, Decomposition
from eigenaxis.runtime.arrays import Array, float_type


@dataclass(frozen=True)
class KernelModel:
    """Components in feature space.

    eigenvalues: of the centred kernel matrix, n − 1 times the variances. Null and negative ones are 0.
    total:       the sum of all its positive eigenvalues, so far as it is known.
    expansion:   the map to scores. The linear and cosine kernels have their PCA in `linear` instead.
    negative:    the most negative eigenvalue met, or 0.
    residual:    for a low-rank fit, the trace of what it leaves of the kernel matrix.
    """

    kernel: Kernel
    n_rows: int
    eigenvalues: Array
    total: float
    accuracy: Accuracy
    expansion: Expansion | None = None
    linear: Decomposition | None = None
    negative: float = 0.0
    residual: float | None = None

    def __post_init__(self) -> None:
        if not (self.linear or (self.expansion and self.expansion.offset.shape == self.eigenvalues.shape)):
            raise ValueError("a kernel model lacks the map to its scores")

    def resized(self, count: int) -> "KernelModel":
        """The first `count` components, followed by null ones if there are fewer."""
        accuracy, expansion = self.accuracy, self.expansion
        by_component = {name: _sized(getattr(accuracy, name), count) for name in ("variance_error", "residual", "tied")}
        if expansion:
            coefficients, offset = _sized(expansion.coefficients, count), _sized(expansion.offset, count)
            expansion = replace(expansion, coefficients=coefficients, offset=offset)
        accuracy = replace(accuracy, **by_component)  # type: ignore[arg-type]
        return replace(self, eigenvalues=_sized(self.eigenvalues, count), accuracy=accuracy, expansion=expansion)

    @property
    def shares(self) -> Array:
        """Each component's share of the variance in feature space."""
        if self.linear:  # Its squares may overflow.
            return _sized(self.linear.variance_ratio, len(self.eigenvalues)) * self.real
        return self.eigenvalues / (self.total or 1.0)

    @property
    def real(self) -> Array:
        """Marks the components that are not null. A linear fit knows this also where their squares underflow."""
        if self.linear and self.kernel.name == "linear":
            return _sized(self.linear.singular_values, len(self.eigenvalues)) > 0
        return self.eigenvalues > 0

    @property
    def n_terms(self) -> int:
        """How many fitted rows the model holds."""
        return len(self.expansion.coefficients) if self.expansion else 0

    @property
    def approximation_error(self) -> float:
        """The share of the variance in feature space that a low-rank fit cannot see."""
        return self.residual / self.total if self.residual else 0.0

    @property
    def remarks(self) -> list[str]:
        """What a user should be told of the kernel."""
        if not self.negative:
            return []
        return [
            f"The {self.kernel.name} kernel is not positive definite on this data: the centred kernel matrix has an "
            f"eigenvalue of {self.negative:.3g} or less, and its largest is {self.eigenvalues.max(initial=0):.3g}. "
            "The components come from its positive eigenvalues alone."
        ]

    def transform(self, rows: Any, device: str | None = None) -> Array:
        """Scores of shape (m, k). For a precomputed kernel, `rows` is k(new, fitted)."""
        if self.expansion:
            scores = self.expansion.at(place_for(device), rows)
        else:
            assert self.linear
            scores = self.linear.transform(as_matrix(explicit_features(self.kernel, rows), device=device))
        return self.tidy(scores, rows)

    def preimages(self, scores: Array, learned: Expansion | None, device: str | None = None) -> Array:
        """Rows from scores, by the `learned` map. The linear kernel needs none."""
        if learned:
            return learned.at(place_for(device), _sized(scores, max(scores.shape[1], 1)))
        assert self.linear
        return self.linear.inverse_transform(_sized(scores, self.linear.n_components))

    def tidy(self, scores: Array, rows: Any) -> Array:
        """Scores in the rows' dtype, with only the kept components, and zeros for the null ones."""
        scores = np.ascontiguousarray(_sized(scores, len(self.eigenvalues)), float_type(rows.dtype))
        scores[:, ~self.real] = 0
        return scores


def _sized(array: Array, count: int) -> Array:
    """Cut, or padded with zeros, to `count` along the last axis."""
    if count <= array.shape[-1]:
        return array[..., :count]
    return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, count - array.shape[-1])])


def explicit_features(kernel: Kernel, rows: Any) -> Any:
    """The feature space of the linear kernel is the rows themselves, and of the cosine their directions."""
    return rows if kernel.name == "linear" else directions(rows)
