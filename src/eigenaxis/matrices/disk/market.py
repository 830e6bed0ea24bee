"""Matrix Market files. SciPy parses each block of lines as a file of its own, so the whole need not be in memory."""

import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, TypeVar

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.runtime.memory import available_memory, format_size
from eigenaxis.runtime.streams import line_blocks, open_bytes
from eigenaxis.runtime.threads import ordered_map

Part = TypeVar("Part")

BLOCK_BYTES, LONGEST_LINE, LONGEST_SIDE = 2**22, 2**16, 100_000_000
_BANNER = re.compile(
    r"\ufeff?%%matrixmarket\s+matrix\s+(coordinate|array)\s+(?:(pattern)|real|double|(?:unsigned-)?integer)\s+"
    r"(general|symmetric|skew-symmetric)"
)
_NUMERIC = b"0123456789 \t\r\n.eE+-"
_NUMBER = re.compile(rb"(?i)[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?(nan|inf|infinity)")


def read_market(path: Path) -> Any:
    """The whole matrix: a sparse array, or a NumPy array if the file is dense."""
    from scipy import sparse

    with open_bytes(path) as file:
        market = Market(path, file)
        market.check_room()
        parts = list(market.parts(lambda part: part))
    if market.dense:
        return parts[0]
    if not parts:
        return sparse.coo_array(market.shape)
    data, row, col = (np.concatenate([getattr(part, name) for part in parts]) for name in ("data", "row", "col"))
    return sparse.coo_array((data, (row, col)), market.shape)


class Market:
    """An open file whose header has been read."""

    def __init__(self, path: Path, file: IO[bytes]) -> None:
        self.path, self.file = path, file
        if not (banner := _BANNER.match(file.readline(LONGEST_LINE).decode(errors="replace").lower())):
            raise InputError(
                f"{path} does not begin with a line such as '%%MatrixMarket matrix coordinate real general'. "
                "Give a matrix of real numbers in that format."
            )
        self.banner = f"%%MatrixMarket matrix {banner[1]} {banner[2] or 'real'} {banner[3]}"
        self.dense = banner[1] == "array"
        self.numbers_a_line = 1 if self.dense else 2 if banner[2] else 3
        lines = (file.readline(LONGEST_LINE) for _ in range(10_000))
        sizes = next((line.split() for line in lines if line.strip() and not line.startswith(b"%")), [])
        if len(sizes) != 3 - self.dense or not all(size.isdigit() and len(size) < 19 for size in sizes):
            raise self._damaged("its header does not give the numbers of rows, columns and entries")
        rows, columns = self.shape = int(sizes[0]), int(sizes[1])
        if banner[3] != "general" and rows != columns:
            raise self._damaged(f"it is said to be {banner[3]}, but is not square")
        filled = {"symmetric": rows * (rows + 1) // 2, "skew-symmetric": rows * (rows - 1) // 2}
        self.entries = filled.get(banner[3], rows * columns) if self.dense else int(sizes[2])

    def check_room(self) -> None:
        """Refuse a matrix that could not be held whole."""
        if max(self.shape) > LONGEST_SIDE or 32 * self.entries > available_memory():
            raise InputError(
                f"{self.path} declares {self.shape[0]:,} x {self.shape[1]:,} with {self.entries:,} entries. The limits "
                f"are {LONGEST_SIDE:,} a side and 32 bytes an entry within the {format_size(available_memory())} free. "
                "Check its size line."
            )

    def parts(self, convert: Callable[[Any], Part], size: int = BLOCK_BYTES) -> Iterator[Part]:
        """convert(part) for matrices of the full shape that add up to this one, each from about `size` bytes."""

        def parse(block: bytes) -> tuple[int, Part]:
            count = self._count_lines(block)
            return count, convert(self._parse(block, count))

        blocks = filter(None, map(bytes.strip, line_blocks(self.path, self.file, size, LONGEST_LINE)))
        if self.dense:
            self.check_room()
        seen = 0
        for count, part in ordered_map(parse, [b"\n".join(blocks)] if self.dense else blocks):
            if (seen := seen + count) > self.entries:
                raise self._damaged(f"it has more than the {self.entries:,} entries that its header states")
            yield part
        if seen < self.entries:
            raise self._damaged(f"it ends after {seen:,} of its {self.entries:,} entries")

    def _count_lines(self, block: bytes) -> int:
        """Also checks them. SciPy would read 1,5 as 1, pass over further numbers, and crash on a zero byte."""
        count, filled = block.count(b"\n") + 1, np.frombuffer(block, np.uint8) > ord(" ")
        numbers = 1 + np.count_nonzero(filled[1:] > filled[:-1])
        if numbers == self.numbers_a_line * count and not block.translate(None, _NUMERIC):
            return count
        count = 0
        for line in io.BytesIO(block):
            if fields := line.split():
                count += 1
                if len(fields) != self.numbers_a_line or not all(map(_NUMBER.fullmatch, fields)):
                    wanted = ("one number", "two numbers", "three numbers")[self.numbers_a_line - 1]
                    raise self._damaged(f"the line {line.strip()[:60].decode(errors='replace')!r} is not {wanted}")
        return count

    def _parse(self, block: bytes, count: int) -> Any:
        from scipy.io import mmread

        if self.dense and count != self.entries:
            raise self._damaged(f"it has {count:,} values where its header states {self.entries:,}")
        head = f"{self.banner}\n{self.shape[0]} {self.shape[1]} {'' if self.dense else count}\n".encode()
        try:
            return mmread(io.BytesIO(b"".join([head, block, b"\n"])), spmatrix=False)
        except (ValueError, OverflowError) as error:
            raise self._damaged(re.sub(r"^Line \d+: ", "", str(error)).rstrip(".")) from error

    def _damaged(self, fault: str) -> InputError:
        return InputError(f"{self.path} is damaged: {fault}. Download or write it again.")
