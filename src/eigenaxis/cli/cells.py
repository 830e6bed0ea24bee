"""eigenaxis cells"""

from pathlib import Path
from typing import Annotated, Any

import typer

import eigenaxis
from eigenaxis.cli import options
from eigenaxis.cli.options import valued
from eigenaxis.cli.running import run


def command(
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="h5ad or Zarr, 10x HDF5, or 10x Matrix Market folders.")
    ],
    k: options.Count = None,
    output: options.Output = options.DEFAULT_OUTPUT,
    layer: Annotated[str | None, valued("NAME", "Read this layer. The default is the first with counts.")] = None,
    use_raw: Annotated[bool, typer.Option("--use-raw", "--raw", help="Read raw.X.")] = False,
    genome: Annotated[str | None, valued("NAME", "Read this genome of a 10x file.")] = None,
    values: Annotated[str, valued("KIND", "What the matrix holds: auto, counts or logged.")] = "auto",
    target_sum: Annotated[str, valued("N", "Each cell's total after normalising, or median.")] = "1e4",
    n_top_genes: Annotated[str, valued("N", "How many variable genes to keep, or all.")] = "2000",
    flavor: Annotated[str, valued("NAME", "How to rank genes: seurat, seurat_v3 or seurat_v3_paper.")] = "seurat",
    batch_key: Annotated[str | None, valued("NAME", "Rank genes within the groups of this annotation.")] = None,
    genes: Annotated[str | None, valued("FILE", "Use the genes listed here, one a line.")] = None,
    scale: Annotated[bool, typer.Option(help="Give every gene unit variance.")] = True,
    max_value: Annotated[float, valued("N", "Clip scaled values here; inf for no clipping.")] = 10,
    min_genes: Annotated[int | None, valued("N", "Drop cells with fewer detected genes.")] = None,
    max_genes: Annotated[int | None, valued("N", "Drop cells with more detected genes.")] = None,
    min_counts: Annotated[float | None, valued("N", "Drop cells with a smaller total.")] = None,
    max_counts: Annotated[float | None, valued("N", "Drop cells with a larger total.")] = None,
    min_cells: Annotated[int | None, valued("N", "Drop genes detected in fewer cells.")] = None,
    cluster: Annotated[bool, typer.Option("--cluster", help="Find neighbours and Leiden clusters.")] = False,
    embed: Annotated[str | None, valued("NAMES", "Any of umap,tsne,diffmap.")] = None,
    n_neighbors: Annotated[int, valued("N", "Neighbours of each cell in the graph.")] = 15,
    resolution: Annotated[float, valued("R", "Higher gives more clusters.")] = 1.0,
    h5ad: Annotated[bool, typer.Option("--h5ad", help="Also write components.h5ad, for scanpy.")] = False,
    seed: Annotated[int, valued("N", "For all that is random.")] = 0,
    report: options.Report = True,
    parquet: options.Parquet = False,
    threads: options.Threads = None,
    memory: options.Memory = None,
    device: options.Device = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Principal components of single cells, from raw counts."""
    given = options.keywords(locals(), "inputs")
    given["target_sum"] = options.number_or_word(target_sum, float)
    given["n_top_genes"] = options.number_or_word(n_top_genes, int)

    def analyse() -> Any:
        return eigenaxis.cells.pca(inputs, options.n_components(k), **given)

    run(analyse, [*filter(None, [genes]), *inputs], output, report=report, parquet=parquet, threads=threads)
