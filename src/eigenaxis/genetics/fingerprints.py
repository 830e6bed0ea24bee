"""Telling a fitted sample from a new one, without keeping its name, calls or scores.

A fitted sample is not shrunken, so correcting it would push it away from its own score.
"""

from dataclasses import dataclass

import numpy as np

from eigenaxis.genetics.placement import Aligned
from eigenaxis.matrices.packed_products import sum_over_variants
from eigenaxis.runtime.arrays import FLOAT32, Array, spans_of

PROBES = 1024


@dataclass(frozen=True)
class Fingerprints:
    """The sorted 64-bit `hashes` of the fitted samples' calls at the model's variants `probes`."""

    probes: Array
    hashes: Array

    @classmethod
    def of(cls, aligned: Aligned, fitted: Array, preference: Array) -> "Fingerprints":
        """The probes are the variants of highest `preference`."""
        probes = np.sort(np.argsort(-preference, kind="stable")[:PROBES])
        return cls(probes, np.sort(_hashes(aligned, np.flatnonzero(np.isin(aligned.columns, probes)))[fitted]))

    def recognise(self, aligned: Aligned) -> Array:
        """Marks the samples that were fitted."""
        rows = np.flatnonzero(np.isin(aligned.columns, self.probes))
        return np.isin(_hashes(aligned, rows), self.hashes) & (len(rows) == len(self.probes))


def _hashes(aligned: Aligned, rows: Array) -> Array:
    hashes = np.zeros(aligned.calls.samples, np.uint64)
    for span in spans_of(len(rows), 256):
        part = rows[span]
        packed = aligned.calls.read(part)
        # Sums of 256 dosages times these 14-bit keys are exact in float32, in any order.
        keys = (_mixed(aligned.columns[part, None] * 8 + np.arange(8)) >> np.uint64(50)).astype(FLOAT32)
        levels = aligned.levels(part, np.full(len(part), 3.0))
        sums = sum_over_variants(packed.data, packed.rows, packed.samples, keys, levels)
        hashes += sums.astype(np.uint64) @ _mixed(np.arange(8))
    return hashes


def _mixed(numbers: Array) -> Array:
    """SplitMix64, which unlike NumPy's generators will never change."""
    bits = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)
