"""Which contigs are autosomes, in any species.

Names such as X and MT are plain. But PLINK and EIGENSOFT number X, Y, the pseudo-autosomal region and MT after the
last autosome, so chromosome 23 is X in humans and an autosome in dogs. The calls tell the two apart.
"""

import re
from collections.abc import Callable, Collection

import numpy as np
import polars as pl

from eigenaxis.errors import InputError
from eigenaxis.genetics.panel import Panel
from eigenaxis.matrices.packed_codes import ONE
from eigenaxis.runtime.arrays import Array

_PREFIX = r"(?i)^(?:chromosome|chrom|chr)[_.-]?0*|^0+\B"
_ALIASES = {"M": "MT", "NC_000023": "X", "NC_000024": "Y", "NC_012920": "MT"}
_NOT_AUTOSOMES = re.compile(r"(?:X|Y|XY|Z|W|MT|M|MITO|MTDNA|PAR[12]?|PT|PLTD|CP|EBV)(?:_.*)?")
HUMAN_CODES = {"23": "X", "24": "Y", "25": "XY", "26": "MT", "90": "MT", "91": "XY"}
_HUMAN_AUTOSOMES, _SEX_CODES = 22, 4
_MOST_CHROMOSOMES = 100
_PROBE_VARIANTS = 2000


def plain_names(contigs: pl.Series) -> dict[str, str]:
    """Each contig's name without "chr" and leading zeros, in capitals."""
    names = contigs.unique()
    plain = names.str.replace(_PREFIX, "").str.to_uppercase()
    return {name: _ALIASES.get(short.partition(".")[0], short or "0") for name, short in zip(names, plain, strict=True)}


def keep_autosomes(panel: Panel, autosomes: int | None, excluded: Collection[str]) -> Panel:
    contigs = panel.variants["chromosome"]
    names = plain_names(contigs)

    def on(chosen: Collection[str]) -> Array:
        return contigs.is_in([name for name, plain in names.items() if plain in chosen]).to_numpy()

    asked = plain_names(pl.Series(list(excluded), dtype=pl.String))
    if unknown := [name for name, plain in asked.items() if plain not in names.values()]:
        raise InputError(f"{panel.name} has no chromosome {unknown[0]!r}. Take it out of --exclude-chromosomes.")
    named = {plain for plain in names.values() if _NOT_AUTOSOMES.fullmatch(plain)}
    numbers = sorted({int(plain) for plain in names.values() if re.fullmatch(r"[0-9]{1,9}", plain)})
    reason = "above --autosomes"
    if autosomes is None:
        reason = "taken for sex chromosomes or MT; --autosomes overrides this"
        autosomes = None if named & {"X", "Z"} else _last_autosome(panel, numbers, lambda number: on({str(number)}))
    coded = [str(number) for number in numbers if autosomes is not None and number > autosomes]
    groups = [
        (on(set(asked.values())), "on a chromosome that was excluded"),
        (on(named), f"not on an autosome ({_listed(sorted(named))})"),
        (on(set(coded)), f"not on an autosome ({_listed(coded)}: {reason})"),
    ]
    left = np.ones(len(contigs), bool)
    for marks, why in groups:
        panel = panel.drop(marks[left], why)
        left &= ~marks
    return panel


def _listed(names: list[str]) -> str:
    return ", ".join(names[:6]) + ", ..." * (len(names) > 6)


def _last_autosome(panel: Panel, numbers: list[int], on: Callable[[int], Array]) -> int | None:
    """The highest number that is an autosome, or None for all."""
    if 89 not in numbers:
        numbers = [number for number in numbers if number not in (90, 91)]  # EIGENSOFT's codes for MT and XY.
    last = max(numbers, default=0)
    if last > _MOST_CHROMOSOMES:
        return None  # These number scaffolds.
    if last <= _HUMAN_AUTOSOMES:
        return _HUMAN_AUTOSOMES
    maybe_human = last <= _HUMAN_AUTOSOMES + _SEX_CODES
    doubtful = [number for number in numbers if number > max(last - _SEX_CODES, _HUMAN_AUTOSOMES)]
    marks = [on(number) for number in doubtful]
    others = ~np.any(marks, axis=0)
    usual = _heterozygosity(panel, others)
    single = [_is_hemizygous(panel, chosen, usual) for chosen in marks]
    if not maybe_human:
        return doubtful[single.index(True)] - 1 if any(single) else last
    # Sheep have 26 autosomes, all diploid and of some size. The human 24, 25 and 26 are neither.
    typical = np.count_nonzero(others) / max(len(numbers) - len(doubtful), 1)
    sizeable = all(np.count_nonzero(chosen) >= max(typical / 5, 20) for chosen in marks)
    whole = len(numbers) >= last > _HUMAN_AUTOSOMES + 1
    return last if whole and sizeable and np.median(usual) > 0.02 and not any(single) else _HUMAN_AUTOSOMES


def _heterozygosity(panel: Panel, marks: Array) -> Array:
    """Each sample's share of heterozygous calls, from an even spread of the marked variants."""
    rows = np.flatnonzero(marks)
    rows = rows[:: len(rows) // _PROBE_VARIANTS + 1]
    return panel.calls[rows].sample_counts(ONE) / max(len(rows), 1)


def _is_hemizygous(panel: Panel, marks: Array, usual: Array) -> bool:
    """Whether a fifth of the samples lack the heterozygous calls that they should have here."""
    telling = usual * min(np.count_nonzero(marks), _PROBE_VARIANTS) >= 8
    lacking = _heterozygosity(panel, marks)[telling] < usual[telling] / 8
    return int(np.count_nonzero(lacking)) >= max(2, len(lacking) / 5)
