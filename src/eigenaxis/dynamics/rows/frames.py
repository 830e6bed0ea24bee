"""A trajectory as a matrix: each row is a frame that was read, made whole and turned into features."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from eigenaxis.dynamics.molecules.system import Piece
from eigenaxis.dynamics.periodic.repair import Links
from eigenaxis.dynamics.readers.run import Run
from eigenaxis.dynamics.rows.features import Features
from eigenaxis.errors import InputError
from eigenaxis.matrices.block import Block, DenseBlock
from eigenaxis.matrices.dense import DenseMatrix
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.model.changes import Change
from eigenaxis.runtime.arrays import Array, DType, even_spans, spans_of
from eigenaxis.runtime.memory import budget
from eigenaxis.runtime.threads import thread_count, tracked_map

# Frames are read in batches that stay in cache from decoding to superposition.
BATCH_BYTES = 2**22
# A thread that is handed one batch at a time idles for a fifth of the reading. This many take under a second.
BATCHES_A_TASK = 64
# No simulation puts an atom this far out, in Å, unless it has blown up or its file is damaged.
FARTHEST = 1e7
# No step along bonds is ever this long, in Å, unless a box has cut it.
BROKEN_BOND = 25.0
# The longest such step hardly varies between the frames of a simulation. One that is so many times the usual, and so
# many of the usual changes beyond it, is damage.
STRETCH, STRETCH_SPREADS, FEWEST_COMPARED = 1.4, 10, 8


_Batch = tuple[Run, Array, slice]
"""A run, some of its frames, and their rows."""


class Frames(Matrix):
    """Reads its slabs from the runs on every pass. `load` reads them once, where they fit in memory.

    repairs: what `Links.make_whole` found in each frame that this process has read.
    peak:    the largest coordinate seen, which sets the input's rounding.
    """

    def __init__(
        self, pieces: Sequence[Piece], links: Links, indices: Array, features: Features, memory: int | None = None
    ) -> None:
        self.pieces, self.links, self.indices, self.features, self.memory = pieces, links, indices, features, memory
        self.places = np.searchsorted(links.atoms, indices)
        self.starts = np.cumsum([0, *(len(frames) for _, frames in pieces)])
        self.shape = (int(self.starts[-1]), features.width)
        self.dtype = np.result_type(*(run.dtype for run, _ in pieces))
        self.repairs = np.zeros((self.shape[0], 2), np.float32)
        self.peak = 0.0

    def changed(self, features: Features | None = None, pieces: Sequence[Piece] | None = None) -> "Frames":
        other = Frames(pieces or self.pieces, self.links, self.indices, features or self.features, self.memory)
        other.peak = self.peak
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
        list(tracked_map(lambda share: self._fill(batches[share], held, 0), shares, "Reading frames"))
        matrix = DenseMatrix(held)
        matrix.memory = self.memory
        return matrix

    def _batches(self, span: slice) -> Iterator[_Batch]:
        limit = min(BATCH_BYTES, (self.memory or 2**62) // (8 * thread_count()))
        for (run, frames), start in zip(self.pieces, self.starts.tolist(), strict=False):
            first = max(span.start, start)
            inside = frames[first - start : max(span.stop - start, 0)]
            for part in spans_of(len(inside), max(1, limit // run.bytes_to_read(self.links.atoms))):
                yield run, inside[part], slice(first + part.start, first + part.stop)

    def _fill(self, batches: Iterable[_Batch], out: Array, first: int) -> None:
        """`out` begins with row `first`."""
        for run, frames, rows in batches:
            positions, self.repairs[rows], peak = whole_frames(run, frames, self.links)
            self.peak = max(self.peak, peak)
            target = out[rows.start - first : rows.stop - first]
            self.features.fill(positions.astype(self.dtype, copy=False), self.places, target)

    def review(self) -> Change:
        """What was repaired, once all frames were read. Binary formats have no checksum, so damage is looked for."""
        for (run, frames), longest in zip(self.pieces, np.split(self.repairs[:, 1], self.starts[1:-1]), strict=True):
            if run.is_binary and len(frames) >= FEWEST_COMPARED:
                _refuse_stretched(run, frames, longest, self.links)
        return Change.of("repaired", self.repairs[:, 0].sum(dtype=int), "frames", "split by the periodic box")

    @property
    def portable(self) -> bool:
        return all(hasattr(run, "path") for run, _ in self.pieces)

    @property
    def _reading_seconds(self) -> float:
        decoding = sum(run.seconds_per_atom * run.n_atoms * len(frames) for run, frames in self.pieces)
        return decoding + 3e-9 * self.values_held()

    def pass_seconds(self, vectors: int, precision: DType) -> float:
        return super().pass_seconds(vectors, precision) + self._reading_seconds

    def cut_seconds(self, axis: int) -> float:
        return self._reading_seconds * (1 if axis == self.axis else len(self.spans(axis)))


def whole_frames(run: Run, frames: Array, links: Links) -> tuple[Array, Array, float]:
    """The links' atoms, made whole; what `make_whole` found; and the largest coordinate as stored."""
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
    for row in np.flatnonzero((positions[:, 0] == positions[:, -1]).all(axis=1)):
        if len(links.atoms) > 1 and not np.ptp(positions[row], axis=0).any():
            raise InputError(
                f"{run.name}, frame {frames[row]}: all atoms lie on one point, as in a frame that was never written. "
                f"Use the frames before with --stop {frames[row]}."
            )
    found = links.make_whole(positions, boxes, run.n_atoms)
    if found[row := found[:, 1].argmax(), 1] > BROKEN_BOND:
        raise InputError(
            f"{run.name}, frame {frames[row]}: {links.longest_bond(positions[row])}, and no box in the file brings "
            "them together. Give a trajectory with its box and its own topology, copy it again if it is damaged, or "
            "give --no-whole to take the frames as they are."
        )
    return positions, found, peak


def _refuse_stretched(run: Run, frames: Array, longest: Array, links: Links) -> None:
    usual, high = np.quantile(longest, [0.5, 0.9], method="lower")
    if usual and (stretched := longest > max(STRETCH * usual, usual + STRETCH_SPREADS * (high - usual))).any():
        frame = frames[stretched][:1]
        raise InputError(
            f"{run.name} is damaged at frame {frame[0]}: {links.longest_bond(whole_frames(run, frame, links)[0][0])}, "
            f"where other frames have {usual:.2g} Å at most. Copy the file again, use --stop {frame[0]} or "
            f"--start {frame[0] + 1}, or give --no-whole to take the frames as they are."
        )
