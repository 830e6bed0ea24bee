"""What `fit.significance()` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from eigenaxis.runtime.arrays import Array
from eigenaxis.significance import marchenko_pastur_law
from eigenaxis.significance.evidence import Evidence, Verdict
from eigenaxis.significance.patterson import TracyWidomTable, effective_size, table, tail_sums
from eigenaxis.significance.verdicts import judge

SHOWN = 10


@dataclass(frozen=True, repr=False)
class Significance:
    """Which components stand above the noise. Arrays cover the known eigenvalues, which may be more than k.

    n_significant:     how many leading components to keep, by `method` at the false-alarm rate `alpha`.
    at_least:          True if the fit holds too few components to show where the noise begins.
    thresholds:        the variance that each component had to beat; NaN where it was not tested.
    tracy_widom:       Patterson, Price and Reich's table, whatever the method.
    noise_variance:    the mean variance of the noise in a column.
    bulk_edges:        between these lie the eigenvalues of white noise of that total variance.
    ratio:             columns over rows in that Marchenko-Pastur law. For "tracy-widom" it uses the effective size.
    debiased_variance: the population variance behind an eigenvalue above the bulk; NaN for the others.
    alignment:         the expected squared cosine between its axis and the true one.
    """

    method: str
    alpha: float
    n_significant: int
    at_least: bool
    variance: Array
    thresholds: Array
    tracy_widom: TracyWidomTable
    noise_variance: float
    bulk_edges: tuple[float, float]
    ratio: float
    debiased_variance: Array
    alignment: Array

    @property
    def significant(self) -> Array:
        return np.arange(len(self.variance)) < self.n_significant

    @property
    def threshold(self) -> float:
        """The variance that the first component left out had to beat, or else the last one tested."""
        tested = self.thresholds[: self.n_significant + 1]
        return float(np.append(np.nan, tested[np.isfinite(tested)])[-1])

    def bulk_density(self, x: Any) -> Array:
        """The Marchenko-Pastur density of the non-zero noise eigenvalues, at the variances x."""
        unit = self.bulk_edges[1] / marchenko_pastur_law.edges(self.ratio)[1]
        if not unit:
            return np.zeros(np.shape(x))
        return marchenko_pastur_law.pdf(np.asarray(x) / unit, self.ratio) * max(self.ratio, 1) / unit

    def summary(self) -> dict[str, Any]:
        names = ("method", "alpha", "n_significant", "at_least", "threshold", "noise_variance", "bulk_edges")
        kept = {name: getattr(self, name)[: self.n_significant] for name in ("debiased_variance", "alignment")}
        return {name: getattr(self, name) for name in names} | kept

    def headline(self) -> str:
        count = self.n_significant
        return f"{'At least ' * self.at_least}{count} component{'s' * (count != 1)} above the noise"

    def __repr__(self) -> str:
        low, high = self.bulk_edges
        columns = {
            "variance": self.variance,
            "threshold": self.thresholds,
            "TW": self.tracy_widom.statistic,
            "TW p-value": self.tracy_widom.p_value,
            "eff. size": self.tracy_widom.effective_size,
            "debiased": self.debiased_variance,
            "alignment": self.alignment,
        }
        lines = [
            f"{self.headline()} (method {self.method}, alpha {self.alpha:g})",
            f"Noise variance {self.noise_variance:.4g}, bulk from {low:.4g} to {high:.4g}",
            " " * 6 + "".join(f"{name:>12}" for name in columns),
        ]
        for index in range(min(len(self.variance), max(SHOWN, min(self.n_significant + 2, 5 * SHOWN)))):
            cells = (f"{column[index]:12.4g}".replace("nan", "  -") for column in columns.values())
            lines.append(f"{index + 1:4} {'*' if index < self.n_significant else ' '}" + "".join(cells))
        return "\n".join(lines)


def assess(
    evidence: Evidence, total_variance: float, method: str, alpha: float, verdict: Verdict | None = None
) -> Significance:
    """A field with a test of its own gives its `verdict`, and `method` then only names it."""
    verdict, spectrum = verdict or judge(evidence, method, alpha), evidence.spectrum
    shares, rows = spectrum.shares, evidence.free_rows
    noise, unit, ratio = _bulk(evidence, verdict.count, effective=method == "tracy-widom")
    low, high = marchenko_pastur_law.edges(ratio)
    debiased, alignment = _spikes(
        np.where(shares > max(evidence.floor, evidence.rounding.max()), shares, 0), unit, ratio
    )
    thresholds = np.append(verdict.thresholds, np.full(len(shares), np.nan))[: len(shares)]
    return Significance(
        method,
        alpha,
        verdict.count,
        not verdict.settled and len(verdict.thresholds) <= verdict.count,
        shares * total_variance,
        np.where(np.isfinite(thresholds), thresholds * total_variance, np.nan),
        table(spectrum, rows),
        noise * total_variance,
        (float(low * unit * total_variance), float(high * unit * total_variance)),
        ratio,
        debiased * total_variance,
        alignment,
    )


def _bulk(evidence: Evidence, count: int, effective: bool) -> tuple[float, float, float]:
    """The noise in a column as a share, and the scale and ratio of its Marchenko-Pastur law."""
    spectrum, dimensions = evidence.spectrum, evidence.dimensions
    columns = max(spectrum.n_columns, 1)
    rest, squares = (float(tail[count]) for tail in tail_sums(spectrum))
    # Each component takes one dimension of the noise from the rows, and one from the columns.
    noise = rest * dimensions / (max(dimensions - count, 1) * max(columns - count, 1))
    size: float = columns
    if effective and squares:
        dimensions = evidence.free_rows
        size = float(np.fmin(effective_size(dimensions - count, rest, squares) + count, columns))
    return noise, noise * columns / size, size / dimensions


def _spikes(shares: Array, unit: float, ratio: float) -> tuple[Array, Array]:
    """Solve λ = σ²(1 + θ)(1 + γ/θ) for the strength θ, and give σ²(1 + θ) and Paul's (2007) squared cosine."""
    excess = np.where(shares > unit * marchenko_pastur_law.edges(ratio)[1], shares - unit * (1 + ratio), np.nan)
    signal = (excess + np.sqrt(np.maximum(excess**2 - 4 * ratio * unit**2, 0))) / 2
    weakness = unit / signal
    return unit + signal, (1 - ratio * weakness**2) / (1 + ratio * weakness)
