"""BCF, through cyvcf2. Calls mean what they do in a VCF file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from eigenaxis.errors import InputError
from eigenaxis.genetics.formats.vcf import COPY_AGAIN, check_ending, vcf_panel
from eigenaxis.genetics.panel import VARIANT_SCHEMA, Panel
from eigenaxis.matrices.packed_calls import Calls
from eigenaxis.matrices.packed_codes import MISSING, NONE, ONE, TWO, pack, recode
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.extras import require

# cyvcf2's marks for an allele that is not known, and for one that a haploid call lacks.
_UNKNOWN, _ABSENT = -1, -2
_SILENT, _WARNINGS = 0, 3


def read_bcf(path: Path, memory: int | None) -> Panel:
    cyvcf2 = require("cyvcf2", "genetics")
    sites: list[tuple[Any, ...]] = []
    half_calls = 0

    def rows() -> Iterator[Array]:
        nonlocal half_calls
        alleles = np.empty((2, max(1, 2**17 // len(ids)), len(ids)), np.int16)
        while count := _fill(path, records, alleles, sites):
            first, second = alleles[:, :count]
            np.copyto(second, first, where=second == _ABSENT)
            half_calls += int(np.count_nonzero((first < 0) != (second < 0)))
            dosages = (first > 0).view(np.uint8) + (second > 0)
            yield recode(pack(dosages | ((first | second) < 0) * np.uint8(3)), (NONE, ONE, TWO, MISSING))

    # htslib would print its own lines beside our message.
    cyvcf2.cyvcf2.set_htslib_log_level(_SILENT)
    try:
        records = cyvcf2.VCF(str(path.resolve()))
        if not (ids := records.samples):
            raise InputError(f"{path} names no samples. Give a BCF file with genotypes, not only sites.")
        calls = Calls.collected(rows(), len(ids), memory)
    except Exception as error:
        if type(error) not in (Exception, OSError, UnicodeDecodeError) or getattr(error, "errno", None):
            raise  # cyvcf2 reports damage with these classes alone.
        raise InputError(
            f"{path} is cut short or damaged after record {len(sites):,} ({error}). {COPY_AGAIN}"
        ) from error
    finally:
        cyvcf2.cyvcf2.set_htslib_log_level(_WARNINGS)
    check_ending(path, len(sites))
    if not sites:
        raise InputError(f"{path} has a header but no records. {COPY_AGAIN}")
    return vcf_panel(path, ids, pl.DataFrame(sites, VARIANT_SCHEMA, orient="row"), calls, half_calls)


def _fill(path: Path, records: Iterator[Any], alleles: Array, sites: list[tuple[Any, ...]]) -> int:
    """Read records until `alleles` is full, add them to `sites`, and return their number."""
    count = 0
    for count, record in zip(range(1, alleles.shape[1] + 1), records, strict=False):
        # The last column tells the phase.
        called = record.genotype.array()[:, :-1] if "GT" in record.FORMAT else np.full((1, 1), _UNKNOWN)
        if called.shape[1] > 2 and (called[:, 2:] >= 0).any():
            raise InputError(
                f"{path}, record {len(sites) + 1:,} ({record.CHROM}:{record.POS}) has a call with over two alleles. "
                "Give haploid or diploid calls."
            )
        alleles[:, count - 1] = called[:, :2].T
        sites.append((record.CHROM, record.POS, record.ID or ".", ",".join(record.ALT) or ".", record.REF))
    return count
