"""How many components of counts stand above the noise.

Logged counts are not white noise: shallow cells are noisier than deep ones, a gene's variance depends on the cell type,
and rare genes have heavy tails. All three widen the noise's spectrum. Giving each entry a random sign destroys what
genes share and keeps each entry's size, so the largest eigenvalue that remains is the edge for this very matrix
(Hong, Sheng and Dobriban's signflip parallel analysis).
"""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from eigenaxis.api.functions import pca
from eigenaxis.cells.counts.sweep import Resources
from eigenaxis.errors import InputError
from eigenaxis.matrices.affine import ROWS, Affine
from eigenaxis.matrices.block import Block
from eigenaxis.matrices.matrix import MIN_WORKSPACE, Matrix
from eigenaxis.matrices.placed import Placed
from eigenaxis.matrices.tiles import Tiler
from eigenaxis.matrices.view import View
from eigenaxis.model.decomposition import Spectrum
from eigenaxis.runtime.arrays import FLOAT32, Array, DType
from eigenaxis.significance.edges import noise_edge
from eigenaxis.significance.evidence import Axes, Evidence, Verdict, leading_run
from eigenaxis.significance.tracy_widom_law import critical_value

METHOD, ALPHA = "sign-flip", 0.01
# Components this many times the edge of independent genes are taken out before the flip, or they would raise its edge.
CLEAR_SIGNAL = 1.5
TRACY_WIDOM_MEAN = -1.2065
SIGN_PATTERNS = 2**22


class SignFlipTest:
    """Remembers its draw, since a rule asks again with more of the spectrum, and its last verdict as a rule."""

    def __init__(self, resources: Resources, alpha: float = ALPHA, seed: int | None = 0) -> None:
        self.resources, self.alpha, self.seed = resources, alpha, seed
        self.edges: dict[int, float] = {}
        self.verdict: Verdict | None = None

    def rule(self, spectrum: Spectrum, view: View, axes: Axes) -> int | None:
        self.verdict = self(Evidence.of_view(spectrum, view, axes))
        return self.verdict.count if self.verdict.settled else None

    def __call__(self, evidence: Evidence) -> Verdict:
        spectrum, rows = evidence.spectrum, evidence.dimensions
        shares, genes = spectrum.shares[: max(spectrum.rank - 1, 0)], spectrum.n_columns
        if not shares.any():
            return Verdict(0, True, np.empty(0))
        centre, scale = noise_edge(evidence.columns, rows)
        clear = int(np.count_nonzero(shares > CLEAR_SIGNAL * (centre + 4 * scale)))
        if clear == len(spectrum.shares) or evidence.axes(clear).shape[1] < clear:
            return Verdict(clear, False, np.empty(0))
        # After j components, noise fills an (n − j) x (p − j) matrix and holds what they left of the variance.
        taken = np.arange(len(shares) + 1)
        left = np.maximum(1 - np.append(0, np.cumsum(shares)), 1e-12)
        reach = left * (np.sqrt(rows - taken) + np.sqrt(genes - taken)) ** 2 / ((rows - taken) * (genes - taken))
        flipped_reach = left[clear] * (np.sqrt(rows) + np.sqrt(genes)) ** 2 / (rows * genes)
        # Data and flip each draw from the Tracy-Widom law, so their difference has √2 times its spread.
        margin = 1 + np.sqrt(2) * (critical_value(self.alpha) - TRACY_WIDOM_MEAN) * scale / centre
        thresholds = margin * self._edge(evidence, clear) * reach / flipped_reach
        verdict = leading_run(evidence, np.where(taken < clear, thresholds[clear], thresholds)[:-1])
        return replace(verdict, settled=verdict.settled or len(shares) == spectrum.rank - 1)

    def _edge(self, evidence: Evidence, count: int) -> float:
        """The largest eigenvalue after the flip, as a share of the data's total."""
        if count not in self.edges:
            if evidence.data is None:
                raise InputError("The test of noise needs the counts, which a saved fit does not hold. Fit again.")
            matrix, affine = evidence.data()
            source = matrix.source if isinstance(matrix, Placed) else matrix
            flipped = _Flipped(source, affine, evidence.axes(count), np.random.default_rng(self.seed))
            where = self.resources
            null = pca(flipped, 1, center=False, tol=5e-4, device=where.device, scheduler=where.scheduler)
            left = 1 - evidence.spectrum.shares[:count].sum()
            self.edges[count] = float(null.variance_ratio[0] * left)
        return self.edges[count]


class _FlippedBlock(Block):
    def __init__(self, block: Block, affine: Affine, axes: Array, signs: Array, offsets: Array) -> None:
        self.block, self.affine, self.axes, self.signs, self.offsets = block, affine, axes, signs, offsets
        self.axis, self.length, self.width, self.dtype = ROWS, block.length, block.width, FLOAT32

    def values(self, lines: slice) -> Array:
        tile = Tiler(self.affine, ROWS, scaled=True).fill(self.block.values(lines), lines)
        if self.axes.shape[1]:
            tile -= (tile @ self.axes) @ self.axes.T
        tile *= sliding_window_view(self.signs, self.width)[self.offsets[lines]]
        return tile


class _Flipped(Matrix):
    """What `axes` leave of the analysed matrix, with random signs. It is dense, and is made a tile at a time.

    Each cell reads its signs from its own place in one random sequence, so they do not depend on the slabs.
    """

    def __init__(self, source: Matrix, affine: Affine, axes: Array, rng: np.random.Generator) -> None:
        self.source, self.affine, self.axes = source, replace(affine, precision=FLOAT32), axes.astype(FLOAT32)
        self.shape, self.dtype, self.memory = source.shape, FLOAT32, source.memory
        self.signs = 2 * rng.integers(0, 2, SIGN_PATTERNS + self.shape[1], np.int8) - 1
        self.offsets = rng.integers(0, SIGN_PATTERNS, self.shape[0])

    def native_block(self, span: slice) -> Block:
        return _FlippedBlock(self.source.block(ROWS, span), self.affine, self.axes, self.signs, self.offsets[span])

    @property
    def nbytes(self) -> int:
        return self.source.nbytes

    @property
    def portable(self) -> bool:
        return self.source.portable

    @property
    def workspace(self) -> int:
        return self.memory // 2 if self.memory else MIN_WORKSPACE

    def line_bytes(self, axis: int) -> float:
        return self.source.line_bytes(axis) if axis == ROWS else super().line_bytes(axis)

    def pass_seconds(self, vectors: int, precision: DType) -> float:
        return super().pass_seconds(vectors + self.axes.shape[1], precision) + self.values_held() * 2e-9
