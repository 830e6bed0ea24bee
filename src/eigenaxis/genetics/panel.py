"""Genotypes as every reader delivers them."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from eigenaxis.matrices.packed_calls import Calls
from eigenaxis.model.changes import MOST_NAMES, Change, recorded
from eigenaxis.runtime.arrays import Array

VARIANT_SCHEMA = pl.Schema(
    {"chromosome": pl.String, "position": pl.Int64, "id": pl.String, "counted": pl.String, "other": pl.String}
)
"""A dosage is the number of copies of the `counted` allele."""

NO_FAMILY = "0"


@dataclass(frozen=True)
class Samples:
    """Arrays of text, one entry a sample. `populations` are those that the genotype files give."""

    families: Array
    ids: Array
    populations: Array | None = None

    @classmethod
    def of(cls, table: pl.DataFrame) -> "Samples":
        """From the column "id", and "family" and "population" where the table has them."""
        families = table["family"].to_numpy() if "family" in table else np.full(len(table), NO_FAMILY, object)
        populations = table["population"].to_numpy() if "population" in table else None
        if populations is None and 1 < len(set(families)) <= len(families) / 4:
            populations = families  # Many PLINK files keep the population there.
        return cls(families, table["id"].to_numpy(), populations)

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True)
class Panel:
    """`variants` has a row for each row of `calls`. `name` names the files in messages."""

    name: str
    samples: Samples
    variants: pl.DataFrame
    calls: Calls
    changes: tuple[Change, ...] = ()

    def take(self, index: Array) -> "Panel":
        return replace(self, variants=self.variants[index], calls=self.calls[index])

    def drop(self, marks: Array, reason: str) -> "Panel":
        """Without the marked variants, and with a record of why."""
        if not marks.any():
            return self
        dropped = np.flatnonzero(marks)
        names = variant_names(self.variants[dropped[:MOST_NAMES]])
        return self.take(np.flatnonzero(~marks)).noting(Change.of("dropped", len(dropped), "variants", reason, names))

    def noting(self, change: Change) -> "Panel":
        return replace(self, changes=recorded(*self.changes, change))


def variant_names(variants: pl.DataFrame) -> pl.Series:
    """Each ID, or chromosome:position:other:counted for a variant that has none."""
    if not (variants["id"] == ".").any():
        return variants["id"]
    made = pl.concat_str("chromosome", "position", "other", "counted", separator=":")
    return variants.select(pl.when(pl.col("id") == ".").then(made).otherwise("id").alias("id")).to_series()
