"""From a PCA to sources in a fixed order and sign."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.places import place_for
from eigenaxis.methods.components import axis_signs
from eigenaxis.methods.ica import fastica
from eigenaxis.methods.ica.contrasts import make_contrast
from eigenaxis.methods.ica.densities import fit_densities, near_gaussian
from eigenaxis.methods.ica.model import Separation, patterns
from eigenaxis.methods.ica.picard import picard
from eigenaxis.methods.ica.signals import Signals
from eigenaxis.methods.rotation import nearest_orthogonal
from eigenaxis.model.decomposition import Decomposition
from eigenaxis.runtime.arrays import FLOAT32, FLOAT64, Array, column_norms
from eigenaxis.runtime.memory import format_size
from eigenaxis.runtime.threads import brief_blas_work

ALGORITHMS = ("auto", "picard", "parallel", "deflation")
MOST_SOURCES = 1000
# FastICA finds the neighbourhood of the solution in this many steps, or has stalled.
OPENING_STEPS = 40
# The change in a step that shows it to be there.
NEAR = 1e-3
# A sample of this many rows a source is enough for that.
SAMPLE_PER_SOURCE = 200
LEAST_SAMPLE = 5000


@dataclass(frozen=True)
class Search:
    """How to look for the sources. "auto" is "picard", or "parallel" if a contrast other than log cosh is given."""

    algorithm: str = "auto"
    fun: Any = "logcosh"
    fun_args: dict[str, Any] | None = None
    max_iter: int = 500
    tol: float = 1e-4
    start: Any = None
    seed: int | None = 0
    device: str | None = None
    memory: int | None = None

    def __post_init__(self) -> None:
        if self.algorithm not in ALGORITHMS:
            raise InputError(f"algorithm is {self.algorithm!r}. Choose from {', '.join(ALGORITHMS)}.")
        if not (self.max_iter >= 1 and self.tol >= 0):
            raise InputError(f"max_iter is {self.max_iter} and tol is {self.tol}. Give positive numbers.")
        make_contrast(self.fun, self.fun_args)

    @property
    def method(self) -> str:
        if self.algorithm != "auto":
            return self.algorithm
        return "picard" if self.fun == "logcosh" and not self.fun_args else "parallel"


def independent_components(pca: Decomposition, scores: Array, search: Search) -> tuple[Separation, Array]:
    """The separation of the components that are not null, and the matrix that turns their `scores` into sources."""
    count = int(np.count_nonzero(pca.singular_values))
    if not count:
        raise InputError("The data does not vary, so it has no sources. Give columns that are not constant.")
    factors = 1 / pca.deviations[:count]
    found = separate(scores[:, :count], search, factors)
    shapes = patterns(pca, found.mixing)
    found = ordered(found, shapes / np.abs(shapes).max())
    rotation = np.zeros((pca.n_components, count))
    rotation[:count] = factors[:, None] * found.unmixing.T
    return found, rotation


def ordered(found: Separation, shapes: Array) -> Separation:
    """Largest pattern first, and each pattern's largest entry positive."""
    order = np.argsort(-column_norms(shapes), kind="stable")
    unmixing = (found.unmixing * axis_signs(shapes)[:, None])[order]
    return replace(
        found, unmixing=unmixing, information=found.information[order], near_gaussian=found.near_gaussian[order]
    )


def separate(rows: Array, search: Search, factors: Array) -> Separation:
    """Unmix `rows`, which are white once their columns are multiplied by `factors`."""
    # A user's contrast is written for NumPy arrays.
    place, (length, count) = place_for(None if callable(search.fun) else search.device), rows.shape
    if count > MOST_SOURCES:
        raise InputError(f"The data has {count:,} components to unmix, and ICA takes {MOST_SOURCES:,}. Ask for fewer.")
    # Sampling error dwarfs float32's rounding.
    precision = FLOAT32 if search.tol >= 1e-6 and place.exact_float32 and not callable(search.fun) else FLOAT64
    needed = precision.itemsize * rows.size
    if needed > 2**25 and needed > (limit := place.budget(search.memory)):
        raise InputError(
            f"ICA holds {length:,} x {count:,} whitened values, which need {format_size(needed)}, but the budget is "
            f"{format_size(limit)}. Ask for fewer components, or fit on some of the rows and transform the others."
        )
    # Between passes come small factorisations, after which BLAS's own threads would spin on the cores.
    with brief_blas_work(1e-9 * count**3) if rows.size > 2**15 else nullcontext():
        return _unmix(Signals(rows, place, precision, factors), rows, factors, search)


def _unmix(signals: Signals, rows: Array, factors: Array, search: Search) -> Separation:
    length, count = rows.shape
    contrast, rng = make_contrast(search.fun, search.fun_args), np.random.default_rng(search.seed)
    start = _start(search.start, count, rng)
    size = max(LEAST_SAMPLE, SAMPLE_PER_SOURCE * count)
    sampled = None
    if search.start is None and search.method != "deflation" and length > 2 * size:
        sampled = _opening(rows[np.sort(rng.choice(length, size, replace=False))], factors, start, signals)
    start = start if sampled is None else sampled
    if search.method == "picard":
        if sampled is None:
            start = fastica.parallel(signals, start, contrast, NEAR, min(OPENING_STEPS, search.max_iter), 1).matrix
        run, densities = picard(signals, start, search.tol, search.max_iter)
    else:
        run = getattr(fastica, search.method)(signals, start, contrast, search.tol, search.max_iter)
        densities = fit_densities(signals, run.matrix)
    gaussian = near_gaussian(densities)
    return Separation(
        run.matrix, densities.information, gaussian, search.method, max(run.iterations, 1), run.change, search.tol
    )


def _start(given: Any, count: int, rng: np.random.Generator) -> Array:
    if given is None:
        return rng.standard_normal((count, count))
    start = np.asarray(given, np.float64)
    if start.shape != (count, count) or not np.isfinite(start).all():
        raise InputError(f"w_init has invalid shape or values. Give finite numbers in shape {(count, count)}.")
    return start


def _opening(sample: Array, factors: Array, start: Array, signals: Signals) -> Array | None:
    """A start from some of the rows. FastICA needs them exactly white, so they are whitened again."""
    sample = np.multiply(sample, factors, out=np.empty(sample.shape, signals.precision))
    sample -= np.full(len(sample), 1 / len(sample), sample.dtype) @ sample
    values, vectors = np.linalg.eigh((sample.T @ sample).astype(np.float64) / len(sample))
    if not values[0] > values[-1] / 2:
        return None  # The sample misses a rare source, or has too much of it.
    whitener = vectors / np.sqrt(values) @ vectors.T
    few = Signals(sample @ whitener.astype(sample.dtype), signals.place, signals.precision, np.ones(len(start)))
    found = fastica.parallel(few, start, make_contrast("logcosh"), NEAR, OPENING_STEPS, 1)
    return nearest_orthogonal(found.matrix @ whitener)
