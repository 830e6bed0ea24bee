"""A quick look at a file before MDAnalysis parses it, since its parsers trust every line's length and every count."""

import os
import re
from pathlib import Path
from typing import Any

from eigenaxis.errors import InputError
from eigenaxis.runtime.streams import open_bytes

TEXT_SUFFIXES = {
    ".pdb", ".ent", ".gro", ".psf", ".prmtop", ".parm7", ".top", ".itp", ".pdbqt", ".pqr", ".mol2", ".xyz", ".crd",
    ".mdcrd", ".inpcrd", ".lammpsdump",
}  # fmt: skip
PIECE_BYTES = 2**20
MOST_EXPANSION = 200
LARGEST_TPR = 4 * 10**9
# Where a format announces its atoms. Each of them then takes several bytes.
_POINTERS = rb"%FLAG POINTERS\s+%FORMAT\S+ *\r?\n(?=[ \d]{8}) *(\d{1,8})"
ATOM_COUNTS = {".gro": rb"\A.*\n\s*(\d+)", ".xyz": rb"\A\s*(\d+)\s", ".psf": rb"\s(\d+) +!NATOM"}
ATOM_COUNTS |= dict.fromkeys((".prmtop", ".parm7", ".top"), _POINTERS)


def plain_suffix(path: Any) -> str:
    """In lower case, and without that of a compression."""
    return Path(str(os.fspath(path)).lower().removesuffix(".gz").removesuffix(".bz2")).suffix


def screen(path: str) -> None:
    suffix, stored = plain_suffix(path), os.path.getsize(path)
    if suffix == ".tpr" and stored > LARGEST_TPR:
        raise InputError(f"{path} has over 4 GB, which is too large for a TPR file. Check that it is the topology.")
    if suffix not in TEXT_SUFFIXES:
        return
    with open_bytes(Path(path)) as file:
        head = piece = file.read(PIECE_BYTES)
        size = 0
        while piece:
            size += len(piece)
            if b"\0" in piece or (len(piece) == PIECE_BYTES and b"\n" not in piece and b"\r" not in piece):
                raise InputError(
                    f"{path} is not lines of plain text, as its name says. "
                    "Copy it again if it is damaged, unpack it, or save it as ASCII."
                )
            if size > MOST_EXPANSION * stored + 10 * PIECE_BYTES:
                raise InputError(f"{path} unpacks to over {MOST_EXPANSION} times its size. Unpack it first.")
            piece = file.read(PIECE_BYTES)
    if suffix in ATOM_COUNTS and (count := re.search(ATOM_COUNTS[suffix], head)) and 6 * float(count[1]) > size:
        raise InputError(f"{path} announces more atoms than it holds. It is cut off or damaged: copy it again.")
