"""PyTorch and CuPy arrays as matrices. Their scores stay where they are."""

from collections.abc import Iterator
from threading import Lock
from typing import Any

import numpy as np
import torch
from torch import Tensor

from eigenaxis.errors import InputError
from eigenaxis.matrices.affine import COLUMNS, ROWS, Affine, weighted
from eigenaxis.matrices.block import Block
from eigenaxis.matrices.dense import DenseMatrix
from eigenaxis.matrices.devices import held_like, to_tensor
from eigenaxis.matrices.gpu.block import TensorBlock
from eigenaxis.matrices.gpu.compressing import compress, sparse_tensor
from eigenaxis.matrices.gpu.matrix import SLAB_BYTES, TILE_BYTES, DeviceMatrix
from eigenaxis.matrices.gpu.sparse import SparseTensorBlock
from eigenaxis.matrices.inputs import check_layout
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.runtime.arrays import FLOAT32, Array, DType, float_type, spans_of


class TensorMatrix(DeviceMatrix):
    """A dense tensor, used in place. One that lives elsewhere than `device` goes there slab by slab."""

    def __init__(self, tensor: Tensor, original: Any, device: torch.device, split: bool) -> None:
        self.dtype = _numpy_type(tensor.dtype)
        check_layout(tuple(tensor.shape), self.dtype)
        self.tensor, self.original, self.device, self.split = tensor, original, device, split
        self.shape = (tensor.shape[0], tensor.shape[1])
        self.axis = ROWS if self.shape[0] >= self.shape[1] else COLUMNS

    def native_block(self, span: slice) -> Block:
        return self.ready(self._slab(self.axis, span))

    def cross_block(self, span: slice) -> Block:
        return self.ready(self._slab(1 - self.axis, span))

    def _slab(self, axis: int, span: slice) -> TensorBlock:
        lines = (self.tensor if axis == ROWS else self.tensor.T)[span].to(self.device)
        return TensorBlock(lines.__getitem__, (lines.shape[0], lines.shape[1]), axis, self.dtype)

    def slabs(self, axis: int) -> Iterator[tuple[TensorBlock, slice]]:
        return ((self._slab(axis, span), span) for span in self.spans(axis))

    def spans(self, axis: int, result_bytes: int = 0, line_output: int = 0) -> list[slice]:
        # The host waits for the device once a slab, so a tensor that needs no copy is not cut.
        return self.cut(axis, 1 if self.tensor.device == self.device else 1 + self.nbytes // SLAB_BYTES)

    @property
    def nbytes(self) -> int:
        return self.values_held() * self.tensor.element_size()

    @property
    def rounding(self) -> float:
        return torch.finfo(self.tensor.dtype).eps if self.tensor.is_floating_point() else 0.0

    def cut_seconds(self, axis: int) -> float:
        return 0.0

    def project(self, affine: Affine, axes: Array, gram: bool = False) -> tuple[Any, Array | None]:
        if self.axis == COLUMNS:
            return super().project(affine, axes, gram)
        dtype = torch.float32 if float_type(self.dtype) == FLOAT32 else torch.float64
        scores = torch.empty((self.shape[0], axes.shape[1]), dtype=dtype, device=self.tensor.device)
        thin = to_tensor(weighted(affine.scale, axes, affine.precision), self.device)

        def fill(block: Any, span: slice) -> Any:
            total, cut = np.zeros((axes.shape[1],) * 2), affine.cut(ROWS, span)
            for lines, product in block.tensor_times(cut, thin):
                scores[span][lines] = product
                if gram:
                    part = TensorBlock(product.__getitem__, product.shape, ROWS, _numpy_type(product.dtype))
                    weights = Affine(part.dtype, rows=cut.cut(ROWS, lines).rows)
                    total += np.asarray(self.ready(part, block.products).gram(weights))
            return total

        total = self.reduce(ROWS, fill, "Scores")
        return held_like(scores, self.original), total if gram else None

    def hold_scores(self, product: Array) -> Any:
        return held_like(super().hold_scores(product), self.original)

    def rotate(self, scores: Any, rotation: Array) -> Any:
        tensor = to_tensor(scores)
        out = tensor.new_empty((len(tensor), rotation.shape[1]))
        right = to_tensor(rotation, self.device).double()
        for span in spans_of(len(tensor), max(1, 2**22 // max(1, len(rotation)))):
            out[span] = tensor[span].to(self.device).double() @ right
        return held_like(out, self.original)

    def check_scores(self, scores: Any) -> None:
        if not (scores.shape[1] and to_tensor(scores)[:, 0].isfinite().all()):
            self.refuse_nonfinite()


class SparseTensorMatrix(TensorMatrix):
    """A sparse tensor in any layout. It is copied once, unless it is in order and compressed along the slabs."""

    def __init__(self, tensor: Tensor, original: Any, device: torch.device, split: bool) -> None:
        super().__init__(tensor, original, device, split)
        if tensor.dense_dim():
            raise InputError("The sparse tensor has a dense dimension. Convert it with to_dense().to_sparse().")
        self._slabs: dict[tuple[int, int, int], TensorBlock] = {}
        self._wholes: dict[int, SparseTensorBlock] = {}
        self._compressing = Lock()

    def values_held(self) -> int:
        return (self.tensor._values() if self.tensor.is_sparse else self.tensor.values()).numel()

    @property
    def nbytes(self) -> int:
        return 1 + self.values_held() * (self.tensor.element_size() + 4)

    def spans(self, axis: int, result_bytes: int = 0, line_output: int = 0) -> list[slice]:
        # A product copies a slab's values to float64, and one across the slabs sorts them.
        return self.cut(axis, 1 + self.nbytes // max(SLAB_BYTES, min(TILE_BYTES, self.room // 32)))

    def release(self) -> None:
        self._slabs, self._wholes = {}, {}

    def slabs(self, axis: int) -> Iterator[tuple[TensorBlock, slice]]:
        spans = self.spans(axis)
        if (axis, spans[-1].start, spans[-1].stop) not in self._slabs:
            self._slabs = {(axis, span.start, span.stop): self._slab(axis, span) for span in spans}
        return ((self._slabs[axis, span.start, span.stop], span) for span in spans)

    def _slab(self, axis: int, span: slice) -> TensorBlock:
        with self._compressing:  # Diagnostics take slabs on many threads, and each would sort a copy of its own.
            if axis not in self._wholes:
                starts, indices, data = compress(self.tensor, axis, self.device)
                whole = SparseTensorBlock(starts, indices, data, self.shape[1 - axis], axis, _numpy_type(data.dtype))
                self._wholes = {axis: whole}
            return self._wholes[axis].part(span)


class SharedMatrix(DenseMatrix):
    """A dense CPU tensor as the NumPy array that shares its memory, which the CPU's own kernels do faster."""

    def project(self, affine: Affine, axes: Array, gram: bool = False) -> tuple[Any, Array | None]:
        scores, total = super().project(affine, axes, gram)
        return to_tensor(scores), total

    def hold_scores(self, product: Array) -> Any:
        return to_tensor(super().hold_scores(product))

    def rotate(self, scores: Any, rotation: Array) -> Any:
        return torch.from_numpy(super().rotate(scores.numpy(), rotation))

    def check_scores(self, scores: Any) -> None:
        super().check_scores(scores.numpy())


def tensor_matrix(data: Any, device: torch.device, split: bool) -> Matrix:
    """`split` asks for the GPU's own routes."""
    if hasattr(data, "tocoo"):  # CuPy's sparse matrices have no DLPack of their own, but their arrays do.
        return SparseTensorMatrix(sparse_tensor(data), data, device, split)
    tensor = to_tensor(data)
    dtype = _numpy_type(tensor.dtype)
    if not split and tensor.is_cpu and tensor.layout == torch.strided and tensor.dtype != torch.bfloat16:
        check_layout(tuple(tensor.shape), dtype)
        return SharedMatrix(tensor.numpy(force=True))
    return (TensorMatrix if tensor.layout == torch.strided else SparseTensorMatrix)(tensor, data, device, split)


def _numpy_type(dtype: torch.dtype) -> DType:
    try:
        return FLOAT32 if dtype == torch.bfloat16 else np.dtype(str(dtype).removeprefix("torch."))
    except TypeError as error:
        raise InputError(f"The tensor has dtype {dtype}, which PCA cannot use. Convert it with float().") from error
