"""Cell Ranger's HDF5 files, and what they share with its Matrix Market folders."""

from pathlib import Path
from typing import Any

from eigenaxis.cells.counts.stores import Compressed, Counts
from eigenaxis.cells.dataset import Dataset
from eigenaxis.cells.formats.hdf5 import detached
from eigenaxis.cells.formats.request import Request, checked_shape, noted
from eigenaxis.cells.genes import Genes, texts
from eigenaxis.cells.stage import judge
from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array

EXPRESSION = "Gene Expression"


def matrix_groups(root: Any) -> list[str]:
    """Version 3 has one group, `matrix`. Version 2 has one for each genome."""
    return [name for name in root if hasattr(root.get(name), "keys") and "barcodes" in root[name]]


def read_hdf5(path: Path, root: Any, request: Request) -> Dataset:
    groups = matrix_groups(root)
    group = root["matrix" if "matrix" in groups else pick_genome(str(path), groups, request.genome)]
    cells, genes = shape = checked_shape(str(path), *group["shape"][:3][::-1])
    counts = Compressed(
        str(path), shape, group["indptr"][: cells + 2], *map(detached, (group["indices"], group["data"]))
    )

    def column(name: str, length: int = genes) -> Any:
        return texts(group[name][: length + 1]) if name in group else None

    if "features" in group:
        ids, names, kinds, genomes = (column(f"features/{name}") for name in ("id", "name", "feature_type", "genome"))
    else:
        ids, names, kinds, genomes = column("genes"), column("gene_names"), None, None
    dataset = features_dataset((path,), counts, column("barcodes", cells), ids, names, kinds, request)
    if request.genome is None or genomes is None:
        return dataset
    genomes = genomes if len(genomes) == len(dataset.genes) else genomes[kinds == EXPRESSION]
    genome = pick_genome(str(path), list(dict.fromkeys(genomes)), request.genome)
    return dataset.keep_genes(genomes == genome, f"not of the genome {genome}")


def pick_genome(place: str, genomes: list[str], wanted: str | None) -> str:
    if wanted in genomes or (wanted is None and len(genomes) == 1):
        return wanted or genomes[0]
    problem = "several genomes" if wanted is None else f"no genome {wanted!r}"
    raise InputError(f"{place} has {problem}. Set genome to one of: {', '.join(genomes)}.")


def features_dataset(
    paths: tuple[Path, ...],
    counts: Counts,
    cells: Array,
    ids: Array,
    names: Array,
    kinds: Array | None,
    request: Request,
) -> Dataset:
    """Genes go by their symbols. Antibodies, guides and peaks are dropped, as in scanpy."""
    place = str(paths[0])
    if request.layer not in (None, "X"):
        raise InputError(f"{place} is a 10x matrix, which has no layers and no raw. Leave that option out.")
    if (stage := judge(counts, request.values)) is None:
        raise InputError(f"{place} has negative values, so it has been scaled or corrected already. Give the counts.")
    genes = Genes.of(names, ids, names)
    var = {"gene_ids": genes.ids.copy} | ({} if kinds is None else {"feature_types": kinds.copy})
    dataset = Dataset(place, counts, cells, genes, stage, {}, var, tuple(path.absolute() for path in paths))
    dataset = noted(dataset, names)
    if kinds is None or EXPRESSION not in kinds:
        return dataset
    return dataset.keep_genes(kinds == EXPRESSION, "their feature type is not Gene Expression")
