"""Large text files, plain or compressed, a block of whole lines at a time."""

import gzip
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from eigenaxis.errors import InputError

_MOST_BLANK, _MOST_PADDING = 2**22, 2**16


def open_bytes(path: Path) -> IO[bytes] | gzip.GzipFile:
    """Opened through gzip if the content asks for it: browsers unpack such files and keep their names."""
    with path.open("rb") as file:
        packed = file.read(2) == b"\x1f\x8b"
        file.seek(max(0, path.stat().st_size - _MOST_PADDING))
        # gzip would skip the zeros of an unfinished download one byte at a time.
        if packed and file.read(_MOST_PADDING) == bytes(_MOST_PADDING):
            raise InputError(f"{path} ends in zeros, as an unfinished download does. Copy or download it again.")
    return gzip.open(path) if packed else path.open("rb")


def line_blocks(path: Path, file: Any, size: int, longest_line: int) -> Iterator[bytes]:
    """Blocks of about `size` bytes. Megabytes of blank space, which a small file can inflate to, are refused."""
    blank = 0
    while block := file.read(size) + file.readline(longest_line):
        if (blank := blank + len(block) * block.isspace()) > _MOST_BLANK:
            raise InputError(f"{path} has over {_MOST_BLANK:,} bytes of blank lines. Copy or make the file again.")
        yield block
