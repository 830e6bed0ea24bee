"""From a topology and its runs to a result."""

from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from eigenaxis.api.fit import Fit
from eigenaxis.api.series import DEFAULT_MODES
from eigenaxis.dynamics.molecules.choice import Choice, choose_atoms, choose_torsions
from eigenaxis.dynamics.molecules.selection import Selection
from eigenaxis.dynamics.molecules.system import System, open_system
from eigenaxis.dynamics.results.cartesian import DynamicsFit
from eigenaxis.dynamics.results.dihedral import DihedralFit
from eigenaxis.dynamics.results.modes import real_modes
from eigenaxis.dynamics.results.thermodynamics import DEFAULT_TEMPERATURE, checked_temperature
from eigenaxis.dynamics.rows.features import Features, Superposition, Torsions
from eigenaxis.dynamics.rows.frames import Frames
from eigenaxis.dynamics.rows.reference import check_rigid, first_frame, mean_reference, structure
from eigenaxis.dynamics.rows.timeline import Timeline
from eigenaxis.errors import InputError
from eigenaxis.matrices.inputs import Size
from eigenaxis.model.changes import Change, recorded
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.files import is_path
from eigenaxis.runtime.memory import parse_size
from eigenaxis.runtime.options import flag


def pca(
    topology: Any,
    trajectory: Any = None,
    n_components: Any = None,
    *,
    select: str | None = None,
    fit_select: str | None = None,
    start: int | None = None,
    stop: int | None = None,
    step: int | None = None,
    reference: Any = "first",
    mass: bool = True,
    whole: bool = True,
    dihedral: bool = False,
    temperature: float | None = None,
    overlap: Any = None,
    filter: Any = None,
    masses: Any = None,
    box: Any = None,
    memory: Size = None,
    **options: Any,
) -> Any:
    """The principal modes of a trajectory, as a `DynamicsFit`, or with `dihedral` as a `DihedralFit`.

    Molecules are made whole, frames are superposed, and coordinates are weighted by √mass. Lengths are in Å.

    Parameters
    ----------
    topology : a PDB, GRO, PSF, TPR or prmtop file. A Universe, an AtomGroup, a multi-model PDB file or an array of
        shape (frames, atoms, 3) stands alone, as in `pca(universe, 5)`.
    trajectory : an XTC, TRR, DCD, Amber NetCDF or PDB file, an array, or a list of these, one for each run.
    n_components : a count (10 by default), a share of variance in (0, 1), or "auto". Null modes are not returned.
    select : the atoms to analyse, in MDAnalysis's language. The default is the protein's α-carbons.
    fit_select : the atoms to superpose on. The default is those analysed.
    start, stop, step : the frames to use of each run, as in a Python slice.
    reference : "first", "mean", or a structure as a file, a Universe or an array.
    mass : weight the superposition and the coordinates by mass.
    whole : undo the periodic box.
    dihedral : analyse the cosines and sines of the selected residues' φ and ψ, and not coordinates.
    temperature : of the simulation in K, for frequencies, entropies and free energies. The default is 300.
    overlap : a structure or a pair of them, whose change the summary and the report compare with the modes.
    filter : the numbers of some modes, from 1. `write` adds a trajectory that moves along these alone.
    masses : in u, one for each atom of the system, in place of the topology's.
    box : for arrays, the periodic box: three lengths, those and three angles, or three vectors; once or for each frame.
    memory : a budget such as "2GB". Frames that do not fit are read again on each pass.
    options : `solver`, `tol`, `seed`, `device` and `scheduler`, as for `eigenaxis.pca`.
    """
    if n_components is None and (isinstance(trajectory, Real) or (is_path(trajectory) and trajectory == "auto")):
        trajectory, n_components = None, trajectory
    kelvin = checked_temperature(DEFAULT_TEMPERATURE if temperature is None else temperature)
    reference = "first" if reference is None else reference
    budget, named = parse_size(memory), Path(reference).name if is_path(reference) else "given"
    if dihedral:
        given = {"fit_select": fit_select, "overlap": overlap, "filter": filter, "reference": named != "first" or None}
        if idle := [name for name, value in given.items() if value is not None]:
            raise InputError(f"{flag(idle[0])} is for coordinates, which --dihedral does not analyse. Leave one out.")
    system = open_system(topology, trajectory, slice(start, stop, step), box)
    choice = choose_torsions(system, select) if dihedral else choose_atoms(system, select, fit_select, mass, masses)
    indices = choice.atoms.indices
    selection = Selection(choice.atoms, system.n_atoms, choice.texts, bool(whole), system.links(indices, whole))
    features: Features = Torsions(choice.analysed) if dihedral else _superposition(system, selection, choice, reference)
    frames = Frames(system.pieces, selection.links, indices, features, budget)
    frames.peak = float(np.abs(system.positions[indices]).max())
    if isinstance(features, Superposition) and named == "mean":
        frames = frames.changed(mean_reference(frames, features))
    # Read before the frames, so that a wrong file is refused at once.
    ends = [structure(source, selection) for source in _structures(overlap)]
    weights = np.repeat(np.sqrt(choice.atoms.masses[choice.analysed]), 3) if choice.weighted else None
    matrix = frames.load()
    wanted = DEFAULT_MODES if n_components is None else n_components
    fit = real_modes(frames, matrix, wanted, weights, memory=memory, **options)
    timeline = Timeline.of(system.pieces)
    settings = {
        "select": select, "fit_select": fit_select, "start": start, "stop": stop, "step": step, "reference": named,
        "mass": choice.weighted, "whole": bool(whole), "dihedral": bool(dihedral), "temperature": temperature,
    }  # fmt: skip
    common = {
        "row_labels": timeline.labels,
        "column_labels": np.array(choice.column_labels),
        "settings": fit.settings | {"n_components": n_components} | settings,
        "changes": recorded(*system.changes, *choice.changes, frames.review(), _null_modes(fit, n_components)),
        "selection": selection,
        "features": frames.features,
        "temperature": kelvin,
        "timeline": timeline,
        "cosine_content": timeline.cosine_content(fit.score_array),
        "frames": frames,
        "rows": matrix,
    }
    if dihedral:
        return DihedralFit.extending(fit, **common)
    result = DynamicsFit.extending(fit, **common)
    result.change_overlap = result.overlap_of_positions(ends) if ends else None
    if filter is not None:
        result.settings["filter"] = (result.mode_positions(filter) + 1).tolist()
    return result


def _superposition(system: System, selection: Selection, choice: Choice, reference: Any) -> Superposition:
    fitted = selection.only(choice.fitted, choice.texts[-1])
    if isinstance(reference, str) and reference in ("first", "mean"):
        positions = first_frame(system, fitted.atoms.indices, selection.links)
    else:
        positions = structure(reference, fitted)
    check_rigid(positions, system.name)
    weights: Array = fitted.atoms.masses if choice.weighted else np.ones(len(positions))
    return Superposition(choice.analysed, choice.fitted, positions, weights)


def _structures(overlap: Any) -> list[Any]:
    sources = [] if overlap is None else list(overlap) if isinstance(overlap, list | tuple) else [overlap]
    if len(sources) > 2:
        raise InputError(f"overlap has {len(sources)} structures. Give the two ends of a change, or just its end.")
    return sources


def _null_modes(fit: Fit, asked: Any) -> Change:
    missing = int(asked) - fit.n_components if isinstance(asked, Integral) else 0
    return Change.of("dropped", missing, "modes", "null, as these frames and atoms have no more")
