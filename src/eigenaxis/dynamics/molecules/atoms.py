"""What is known of some atoms, as plain arrays that a model file can hold."""

from dataclasses import dataclass, fields

import numpy as np

from eigenaxis.runtime.arrays import Array

# Upper limits in Å, for a covalent bond and for the step between the α-carbons of neighbours.
COVALENT_BOND = 1.9
ALPHA_CARBON_STEP = 4.5


@dataclass(frozen=True)
class Atoms:
    """indices: positions in the topology, from 0. residues: equal within a residue, and unique to it. masses: in u."""

    indices: Array
    names: Array
    resnames: Array
    resids: Array
    residues: Array
    chains: Array
    masses: Array

    def __post_init__(self) -> None:
        if {getattr(self, item.name).shape for item in fields(self)} != {(len(self.indices),)}:
            raise ValueError("the atoms' arrays differ in length")

    @classmethod
    def nameless(cls, count: int) -> "Atoms":
        """The atoms of a bare array, named so that viewers draw them as one chain."""
        order = np.arange(count)
        names, resnames, chains = (np.full(count, text) for text in ("CA", "UNK", ""))
        return cls(order, names, resnames, order + 1, order, chains, np.ones(count))

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, which: Array | slice) -> "Atoms":
        return Atoms(*(getattr(self, item.name)[which] for item in fields(self)))

    def residue_labels(self) -> list[str]:
        """Such as MET1, or A:MET1 where there are several chains."""
        several = len(set(self.chains.tolist())) > 1
        rows = zip(self.chains.tolist(), self.resnames.tolist(), self.resids.tolist(), strict=True)
        return [f"{chain}:{resname}{resid}" if several else f"{resname}{resid}" for chain, resname, resid in rows]

    def labels(self) -> list[str]:
        """Such as MET1:CA. Where that would repeat, every label ends in the atom's index, as in MET1:CA#4."""
        labels = [f"{residue}:{name}" for residue, name in zip(self.residue_labels(), self.names.tolist(), strict=True)]
        if len(set(labels)) == len(labels):
            return labels
        return [f"{label}#{index}" for label, index in zip(labels, self.indices.tolist(), strict=True)]

    def one_a_residue(self) -> Array:
        """The position of each residue's α-carbon, or else of its first atom."""
        order = np.lexsort((self.names != "CA", self.residues))
        return np.sort(order[np.unique(self.residues[order], return_index=True)[1]])
