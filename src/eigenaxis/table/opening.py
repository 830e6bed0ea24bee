"""From what the user gives to the reader that suits it. A file's first bytes decide, whatever it is called."""

import re
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.runtime.files import is_path
from eigenaxis.runtime.streams import open_bytes
from eigenaxis.table.arrays import Numbers, numbers_from, read_chunked, read_npy
from eigenaxis.table.delimited import delimited_source
from eigenaxis.table.frames import arrow_source, frame_source, parquet_source
from eigenaxis.table.grids import transposed
from eigenaxis.table.source import Reading, Source


@contextmanager
def opened(given: Any, reading: Reading, memory: int | None) -> Iterator[Source | Numbers]:
    """A table with named columns, or bare numbers. Streams are kept in a scratch file while it is open."""
    with ExitStack() as stack:
        found: Any = given
        name = "The data"
        if is_path(given) and _is_chunked(path := Path(given).expanduser()):
            found, name = read_chunked(path, memory), str(given)
        elif is_path(given) or hasattr(given, "read"):
            path, name = _as_file(given, stack)
            found = _read_file(path, name, reading, memory)
        if isinstance(found, np.ndarray) and found.dtype.names:
            found = {column: found[column] for column in found.dtype.names}
        if isinstance(found, dict) or hasattr(type(found), "columns"):
            found = frame_source(found, reading)
        if isinstance(found, Source):
            yield transposed(found, reading) if reading.transpose else found
        else:
            yield numbers_from(found, name, reading)


def _is_chunked(path: Path) -> bool:
    """By name, since AnnData and NetCDF files are HDF5 too, and their matrices are no tables."""
    return path.suffix.lower() in (".h5", ".hdf5", ".zarr")


def _as_file(given: Any, stack: ExitStack) -> tuple[Path, str]:
    if hasattr(given, "read"):
        return _copied(given, stack), str(getattr(given, "name", "The stream"))
    path = Path(given).expanduser()
    if str(given) == "-":
        return _copied(sys.stdin.buffer, stack), "Standard input (-)"
    if path.is_dir() or not path.exists():
        raise InputError(f"{given} {'is a folder' if path.is_dir() else 'does not exist'}. Give the table's file.")
    try:
        file = stack.enter_context(path.open("rb"))
    except OSError as error:
        raise InputError(f"{given}: {error.strerror}. Check its permissions.") from error
    if path.is_char_device() and not file.isatty() and path.name != "stdin":
        raise InputError(f"{given} is a device. Give the table's file.")
    return path if path.is_file() else _copied(file, stack), str(given)


def _copied(stream: Any, stack: ExitStack) -> Path:
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="eigenaxis-", ignore_cleanup_errors=True))
    path = Path(folder) / "table"
    with path.open("w", encoding="utf-8", newline="") if isinstance(stream.read(0), str) else path.open("wb") as file:
        shutil.copyfileobj(stream, file)
    return path


def _read_file(path: Path, name: str, reading: Reading, memory: int | None) -> Any:
    with path.open("rb") as file:
        start = file.read(8)
    if start.startswith(b"\xd0\xcf\x11\xe0") or (start.startswith(b"PK") and _is_workbook(path)):
        from eigenaxis.table.workbook import workbook_source

        return workbook_source(path, name, reading)
    if reading.sheet is not None:
        raise InputError(f"{name} is not a workbook, so it has no sheets. Leave out --sheet.")
    if re.match(rb"PAR1[^ -~\t\r\n]", start):  # A gene called PAR1 may head a text table.
        return parquet_source(path, name, reading, memory)
    if start.startswith(b"\x89HDF"):
        raise InputError(
            f"{name} is an HDF5 file. Name it .h5 if it holds one matrix, or use the cells or climate command."
        )
    if start.startswith(b"ARROW1\0"):
        return arrow_source(path, name, reading)
    if start.startswith(b"\x93NUMPY"):
        return read_npy(path, name)
    with open_bytes(path, name) as stream:
        start = stream.read(14)
    if start.lower() == b"%%matrixmarket":
        from eigenaxis.matrices.disk.market import read_market

        return read_market(path)
    return delimited_source(path, name, reading, memory)


def _is_workbook(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return any(member.startswith("xl/") or member == "content.xml" for member in archive.namelist())
    except (zipfile.BadZipFile, NotImplementedError, UnicodeError):
        return False  # Opening it as an archive gives the message.
