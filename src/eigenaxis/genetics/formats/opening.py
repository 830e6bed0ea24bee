"""From the paths that users give to one panel."""

import glob
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from eigenaxis.errors import InputError
from eigenaxis.genetics.formats.eigenstrat import read_geno
from eigenaxis.genetics.formats.pgen import read_pgen
from eigenaxis.genetics.formats.plink import read_bed
from eigenaxis.genetics.formats.vcf import read_vcf
from eigenaxis.genetics.panel import Panel
from eigenaxis.matrices.packed_calls import Calls
from eigenaxis.matrices.packed_codes import pack
from eigenaxis.model.changes import Change, merged
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.files import is_path

_READERS: dict[str, Callable[[Path, int | None], Panel]] = {
    ".bed": read_bed,
    ".pgen": read_pgen,
    ".vcf": read_vcf,
    ".vcf.gz": read_vcf,
    ".vcf.bgz": read_vcf,
    ".bcf": read_vcf,
    ".geno": read_geno,
    ".eigenstratgeno": read_geno,
    ".packedancestrymapgeno": read_geno,
}
_COMPANIONS = (".bim", ".fam", ".pvar", ".pvar.zst", ".psam", ".snp", ".ind")
_INDEXES = (".tbi", ".csi", ".pgi", ".log")
_KINDS = "a PLINK .bed or .pgen, a .vcf, .vcf.gz or .bcf, or an EIGENSTRAT .geno"


def open_panel(source: Any, memory: int | None) -> Panel:
    """The biallelic variants of a file, a prefix, a pattern or a folder, or of a list of these."""
    files = genotype_files(source)
    panels = (_reader(path)(path, memory) for path in files)
    panel = next(panels) if len(files) == 1 else _join(panels, memory)
    return panel.drop(panel.variants["counted"].str.contains(",", literal=True).to_numpy(), "more than two alleles")


def genotype_files(source: Any) -> list[Path]:
    names = list(source) if isinstance(source, list | tuple | Iterator) else [source]
    if not names or not all(map(is_path, names)):
        raise InputError(f"The input is {source!r:.80}. Give the path of {_KINDS}, or a list of such paths.")
    found = {path.resolve(): path for name in names for path in _expand(Path(name).expanduser())}
    # The order of the files decides the signs of the axes, so it is that of their numbers, however they are given.
    return sorted(found.values(), key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)))


def _expand(path: Path) -> list[Path]:
    if path.is_file() and _suffix(path, _READERS):
        return [path]
    stem = str(path).removesuffix(_suffix(path, _COMPANIONS))
    ours = {".bim": ".bed", ".fam": ".bed", ".pvar": ".pgen", ".psam": ".pgen"}.get(path.suffix)
    found = [Path(stem + suffix) for suffix in ([ours] if ours else _READERS) if Path(stem + suffix).is_file()]
    if len(found) > 1:
        raise InputError(f"{path} could mean {found[0].name} or {found[1].name}. Give the whole name of one.")
    if not found and not path.is_file():
        listed = path.iterdir() if path.is_dir() else map(Path, glob.glob(str(path)))
        found = [file for file in listed if _suffix(file, _READERS) and file.is_file()]
    is_index = path.is_file() and _suffix(path, _INDEXES) and _suffix(path.with_suffix(""), _READERS)
    if found or is_index:
        return found
    fault = "holds no genotype file" if path.is_dir() else "is not named as a genotype file"
    raise InputError(f"{path} {fault if path.exists() else 'does not exist'}. Give {_KINDS}.")


def _suffix(path: Path, suffixes: Iterable[str]) -> str:
    return next((suffix for suffix in suffixes if path.name.lower().endswith(suffix)), "")


def _reader(path: Path) -> Callable[[Path, int | None], Panel]:
    if not path.stat().st_size:
        raise InputError(f"{path} is empty. Copy or make the file again.")
    return _READERS[_suffix(path, _READERS)]


def _join(panels: Iterator[Panel], memory: int | None) -> Panel:
    """Files with other variants of the same samples, as one. Each is let go once its calls are copied."""
    first, tables, changes = next(panels), [], list[Change]()

    def rows() -> Iterator[Array]:
        for panel in chain([first], panels):
            tables.append(panel.variants.with_columns(file=pl.lit(panel.name)))
            changes.extend(panel.changes)
            yield from _rows_in_order(panel, first)

    calls = Calls.collected(rows(), len(first.samples), memory)
    variants = pl.concat(tables, rechunk=True)
    _refuse_repeats(variants)
    return Panel(f"{first.name} and the other files", first.samples, variants.drop("file"), calls, merged(changes))


def _rows_in_order(other: Panel, first: Panel) -> Iterator[Array]:
    """A file's packed rows, with the samples in the order of the first file."""
    wanted = first.samples.ids
    if np.array_equal(other.samples.ids, wanted):
        return other.calls.map(lambda packed, _: packed.gathered(), "Joining")
    places = {name: place for place, name in enumerate(other.samples.ids)}
    if len(places) == len(other.samples) == len(wanted) and set(wanted) == set(places):
        order = np.array([places[name] for name in wanted])
        return other.calls.map(lambda packed, _: pack(packed.codes()[:, order]), "Joining", 3 * len(order))
    odd = sorted(set(wanted) ^ set(places)) or ["a repeated ID"]
    raise InputError(
        f"{other.name} has {len(other.samples):,} samples and {first.name} has {len(wanted):,}, and they differ in "
        f"{odd[0]:.60}. Give files of the same samples, or merge them first."
    )


def _refuse_repeats(variants: pl.DataFrame) -> None:
    """The same variants in two files, such as a whole genome beside its chromosomes, would count twice."""
    spans = variants.group_by("chromosome").agg(pl.col("file").n_unique())
    shared = variants.filter(pl.col("chromosome").is_in(spans.filter(pl.col("file") > 1)["chromosome"].implode()))
    files = shared.group_by("chromosome", "position", "id", "counted", maintain_order=True).agg(pl.col("file").unique())
    if len(repeated := files.filter(pl.col("file").list.len() > 1)) > len(shared) / 100:
        chromosome, position, _, _, (one, another, *_) = repeated.row(0)
        raise InputError(
            f"{one} and {another} both hold {chromosome}:{position}, and {len(repeated):,} variants are repeated in "
            "all. Give each variant in one file only."
        )
