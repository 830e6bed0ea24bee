"""Telling a fitted sample from a new one. A fitted sample is not shrunken, so correcting it would displace it.

Hashes show who was fitted to anyone who has their genotypes. So they are saved only where names are: along with the
scores, or in a file of their own beside the model.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eigenaxis.genetics.aligned import Aligned
from eigenaxis.matrices.packed_codes import mean_dosages
from eigenaxis.matrices.packed_products import sum_over_variants
from eigenaxis.model.decomposition import Decomposition
from eigenaxis.model.file import open_model, write_model
from eigenaxis.runtime.arrays import FLOAT32, Array, spans_of

PROBES = 1024
FILE_NAME = "fitted_samples.npz"


@dataclass(frozen=True)
class Fingerprints:
    """The sorted 64-bit `hashes` of the fitted samples' calls at the model's variants `probes`."""

    probes: Array
    hashes: Array

    def check_loaded(self) -> None:
        if any(part.ndim != 1 or part.dtype.kind not in "iu" for part in (self.probes, self.hashes)):
            raise ValueError("its hashes are not lists of whole numbers")

    @classmethod
    def of(cls, fitted: Aligned, preference: Array) -> "Fingerprints":
        """The probes are the variants of highest `preference`."""
        probes = np.sort(np.argsort(-preference, kind="stable")[:PROBES])
        return cls(probes, np.sort(_hashes(fitted, np.flatnonzero(np.isin(fitted.columns, probes)))))

    @classmethod
    def read(cls, folder: Path, model: Decomposition) -> "Fingerprints | None":
        """Those in the folder, if it has any of this model."""
        if not (folder / FILE_NAME).is_file():
            return None
        with open_model(folder / FILE_NAME) as saved:
            same = np.array_equal(saved.get("singular_values", Array), model.singular_values)
            return saved.get("fingerprints", cls) if same else None

    def write(self, folder: Path, model: Decomposition) -> None:
        write_model(
            folder / FILE_NAME, "fingerprints", {"fingerprints": self, "singular_values": model.singular_values}
        )

    def recognise(self, aligned: Aligned) -> Array:
        """Marks the samples that were fitted."""
        rows = np.flatnonzero(np.isin(aligned.columns, self.probes))
        return np.isin(_hashes(aligned, rows), self.hashes) & (len(rows) == len(self.probes))


def is_fitted_cohort(model: Decomposition, aligned: Aligned) -> bool:
    """Only the fitted samples, all together, have the model's allele frequencies. That test needs no hashes."""
    if aligned.calls.samples != model.n_rows:
        return False
    mean = mean_dosages(aligned.calls.counts())
    return np.allclose(np.where(aligned.swapped, 2 - mean, mean), model.mean[aligned.columns], rtol=0, atol=1e-6)


def _hashes(aligned: Aligned, rows: Array) -> Array:
    hashes = np.zeros(aligned.calls.samples, np.uint64)
    for span in spans_of(len(rows), 256):
        part = rows[span]
        # Sums of 256 dosages times these 14-bit keys are exact in float32, in any order.
        keys = (_mixed(aligned.columns[part, None] * 8 + np.arange(8)) >> np.uint64(50)).astype(FLOAT32)
        sums = sum_over_variants(aligned.calls.read(part), keys, aligned.levels(part, np.full(len(part), 3.0)))
        hashes += sums.astype(np.uint64) @ _mixed(np.arange(8))
    return hashes


def _mixed(numbers: Array) -> Array:
    """SplitMix64, which unlike NumPy's generators will never change."""
    bits = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)
