"""Triton kernels that shift and scale a tile as they load it, so that the data is read once and never copied.

Each begins with the same arguments: the stored lines, the affine map's four vectors (any may be None), the tile's
shape and strides, and whether its lines are rows. A program sums SPAN terms and stores its own partial result.
Nothing is added atomically, so the bits do not depend on the order in which programs run.

Tensor cores truncate as they add, so each short product starts from zero and is added to its total outside them.
"""
# mypy: disable-error-code="no-untyped-def"
# Triton reads annotations as instructions, so only compile-time constants have one.

import triton
import triton.language as tl


@triton.jit
def _load(values, shift, rest, scale, roots, length, width, line_step, place_step, BY_ROWS: tl.constexpr,
          line, place, DTYPE: tl.constexpr):  # fmt: skip
    """B[line, place], and zero outside B. The two indices broadcast against each other."""
    inside = (line < length) & (place < width)
    if BY_ROWS:
        row, column, has_row, has_column = line, place, line < length, place < width
    else:
        row, column, has_row, has_column = place, line, place < width, line < length
    tile = tl.load(values + line.to(tl.int64) * line_step + place.to(tl.int64) * place_step, inside, 0).to(DTYPE)
    if shift is not None:
        tile -= tl.load(shift + column, has_column, 0)
    if rest is not None:
        tile -= tl.load(rest + column, has_column, 0)
    if scale is not None:
        tile *= tl.load(scale + column, has_column, 0)
    if roots is not None:
        tile *= tl.load(roots + row, has_row, 0)
    return tl.where(inside, tile, 0)


@triton.jit
def times(values, shift, rest, scale, roots, length, width, line_step, place_step, BY_ROWS: tl.constexpr,
          thin, count, out,
          SPAN: tl.constexpr, LINES: tl.constexpr, PLACES: tl.constexpr, VECTORS: tl.constexpr):  # fmt: skip
    """out[part] = B[:, part]·thin[part]. Three TF32 products give float32's accuracy."""
    across, down = tl.cdiv(count, VECTORS), tl.cdiv(length, LINES)
    program = tl.program_id(0)
    vector = program % across * VECTORS + tl.arange(0, VECTORS)[None, :]
    line = program // across % down * LINES + tl.arange(0, LINES)[:, None]
    part = program // across // down
    total = tl.zeros((LINES, VECTORS), tl.float32)
    for start in range(part * SPAN, tl.minimum(part * SPAN + SPAN, width), PLACES):
        place = start + tl.arange(0, PLACES)
        left = _load(values, shift, rest, scale, roots, length, width, line_step, place_step, BY_ROWS,
                     line, place[None, :], tl.float32)  # fmt: skip
        wanted = (place[:, None] < width) & (vector < count)
        right = tl.load(thin + place[:, None].to(tl.int64) * count + vector, wanted, 0)
        total += tl.dot(left, right, input_precision="tf32x3")
    tl.store(out + (part.to(tl.int64) * length + line) * count + vector, total, (line < length) & (vector < count))


@triton.jit
def moments(values, shift, rest, scale, roots, length, width, line_step, place_step, BY_ROWS: tl.constexpr,
            out,
            DTYPE: tl.constexpr, SPAN: tl.constexpr, LINES: tl.constexpr, PLACES: tl.constexpr):  # fmt: skip
    """out[part, 0] and out[part, 1] are the sums of B[part] and of its squares over the lines, in float64."""
    across = tl.cdiv(width, PLACES)
    part, place = tl.program_id(0) // across, tl.program_id(0) % across * PLACES + tl.arange(0, PLACES)
    sums, squares = tl.zeros((LINES, PLACES), tl.float64), tl.zeros((LINES, PLACES), tl.float64)
    for start in tl.range(part * SPAN, tl.minimum(part * SPAN + SPAN, length), LINES, num_stages=3):
        tile = _load(values, shift, rest, scale, roots, length, width, line_step, place_step, BY_ROWS,
                     start + tl.arange(0, LINES)[:, None], place[None, :], DTYPE).to(tl.float64)  # fmt: skip
        sums += tile
        squares += tile * tile
    out += part.to(tl.int64) * 2 * width + place
    tl.store(out, tl.sum(sums, 0), place < width)
    tl.store(out + width, tl.sum(squares, 0), place < width)


@triton.jit
def narrow_gram(values, shift, rest, scale, roots, length, width, line_step, place_step, BY_ROWS: tl.constexpr,
                out, out_sums,
                SPAN: tl.constexpr, LINES: tl.constexpr, PLACES: tl.constexpr):  # fmt: skip
    """out[part] = Hᵀ(H + 2L) for B[part] = H + L, with H in TF32. Its symmetric part is BᵀB less LᵀL.

    The whole width fits in PLACES, and the results are padded to it.
    """
    part, place = tl.program_id(0), tl.arange(0, PLACES)
    total, sums = tl.zeros((PLACES, PLACES), tl.float32), tl.zeros((LINES, PLACES), tl.float32)
    for start in range(part * SPAN, tl.minimum(part * SPAN + SPAN, length), LINES):
        tile = _load(values, shift, rest, scale, roots, length, width, line_step, place_step, BY_ROWS,
                     start + tl.arange(0, LINES)[:, None], place[None, :], tl.float32)  # fmt: skip
        high = ((tile.to(tl.int32, bitcast=True) + 0x1000) & -0x2000).to(tl.float32, bitcast=True)
        correction = tl.dot(tl.trans(high), 2 * (tile - high), input_precision="tf32")
        total += tl.dot(tl.trans(high), high, correction, input_precision="tf32")
        sums += tile
    first = part.to(tl.int64) * PLACES
    tl.store(out + (first + place[:, None]) * PLACES + place[None, :], total)
    tl.store(out_sums + first + place, tl.sum(sums, 0))


@triton.jit
def halves(values, shift, rest, scale, roots, length, width, line_step, place_step, BY_ROWS: tl.constexpr,
           factors, padded, out_high, out_low,
           LINES: tl.constexpr, PLACES: tl.constexpr):  # fmt: skip
    """B·diag(factors) = high + low in float16, with zeros up to the `padded` width."""
    across = tl.cdiv(padded, PLACES)
    line = tl.program_id(0) // across * LINES + tl.arange(0, LINES)[:, None]
    place = tl.program_id(0) % across * PLACES + tl.arange(0, PLACES)[None, :]
    tile = _load(values, shift, rest, scale, roots, length, width, line_step, place_step, BY_ROWS,
                 line, place, tl.float32)  # fmt: skip
    tile *= tl.load(factors + place, place < width, 0)
    high = tile.to(tl.float16)
    offset, inside = line.to(tl.int64) * padded + place, (line < length) & (place < padded)
    tl.store(out_high + offset, high, inside)
    tl.store(out_low + offset, (tile - high.to(tl.float32)).to(tl.float16), inside)
