"""Which periodic images of several molecules belong together."""

import numpy as np
from scipy.sparse import coo_array, csgraph
from scipy.spatial import KDTree

from eigenaxis.dynamics.periodic.boxes import NEIGHBOURS, shortest
from eigenaxis.runtime.arrays import Array

CONTACT = 9.0
# Contacts that the file already shows count this much more than those across the boundary, so that a whole complex
# stays as it is in a crystal's cell, or in a box that no longer suits frames which were rotated.
AS_STORED = 4


def joining_edges(
    stored: Array, whole: Array, molecules: Array, selected: Array, box: Array | None
) -> tuple[Array, Array]:
    """Pairs of atoms that tie the `selected` molecules into one body, and their costs, which are lower where surer.

    The atoms are a sample of each molecule, at their `stored` positions and with each molecule `whole`.
    """
    pairs, costs = _interfaces(stored, whole, molecules, box)
    count = molecules.max() + 1
    touching = coo_array((np.ones(len(pairs)), tuple(molecules[pairs].T)), shape=(count, count))
    clusters = csgraph.connected_components(touching, directed=False)[1]
    by_size = selected[np.argsort(-np.bincount(molecules)[selected], kind="stable")]
    leaders = by_size[np.sort(np.unique(clusters[by_size], return_index=True)[1])]
    centres = _central(whole, molecules)[np.searchsorted(np.unique(molecules), leaders)]
    apart = centres[_nearest_first(stored[centres], box)]
    return np.concatenate([pairs, apart]), np.append(costs, np.full(len(apart), 2.0))


def _interfaces(stored: Array, whole: Array, molecules: Array, box: Array | None) -> tuple[Array, Array]:
    """A pair from the middle of each interface between two molecules' images, with 1 / its number of contacts."""
    first, second, steps = _close_pairs(stored, box)
    between = molecules[first] < molecules[second]
    first, second, steps = first[between], second[between], steps[between]
    if not len(first):
        return np.empty((0, 2), int), np.empty(0)
    shifts = whole[first] + steps - whole[second]
    cells = np.rint(shifts if box is None else shifts @ np.linalg.inv(box)).astype(int)
    keys = np.column_stack([molecules[first], molecules[second], cells])
    interfaces = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    shown = np.abs(stored[second] - stored[first] - steps).max(axis=1) < 1
    chosen = _central(whole[first] + steps / 2, interfaces)
    return np.stack([first[chosen], second[chosen]], axis=1), 1 / np.bincount(interfaces, np.where(shown, AS_STORED, 1))


def _close_pairs(positions: Array, box: Array | None) -> tuple[Array, Array, Array]:
    """Ordered pairs within CONTACT of each other, with the step from the first to that image of the second."""
    inside, images, owners = positions, positions, np.arange(len(positions))
    if box is not None:
        inverse = np.linalg.inv(box)
        fractions = positions @ inverse % 1
        shifted = fractions + NEIGHBOURS[:, None]
        near = (np.abs(shifted - 0.5) <= 0.5 + CONTACT * np.linalg.norm(inverse, axis=0)).all(axis=2)
        inside, images, owners = fractions @ box, shifted[near] @ box, near.nonzero()[1]
    found = KDTree(inside).sparse_distance_matrix(KDTree(images), CONTACT, output_type="ndarray")
    return found["i"], owners[found["j"]], images[found["j"]] - inside[found["i"]]


def _central(points: Array, groups: Array) -> Array:
    """For each group, in ascending order, the member nearest its centre."""
    sizes = np.maximum(np.bincount(groups), 1)
    centres = np.stack([np.bincount(groups, axis) / sizes for axis in points.T], axis=1)
    order = np.lexsort((np.linalg.norm(points - centres[groups], axis=1), groups))
    return order[np.unique(groups[order], return_index=True)[1]]


def _nearest_first(points: Array, box: Array | None) -> Array:
    """The edges of the shortest tree through `points`, by Prim's method."""
    distances, nearest = np.full(len(points), np.inf), np.zeros(len(points), int)
    outside, edges, last = np.arange(len(points)) > 0, [], 0
    while outside.any():
        lengths = np.linalg.norm(shortest(points - points[last], box), axis=1)
        closer = lengths < distances
        distances[closer], nearest[closer] = lengths[closer], last
        last = int(np.where(outside, distances, np.inf).argmin())
        outside[last] = False
        edges.append((last, nearest[last]))
    return np.array(edges, int).reshape(-1, 2)
