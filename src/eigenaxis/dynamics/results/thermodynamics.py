"""Quasi-harmonic frequencies, entropies and free energies."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array

# SI values.
BOLTZMANN = 1.380649e-23
GAS_CONSTANT = 8.314462618
HBAR = 1.054571817e-34
LIGHT_CM_PER_S = 2.99792458e10
U_ANGSTROM_SQUARED = 1.66053906892e-47

DEFAULT_TEMPERATURE = 300.0


@dataclass(frozen=True)
class Entropy:
    """In J/mol/K, at `temperature` in K, summed over all `n_modes` modes that are not null."""

    quasi_harmonic: float
    schlitter: float
    temperature: float
    n_modes: int


@dataclass(frozen=True)
class FreeEnergy:
    """`energy[i, j]`, in kJ/mol above the lowest, is for the bin at x_edges[i], y_edges[j]; infinite if empty."""

    energy: Array
    x_edges: Array
    y_edges: Array


def checked_temperature(temperature: Any) -> float:
    if not (isinstance(temperature, Real) and 0 < float(temperature) < 1e6):
        raise InputError(f"temperature is {temperature!r}. Give that of the simulation in kelvin, such as 300.")
    return float(temperature)


def _angular_frequencies(mean_squares: Array, temperature: float) -> Array:
    return np.sqrt(BOLTZMANN * temperature / (mean_squares * U_ANGSTROM_SQUARED))


def wavenumbers(mean_squares: Array, temperature: float) -> Array:
    """In cm⁻¹, of the oscillators whose mass-weighted mean square displacements these are, in u·Å²."""
    return _angular_frequencies(mean_squares, temperature) / (2 * np.pi * LIGHT_CM_PER_S)


def mode_entropies(mean_squares: Array, temperature: float) -> tuple[Array, Array]:
    """Each oscillator's quasi-harmonic entropy, and Schlitter's upper bound on it, in J/mol/K."""
    a = HBAR * _angular_frequencies(mean_squares, temperature) / (BOLTZMANN * temperature)
    ground = -np.expm1(-a)
    return GAS_CONSTANT * (a * np.exp(-a) / ground - np.log(ground)), GAS_CONSTANT / 2 * np.log1p((np.e / a) ** 2)


def free_energy(x: Array, y: Array, temperature: float, bins: int | None) -> FreeEnergy:
    """−RT·ln(P / P_max) on a grid, by default of 12 to 60 bins a side."""
    counts, x_edges, y_edges = np.histogram2d(x, y, bins or int(np.clip(np.sqrt(len(x)) / 2, 12, 60)))
    with np.errstate(divide="ignore"):
        return FreeEnergy(GAS_CONSTANT * temperature / 1000 * np.log(counts.max() / counts), x_edges, y_edges)
