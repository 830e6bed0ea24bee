"""Trajectory files and Universes as runs. A binary file is known by its first bytes, not by its name."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from eigenaxis.dynamics.periodic.boxes import from_dimensions
from eigenaxis.dynamics.readers.dcd import DcdRun
from eigenaxis.dynamics.readers.gromacs import TRR_MAGIC, XTC_MAGIC, TrrRun, XtcRun
from eigenaxis.dynamics.readers.pdb import PdbRun
from eigenaxis.dynamics.readers.run import ArrayRun, JoinedRun, Run, reading
from eigenaxis.dynamics.readers.screening import screen
from eigenaxis.dynamics.readers.universe import ReaderRun
from eigenaxis.errors import InputError
from eigenaxis.runtime.extras import require
from eigenaxis.runtime.files import PathLike

BINARY_SUFFIXES = {".xtc": "XTC", ".trr": "TRR", ".dcd": "DCD", ".nc": "NetCDF 3", ".ncdf": "NetCDF 3"}
FORMATS = "Give an XTC, TRR, DCD, Amber NetCDF or multi-model PDB file."


def binary_format(path: PathLike) -> str | None:
    """The name of the file's binary trajectory format, if it has one."""
    try:
        with open(path, "rb") as file:
            head = file.read(4096)
    except OSError as error:
        raise InputError(f"{os.fspath(path)}: {error.strerror}. Check the path and its permissions.") from error
    if not head:
        raise InputError(f"{os.fspath(path)} is empty. Check that the program which wrote it has finished.")
    if head[4:8] == b"CORD":
        return "DCD"
    if head[:4] in (b"CDF\x01", b"CDF\x02"):
        return "NetCDF 3"
    if found := {XTC_MAGIC: "XTC", TRR_MAGIC: "TRR"}.get(int.from_bytes(head[:4])):
        return found
    if claimed := BINARY_SUFFIXES.get(Path(path).suffix.lower()):
        remedy = "Convert it with nccopy -k 2." if head[1:4] == b"HDF" else FORMATS
        raise InputError(f"{os.fspath(path)} is named as {claimed}, but does not begin as such a file does. {remedy}")
    return None


def open_run(path: PathLike, n_atoms: int | None = None) -> Run:
    """`n_atoms` is for the formats that do not state it."""
    name, kind = os.fspath(path), binary_format(path)
    with reading(name, f"It may be cut off or damaged. {FORMATS}"):
        run = _open_binary(name, kind) if kind else _open_other(name, n_atoms)
    if not run.n_frames:
        raise InputError(f"{name} holds no whole frame. It may be cut off or damaged. {FORMATS}")
    return run


def _open_binary(path: str, kind: str) -> Run:
    if kind == "NetCDF 3":
        from eigenaxis.dynamics.readers.netcdf import NetcdfRun

        return NetcdfRun(path)
    if kind != "DCD":
        return XtcRun(path) if kind == "XTC" else TrrRun(path)
    plain = DcdRun(path)
    if not plain.has_fixed_atoms:
        return plain
    run = ReaderRun(require("MDAnalysis.coordinates.DCD", "dynamics").DCDReader(plain.path), path)
    run.times, run.cut_off = plain.times, plain.cut_off
    return run


def _open_other(path: str, n_atoms: int | None) -> Run:
    if path.lower().endswith(".npy"):
        return ArrayRun(np.load(path, mmap_mode="r", allow_pickle=False), name=path)
    if path.lower().endswith((".pdb", ".ent")):
        return PdbRun(path)
    screen(path)
    reader = require("MDAnalysis.coordinates.core", "dynamics").get_reader_for(path)
    run = ReaderRun(reader(os.path.abspath(path), **({"n_atoms": n_atoms} if n_atoms else {})), path)
    if path.lower().endswith(".gro"):
        with open(path, "rb") as file:
            # MDAnalysis would read the first frame and say nothing of the others.
            if sum(1 for line in file if line.strip()) > run.n_atoms + 3:
                raise InputError(f"{path} is a GRO file with several frames. Convert it to XTC with gmx trjconv.")
    return run


def universe_run(reader: Any) -> Run:
    """A Universe's trajectory. Where it is no more than a file or an array, that is read in bulk."""
    name, kind = "The Universe's trajectory", type(reader).__name__
    run: Run | None = None
    if not reader.transformations:
        if kind == "MemoryReader":
            positions = reader.get_array().transpose([reader.stored_order.index(axis) for axis in "fac"])
            run = ArrayRun(positions, from_dimensions(reader.dimensions_array), name)
        elif kind == "ChainReader":
            run = JoinedRun([universe_run(part) for part in reader.readers])
        elif kind in ("XTCReader", "TRRReader", "DCDReader", "NCDFReader") and reader.convert_units:
            run = open_run(reader.filename)
            if run.cut_off or kind == "TRRReader":
                return run
    if run is None or (run.n_atoms, run.n_frames) != (reader.n_atoms, reader.n_frames):
        return ReaderRun(reader, name, borrowed=True)
    return run
