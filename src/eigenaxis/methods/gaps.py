"""Regularised iterative PCA (Josse and Husson, 2012): fill the gaps from the components, refit, and repeat.

Each component is shrunk by 1 − σ²/λ, so that noise is not copied into the gaps. A round fills the matrix from the last
round's factors, with Nesterov's momentum, and takes one step of subspace iteration on it. Whenever the fill has roughly
settled, the components that stand out of the residual are added, and the columns are rescaled to equal noise.
So the fill depends neither on the columns' units nor on how many components the user asked for.
"""

import math

import numpy as np

from eigenaxis.errors import ConvergenceError
from eigenaxis.matrices.affine import COLUMNS, ROWS, Affine
from eigenaxis.matrices.cluster.anywhere import for_numpy
from eigenaxis.matrices.filled import LowRank
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.matrices.view import Preparation
from eigenaxis.methods.gap_products import GapReader, Products
from eigenaxis.methods.least_squares import filled_by
from eigenaxis.methods.observed import Observed, observe
from eigenaxis.model.imputation import Imputation
from eigenaxis.runtime.arrays import EPS, Array, column_norms, float_type

MAX_RANK, MAX_ROUNDS = 100, 5000
FIRST_VECTORS, SPARE_VECTORS = 12, 6
# A round's move, as a share of the residual, at which components may be added, and at which the fill is final.
READY, SETTLED = 0.3, 0.03
# A new component must be this far past the noise's edge, and within this factor of the largest new one. Weaker ones
# wait, since the gaps of a component not yet fitted look like further components.
PAST_EDGE, COMPANY = 1.2, 4.0
# The components may use up this share of the cells present.
MOST_SPENT = 0.7
# A column's noise is pooled with this many cells' worth of the mean noise.
POOLED_CELLS = 20


def fill_gaps(matrix: Matrix, preparation: Preparation) -> tuple[Matrix, Imputation] | None:
    """The matrix with its NaNs filled, or None if it has none."""
    with np.errstate(all="ignore"):
        observed = observe(matrix, preparation.row_weights, preparation.center)
        if observed is None:
            return None
        imputation = _Iteration(for_numpy(matrix), preparation, observed).run()
    return filled_by(imputation, matrix), imputation


class _Iteration:
    """The fit so far: `fill` approximates (X − mean)·scale, whose leading eigenvalues are `values`."""

    def __init__(self, matrix: Matrix, preparation: Preparation, observed: Observed) -> None:
        self.reader = GapReader(matrix, preparation.row_weights)
        self.center, self.observed = preparation.center, observed
        self.precision, weights = float_type(matrix.dtype), preparation.row_weights
        self.live = observed.spread > 1e-300
        if preparation.column_weights is not None:
            self.live &= preparation.column_weights > 0
        self.mean = observed.mean * (self.center | ~self.live)
        self.scale = np.where(self.live, 1 / observed.spread, 0)
        self.rows = matrix.shape[0] if weights is None else int(np.count_nonzero(weights))
        self.columns, self.cells = int(np.count_nonzero(self.live)), float(observed.present[self.live].sum())
        self.most = min(MAX_RANK, self.rows - self.center - 1, self.columns - 1)
        self.fill = LowRank(
            (np.empty((matrix.shape[0], 0), self.precision), np.empty((matrix.shape[1], 0), self.precision))
        )
        self.basis = np.empty((matrix.shape[self.reader.short], 0))
        self.rank, self.growing, self.total = 0, True, 1.0
        self.values = self.shrinkage = np.empty(0)
        self.rng = np.random.default_rng(0)

    def run(self) -> Imputation:
        guess, streak, move = self.fill, 0, np.inf
        for rounds in range(1, MAX_ROUNDS + 1):
            if self.most < 1:
                return self._imputation(0)
            found, mix = self._measure(guess)
            previous, earlier_rank, earlier_move = self.fill, self.rank, move
            grows = self.growing and rounds > 2 and move <= self._small(READY)
            if grows:
                self.rank = self._raised_rank()
                self.growing = self.rank > earlier_rank
            self._refit(found, mix)
            move = self.reader.distance(self.fill, previous)
            if grows and earlier_rank:
                self._equalise_noise(found.squares, earlier_rank)
            if not (self.growing or grows) and move <= self._small(SETTLED):
                return self._imputation(rounds)
            streak = streak + 1 if move < 2 * earlier_move and not grows else 0
            guess = _extrapolated(self.fill, previous, streak / (streak + 3))
        raise ConvergenceError(
            f"The values for the gaps did not settle in {MAX_ROUNDS:,} rounds. "
            "Leave out the rows and columns that are mostly empty."
        )

    def _measure(self, guess: LowRank) -> tuple[Products, Array]:
        """Read the matrix as `guess` fills it, and take its Ritz values. Also gives the Ritz vectors in the basis."""
        reader, (size, held) = self.reader, self.basis.shape
        if (more := min(size, max(self.rank + SPARE_VECTORS, FIRST_VECTORS)) - held) > 0:
            self.basis = np.hstack([self.basis, self.rng.standard_normal((size, more))])
        basis = reader.orthonormal(self.basis)
        shift = self.mean.astype(self.precision).astype(np.float64)
        rest = self.mean - shift
        affine = Affine(
            self.precision, None, shift, rest if np.abs(rest * self.scale).max() > 1e-5 else None, self.scale
        )
        found = reader.products(affine, guess, basis)
        values, mix = np.linalg.eigh(basis.T @ reader.weighted(reader.short, found.normal))
        self.values, self.total = np.maximum(values[::-1], 1e-300), float(found.squares.sum())
        return found, mix[:, ::-1]

    def _refit(self, found: Products, mix: Array) -> None:
        rank, values = self.rank, self.values[: self.rank]
        noise = (self.rows + self.columns) * self._left(rank) / max(self._freedom(rank), 1)
        if self.growing and rank < len(self.values):
            # With most cells missing, signal not yet fitted passes for noise and would shrink everything to nothing.
            noise = min(noise, self.values[rank])
        self.shrinkage = 1 - np.clip(noise / values, 1e-12, 1)
        self.basis = found.normal @ mix
        long = found.image @ mix[:, :rank].astype(self.precision)
        short = (self.basis[:, :rank] * (self.shrinkage / values)).astype(self.precision)
        self.fill = LowRank((long, short) if self.reader.long == ROWS else (short, long))
        if self.center:
            self.mean = self.mean + np.where(self.live, found.sums / self.rows / self.scale, 0)

    def _left(self, rank: int) -> float:
        return max(self.total - float(self.values[:rank].sum()), 0.0)

    def _freedom(self, rank: int | Array) -> float | Array:
        """The cells present, less the parameters of a fit of that rank."""
        return self.cells - self.center * self.columns - rank * (self.rows - self.center + self.columns - rank)

    def _small(self, share: float) -> float:
        """The squared move that is this share of the residual. The more is missing, the shorter the steps."""
        present = self.cells / (self.rows * self.columns)
        return max(
            (share * present) ** 2 * self._left(self.rank), ((100 * EPS[self.precision]) ** 2 + 1e-15) * self.total
        )

    def _raised_rank(self) -> int:
        rows, columns, rank = self.rows - self.center, self.columns, self.rank
        ranks = np.arange(rank + 1, min(self.most, len(self.values)) + 1)
        new = self.values[ranks - 1]
        noise = (self.total - self.values.cumsum()[ranks - 1]) / (rows - ranks) / (columns - ranks)
        edge = noise * (math.sqrt(rows - rank) + math.sqrt(columns - rank)) ** 2
        rounding = 1e3 * EPS[self.precision] * self.total / columns
        strong = new > np.maximum(np.maximum(PAST_EDGE * edge, new[:1] / COMPANY), rounding)
        return int(ranks[strong & (self._freedom(ranks) > (1 - MOST_SPENT) * self._freedom(0))].max(initial=rank))

    def _axes(self, rank: int) -> Array:
        by_column = self.basis if self.reader.long == ROWS else self.fill.factors[COLUMNS]
        axes = by_column[:, :rank].astype(np.float64)
        return axes / np.maximum(column_norms(axes), 1e-300)

    def _equalise_noise(self, squares: Array, rank: int) -> None:
        leverage = self._axes(rank) ** 2
        left = np.maximum(squares - leverage @ self.values[:rank], 0)
        cells = self.observed.present * np.maximum(1 - leverage.sum(axis=1), 0) * self.live
        if left.sum() <= 1e3 * EPS[self.precision] * self.total:
            return
        factors = np.sqrt((cells + POOLED_CELLS) / (left * cells.sum() / left.sum() + POOLED_CELLS))[:, None]
        self.scale = self.scale * factors[:, 0]
        self.fill.factors[COLUMNS][:] *= factors
        if self.reader.short == COLUMNS:
            self.basis *= factors

    def _imputation(self, rounds: int) -> Imputation:
        axes = np.linalg.qr(self._axes(self.rank))[0]
        return Imputation(self.observed.gaps, rounds, self.mean, self.scale, axes, self.shrinkage)


def _extrapolated(current: LowRank, previous: LowRank, momentum: float) -> LowRank:
    if not momentum:
        return current
    (rows, columns), (earlier_rows, earlier_columns) = current.factors, previous.factors
    return LowRank(
        (np.hstack([rows, earlier_rows]), np.hstack([(1 + momentum) * columns, -momentum * earlier_columns]))
    )
