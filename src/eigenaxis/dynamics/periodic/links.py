"""The tree of short steps along which each frame is made whole.

It follows bonds, or the order of the file where there are none, and crosses between molecules where they touch most.
It is found once, on the first frame.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array, csgraph

from eigenaxis.dynamics.molecules.atoms import ALPHA_CARBON_STEP, COVALENT_BOND, Atoms
from eigenaxis.dynamics.periodic.boxes import shortest
from eigenaxis.dynamics.periodic.contacts import joining_edges
from eigenaxis.dynamics.periodic.repair import Links
from eigenaxis.runtime.arrays import Array

# Atoms between the wanted ones are read only where a step would otherwise pass this length, in Å.
LONGEST_STEP = 8.0
# A molecule of this size that is not selected may still hold together two that are.
LARGE_MOLECULE = 300


@dataclass(frozen=True)
class _Edges:
    """Pairs of atoms. The tree prefers a low cost; `bonded` marks the pairs that can never be far apart."""

    pairs: Array
    costs: Array
    bonded: Array

    def __add__(self, other: "_Edges") -> "_Edges":
        return _Edges(*(np.concatenate([getattr(self, key), getattr(other, key)]) for key in vars(self)))


def link(atoms: Atoms, bonds: Array, positions: Array, box: Array | None, height: float, wanted: Array) -> Links:
    """The links for the `wanted` among all the `atoms` of a system, which the first frame has at `positions`."""

    def lengths(pairs: Array) -> Array:
        return np.linalg.norm(shortest(positions[pairs[:, 0]] - positions[pairs[:, 1]], box), axis=1)

    count = len(atoms)
    if len(bonds) < count // 2:
        bonds = bonds[lengths(bonds) < LONGEST_STEP]  # A PDB file's few CONECT records go wrong when serials overflow.
    edges = _Edges(bonds, 1 + lengths(bonds) / 1000, np.ones(len(bonds), bool))
    for pairs, limit, bond in _implied_pairs(atoms):
        steps = lengths(pairs)
        close = steps <= limit
        # Where few pairs are as short as bonds, the order of the file is no chain, and those few are chance.
        bonded = (steps < bond) & (np.count_nonzero(steps < bond) > len(steps) / 4)
        edges += _Edges(pairs[close], 2 + steps[close], bonded[close])
    molecules = csgraph.connected_components(_graph(edges.pairs, edges.costs, count), directed=False)[1]
    selected = np.unique(molecules[wanted])
    if len(selected) > 1:
        sizes, carbons = np.bincount(molecules), np.bincount(molecules, atoms.names == "CA")
        joined = np.isin(np.arange(len(sizes)), selected) | (sizes >= LARGE_MOLECULE) | (carbons > 9)
        members = np.flatnonzero(joined[molecules])
        roots = members[np.unique(molecules[members], return_index=True)[1]]
        whole = _unwrapped(positions, box, _tree(edges, roots, count))
        probes = np.union1d(members[::8], np.union1d(roots, np.intersect1d(members, atoms.one_a_residue())))
        pairs, costs = joining_edges(positions[probes], whole[probes], molecules[probes], selected, box)
        edges += _Edges(probes[pairs], 1e6 + costs, np.zeros(len(pairs), bool))
    tree = _pruned(_tree(edges, wanted[:1], count), wanted, count)
    bonded = np.isin(_keys(tree, count), _keys(edges.pairs[edges.bonded], count))
    return _contracted(tree, lengths(tree), bonded, wanted, min(LONGEST_STEP, height / 4))


def _implied_pairs(atoms: Atoms) -> list[tuple[Array, float, float]]:
    """Pairs that the file's order suggests, with the length up to which one is followed, and counts as a bond."""
    together = atoms.residues[1:] == atoms.residues[:-1]
    within = np.flatnonzero(together)
    starts = np.append(0, np.flatnonzero(~together) + 1)
    ordinals = np.append(0, np.cumsum(~together))
    steps = np.diff(atoms.resids[starts])
    continued = np.append((atoms.chains[starts][1:] == atoms.chains[starts][:-1]) & (steps >= 0) & (steps <= 1), False)
    beads = np.flatnonzero(np.isin(atoms.names, ("CA", "BB")))
    beaded = np.flatnonzero((np.diff(ordinals[beads]) == 1) & continued[ordinals[beads[:-1]]])
    continued[ordinals[beads[beaded]]] = False
    # Other polymers: some atom of a residue is bonded to the first of the next. Water has too few atoms to count.
    ends = np.flatnonzero((continued & (np.diff(starts, append=len(atoms)) > 5))[ordinals])
    return [
        (np.stack([within, within + 1], axis=1), np.inf, COVALENT_BOND),
        (np.stack([beads[beaded], beads[beaded + 1]], axis=1), LONGEST_STEP, ALPHA_CARBON_STEP),
        (np.stack([ends, starts[ordinals[ends] + 1]], axis=1), COVALENT_BOND, 0.0),
    ]


def _graph(pairs: Array, costs: Array, count: int) -> coo_array:
    return coo_array((costs, (pairs[:, 0].astype(np.int32), pairs[:, 1].astype(np.int32))), shape=(count, count))


def _keys(pairs: Array, count: int) -> Array:
    return np.minimum(pairs[:, 0], pairs[:, 1]).astype(np.int64) * count + np.maximum(pairs[:, 0], pairs[:, 1])


def _tree(edges: _Edges, roots: Array, count: int) -> Array:
    """Rows of child and parent in the cheapest trees that hang from `roots`. Parents come before their children."""
    anchors = np.stack([np.full(len(roots), count), roots], axis=1)
    pairs, costs = np.concatenate([edges.pairs, anchors]), np.append(edges.costs, np.ones(len(roots)))
    graph = _graph(pairs, costs, count + 1).tocsr()
    reached = csgraph.breadth_first_order(graph, count, directed=False, return_predecessors=False)
    order, parents = csgraph.breadth_first_order(csgraph.minimum_spanning_tree(graph[reached][:, reached]), 0, False)
    children = order[parents[order] > 0]
    return np.stack([reached[children], reached[parents[children]]], axis=1).astype(np.int64)


def _unwrapped(positions: Array, box: Array | None, tree: Array) -> Array:
    whole = positions[None].copy()
    if box is not None:
        Links(np.arange(len(positions)), tree, np.zeros(len(tree), bool)).make_whole(whole, box[None], len(positions))
    return whole[0]


def _pruned(tree: Array, wanted: Array, count: int) -> Array:
    """Without the branches that lead to no wanted atom."""
    needed = np.isin(np.arange(count), wanted).tolist()
    for child, parent in tree[::-1].tolist():
        if needed[child]:
            needed[parent] = True
    return tree[np.array(needed)[tree[:, 0]]]


def _contracted(tree: Array, lengths: Array, bonded: Array, wanted: Array, longest: float) -> Links:
    """Step over unwanted atoms, as long as the path between two kept ones is no longer than `longest`."""
    kept = set(wanted.tolist())
    # For each atom: the kept atom before it, the length of the path from there, and whether that is all bonds.
    paths: dict[int, tuple[int, float, bool]] = {}
    for (child, parent), length, bond in zip(tree.tolist(), lengths.tolist(), bonded.tolist(), strict=True):
        if parent not in kept and paths[parent][1] + length > longest:
            kept.add(parent)
        start, before, all_bonds = (parent, 0.0, True) if parent in kept else paths[parent]
        paths[child] = (start, before + length, all_bonds and bond)
    steps = np.array([(atom, start, bond) for atom, (start, _, bond) in paths.items() if atom in kept], np.int64)
    atoms, steps = np.array(sorted(kept)), steps.reshape(-1, 3)
    return Links(atoms, np.searchsorted(atoms, steps[:, :2]), steps[:, 2].astype(bool))
