"""Whatever users give, as data sets."""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from eigenaxis.cells.counts.stores import damaged
from eigenaxis.cells.dataset import Dataset
from eigenaxis.cells.formats import annotated, market, tenx
from eigenaxis.cells.formats.request import Request
from eigenaxis.errors import EigenaxisError, InputError
from eigenaxis.runtime.extras import require
from eigenaxis.runtime.files import is_path, is_zarr
from eigenaxis.runtime.streams import open_bytes

FORMATS = "Give an h5ad file, an AnnData Zarr store, a 10x .h5 file, or a 10x folder with matrix.mtx."


def open_inputs(inputs: Iterable[Any], request: Request) -> list[Dataset]:
    """One data set for each input. Lists and tuples of inputs are opened up."""
    flat = [item for given in inputs for item in (given if isinstance(given, list | tuple) else [given])]
    if not flat:
        raise InputError(f"There is no input. {FORMATS}")
    datasets = [_open(item, replace(request, inputs=len(flat))) for item in flat]
    seen = set()
    for dataset, item in zip(datasets, flat, strict=True):
        if is_path(item):
            if (path := dataset.paths[0].resolve()) in seen:
                raise InputError(f"{item} is given twice, so its cells would count twice. Give each input once.")
            seen.add(path)
    return datasets


def _open(item: Any, request: Request) -> Dataset:
    if is_path(item):
        path = Path(item).expanduser()
        with reporting_damage(path):
            return _open_path(path, request)
    if hasattr(item, "obs_names") and hasattr(item, "layers"):
        return annotated.read_object(item, request)
    if len(getattr(item, "shape", ())) == 2 and (hasattr(item, "dtype") or hasattr(item, "iloc")):
        return annotated.read_matrix(item, request)
    raise InputError(f"A {type(item).__name__} cannot be read as counts. Give a path, an AnnData or a 2-D matrix.")


def _open_path(path: Path, request: Request) -> Dataset:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if is_zarr(path):
        return annotated.read_stored(path, partial(_checked_root, path.absolute()), request)
    if path.is_dir():
        return market.read_market(market.matrix_in(path, request.genome), request)
    if not path.is_file() or not path.stat().st_size:
        raise InputError(f"{path} is empty, or is not a regular file. {FORMATS}")
    with open_bytes(path) as file:
        head = file.read(32)
    if b"%%matrixmarket" in head.lower():
        return market.read_market(path, request)
    if not require("h5py", "cells").is_hdf5(path):
        remedy = "Unpack it with gunzip first." if head.startswith(b"\x89HDF") else FORMATS
        raise InputError(f"{path} is neither HDF5 nor Matrix Market. {remedy}")
    with _checked_root(path) as root:
        if "obs" in root and "var" in root:
            return annotated.read_stored(path, partial(_checked_root, path.absolute()), request)
        if tenx.matrix_groups(root):
            return tenx.read_hdf5(path, root, request)
    raise InputError(f"{path} is HDF5, but holds neither an AnnData nor a 10x matrix. {FORMATS}")


@contextmanager
def stored_root(path: Path) -> Iterator[Any]:
    """The root group of an HDF5 file or a Zarr store."""
    if path.is_dir():
        yield require("zarr", "cells").open_group(path, mode="r", use_consolidated=False)
    else:
        with require("h5py", "cells").File(path, "r") as root:
            yield root


@contextmanager
def _checked_root(path: Path) -> Iterator[Any]:
    with reporting_damage(path), stored_root(path) as root:
        yield root


@contextmanager
def reporting_damage(path: Path | str) -> Iterator[None]:
    try:
        yield
    except EigenaxisError:
        raise
    except (PermissionError, BlockingIOError) as error:
        raise InputError(
            f"{path} cannot be opened: {error}. Check its permissions, and close any program that writes it."
        ) from error
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError, EOFError, zlib.error) as error:
        raise damaged(str(path), f"{type(error).__name__}: {error}") from error
