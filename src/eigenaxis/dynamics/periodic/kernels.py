"""Making frames whole while they are in cache."""

import numpy as np

from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.jit import kernel


@kernel
def make_whole(
    frames: Array, boxes: Array, inverses: Array, heights: Array, edges: Array, bonded: Array, found: Array
) -> None:
    """Move each edge's child to the image nearest its parent, in place. Parents come first in `edges`.

    A step under half the box's height is already the nearest, so whole frames cost one distance an edge.
    found[f] = whether any atom moved, and the length of the longest bonded edge.
    """
    for f in range(len(frames)):
        x, box, inverse = frames[f], boxes[f], inverses[f]
        reach, moved, longest = (heights[f] / 2) ** 2, False, 0.0
        for e in range(len(edges)):
            child, parent = edges[e, 0], edges[e, 1]
            dx, dy, dz = x[child, 0] - x[parent, 0], x[child, 1] - x[parent, 1], x[child, 2] - x[parent, 2]
            best = np.float64(dx * dx + dy * dy + dz * dz)
            if best > reach:
                i = np.rint(dx * inverse[0, 0] + dy * inverse[1, 0] + dz * inverse[2, 0])
                j = np.rint(dx * inverse[0, 1] + dy * inverse[1, 1] + dz * inverse[2, 1])
                k = np.rint(dx * inverse[0, 2] + dy * inverse[1, 2] + dz * inverse[2, 2])
                mx = my = mz = 0.0
                # The rounded cell comes first. Only a long step in a slanted box can have a nearer neighbour.
                for cell in range(13, 40):
                    a, b, c = i + cell % 3 - 1, j + cell // 3 % 3 - 1, k + cell // 9 % 3 - 1
                    sx = a * box[0, 0] + b * box[1, 0] + c * box[2, 0]
                    sy = a * box[0, 1] + b * box[1, 1] + c * box[2, 1]
                    sz = a * box[0, 2] + b * box[1, 2] + c * box[2, 2]
                    square = (dx - sx) ** 2 + (dy - sy) ** 2 + (dz - sz) ** 2
                    if square < best and (a != 0 or b != 0 or c != 0):
                        best, mx, my, mz, moved = square, sx, sy, sz, True
                    if best <= reach:
                        break
                x[child, 0] -= mx
                x[child, 1] -= my
                x[child, 2] -= mz
            if best > longest and bonded[e]:
                longest = best
        found[f, 0], found[f, 1] = moved, np.sqrt(longest)
