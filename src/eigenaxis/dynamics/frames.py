"""A trajectory as a matrix: each row is a frame that was read, made whole and turned into features."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from eigenaxis.dynamics.features import Features
from eigenaxis.dynamics.readers.run import Run
from eigenaxis.dynamics.repair import BROKEN_BOND, BrokenBondError, Links
from eigenaxis.dynamics.system import Piece
from eigenaxis.errors import InputError
from eigenaxis.matrices.block import Block, DenseBlock
from eigenaxis.matrices.dense import DenseMatrix
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.runtime.arrays import Array, DType, even_spans, spans_of
from eigenaxis.runtime.memory import budget
from eigenaxis.runtime.progress import track
from eigenaxis.runtime.threads import ordered_map, thread_count

# Frames are read in batches that stay in cache from decoding to superposition.
BATCH_BYTES = 2**22
# A thread that is handed one batch at a time idles for a fifth of the reading. This many take under a second.
BATCHES_A_TASK = 64
# No simulation puts an atom this far out, in Å, unless it has blown up or its file is damaged.
FARTHEST = 1e7


@dataclass(frozen=True)
class _Batch:
    run: Run
    frames: Array
    rows: slice


class Frames(Matrix):
    """Reads its slabs from the runs on every pass. `load` reads them once, where they fit in memory.

    split: marks the frames that were made whole, among those that this process has read.
    peak:  the largest coordinate seen, which sets the input's rounding.
    """

    def __init__(self, pieces: Sequence[Piece], links: Links, indices: Array, features: Features) -> None:
        self.pieces, self.links, self.indices, self.features = pieces, links, indices, features
        self.places = np.searchsorted(links.atoms, indices)
        self.starts = np.cumsum([0, *(len(frames) for _, frames in pieces)])
        self.shape = (int(self.starts[-1]), features.width)
        self.dtype = np.result_type(*(run.dtype for run, _ in pieces))
        self.split = np.zeros(self.shape[0], bool)
        self.peak = 0.0

    def with_features(self, features: Features) -> "Frames":
        other = Frames(self.pieces, self.links, self.indices, features)
        other.memory, other.peak = self.memory, self.peak
        return other

    def native_block(self, span: slice) -> Block:
        rows = np.empty((span.stop - span.start, self.shape[1]), self.dtype)
        self._fill(self._batches(span), rows, span.start)
        return DenseBlock(rows)

    def load(self) -> Matrix:
        """The rows in memory, decoded on all threads; or this matrix itself, if they would not fit the budget."""
        rows, columns = self.shape
        if rows * columns * self.dtype.itemsize > budget(self.memory) // 2:
            return self
        held = np.empty(self.shape, self.dtype)
        batches = list(self._batches(slice(0, rows)))
        workers = thread_count()
        shares = even_spans(len(batches), workers * -(-len(batches) // (workers * BATCHES_A_TASK)))
        filling = ordered_map(lambda share: self._fill(batches[share], held, 0), shares, len(shares))
        list(track(filling, "Reading frames", len(shares)))
        matrix = DenseMatrix(held)
        matrix.memory = self.memory
        return matrix

    def _batches(self, span: slice) -> Iterator[_Batch]:
        limit = min(BATCH_BYTES, (self.memory or 2**62) // (8 * thread_count()))
        for (run, frames), start in zip(self.pieces, self.starts.tolist(), strict=False):
            first = max(span.start, start)
            inside = frames[first - start : max(span.stop - start, 0)]
            for part in spans_of(len(inside), max(1, limit // run.bytes_to_read(self.links.atoms))):
                yield _Batch(run, inside[part], slice(first + part.start, first + part.stop))

    def _fill(self, batches: Iterable[_Batch], out: Array, first: int) -> None:
        """`out` begins with row `first`."""
        for batch in batches:
            positions, self.split[batch.rows], peak = whole_frames(batch.run, batch.frames, self.links)
            self.peak = max(self.peak, peak)
            rows = out[batch.rows.start - first : batch.rows.stop - first]
            self.features.fill(positions.astype(self.dtype, copy=False), self.places, rows)

    @property
    def portable(self) -> bool:
        return all(hasattr(run, "path") for run, _ in self.pieces)

    @property
    def _reading_seconds(self) -> float:
        return (
            sum(run.seconds_per_atom * run.n_atoms * len(frames) for run, frames in self.pieces)
            + 3e-9 * self.values_held()
        )

    def pass_seconds(self, vectors: int, precision: DType) -> float:
        return super().pass_seconds(vectors, precision) + self._reading_seconds

    def cut_seconds(self, axis: int) -> float:
        return self._reading_seconds * (1 if axis == self.axis else len(self.spans(axis)))


def whole_frames(run: Run, frames: Array, links: Links) -> tuple[Array, Array, float]:
    """The links' atoms, made whole; which frames were split; and the largest coordinate as stored."""
    with np.errstate(invalid="ignore", over="ignore"):
        positions, boxes = run.read(frames, links.atoms)
    peak = max(float(positions.max()), -float(positions.min()))
    if not peak < FARTHEST:
        row, atom, axis = np.argwhere(~(np.abs(positions) < FARTHEST))[0]
        value = positions[row, atom, axis]
        raise InputError(
            f"{run.name}, frame {frames[row]}: atom {links.atoms[atom] + 1} has the coordinate {value}. "
            f"If the simulation blew up there, use the frames before with --stop {frames[row]}."
        )
    try:
        split = links.make_whole(positions, boxes, run.n_atoms)
    except BrokenBondError as error:
        row, child, parent = error.args
        raise InputError(
            f"{run.name}, frame {frames[row]}: atoms {parent + 1} and {child + 1} belong to one molecule but lie over "
            f"{BROKEN_BOND:g} Å apart, and no box in the file brings them together. Give a trajectory with its box "
            "and its own topology, or give --no-whole to take the frames as they are."
        ) from None
    return positions, split, peak
