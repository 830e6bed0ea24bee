"""Small synthetic proteins, their files, and a plain NumPy oracle."""

import warnings
from dataclasses import dataclass, replace

import MDAnalysis
import numpy as np
from MDAnalysis.lib.mdamath import triclinic_vectors
from scipy.spatial.transform import Rotation

BACKBONE = {"N": 14.007, "CA": 12.011, "C": 12.011, "O": 15.999}
CUBE, DODECAHEDRON, OCTAHEDRON = [60, 60, 60, 90, 90, 90], [64, 64, 64, 60, 60, 90], [66, 66, 66, *[109.4712] * 3]


@dataclass
class Molecules:
    """`frames` are whole. `resids` start again in each chain."""

    names: np.ndarray
    resnames: np.ndarray
    resids: np.ndarray
    chains: np.ndarray
    masses: np.ndarray
    bonds: np.ndarray
    frames: np.ndarray
    box: list | None = None

    @property
    def carbons(self):
        return np.flatnonzero((self.names == "CA") & (self.resnames != "CA"))

    def __add__(self, other):
        labels = ("names", "resnames", "resids", "chains", "masses")
        joined = [np.concatenate([getattr(self, key), getattr(other, key)]) for key in labels]
        bonds = np.concatenate([self.bonds, other.bonds + len(self.names)])
        return Molecules(*joined, bonds, np.concatenate([self.frames, other.frames], axis=1))

    def only(self, atoms):
        kept = [getattr(self, key)[atoms] for key in ("names", "resnames", "resids", "chains", "masses")]
        return Molecules(*kept, np.empty((0, 2), int), self.frames[:, atoms], self.box)

    def tumbling(self, seed=0):
        rng, count = np.random.default_rng(seed), len(self.frames)
        turned = (self.frames - self.frames[0].mean(axis=0)) @ Rotation.random(count, rng=rng).as_matrix()
        return replace(self, frames=(turned + rng.uniform(-8, 8, (count, 1, 3))).astype(np.float32))

    def wrapped(self, box, breathing=0.01):
        """Each atom put into a box that breathes, as under constant pressure."""
        boxes = np.tile(np.array(box, float), (len(self.frames), 1))
        boxes[:, :3] *= 1 + breathing * np.sin(np.arange(len(boxes)))[:, None]
        vectors = np.array([triclinic_vectors(row, np.float64) for row in boxes])
        return replace(self, frames=(self.frames @ np.linalg.inv(vectors) % 1 @ vectors).astype(np.float32), box=boxes)

    def universe(self):
        starts = np.append(True, (np.diff(self.resids) != 0) | (self.chains[1:] != self.chains[:-1]))
        residues = np.cumsum(starts) - 1
        universe = MDAnalysis.Universe.empty(
            len(self.names), starts.sum(), atom_resindex=residues, residue_segindex=np.zeros(starts.sum(), int)
        )
        by_atom = {"names": self.names, "chainIDs": self.chains, "masses": self.masses}
        for key, values in (by_atom | {"resnames": self.resnames[starts], "resids": self.resids[starts]}).items():
            universe.add_TopologyAttr(key, values)
        return universe.load_new(self.frames.astype(np.float32), order="fac", dimensions=self.box)

    def write(self, path, *, topology=False):
        if path.suffix in (".psf", ".prmtop"):
            path.write_text(self._psf() if path.suffix == ".psf" else self._prmtop())
            return path
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            universe = self.universe()
            if topology or path.suffix == ".gro":
                universe.atoms.write(str(path))
                return path
            with MDAnalysis.Writer(str(path), len(self.names), multiframe=True) as writer:
                for _ in universe.trajectory:
                    writer.write(universe.atoms)
        return path

    def _psf(self):
        rows = zip(self.chains, self.resids, self.resnames, self.names, self.masses, strict=True)
        atoms = [
            f"{i:8d} {chain:4} {resid:<4d} {resname:4} {name:4} {name:4} {0:10.6f}{mass:14.4f}{0:12d}"
            for i, (chain, resid, resname, name, mass) in enumerate(rows, 1)
        ]
        head = ["PSF", "", "       1 !NTITLE", " REMARKS test", "", f"{len(atoms):8d} !NATOM"]
        bonds = ["", f"{len(self.bonds):8d} !NBOND: bonds", *_wrap((self.bonds + 1).ravel(), "{:8d}", 8)]
        return "\n".join([*head, *atoms, *bonds, "", ""])

    def _prmtop(self):
        starts = np.flatnonzero(np.append(True, np.diff(self.resids) != 0))
        pointers = [len(self.names), 1, 0, len(self.bonds), *[0] * 7, len(starts), *[0] * 19]
        bonds = np.column_stack([3 * self.bonds, np.ones(len(self.bonds), int)]).ravel()
        text, whole, real = ("20a4", "{:4}", 20), ("10I8", "{:8d}", 10), ("5E16.8", "{:16.8E}", 5)
        sections = {
            "TITLE": (text, ["test"]),
            "POINTERS": (whole, pointers),
            "ATOM_NAME": (text, self.names),
            "MASS": (real, self.masses),
            "RESIDUE_LABEL": (text, self.resnames[starts]),
            "RESIDUE_POINTER": (whole, starts + 1),
            "BONDS_INC_HYDROGEN": (whole, []),
            "BONDS_WITHOUT_HYDROGEN": (whole, bonds),
        }
        for term in ("ANGLES", "DIHEDRALS"):
            sections |= {f"{term}_INC_HYDROGEN": (whole, []), f"{term}_WITHOUT_HYDROGEN": (whole, [])}
        lines = ["%VERSION  VERSION_STAMP = V0001.000"]
        for flag, ((layout, style, width), values) in sections.items():
            lines += [f"%FLAG {flag}", f"%FORMAT({layout})", *(_wrap(values, style, width) or [""])]
        return "\n".join(lines) + "\n"


def _wrap(values, style, width):
    return ["".join(map(style.format, values[i : i + width])) for i in range(0, len(values), width)]


def _next_atom(a, b, c, length, angle, torsion):
    along = (c - b) / np.linalg.norm(c - b, axis=1, keepdims=True)
    normal = np.cross(b - a, along)
    normal /= np.linalg.norm(normal, axis=1, keepdims=True)
    angle, torsion = np.radians(angle), np.radians(torsion)[:, None]
    aside = np.cos(torsion) * np.cross(normal, along) + np.sin(torsion) * normal
    return c + length * (np.sin(angle) * aside - np.cos(angle) * along)


def helix(residues=12, frames=30, seed=0, chain="A", shift=(0, 0, 0), angles=(-60, -45), spread=5):
    """A backbone whose φ and ψ vary about `angles`, held in place by superposition."""
    rng = np.random.default_rng(seed)
    n, ca, c = (np.tile(point, (frames, 1)) for point in ([0, 0, 0.0], [1.46, 0, 0], [2.0, 1.42, 0]))
    atoms = []
    for _ in range(residues):
        phi, psi = rng.normal(angles, spread, (frames, 2)).T
        atoms += [n, ca, c, _next_atom(n, ca, c, 1.23, 121, psi + 180)]
        following = _next_atom(n, ca, c, 1.33, 116, psi)
        carbon = _next_atom(ca, c, following, 1.46, 122, rng.normal(180, 2, frames))
        n, ca, c = following, carbon, _next_atom(c, following, carbon, 1.52, 111, phi)
    positions = np.stack(atoms, axis=1)
    centred = positions[0] - positions[0].mean(axis=0)
    upright = centred @ np.linalg.svd(centred, full_matrices=False)[2].T
    positions = superposed(positions, upright * [1, 1, np.sign(np.linalg.det(np.linalg.lstsq(centred, upright)[0]))])
    first = 4 * np.arange(residues)[:, None, None]
    bonds = (first + np.array([[0, 1], [1, 2], [2, 3], [2, 4]])).reshape(-1, 2)[:-1]
    count = 4 * residues
    return Molecules(
        np.tile(list(BACKBONE), residues), np.full(count, "ALA"), np.repeat(np.arange(1, residues + 1), 4),
        np.full(count, chain), np.tile(list(BACKBONE.values()), residues), bonds, positions + shift,
    )  # fmt: skip


def ions(count, frames, seed=0):
    """Calcium ions, named CA as α-carbons are, that jump about."""
    names, chains = np.full(count, "CA"), np.full(count, "Z")
    positions = np.random.default_rng(seed).uniform(-25, 25, (frames, count, 3))
    return Molecules(
        names, names, 500 + np.arange(count), chains, np.full(count, 40.08), np.empty((0, 2), int), positions
    )


def superposed(frames, reference=None, weights=None, fitted=slice(None)):
    frames = np.asarray(frames, np.float64)
    reference = frames[0, fitted] if reference is None else np.asarray(reference, np.float64)
    centre, moved = np.average(reference, 0, weights), []
    for frame in frames:
        centred = frame - np.average(frame[fitted], 0, weights)
        moved.append(Rotation.align_vectors(reference - centre, centred[fitted], weights)[0].apply(centred) + centre)
    return np.array(moved)


def exact(frames, masses=None):
    """Variances, axes and scores of frames that are superposed already."""
    rows = (frames - frames.mean(axis=0)) * (1 if masses is None else np.sqrt(masses)[:, None])
    left, singular_values, right = np.linalg.svd(rows.reshape(len(rows), -1), full_matrices=False)
    return singular_values**2 / (len(rows) - 1), right.T, left * singular_values


def expected_variance(molecules, atoms=None, count=10, frames=slice(None)):
    atoms = molecules.carbons if atoms is None else atoms
    masses = molecules.masses[atoms]
    return exact(superposed(molecules.frames[frames][:, atoms], weights=masses), masses)[0][:count]
