"""Work on slabs that knows which part of its long arguments each slab needs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from eigenaxis.matrices.affine import Affine
from eigenaxis.matrices.block import Block


@dataclass(slots=True)
class SlabTask:
    """work(block, affine, *along), with `affine` and each of `along` cut to the block's span.

    A plain function of the block and its span does the same, but a cluster must then send it whole.
    """

    work: Callable[..., Any]
    axis: int
    affine: Affine
    along: tuple[Any, ...] = ()

    def arguments(self, span: slice) -> tuple[Any, ...]:
        return self.affine.cut(self.axis, span), *(values[span] for values in self.along)

    def __call__(self, block: Block, span: slice) -> Any:
        return self.work(block, *self.arguments(span))
