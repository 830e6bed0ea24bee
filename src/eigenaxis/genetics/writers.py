"""The files that PLINK, EIGENSOFT and R users read next."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from eigenaxis.api.tabular import write_frame
from eigenaxis.genetics.annotations import UNKNOWN
from eigenaxis.genetics.panel import Samples
from eigenaxis.runtime.arrays import Array

if TYPE_CHECKING:
    from eigenaxis.genetics.result import GeneticsFit


def write_fit_formats(fit: "GeneticsFit", folder: Path) -> None:
    rows, columns = fit.model.n_rows, fit.model.n_columns
    known = fit.model.spectrum.shares * (rows - 1)
    if len(known) >= fit.model.spectrum.rank:
        known = np.append(known, np.zeros(rows - len(known)))  # smartpca lists all n, and twstats needs them.
    np.savetxt(folder / "pca.eigenval", fit.variance * (rows - 1) / columns, "%.7g")
    np.savetxt(folder / "pca.eval", known, "%12.6f")
    write_frame(folder / "tracy_widom.csv", tracy_widom_table(fit))
    if fit.fingerprints:
        fit.fingerprints.write(folder, fit.model)
    if fit.association:
        write_frame(folder / "association.csv", fit.association.table())
    if fit.samples is None or fit.roles is None:
        return
    write_vectors(folder, fit, fit.samples, fit.score_array)
    write_sample_table(folder, fit.samples, role=fit.roles, outlier=fit.outliers)
    if fit.relatives:
        one, other = (_text(ids) for ids in fit.samples.ids[fit.relatives.pairs.T])
        write_frame(
            folder / "kinship.csv", pl.DataFrame({"one": one, "other": other, "kinship": fit.relatives.kinship})
        )


def tracy_widom_table(fit: "GeneticsFit") -> pl.DataFrame:
    table, shares = fit.significance().tracy_widom, fit.model.spectrum.shares
    columns = {
        "component": np.arange(1, len(shares) + 1),
        "eigenvalue": shares * (fit.model.n_rows - 1),
        "variance_ratio": shares,
        **{name: getattr(table, name) for name in ("statistic", "p_value", "log10_p", "effective_size")},
    }
    return pl.DataFrame(columns, nan_to_null=True)


def write_vectors(folder: Path, fit: "GeneticsFit", samples: Samples, scores: Array) -> None:
    """pca.eigenvec and pca.evec. Both tools split at white space, so any within a name becomes an underscore."""
    names = fit.component_names[: scores.shape[1]]
    vectors = dict(zip(names, fit.unit_length(scores).astype(np.float32).T, strict=True))
    labels = np.full(len(samples), UNKNOWN) if samples.populations is None else samples.populations
    family, ids, label = (_text(text).str.replace_all(r"\s", "_") for text in (samples.families, samples.ids, labels))
    with (folder / "pca.eigenvec").open("wb") as file:
        table = pl.DataFrame({"#FID": family, "IID": ids, **vectors}, nan_to_null=True)
        table.write_csv(file, separator="\t", quote_style="never", null_value="NA")
    with (folder / "pca.evec").open("wb") as file:
        file.write(
            " ".join(["#eigvals:", *(f"{value:.6f}" for value in fit.eigenvalues[: len(names)])]).encode() + b"\n"
        )
        table = pl.DataFrame({"id": ids, **vectors, "label": label}, nan_to_null=True)
        table.write_csv(
            file, separator=" ", include_header=False, quote_style="never", null_value="NA", float_precision=8
        )


def write_sample_table(folder: Path, samples: Samples, **columns: Array | None) -> None:
    labels = {"sample": samples.ids, "family": samples.families, "population": samples.populations}
    text = {name: _text(values) for name, values in labels.items() if values is not None}
    write_frame(folder / "samples.csv", pl.DataFrame(text | columns))


def _text(values: Array) -> pl.Series:
    return pl.Series(values.tolist(), dtype=pl.String)
