"""Genotypes from a .bed file with 1% missing calls, beside plink2. Both sides read the file and give the scores."""

import shutil
import subprocess
from functools import partial

import numpy as np

import eigenaxis as ea
from benchmarks.genotypes import admixed, write_bed
from benchmarks.harness import Case, Workload
from eigenaxis.genetics.formats.opening import open_panel
from eigenaxis.genetics.linkage import linked_variants


def plink2(*arguments):
    subprocess.run(["plink2", "--memory", "8000", *map(str, arguments)], check=True, capture_output=True)


def our_eigenvalues(path, **options):
    fit = ea.genetics.pca(path, 10, qc=False, **options)
    return fit.variance * (fit.model.n_rows - 1) / fit.model.n_columns


def plink2_eigenvalues(source, prefix, mode):
    plink2(*source, "--pca", 10, mode, "--out", prefix)
    return np.loadtxt(f"{prefix}.eigenval")


def pca_case(prefix, modes, suffix=".bed"):
    """Errors are against a float64 run to 1e-6, which the tests hold to a dense SVD."""
    path = f"{prefix}{suffix}"
    source = ["--bfile", prefix] if suffix == ".bed" else ["--vcf", path]
    exact = our_eigenvalues(path, tol=1e-6)
    peers = {f"plink2 --pca {mode}": partial(plink2_eigenvalues, source, prefix, mode) for mode in modes}
    error = lambda found: np.abs(found / exact - 1).max()  # noqa: E731
    return Case(partial(our_eigenvalues, path), peers if shutil.which("plink2") else {}, error, 1e-4)


def pca(name, samples, variants, modes, target=None):
    def prepare(folder):
        return pca_case(write_bed(folder / name, samples, variants, admixed(samples, variants)), modes)

    return Workload(name, f"{samples:,} samples x {variants:,} variants, k 10, no filters", prepare, target)


def from_vcf(folder):
    prefix = write_bed(folder / "calls", 2500, 50_000, admixed(2500, 50_000))
    plink2("--bfile", prefix, "--export", "vcf", "bgz", "--out", prefix)
    return pca_case(prefix, ["meanimpute"], ".vcf.gz")


def pruning(folder):
    """The two keep different variants, so there is no error to show."""
    prefix = write_bed(folder / "linked", 5000, 100_000, admixed(5000, 100_000, linkage=0.6))

    def ours():
        panel = open_panel(prefix, None)
        return linked_variants(panel, np.ones(len(panel.samples), bool), 0.2, 50)

    peer = partial(plink2, "--bfile", prefix, "--out", prefix, "--indep-pairwise", 50, 5, 0.2)
    return Case(ours, {"plink2 --indep-pairwise 50 5 0.2": peer} if shutil.which("plink2") else {}, lambda _: 0.0, 0)


WORKLOADS = [
    pca("genotypes", 5000, 100_000, ["approx", "meanimpute"], 15),
    pca("variants", 2500, 1_000_000, ["meanimpute"]),
    pca("samples", 100_000, 50_000, ["approx"]),
    Workload("vcf", "2,500 samples x 50,000 variants from a .vcf.gz, k 10, no filters", from_vcf),
    Workload("pruning", "LD pruning of 5,000 samples x 100,000 variants, r² 0.2, window 50", pruning),
]
