"""A text file, compressed or not, as chunks of whole lines in UTF-8."""

import codecs
import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from eigenaxis.errors import InputError
from eigenaxis.runtime.streams import open_bytes
from eigenaxis.runtime.text import encoding_of

HEAD_BYTES = 2**22
LONGEST_LINE = 2**25
_LONGEST_QUOTE = 1000
_SHORTEST_CHUNK = 2**13


class Text:
    def __init__(self, path: Path, name: str, encoding: str | None) -> None:
        self.path, self.name = path, name
        with open_bytes(path, name) as file:
            head = file.read(HEAD_BYTES)
            if rest := file.readline(LONGEST_LINE):
                head += rest + bytes(-len(rest) % 4)  # A line of UTF-16 or UTF-32 ends after its newline byte.
        encoding = encoding or encoding_of(head, name, "If it is text, name its --encoding; else export it as CSV.")
        try:
            self.encoding = codecs.lookup(encoding).name
            "".encode(self.encoding)
        except LookupError as error:
            raise InputError(f"--encoding is {encoding!r}. Give a name such as utf-8, cp1251 or shift_jis.") from error
        self._ready = self.encoding == "utf-8" and b"\n" in head  # Polars takes these bytes as they are.
        self._whole = head.removeprefix(codecs.BOM_UTF8) if self._ready and not rest else None

    def chunks(self, size: int) -> Iterator[tuple[bytes, bool]]:
        """About `size` bytes at a time, ending outside quotes, each with whether it is the last."""
        if self._whole and len(self._whole) <= size:
            yield self._whole, True
            return
        with open_bytes(self.path, self.name) as raw:
            file: Any = raw if self._ready else io.TextIOWrapper(raw, self.encoding)
            try:
                following = file.read(size).removeprefix(codecs.BOM_UTF8 if self._ready else "\ufeff")
                while following:
                    parts, following = self._completed(following, file), file.read(size)
                    if len(following) < _SHORTEST_CHUNK:  # The notes and totals below a table stay together.
                        parts, following = [*parts, following], following[:0]
                    chunk = following[:0].join(parts)
                    yield chunk if self._ready else chunk.encode(), not following
            except UnicodeError as error:
                raise self.undecodable(self.name) from error

    def _completed(self, block: Any, file: Any) -> list[Any]:
        """The block with the rest of its last line, and the further lines of a quoted cell."""
        quote, parts = b'"' if self._ready else '"', [block, self._line(file)]
        quotes = sum(part.count(quote) for part in parts if quote in part)
        while quotes % 2 and parts[-1] and len(parts) < _LONGEST_QUOTE:
            parts.append(self._line(file))
            quotes += parts[-1].count(quote)
        return parts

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
