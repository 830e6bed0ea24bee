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
from eigenaxis.matrices.packed_codes import MISSING, ONE
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.wording import elided

_PREFIX = r"(?i)^(?:chromosome|chrom|chr)[_.-]?0*|^0+\B"
_ALIASES = {"M": "MT", "NC_000023": "X", "NC_000024": "Y", "NC_012920": "MT"}
_NOT_AUTOSOMES = re.compile(r"(?:X|Y|XY|Z|W|MT|M|MITO|MTDNA|PAR[12]?|PT|PLTD|CP|EBV)(?:_.*)?")
_HUMAN_AUTOSOMES, _SEX_CODES = 22, 4
_MOST_CHROMOSOMES, _MALES = 100, 0.2
_PROBE_VARIANTS, _TELLING_VARIANTS = 2000, 200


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
        reason = "taken for X, Y or MT; see --autosomes"
        autosomes = None if named & {"X", "Z"} else _last_autosome(panel, numbers, lambda number: on({str(number)}))
    coded = [str(number) for number in numbers if autosomes is not None and number > autosomes]
    groups = [
        (on(set(asked.values())), "on a chromosome that was excluded"),
        (on(named), f"not on an autosome ({elided(sorted(named), 6)})"),
        (on(set(coded)), f"not on an autosome ({elided(coded, 6)}: {reason})"),
    ]
    left = np.ones(len(contigs), bool)
    for marks, why in groups:
        panel = panel.drop(marks[left], why)
        left &= ~marks
    return panel


def _last_autosome(panel: Panel, numbers: list[int], on: Callable[[int], Array]) -> int | None:
    """The highest number that is an autosome, or None for all."""
    if 89 not in numbers:
        numbers = [number for number in numbers if number not in (90, 91)]  # EIGENSOFT's codes for MT and XY.
    last = max(numbers, default=0)
    if last > _MOST_CHROMOSOMES:
        return None  # These number scaffolds.
    if last <= _HUMAN_AUTOSOMES:
        return _last_of_few(panel, numbers, on)
    maybe_human = last <= _HUMAN_AUTOSOMES + _SEX_CODES
    doubtful = [number for number in numbers if number > max(last - _SEX_CODES, _HUMAN_AUTOSOMES)]
    marks = [on(number) for number in doubtful]
    others = ~np.any(marks, axis=0)
    usual = _heterozygosity(panel, others)
    single = [_hemizygous_share(panel, chosen, usual) >= _MALES for chosen in marks]
    if not maybe_human:
        return doubtful[single.index(True)] - 1 if any(single) else last
    # Sheep have 26 autosomes, all diploid and of some size. The human 24, 25 and 26 are neither.
    typical = np.count_nonzero(others) / max(len(numbers) - len(doubtful), 1)
    sizeable = all(np.count_nonzero(chosen) >= max(typical / 5, 20) for chosen in marks)
    diploid = len(numbers) >= last and sizeable and np.median(usual) > 0.02 and not any(single)
    # So is X among women, and only its length gives it away.
    autosomal = diploid and (last > _HUMAN_AUTOSOMES + 1 or _ends_in_an_autosome(panel, [on(n) for n in numbers if n]))
    return last if autosomal else _HUMAN_AUTOSOMES


def _ends_in_an_autosome(panel: Panel, chromosomes: list[Array]) -> bool:
    """Whether the positions give lengths, by which the last is no human X: that is three times as long as 22."""
    positions = panel.variants["position"].to_numpy()
    starts, ends = np.array([(positions[marks].min(), positions[marks].max()) for marks in chromosomes]).T
    physical = (starts < ends / 3).all() and ends.min() > 10**6 and ends[:3].mean() > 1.2 * ends[-4:-1].mean()
    return bool(physical and ends[-1] < 2 * ends[-2])


def _last_of_few(panel: Panel, numbers: list[int], on: Callable[[int], Array]) -> int | None:
    """As for pigs and mice. Runs of homozygosity can span a short autosome too, so X must stand out from the others."""
    numbers = [number for number in numbers if number]
    if len(numbers) < 3 or numbers[-1] == _HUMAN_AUTOSOMES == len(numbers):
        return None
    sexual = [number for number in numbers[2:] if number > numbers[-1] - _SEX_CODES]
    marks = {number: on(number) for number in numbers[-len(sexual) - 2 :]}
    usual = _heterozygosity(panel, ~np.any([marks[number] for number in sexual], axis=0))
    shares = {
        number: _hemizygous_share(panel, chosen, usual * _call_rates(panel, chosen))
        for number, chosen in marks.items()
        if np.count_nonzero(chosen) >= _TELLING_VARIANTS
    }
    for number in sexual:
        before = [share for earlier, share in shares.items() if earlier < number]
        if number - 1 in shares and shares.get(number, 0) >= max(_MALES, 5 * max(before)):
            return number - 1
    return None


def _probe(marks: Array) -> Array:
    """An even spread of the marked variants."""
    rows = np.flatnonzero(marks)
    return rows[:: len(rows) // _PROBE_VARIANTS + 1]


def _call_rates(panel: Panel, marks: Array) -> Array:
    return 1 - panel.calls[rows := _probe(marks)].sample_counts(MISSING) / len(rows)


def _heterozygosity(panel: Panel, marks: Array) -> Array:
    """Each sample's share of heterozygous calls."""
    rows = _probe(marks)
    return panel.calls[rows].sample_counts(ONE) / max(len(rows), 1)


def _hemizygous_share(panel: Panel, marks: Array, usual: Array) -> float:
    """The share of samples that lack the heterozygous calls that they should have here. One alone does not count."""
    telling = usual * min(np.count_nonzero(marks), _PROBE_VARIANTS) >= 8
    lacking = _heterozygosity(panel, marks)[telling] < usual[telling] / 8
    return float(lacking.mean()) if np.count_nonzero(lacking) >= 2 else 0.0
