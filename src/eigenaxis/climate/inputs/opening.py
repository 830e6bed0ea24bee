"""Paths and xarray objects as lazily read datasets."""

import glob
import math
import os
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.disk.deflated import DeflatedArray, deflated
from eigenaxis.runtime.extras import require
from eigenaxis.runtime.files import is_path, is_zarr
from eigenaxis.runtime.memory import format_size


class _ProcessLock:
    """A reentrant lock that is pickled by name, so that a dataset which holds it can be sent to another process."""

    _lock = threading.RLock()
    __enter__, __exit__, acquire, release = _lock.__enter__, _lock.__exit__, _lock.acquire, _lock.release

    def __reduce__(self) -> str:
        return "NETCDF_LOCK"


NETCDF_LOCK = _ProcessLock()
"""The NetCDF library is not thread-safe, and xarray guards only some of its calls. It takes this lock for those."""

# Values stay as stored, so that packed ones are unpacked in float64, and none is kept after it is read.
_AS_STORED = {"mask_and_scale": False, "decode_times": False, "decode_timedelta": False, "cache": False}
# Deflate shrinks data 1,032 times at most.
MOST_COMPRESSION = 2000
# Fewer bytes are inflated before their chunks could be listed.
LEAST_DEFLATED = 2**21


@dataclass(frozen=True)
class Opened:
    """`label` names the input in messages. `chosen` is the variable, where the user gave an array."""

    label: str
    dataset: Any
    from_file: bool = False
    chosen: str | None = None

    def deflated(self, name: str) -> DeflatedArray | None:
        """A file's compressed variable, if it is large and can be inflated outside the library's lock."""
        variable = self.dataset.variables[name]
        if not (self.from_file and variable.encoding.get("zlib") and variable.nbytes >= LEAST_DEFLATED):
            return None
        with suppress(OSError, KeyError, RuntimeError), require("h5py", "climate").File(self.label, "r") as file:
            # A variable that is shorter than its unlimited dimension is padded by the NetCDF library.
            return deflated(file[name], "climate") if file[name].shape == variable.shape else None
        return None


@contextmanager
def opened(source: Any) -> Iterator[list[Opened]]:
    """Open paths, patterns, datasets and arrays. A file that is read after the block ends opens again by itself."""
    xarray = require("xarray", "climate")
    if isinstance(source, Mapping) and not isinstance(source, xarray.Dataset):
        source = [item.rename(name) if isinstance(item, xarray.DataArray) else item for name, item in source.items()]
    items = list(source) if isinstance(source, list | tuple | Iterator) else [source]
    if not items:
        raise InputError("No input was given. Give NetCDF files, a Zarr store or xarray objects.")
    inputs = []
    with ExitStack() as files:
        for number, item in enumerate(items, 1):
            suffix = str(number) if len(items) > 1 else ""
            if isinstance(item, xarray.DataArray):
                name = f"field{suffix}" if item.name is None or item.name in item.coords else str(item.name)
                inputs.append(Opened(f"DataArray {suffix}".strip(), item.to_dataset(name=name), chosen=name))
            elif isinstance(item, xarray.Dataset):
                inputs.append(Opened(f"Dataset {suffix}".strip(), item))
            elif is_path(item):
                for path in _paths(Path(item).expanduser()):
                    inputs.append(Opened(str(path), dataset := _open(path), from_file=True))
                    files.callback(_close, dataset)
            else:
                raise InputError(
                    f"The input is a {type(item).__name__}, which has no time axis or grid. Give NetCDF files, "
                    "a Zarr store or xarray objects, or use eigenaxis.pca for a plain matrix."
                )
        yield inputs


def _paths(path: Path) -> list[Path]:
    if path.is_file() or is_zarr(path):
        return [path]
    found = path.glob("*.nc") if path.is_dir() else map(Path, glob.glob(str(path)))
    if paths := sorted(found):
        return paths
    problem = "is neither a Zarr store nor a folder of .nc files" if path.is_dir() else "does not exist"
    raise InputError(f"{path} {problem}. Check the path.")


def _open(path: Path) -> Any:
    xarray, zarr = require("xarray", "climate"), is_zarr(path)
    require("zarr" if zarr else "netCDF4", "climate")
    try:
        with NETCDF_LOCK, warnings.catch_warnings(action="ignore"):
            engine = {"engine": "zarr"} if zarr else {"engine": "netcdf4", "lock": NETCDF_LOCK}
            dataset = xarray.open_dataset(path.absolute(), create_default_indexes=False, **engine, **_AS_STORED)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
        raise InputError(
            f"{path} cannot be read as {'Zarr' if zarr else 'NetCDF'} ({getattr(error, 'strerror', None) or error}). "
            "Copy it again if it is damaged. Unpack an archive, and convert GRIB with `cdo -f nc copy`."
        ) from error
    _check_size(path, dataset)
    return dataset


def _close(dataset: Any) -> None:
    with NETCDF_LOCK:
        dataset.close()


def _check_size(path: Path, dataset: Any) -> None:
    """Libraries read zeros past the end of a classic file, and fill values where nothing was written."""
    declared = sum(math.prod(item.shape) * item.dtype.itemsize for item in dataset.variables.values())
    least, size = (declared - 10**9) / MOST_COMPRESSION, 0
    if path.is_file():
        with path.open("rb") as file:
            least = declared + _least_header(dataset) if file.read(3) == b"CDF" else least
    for part in [path] if path.is_file() else _files_in(path):
        if (size := size + os.path.getsize(part)) >= least:
            return
    _close(dataset)
    raise InputError(
        f"{path} is truncated or was never filled: it has {size:,} bytes, too few for its header and "
        f"{format_size(declared)} of values. Copy or write it again."
    )


def _files_in(store: Path) -> Iterator[Path]:
    return (Path(folder, name) for folder, _, names in os.walk(store, followlinks=True) for name in names)


def _least_header(dataset: Any) -> int:
    """Bytes of a classic header: names and attribute values, each padded to four bytes, and 4-byte counts."""

    def padded(item: Any) -> int:
        return 4 + -(-(len(item) if isinstance(item, str) else np.asarray(item).nbytes) // 4) * 4

    def attributes(owner: Any) -> int:
        return 8 + sum(padded(name) + 4 + padded(value) for name, value in owner.attrs.items())

    variables = sum(padded(name) + 16 + 4 * item.ndim + attributes(item) for name, item in dataset.variables.items())
    return 24 + sum(padded(name) + 4 for name in dataset.sizes) + attributes(dataset) + variables
