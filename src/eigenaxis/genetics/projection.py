"""New samples, scored on a genetic PCA."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eigenaxis.api.projection import Projection
from eigenaxis.genetics.fingerprints import FILE_NAME
from eigenaxis.genetics.panel import Samples
from eigenaxis.genetics.writers import write_sample_table, write_vectors
from eigenaxis.runtime.arrays import Array

if TYPE_CHECKING:
    from eigenaxis.genetics.result import GeneticsFit


@dataclass(kw_only=True, eq=False, repr=False)
class GeneticsProjection(Projection):
    """`calls` counts the model's variants at which each sample is called. `fitted` marks those known to the model."""

    fit: "GeneticsFit"
    samples: Samples
    calls: Array
    fitted: Array
    report_subject: str = ""

    def write_formats(self, folder: Path) -> None:
        write_vectors(folder, self.fit, self.samples, self.scores)
        write_sample_table(folder, self.samples, calls=self.calls, fitted=self.fitted)

    def color_variables(self) -> dict[str, Any]:
        populations = self.samples.populations
        return ({} if populations is None else {"population": populations}) | {"calls": self.calls}

    def report_findings(self) -> list[str]:
        known = int(self.fitted.sum())
        sentence = f"Samples known from the fit, which get their own scores back: {known:,} of {len(self.fitted):,}"
        if not known and self.fit.fingerprints is None:
            sentence = f"All samples count as new. Fitted ones would be known by the {FILE_NAME} beside the model"
        return [*super().report_findings(), f"{sentence}."]

    def report_methods(self) -> list[str]:
        corrected = ", and corrected for the shrinkage of new samples" * (self.details["shrinkage"] is not None)
        return [
            f"Variants were matched by position or ID. Samples were placed by least squares on their calls{corrected}."
        ]
