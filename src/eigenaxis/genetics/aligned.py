"""New samples' calls, seen as the dosages of a model's variants."""

from dataclasses import dataclass

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.packed import PackedBlock, PackedMatrix, dosage_levels
from eigenaxis.matrices.packed_calls import Calls
from eigenaxis.matrices.packed_codes import MISSING, NONE, ONE, TWO, Packed, pack, recode
from eigenaxis.model.decomposition import Decomposition
from eigenaxis.runtime.arrays import Array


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
