"""How much noisier some rows are than others. Heavy tails and sparse columns make them so."""

import numpy as np

from eigenaxis.matrices.affine import ROWS, Affine
from eigenaxis.matrices.matrix import POOL_THRESHOLD, Matrix
from eigenaxis.matrices.placed import Placed
from eigenaxis.matrices.tiles import thin_product
from eigenaxis.model.decomposition import Spectrum
from eigenaxis.runtime.arrays import EPS, Array, even_spans
from eigenaxis.runtime.threads import ordered_map
from eigenaxis.significance.edges import unmixed, weight_histogram
from eigenaxis.significance.patterson import tail_sums

# Rows are measured with up to this many components taken out. Loadings can cost a pass, and most tests end by then.
FIRST_AXES = 16
MOST_ROWS, MOST_VALUES, RUNS = 4096, 2**25, 32


def sampled_spans(length: int, width: int) -> list[slice]:
    """Evenly spread runs of rows."""
    wanted = min(length, MOST_ROWS, max(RUNS, MOST_VALUES // max(width, 1)))
    runs = even_spans(length, RUNS if wanted < length else -(-length * width // (8 * POOL_THRESHOLD)))
    return [slice(run.start, run.start + max(1, (run.stop - run.start) * wanted // length)) for run in runs]


def sample_rows(matrix: Matrix, affine: Affine, axes: Array) -> tuple[Array, Array]:
    """The positions of some rows, and for each its squared scores followed by its squared residual."""
    local, basis, spans = Placed(matrix), np.ascontiguousarray(axes, affine.precision), sampled_spans(*matrix.shape)
    if matrix.cut_seconds(ROWS):  # Rows cut across this storage, so each run of them costs a pass.
        wanted = sum(span.stop - span.start for span in spans)
        spans = [slice(0, max(1, min(wanted, int(matrix.workspace // (3 * matrix.line_bytes(ROWS))))))]

    def squares(span: slice) -> Array:
        parts = []
        for _, tile in local.block(ROWS, span).tiles(affine.cut(ROWS, span), 16):
            scores, whole = thin_product(tile, basis), np.vecdot(tile, tile)
            left = whole - np.vecdot(scores, scores)
            if len(cancelled := np.flatnonzero(left < 1e4 * EPS[affine.precision] * whole)):
                residuals = tile[cancelled] - scores[cancelled] @ basis.T
                left[cancelled] = np.vecdot(residuals, residuals)
            parts.append(np.column_stack([np.square(scores, dtype=np.float64), left]))
        return np.concatenate(parts)

    return np.r_[tuple(spans)], np.concatenate(list(ordered_map(squares, spans, len(spans))))


def row_levels(squares: Array, spectrum: Spectrum, centered: bool) -> list[Array]:
    """A histogram of the rows' noise variances after 0, 1, ... components. It is empty where they seem alike.

    `squares` is from `sample_rows`, as shares of the total.
    """
    size, count = spectrum.n_rows, squares.shape[1] - 1
    sums, sums_of_squares = tail_sums(spectrum)
    leverage, histograms = np.full(len(squares), centered / size), []
    for index, left in enumerate(squares.T[::-1].cumsum(axis=0)[::-1]):
        usable = (left > 0) & (leverage < 0.99)
        if index >= spectrum.rank or not usable.any() or not sums[index] > 0:
            break
        levels = unmixed(left[usable], leverage[usable])
        levels /= levels.mean()
        # Gaussian rows of this spectrum scatter by chance, and the Tracy-Widom law allows for that much already.
        scatter = levels.var()
        flatness = sums_of_squares[index] / sums[index] ** 2 - (1 + scatter) / (size - centered - index)
        chance = 2 * max(flatness, 1 / spectrum.n_columns)
        histogram = None
        if scatter > chance * (1 + np.sqrt((2 + 6 * chance) / len(levels))):
            histogram = weight_histogram(1 + (levels - 1) * np.sqrt(1 - chance / scatter))
        histograms.append(np.empty((2, 0)) if histogram is None else histogram * [[1], [size / len(levels)]])
        if index < count:
            leverage = leverage + squares[:, index] / max(spectrum.shares[index], 1e-300)
    return histograms
