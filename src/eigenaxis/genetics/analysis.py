"""The whole workflow: read, filter, fit, project those left out, and test."""

import os
from dataclasses import asdict, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from eigenaxis.api import functions
from eigenaxis.genetics import annotations
from eigenaxis.genetics.aligned import Aligned
from eigenaxis.genetics.association import associate
from eigenaxis.genetics.chromosomes import keep_autosomes
from eigenaxis.genetics.cohort import FITTED, NOT_LISTED, OUTLIER, RELATIVE, Cohort, note_left_out
from eigenaxis.genetics.fingerprints import Fingerprints
from eigenaxis.genetics.fitting import Fitted, fit_cohort
from eigenaxis.genetics.formats.opening import open_panel
from eigenaxis.genetics.geography import procrustes
from eigenaxis.genetics.kinship import Relatives, find_relatives
from eigenaxis.genetics.linkage import linked_variants
from eigenaxis.genetics.matching import is_ambiguous
from eigenaxis.genetics.panel import Panel, variant_names
from eigenaxis.genetics.placement import unplaced
from eigenaxis.genetics.result import GeneticsFit
from eigenaxis.genetics.settings import Settings
from eigenaxis.genetics.shrinkage import noise_ratios
from eigenaxis.matrices.inputs import Size
from eigenaxis.matrices.packed import PackedMatrix
from eigenaxis.matrices.packed_codes import MISSING
from eigenaxis.model.changes import Change, recorded
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.memory import parse_size


def pca(
    path: Any,
    n_components: Any = None,
    *,
    qc: bool = True,
    maf: float | None = None,
    call_rate: float | None = None,
    sample_call_rate: float | None = None,
    prune: bool | None = None,
    ld_r2: float | None = None,
    ld_window: int | None = None,
    long_range_ld: bool | None = None,
    long_range_limit: float | None = None,
    autosomes: int | None = None,
    exclude_chromosomes: Any = None,
    remove_outliers: bool = False,
    outlier_sigma: float = 6.0,
    outlier_components: int = 10,
    outlier_rounds: int = 5,
    unrelated: bool | None = None,
    kinship: float | None = None,
    fit_on: Any = None,
    shrinkage_correction: bool = True,
    populations: Any = None,
    population_column: str | None = None,
    trait: Any = None,
    trait_column: str | None = None,
    coordinates: Any = None,
    solver: str = "auto",
    tol: float | None = None,
    seed: int | None = 0,
    device: str | None = None,
    memory: Size = None,
    scheduler: Any = None,
) -> GeneticsFit:
    """Principal components of genotypes, with Patterson's scaling. Every sample gets scores, fitted or not.

    Parameters
    ----------
    path : a PLINK .bed or .pgen, a VCF or BCF, or an EIGENSTRAT .geno; or a prefix, pattern, folder or list of these.
    n_components : a count, a share of variance, "auto" for those that pass the Tracy-Widom test, or None for 10.
    qc : filter and prune. Without it, every polymorphic autosomal variant is kept, unless a threshold is given.
    maf : the least minor allele frequency; 0.01.
    call_rate, sample_call_rate : the least share of calls in a variant, and in a fitted sample; 0.9 and 0.8 of
        the upper quartile, which is near 1 for array data.
    prune, ld_r2, ld_window : drop a variant whose r² with one of the last 50 kept is above 0.2.
    long_range_ld, long_range_limit : drop regions whose squared loadings are 4 times the usual, and fit again.
    autosomes : the highest chromosome number that is an autosome. By default the calls decide.
    exclude_chromosomes : further contigs to drop, such as a sex chromosome that is known by an accession number.
    remove_outliers : leave out samples over `outlier_sigma` deviations out on one of the first `outlier_components`,
        in up to `outlier_rounds` rounds. Otherwise they are only flagged.
    unrelated, kinship : leave out one of each pair with a KING kinship above 0.0884, the second degree.
    fit_on : a file of IDs, or names of samples or populations. The other samples are projected.
    shrinkage_correction : scale up projected samples, which otherwise lie nearer the origin than fitted ones.
    populations, trait, coordinates : a file, a mapping from IDs, or values in sample order. A trait is tested for
        association with each variant, and coordinates are compared with PC1 and PC2.
    population_column, trait_column : a title or a number from 1, where the file has several columns.
    solver, tol, seed, device, memory, scheduler : as for `eigenaxis.pca`.
    """
    given = locals()
    settings = Settings.resolved(**{item.name: given[item.name] for item in fields(Settings)})
    panel = open_panel(path, parse_size(memory))
    if populations is not None:
        labels = annotations.read_populations(populations, population_column, panel.samples)
        panel = replace(panel, samples=replace(panel.samples, populations=labels))
    measured = None if trait is None else annotations.read_trait(trait, trait_column, panel.samples)
    places = None if coordinates is None else annotations.read_coordinates(coordinates, panel.samples)

    cohort = _listed(keep_autosomes(panel, settings.autosomes, settings.exclude_chromosomes), fit_on)
    cohort, relatives = _filtered(cohort, settings)
    unpruned = cohort.panel
    if settings.prune:
        linked = linked_variants(cohort.panel, cohort.fitted, settings.ld_r2, settings.ld_window)
        cohort = cohort.drop(linked, f"in LD with a neighbour, at r² above {settings.ld_r2:g}")

    engine = partial(
        functions.pca, solver=solver, tol=tol, seed=seed, device=device, memory=memory, scheduler=scheduler
    )
    fit = _result(fit_cohort(cohort, n_components, settings, engine), shrinkage_correction)
    dropped = sum(change.count for change in panel.changes if change.action == "dropped")
    fit.relatives, fit.n_input_variants = relatives, len(panel.variants) + dropped
    sources = {"fit_on": fit_on, "populations": populations, "trait": trait, "coordinates": coordinates}
    fit.settings = {
        **{name: fit.settings[name] for name in ("solver", "tol", "seed")},
        **asdict(settings),
        **{name: _described(source) for name, source in sources.items()},
        "n_components": n_components,
        "shrinkage_correction": shrinkage_correction,
    }
    if measured:
        _test_trait(fit, unpruned, *measured)
    if places is not None:
        fit.geography = procrustes(fit.score_array, places)
        fit.note(np.isnan(places).any(axis=1), "did not map", "no coordinates")
    return fit


def _listed(panel: Panel, fit_on: Any) -> Cohort:
    """The samples that the user wants fitted."""
    samples = panel.samples
    left_out = np.zeros(len(samples), bool) if samples.populations is None else samples.populations == "Ignore"
    panel = note_left_out(panel, left_out, "labelled Ignore")
    if fit_on is not None:
        chosen, absent = annotations.read_selection(fit_on, samples)
        panel = note_left_out(panel.noting(absent), ~chosen & ~left_out, "not chosen by --fit-on")
        left_out |= ~chosen
    return Cohort.of(panel, np.where(left_out, NOT_LISTED, FITTED))


def _filtered(cohort: Cohort, settings: Settings) -> tuple[Cohort, Relatives | None]:
    cohort = cohort.well_called(settings.call_rate, settings.sample_call_rate).common(settings.maf)
    if not settings.unrelated:
        return cohort, None
    relatives = find_relatives(cohort.panel.calls, cohort.fitted, settings.kinship)
    marks = np.isin(np.arange(len(cohort.roles)), relatives.to_leave_out())
    return cohort.leave_out(marks, RELATIVE, f"kinship above {settings.kinship:g}").common(settings.maf), relatives


def _result(found: Fitted, shrinkage_correction: bool) -> GeneticsFit:
    cohort = found.cohort
    panel, fitted, mean = cohort.panel, cohort.fitted, cohort.mean
    aligned = Aligned.whole(found.calls)
    # Common variants tell samples apart, and those that a change of strand cannot disguise are always matched.
    preference = mean * (2 - mean) - panel.variants.select(is_ambiguous()).to_series().to_numpy()
    filled = Change("filled", int(cohort.counts[:, MISSING].sum(dtype=np.int64)), "missing calls", "mean dosage")
    fit = GeneticsFit.extending(
        found.fit,
        row_labels=panel.samples.ids,
        column_labels=variant_names(panel.variants).to_numpy(),
        changes=panel.noting(filled).changes,
        variant_text=GeneticsFit.encoded(panel.variants),
        fingerprints=Fingerprints.of(aligned, preference),
        report_subject=Path(panel.name).name,
        regions=found.regions,
        samples=panel.samples,
        roles=cohort.roles,
        outliers=found.outlying | (cohort.roles == OUTLIER),
    )
    fit.noise_ratios = noise_ratios(fit.model, fit.score_array, aligned, fit.significance())
    fit.note(found.outlying, "flagged", "far out on a component, but fitted; see --remove-outliers")
    if not fitted.all():
        scores = np.empty((len(fitted), fit.n_components), fit.score_array.dtype)
        placed, _, _ = fit.place(Aligned.whole(panel.calls.of_samples(~fitted)), shrinkage_correction)
        scores[fitted], scores[~fitted] = fit.score_array, placed
        fit.score_array, fit.row_weights, fit.matrix = scores, fitted.astype(float), PackedMatrix(panel.calls, mean)
        fit.changes += recorded(unplaced(fit.model, scores, fit.row_labels))
    return fit


def _test_trait(fit: GeneticsFit, panel: Panel, name: str, values: Array) -> None:
    """Relatives would inflate the statistics, and outliers are not what the components describe."""
    left_out = (fit.roles == RELATIVE) | (fit.roles == OUTLIER)
    fit.association = associate(panel, name, np.where(left_out, np.nan, values), fit.score_array)
    fit.note(np.isnan(values), "did not test", "no trait value (NA, −9, or 0 beside 1 and 2)")


def _described(source: Any) -> Any:
    """A setting for the model file, which holds no folder and nothing about single samples."""
    if isinstance(source, list | tuple) and len(source) == 1:
        source = source[0]
    return Path(source).name if isinstance(source, str | Path) and os.path.isfile(source) else source is not None
