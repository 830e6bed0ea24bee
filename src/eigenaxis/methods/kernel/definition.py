"""A kernel with its parameters, fitted to where the points lie."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array, spans_of

KERNEL_NAMES = ("rbf", "poly", "laplacian", "cosine", "sigmoid", "linear", "precomputed")
STATIONARY = ("rbf", "laplacian")

# BLAS overtakes a sparse product at about this share of filled entries.
DENSE_SHARE = 1 / 8
# The anchored polynomial form needs every point this near the centre, relative to the centre's own size.
NEAR = 1 / 8
# Past the first, centring tanh cancels three digits. Past the second, sinh of twice as much nears overflow.
TAIL, LARGEST_ARGUMENT = 4, 340


@dataclass(frozen=True)
class Kernel:
    """k(x, y), up to terms in x alone or y alone, which centring in feature space removes.

    function: k of two rows, where `name` is "callable".
    filled:   the columns that are held dense, if not all are. The others stay sparse, and are not shifted.
    shift:    the centre of the filled columns. Products are taken about it, so an offset costs no digits.
    anchored: the kernel is nearly constant over the points, so the part that centring would cancel is never formed.
    """

    name: str
    gamma: float = 1.0
    degree: float = 3.0
    coef0: float = 1.0
    function: Any = None
    filled: Array | None = None
    shift: Array | None = None
    anchored: bool = False

    def __post_init__(self) -> None:
        if self.name not in KERNEL_NAMES and not (self.name == "callable" and callable(self.function)):
            raise InputError(f"kernel is {self.name!r}. Choose from {', '.join(KERNEL_NAMES)}.")

    def fitted_to(self, rows: Any) -> "Kernel":
        if self.name in ("linear", "cosine", "precomputed", "callable"):
            return self
        filled = None
        if not isinstance(rows, np.ndarray):
            filled = np.flatnonzero(np.bincount(rows.indices, minlength=rows.shape[1]) > DENSE_SHARE * rows.shape[0])
        kernel = replace(self, filled=filled)
        sample, _ = kernel.split(rows[:: rows.shape[0] // (31 if rows.shape[1] < 4096 else 7) + 1])
        kernel = replace(kernel, shift=np.sort(sample, axis=0)[len(sample) // 2])
        with np.errstate(all="ignore"):
            return replace(kernel, anchored=kernel._nearly_constant(rows))

    def split(self, rows: Any, shifted: bool = True) -> tuple[Array, Any]:
        """Rows in float64, as their filled columns less the shift, and the others in CSR form or None."""
        rest = None
        if self.filled is not None and len(self.filled) < rows.shape[1]:
            from scipy import sparse

            rest = sparse.csr_array(rows, dtype=np.float64, copy=True)
            rest.sum_duplicates()
            rows = rest[:, self.filled]
            rest.data[np.isin(rest.indices, self.filled)] = 0
            rest.eliminate_zeros()
        dense = rows if isinstance(rows, np.ndarray) else rows.astype(np.float64).toarray()
        if self.shift is None or not (shifted or is_long_integer(dense)):
            return np.array(dense, np.float64, order="C"), rest
        if is_long_integer(dense):  # It may not fit a float64, but its upper and lower bits each do.
            return np.ascontiguousarray((dense - (dense & 2047) - self.shift) + (dense & 2047)), rest
        return np.subtract(dense, self.shift, dtype=np.float64, order="C"), rest

    @property
    def parameters(self) -> dict[str, float]:
        """Those that this kernel uses."""
        used = {"poly": ("gamma", "degree", "coef0"), "sigmoid": ("gamma", "coef0")}
        return {name: getattr(self, name) for name in used.get(self.name, ("gamma",) * (self.name in STATIONARY))}

    @property
    def level(self) -> float:
        """γ·x·y + coef0 where x and y are both the centre."""
        assert self.shift is not None
        return self.gamma * float(self.shift @ self.shift) + self.coef0

    @property
    def definite(self) -> bool | None:
        """Whether every matrix of this kernel is positive semidefinite, or None if that is unknown."""
        if self.name == "poly":
            return self.coef0 >= 0 and float(self.degree).is_integer()
        return None if self.name in ("callable", "precomputed") else self.name != "sigmoid"

    def _nearly_constant(self, rows: Any) -> bool:
        if self.name == "sigmoid":
            return self._on_flat_tanh(max(size + 2 * along for size, along in self._reaches(rows)))
        unit = self.level if self.name == "poly" else 1.0
        return 0 < unit < math.inf and all(max(reach) <= NEAR * unit for reach in self._reaches(rows))

    def _reaches(self, rows: Any) -> Iterator[tuple[float, float]]:
        """For each run of rows, the largest γ·‖x − m‖ in the kernel's own norm, and for a product γ·|m·(x − m)|."""
        for span in spans_of(rows.shape[0], max(1, 2**18 * rows.shape[0] // max(rows.size, 1))):
            dense, rest = self.split(rows[span])
            along = 0.0 if self.name in STATIONARY else np.abs(dense @ self.shift).max()
            yield self.gamma * row_sizes(dense, rest, 1 if self.name == "laplacian" else 2).max(), self.gamma * along

    def _on_flat_tanh(self, reach: float) -> bool:
        """tanh's argument is within `reach` of the level. It is flat over a short reach, and all along its tails."""
        level = abs(self.level)
        if level + reach < LARGEST_ARGUMENT:
            return bool(reach <= NEAR or level > TAIL)
        if reach and level - reach > 20:
            raise InputError(
                f"The sigmoid kernel is constant on this data, since gamma·x·y + coef0 is near {self.level:.3g} for "
                "every pair of rows. Centre and scale the data, or lower gamma."
            )
        return False

    def refuse_nonfinite(self, values: Array) -> None:
        if not np.isfinite(values).all():
            remedy = "Check that it is defined for every pair of rows."
            if self.name != "callable":
                remedy = "Scale the data, lower gamma" + (
                    ", or give a small whole degree." * (self.name == "poly") or "."
                )
            raise InputError(f"The {self.name} kernel is NaN or infinite on this data. {remedy}")


def is_long_integer(rows: Any) -> bool:
    return bool(rows.dtype.kind in "iu" and rows.dtype.itemsize == 8)


def row_sizes(dense: Array, rest: Any, power: int) -> Array:
    """Σ|x|^power of each row, for a power of 1 or 2."""
    sizes = np.abs(dense).sum(axis=1) if power == 1 else np.einsum("ij,ij->i", dense, dense)
    return sizes if rest is None else sizes + abs(rest).power(power).sum(axis=1)


def directions(rows: Any) -> Any:
    """Rows of unit length in float64. A row of zeros stays as it is."""
    rows = rows.astype(np.float64)
    _divide_rows(rows, abs(rows).max(axis=1))  # This keeps the squares in range.
    _divide_rows(rows, np.sqrt((rows**2).sum(axis=1)))
    return rows


def _divide_rows(rows: Any, sizes: Any) -> None:
    sizes = np.ravel(sizes.toarray() if hasattr(sizes, "toarray") else sizes)
    sizes[sizes == 0] = 1
    if isinstance(rows, np.ndarray):
        rows /= sizes[:, None]
    else:
        rows.data /= np.repeat(sizes, np.diff(rows.indptr))
