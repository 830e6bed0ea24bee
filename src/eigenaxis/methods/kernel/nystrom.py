"""Kernel PCA of many points, as PCA of the features that a few landmarks give them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.places import Place
from eigenaxis.methods.components import axis_signs
from eigenaxis.methods.kernel.definition import STATIONARY, Kernel
from eigenaxis.methods.kernel.evidence import accuracy_of
from eigenaxis.methods.kernel.expansion import Basis, Expansion
from eigenaxis.methods.kernel.families import tiles_for
from eigenaxis.methods.kernel.model import KernelModel
from eigenaxis.methods.kernel.pivots import Landmarks, choose_landmarks
from eigenaxis.methods.kernel.tiles import Tiles
from eigenaxis.runtime.arrays import EPS64, Array
from eigenaxis.runtime.memory import available_memory, format_size
from eigenaxis.runtime.threads import thread_count
from eigenaxis.solvers.eigenpairs import Tolerance
from eigenaxis.solvers.methods import Seed, top_of_matrix


@dataclass
class FeatureSums:
    """FᵀF and Fᵀ·targets for the landmarks' features F."""

    landmarks: Landmarks
    kernel: Kernel
    gram: Array
    products: Array


def feature_sums(
    kernel: Kernel, rows: Any, targets: Array, rank: int, seed: Seed, place: Place, memory: int | None
) -> FeatureSums:
    if kernel.name == "precomputed":
        raise InputError("A precomputed kernel is at hand already, and needs no low-rank form. Leave out the rank.")
    if kernel.definite is False:
        raise InputError(
            f"A low-rank form needs a positive definite kernel, and this {kernel.name} kernel is not one. "
            "Leave out the rank, or choose rbf, laplacian, or poly with a whole degree and coef0 of 0 or more."
        )
    rank = min(rank, rows.shape[0])
    needed, limit = 8 * (4 + 2 * thread_count()) * rank**2, memory or available_memory()
    if needed > max(limit, 2**25):
        raise InputError(
            f"A rank of {rank:,} needs {format_size(needed)}, but there is {format_size(limit)}. Give a lower rank."
        )
    if kernel.name in STATIONARY:
        kernel = replace(kernel, anchored=False)  # k − 1 is not positive definite.
    tiles = tiles_for(kernel, place, rows.shape[0] * rank)
    landmarks = choose_landmarks(tiles, rows, rank, np.random.default_rng(seed))
    return FeatureSums(landmarks, kernel, *_sums(tiles, rows, targets, landmarks))


def _sums(tiles: Tiles, rows: Any, targets: Array, landmarks: Landmarks) -> tuple[Array, Array]:
    place, mix, rank = tiles.place, landmarks.mix, len(landmarks.mix)
    gram, products = np.zeros((rank, rank)), np.zeros((rank, targets.shape[1]))
    if not rank:
        return gram, products
    # Mixing the sums instead of every row saves two thirds of the work, but squares the landmarks' condition.
    mix_last = np.vdot(mix, mix) * landmarks.trace / rows.shape[0] < 1e6
    features_of = landmarks.features(tiles, mixed=not mix_last)

    def sums(spans: list[slice]) -> tuple[Array, Array]:
        squares, crossed = 0, 0
        for span in spans:
            features = features_of(rows[span])
            squares, crossed = squares + features.T @ features, crossed + features.T @ place.put(targets[span])
        return place.get(squares), place.get(crossed)

    for part, product in place.map(sums, landmarks.tasks(tiles, rows), "Features"):
        gram += part
        products += product
    tiles.kernel.refuse_nonfinite(gram)
    return (mix.T @ gram @ mix, mix.T @ products) if mix_last else (gram, products)


def low_rank_components(
    kernel: Kernel, rows: Any, count: int, rank: int, tolerance: Tolerance, seed: Seed, place: Place, memory: int | None
) -> tuple[KernelModel, Array]:
    """The model and the scores.

    K − K̂ is positive semidefinite, so no eigenvalue is overstated, and together they fall short by its trace at most.
    """
    size = rows.shape[0]
    sums = feature_sums(kernel, rows, np.ones((size, 1)), rank, seed, place, memory)
    landmarks, means = sums.landmarks, sums.products[:, 0] / size
    residual = max(landmarks.trace - float(sums.gram.trace()), 0.0)
    # Padding with zeros gives null components where the landmarks ran out early.
    padding = max(count - len(means), 0)
    covariance = np.pad(sums.gram - size * np.outer(means, means), (0, padding))
    pairs = top_of_matrix(covariance, count, tolerance, seed, 256 * EPS64 * landmarks.trace)
    values = np.where(pairs.values[:count] > pairs.rounding, pairs.values[:count], 0.0)
    axes = pairs.vectors[: len(means), :count] * (values > 0)
    expansion = Expansion(sums.kernel, Basis.of(landmarks.rows), landmarks.mix @ axes, -means @ axes)
    scores = expansion.at(place, rows)
    signs = np.concatenate([axis_signs(scores[:, [j]]) for j in range(count)])
    scores *= signs
    expansion = replace(expansion, coefficients=expansion.coefficients * signs, offset=expansion.offset * signs)
    accuracy = accuracy_of(values, pairs, tolerance, ["nystrom in float64"], 2, residual)
    total = float(covariance.trace()) + residual
    return KernelModel(sums.kernel, size, values, total, accuracy, expansion, residual=residual), scores
