"""Genotypes with 1% missing calls, beside plink2. Both sides start from the file."""

import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import eigenaxis as ea
from benchmarks.genotypes import admixed, write_bed
from benchmarks.harness import Case, Workload
from eigenaxis.genetics.association import associate
from eigenaxis.genetics.formats.opening import open_panel
from eigenaxis.genetics.linkage import linked_variants
from eigenaxis.matrices.packed_codes import mean_dosages


def plink2(*arguments):
    subprocess.run(["plink2", "--memory", "8000", *map(str, arguments)], check=True, capture_output=True)


def our_eigenvalues(path, **options):
    fit = ea.genetics.pca(path, 10, qc=False, **options)
    return fit.variance * (fit.model.n_rows - 1) / fit.model.n_columns


def command_eigenvalues(path, prefix):
    command = [Path(sys.executable).with_name("eigenaxis"), "genetics", path, "--no-qc", "--no-report", "-o", prefix]
    subprocess.run(command, check=True, capture_output=True)
    return np.loadtxt(f"{prefix}/pca.eigenval")


def plink2_eigenvalues(prefix, mode):
    plink2("--bfile", prefix, "--pca", 10, mode, "--out", prefix)
    return np.loadtxt(f"{prefix}.eigenval")


def beside_plink2(ours, peers, error=lambda _: 0.0, tolerance=0):
    return Case(ours, peers if shutil.which("plink2") else {}, error, tolerance)


def pca(name, samples, variants, modes, target=None, whole_command=False):
    """Errors are against a float64 run to 1e-6, which the tests hold to a dense SVD."""

    def prepare(folder):
        prefix = write_bed(folder / name, samples, variants, admixed(samples, variants))
        exact = our_eigenvalues(prefix, tol=1e-6)
        ours = (
            partial(command_eigenvalues, prefix, folder / "out") if whole_command else partial(our_eigenvalues, prefix)
        )
        peers = {f"plink2 --pca {mode}": partial(plink2_eigenvalues, prefix, mode) for mode in modes}
        return beside_plink2(ours, peers, lambda found: np.abs(found / exact - 1).max(), 1e-4)

    what = ", the whole command without the report" * whole_command
    return Workload(name, f"{samples:,} samples x {variants:,} variants, k 10, no filters{what}", prepare, target)


def reading(name, suffix, *export):
    """Both sides give the allele frequencies, but only ours keeps the calls."""

    def prepare(folder):
        prefix = write_bed(folder / "calls", 2500, 50_000, admixed(2500, 50_000))
        plink2("--bfile", prefix, *export, "--out", prefix)
        source = ["--pfile", prefix] if name == "pgen" else [f"--{name}", f"{prefix}{suffix}"]

        def ours(path=f"{prefix}{suffix}"):
            return mean_dosages(open_panel(path, None).calls.counts()) / 2

        def peer():
            plink2(*source, "--freq", "--out", prefix)
            return pl.read_csv(f"{prefix}.afreq", separator="\t", columns=["ALT_FREQS"]).to_numpy()[:, 0]

        exact = ours(f"{prefix}.bed")
        return beside_plink2(ours, {"plink2 --freq": peer}, lambda found: np.abs(found - exact).max(), 1e-6)

    return Workload(name, f"reading 2,500 samples x 50,000 variants from a {suffix}", prepare)


def pruning(folder):
    """The two keep different variants, so there is no error to show."""
    prefix = write_bed(folder / "linked", 5000, 100_000, admixed(5000, 100_000, linkage=0.6))

    def ours():
        panel = open_panel(prefix, None)
        return linked_variants(panel, np.ones(len(panel.samples), bool), 0.2, 50)

    peer = partial(plink2, "--bfile", prefix, "--out", prefix, "--indep-pairwise", 50, 5, 0.2)
    return beside_plink2(ours, {"plink2 --indep-pairwise 50 5 0.2": peer})


def association(folder):
    """EIGENSTRAT's statistic is not the t of a regression, so there is no error to show."""
    prefix = write_bed(folder / "tested", 5000, 20_000, admixed(5000, 20_000))
    fit, trait = ea.genetics.pca(prefix, qc=False), np.random.default_rng(0).standard_normal(5000)
    fit.write(folder, report=False)
    (folder / "trait").write_text("".join(f"s{i} s{i} {value}\n" for i, value in enumerate(trait)))

    def ours():
        return associate(open_panel(prefix, None), "trait", trait, fit.scores).table().write_csv(folder / "tests.csv")

    tables = ["--pheno", folder / "trait", "--covar", folder / "pca.eigenvec"]
    peer = partial(plink2, "--bfile", prefix, *tables, "--glm", "hide-covar", "--out", prefix)
    return beside_plink2(ours, {"plink2 --glm": peer})


WORKLOADS = [
    pca("genotypes", 5000, 100_000, ["approx", "meanimpute"], 15),
    pca("command", 5000, 100_000, ["approx"], whole_command=True),
    pca("variants", 1500, 400_000, ["meanimpute"]),
    pca("samples", 30_000, 10_000, ["approx"]),
    reading("vcf", ".vcf.gz", "--export", "vcf", "bgz"),
    reading("bcf", ".bcf", "--export", "bcf"),
    reading("pgen", ".pgen", "--make-pgen"),
    Workload("pruning", "LD pruning of 5,000 samples x 100,000 variants, r² 0.2, window 50", pruning),
    Workload("association", "tests of 20,000 variants in 5,000 samples, with 10 components", association),
]
