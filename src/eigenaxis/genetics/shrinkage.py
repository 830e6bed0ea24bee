"""How much nearer the origin a new sample lies than a fitted one, whose own noise has helped to turn the axes."""

import numpy as np

from eigenaxis.genetics.aligned import Aligned
from eigenaxis.matrices.packed_codes import Packed
from eigenaxis.matrices.packed_products import sum_over_variants
from eigenaxis.model.decomposition import Decomposition
from eigenaxis.runtime.arrays import FLOAT32, Array
from eigenaxis.significance.result import Significance

_ENOUGH_VARIANTS = 2**15


def noise_ratios(model: Decomposition, scores: Array, fitted: Aligned, found: Significance) -> Array:
    """The noise of the samples that carry each component, over the bulk's. Inbred or diverse groups differ in it.

    A sample's noise is what the real components leave of it, over the share that they would leave of noise.
    """
    real, free = min(found.n_significant, model.n_components), len(scores) - 1
    if not real or found.n_significant >= free:
        return np.ones(model.n_components)

    step = len(fitted.calls) // _ENOUGH_VARIANTS + 1
    some = Aligned(fitted.calls[::step], fitted.columns[::step], fitted.swapped[::step])

    def squares(packed: Packed, span: slice) -> Array:
        return sum_over_variants(packed, np.ones((len(packed), 1), FLOAT32), some.standardised(span, model) ** 2)

    norms = sum(some.calls.map(squares, "Noise", 200), np.zeros((len(scores), 1)))[:, 0]
    explained = scores[:, :real].astype(np.float64) ** 2
    shares = explained / explained.sum(axis=0)
    left = norms * (model.total_variance * free / norms.sum()) - explained.sum(axis=1)
    noise = np.maximum(left, 1e-9) / np.maximum(1 - 1 / len(scores) - shares.sum(axis=1), 0.01)
    carried, usual = noise @ shares / free, noise.mean() / free
    # Significant components beyond the model are ancestry, which all samples' remainders hold alike, unless they are
    # no larger than the carriers' own noise would make them.
    bulk = (model.total_variance - found.variance[: found.n_significant].sum()) / (free - found.n_significant)
    later = found.variance[real : found.n_significant, None]
    usual -= ((later - bulk) * (later * bulk < carried * found.bulk_edges[1])).sum(axis=0) / (free - real)
    return np.append(carried / np.maximum(usual, max(bulk, 1e-9)), np.ones(model.n_components - real))


def shrinkage(found: Significance, ratios: Array) -> Array:
    """For equal noise, the population eigenvalue over the sample eigenvalue (Lee, Zou and Wright, 2010).

    What is lost grows in step with the `ratios`, but no factor spreads pure noise more widely than the fitted samples.
    A component within the noise has no ancestry to recover, and gets 1.
    """
    real = min(found.n_significant, len(ratios))
    variance = found.variance[:real]
    lost = 1 - np.nan_to_num(found.debiased_variance[:real] / variance, nan=1)
    of_noise = np.sqrt(found.bulk_edges[1] / variance) / (1 + np.sqrt(found.ratio))
    return np.append(np.maximum(1 - lost * ratios[:real], of_noise.clip(max=1)), np.ones(len(ratios) - real))
