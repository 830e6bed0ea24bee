"""Scores of samples that were not fitted: least squares on their calls."""

import numpy as np

from eigenaxis.genetics.aligned import Aligned
from eigenaxis.matrices.packed_bits import LOW_BITS, copy_bytes, lowest_one
from eigenaxis.matrices.packed_calls import Calls
from eigenaxis.matrices.packed_codes import MISSING, Packed, pack
from eigenaxis.matrices.packed_products import sum_over_variants
from eigenaxis.model.changes import Change
from eigenaxis.model.decomposition import Decomposition
from eigenaxis.runtime.arrays import FLOAT32, Array, spans_of
from eigenaxis.runtime.jit import kernel
from eigenaxis.runtime.memory import budget
from eigenaxis.runtime.threads import thread_count

FEWEST_CALLS = 20


def fewest_calls(model: Decomposition) -> int:
    return min(model.n_columns, max(FEWEST_CALLS, 2 * model.n_components))


def unplaced(model: Decomposition, scores: Array, ids: Array) -> Change:
    """The record of the samples whose scores are NaN."""
    reason = f"too few calls, under {fewest_calls(model)} among the model's variants; the scores are NaN"
    return Change.naming("could not place", ids[np.isnan(scores).any(axis=1)], "samples", reason)


def place(model: Decomposition, aligned: Aligned, fitted: Array) -> tuple[Array, Array]:
    """The scores t of (VᵀDV)·t = VᵀDz, where D marks a sample's calls, and the number of those calls.

    The samples marked `fitted` get VᵀDz, since the fit took 0 for its own missing calls.
    """
    calls, count = aligned.calls, model.n_components
    axes = (model.axes * (model.singular_values > 0)).astype(FLOAT32)

    def products(packed: Packed, span: slice) -> Array:
        return sum_over_variants(packed, axes[aligned.columns[span]], aligned.standardised(span, model))

    plain = sum(calls.map(products, "Scores", 8 * count + 200), np.zeros((calls.samples, count)))
    called = len(calls) - calls.sample_counts(MISSING)
    # Taking 0 is no choice for variants that the input lacks altogether.
    done = (called == model.n_columns) | (fitted & (len(calls) == model.n_columns))
    scores, shared = plain.copy(), axes[aligned.columns]
    room = min(2**28, budget(calls.memory) // 2) // (8 * (count + 1) ** 2 * (thread_count() + 3))
    for span in spans_of(calls.samples if count and not done.all() else 0, max(1, room)):
        marks = np.zeros(calls.samples, bool)
        marks[span] = True
        systems = _systems(calls.of_samples(marks), shared, 2 * called[span] < len(calls))
        # Null components, and directions that the calls do not touch, get a score of 0.
        systems += 1e-6 * ((called[span] + 1) / model.n_columns)[:, None, None] * np.eye(count)
        scores[span] = np.linalg.solve(systems, plain[span, :, None])[:, :, 0]
    scores[called < fewest_calls(model)] = np.nan
    return np.where(done[:, None], plain, scores), called


def _systems(calls: Calls, axes: Array, sparse: Array) -> Array:
    """VᵀDV for each sample: a sum over its calls if it is `sparse`, and else VᵀV less a sum over its gaps."""
    left, right = np.triu_indices(axes.shape[1])
    turned = pack(np.pad(sparse, (0, -len(sparse) % 32))[None])[0].view(np.int64)

    def sums(packed: Packed, span: slice) -> Array:
        found = np.zeros((32 * len(turned), len(left)), FLOAT32)
        _add_pairs(packed.data, packed.rows, turned, np.zeros_like(turned), axes[span], found)
        return found[: calls.samples]

    upper = sum(calls.map(sums, "Least squares", 1000), np.zeros((calls.samples, len(left))))
    upper[~sparse] = (axes.T.astype(np.float64) @ axes)[left, right] - upper[~sparse]
    systems = np.empty((calls.samples, axes.shape[1], axes.shape[1]))
    systems[:, left, right] = systems[:, right, left] = upper
    return systems


@kernel
def _add_pairs(data: Array, rows: Array, turned: Array, buffer: Array, axes: Array, sums: Array) -> None:
    """Add the products of a variant's loadings to each sample that lacks it or, if `turned`, to each that has it."""
    pairs = np.empty(sums.shape[1], sums.dtype)
    for v in range(len(rows)):
        at = 0
        for i in range(axes.shape[1]):
            for j in range(i, axes.shape[1]):
                pairs[at], at = axes[v, i] * axes[v, j], at + 1
        copy_bytes(data, rows[v] * data.shape[1], buffer, 0, data.shape[1])
        for w in range(len(buffer)):
            marks = (buffer[w] & ~(buffer[w] >> 1) & LOW_BITS) ^ turned[w]
            while marks:
                sample = np.uint64(32 * w + (lowest_one(marks) >> 1))
                for pair in range(len(pairs)):
                    sums[sample, pair] += pairs[pair]
                marks &= marks - 1
