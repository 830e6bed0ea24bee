"""How well PC1 and PC2 mirror the map: a Procrustes fit (Wang et al., 2010)."""

from dataclasses import dataclass

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array

PERMUTATIONS = 999


@dataclass(frozen=True)
class Geography:
    """PC1 and PC2 after the rotation, reflection, scaling and shift that bring them nearest to the `coordinates`.

    similarity: √(1 − D), where D is the share of the map's sum of squares that is left. 1 is a perfect match.
    p_value:    the share of random assignments of samples to places that fit as well; 0.001 at the least.
    """

    coordinates: Array
    fitted: Array
    similarity: float
    p_value: float
    n_samples: int

    def summary(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in ("similarity", "p_value", "n_samples")}

    def __str__(self) -> str:
        return (
            f"PC1 and PC2 fit the map of {self.n_samples:,} samples with a Procrustes similarity of "
            f"{self.similarity:.3f} (permutation p = {self.p_value:.3g})"
        )


def procrustes(scores: Array, coordinates: Array) -> Geography:
    if scores.shape[1] < 2:
        raise InputError("A fit to the map needs 2 components. Raise -k, or leave out --coordinates.")
    known = np.isfinite(coordinates).all(axis=1) & np.isfinite(scores[:, 0])
    if len(np.unique(coordinates[known], axis=0)) < 2 or known.sum() < 3:
        raise InputError("A fit to the map needs 3 samples from at least 2 places. Give more coordinates.")
    coordinates = _across_the_date_line(coordinates)
    points, centre = scores[:, :2] - scores[known, :2].mean(axis=0, dtype=np.float64), coordinates[known].mean(axis=0)
    source, target = points[known], coordinates[known] - centre
    left, sizes, right = np.linalg.svd(source.T @ target)
    rng = np.random.default_rng(0)
    by_chance = np.stack([source.T @ target.take(rng.permutation(len(target)), axis=0) for _ in range(PERMUTATIONS)])
    as_good = np.count_nonzero(np.linalg.svd(by_chance, compute_uv=False).sum(axis=1) >= sizes.sum() * (1 - 1e-12))
    size = float(np.linalg.norm(source)) or 1.0
    return Geography(
        coordinates,
        points @ left @ right * sizes.sum() / size**2 + centre,
        float(sizes.sum() / (size * np.linalg.norm(target))),
        (int(as_good) + 1) / (PERMUTATIONS + 1),
        len(target),
    )


def _across_the_date_line(coordinates: Array) -> Array:
    """Longitudes from 0 to 360, if the places lie much closer together that way, as in the Pacific."""
    east = coordinates[:, 0]
    if np.nanmax(np.abs(east)) > 180 or np.nanmin(east) > -90 or np.nanstd(east % 360) > np.nanstd(east) / 2:
        return coordinates
    return np.column_stack([east % 360, coordinates[:, 1]])
