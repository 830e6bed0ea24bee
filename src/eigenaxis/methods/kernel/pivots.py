"""Landmarks by randomly pivoted Cholesky (Chen, Epperly, Tropp and Webber, 2022).

Each pivot is drawn in proportion to the diagonal of K − K̂, where K̂ is the Nyström form on the pivots so far.
The n x r factor is never held. A point's last known residual bounds its present one, so points are proposed by
their bounds, brought up to date, and accepted with probability residual / bound. That is the same distribution.
Among very many points, once the residuals are tiny, the pivots are drawn from a large sample instead.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.methods.kernel.tiles import Tiles, row_tasks
from eigenaxis.runtime.arrays import Array, even_spans

# Pivots accepted together, so that the work is in matrix products.
BLOCK = 64
# The size of that sample. A new one is drawn for each block.
MOST_DRAWS = 2**16
# A residual below this share of its diagonal value is too near rounding to be a pivot.
EXHAUSTED = 1e-10


@dataclass
class Landmarks:
    """k(x, rows)·mix are features whose inner products are K̂. `trace` is that of K."""

    index: Array
    rows: Any
    mix: Array
    trace: float

    def features(self, tiles: Tiles, mixed: bool = True) -> Callable[[Any], Any]:
        """The map from some rows to their features, or only to k(x, rows)."""
        place, points = tiles.place, tiles.points(self.rows)
        # `mix` is upper triangular, so blocks of its columns skip the zeros. The last goes first, to work in place.
        spans = even_spans(len(self.mix), min(len(self.mix) // 48, 8))[::-1] if mixed else []
        blocks = [(span, place.put(self.mix[: span.stop, span])) for span in spans]

        def features(rows: Any) -> Any:
            values = tiles.between(tiles.points(rows), points)
            for span, block in blocks:
                values[:, span] = place.thin_product(values[:, : span.stop], block)
            return values

        return features

    def tasks(self, tiles: Tiles, rows: Any) -> list[list[slice]]:
        length, rank = rows.shape[0], len(self.mix)
        seconds = length * rank * (tiles.pair_seconds(rows) + 4e-11 * rank)
        return row_tasks(length, seconds, tiles.place.tile_side * (1 + (rank > 256)))


def choose_landmarks(tiles: Tiles, rows: Any, rank: int, rng: np.random.Generator) -> Landmarks:
    """`rank` landmarks, or fewer if they already give the matrix to within rounding."""
    size = rows.shape[0]
    with np.errstate(all="ignore"):
        diagonal = tiles.diagonal(rows)
    tiles.kernel.refuse_nonfinite(diagonal)
    floors = EXHAUSTED * np.abs(diagonal)
    found = Landmarks(np.zeros(0, int), rows[:0], np.zeros((0, 0)), float(diagonal.sum()))
    bounds, draws = _definite(diagonal.copy(), floors), BLOCK
    stale = False
    while len(found.index) < rank:
        if stale:  # One pass renews the bounds more cheaply than draws would.
            bounds, draws = _definite(diagonal - _captured(tiles, rows, found), floors), BLOCK
        cumulative = np.cumsum(bounds)
        if cumulative[-1] <= 10 * floors.sum():
            break
        targets = np.sort(rng.random(draws)) * cumulative[-1]  # A search in order stays in cache.
        proposed = rng.permutation(np.searchsorted(cumulative, targets, side="right").clip(max=size - 1))
        thresholds = np.maximum(rng.random(draws) * bounds[proposed], floors[proposed])
        bounds[proposed] = _definite(diagonal[proposed] - _captured(tiles, rows[proposed], found), floors[proposed])
        if draws == MOST_DRAWS:  # Lowering all thresholds alike lets a block of this sample through.
            odds = np.partition(bounds[proposed] / np.maximum(thresholds, 1e-300), -BLOCK)[-BLOCK]
            thresholds = np.maximum(thresholds * min(odds, 1.0), floors[proposed])
        hopeful = np.flatnonzero(bounds[proposed] > thresholds)
        spent = draws == MOST_DRAWS and not len(hopeful)
        draws = min(max(BLOCK, int(draws * min(BLOCK / max(len(hopeful), 1), 8))), MOST_DRAWS)
        stale = spent or draws > size // 2
        if len(hopeful := hopeful[: 2 * BLOCK]):
            _accept(tiles, rows, found, proposed[hopeful], thresholds[hopeful], rank)
            bounds[found.index] = 0
    return found


def _definite(residuals: Array, floors: Array) -> Array:
    if (residuals < -1e6 * floors).any():
        raise InputError(
            "The kernel is not positive definite on this data, so it has no low-rank Cholesky form. "
            "Leave out the rank, or choose another kernel."
        )
    return np.where(residuals > floors, residuals, 0.0)


def _captured(tiles: Tiles, rows: Any, found: Landmarks) -> Array:
    """The diagonal of K̂ at these rows."""
    if not len(found.index):
        return np.zeros(rows.shape[0])
    place, features_of = tiles.place, found.features(tiles)

    def squares(spans: list[slice]) -> Array:
        parts = (features_of(rows[span]) for span in spans)
        return np.concatenate([place.get(place.xp.linalg.vecdot(part, part)) for part in parts])

    return np.concatenate(list(place.map(squares, found.tasks(tiles, rows), "Landmarks")))


def _accept(tiles: Tiles, rows: Any, found: Landmarks, candidates: Array, thresholds: Array, rank: int) -> None:
    """Take each candidate in turn if its residual, after those just taken, is still above its threshold."""
    known, points = len(found.index), tiles.points(rows[candidates])
    features = np.zeros((len(candidates), 0))
    if known:
        features = tiles.place.get(tiles.between(points, tiles.points(found.rows))) @ found.mix
    residual = tiles.place.get(tiles.between(points, points)) - features @ features.T
    taken: list[int] = []
    columns = []
    for j, threshold in enumerate(thresholds):
        if residual[j, j] > threshold and known + len(taken) < rank:
            taken.append(j)
            columns.append(residual[:, j] / np.sqrt(residual[j, j]))
            residual -= np.outer(columns[-1], columns[-1])
    if not taken:
        return
    # The Cholesky factor grows by the rows [features, corner], and `mix` is its inverse, transposed.
    inverse = np.linalg.inv(np.triu(np.array(columns)[:, taken]))
    above = -(found.mix @ features[taken].T) @ inverse
    found.mix = np.block([[found.mix, above], [np.zeros((len(taken), known)), inverse]])
    found.index = np.append(found.index, candidates[taken])
    found.rows = rows[found.index]
