"""Sparse arrays on a device, in any layout, as compressed lines."""

from typing import Any

import torch
from torch import Tensor

from eigenaxis.errors import InputError
from eigenaxis.matrices.affine import COLUMNS, ROWS
from eigenaxis.matrices.devices import to_tensor

LAYOUTS = {ROWS: torch.sparse_csr, COLUMNS: torch.sparse_csc}


def sparse_tensor(matrix: Any) -> Tensor:
    """A CuPy sparse matrix as a tensor. It has no DLPack of its own, but its arrays do."""
    if matrix.format in ("csr", "csc"):
        starts, indices, data = map(to_tensor, (matrix.indptr, matrix.indices, matrix.data))
        layout = LAYOUTS[ROWS if matrix.format == "csr" else COLUMNS]
        return torch.sparse_compressed_tensor(
            starts, indices, data, matrix.shape, layout=layout, device=data.device, check_invariants=False
        )
    entries = matrix.tocoo()
    indices, data = torch.stack([to_tensor(entries.row), to_tensor(entries.col)]), to_tensor(entries.data)
    return torch.sparse_coo_tensor(indices, data, matrix.shape, device=data.device, check_invariants=False)


def compress(tensor: Tensor, axis: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """Starts, indices and data of the rows or the columns, in order and without repeats."""
    if tensor.layout == LAYOUTS[axis]:
        rows = tensor if axis == ROWS else tensor.t()
        starts, indices = rows.crow_indices().to(device), rows.col_indices().to(device)
        if _in_order(starts, indices, rows.shape[1]):
            return starts, indices, rows.values().to(device)
    entries = _coalesced(tensor, axis, device)
    lines, across = entries.indices()
    starts = torch.searchsorted(lines, torch.arange(entries.shape[0] + 1, device=device))
    return starts, across, entries.values()


def _in_order(starts: Tensor, indices: Tensor, width: int) -> bool:
    """Whether the indices are in range and rise within each line."""
    if not len(indices) or not ((starts[0] == 0) & (starts[-1] == len(indices)) & (starts.diff() >= 0).all()):
        return False
    rising = indices.new_ones(len(indices) + 1, dtype=torch.bool)
    torch.gt(indices[1:], indices[:-1], out=rising[1:-1])
    rising[starts] = True
    least, most = indices.aminmax()
    return bool(rising.all() & (least >= 0) & (most < width))


def _coalesced(tensor: Tensor, axis: int, device: torch.device) -> Tensor:
    """The entries in the order of their lines, with repeated ones added up where they cannot overflow."""
    entries = tensor.to_sparse_coo()
    indices, data = entries._indices().to(device), entries._values().to(device)
    if not data.is_floating_point() and data.dtype != torch.bool and data.element_size() < 8:
        data = data.long()
    indices, shape = (indices, tensor.shape) if axis == ROWS else (indices.flip(0), tensor.shape[::-1])
    try:
        return torch.sparse_coo_tensor(indices, data, shape, device=device, check_invariants=True).coalesce()
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        raise InputError(f"The sparse tensor is not valid: {error}. Build it again.") from error
