"""Files that may be compressed, and large text a block of whole lines at a time."""

import errno
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from xopen import xopen

from eigenaxis.errors import InputError

_MOST_BLANK, _MOST_PADDING = 2**22, 2**16
_CODEC_ERRORS = {"error", "IsalError", "LZMAError", "ZstdError", "BadZipFile"}


@contextmanager
def open_bytes(path: Path, name: str | None = None) -> Iterator[IO[bytes]]:
    """A file's content, unpacked from gzip, bzip2, xz, Zstandard or a zip of one file. Damage is an `InputError`."""
    name = name or str(path)
    # Opened by number, so that the content decides and not the suffix: browsers unpack files and keep their names.
    with path.open("rb") as named, open(os.dup(named.fileno()), "rb") as file:
        start = file.read(4)
        file.seek(max(0, path.stat().st_size - _MOST_PADDING))
        if start.startswith(b"\x1f\x8b") and file.read() == bytes(_MOST_PADDING):
            raise InputError(f"{name} ends in zeros, as an unfinished download does. Copy or download it again.")
        file.seek(0)
        try:
            yield _only_member(file, name) if start == b"PK\x03\x04" else xopen(file, "rb", threads=0)
        except Exception as error:
            if not _is_damage(error):
                raise
            raise InputError(f"{name} is cut short or damaged ({error}). Copy or make the file again.") from error


def _is_damage(error: Exception) -> bool:
    if isinstance(error, OSError):
        return error.errno in (None, errno.EINVAL)  # Others come from the system, as when a disk is full.
    # Each codec has a class of error of its own, and which codec is used depends on the platform.
    return isinstance(error, EOFError) or type(error).__name__ in _CODEC_ERRORS


def _only_member(file: IO[bytes], name: str) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    members = [item for item in archive.infolist() if not item.is_dir() and "__MACOSX" not in item.filename]
    if len(members) != 1:
        raise InputError(f"{name} is an archive of {len(members)} files. Unpack the one with the data.")
    try:
        return archive.open(members[0])
    except RuntimeError as error:
        raise InputError(f"{name} is locked, or packed in a rare way ({error}). Unpack it first.") from error


def line_blocks(path: Path, file: Any, size: int, longest_line: int) -> Iterator[bytes]:
    """Blocks of about `size` bytes. Megabytes of blank space, which a small file can inflate to, are refused."""
    blank = 0
    while block := file.read(size) + file.readline(longest_line):
        if (blank := blank + len(block) * block.isspace()) > _MOST_BLANK:
            raise InputError(f"{path} has over {_MOST_BLANK:,} bytes of blank lines. Copy or make the file again.")
        yield block
