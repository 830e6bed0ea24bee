"""Topologies and selections, through MDAnalysis."""

import os
from functools import cached_property
from typing import Any

import numpy as np

from eigenaxis.dynamics.molecules.atoms import ALPHA_CARBON_STEP, Atoms
from eigenaxis.dynamics.readers import binary_format
from eigenaxis.dynamics.readers.run import reading
from eigenaxis.dynamics.readers.screening import screen
from eigenaxis.errors import InputError
from eigenaxis.model.changes import Change
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.extras import require
from eigenaxis.runtime.files import PathLike
from eigenaxis.runtime.options import flag

TOPOLOGIES = "Give a PDB, GRO, PSF, TPR or prmtop file as the topology, and the trajectories after it."
CALCIUM = ("CA", "CAL", "CA2", "CA2+", "CA+2", "C0")


class Topology:
    """A Universe's atoms, or an AtomGroup's, to select from."""

    def __init__(self, group: Any, name: str, *, borrowed: bool = False) -> None:
        """A `borrowed` Universe is the user's, and is not changed."""
        self.group, self.universe, self.name, self.borrowed = group, group.universe, name, borrowed
        self.n_atoms = len(self.universe.atoms)

    @classmethod
    def read(cls, path: PathLike) -> "Topology":
        name = os.fspath(path)
        if kind := binary_format(path):
            raise InputError(f"{name} is a trajectory ({kind}), which does not name its atoms. {TOPOLOGIES}")
        library = require("MDAnalysis", "dynamics")
        with reading(name, TOPOLOGIES):
            screen(name)
            # The parser alone, since a Universe would also open the file as a trajectory.
            with library.topology.core.get_parser_for(name)(name) as parser:
                universe = library.Universe(parser.parse(), to_guess=())
            if not len(universe.atoms.names):
                raise InputError(f"{name} has no atoms. {TOPOLOGIES}")
        return cls(universe.atoms, name)

    def place(self, positions: Array, box: Array | None) -> None:
        """Give the atoms the positions that selections by distance are to use."""
        if not self.borrowed:
            dimensions = box if box is None else require("MDAnalysis.lib.mdamath", "dynamics").triclinic_box(*box)
            self.universe.load_new(positions[None].astype(np.float32), order="fac", dimensions=dimensions)

    @cached_property
    def atoms(self) -> Atoms:
        """All atoms. Masses that the topology does not state are NaN."""
        group = self.universe.atoms
        bare = Atoms.nameless(self.n_atoms)
        names, resnames = (getattr(group, key, getattr(bare, key)).astype(str) for key in ("names", "resnames"))
        chains = getattr(group, "chainIDs", bare.chains).astype(str)
        if len(self.universe.segments) > 1 and (chains == chains[0]).all():
            chains = getattr(group, "segids", bare.chains).astype(str)
        stated = getattr(group, "masses", np.full(self.n_atoms, np.nan)).astype(float)
        resids = getattr(group, "resids", group.resindices + 1)
        return Atoms(bare.indices, names, resnames, resids, group.resindices, chains, stated)

    @property
    def bonds(self) -> Array:
        # The public `bonds.indices` sorts every bond in Python, which takes seconds in a solvated system.
        stored = getattr(self.universe._topology, "bonds", None)
        return np.array(list(stored.values) if stored else [], np.int64).reshape(-1, 2)

    def select(self, text: str | None, option: str = "select") -> Array:
        """Ascending indices. Without `text`, those of the α-carbons, or all of a partial AtomGroup."""
        if text is None and len(self.group) < self.n_atoms:
            text = "all"
        found = self._alpha_carbons() if text is None else self._indices(text, option)
        if not len(found):
            asked = "protein α-carbons" if text is None else f"atoms that match {option} {text!r}"
            names = ", ".join(list(dict.fromkeys(self.atoms.names.tolist()))[:12])
            raise InputError(
                f"The selection is empty: {self.name} has no {asked}. Its atom names begin {names}. "
                f"Choose atoms with {flag(option)}."
            )
        return found

    def _indices(self, text: str, option: str) -> Array:
        place = f"The selection {text!r} ({option}) on {self.name}"
        with reading(place, "Write it in MDAnalysis's language, such as 'backbone' or 'name CA and resid 1-100'."):
            if not self.borrowed and any(word in text for word in ("type", "mass")):
                self.universe.guess_TopologyAttrs(to_guess=("types", "masses"))
            return np.unique(self.group.select_atoms(text).indices) if text.strip() else np.empty(0, int)

    def _alpha_carbons(self) -> Array:
        atoms = self.atoms
        named = np.flatnonzero((atoms.names == "CA") & ~np.isin(atoms.resnames, CALCIUM))
        if not hasattr(self.group, "resnames"):
            return named
        found = self._indices("protein and name CA", "select")
        if len(found) == len(named):
            return found
        # Modified residues, such as phosphoserine, are not `protein` to MDAnalysis. Unlike ligands, they are chained.
        rest = np.setdiff1d(named, found)
        places = np.searchsorted(named, rest)
        return np.union1d(found, rest[self._chained(named, places - 1) | self._chained(named, places)])

    def _chained(self, carbons: Array, places: Array) -> Array:
        """Whether the α-carbon at each place is followed by that of the next residue, a peptide's length away."""
        valid = (places >= 0) & (places < len(carbons) - 1)
        first, second = (self.universe.atoms[carbons[np.clip(places + i, 0, len(carbons) - 1)]] for i in (0, 1))
        distances = require("MDAnalysis.lib.distances", "dynamics")
        lengths = distances.calc_bonds(first.positions, second.positions, box=self.universe.dimensions)
        return valid & (second.resindices - first.resindices == 1) & (lengths < ALPHA_CARBON_STEP)

    def first_locations(self, indices: Array) -> tuple[Array, list[Change]]:
        """`indices` without the second and later alternate locations of an atom in a crystal structure."""
        marks = getattr(self.universe.atoms[indices], "altLocs", np.full(len(indices), ""))
        marked = indices[np.strings.strip(marks.astype(str)) != ""]
        if not len(marked):
            return indices, []
        atoms = self.atoms[marked]
        keys = np.stack([atoms.residues.astype(str), atoms.names], axis=1)
        later = np.delete(marked, np.unique(keys, axis=0, return_index=True)[1])
        change = Change.naming("dropped", self.atoms[later].labels(), "atoms", "alternate locations")
        return np.setdiff1d(indices, later), [change]

    def masses(self, indices: Array) -> tuple[Array, list[Change]]:
        """Stated masses, or else those of the elements."""
        atoms = self.atoms[indices]
        masses, unknown = atoms.masses.copy(), np.flatnonzero(np.isnan(atoms.masses))
        if not len(unknown):
            return masses, []
        tables = require("MDAnalysis.guesser.tables", "dynamics")
        by_element = {symbol.upper(): mass for symbol, mass in tables.masses.items()}
        stated = getattr(self.universe.atoms[indices], "elements", np.full(len(indices), "")).astype(str)
        alone = np.bincount(self.atoms.residues)[atoms.residues] == 1
        for i in unknown.tolist():
            element = _element(str(atoms.names[i]), str(atoms.resnames[i]), stated[i].upper(), alone[i], by_element)
            masses[i] = 0 if element == "M" else by_element.get(element, np.nan)
        if np.isnan(masses).any():
            raise InputError(
                f"{self.name} gives no masses, and the element of {atoms[np.isnan(masses)].labels()[0]} cannot be told "
                "from its name. Use a TPR, PSF or prmtop topology, or give --no-mass."
            )
        return masses, [Change.of("filled", len(unknown), "atoms", "masses taken from their elements")]


def _element(name: str, resname: str, stated: str, alone: bool, known: dict[str, float]) -> str:
    """An atom's element in capitals, "M" for a site without mass, or "" if the name does not tell."""
    letters = "".join(filter(str.isalpha, name)).upper()
    if letters == "CA":
        return "CA" if resname in CALCIUM else "C"  # Many programs write α-carbons with calcium's symbol.
    if stated in known:
        return stated
    if letters in ("BB", "SC"):
        return ""  # Coarse-grained beads.
    ions = {"SOD": "NA", "POT": "K", "CLA": "CL", "CAL": "CA", "CES": "CS", "LIT": "LI"}
    if alone and ions.get(letters, letters) in known:
        return ions.get(letters, letters)
    if letters in ("FE", "ZN", "MG", "MN", "CU", "SE", "CL", "BR"):
        return letters
    if letters in ("MW", "EPW", "LP", "MCB", "MCG", "MCD", "MCE", "MNZ"):
        return "M"
    return letters[:1] if letters[:1] in ("H", "C", "N", "O", "S", "P", "F", "I") else ""
