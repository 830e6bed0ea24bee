"""Components that are sequencing depth, and not biology.

Shallow cells have more zeros, so the mean of log(1 + x) follows depth along a curve even after normalising. How much
depends on a gene's level. So depth's scores are a smooth function of each cell's total, and its loadings a smooth
function of each gene's mean. Types that differ in size can pass the first test, but their markers fail the second.
"""

from dataclasses import replace

import numpy as np

from eigenaxis.model.decomposition import Decomposition
from eigenaxis.runtime.arrays import Array, spans_of
from eigenaxis.significance.evidence import Verdict

# The degree of the smooth functions, and the share of true depth that they may miss.
DEGREE, MISFIT = 5, 0.03
# Near the edge a component is mostly noise, but so much of it must still follow the curves.
LEAST_SHARE = 0.2


def correlations(scores: Array, totals: Array) -> Array:
    """Pearson's r of each component with log(1 + total); 0 where either is constant."""
    return _cosines(_curves(np.log1p(totals), 1)[:, 1:], scores).sum(axis=0)


def depth_components(model: Decomposition, scores: Array, totals: Array, verdict: Verdict) -> Array:
    """The positions of those components above the noise that are mostly depth.

    Depth mixes with any type of like variance, so it is looked for among all combinations of the components. A
    combination is depth if what the curves leave of it would not stand above the noise.
    """
    count = min(verdict.count, model.n_components)
    if not (count and len(verdict.thresholds)):
        return np.empty(0, int)
    by_gene = _cosines(_curves(np.log(model.mean + 1e-3), DEGREE), model.axes[:, :count])
    by_cell = _cosines(_curves(np.log1p(totals), DEGREE), scores[:, :count])
    _, gene_cosines, mixes = np.linalg.svd(by_gene, full_matrices=False)
    smooth, variance = gene_cosines**2, mixes**2 @ model.variance_ratio[:count]
    follows_cells = np.square(by_cell @ mixes.T).sum(axis=0) > np.maximum(smooth / 2, LEAST_SHARE)
    only_smooth = (smooth > LEAST_SHARE) & (variance * (1 - smooth - MISFIT) < verdict.thresholds[count - 1])
    depth = mixes[follows_cells & only_smooth]
    shares = np.square(depth).sum(axis=0)
    highest = np.argsort(-shares)[: len(depth)]
    return np.sort(highest[shares[highest] > 0.5])


def without(model: Decomposition, positions: Array) -> Decomposition:
    """The model with these components counted to the residual, and the others renumbered."""
    kept = np.delete(np.arange(model.n_components), positions)
    accuracy, spectrum = model.accuracy, model.spectrum
    by_component = {name: getattr(accuracy, name)[kept] for name in ("variance_error", "residual", "tied")}
    return replace(
        model,
        singular_values=model.singular_values[kept],
        axes=model.axes[:, kept],
        residual_norm=float(np.hypot.reduce(model.singular_values[positions], initial=model.residual_norm)),
        spectrum=replace(spectrum, shares=np.delete(spectrum.shares, positions), rank=spectrum.rank - len(positions)),
        accuracy=replace(accuracy, **by_component),
    )


def _curves(values: Array, degree: int) -> Array:
    """An orthonormal basis of the polynomials in `values`, from the constant up. Each rises with its highest power."""
    if np.ptp(values) <= 1e-3:
        return np.full((len(values), 1), len(values) ** -0.5)
    degree = min(degree, len(np.unique(values)) - 1, max(1, len(values) // 50))
    basis, triangle = np.linalg.qr(np.vander((values - values.mean()) / values.std(), degree + 1, increasing=True))
    return basis * np.sign(triangle.diagonal())


def _cosines(basis: Array, columns: Array) -> Array:
    products, squares = np.zeros((basis.shape[1], columns.shape[1])), np.zeros(columns.shape[1])
    for span in spans_of(len(columns), 4096):
        part = columns[span].astype(np.float64)
        products += basis[span].T @ part
        squares += np.einsum("ij,ij->j", part, part)
    return products / np.where(squares > 0, np.sqrt(squares), 1)
