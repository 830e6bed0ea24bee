"""Gram matrices under a budget that has no room for a second one: each slab is added straight to the total."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from eigenaxis.matrices.affine import ROWS, Affine
from eigenaxis.matrices.block import Block
from eigenaxis.matrices.moments import Moments
from eigenaxis.runtime.arrays import FLOAT64, Array, add_outer, spans_of

PANEL = 256
Slabs = Iterable[tuple[Block, slice]]


def gram_in_place(slabs: Slabs, affine: Affine, size: int) -> Array:
    total = np.zeros((size, size))
    for block, span in slabs:
        _add_upper(total, block, affine.cut(block.axis, span))
    return _mirrored(total)


def covariance_in_place(slabs: Slabs, raw: Affine, size: int) -> Moments:
    """Each slab is centred on its own mean, and the spread between the means is added as they merge."""
    total, merged = np.zeros((size, size)), Moments(0.0, np.zeros(size), np.zeros(size), np.zeros(size))
    for block, span in slabs:
        affine = raw.cut(ROWS, span)
        found = block.moments(replace(affine, precision=FLOAT64))
        shift = (found.shift + found.rest).astype(raw.precision).astype(np.float64)
        _add_upper(total, block, replace(affine, shift=shift, rest=found.shift - shift + found.rest))
        if merged.weight and found.weight:
            step = (found.shift - merged.shift) + (found.rest - merged.rest)
            add_outer(total, merged.weight * found.weight / (merged.weight + found.weight) * step, step)
        merged = merged.merge(found)
    merged.gram = _mirrored(total)
    return merged


def _add_upper(total: Array, block: Block, affine: Affine) -> None:
    for _, tile in block.tiles(affine, 4096):
        for panel in spans_of(block.width, PANEL):
            total[panel, panel.start :] += tile[:, panel].T @ tile[:, panel.start :]


def _mirrored(upper: Array) -> Array:
    for panel in spans_of(len(upper), PANEL):
        upper[panel.stop :, panel] = upper[panel, panel.stop :].T
    return upper
