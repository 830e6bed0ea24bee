"""What is done to every frame. Each is finished while it is in cache, with sums in float64."""

import numpy as np

from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.jit import kernel


@kernel
def superpose(frames: Array, fitted: Array, target: Array, centre: Array, analysed: Array, out: Array) -> None:
    """out = the `analysed` atoms of each frame, moved rigidly so that its `fitted` atoms best match a reference.

    target: for each fitted atom w·(r − centre) and then w, where the weights w sum to 1.
    The best rotation is Kabsch's. It is found as Horn's unit quaternion, which cannot be a reflection.
    """
    horn, vectors = np.empty((4, 4)), np.empty((4, 4))
    for f in range(len(frames)):
        frame, result = frames[f], out[f]
        xx = xy = xz = yx = yy = yz = zx = zy = zz = cx = cy = cz = 0.0
        for i in range(len(fitted)):
            x, y, z = frame[fitted[i], 0], frame[fitted[i], 1], frame[fitted[i], 2]
            tx, ty, tz, weight = target[i, 0], target[i, 1], target[i, 2], target[i, 3]
            xx, xy, xz, cx = xx + x * tx, xy + x * ty, xz + x * tz, cx + x * weight
            yx, yy, yz, cy = yx + y * tx, yy + y * ty, yz + y * tz, cy + y * weight
            zx, zy, zz, cz = zx + z * tx, zy + z * ty, zz + z * tz, cz + z * weight
        horn[0, 0], horn[1, 1], horn[2, 2], horn[3, 3] = xx + yy + zz, xx - yy - zz, yy - xx - zz, zz - xx - yy
        horn[0, 1] = horn[1, 0] = yz - zy
        horn[0, 2] = horn[2, 0] = zx - xz
        horn[0, 3] = horn[3, 0] = xy - yx
        horn[1, 2] = horn[2, 1] = xy + yx
        horn[1, 3] = horn[3, 1] = zx + xz
        horn[2, 3] = horn[3, 2] = yz + zy
        a, b, c, d = _best_quaternion(horn, vectors)
        xx, xy, xz = a * a + b * b - c * c - d * d, 2 * (b * c - a * d), 2 * (b * d + a * c)
        yx, yy, yz = 2 * (b * c + a * d), a * a - b * b + c * c - d * d, 2 * (c * d - a * b)
        zx, zy, zz = 2 * (b * d - a * c), 2 * (c * d + a * b), a * a - b * b - c * c + d * d
        ox, oy, oz = centre[0], centre[1], centre[2]
        for i in range(len(analysed)):
            u, v, w = frame[analysed[i], 0] - cx, frame[analysed[i], 1] - cy, frame[analysed[i], 2] - cz
            result[i, 0] = xx * u + xy * v + xz * w + ox
            result[i, 1] = yx * u + yy * v + yz * w + oy
            result[i, 2] = zx * u + zy * v + zz * w + oz


@kernel
def _best_quaternion(horn: Array, vectors: Array) -> tuple[float, float, float, float]:
    """The unit q that maximises qᵀ·horn·q, by Jacobi rotations, which keep their digits at any angle."""
    size = 0.0
    for p in range(4):
        for q in range(4):
            vectors[p, q] = p == q
            size += abs(horn[p, q])
    for _ in range(30):
        settled = True
        for p in range(3):
            for q in range(p + 1, 4):
                if not abs(horn[p, q]) > 1e-16 * size:
                    continue
                settled = False
                ratio = (horn[q, q] - horn[p, p]) / (2 * horn[p, q])
                tangent = np.copysign(1.0, ratio) / (abs(ratio) + np.sqrt(ratio * ratio + 1))
                c = 1 / np.sqrt(tangent * tangent + 1)
                s = tangent * c
                for r in range(4):
                    horn[r, p], horn[r, q] = c * horn[r, p] - s * horn[r, q], s * horn[r, p] + c * horn[r, q]
                    one, other = vectors[p, r], vectors[q, r]
                    vectors[p, r], vectors[q, r] = c * one - s * other, s * one + c * other
                for r in range(4):
                    horn[p, r], horn[q, r] = c * horn[p, r] - s * horn[q, r], s * horn[p, r] + c * horn[q, r]
                horn[p, q] = horn[q, p] = 0
        if settled:
            break
    best = 0
    for p in range(1, 4):
        if horn[p, p] > horn[best, best]:
            best = p
    return vectors[best, 0], vectors[best, 1], vectors[best, 2], vectors[best, 3]


@kernel
def torsions(frames: Array, quadruples: Array, out: Array) -> None:
    """out[f, t] = cos θ, sin θ, which are as (u × v)·(v × w) to |v| u·(v × w) for the three bonds u, v and w."""
    for f in range(len(frames)):
        x = frames[f]
        for t in range(len(quadruples)):
            a, b, c, d = quadruples[t, 0], quadruples[t, 1], quadruples[t, 2], quadruples[t, 3]
            ux, uy, uz = np.float64(x[b, 0] - x[a, 0]), np.float64(x[b, 1] - x[a, 1]), np.float64(x[b, 2] - x[a, 2])
            vx, vy, vz = np.float64(x[c, 0] - x[b, 0]), np.float64(x[c, 1] - x[b, 1]), np.float64(x[c, 2] - x[b, 2])
            wx, wy, wz = np.float64(x[d, 0] - x[c, 0]), np.float64(x[d, 1] - x[c, 1]), np.float64(x[d, 2] - x[c, 2])
            nx, ny, nz = vy * wz - vz * wy, vz * wx - vx * wz, vx * wy - vy * wx
            cosine = (uy * vz - uz * vy) * nx + (uz * vx - ux * vz) * ny + (ux * vy - uy * vx) * nz
            sine = np.sqrt(vx * vx + vy * vy + vz * vz) * (ux * nx + uy * ny + uz * nz)
            length = np.sqrt(cosine * cosine + sine * sine)
            out[f, t, 0], out[f, t, 1] = cosine / length, sine / length
