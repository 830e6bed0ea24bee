"""Counts with their labels, and several such sets as one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from eigenaxis.cells.counts.slab import slots_of
from eigenaxis.cells.counts.stores import Counts, Stacked
from eigenaxis.cells.genes import Genes, made_unique
from eigenaxis.cells.stage import Stage
from eigenaxis.errors import InputError
from eigenaxis.model.changes import Change, recorded
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.wording import elided

Columns = Mapping[str, Callable[[], Array]]
"""Annotations that are read when called. Text comes as objects, with None where it is missing."""

FILE_COLUMN = "file"
NO_TEXT = np.array(None)


def missing(column: Array) -> Array:
    return (column == NO_TEXT) if column.dtype == object else column != column


@dataclass(frozen=True)
class Dataset:
    """`place` names the input in messages. `left_out` holds the genes that were dropped before cells were totalled.

    `sources` has for each input the AnnData that it is, or the path of that, or None.
    """

    place: str
    counts: Counts
    cells: Array
    genes: Genes
    stage: Stage
    obs: Columns = field(default_factory=dict)
    var: Columns = field(default_factory=dict)
    paths: tuple[Path, ...] = ()
    sources: tuple[Any, ...] = (None,)
    changes: tuple[Change, ...] = ()
    left_out: tuple[Genes, ...] = ()

    def __post_init__(self) -> None:
        if self.counts.shape != (len(self.cells), len(self.genes)):
            raise InputError(
                f"{self.place} names {len(self.cells):,} cells and {len(self.genes):,} genes, but its matrix has "
                f"{self.counts.shape[0]:,} cells and {self.counts.shape[1]:,} genes. Give files that belong together."
            )
        if 0 in self.counts.shape:
            raise InputError(
                f"{self.place} has {len(self.cells):,} cells and {len(self.genes):,} genes. Check how it was made."
            )

    def noting(self, *changes: Change) -> "Dataset":
        return replace(self, changes=recorded(*self.changes, *changes))

    def keep_genes(self, kept: Array, reason: str) -> "Dataset":
        if kept.all():
            return self
        if not kept.any():
            raise InputError(f"Every gene of {self.place} would be dropped: {reason}. Check the input and the filters.")
        dropped = self.genes[~kept]
        return replace(
            self,
            counts=Stacked([self.counts], [slots_of(kept)]),
            genes=self.genes[kept],
            var={name: partial(_some, column, kept) for name, column in self.var.items()},
            left_out=(*self.left_out, dropped),
        ).noting(Change.naming("dropped", dropped.labels, "genes", reason))

    def column(self, name: str) -> Array:
        if name not in self.obs:
            known = ", ".join(map(repr, self.obs)) or "none"
            raise InputError(f"{self.place} has no cell annotation {name!r}. Its annotations are: {known}.")
        return self.obs[name]()


def _some(column: Callable[[], Array], kept: Array) -> Array:
    return column()[kept]


def combine(parts: Sequence[Dataset]) -> Dataset:
    """All the cells, with the genes that all parts share, in the first part's order."""
    first = parts[0]
    if len(parts) == 1:
        return first
    places = [first.genes.find(part.genes) for part in parts]
    shared = np.ones(len(first.genes), bool)
    for part, found in zip(parts, places, strict=True):
        if part.stage.log_base != first.stage.log_base:
            raise InputError(f"{first.place} holds {first.stage}, but {part.place} {part.stage}. Give counts for all.")
        shared &= np.isin(np.arange(len(shared)), found)
        if not shared.any():
            raise InputError(f"{part.place} shares no gene with the inputs before it. Check the species and gene IDs.")
    slots = [np.append(slots_of(shared), np.int32(-1))[found] for found in places]
    unshared = Genes.union(part.genes[own < 0] for part, own in zip(parts, slots, strict=True))
    names = dict.fromkeys(unshared.labels)
    cells, files = stack_cells(parts)
    return Dataset(
        elided([part.place for part in parts], 3),
        Stacked([part.counts for part in parts], slots),
        cells,
        first.genes[shared],
        replace(first.stage, whole=all(part.stage.whole for part in parts)),
        {FILE_COLUMN: files.copy} | {name: partial(_joined, parts, name) for part in parts for name in part.obs},
        {name: partial(_some, column, shared) for name, column in first.var.items()},
        tuple(path for part in parts for path in part.paths),
        tuple(source for part in parts for source in part.sources),
        tuple(dict.fromkeys(change for part in parts for change in part.changes)),
        (unshared,) if names else (),
    ).noting(Change.naming("dropped", names, "genes", "not in every input"))


def stack_cells(parts: Sequence[Dataset]) -> tuple[Array, Array]:
    """Each cell's label and its input's name. If barcodes repeat between inputs, all get that name after them."""
    files = np.repeat(_input_names(parts), [len(part.cells) for part in parts])
    cells = np.concatenate([part.cells for part in parts])
    repeated = len(parts) > 1 and len(set(cells.tolist())) < len(cells)
    return cells + "-" + files if repeated else cells, files


def _input_names(parts: Sequence[Dataset]) -> Array:
    """The last part of the paths that tells them apart, as Cell Ranger gives all its results the same names."""
    if all(part.paths for part in parts):
        for names in zip(*([p.paths[0].stem, *p.paths[0].parent.parts[::-1]] for p in parts), strict=False):
            if len(set(names)) == len(parts):
                return np.array(names, object)
    return made_unique(np.array([p.paths[0].stem if p.paths else str(i) for i, p in enumerate(parts)], object))


def _joined(parts: Sequence[Dataset], name: str) -> Array:
    columns = [part.obs[name]() if name in part.obs else None for part in parts]
    gap = np.nan if all(column.dtype.kind in "fiu" for column in columns if column is not None) else None
    return np.concatenate(
        [np.full(len(part.cells), gap) if own is None else own for part, own in zip(parts, columns, strict=True)]
    )
