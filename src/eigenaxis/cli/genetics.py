"""eigenaxis genetics"""

from pathlib import Path
from typing import Annotated, Any

import typer

import eigenaxis
from eigenaxis.cli import options
from eigenaxis.cli.options import valued
from eigenaxis.cli.running import run


def command(
    inputs: Annotated[
        list[Path],
        typer.Argument(metavar="INPUT...", help="A .bed, .pgen, VCF, BCF or .geno file, or one for each chromosome."),
    ],
    k: options.Count = None,
    output: options.Output = options.DEFAULT_OUTPUT,
    qc: Annotated[bool, typer.Option(help="Filter and prune. Without it, only the thresholds given apply.")] = True,
    maf: Annotated[float | None, valued("SHARE", "The least minor allele frequency: 0.01.")] = None,
    call_rate: Annotated[float | None, valued("SHARE", "The least share of calls in a variant: about 0.9.")] = None,
    sample_call_rate: Annotated[float | None, valued("SHARE", "The same in a fitted sample: about 0.8.")] = None,
    prune: Annotated[bool | None, typer.Option(help="Drop variants in LD with a neighbour.")] = None,
    ld_r2: Annotated[float | None, valued("R2", "The highest r² that pruning leaves: 0.2.")] = None,
    ld_window: Annotated[int | None, valued("N", "The kept variants that pruning looks back at: 50.")] = None,
    long_range_ld: Annotated[bool | None, typer.Option(help="Drop regions that dominate a component.")] = None,
    long_range_limit: Annotated[float | None, valued("RATIO", "Their squared loadings over the usual: 4.")] = None,
    autosomes: Annotated[int | None, valued("N", "The last autosome's number. By default the calls decide.")] = None,
    exclude_chromosomes: Annotated[list[str] | None, valued("NAME,...", "Further contigs to drop.")] = None,
    remove_outliers: Annotated[
        bool, typer.Option("--remove-outliers", help="Project outliers; do not fit them.")
    ] = False,
    outlier_sigma: Annotated[float, valued("SD", "Standard deviations that make an outlier.")] = 6.0,
    outlier_components: Annotated[int, valued("N", "The components on which to look for outliers.")] = 10,
    outlier_rounds: Annotated[int, valued("N", "The most rounds of removal.")] = 5,
    unrelated: Annotated[bool | None, typer.Option("--unrelated", help="Project one of each related pair.")] = None,
    kinship: Annotated[float | None, valued("PHI", "The KING kinship above which a pair is related: 0.0884.")] = None,
    fit_on: Annotated[list[str] | None, valued("FILE|POPULATION,...", "Fit these, and project the rest.")] = None,
    shrinkage_correction: Annotated[bool, typer.Option(help="Undo the shrinkage of projected samples.")] = True,
    populations: Annotated[Path | None, valued("FILE", "Each sample's ID and population.")] = None,
    population_column: Annotated[str | None, valued("NAME", "The column of --populations to use.")] = None,
    trait: Annotated[Path | None, valued("FILE", "Each sample's ID and trait, to test.", "--trait", "--pheno")] = None,
    trait_column: Annotated[str | None, valued("NAME", "The column of --trait to use.")] = None,
    coordinates: Annotated[Path | None, valued("FILE", "Each sample's ID, longitude and latitude.")] = None,
    report: options.Report = True,
    parquet: options.Parquet = False,
    threads: options.Threads = None,
    memory: options.Memory = None,
    device: options.Device = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Ancestry components of genotypes, with quality control, tests and projection."""
    given = options.keywords(locals(), "inputs")

    def analyse() -> Any:
        return eigenaxis.genetics.pca(inputs, options.n_components(k), **given)

    tables = [Path(path) for path in (*(fit_on or ()), populations, trait, coordinates) if path]
    run(analyse, [*tables, *inputs], output, report=report, parquet=parquet, threads=threads)
