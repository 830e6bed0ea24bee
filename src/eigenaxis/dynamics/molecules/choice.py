"""Which atoms an analysis uses, and for what."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from eigenaxis.dynamics.molecules.atoms import COVALENT_BOND, Atoms
from eigenaxis.dynamics.molecules.system import System
from eigenaxis.dynamics.molecules.topology import Topology
from eigenaxis.dynamics.periodic.boxes import shortest
from eigenaxis.errors import InputError
from eigenaxis.model.changes import Change
from eigenaxis.runtime.arrays import Array


@dataclass(frozen=True)
class Choice:
    """`analysed` and `fitted` are positions in `atoms`. For torsions, `analysed` has a row of four for each."""

    atoms: Atoms
    analysed: Array
    fitted: Array
    weighted: bool
    texts: tuple[str | None, ...]
    column_labels: list[str]
    changes: list[Change]


def choose_atoms(system: System, select: str | None, fit_select: str | None, mass: bool, masses: Any) -> Choice:
    texts = {"select": select} if fit_select is None else {"select": select, "fit_select": fit_select}
    topology, changes = system.topology, list[Change]()
    if topology is None and select is None and fit_select is None:
        groups = [np.arange(system.n_atoms)]
        used = groups[0]
    else:
        topology = _needed(system, "A selection")
        groups = [topology.select(text, option) for option, text in texts.items()]
        used, changes = topology.first_locations(np.unique(np.concatenate(groups)))
    atoms, weighted = system.atoms[used], bool(mass) and (topology is not None or masses is not None)
    values = np.ones(len(used))
    if weighted and masses is not None:
        values = _given_masses(masses, system.n_atoms)[used]
    elif weighted and topology is not None:
        values, filled = topology.masses(used)
        changes += filled
    atoms = replace(atoms, masses=values)
    if len(massless := atoms[values <= 0]):
        changes.append(Change.naming("dropped", massless.labels(), "atoms", "sites without mass"))
        atoms = atoms[values > 0]
    analysed, fitted = (np.flatnonzero(np.isin(atoms.indices, group)) for group in (groups[0], groups[-1]))
    if not (len(analysed) and len(fitted)):
        raise InputError(f"The selected atoms of {system.name} have no mass. Select others, or give --no-mass.")
    names = atoms[analysed].labels() if topology else (analysed + 1).tolist()
    labels = [f"{name}:{axis}" for name in names for axis in "xyz"]
    return Choice(atoms, analysed, fitted, weighted, tuple(texts.values()), labels, changes)


def _given_masses(masses: Any, n_atoms: int) -> Array:
    values = np.asarray(masses)
    if values.shape != (n_atoms,) or values.dtype.kind not in "fiu" or not (np.isfinite(values) & (values >= 0)).all():
        raise InputError(f"masses cannot be used. Give one number in u, 0 or more, for each of the {n_atoms:,} atoms.")
    return values.astype(np.float64)


def _needed(system: System, purpose: str) -> Topology:
    if system.topology is None:
        raise InputError(f"{purpose} needs the atoms' names. Give a topology before the coordinates.")
    return system.topology


def choose_torsions(system: System, select: str | None) -> Choice:
    """φ and ψ of each selected residue, wherever a peptide bond joins it to the neighbour that the angle needs."""
    topology, everything = _needed(system, "Dihedral PCA"), system.atoms
    residues = np.unique(everything.residues[topology.select(select)])
    # One more place, of -1, stands for the residues before the first and after the last.
    n, ca, c = (_by_residue(everything, name) for name in ("N", "CA", "C"))
    phi = np.stack([c[residues - 1], n[residues], ca[residues], c[residues]], axis=1)
    psi = np.stack([n[residues], ca[residues], c[residues], n[residues + 1]], axis=1)
    quadruples = np.stack([phi, psi], axis=1).reshape(-1, 4)
    bonds = np.linalg.norm(shortest(np.diff(system.positions[quadruples], axis=1), system.box), axis=2)
    present = (quadruples >= 0).all(axis=1)
    real = present & (bonds < COVALENT_BOND + 0.3).all(axis=1)
    if not real.any():
        raise InputError(
            f"The selected residues of {system.name} have no φ or ψ. These need the bonded backbone atoms N, CA and C."
        )
    owners = everything[ca[residues]].residue_labels()
    if len(set(owners)) < len(owners):
        owners = [f"{owner}#{residue}" for owner, residue in zip(owners, residues.tolist(), strict=True)]
    angles = np.array([f"{owner}:{angle}" for owner in owners for angle in ("phi", "psi")])
    broken = Change.naming("dropped", angles[present & ~real], "angles", "at a break in the chain")
    used, analysed = np.unique(quadruples[real], return_inverse=True)
    labels = [f"{angle}:{function}" for angle in angles[real].tolist() for function in ("cos", "sin")]
    atoms = replace(everything[used], masses=np.ones(len(used)))
    return Choice(atoms, analysed.reshape(-1, 4), np.empty(0, int), False, (select,), labels, [broken])


def _by_residue(atoms: Atoms, name: str) -> Array:
    found = np.full(atoms.residues.max() + 2, -1)
    named = np.flatnonzero(atoms.names == name)
    residues, first = np.unique(atoms.residues[named], return_index=True)
    found[residues] = named[first]
    return found
