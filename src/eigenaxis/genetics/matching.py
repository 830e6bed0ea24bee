"""Finding a model's variants in new files, and which allele each file counts."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from eigenaxis.api.projection import Overlap
from eigenaxis.errors import InputError
from eigenaxis.genetics.aligned import Aligned
from eigenaxis.genetics.chromosomes import plain_names
from eigenaxis.genetics.panel import Panel, variant_names
from eigenaxis.model.changes import MOST_NAMES, Change

FEWEST_SHARED = 200
# Two studies that each number their variants share IDs, and a third or more of those agree in alleles by chance.
_MOST_DISAGREEING = 0.2
_COMPLEMENTS = {"A": "T", "C": "G", "G": "C", "T": "A"}
# How the formats write an allele that no sample carries.
_UNKNOWN = ["0", ".", "X", "N", "*", "<*>", "<NON_REF>"]
_SAME, _SWAPPED, _FLIPPED, _FLIPPED_AND_SWAPPED = range(4)


@dataclass(frozen=True)
class VariantOverlap(Overlap):
    """The `used` variants are in the new files with alleles that agree."""

    by_position: int
    by_id: int
    swapped: int
    flipped: int
    ambiguous: int
    other_alleles: int

    def __str__(self) -> str:
        turned = f"{self.swapped:,} with swapped alleles and {self.flipped:,} from the other strand"
        return f"{super().__str__()}, {turned}"


def is_ambiguous() -> pl.Expr:
    """A/T and C/G, for which a change of strand looks like a swap."""
    return (pl.col("counted") + "/" + pl.col("other")).str.to_uppercase().is_in(["A/T", "T/A", "C/G", "G/C"])


def align(model: pl.DataFrame, panel: Panel, min_overlap: float) -> tuple[Aligned, Overlap, list[Change]]:
    found, same_build = _best_pairs(model, panel.variants)
    agreeing = found.drop_nulls("relation")
    flipped = pl.col("relation") >= _FLIPPED
    # Where other variants are on the other strand, the strand of an ambiguous one cannot be known.
    doubtful = pl.col("ambiguous") & (len(agreeing.filter(flipped)) > len(agreeing) / 1000)
    ambiguous, used = agreeing.filter(doubtful), agreeing.filter(~doubtful).sort("row", "column")
    swapped = (used["relation"] % 2 == 1).to_numpy()
    overlap = VariantOverlap(
        what="variants",
        total=len(model),
        used=len(used),
        by_position=len(used) - int(used["by_id"].sum()),
        by_id=int(used["by_id"].sum()),
        swapped=int(swapped.sum()),
        flipped=len(used.filter(flipped)),
        ambiguous=len(ambiguous),
        other_alleles=len(found) - len(agreeing),
        absent=len(model) - len(found),
    )
    if not same_build and overlap.other_alleles > len(found) * _MOST_DISAGREEING:
        raise InputError(
            f"{panel.name} shares {len(found):,} variant IDs with the model, but at other positions, and "
            f"{overlap.other_alleles:,} of them have other alleles. So the IDs seem to name other variants. "
            "Give files with the model's positions, or with IDs that mean the same in both."
        )
    _check_overlap(panel, overlap, min_overlap)
    unused = {
        "not in the input": np.setdiff1d(np.arange(len(model)), found["column"].to_numpy(), assume_unique=True),
        "other alleles than the model's": found.filter(pl.col("relation").is_null())["column"].to_numpy(),
        "A/T or C/G, in input that is not all on the model's strand": ambiguous["column"].to_numpy(),
    }
    changes = [
        Change.of("ignored", len(columns), "variants", reason, variant_names(model[columns[:MOST_NAMES]]))
        for reason, columns in unused.items()
        if len(columns)
    ]
    aligned = Aligned(panel.calls[used["row"].to_numpy()], used["column"].to_numpy().astype(int), swapped)
    return aligned, overlap, changes


def _best_pairs(model: pl.DataFrame, given: pl.DataFrame) -> tuple[pl.DataFrame, bool]:
    """The best candidate for each of the model's variants that has any, and whether positions could be used."""
    ours, theirs = _keyed(model, "column"), _keyed(given, "row")
    by_id = _candidates(ours, theirs, ["id"], pl.col("id") != ".")
    by_position = _candidates(ours, theirs, ["contig", "position"], pl.col("position") > 0)
    # Positions are the surer key, unless the files use another build of the genome. Then they agree only by chance.
    same_build = 2 * by_position["relation"].count() >= by_id["relation"].count()
    found = pl.concat([by_id.with_columns(by_id=True), by_position.with_columns(by_id=False)][: 1 + same_build])
    ranks = [pl.col("relation").is_null(), pl.len().over("column", "row") == 1]
    ranked = found.sort(*ranks, "by_id", "relation", "column", "row")
    return ranked.unique("column", keep="first", maintain_order=True), same_build


def _keyed(variants: pl.DataFrame, index: str) -> pl.DataFrame:
    alleles = pl.col("counted", "other").str.to_uppercase()
    return variants.with_row_index(index).with_columns(
        pl.when(~alleles.is_in(_UNKNOWN)).then(alleles),
        contig=pl.col("chromosome").replace_strict(plain_names(variants["chromosome"]), return_dtype=pl.String),
        ambiguous=is_ambiguous(),
    )


def _candidates(ours: pl.DataFrame, theirs: pl.DataFrame, key: list[str], given: pl.Expr) -> pl.DataFrame:
    """Pairs with the same key, and how their alleles relate; null if they do not."""
    # A key that many variants share, such as the ID "unknown", identifies none of them.
    ours, theirs = (table.filter(given, pl.len().over(key) <= 4) for table in (ours, theirs))
    counted, other = pl.col("counted_right"), pl.col("other_right")
    turned = [allele.replace_strict(_COMPLEMENTS, default=allele + "?") for allele in (counted, other)]
    relation = (
        pl.when(_agree(counted, other)).then(_SAME)
        .when(_agree(other, counted)).then(_SWAPPED)
        .when(_agree(*turned)).then(_FLIPPED)
        .when(_agree(*turned[::-1])).then(_FLIPPED_AND_SWAPPED)
    )  # fmt: skip
    return ours.join(theirs, on=key).select("column", "row", "ambiguous", relation=relation)


def _agree(counted: pl.Expr, other: pl.Expr) -> pl.Expr:
    return ((pl.col("counted") == counted) & (pl.col("other") == other)).fill_null(True)


def _check_overlap(panel: Panel, overlap: VariantOverlap, min_overlap: float) -> None:
    needed = max(min_overlap * overlap.total, min(FEWEST_SHARED, overlap.total / 2))
    if overlap.used < needed:
        raise InputError(
            f"The overlap of {panel.name} with the model is too small: {overlap.used:,} of {overlap.total:,} variants "
            f"({overlap.share:.1%}), where {np.ceil(needed):,.0f} are needed. {overlap.absent:,} are absent and "
            f"{overlap.other_alleles:,} have other alleles. Use the same genome build, IDs and allele codes, fit "
            "again on the shared variants, or lower --min-overlap."
        )
