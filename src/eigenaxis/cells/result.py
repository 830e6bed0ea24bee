"""The result of a single-cell analysis."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from eigenaxis.api.fit import BY_ROW, UNSAVED, Fit
from eigenaxis.api.scoring import whitened
from eigenaxis.cells import slots
from eigenaxis.cells.counts.sweep import Resources
from eigenaxis.cells.dataset import Dataset, combine
from eigenaxis.cells.depth import depth_components
from eigenaxis.cells.formats.inputs import open_inputs
from eigenaxis.cells.formats.request import Request
from eigenaxis.cells.noise import ALPHA, METHOD, SignFlipTest
from eigenaxis.cells.projection import CellsProjection, project
from eigenaxis.cells.reference import Reference
from eigenaxis.cells.selection import Selection
from eigenaxis.cells.settings import chosen_layer
from eigenaxis.cells.stage import Stage
from eigenaxis.errors import InputError
from eigenaxis.matrices.inputs import Size
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.report.facts import check_component
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.files import PathLike, atomic
from eigenaxis.runtime.memory import parse_size
from eigenaxis.runtime.options import check_number
from eigenaxis.significance.evidence import Evidence, Verdict
from eigenaxis.significance.result import Significance, assess
from eigenaxis.significance.verdicts import check_alpha

if TYPE_CHECKING:
    from eigenaxis.report.page import Section

H5AD_NAME = "components.h5ad"
MIN_OVERLAP = 0.2


@dataclass(kw_only=True, eq=False, repr=False)
class CellsFit(Fit):
    """Components of cells by genes. `mean` and `scale` are in units of logged, normalised counts.

    library_size_correlation: of each component with log(1 + total counts).
    cell_mask:                marks the input's cells that passed the filters.
    clusters, embeddings:     Leiden's cluster of each cell, and coordinates by the embedding's name.
    agreement:                of the clusters with each annotation of the input.
    """

    kind: ClassVar[str] = "cells"
    row_noun: ClassVar[str] = "cell"
    column_noun: ClassVar[str] = "gene"
    report_title: ClassVar[str] = "Single-cell components"

    reference: Reference
    selection: Selection
    library_size_correlation: Array
    noise: Verdict | None = None
    agreement: dict[str, dict[str, float]] = field(default_factory=dict)
    total_counts: Array | None = field(default=None, metadata=BY_ROW)
    detected_genes: Array | None = field(default=None, metadata=BY_ROW)
    cell_mask: Array | None = field(default=None, metadata=BY_ROW)
    clusters: Array | None = field(default=None, metadata=BY_ROW)
    embeddings: dict[str, Array] = field(default_factory=dict, metadata=BY_ROW)
    graph: Any = field(default=None, metadata=UNSAVED)
    dataset: Dataset | None = field(default=None, metadata=UNSAVED)
    with_h5ad: bool = field(default=False, metadata=UNSAVED)

    @property
    def noise_method(self) -> str | None:  # type: ignore[override]
        """The test reads the data again, so summaries show it only where it chose the components."""
        return None if self.noise is None else METHOD

    @property
    def genes(self) -> Array:
        """The analysed genes, in the input's order: one for each row of `loadings`."""
        return self.column_labels

    @property
    def barcodes(self) -> Array:
        """The analysed cells: one for each row of `scores`."""
        return self.row_labels

    def significance(self, method: str | None = None, alpha: float = ALPHA) -> Significance:
        """How many components stand above the noise, by default by the sign-flip test, which suits counts."""
        if method not in (None, METHOD):
            return super().significance(method, alpha)
        check_alpha(alpha)
        matrix, verdict = self.matrix, self.noise if alpha == ALPHA else None
        evidence = Evidence.of_model(self.model, None if matrix is None else lambda: (matrix, self.model.affine))
        if verdict is None:
            verdict = SignFlipTest(Resources(), alpha, self.settings["seed"])(evidence)
            if verdict.settled and self.total_counts is not None:
                # The count is of leading components, so only the last ones can go for being depth.
                depth = depth_components(self.model, self.score_array, self.total_counts, verdict)
                verdict = replace(verdict, count=int(np.delete(np.arange(verdict.count), depth).max(initial=-1)) + 1)
        return assess(evidence, self.total_variance, METHOD, alpha, verdict)

    def top_genes(self, component: int, count: int = 10) -> tuple[list[str], list[str]]:
        """The genes with the most positive and the most negative loadings on a component, numbered from 1."""
        check_component(self, component)
        axis, symbols = self.model.loadings[:, component - 1], self.reference.genes.symbols[self.reference.chosen]
        high, low = (np.argsort(-side, kind="stable")[: min(count, (side > 0).sum())] for side in (axis, -axis))
        return symbols[high].tolist(), symbols[low].tolist()

    def plane(self, embedding: str) -> Array:
        """Two coordinates a cell. A diffusion map's first is its steady state, and is passed over."""
        first = int(embedding == "diffmap")
        return self.embeddings[embedding][:, first : first + 2]

    def annotations(self) -> dict[str, Array]:
        """The input's annotations of the analysed cells."""
        return {name: read()[self.cell_mask] for name, read in self.dataset.obs.items()} if self.dataset else {}

    def project(
        self,
        *inputs: Any,
        layer: str | None = None,
        use_raw: bool = False,
        genome: str | None = None,
        values: str = "auto",
        min_overlap: float = MIN_OVERLAP,
        memory: Size = None,
        device: str | None = None,
        scheduler: Any = None,
    ) -> CellsProjection:
        """Score new cells with this fit's genes, means and scales. No cell is filtered out.

        Genes are matched by ID, else by name. Input with under `min_overlap` of the fitted genes is refused.
        """
        check_number("min_overlap", min_overlap, 0, 1)
        resources = Resources(parse_size(memory), scheduler, device)
        request = Request(chosen_layer(layer, use_raw), genome, values, resources, self.settings["layer"])
        return project(self, open_inputs(inputs, request), min_overlap or 0, resources)

    def matrix_of(self, data: Any) -> Matrix:
        """New cells as they are analysed. Their distances from the components need every fitted gene."""
        dataset = combine(open_inputs([data], Request(usual_layer=self.settings["layer"])))
        return self.reference.prepare(dataset, 1, Resources()).matrix

    def transform(self, Y: Any, whiten: bool = False, *, memory: Size = None, **options: Any) -> Array:
        """The scores of `project(Y)`. With `whiten`, each component is divided by its fitted standard deviation."""
        if isinstance(Y, Matrix):  # From `matrix_of`, and so prepared already.
            return super().transform(Y, whiten, memory=memory)
        scores = self.project(Y, memory=memory, **options).scores
        return whitened(scores, self.model.deviations) if whiten else scores

    def write_to(self, adata: Any) -> None:
        """Fill scanpy's slots for PCA and gene selection, and for any clusters and embeddings. X stays as it is.

        Cells are matched by name and genes by ID or name, so `adata` may be a subset or in another order.
        Cells that the filters dropped stay in `adata`: they are projected, and are False in obs["passed_filters"].
        """
        scores, kept = self.scores, self.cell_mask
        dropped = self.dataset.cells[~kept] if self.dataset and kept is not None else ()
        rows = slots.rows_for(adata, self.row_labels, kept, dropped)
        scores, failed = scores[rows], rows < 0
        if failed.any():
            scores[failed] = self._scores_of_dropped(adata[failed])
        slots.fill_components(adata, self, scores)
        slots.fill_downstream(adata, self, rows)
        if failed.any() or slots.PASSED_COLUMN in adata.obs:
            adata.obs[slots.PASSED_COLUMN] = ~failed

    def _scores_of_dropped(self, adata: Any) -> Array:
        # These cells are too few and too odd to show what kind of values they hold.
        fractional = self.settings["values"] == str(Stage(whole=False))
        try:
            return self.transform(adata, values="counts" if fractional else "auto")
        except InputError as error:
            raise InputError(
                f"The {adata.n_obs:,} cells that the filters dropped cannot be projected. {error} "
                "Or write to adata[fit.cell_mask].copy()."
            ) from error

    def write_h5ad(self, path: PathLike) -> None:
        """Write a new h5ad file with all that the input holds of the kept cells, and all that `write_to` fills."""
        from eigenaxis.cells.h5ad import write_h5ad

        if self.dataset is None or self.cell_mask is None:
            raise InputError("A loaded fit holds no counts. Read them with anndata, and use write_to.")
        self._spare_inputs(Path(path))
        with atomic(path) as scratch:
            write_h5ad(scratch, self.dataset, self.cell_mask, self.write_to)

    def _spare_inputs(self, path: Path) -> None:
        if self.dataset and path.exists() and any(map(path.samefile, filter(Path.exists, self.dataset.paths))):
            raise InputError(f"{path} is an input, and is never written to. Choose another place for the results.")

    def write(self, folder: PathLike, *, report: bool = True, parquet: bool = False) -> list[Path]:
        self._spare_inputs(Path(folder) / H5AD_NAME)
        return super().write(folder, report=report, parquet=parquet)

    def write_formats(self, folder: Path) -> None:
        from eigenaxis.cells.writers import write_cells, write_genes

        write_genes(self, folder / "genes.csv")
        if self.total_counts is not None:
            write_cells(self, folder / "cells.csv")
        if self.with_h5ad:
            self.write_h5ad(folder / H5AD_NAME)

    def summary(self) -> dict[str, Any]:
        own: dict[str, Any] = {"library_size_correlation": self.library_size_correlation}
        if self.clusters is not None:
            own |= {"n_clusters": self.clusters.max() + 1, "cluster_agreement": self.agreement}
        return super().summary() | own

    @property
    def report_subject(self) -> str:
        return self.dataset.paths[0].name if self.dataset and len(self.dataset.paths) == 1 else ""

    def color_variables(self) -> dict[str, Array]:
        from eigenaxis.cells.sections import color_variables

        return color_variables(self)

    def report_findings(self) -> list[str]:
        from eigenaxis.cells.sections import findings

        return findings(self)

    def report_methods(self) -> list[str]:
        from eigenaxis.cells.sections import methods

        return methods(self)

    def report_sections(self) -> list["Section"]:
        from eigenaxis.cells.sections import fit_sections

        return fit_sections(self)

    def __repr__(self) -> str:
        lines = [super().__repr__()]
        if self.clusters is not None:
            lines.append(f"Leiden: {self.clusters.max() + 1} clusters")
            lines += [
                f"Agreement with {name}: adjusted Rand index {scores['adjusted_rand_index']:.2f}"
                for name, scores in list(self.agreement.items())[:5]
            ]
        return "\n".join(lines)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"dataset": None, "with_h5ad": False}
