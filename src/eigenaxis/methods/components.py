"""From a solver's eigenpairs to checked components and their scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from eigenaxis.matrices.affine import ROWS
from eigenaxis.matrices.places import HOST
from eigenaxis.matrices.view import Side, View
from eigenaxis.methods.score_precision import float32_map, score_errors
from eigenaxis.model.decomposition import scaled_scores
from eigenaxis.runtime.arrays import EPS, EPS64, FLOAT32, Array, column_norms, float_type, multiply_in_place, spans_of
from eigenaxis.solvers.eigenpairs import Eigenpairs, Tolerance, solver_rounding, value_errors
from eigenaxis.solvers.methods import gram_rounding
from eigenaxis.solvers.orthogonal import complete, graded_root, orthonormalize


@dataclass(slots=True)
class Components:
    """Eigenvalues of AᵀA with their absolute errors and residuals. Null components come last and are zero."""

    values: Array
    axes: Array
    scores: Any
    errors: Array
    residuals: Array
    affine: Any = None
    """The map that scores are computed with."""


def components(side: Side, pairs: Eigenpairs, count: int, tolerance: Tolerance, scored: bool) -> Components | None:
    """The first `count` components, or None if these pairs cannot give them within the tolerance."""
    view = side.view
    found = min(count, view.rank, pairs.vectors.shape[1])
    values, residuals = np.maximum(pairs.values[:found], 0), pairs.residuals[:found]
    vectors, following = pairs.vectors[:, :found], pairs.after(found)
    errors = pairs.rounding + (value_errors(values, residuals, following) if np.count_nonzero(residuals) else residuals)
    draft = Components(values, vectors, None, errors, residuals + pairs.rounding)
    if not pairs.exact and (lifted := _from_gram_of_rows(side, draft, tolerance)):
        return _finish(view, lifted, count, tolerance, scored=scored)
    # In float32 the errors of alike columns can add up, to a multiple of eps·λ₁. The scores show whether they did.
    worst = gram_rounding(view, values[0]) if side.precision == FLOAT32 and found else 0.0
    if pairs.exact or not np.count_nonzero(errors + worst > tolerance.variance * values):
        draft.axes = principal_axes(side, vectors)
        return _finish(view, draft, count, tolerance, scored=scored)
    whole = found == view.live_count
    limits = tolerance.variance * values
    if not whole and (errors > limits).any() and (_refined_errors(values, draft.residuals, following) > limits).any():
        return None
    draft.axes = principal_axes(side, vectors)
    return _measured(view, draft, None if whole else following, count, tolerance)


def _from_gram_of_rows(side: Side, draft: Components, tolerance: Tolerance) -> Components | None:
    """Axes and scores in one pass, if AAᵀ is at hand and accurate enough. `draft.axes` holds its eigenvectors U.

    With W = AᵀU, the axes are W·M for the M that makes them orthonormal, and the scores are AAᵀ·U·M.
    """
    view, values = side.view, draft.values
    if side.axis == ROWS or side.axis not in view.grams or view.affine.rows is not None or not len(values):
        return None
    if gram_rounding(view, values[0]) >= tolerance.residual * values[-1]:
        return None
    if (draft.errors > tolerance.variance * values).any():
        return None
    axes = side.times(draft.axes)
    gram = HOST.gram(axes)
    errors = np.maximum(draft.errors, _departures(gram, values))
    if not (errors <= tolerance.variance * values).all():
        return None
    norms = np.sqrt(values)
    mix = np.linalg.inv(np.linalg.cholesky(gram / norms / norms[:, None])).T / norms[:, None]
    multiply_in_place(axes, mix)
    signs = axis_signs(axes)
    axes *= signs
    scores = view.matrix.hold_scores(side.gram() @ (draft.axes @ (mix * signs)))
    return Components(values, axes, scores, errors, draft.residuals)


def _measured(
    view: View, draft: Components, following: float | None, count: int, tolerance: Tolerance
) -> Components | None:
    """Check the values against the scores' own Gram matrix, and correct them by it if they fall short."""
    values, precision = draft.values, view.affine.precision
    if (
        precision == FLOAT32
        and (score_errors(precision, view.norms, values, draft.axes) > tolerance.variance * values).any()
    ):
        return None
    view.passes += 1
    draft.scores, gram = view.matrix.project(view.affine, draft.axes, gram=True)
    assert gram is not None
    draft.errors = np.maximum(draft.errors, _departures(gram, values))
    if (draft.errors <= tolerance.variance * values).all():
        return _finish(view, draft, count, tolerance)
    # Only coupling to later components stands for coupling to those left out.
    draft.residuals = np.maximum(draft.residuals, 2 * np.abs(np.triu(gram - np.diag(values))).max(axis=1))
    return _refine(view, draft, gram, following, count, tolerance)


def _departures(gram: Array, values: Array) -> Array:
    """The error in each value, from how far a Gram matrix that should be diag(values) is from it."""
    scale = np.sqrt(np.maximum(values, 1e-300))
    return 2 * values * column_norms((gram - np.diag(values)) / scale / scale[:, None])


def _refined_errors(values: Array, residuals: Array, following: float) -> Array:
    """Errors after a Rayleigh-Ritz step, where the following eigenvalue is as uncertain as the last."""
    return value_errors(values, residuals, max(following, 0.0) + residuals[-1])


def _refine(
    view: View, draft: Components, gram: Array, following: float | None, count: int, tolerance: Tolerance
) -> Components | None:
    """Rayleigh-Ritz on the scores' Gram matrix, which squares the error. With all axes in hand it removes it."""
    values, mix, left = _mended(draft, gram, tolerance)
    axes = draft.axes
    multiply_in_place(axes, mix)
    mixed = np.sqrt(gram.diagonal()) @ np.abs(mix)
    errors = left + gram_rounding(view, 1.0) * mixed**2
    errors += score_errors(view.affine.precision, view.norms, values, axes)
    if following is not None:
        errors += _refined_errors(values, draft.residuals, following)
    accurate = errors <= tolerance.variance * values + 100 * EPS64 * np.sqrt(values[0] * values)
    # Stored scores are rotated, so those in float32 must not be small differences of large ones.
    accurate &= EPS[float_type(view.matrix.dtype)] * mixed <= tolerance.residual * np.sqrt(values) / 8
    if not (accurate | (values + errors <= _null_limits(view, values, axes))).all():
        return None
    signs = axis_signs(axes)
    axes *= signs
    return _finish(view, Components(values, axes, draft.scores, errors, draft.residuals), count, tolerance, mix * signs)


def _mended(draft: Components, gram: Array, tolerance: Tolerance) -> tuple[Array, Array, Array]:
    """Values, the rotation that gives them, and the errors left by not rotating those far above any that fell short."""
    values, count = draft.values.copy(), len(gram)
    short = values[draft.errors > tolerance.variance * values].max(initial=0)
    head = int(np.count_nonzero(values > 100 * short)) if count > 64 and short else 0
    mix, left = np.eye(count), np.append(draft.errors[:head], np.zeros(count - head))
    values[head:], mix[head:, head:] = _graded_eigh(gram[head:, head:], tolerance)
    coupling, gaps = np.abs(gram[:head] @ mix[:, head:]), np.abs(values[:head, None] - values[head:])
    left[head:] = value_errors(gaps, coupling, 0.0).sum(axis=0)
    return values, mix, left


def _graded_eigh(gram: Array, tolerance: Tolerance) -> tuple[Array, Array]:
    """Eigenpairs of a nearly diagonal Gram matrix whose entries may span many orders of magnitude."""
    diagonal = gram.diagonal()
    if solver_rounding(diagonal.max()) < tolerance.variance * diagonal.min() / 8:
        values, vectors = np.linalg.eigh(gram)
        return np.maximum(values[::-1], 0), vectors[:, ::-1]
    # The SVD of a square root errs by eps·σ₁ and not eps·σ₁².
    _, singular_values, rows = np.linalg.svd(graded_root(gram))
    return singular_values**2, rows.T


def principal_axes(side: Side, vectors: Array) -> Array:
    """Loadings from eigenvectors of either side. Those of the rows' side cost a pass."""
    if side.axis == ROWS:
        axes = side.widen(vectors).astype(side.precision, order="C")
    else:
        axes, live = orthonormalize(side.times(vectors).astype(side.precision, copy=False)), side.view.live
        if axes[~live].any():  # Householder's method spread a null axis over the constant columns.
            axes[live], axes[~live] = orthonormalize(axes[live]), 0
    axes *= axis_signs(axes)
    return axes


def axis_signs(axes: Array) -> Array:
    """Signs that make positive the first loading within 0.1% of the largest. Exact ties would flip on rounding."""
    if axes.size > 2**22 and axes.shape[1] > 64:  # Keep the temporaries small.
        return np.concatenate([axis_signs(axes[:, span]) for span in spans_of(axes.shape[1], 64)])
    sizes = np.abs(axes)
    leaders = (sizes >= 0.999 * sizes.max(axis=0)).argmax(axis=0)
    return np.sign(axes[leaders, np.arange(axes.shape[1])])


def _null_limits(view: View, values: Array, axes: Array) -> Array:
    """The σ² up to which rounding, of the input or of float64, could have made each component."""
    from_input = 2 * view.matrix.rounding * column_norms(axes, view.stored_norms)
    return np.maximum(from_input**2, (100 * EPS64) ** 2 * values[0])


def _finish(
    view: View, draft: Components, count: int, tolerance: Tolerance, rotation: Array | None = None, scored: bool = True
) -> Components:
    """Zero the null components and put them last, pad to `count`, and bring the scores into line."""
    values, found = draft.values, len(draft.values)
    ceiling = (2 * view.matrix.rounding) ** 2 * float(view.stored_norms @ view.stored_norms)
    real = None
    if found and values[-1] <= max(ceiling, (100 * EPS64) ** 2 * values[0]):
        real = values > _null_limits(view, values, draft.axes)
    if found < count or (real is not None and not real.all()):
        real = np.ones(found, bool) if real is None else real
        order, kept = np.argsort(~real, kind="stable"), int(real.sum())
        draft.values, draft.errors, draft.residuals = (
            np.append(vector[real], np.zeros(count - kept)) for vector in (values, draft.errors, draft.residuals)
        )
        draft.axes = complete(draft.axes if real[:kept].all() else draft.axes[:, order], count)
        draft.axes[:, found:] *= axis_signs(draft.axes[:, found:])
        if draft.scores is not None:
            chosen = (np.eye(found) if rotation is None else rotation)[:, real]
            rotation = np.pad(chosen, [(0, 0), (0, count - kept)])
    draft.affine = view.affine
    if float_type(view.matrix.dtype) == FLOAT32:
        draft.affine = float32_map(view.affine, view.count, view.norms, draft.values, draft.axes, tolerance)
    if not scored:
        return draft
    if draft.scores is None:
        view.passes += 1
        draft.scores = scaled_scores(view.matrix, draft.affine, draft.axes, draft.values > 0)
    if view.gain != 1:
        rotation = (np.eye(count) if rotation is None else rotation) / view.gain
    if rotation is not None:
        draft.scores = view.matrix.rotate(draft.scores, rotation)
    return draft


def tied_values(values: Array, following: float, tolerance: Tolerance) -> Array:
    """Marks the values that a neighbour, or the one that follows them, equals within the tolerance."""
    close = np.concatenate([values[1:], [following]])[: len(values)] >= (1 - 2 * tolerance.variance) * values
    if np.count_nonzero(close):
        close[1:] |= close[:-1].copy()
    return close
