"""The result of essential dynamics."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from eigenaxis.dynamics.molecules.atoms import Atoms
from eigenaxis.dynamics.results import measures, thermodynamics
from eigenaxis.dynamics.results.correlation import atom_covariance, mapped_atoms
from eigenaxis.dynamics.results.fit import TrajectoryFit
from eigenaxis.dynamics.results.modes import most_modes, null_variance
from eigenaxis.dynamics.rows.features import Superposition
from eigenaxis.dynamics.rows.reference import structure
from eigenaxis.errors import InputError
from eigenaxis.matrices.view import Preparation
from eigenaxis.methods.spectrum import all_variances
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.files import PathLike

# The whole spectrum takes a second or so up to this many frames or coordinates. Beyond both, it must be asked for.
MOST_UNASKED_MODES = 2000


@dataclass(kw_only=True, eq=False, repr=False)
class DynamicsFit(TrajectoryFit):
    """Modes of superposed coordinates. The columns are x, y and z of each atom, times √mass unless `mass` was False.

    `variance` divides by n − 1. RMSF, frequencies and entropies come from mean squares, which divide by n.

    change_overlap: `overlap` with the change that was given to `pca`.
    """

    kind: ClassVar[str] = "dynamics"
    column_noun: ClassVar[str] = "coordinate"

    features: Superposition
    change_overlap: Array | None = None
    known_spectrum: Array | None = None
    known_correlation: Array | None = None

    @property
    def weighted(self) -> bool:
        return self.model.column_weights is not None

    @property
    def units(self) -> dict[str, str]:
        variance, scores = ("u·Å²", "√u·Å") if self.weighted else ("Å²", "Å")
        own = {"length": "Å", "mass": "u", "variance": variance, "scores": scores}
        return own | super().units | {"frequency": "cm⁻¹", "entropy": "J/mol/K"}

    @property
    def atoms(self) -> Atoms:
        """The analysed atoms. Their masses are 1 if the fit is not weighted."""
        return self.selection.atoms[self.features.analysed]

    @property
    def average(self) -> Array:
        """The average structure, shape (atoms, 3), in Å."""
        return self.mean.reshape(-1, 3)

    @property
    def displacements(self) -> Array:
        """How far each atom moves for one unit of each mode's score, shape (k, atoms, 3), in Å."""
        axes = self.model.axes.T.reshape(self.n_components, len(self.average), 3)
        return axes / np.sqrt(self.atoms.masses)[:, None]

    @property
    def modes(self) -> Array:
        """The directions of `displacements`, each of length 1."""
        steps = self.displacements
        return steps / np.linalg.norm(steps, axis=(1, 2), keepdims=True)

    @property
    def rmsf(self) -> Array:
        """Each atom's root mean square fluctuation in all modes together, in Å."""
        squares = (self.model.column_norms**2).reshape(-1, 3).sum(axis=1)
        return np.sqrt(squares / self.atoms.masses / self.model.n_rows)

    @property
    def rmsf_by_mode(self) -> Array:
        """Shape (atoms, k), in Å."""
        return np.linalg.norm(self.displacements, axis=2).T * np.sqrt(self._mean_squares(self.variance))

    @property
    def collectivity(self) -> Array:
        """For each mode, the share of the atoms that take part: 1 if all move equally far."""
        return measures.collectivity((self.displacements**2).sum(axis=2).T)

    def residue_motion(self) -> tuple[Atoms, Array, Array]:
        """An atom for each residue; the RMSF over that residue's analysed atoms; and the same by mode."""
        atoms = self.atoms
        shown = atoms.one_a_residue()
        squares = np.zeros((atoms.residues.max() + 1, 1 + self.n_components))
        np.add.at(squares, atoms.residues, np.column_stack([self.rmsf, self.rmsf_by_mode]) ** 2)
        motion = np.sqrt(squares[atoms.residues[shown]] / np.bincount(atoms.residues)[atoms.residues[shown], None])
        return atoms[shown], motion[:, 0], motion[:, 1:]

    def cross_correlation(self, modes: Any = None) -> Array:
        """The correlation of each two atoms' displacements, shape (atoms, atoms): in all motion, or in `modes`."""
        if modes is not None:
            chosen = self.mode_positions(modes)
            steps = self.displacements[chosen] * self.model.deviations[chosen, None, None]
            return measures.correlations(np.tensordot(steps, steps, ([0, 2], [0, 2])))
        if self.known_correlation is not None and len(self.known_correlation) == len(self.average):
            return self.known_correlation.copy()
        return self._correlation(np.arange(len(self.average)))

    def _correlation(self, atoms: Array) -> Array:
        _, rows = self._data("The map of all motion", "Give the modes to use, as in cross_correlation([1, 2, 3]).")
        return measures.correlations(atom_covariance(rows, self.average, atoms))

    def correlation_map(self) -> tuple[Atoms, Array]:
        """The map that is written and drawn, with its atoms: all of up to 1,000, or else one a residue."""
        shown = mapped_atoms(self.atoms)
        if self.known_correlation is None:
            self.known_correlation = self._correlation(shown).astype(np.float32)
        return self.atoms[shown], self.known_correlation

    @property
    def spectrum(self) -> Array:
        """The variances of all modes that are not null, however few were fitted. They are computed on first use."""
        if self.known_spectrum is None:
            frames, rows = self._data("The whole spectrum", "Fit again with --temperature.")
            weights = self.model.column_weights
            variances = all_variances(rows, Preparation(column_weights=weights))[: most_modes(frames)]
            self.known_spectrum = variances[variances > null_variance(frames, weights)]
        return self.known_spectrum

    def _mean_squares(self, variances: Array) -> Array:
        return variances * (1 - 1 / self.model.n_rows)

    def oscillators(self) -> Array:
        """The mass-weighted mean square of each mode of the whole spectrum, in u·Å²."""
        if not self.weighted:
            raise InputError(
                "Frequencies and entropies need a fit that is weighted by mass. "
                "Fit again without --no-mass; for a bare array, give masses."
            )
        return self._mean_squares(self.spectrum)

    def frequencies(self, temperature: float | None = None) -> Array:
        """The quasi-harmonic wavenumbers of the whole spectrum, in cm⁻¹, lowest first."""
        return thermodynamics.wavenumbers(self.oscillators(), self._kelvin(temperature))

    def entropy(self, temperature: float | None = None) -> thermodynamics.Entropy:
        """The quasi-harmonic and Schlitter entropies of the whole spectrum, in J/mol/K."""
        kelvin = self._kelvin(temperature)
        harmonic, schlitter = thermodynamics.mode_entropies(self.oscillators(), kelvin)
        return thermodynamics.Entropy(float(harmonic.sum()), float(schlitter.sum()), kelvin, len(harmonic))

    def overlap(self, start: Any, end: Any = None) -> Array:
        """|cos| of each mode with the change between two structures, or from the average to one, after superposition.

        Each is a file, a Universe or an array. The root of the summed squares is the overlap of several modes.
        """
        ends = [structure(source, self.selection) for source in (start, end) if source is not None]
        return self.overlap_of_positions(ends)

    def overlap_of_positions(self, ends: list[Array]) -> Array:
        """`overlap`, for whole positions of the selection's atoms."""
        placed = np.empty((len(ends), self.model.n_columns))
        self.features.fill(np.array(ends), np.arange(len(self.selection.atoms)), placed)
        change = (placed[-1] - (placed[0] if len(ends) > 1 else self.mean)) * np.repeat(np.sqrt(self.atoms.masses), 3)
        if np.abs(change).max() < 1e-4:
            raise InputError("The two ends of the change have the same shape. Give structures that differ.")
        return np.abs(change @ self.model.axes) / np.linalg.norm(change)

    def filtered(self, modes: Any = None, frames: slice = slice(None)) -> Array:
        """The fitted frames with only the motion along `modes`, numbered from 1; shape (frames, atoms, 3), in Å."""
        scores, chosen = np.asarray(self.scores[frames]), self.mode_positions(modes)
        kept = np.zeros_like(scores)
        kept[:, chosen] = scores[:, chosen]
        return self.inverse_transform(kept).reshape(len(kept), len(self.average), 3)

    def write_filtered(self, path: PathLike, modes: Any = None) -> None:
        """Write `filtered` as DCD, XTC, TRR, NetCDF or PDB, by the path's suffix. average.pdb is its topology."""
        from eigenaxis.dynamics.results.writers import write_filtered

        write_filtered(self, Path(path), modes)

    def _shares_frame(self, other: Self) -> bool:
        ours, theirs = self.features, other.features
        if not (np.array_equal(ours.fitted, theirs.fitted) and np.array_equal(ours.analysed, theirs.analysed)):
            raise InputError("The two fits are superposed on different atoms. Fit both with the same fit_select.")
        return np.allclose(ours.reference, theirs.reference, rtol=0, atol=1e-5)

    def _turned(self, other: Self, axes: Array) -> Array:
        """Without its frames, a fit is turned as a whole, by laying its average on this reference."""
        analysed, fitted, count = self.features.analysed, self.features.fitted, len(self.features.fitted)
        known = np.isin(fitted, analysed).all()
        shape = other.average[np.searchsorted(analysed, fitted)] if known else other.features.reference
        corners = np.vstack([shape, np.zeros(3), np.eye(3)])
        placing = Superposition(count + np.arange(4), np.arange(count), self.features.reference, self.features.weights)
        placed = np.empty((1, 4, 3))
        placing.fill(corners[None], np.arange(count + 4), placed)
        return (axes.T.reshape(axes.shape[1], -1, 3) @ (placed[0, 1:] - placed[0, 0])).reshape(axes.shape[::-1]).T

    def complete(self) -> None:
        super().complete()
        if self.rows is not None:
            self.correlation_map()
            if self.weighted and (self.settings["temperature"] or min(self.rows.shape) <= MOST_UNASKED_MODES):
                self.oscillators()

    @property
    def has_entropy(self) -> bool:
        return self.weighted and self.known_spectrum is not None

    def mode_table(self) -> dict[str, Array]:
        table = super().mode_table() | {"collectivity": self.collectivity}
        if self.weighted:
            table["frequency"] = thermodynamics.wavenumbers(self._mean_squares(self.variance), self.temperature)
        return table if self.change_overlap is None else table | {"overlap": self.change_overlap}

    def summary(self) -> dict[str, Any]:
        summary = super().summary() | {"n_atoms": len(self.average)} | self.mode_table()
        if self.change_overlap is not None:
            summary["cumulative_overlap"] = np.sqrt(np.cumsum(self.change_overlap**2))
        return summary | {"entropy": asdict(self.entropy()) if self.has_entropy else None}

    def write_formats(self, folder: Path) -> None:
        from eigenaxis.dynamics.results.writers import write_fit_formats

        super().write_formats(folder)
        write_fit_formats(self, folder)

    def report_methods(self) -> list[str]:
        from eigenaxis.dynamics.results import sections

        return sections.methods(self)

    def report_findings(self) -> list[str]:
        variance, scores = self.units["variance"], self.units["scores"]
        lines = [f"The variances of these {len(self.average):,} atoms are in {variance}, and the scores in {scores}."]
        if self.has_entropy:
            entropy = self.entropy()
            lines.append(
                f"At {entropy.temperature:g} K all {entropy.n_modes:,} modes have a quasi-harmonic entropy of "
                f"{entropy.quasi_harmonic:,.1f} J/mol/K, and {entropy.schlitter:,.1f} by Schlitter's formula."
            )
        elif self.weighted and self.known_correlation is not None:
            lines.append("Entropies need the whole spectrum, which takes long at this size. Ask with --temperature.")
        if self.change_overlap is not None and self.n_components:
            best = int(self.change_overlap.argmax())
            lines.append(
                f"The given change overlaps PC{best + 1} by {self.change_overlap[best]:.3f}, "
                f"and all {self.n_components} modes by {np.linalg.norm(self.change_overlap):.3f}."
            )
        return lines + super().report_findings()
