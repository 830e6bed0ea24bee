"""EIGENSTRAT (Price et al., 2006): association of each variant with a trait, before and after removing ancestry."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from eigenaxis.errors import InputError
from eigenaxis.genetics.panel import Panel, variant_names
from eigenaxis.matrices.packed_codes import MISSING, NONE, ONE, TWO, Packed, mean_dosages
from eigenaxis.matrices.packed_products import sum_over_samples
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.jit import kernel

MEDIAN_CHI_SQUARED = 0.4549364


@dataclass(frozen=True)
class Association:
    """χ² with one degree of freedom for each variant; NaN where it does not vary among the samples with a trait."""

    trait: str
    case_control: bool
    n_samples: int
    n_components: int
    variants: pl.DataFrame
    chi2_before: Array
    chi2_after: Array

    @property
    def lambda_before(self) -> float:
        """Genomic inflation: the median χ² over its expectation."""
        return _inflation(self.chi2_before)

    @property
    def lambda_after(self) -> float:
        return _inflation(self.chi2_after)

    @property
    def p_before(self) -> Array:
        return _tail(self.chi2_before)

    @property
    def p_after(self) -> Array:
        return _tail(self.chi2_after)

    def table(self) -> pl.DataFrame:
        names = ("chi2_before", "p_before", "chi2_after", "p_after")
        statistics = {name: pl.Series(getattr(self, name), nan_to_null=True) for name in names}
        return self.variants.select(variant_names(self.variants), "chromosome", "position", **statistics)

    def summary(self) -> dict[str, object]:
        names = ("trait", "case_control", "n_samples", "n_components", "lambda_before", "lambda_after")
        return {name: getattr(self, name) for name in names} | {"n_variants": int(np.isfinite(self.chi2_before).sum())}

    def __str__(self) -> str:
        return (
            f"Association with {self.trait} in {self.n_samples:,} samples: genomic inflation {self.lambda_before:.3f} "
            f"before and {self.lambda_after:.3f} after removing {self.n_components} components"
        )


def associate(panel: Panel, name: str, trait: Array, scores: Array) -> Association:
    """N·r² before, and (N − k − 1)·r² after both sides are freed of the k scores. N counts a variant's calls."""
    used = np.isfinite(trait) & np.isfinite(scores).all(axis=1)
    count, levels = int(used.sum()), len(np.unique(trait[used]))
    if levels < 2 or count < scores.shape[1] + 3:
        raise InputError(
            f"The trait {name} has {levels} different values in {count} samples. A test with {scores.shape[1]} "
            f"components needs 2 or more, in at least {scores.shape[1] + 3} samples. Give more values, or lower -k."
        )
    centred = trait[used] - trait[used].mean()
    centred /= np.abs(centred).max()
    basis, sizes, _ = np.linalg.svd(scores[used] - scores[used].mean(axis=0, dtype=np.float64), full_matrices=False)
    basis = basis[:, sizes > 1e-5 * sizes.max(initial=0)]
    residual = centred - basis @ (basis.T @ centred)
    thin = np.zeros((len(trait), 4 + basis.shape[1]))
    thin[used] = np.column_stack([centred, residual, centred**2, residual**2, basis])

    columns = np.ascontiguousarray(thin[:, 4:].T)

    def test(packed: Packed, _: slice) -> Array:
        counts = packed.counts(used)
        called = count - counts[:, MISSING]
        with np.errstate(all="ignore"):
            mean = mean_dosages(counts)
            squares = counts[:, TWO] * (2 - mean) ** 2 + counts[:, ONE] * (1 - mean) ** 2 + counts[:, NONE] * mean**2
            products = sum_over_samples(packed, thin, mean, mean)
            gaps, removed = np.zeros((len(packed), 4)), np.zeros((len(packed), 3))
            _regress_calls(packed.data, packed.rows, used, thin, columns, products, gaps, removed)
            sums = thin[:, :4].sum(axis=0) - gaps
            spread = sums[:, 2:] - sums[:, :2] ** 2 / called[:, None]
            left = squares - removed[:, 0] - removed[:, 1] ** 2 / called
            covariance = products[:, 1] + removed[:, 2] - removed[:, 1] * sums[:, 1] / called
            before = called * products[:, 0] ** 2 / (squares * spread[:, 0])
            after = (called - basis.shape[1] - 1) * covariance**2 / (left * spread[:, 1])
        valid = (squares > 0)[:, None] & (spread > 1e-9 * (centred @ centred))
        valid[:, 1] &= (left > 1e-9 * squares) & (called > basis.shape[1] + 1)
        return np.where(valid, np.column_stack([before, after]), np.nan)

    before, after = np.concatenate(list(panel.calls.map(test, "Association", 600))).T
    return Association(name, levels == 2, count, basis.shape[1], panel.variants, before, after)


@kernel
def _regress_calls(
    data: Array, rows: Array, used: Array, thin: Array, axes: Array, products: Array, gaps: Array, removed: Array
) -> None:
    """Take one axis after another out of each variant, by regression over its calls alone, as EIGENSTRAT does.

    The axes are orthonormal and centred over the `used` samples, so only the missing calls need be visited. With e the
    fitted values there, `removed` gets the drop in the sum of squares, Σe, and e·thin[:, 1]. `gaps` sums thin[:, :4].
    """
    absent, fitted = np.empty(len(used) + 4, np.int64), np.empty(len(used))
    for variant in range(len(rows)):
        count, calls = 0, data[rows[variant]]
        for place in range((len(used) + 3) // 4):
            byte = np.int64(calls[place])
            if byte & ~(byte >> 1) & 0x55:  # The code of a missing call is 01.
                for slot in range(min(4, len(used) - 4 * place)):
                    absent[count] = 4 * place + slot
                    count += used[4 * place + slot] & ((byte >> 2 * slot) & 3 == MISSING)
        fitted[:count] = 0
        for number in range(len(axes)):
            axis, product, norm = axes[number], products[variant, 4 + number], 1.0
            for gap in range(count):
                product += fitted[gap] * axis[absent[gap]]
                norm -= axis[absent[gap]] ** 2
            if norm > 1e-9:
                removed[variant, 0] += product**2 / norm
                for gap in range(count):
                    fitted[gap] += product / norm * axis[absent[gap]]
        for gap in range(count):
            removed[variant, 1] += fitted[gap]
            removed[variant, 2] += fitted[gap] * thin[absent[gap], 1]
            for column in range(4):
                gaps[variant, column] += thin[absent[gap], column]


def _inflation(statistics: Array) -> float:
    tested = statistics[np.isfinite(statistics)]
    return float(np.median(tested)) / MEDIAN_CHI_SQUARED if len(tested) else np.nan


def _tail(statistics: Array) -> Array:
    from scipy.special import erfc

    return erfc(np.sqrt(statistics / 2))
