"""Scores of samples that were not fitted: least squares on their calls."""

from dataclasses import dataclass

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.packed import PackedBlock, PackedMatrix, dosage_levels
from eigenaxis.matrices.packed_bits import LOW_BITS, copy_bytes, lowest_one
from eigenaxis.matrices.packed_calls import Calls
from eigenaxis.matrices.packed_codes import MISSING, NONE, ONE, TWO, Packed, pack, recode
from eigenaxis.matrices.packed_products import sum_over_variants
from eigenaxis.model.changes import Change
from eigenaxis.model.decomposition import Decomposition
from eigenaxis.runtime.arrays import FLOAT32, Array, spans_of
from eigenaxis.runtime.jit import kernel
from eigenaxis.runtime.memory import budget
from eigenaxis.runtime.threads import thread_count

FEWEST_CALLS = 20


@dataclass(frozen=True)
class Aligned:
    """Row i of `calls` is the model's variant columns[i]. Where `swapped`, it counts the model's other allele."""

    calls: Calls
    columns: Array
    swapped: Array

    @classmethod
    def whole(cls, calls: Calls) -> "Aligned":
        return cls(calls, np.arange(len(calls)), np.zeros(len(calls), bool))

    @classmethod
    def of_dosages(cls, dosages: Array, variants: int) -> "Aligned":
        """From an array with one row a sample and one column for each of the model's variants."""
        if dosages.ndim != 2 or dosages.shape[1] != variants or not len(dosages) or dosages.dtype.kind not in "iuf":
            raise InputError(
                f"The dosages have shape {dosages.shape} and dtype {dosages.dtype}. Give genotype files, or numbers "
                f"with one column for each of the model's {variants:,} variants."
            )
        known = [dosages.T == 2, np.isnan(dosages.T), dosages.T == 1, dosages.T == 0]
        codes = np.select(known, np.arange(4, dtype=np.uint8), np.uint8(4))
        if codes.max() > 3:
            column, row = np.unravel_index(codes.argmax(), codes.shape)
            raise InputError(
                f"The dosage at row {row}, column {column} is {dosages[row, column]}. Give 0, 1, 2 or NaN."
            )
        return cls.whole(Calls.collected([pack(codes)], len(dosages), None))

    def levels(self, span: slice | Array, fill: Array) -> Array:
        """The model's dosage for each code."""
        levels = dosage_levels(np.zeros(len(fill)))
        levels = np.where(self.swapped[span, None], 2 - levels, levels)
        levels[:, MISSING] = fill
        return levels

    def standardised(self, span: slice, model: Decomposition) -> Array:
        """What the model makes of each code."""
        mean, scale = model.mean[self.columns[span]], model.scale[self.columns[span]]
        return (self.levels(span, mean) - mean[:, None]) / scale[:, None]


class AlignedMatrix(PackedMatrix):
    """The samples in all of the model's variants, with NaN for each call that they lack."""

    def __init__(self, aligned: Aligned, variants: int, labels: Array | None = None) -> None:
        super().__init__(aligned.calls, np.full(variants, np.nan))
        self.aligned, self.shape, self.row_labels = aligned, (aligned.calls.samples, variants), labels
        self.rows = np.full(variants, -1)
        self.rows[aligned.columns] = np.arange(len(aligned.columns))

    def native_block(self, span: slice) -> PackedBlock:
        rows = self.rows[span]
        data, swapped = self.calls.read(rows).gathered(), self.aligned.swapped[rows]
        data[swapped] = recode(data[swapped], (NONE, MISSING, ONE, TWO))
        data[rows < 0] = pack(np.full((1, 4), MISSING))
        return PackedBlock(Packed.of(data, self.shape[0]), self.fill[span])

    def line_bytes(self, axis: int) -> float:
        return super().line_bytes(axis) + 3 * self.calls.width


@dataclass(frozen=True)
class Placement:
    """`plain` takes 0 for a missing call, as the fit does. `scores` are NaN where a sample has too few `calls`."""

    plain: Array
    scores: Array
    calls: Array


def fewest_calls(model: Decomposition) -> int:
    return min(model.n_columns, max(FEWEST_CALLS, 2 * model.n_components))


def unplaced(model: Decomposition, scores: Array, ids: Array) -> Change:
    """The record of the samples whose scores are NaN."""
    ids = ids[np.isnan(scores).any(axis=1)]
    reason = f"too few calls, under {fewest_calls(model)} among the model's variants; the scores are NaN"
    return Change.of("could not place", len(ids), "samples", reason, ids)


def place(model: Decomposition, aligned: Aligned) -> Placement:
    """Solve (VᵀDV)·t = VᵀDz for each sample, where D marks its calls."""
    calls, count = aligned.calls, model.n_components
    axes = (model.axes * (model.singular_values > 0)).astype(FLOAT32)

    def products(packed: Packed, span: slice) -> Array:
        return sum_over_variants(packed, axes[aligned.columns[span]], aligned.standardised(span, model))

    plain = sum(calls.map(products, "Scores", 8 * count + 200), np.zeros((calls.samples, count)))
    called = len(calls) - calls.sample_counts(MISSING)
    scores, shared = plain.copy(), axes[aligned.columns]
    room = min(2**28, budget(calls.memory) // 2) // (8 * (count + 1) ** 2 * (thread_count() + 3))
    for span in spans_of(calls.samples if count and called.min() < model.n_columns else 0, max(1, room)):
        marks = np.zeros(calls.samples, bool)
        marks[span] = True
        systems = _systems(calls.of_samples(marks), shared, 2 * called[span] < len(calls))
        # Null components, and directions that the calls do not touch, get a score of 0.
        systems += 1e-6 * ((called[span] + 1) / model.n_columns)[:, None, None] * np.eye(count)
        scores[span] = np.linalg.solve(systems, plain[span, :, None])[:, :, 0]
    scores[called < fewest_calls(model)] = np.nan
    return Placement(plain, scores, called)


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
