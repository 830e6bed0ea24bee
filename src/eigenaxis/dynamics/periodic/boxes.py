"""Periodic boxes, each held as three row vectors in Å."""

from itertools import product
from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array

# Files without a box often hold a stand-in such as 1 x 1 x 1 Å. No real one is this thin, or this dense.
LEAST_HEIGHT = 5.0
LEAST_VOLUME_PER_ATOM = 2.0

NEIGHBOURS = np.array(list(product((0, -1, 1), repeat=3)), float)


def box_vectors(lengths: Array, cosines: Array) -> Array:
    """Boxes (n, 3, 3) with a along x and b in the xy-plane, from the edges and the cosines of α, β and γ."""
    alpha, beta, gamma = np.where(np.abs(cosines) < 1e-6, 0, cosines).T
    boxes = np.zeros((len(lengths), 3, 3))
    with np.errstate(all="ignore"):
        sine = np.sqrt(1 - gamma**2)
        lean = (alpha - beta * gamma) / sine
        boxes[:, 0, 0], boxes[:, 1, 0], boxes[:, 1, 1] = 1, gamma, sine
        boxes[:, 2, 0], boxes[:, 2, 1], boxes[:, 2, 2] = beta, lean, np.sqrt(1 - beta**2 - lean**2)
        return boxes * lengths[:, :, None]


def from_dimensions(dimensions: Array) -> Array:
    """Boxes from rows of a, b, c in Å and α, β, γ in degrees."""
    dimensions = np.asarray(dimensions, np.float64)
    return box_vectors(dimensions[:, :3], np.cos(np.radians(dimensions[:, 3:])))


def given_boxes(box: Any, n_frames: int) -> Array:
    """A user's `box`: three lengths, those and three angles, or three vectors; one for all frames or one for each."""
    values = np.asarray(box, np.float64)
    single = values.ndim == 1 or (values.shape == (3, 3) and (n_frames != 3 or not values.all()))
    values = values[None] if single else values
    if len(values.shape) < 2 or values.shape[1:] not in ((3,), (6,), (3, 3)) or len(values) not in (1, n_frames):
        raise InputError(
            f"box has shape {np.shape(box)}. Give three lengths in Å, those and three angles in degrees, or three "
            f"vectors as rows: once, or for each of the {n_frames:,} frames."
        )
    if values.ndim == 2:
        values = from_dimensions(values) if values.shape[1] == 6 else values[:, :, None] * np.eye(3)
    return np.broadcast_to(values, (n_frames, 3, 3))


def inverses_and_heights(boxes: Array, n_atoms: int) -> tuple[Array, Array]:
    """Each box's inverse, and its least distance between opposite faces: infinite where there is no real box."""
    with np.errstate(all="ignore"):
        ahead, behind = boxes[:, [1, 2, 0]], boxes[:, [2, 0, 1]]
        normals = ahead[..., [1, 2, 0]] * behind[..., [2, 0, 1]] - ahead[..., [2, 0, 1]] * behind[..., [1, 2, 0]]
        volumes = np.einsum("ij,ij->i", boxes[:, 0], normals[:, 0])
        heights = np.abs(volumes) / np.sqrt(np.einsum("ijk,ijk->ij", normals, normals).max(axis=1))
        real = (heights >= LEAST_HEIGHT) & (np.abs(volumes) >= LEAST_VOLUME_PER_ATOM * n_atoms)
        inverses = np.ascontiguousarray(normals.transpose(0, 2, 1) / volumes[:, None, None])
    return inverses, np.where(real, heights, np.inf)


def shortest(steps: Array, box: Array | None) -> Array:
    """Each step's image in the central cell, which is the shortest for steps under half the box's height."""
    return steps if box is None else steps - np.rint(steps @ np.linalg.inv(box)) @ box
