"""What a reader is asked for, and the limits that every reader keeps."""

from dataclasses import dataclass
from typing import Any

from eigenaxis.cells.counts.sweep import Resources
from eigenaxis.cells.dataset import Dataset
from eigenaxis.errors import InputError
from eigenaxis.model.changes import Change
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.memory import available_memory, format_size

RAW = "raw.X"
MOST_GENES = 5_000_000
# A label, the totals and the bookkeeping of one cell.
CELL_BYTES = 200


@dataclass(frozen=True)
class Request:
    """`usual_layer` is the one that a reference was fitted on. It is read if there is one, and no `layer` is named."""

    layer: str | None = None
    genome: str | None = None
    values: str = "auto"
    resources: Resources = Resources()  # noqa: RUF009
    usual_layer: str | None = None
    inputs: int = 1

    @property
    def room(self) -> int:
        """Bytes of regrouped counts that one input may keep in memory."""
        return self.resources.room() // (8 * self.inputs)


def checked_shape(place: str, cells: Any, genes: Any) -> tuple[int, int]:
    """Refuse a stated shape before anything of that size is read."""
    cells, genes = int(cells), int(genes)
    if not 0 <= genes <= MOST_GENES or cells < 0:
        raise InputError(
            f"{place} has {cells:,} cells and {genes:,} genes, but at most {MOST_GENES:,} genes can be read. "
            "Check that it is not transposed or damaged."
        )
    if cells > 10**6 and cells * CELL_BYTES > (free := available_memory()):
        raise InputError(
            f"{place} has {cells:,} cells, whose labels and totals alone need more than the {format_size(free)} "
            "available. Fit a sample of them, and project the rest in parts."
        )
    return cells, genes


def noted(dataset: Dataset, names: Array, matrix: str = "X") -> Dataset:
    """With what users should know of the reading: anything but counts in X, and genes that lost their `names`."""
    stage, repeats = dataset.stage, dataset.genes.labels[dataset.genes.labels != names]
    source = matrix if matrix in ("X", RAW) else f"layer {matrix!r}"
    reason = f"{source} holds {stage}" + (", which were not normalised again" if stage.log_base else "")
    return dataset.noting(
        Change.of("read", len(dataset.cells) * (matrix != "X" or not stage.whole), "cells", reason),
        Change.naming("renamed", repeats, "genes", "the name repeats"),
    )
