"""The variants and samples that are still in the fit, and the filters that narrow them."""

from dataclasses import dataclass, replace

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.genetics.panel import Panel
from eigenaxis.matrices.packed_codes import MISSING, NONE, ONE, TWO, mean_dosages
from eigenaxis.model.changes import Change
from eigenaxis.runtime.arrays import Array

FITTED, NOT_LISTED, FEW_CALLS, RELATIVE, OUTLIER = "fitted", "not listed", "low call rate", "relative", "outlier"

# By default a call rate is low when it is under this share of the upper quartile. A fixed limit would discard
# most of a sparse data set, such as RAD-seq gives.
LOW_FOR_VARIANT, LOW_FOR_SAMPLE = 0.9, 0.8


@dataclass(frozen=True)
class Cohort:
    """`roles` says why each sample is or is not fitted. `counts` has each variant's codes among those that are."""

    panel: Panel
    roles: Array
    counts: Array

    @classmethod
    def of(cls, panel: Panel, roles: Array) -> "Cohort":
        fitted = np.count_nonzero(roles == FITTED)
        if fitted < 2:
            _refuse(panel, f"{fitted} of {len(roles):,} samples left to fit, and a variance needs 2")
        if not len(panel.variants):
            _refuse(panel, "no variants left")
        return cls(panel, roles, panel.calls.counts(roles == FITTED))

    @property
    def fitted(self) -> Array:
        return self.roles == FITTED

    @property
    def called(self) -> Array:
        return np.count_nonzero(self.fitted) - self.counts[:, MISSING]

    @property
    def mean(self) -> Array:
        return mean_dosages(self.counts)

    def drop(self, marks: Array, reason: str) -> "Cohort":
        if not marks.any():
            return self
        panel = self.panel.drop(marks, reason)
        if marks.all():
            _refuse(panel, "no variants left")
        return replace(self, panel=panel, counts=self.counts[~marks])

    def leave_out(self, marks: Array, role: str, reason: str) -> "Cohort":
        """Take the marked samples out of the fit."""
        if not (marks := marks & self.fitted).any():
            return self
        return Cohort.of(note_left_out(self.panel, marks, reason), np.where(marks, role, self.roles))

    def polymorphic(self) -> "Cohort":
        cohort = self.drop(self.called == 0, "no calls")
        return cohort.drop((cohort.counts[:, [TWO, NONE]] == cohort.called[:, None]).any(axis=1), "monomorphic")

    def common(self, maf: float) -> "Cohort":
        cohort = self.polymorphic()
        rarer = cohort.counts[:, ONE] + 2 * cohort.counts[:, [TWO, NONE]].min(axis=1)
        return cohort.drop(rarer / (2 * cohort.called) < maf, f"minor allele frequency below {maf:g}")

    def well_called(self, variant_rate: float | None, sample_rate: float | None) -> "Cohort":
        """Very sparse samples go first, so that they cannot bring the variants' call rates down."""
        if not self.counts[:, MISSING].any():
            return self
        rates = self._sample_rates() if sample_rate != 0 else np.ones(len(self.roles))
        sparse = min(np.quantile(rates[self.fitted], 0.75) / 2, 1 if sample_rate is None else sample_rate)
        cohort = self.leave_out(rates < sparse, FEW_CALLS, f"call rate below {sparse:.3g}")
        variant_rates = cohort.called / np.count_nonzero(cohort.fitted)
        least = _least(variant_rates, variant_rate, LOW_FOR_VARIANT)
        cohort = cohort.drop(variant_rates < least, f"call rate below {least:.3g}")
        if sample_rate == 0:
            return cohort
        if len(cohort.counts) < len(self.counts):
            rates = cohort._sample_rates()
        least = _least(rates[cohort.fitted], sample_rate, LOW_FOR_SAMPLE)
        return cohort.leave_out(rates < least, FEW_CALLS, f"call rate below {least:.3g}")

    def _sample_rates(self) -> Array:
        calls = self.panel.calls
        return (len(calls) - calls.sample_counts(MISSING)) / len(calls)


def note_left_out(panel: Panel, marks: Array, reason: str) -> Panel:
    return panel.noting(
        Change.naming("left out", panel.samples.ids[marks], "samples", f"{reason}; projected, not fitted")
    )


def _least(rates: Array, given: float | None, share: float) -> float:
    return share * float(np.quantile(rates, 0.75)) if given is None else given


def _refuse(panel: Panel, fault: str) -> None:
    steps = "".join(f" {replace(change, names=())}." for change in panel.changes)
    raise InputError(f"{panel.name} has {fault}.{steps} Loosen that filter, or give more data.")
