"""Where packed genotypes are kept: in memory, or in a file that is mapped or read slab by slab."""

import mmap
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from io import BufferedReader
from pathlib import Path
from typing import IO, Any, TypeVar

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.packed_codes import Packed, row_bytes
from eigenaxis.runtime.arrays import Array, even_spans
from eigenaxis.runtime.memory import budget
from eigenaxis.runtime.progress import track
from eigenaxis.runtime.threads import ordered_map, thread_count

Result = TypeVar("Result")

_SLAB_BYTES = 2**24
_POOL_BYTES = 2**20


@dataclass(frozen=True)
class RowFile:
    """Packed rows from `offset` to the end of a file. A `temporary` file lasts as long as this object."""

    path: Path
    offset: int
    width: int
    mapped: bool
    temporary: IO[bytes] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return RowFile, (self.path, self.offset, self.width, False)

    @cached_property
    def whole(self) -> Array:
        with self.path.open("rb") as file:
            mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return np.frombuffer(mapping, np.uint8, offset=self.offset).reshape(-1, self.width)

    def read(self, rows: Array) -> Array:
        """A copy of some rows. Scattered ones are picked from pieces of a megabyte at most."""
        with self.path.open("rb") as file:
            if (np.diff(rows) == 1).all():
                return self._run(file, int(rows[0]) if len(rows) else 0, len(rows))
            out, order = np.empty((len(rows), self.width), np.uint8), np.argsort(rows, kind="stable")
            for near in np.split(order, np.flatnonzero(np.diff(rows[order] * self.width >> 20)) + 1):
                first, last = int(rows[near[0]]), int(rows[near[-1]])
                out[near] = self._run(file, first, last + 1 - first)[rows[near] - first]
        return out

    def _run(self, file: BufferedReader, first: int, count: int) -> Array:
        run = np.empty(count * self.width, np.uint8)
        file.seek(self.offset + first * self.width)
        if file.readinto(run.data) != len(run):
            raise InputError(f"{self.path} became shorter while it was read. Run again once it is complete.")
        return run.reshape(count, self.width)


@dataclass(frozen=True)
class Calls:
    """Chosen variants of a store of packed rows. Choosing copies no calls. `memory` is the user's budget."""

    store: Array | RowFile
    rows: Array
    samples: int
    memory: int | None = None

    @classmethod
    def in_file(
        cls, path: Path, offset: int, variants: int, samples: int, memory: int | None, temporary: Any = None
    ) -> "Calls":
        width = row_bytes(samples)
        store = RowFile(path.resolve(), offset, width, variants * width <= budget(memory) // 4, temporary)
        return cls(store, np.arange(variants), samples, memory)

    @classmethod
    def collected(cls, pieces: Iterable[Array], samples: int, memory: int | None) -> "Calls":
        """Successive packed rows, kept in memory while they fit a quarter of the budget, else in a temporary file."""
        held, limit, variants = bytearray(), budget(memory) // 4, 0
        file = None
        for piece in pieces:
            variants += len(piece)
            held += np.ascontiguousarray(piece).reshape(-1).data
            if file or len(held) > limit:
                file = file or tempfile.NamedTemporaryFile(prefix="eigenaxis-")  # noqa: SIM115
                file.write(held)
                held.clear()
        if file:
            file.flush()
            return cls.in_file(Path(file.name), 0, variants, samples, memory, file)
        store = np.frombuffer(held, np.uint8).reshape(variants, row_bytes(samples))
        return cls(store, np.arange(variants), samples, memory)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: slice | Array) -> "Calls":
        return replace(self, rows=self.rows[index])

    @property
    def width(self) -> int:
        return row_bytes(self.samples)

    @property
    def streamed(self) -> bool:
        """Whether `read` makes a copy."""
        return isinstance(self.store, RowFile) and not self.store.mapped

    @property
    def local(self) -> bool:
        """Whether only this process can reach the calls."""
        return not isinstance(self.store, RowFile) or self.store.temporary is not None

    def read(self, index: slice | Array = slice(None)) -> Packed:
        if not isinstance(self.store, RowFile):
            return Packed.of(self.store, self.samples, self.rows[index])
        if self.store.mapped:
            return Packed.of(self.store.whole, self.samples, self.rows[index])
        return Packed.of(self.store.read(self.rows[index]), self.samples)

    def spans(self, extra: int = 0) -> list[slice]:
        """Slabs that fit the budget, when a task needs `extra` bytes for each variant."""
        size, threads = len(self) * (self.width + extra), thread_count()
        slab = min(_SLAB_BYTES, (self.memory or 2**40) // (8 * threads))
        return even_spans(len(self), 1 if size < min(slab, _POOL_BYTES) else threads * -(-size // (slab * threads)))

    def map(self, task: Callable[[Packed, slice], Result], step: str, extra: int = 0) -> Iterator[Result]:
        """task(packed, span) for each slab, in order, on this machine's threads."""
        spans = self.spans(extra)
        return track(ordered_map(lambda span: task(self.read(span), span), spans, len(spans)), step, len(spans))

    def counts(self, among: Array | None = None) -> Array:
        """How often each code occurs in each variant, among the marked samples."""
        return np.concatenate(list(self.map(lambda packed, _: packed.counts(among), "Counting alleles")))

    def sample_counts(self, code: int) -> Array:
        """How often a code occurs in each sample."""
        return sum(
            self.map(lambda packed, _: packed.sample_counts(code), "Counting calls"), np.zeros(self.samples, int)
        )

    def of_samples(self, marks: Array) -> "Calls":
        """The calls of the marked samples. Unless all are marked, this is a copy."""
        if marks.all():
            return self
        pieces = self.map(lambda packed, _: packed.of_samples(marks), "Choosing samples")
        return Calls.collected(pieces, int(np.count_nonzero(marks)), self.memory)

    def transposed(self) -> "Calls":
        """A copy with samples and variants exchanged."""

        def band(columns: slice) -> Array:
            step = max(4, self.spans()[0].stop // 4 * 4)  # Whole bytes of the result.
            parts = ordered_map(
                lambda at: self.read(slice(at, at + step)).transposed(columns), range(0, len(self), step)
            )
            return np.concatenate(list(parts), axis=1)

        bands = even_spans(self.width, -(-len(self) * self.width * 8 // budget(self.memory)))
        return Calls.collected(map(band, bands), len(self), self.memory)
