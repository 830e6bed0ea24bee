"""AnnData: in memory or backed, and as h5ad of any generation or Zarr."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from eigenaxis.cells.counts.regrouped import transposed
from eigenaxis.cells.counts.stores import Compressed, Counts, Dense, damaged
from eigenaxis.cells.dataset import Dataset
from eigenaxis.cells.formats.annotations import Opener, frame_table, genes_of, holds, stored_table
from eigenaxis.cells.formats.hdf5 import detached
from eigenaxis.cells.formats.request import RAW, Request, checked_shape, noted
from eigenaxis.cells.genes import Genes, texts
from eigenaxis.cells.stage import Stage, judge
from eigenaxis.errors import InputError

Matrices = dict[str, Callable[[], Any]]

COUNT_LAYERS = ("counts", "count", "raw_counts", "counts_raw", "umi", "umis", "raw")


def read_stored(path: Path, opened: Opener, request: Request) -> Dataset:
    """An h5ad file or a Zarr store, whose root group `opened` gives."""
    with opened() as root:
        names = {name: f"layers/{name}" for name in root.get("layers", ())}
        names |= {"X": "X", RAW: RAW if RAW in root else "raw/X"}
        matrices: Matrices = {name: partial(root.__getitem__, key) for name, key in names.items() if holds(root, key)}
        base = float(root["uns/log1p/base"][()]) if holds(root, "uns/log1p/base") else None
        name, counts, stage = _choose(str(path), matrices, base, request)
        cells, obs = stored_table(root, "obs", counts.shape[0], opened)
        var = stored_table(root, names[RAW].replace("X", "var") if name == RAW else "var", counts.shape[1], opened)
        paths = (path.absolute(),)
        return noted(Dataset(str(path), counts, cells, genes_of(var), stage, obs, var[1], paths, paths), var[0], name)


def read_object(adata: Any, request: Request) -> Dataset:
    matrices: Matrices = {name: partial(adata.layers.__getitem__, name) for name in adata.layers if name is not None}
    if "X" in adata.file if adata.isbacked else adata.X is not None:
        matrices["X"] = lambda: adata.X
    if adata.raw is not None:
        matrices[RAW] = lambda: adata.raw.X
    name, counts, stage = _choose("AnnData", matrices, adata.uns.get("log1p", {}).get("base"), request)
    (cells, obs), var = frame_table(adata.obs), frame_table((adata.raw if name == RAW else adata).var)
    paths = (Path(adata.filename).absolute(),) if adata.isbacked else ()
    return noted(Dataset("AnnData", counts, cells, genes_of(var), stage, obs, var[1], paths, (adata,)), var[0], name)


def read_matrix(matrix: Any, request: Request) -> Dataset:
    """A pandas frame, or a bare matrix, whose cells and genes are numbered from 0 as anndata numbers them."""
    labels = (matrix.index, matrix.columns) if hasattr(matrix, "iloc") else map(range, matrix.shape)
    values = matrix.to_numpy() if hasattr(matrix, "iloc") else matrix
    _, counts, stage = _choose("The matrix", {"X": lambda: values}, None, request)
    cells, genes = map(texts, labels)
    return noted(Dataset("The matrix", counts, cells, Genes.of(genes), stage), genes)


def _choose(place: str, matrices: Matrices, base: float | None, request: Request) -> tuple[str, Counts, Stage]:
    """The matrix asked for. Otherwise the first that holds counts, and failing that the first that is not centred."""
    if request.layer is None and request.usual_layer in matrices:
        request = replace(request, layer=request.usual_layer)
    if request.layer is None:
        names = ["X", *(name for name in matrices if name.lower() in COUNT_LAYERS), RAW]
    else:
        names = [RAW if request.layer == "raw" and "raw" not in matrices else request.layer]
    names = [name for name in names if name in matrices]
    if not names:
        remedy = f"Set layer to one of: {', '.join(map(repr, matrices))}." if matrices else "Give one with counts."
        raise InputError(
            f"{place} has no {'matrix X' if request.layer is None else f'layer {request.layer!r}'}. {remedy}"
        )
    usable = []
    for name in names:
        counts = _counts(place if name == "X" else f"{place} ({name})", matrices[name](), request)
        if stage := judge(counts, request.values, base):
            if stage.whole or not stage.guessed:
                return name, counts, stage
            usable.append((name, counts, stage))
    if not usable:
        others = "".join(f", or try layer={name!r}" for name in matrices if name not in names)
        raise InputError(
            f"{place} has negative values in {' and '.join(names)}, so it has been scaled or corrected already. "
            f"Give the counts{others}. eigenaxis.pca(adata.X) takes such values as they are."
        )
    return min(usable, key=lambda found: found[0].lower() not in COUNT_LAYERS or found[2].log_base is not None)


def _counts(place: str, matrix: Any, request: Request) -> Counts:
    if hasattr(matrix, "tocsr"):
        matrix = matrix if matrix.format in ("csr", "csc") else matrix.astype(np.float32).tocsr()
        layout, shape, arrays = matrix.format, matrix.shape, (matrix.indptr, matrix.indices, matrix.data)
    elif not hasattr(group := getattr(matrix, "group", matrix), "shape"):
        attributes = dict(group.attrs)
        layout = texts([attributes.get("encoding-type") or attributes["h5sparse_format"]])[0][:3]
        shape = checked_shape(place, *attributes["shape" if "shape" in attributes else "h5sparse_shape"])
        arrays = (group["indptr"][: max(shape) + 2], detached(group["indices"]), detached(group["data"]))
        # Zarr reads a chunk whose file is gone as zeros.
        if any(array.nchunks_initialized < array.nchunks for array in arrays[1:] if getattr(array, "nchunks", 0) > 1):
            raise damaged(place, "some chunks of its matrix are missing")
    elif len(matrix.shape) != 2:
        raise InputError(f"{place} has shape {matrix.shape}. Give a matrix of cells by genes.")
    else:
        checked_shape(place, *matrix.shape)
        return Dense(place, detached(matrix))
    if layout == "csr":
        return Compressed(place, shape, *arrays)
    by_gene = Compressed(place, (shape[1], shape[0]), *arrays)
    return transposed(by_gene, request.room)
