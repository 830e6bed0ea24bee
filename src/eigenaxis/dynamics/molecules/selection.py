"""The atoms of a fit, and how to find them again in other input."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from eigenaxis.dynamics.molecules.atoms import Atoms
from eigenaxis.dynamics.molecules.system import System
from eigenaxis.dynamics.molecules.topology import Topology
from eigenaxis.dynamics.periodic.repair import Links
from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array

# Residue names differ between force fields and mutants, but mostly different ones mean that the numbering has shifted.
LEAST_AGREEMENT = 0.7


@dataclass(frozen=True)
class Selection:
    """atoms: those that the analysis uses, of the `n_atoms` in the system. texts: the selections that gave them."""

    atoms: Atoms
    n_atoms: int
    texts: tuple[str | None, ...]
    whole: bool
    links: Links

    def __post_init__(self) -> None:
        read = self.links.atoms
        if not (np.isin(self.atoms.indices, read).all() and (np.diff(read, prepend=-1, append=self.n_atoms) > 0).all()):
            raise ValueError("the selected atoms lie outside their system")

    def only(self, positions: Array, text: str | None) -> "Selection":
        return replace(self, atoms=self.atoms[positions], texts=(text,))

    def locate(self, system: System) -> tuple[Array, Links]:
        """The index of each of these atoms in `system`, and the links that make them whole there."""
        atoms, topology = self.atoms, system.topology
        bare = (atoms.resnames == "UNK").all()
        if not bare:
            system.check_units()
        unnamed = topology is None or bare
        if system.n_atoms == self.n_atoms and (unnamed or _same_atoms(atoms, system.atoms[atoms.indices])):
            return atoms.indices, self.links
        if topology is not None:
            found = self._by_number(topology)
            indices = self._by_order(topology) if found is None else found
            return indices, system.links(indices, self.whole)
        if system.n_atoms != len(atoms):
            raise InputError(
                f"The atom counts differ: {system.name} has {system.n_atoms:,} atoms, but the fit used {len(atoms):,} "
                f"of {self.n_atoms:,}. Give the trajectory's own topology before it."
            )
        indices = np.arange(len(atoms))
        return indices, system.links(indices, self.whole, atoms)

    def _by_number(self, topology: Topology) -> Array | None:
        """By residue number and atom name, and by chain if those leave a choice."""
        ours, theirs = self.atoms, topology.atoms
        sizable = (np.bincount(theirs.residues)[theirs.residues] > 5) | np.isin(theirs.resnames, ours.resnames)
        theirs = theirs[topology.first_locations(np.flatnonzero(sizable & np.isin(theirs.names, ours.names)))[0]]
        for keys in (("resids", "names", "chains"), ("resids", "names")):
            wanted, offered = (_groups(*(getattr(atoms, key) for key in keys)) for atoms in (ours, theirs))
            if all(len(offered[key]) == len(positions) for key, positions in wanted.items()):
                found = np.empty(len(ours), int)
                for key, positions in wanted.items():
                    found[positions] = offered[key]
                if _same_atoms(ours, theirs[found]):
                    return theirs.indices[found]
        return None

    def _by_order(self, topology: Topology) -> Array:
        """By selecting again, and pairing the residues in order."""
        selected = np.concatenate([topology.select(text) for text in self.texts])
        ours, everything = self.atoms, topology.atoms
        theirs = everything[np.isin(everything.residues, everything.residues[selected])]
        our_order, their_order = (np.unique(atoms.residues, return_inverse=True)[1] for atoms in (ours, theirs))
        if our_order.max() != their_order.max():
            raise InputError(
                f"The selection covers {their_order.max() + 1:,} residues in {topology.name}, "
                f"but {our_order.max() + 1:,} in the fit. "
                "Give the same molecule, or fit again with a --select of the residues that both have."
            )
        offered = _groups(their_order, theirs.names)
        found = [offered[key].pop(0) if offered[key] else -1 for key in _keys(our_order, ours.names)]
        if -1 in found:
            raise InputError(
                f"{topology.name} lacks the atom {ours.labels()[found.index(-1)]} of the fit. "
                "Give the same molecule, or fit again with a --select of the atoms that both have."
            )
        return theirs.indices[found]


def _same_atoms(ours: Atoms, theirs: Atoms) -> bool:
    return bool((ours.names == theirs.names).all() and (ours.resnames == theirs.resnames).mean() >= LEAST_AGREEMENT)


def _keys(*columns: Array) -> Iterable[Hashable]:
    return zip(*(column.tolist() for column in columns), strict=True)


def _groups(*columns: Array) -> defaultdict[Hashable, list[int]]:
    groups = defaultdict(list)
    for position, key in enumerate(_keys(*columns)):
        groups[key].append(position)
    return groups
