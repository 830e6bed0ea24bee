"""Trajectory files to modes and projections, beside MDTraj with scikit-learn. Both sides read, superpose and score."""

from functools import partial

import mdtraj
import numpy as np
from scipy.spatial.transform import Rotation
from sklearn.decomposition import PCA

import eigenaxis as ea
from benchmarks import data
from benchmarks.harness import Case, Workload

MODES = 10
BOX_NM = 9.0


def backbone(residues, waters):
    topology = mdtraj.Topology()
    chain = topology.add_chain()
    for number in range(1, residues + 1):
        residue = topology.add_residue("ALA", chain, number)
        for name in ("N", "CA", "C", "O"):
            topology.add_atom(name, mdtraj.element.get_by_symbol(name[0]), residue)
    for number in range(waters):
        residue = topology.add_residue("HOH", chain, residues + 1 + number)
        for name in ("O", "H1", "H2"):
            topology.add_atom(name, mdtraj.element.get_by_symbol(name[0]), residue)
    return topology


def trajectory(frames, residues, waters, seed=0):
    """A tumbling coil with smooth modes whose variances fall as 1/j^1.5 into thermal noise, in nm."""
    rng, atoms = np.random.default_rng(seed), 4 * residues
    shape = np.zeros((atoms, 3))
    for atom in range(1, atoms):
        step = rng.standard_normal(3) - 0.05 * shape[atom - 1]
        shape[atom] = shape[atom - 1] + 0.15 * step / np.linalg.norm(step)
    orders = np.arange(1, 101)
    waves = np.cos(np.pi * orders[:, None] * np.linspace(0, 1, atoms)) / orders[:, None] ** 0.75
    modes = (0.06 * waves[:, :, None] * rng.standard_normal((100, 1, 3))).reshape(100, -1).astype(np.float32)
    xyz = (rng.standard_normal((frames, 100), np.float32) @ modes).reshape(frames, atoms, 3)
    xyz += (shape - shape.mean(axis=0)).astype(np.float32) + 0.015 * rng.standard_normal(xyz.shape, np.float32)
    xyz = xyz @ Rotation.random(frames, rng=rng).as_matrix().astype(np.float32) + np.float32(BOX_NM / 2)
    solvent = BOX_NM * rng.random((frames, waters, 1, 3), np.float32) + 0.06 * np.eye(3, dtype=np.float32)
    xyz = np.concatenate([xyz, solvent.reshape(frames, 3 * waters, 3)], axis=1)
    cell = {"unitcell_lengths": np.full((frames, 3), BOX_NM), "unitcell_angles": np.full((frames, 3), 90.0)}
    return mdtraj.Trajectory(xyz, backbone(residues, waters), **cell)


def loaded(topology, path, selection):
    top = mdtraj.load_topology(topology)
    atoms = top.select(selection)
    return mdtraj.load(path, top=top, atom_indices=None if len(atoms) == top.n_atoms else atoms)


def mdtraj_with_scikit_learn(topology, path, selection, solver):
    frames = loaded(topology, path, selection)
    frames.superpose(frames, 0)
    estimator = PCA(MODES, svd_solver=solver, random_state=0)
    estimator.fit_transform(frames.xyz.reshape(len(frames), -1))
    return 100 * estimator.explained_variance_


def exact_variances(xyz):
    """Kabsch by the SVD, in float64."""
    xyz = 10 * xyz.astype(np.float64)
    xyz -= xyz.mean(axis=1, keepdims=True)
    left, _, right = np.linalg.svd(xyz.transpose(0, 2, 1) @ xyz[0])
    left[:, :, 2] *= np.linalg.det(left @ right)[:, None]
    return data.exact_variances((xyz @ (left @ right)).reshape(len(xyz), -1), MODES)


def case(frames, residues, waters, suffix, selection, solvers, folder):
    topology, path = str(folder / "coil.gro"), str(folder / f"coil.{suffix}")
    made = trajectory(frames, residues, waters)
    made[0].save(topology)
    made.save(path)
    del made
    peer = partial(mdtraj_with_scikit_learn, topology, path, selection)
    return Case(
        # MDTraj does not weight by mass, and so neither side does. It costs nothing more.
        lambda: ea.dynamics.pca(topology, path, MODES, select=selection, mass=False).variance,
        {f"MDTraj, scikit-learn {solver}": partial(peer, solver) for solver in solvers},
        data.variance_error(exact_variances(loaded(topology, path, selection).xyz)),
        1e-4,
    )


def workload(name, frames, residues, suffix, selection, solvers, target=None, waters=0):
    atoms = 4 * residues + 3 * waters
    chosen = atoms if selection == "all" else residues
    description = f"{frames:,} frames, {chosen:,} of {atoms:,} atoms, {suffix.upper()}, k {MODES}"
    return Workload(name, description, partial(case, frames, residues, waters, suffix, selection, solvers), target)


SOLVERS = ["covariance_eigh", "arpack", "randomized"]

WORKLOADS = [
    workload("xtc", 20_000, 214, "xtc", "name CA", SOLVERS, 1.5),
    workload("dcd", 20_000, 214, "dcd", "all", SOLVERS, 2),
    workload("netcdf", 10_000, 300, "nc", "name CA", SOLVERS),
    workload("solvated", 500, 300, "xtc", "name CA", SOLVERS, waters=10_000),
]
