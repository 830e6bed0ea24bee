"""A text file, compressed or not, as chunks of whole lines in UTF-8."""

import bz2
import codecs
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

from eigenaxis.errors import InputError
from eigenaxis.runtime.text import encoding_of

HEAD_BYTES = 2**22
LONGEST_LINE = 2**25
_LONGEST_QUOTE = 1000


def _zstandard(file: IO[bytes]) -> IO[bytes]:
    from pyarrow import CompressedInputStream

    return io.BufferedReader(CompressedInputStream(file, "zstd"))


_OPENERS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": _zstandard,
}


@contextmanager
def decompressed(path: Path, name: str) -> Iterator[IO[bytes]]:
    try:
        with path.open("rb") as file:
            start = file.peek(8)
            if start.startswith(b"PK\x03\x04"):
                archive = zipfile.ZipFile(file)
                members = [item for item in archive.infolist() if not item.is_dir() and "__MACOSX" not in item.filename]
                if len(members) != 1:
                    raise InputError(f"{name} is an archive of {len(members)} files. Unpack the one with the table.")
                yield archive.open(members[0])
            else:
                yield next((opener(file) for magic, opener in _OPENERS.items() if start.startswith(magic)), file)
    except (EOFError, OSError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"{name} is cut short or damaged ({error}). Copy or export it again.") from error


class Text:
    def __init__(self, path: Path, name: str, encoding: str | None) -> None:
        self.path, self.name = path, name
        with decompressed(path, name) as file:
            head = file.read(HEAD_BYTES)
            if rest := file.readline(LONGEST_LINE):
                head += rest + bytes(-len(rest) % 4)  # A line of UTF-16 or UTF-32 ends after its newline byte.
        encoding = encoding or encoding_of(head, name, "Name its encoding with --encoding, or export it as CSV.")
        try:
            self.encoding = codecs.lookup(encoding).name
            "".encode(self.encoding)
        except LookupError as error:
            raise InputError(f"--encoding is {encoding!r}. Give a name such as utf-8, cp1251 or shift_jis.") from error
        self._ready = self.encoding == "utf-8" and b"\n" in head

    def chunks(self, size: int) -> Iterator[tuple[bytes, bool]]:
        """About `size` bytes at a time, ending outside quotes, each with whether it is the last."""
        with decompressed(self.path, self.name) as raw:
            file: Any = raw if self._ready else io.TextIOWrapper(raw, self.encoding)
            quote = b'"' if self._ready else '"'
            try:
                following = file.read(size).removeprefix(codecs.BOM_UTF8 if self._ready else "\ufeff")
                while following:
                    parts = [following, self._line(file)]
                    quotes = sum(part.count(quote) for part in parts if quote in part)
                    while quotes % 2 and parts[-1] and len(parts) < _LONGEST_QUOTE:
                        parts.append(self._line(file))
                        quotes += parts[-1].count(quote)
                    chunk, following = following[:0].join(parts), file.read(size)
                    yield chunk if self._ready else chunk.encode(), not following
            except UnicodeError as error:
                raise self.undecodable(self.name) from error

    def _line(self, file: Any) -> Any:
        if len(line := file.readline(LONGEST_LINE)) == LONGEST_LINE:
            raise InputError(
                f"{self.name} has a line of over {LONGEST_LINE >> 20} MB, which is the limit. "
                "Check that it is a table, or save the numbers as a .npy file."
            )
        return line

    def lines_before(self, chunk: int, size: int) -> int:
        """Lines are counted only when a message needs a number, by reading again."""
        return sum(piece.count(b"\n") for piece, _ in islice(self.chunks(size), chunk))

    def undecodable(self, place: str) -> InputError:
        return InputError(f"{place} is not valid {self.encoding}. Name its encoding, as in --encoding cp1252.")
