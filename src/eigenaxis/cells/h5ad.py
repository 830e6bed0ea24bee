"""A new h5ad file with all that the input holds of the kept cells. Its matrices are copied a piece at a time."""

import copy
import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from eigenaxis.cells.dataset import NO_TEXT, Dataset
from eigenaxis.cells.formats.annotations import holds
from eigenaxis.cells.formats.inputs import reporting_damage, stored_root
from eigenaxis.cells.genes import texts
from eigenaxis.runtime.arrays import Array, even_spans
from eigenaxis.runtime.extras import require
from eigenaxis.runtime.progress import track
from eigenaxis.runtime.threads import tracked_map

_PIECE, _CHUNK = 2**22, 2**16
_ANNOTATIONS = ("obs", "var", "obsm", "varm", "obsp", "varp", "uns")


def write_h5ad(path: Path, dataset: Dataset, kept: Array, fill: Callable[[Any], None]) -> None:
    """`fill` adds the results to an AnnData of the kept cells."""
    anndata, h5py = require("anndata", "cells"), require("h5py", "cells")
    sources = dataset.sources
    # Columns of nullable strings are written as the input has them.
    nullable = anndata.settings.override(allow_write_nullable_strings=True)
    with nullable, _opened(sources[0] if len(sources) == 1 else None) as (adata, large):
        if adata is None:
            adata = _labelled(dataset)
        adata = adata if kept.all() else adata[kept].copy()
        fill(adata)
        adata.write_h5ad(path)
        with h5py.File(path, "r+") as file:
            file.pop("X", None)
            if not large:
                _write_counts(file, dataset, kept)
            elif "raw/X" in large:
                file.pop("raw", None)
                file.create_group("raw").attrs.update({"encoding-type": "raw", "encoding-version": "0.1.0"})
            for key, item in large.items():
                home, _, name = key.rpartition("/")
                if key in ("raw/var", "raw/varm"):
                    anndata.io.write_elem(file[home], name, item)
                else:
                    _copy(file[home or "/"], name, item, kept)


@contextmanager
def _opened(source: Any) -> Iterator[tuple[Any, dict[str, Any]]]:
    """A copy of an AnnData's annotations, and by their keys in the file its unread matrices and the parts of raw."""
    anndata = require("anndata", "cells")
    with warnings.catch_warnings():
        # Old formats and repeated names are the input's own, and were accepted when it was read.
        warnings.simplefilter("ignore")
        if not isinstance(source, Path):
            yield (None, {}) if source is None else _parts_of(source)
            return
        with stored_root(source) as root:
            with reporting_damage(source):
                if root.attrs.get("encoding-type") == "anndata":
                    parts = _stored_parts(root)
                else:  # Before anndata 0.8 the parts did not name their encodings, so only the whole can be read.
                    parts = _parts_of((anndata.read_zarr if source.is_dir() else anndata.read_h5ad)(source))
            yield parts


def _parts_of(adata: Any) -> tuple[Any, dict[str, Any]]:
    small = {name: dict(getattr(adata, name)) for name in ("obsm", "varm", "obsp", "varp")}
    small |= {"obs": adata.obs.copy(), "var": adata.var.copy(), "uns": copy.deepcopy(dict(adata.uns))}
    large = {f"layers/{name}": layer for name, layer in adata.layers.items() if name is not None}
    if "X" in adata.file if adata.isbacked else adata.X is not None:
        large["X"] = adata.X
    if (raw := adata.raw) is not None:
        large |= {"raw/X": raw.X, "raw/var": raw.var, "raw/varm": dict(raw.varm)}
    return require("anndata", "cells").AnnData(**small), large


def _stored_parts(root: Any) -> tuple[Any, dict[str, Any]]:
    anndata = require("anndata", "cells")
    small = {key: anndata.io.read_elem(root[key]) for key in _ANNOTATIONS if holds(root, key)}
    keys = ["X", *(f"layers/{name}" for name in root.get("layers", ())), "raw/X"]
    nodes = {key: root[key] for key in keys if holds(root, key)}
    large = {key: node if hasattr(node, "shape") else anndata.io.sparse_dataset(node) for key, node in nodes.items()}
    large |= {key: anndata.io.read_elem(root[key]) for key in ("raw/var", "raw/varm") if holds(root, key)}
    return anndata.AnnData(**small), large


def _labelled(dataset: Dataset) -> Any:
    """An AnnData without a matrix, for 10x input or several inputs. It has the coordinates that all inputs share."""
    pandas = require("pandas", "cells")

    def typed(column: Array) -> Any:
        is_text = column.dtype == object
        return pandas.Categorical(np.where(pandas.isna(column), NO_TEXT, texts(column))) if is_text else column

    obs, var = (
        pandas.DataFrame({name: typed(read()) for name, read in columns.items()}, pandas.Index(index, dtype=object))
        for index, columns in ((dataset.cells, dataset.obs), (dataset.genes.labels, dataset.var))
    )
    base = dataset.stage.log_base
    uns = {"log1p": {"base": None if base == math.e else base}} if base else {}
    first, *others = found = [_coordinates(source) for source in dataset.sources]
    shared = (
        name for name in first if all(name in own and own[name].shape[1:] == first[name].shape[1:] for own in others)
    )
    obsm = {name: np.concatenate([own[name] for own in found]) for name in shared}
    return require("anndata", "cells").AnnData(obs=obs, var=var, uns=uns, obsm=obsm)


def _coordinates(source: Any) -> dict[str, Array]:
    with _opened(source) as (adata, _):
        return {} if adata is None else {name: own for name, own in adata.obsm.items() if isinstance(own, np.ndarray)}


def _write_counts(file: Any, dataset: Dataset, kept: Array) -> None:
    counts = dataset.counts

    def read(span: slice) -> Any:
        return counts.read(span).to_scipy(counts.shape[1])[kept[span]]

    _write_sparse(file, "X", tracked_map(read, counts.spans(), "Writing h5ad"), counts.ends[-1])


def _copy(group: Any, name: str, matrix: Any, kept: Array) -> None:
    """The kept cells of a matrix, in its own layout and dtype."""
    cells, genes = matrix.shape
    by_gene = getattr(matrix, "format", None) == "csc"
    size = matrix.group["data"].shape[0] if hasattr(matrix, "group") else getattr(matrix, "nnz", cells * genes)
    spans = even_spans(genes if by_gene else cells, size // _PIECE + 1)

    def read(span: slice) -> Any:
        with reporting_damage(f"The input's {name}"):
            part = matrix[:, span] if by_gene else matrix[span]
        part = part.compute() if hasattr(part, "compute") else part
        own = kept if by_gene else kept[span]
        return part if own.all() else part[own]

    parts = track(map(read, spans), "Writing h5ad", len(spans))
    if hasattr(read(slice(0, 1)), "indptr"):
        _write_sparse(group, name, parts, size)
        return
    stored, done = group.create_dataset(name, (int(kept.sum()), genes), matrix.dtype), 0
    stored.attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})
    for part in parts:
        stored[done : (done := done + len(part))] = part


def _write_sparse(group: Any, name: str, parts: Iterator[Any], most: int) -> None:
    """Stack CSR parts, or put CSC parts side by side. `most` bounds their entries."""
    io = require("anndata", "cells").io
    layout = {"chunks": (_CHUNK,), "indptr_dtype": np.int32 if most < 2**31 else np.int64}
    io.write_elem(group, name, next(parts), dataset_kwargs=layout)
    for part in parts:
        io.sparse_dataset(group[name]).append(part)
