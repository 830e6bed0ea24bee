"""Genotype files and a dense PCA, written from the formats' descriptions with no code of the product."""

import gzip
import shutil
import subprocess
from dataclasses import dataclass, replace

import numpy as np
import pytest


@dataclass
class Genotypes:
    """`dosages` has one row a sample and counts the `counted` allele; NaN is a missing call."""

    dosages: np.ndarray
    ids: np.ndarray
    groups: np.ndarray
    chromosomes: np.ndarray
    positions: np.ndarray
    names: np.ndarray
    counted: np.ndarray
    other: np.ndarray

    @classmethod
    def of(cls, dosages, groups=None, chromosomes=4):
        n, m = dosages.shape
        text = lambda values: np.array([str(value) for value in values], object)  # noqa: E731
        return cls(
            dosages.astype(float),
            text(f"s{i}" for i in range(n)),
            text(f"pop{group}" for group in (np.zeros(n, int) if groups is None else groups)),
            text(np.arange(m) * chromosomes // m + 1),
            1000 * np.arange(1, m + 1),
            text(f"rs{v}" for v in range(m)),
            text("AC"[v % 2] for v in range(m)),
            text("GT"[v % 2] for v in range(m)),
        )

    def samples(self, index):
        return replace(self, dosages=self.dosages[index].copy(), ids=self.ids[index], groups=self.groups[index])

    def variants(self, index=slice(None)):
        names = ("chromosomes", "positions", "names", "counted", "other")
        chosen = {name: getattr(self, name)[index].copy() for name in names}
        return replace(self, dosages=self.dosages[:, index].copy(), **chosen)

    def sites(self):
        return zip(self.chromosomes, self.names, self.positions, self.counted, self.other, strict=True)

    def calls(self, values):
        """values[0], [1] and [2] for the dosages and values[3] for no call, one row a variant."""
        return np.array(values)[np.nan_to_num(self.dosages.T, nan=3).astype(int)]

    def bed(self, prefix):
        _write(f"{prefix}.bim", (f"{c}\t{name}\t0\t{at}\t{a}\t{b}" for c, name, at, a, b in self.sites()))
        _write(f"{prefix}.fam", (f"{name} {name} 0 0 0 -9" for name in self.ids))
        path = prefix.with_name(prefix.name + ".bed")
        path.write_bytes(b"\x6c\x1b\x01" + _bytes(self.calls([3, 2, 0, 1]), [1, 4, 16, 64]).tobytes())
        return path

    def vcf(self, path, calls=None, layout="GT"):
        calls = self.calls(["0/0", "0|1", "1/1", "./."]) if calls is None else calls
        lines = [
            "##fileformat=VCFv4.2",
            *(f"##contig=<ID={name}>" for name in dict.fromkeys(self.chromosomes)),
            '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
            '##FORMAT=<ID=DP,Number=1,Type=Integer,Description="Depth">',
            "\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *self.ids]),
        ]
        for (c, name, at, a, b), row in zip(self.sites(), calls, strict=True):
            lines.append("\t".join([c, str(at), name, b, a, ".", ".", ".", layout, *row]))
        text = "\n".join([*lines, ""]).encode()
        path.write_bytes(gzip.compress(text, 1) if path.suffix == ".gz" else text)
        return path

    def geno(self, prefix, layout="text"):
        _write(f"{prefix}.snp", (f"{name:>20} {c:>3} 0.0 {at:>12} {a} {b}" for c, name, at, a, b in self.sites()))
        _write(
            f"{prefix}.ind", (f"{name:>20} U {group:>10}" for name, group in zip(self.ids, self.groups, strict=True))
        )
        path = prefix.with_name(prefix.name + ".geno")
        if layout == "text":
            _write(path, map("".join, self.calls(list("0129"))))
            return path
        codes = self.calls([0, 1, 2, 3])
        rows = _bytes(codes if layout == "GENO" else codes.T, [64, 16, 4, 1])
        rows = np.pad(rows, [(0, 0), (0, max(0, 48 - rows.shape[1]))])
        header = f"{layout} {len(self.ids):7} {len(self.names):7} 0 0".encode()
        path.write_bytes(header.ljust(rows.shape[1] if layout == "GENO" else 48, b"\0") + rows.tobytes())
        return path


def _write(path, lines):
    with open(path, "w") as file:
        file.writelines(f"{line}\n" for line in lines)


def _bytes(codes, places):
    padded = np.pad(codes, [(0, 0), (0, -codes.shape[1] % 4)])
    return (padded.reshape(len(codes), -1, 4) @ places).astype(np.uint8)


def populations(n, m, count=3, drift=0.05, missing=0.02, seed=0):
    """Balding-Nichols populations, with samples dealt to them in turn."""
    rng = np.random.default_rng(seed)
    common, spread = rng.uniform(0.15, 0.85, m), (1 - drift) / drift
    groups = np.arange(n) % count
    dosages = rng.binomial(2, rng.beta(common * spread, (1 - common) * spread, (count, m))[groups]).astype(float)
    dosages[rng.random((n, m)) < missing] = np.nan
    return Genotypes.of(dosages, groups)


def standardised(dosages, fitted=slice(None)):
    """Patterson's scaling of the variants that vary, with NaN left in."""
    p = np.nanmean(dosages[fitted], axis=0) / 2
    varying = (p > 0) & (p < 1)
    return (dosages[:, varying] - 2 * p[varying]) / np.sqrt(2 * p[varying] * (1 - p[varying]))


def assert_exact(fit, dosages):
    """The accuracy contract, against a dense SVD of the fitted samples."""
    Z = np.nan_to_num(standardised(dosages))
    values = np.linalg.svd(Z, compute_uv=False) ** 2
    k, V = fit.n_components, fit.loadings.astype(float)
    np.testing.assert_allclose(fit.variance, values[:k] / (len(Z) - 1), rtol=1e-4)
    np.testing.assert_allclose(fit.variance_ratio, values[:k] / values.sum(), rtol=1e-4)
    assert (np.linalg.norm(Z.T @ (Z @ V) - V * values[:k], axis=0) <= 1e-3 * values[:k]).all()
    np.testing.assert_allclose(fit.scores[fit.fitted], Z @ V, atol=1e-3)


def plink2(*arguments):
    if not shutil.which("plink2"):
        pytest.skip("plink2 is not installed")
    done = subprocess.run(["plink2", "--threads", "1", "--memory", "1000", *map(str, arguments)], capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr


def counted(result, reason):
    """How much the result's changes count for reasons that contain `reason`."""
    return sum(change.count for change in result.changes if reason in change.reason)
