"""The result of a genetic PCA."""

import io
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import polars as pl

from eigenaxis.api.fit import BY_ROW, UNSAVED, Fit
from eigenaxis.api.labels import matching_columns
from eigenaxis.api.scoring import whitened
from eigenaxis.genetics import annotations
from eigenaxis.genetics.aligned import Aligned, AlignedMatrix
from eigenaxis.genetics.association import Association
from eigenaxis.genetics.cohort import FITTED
from eigenaxis.genetics.fingerprints import Fingerprints, is_fitted_cohort
from eigenaxis.genetics.formats.opening import open_panel
from eigenaxis.genetics.geography import Geography
from eigenaxis.genetics.kinship import Relatives
from eigenaxis.genetics.linkage import Region
from eigenaxis.genetics.matching import align
from eigenaxis.genetics.panel import VARIANT_SCHEMA, Samples, variant_names
from eigenaxis.genetics.placement import place, unplaced
from eigenaxis.genetics.projection import GeneticsProjection
from eigenaxis.genetics.shrinkage import shrinkage
from eigenaxis.genetics.writers import write_fit_formats
from eigenaxis.matrices.inputs import Size
from eigenaxis.model.changes import Change, recorded
from eigenaxis.model.file import Saved
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.memory import parse_size
from eigenaxis.runtime.options import check_number

if TYPE_CHECKING:
    from eigenaxis.genetics.plots import GeneticsPlots
    from eigenaxis.report.page import Section

MIN_OVERLAP = 0.05


@dataclass(kw_only=True, eq=False, repr=False)
class GeneticsFit(Fit):
    """Scores have a row for every sample of the input, in its order. Those left out of the fit are projected.

    regions:     the long-range LD that was removed.
    roles:       for each sample, "fitted" or why it was not.
    outliers:    marks the samples that smartpca's rule flags, whether or not they were removed.
    relatives:   the close pairs that `unrelated` found.
    association: the tests of a `trait`. A model file does not keep them.
    geography:   the fit to the `coordinates`.
    """

    kind: ClassVar[str] = "genetics"
    row_noun: ClassVar[str] = "sample"
    column_noun: ClassVar[str] = "variant"
    noise_method: ClassVar[str | None] = "tracy-widom"
    report_title: ClassVar[str] = "Population structure"
    report_drivers: ClassVar[bool] = False

    column_labels: Any = field(default=None, metadata=UNSAVED)  # The variants have them.
    variant_text: Array
    noise_ratios: Array | None = None
    regions: tuple[Region, ...] = ()
    n_input_variants: int = 0
    report_subject: str = field(default="", metadata=BY_ROW)
    fingerprints: Fingerprints | None = field(default=None, metadata=BY_ROW)
    samples: Samples | None = field(default=None, metadata=BY_ROW)
    roles: Array | None = field(default=None, metadata=BY_ROW)
    outliers: Array | None = field(default=None, metadata=BY_ROW)
    relatives: Relatives | None = field(default=None, metadata=BY_ROW)
    geography: Geography | None = field(default=None, metadata=BY_ROW)
    association: Association | None = field(default=None, metadata=UNSAVED)

    @staticmethod
    def encoded(variants: pl.DataFrame) -> Array:
        """The table as the bytes of tab-separated text, which a model file holds compactly however long an ID is."""
        text = io.BytesIO()
        variants.write_csv(text, separator="\t", quote_style="never")
        return np.frombuffer(text.getbuffer(), np.uint8)

    @cached_property
    def variants(self) -> pl.DataFrame:
        """One row a loading: chromosome, position, id, and the `counted` and `other` allele."""
        return pl.read_csv(self.variant_text.tobytes(), separator="\t", quote_char=None, schema=VARIANT_SCHEMA)

    @property
    def frequencies(self) -> Array:
        """Of each variant's counted allele, among the fitted samples."""
        return self.mean / 2

    @property
    def fitted(self) -> Array | None:
        """Marks the samples that were fitted."""
        return None if self.roles is None else self.roles == FITTED

    @property
    def populations(self) -> Array | None:
        return None if self.samples is None else self.samples.populations

    @property
    def eigenvalues(self) -> Array:
        """In smartpca's units, in which all of them sum to n − 1."""
        return self.variance_ratio * (self.model.n_rows - 1)

    @property
    def eigenvectors(self) -> Array:
        """Scores in the units of PLINK and smartpca: each column has length 1 over the fitted samples."""
        return self.unit_length(self.scores)

    def unit_length(self, scores: Array) -> Array:
        sizes = self.singular_values[: scores.shape[1]]
        return scores / np.where(sizes > 0, sizes, 1)

    @property
    def shrinkage(self) -> Array:
        """How far a new sample lies from the origin, over how far a fitted sample of the same ancestry does."""
        return shrinkage(
            self.significance(), np.ones(self.n_components) if self.noise_ratios is None else self.noise_ratios
        )

    @property
    def plot(self) -> "GeneticsPlots":
        from eigenaxis.genetics.plots import GeneticsPlots

        return GeneticsPlots(self)

    def note(self, marks: Any, action: str, reason: str) -> None:
        """Record a change to the marked samples."""
        self.changes += recorded(Change.naming(action, self.row_labels[marks], "samples", reason))

    def place(self, aligned: Aligned, shrinkage_correction: bool) -> tuple[Array, Array, Array]:
        """Each sample's scores, its number of calls, and whether it was fitted and so gets its fitted scores back."""
        known = self.fingerprints.recognise(aligned) if self.fingerprints else np.zeros(aligned.calls.samples, bool)
        known |= not known.all() and is_fitted_cohort(self.model, aligned)
        scores, calls = place(self.model, aligned, known)
        if shrinkage_correction:
            scores[~known] /= self.shrinkage
        return scores.astype(self.model.dtype), calls, known

    def project(
        self,
        *inputs: Any,
        memory: Size = None,
        min_overlap: float = MIN_OVERLAP,
        shrinkage_correction: bool | None = None,
        populations: Any = None,
    ) -> GeneticsProjection:
        """Score the samples of other genotype files, which must have `min_overlap` of the model's variants."""
        check_number("min_overlap", min_overlap, 0, 1)
        panel = open_panel(inputs[0] if len(inputs) == 1 else inputs, parse_size(memory))
        samples = panel.samples
        if populations is not None:
            samples = replace(samples, populations=annotations.read_populations(populations, None, samples))
        aligned, overlap, changes = align(self.variants, panel, min_overlap)
        corrected = self.settings["shrinkage_correction"] if shrinkage_correction is None else shrinkage_correction
        scores, calls, known = self.place(aligned, corrected)
        return GeneticsProjection(
            fit=self,
            scores=scores,
            row_labels=samples.ids,
            changes=recorded(*panel.changes, *changes, unplaced(self.model, scores, samples.ids)),
            details={"shrinkage": self.shrinkage if corrected else None, "n_recognised": int(known.sum())},
            report_subject=Path(panel.name).name,
            samples=samples,
            overlap=overlap,
            calls=calls,
            fitted=known,
        )

    def transform(self, Y: Any, whiten: bool = False, *, missing: str | None = None, memory: Size = None) -> Any:
        """The scores of `project` for genotype files, or for an array of the model's dosages with NaN for no call."""
        scores, _, _ = self.place(self.matrix_of(Y, memory).aligned, self.settings["shrinkage_correction"])
        return whitened(scores, self.model.deviations) if whiten else scores

    def matrix_of(self, data: Any, memory: Size = None) -> AlignedMatrix:
        if isinstance(data, AlignedMatrix):
            return data
        count = self.model.n_columns
        if hasattr(data, "shape") or (isinstance(data, list) and data and np.ndim(data[0])):
            dosages = np.asarray(matching_columns(data, self.column_labels))
            return AlignedMatrix(Aligned.of_dosages(dosages, count), count)
        panel = open_panel(data, parse_size(memory))
        return AlignedMatrix(align(self.variants, panel, MIN_OVERLAP)[0], count, panel.samples.ids)

    @classmethod
    def restore(cls, saved: Saved) -> Self:
        fit = super().restore(saved)
        try:
            whole = len(fit.variants) == fit.model.n_columns and fit.settings["shrinkage_correction"] in (True, False)
        except pl.exceptions.PolarsError:
            whole = False
        if not whole or (fit.noise_ratios is not None and fit.noise_ratios.shape != (fit.n_components,)):
            raise ValueError("its variants do not go with its loadings")
        fit.column_labels = variant_names(fit.variants).to_numpy()
        fit.fingerprints = fit.fingerprints or Fingerprints.read(saved.path.parent, fit.model)
        return fit

    def summary(self) -> dict[str, Any]:
        table, count = self.significance().tracy_widom, self.n_components
        columns = ("statistic", "statistic_error", "p_value", "log10_p", "effective_size")
        summary = super().summary() | {
            "n_input_variants": self.n_input_variants,
            "eigenvalues": self.eigenvalues,
            "tracy_widom": {name: getattr(table, name)[:count] for name in columns},
            "shrinkage": self.shrinkage,
            "long_range_ld": [asdict(region) for region in self.regions],
        }
        if self.roles is not None:
            summary |= {"n_samples": len(self.roles), "outliers": self.row_labels[self.outliers]}
        extras = {"association": self.association, "geography": self.geography}
        return summary | {name: part.summary() for name, part in extras.items() if part}

    def write_formats(self, folder: Path) -> None:
        write_fit_formats(self, folder)

    def color_variables(self) -> dict[str, Any]:
        colors = {} if self.populations is None else {"population": self.populations}
        if self.roles is not None and (self.roles != FITTED).any():
            colors["role"] = self.roles
        if self.geography:
            colors |= dict(zip(("longitude", "latitude"), self.geography.coordinates.T, strict=True))
        return colors

    def report_findings(self) -> list[str]:
        return [f"{part}." for part in (self.association, self.geography) if part]

    def report_methods(self) -> list[str]:
        from eigenaxis.genetics.sections import methods

        return methods(self)

    def report_sections(self) -> list["Section"]:
        from eigenaxis.genetics.sections import fit_sections

        return fit_sections(self)

    def __repr__(self) -> str:
        return "\n".join([super().__repr__(), *(str(part) for part in (self.association, self.geography) if part)])
