"""The choices of one analysis, checked before any data is read."""

from dataclasses import dataclass

from eigenaxis.cells.formats.request import RAW
from eigenaxis.cells.selection import FLAVORS
from eigenaxis.cells.survey import CellFilter
from eigenaxis.errors import InputError
from eigenaxis.runtime.options import check_choice, check_number


@dataclass(frozen=True)
class Recipe:
    """From counts to the analysed matrix. `target_sum` None is the median total, and `n_top_genes` None all genes."""

    target_sum: float | None
    n_top_genes: int | None
    flavor: str
    batch_key: str | None
    scale: bool
    max_value: float | None
    min_cells: int | None
    cell_filter: CellFilter

    def __post_init__(self) -> None:
        check_choice("flavor", self.flavor, FLAVORS)
        check_number("target_sum", self.target_sum, 1e-3, 1e12, ", or 'median'")
        check_number("n_top_genes", self.n_top_genes, 1, otherwise=", or 'all'", whole=True)
        check_number("max_value", self.max_value, 1e-3, otherwise=", or None for no clipping")
        for name, bound in (*vars(self.cell_filter).items(), ("min_cells", self.min_cells)):
            check_number(name, bound, 0)


def chosen_layer(layer: str | None, use_raw: bool) -> str | None:
    if use_raw and layer is not None:
        raise InputError("Both layer and use_raw are set. Give one of them.")
    return RAW if use_raw else layer
