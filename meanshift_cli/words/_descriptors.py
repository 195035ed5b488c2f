"""Histograms of the patches on a grid: gradient orientations, and colors.

Both take two passes over a row of patches. The first sums each bin down the pixel columns, and
the second sums each patch's columns. Images are padded, so that no vector reads past their end.

Orientations need no arctangent. For neighboring directions d[k-1], d[k], d[k+1] with
d[k-1] + d[k+1] = c d[k], and p[k] = |g x d[k]|, the difference p[k-1] + p[k+1] - c p[k] is zero
unless the gradient g lies between d[k-1] and d[k+1], and is then twice g's coefficient along d[k].
It is linear in p, so it can be taken after summing. The directions are (1,0), (2,1), (1,1), (1,2),
(0,1), (-1,2), (-1,1) and (-2,1).
"""

from typing import Any

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.helpers import helper
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import (
    WIDTH,
    Lanes,
    capped_size,
    convert,
    load,
    local,
    peek,
    ramp,
    splat,
    store,
    total,
    totals,
    where,
)

BINS = 8  # Orientations at one scale, and also corners of the color cube.
LAPLACIANS, SLOPES, GRADIENT_BINS = 16, 18, 20  # Where the bins after the orientations lie.
SURROUND_WEIGHT, COARSEST_WEIGHT = 0.7, 0.4
FLAT = 0.004  # The extra bin that wins where gradients are weak, in white per pixel.
SMOOTHING = 0.1
HUE_WEIGHT = 3.0  # Photos are far from saturated, so hues count more than black and white.
ROOT2, ROOT5 = 2**0.5, 5**0.5


@kernel
def gradients(
    gray: Array,
    full: Array,
    half: Array,
    quarter: Array,
    margin: int,
    size: int,
    stride: int,
    planes: Array,
    out: Array,
) -> None:
    """Fill the first 20 bins of `out` (row, column, bin).

    They are 8 orientations in the patch, 8 in its surround, the Laplacian's size in each of the
    two, the surround's coarsest gradient, and flat. The surround is three times the patch's side.
    full: for `gray` with at least `margin` more pixels a side, a multiple of 4 from `size` + 4.
    half, quarter: for `full` halved once and twice, from which the surround is read.
    planes: float32 (20, width of `full`), for the column sums.
    """
    _pad(gray, margin, full)
    _halve(full, half)
    _halve(half, quarter)
    rows, columns, bins = out.shape
    pitch, wide, widest = full.shape[1], 3 * size // 2, 3 * size // 4
    last = margin + (columns - 1) * stride
    fine, coarse, coarsest = 1 / (255 * size**2), 1 / (255 * wide**2), 1 / (255 * widest**2)
    sums, floor = local(WIDTH, np.float32), SMOOTHING / GRADIENT_BINS
    for row in range(rows):
        top = margin + row * stride
        _sum_scale(full, top, size, margin, last + size, fine, 2 * fine, planes, 0)
        start, stop = (top - size) // 2, (last - size) // 2 + wide
        _sum_scale(half, start, wide, 0, stop, SURROUND_WEIGHT * coarse, coarse, planes, 1)
        start, stop = (top - size) // 4, (last - size) // 4 + widest
        _sum_slopes(quarter, start, widest, stop, COARSEST_WEIGHT * coarsest, planes)
        for column in range(columns):
            left = margin + column * stride
            around = (left - size) // 2
            for k in range(BINS):
                store(sums, k * WIDTH, _window(planes, k * pitch + left, size))
                store(sums, (BINS + k) * WIDTH, _window(planes, (BINS + k) * pitch + around, wide))
            found = totals(sums, 0)
            rough = total(_window(planes, LAPLACIANS * pitch + left, size))
            rough_around = total(_window(planes, (LAPLACIANS + 1) * pitch + around, wide))
            slope = total(_window(planes, SLOPES * pitch + (left - size) // 4, widest))
            scale = (1 - SMOOTHING) / (total(found) + rough + rough_around + slope + FLAT)
            store(out, (row * columns + column) * bins, found * scale + floor)
            out[row, column, LAPLACIANS] = rough * scale + floor
            out[row, column, LAPLACIANS + 1] = rough_around * scale + floor
            out[row, column, SLOPES] = slope * scale + floor
            out[row, column, SLOPES + 1] = FLAT * scale + floor


@kernel
def colors(channels: Array, size: int, stride: int, planes: Array, out: Array) -> None:
    """Fill the last 8 bins of `out` with each patch's mixture of the color cube's corners.

    A color is exactly a mixture of black, white, one primary and one secondary.
    channels: (3, row, column), with at least 32 spare columns.
    planes: float32 (8, width of `channels`), for the column sums.
    """
    rows, columns, bins = out.shape
    _, height, width = channels.shape
    sums, found = local(WIDTH, np.float32), local(1, np.float32)
    counts = local(BINS, np.int16)
    for k in range(WIDTH):
        store(sums, k * WIDTH, splat(0, np.float32))
    for row in range(rows):
        for left in range(0, width - WIDTH + 1, WIDTH):
            for k in range(BINS):
                store(counts, k * WIDTH, splat(0, np.int16))
            for y in range(row * stride, row * stride + size):
                r = _pixels(channels, y * width + left)
                g = _pixels(channels, (height + y) * width + left)
                b = _pixels(channels, (2 * height + y) * width + left)
                _add(counts, 0, 255 - _most(r, _most(g, b)))
                _add(counts, 1, _least(r, _least(g, b)))
                _add_hues(counts, 2, r, g, b)
                _add_hues(counts, 4, g, b, r)
                _add_hues(counts, 6, b, r, g)
            for k in range(BINS):
                weight = 1.0 if k < 2 else HUE_WEIGHT
                store(planes, k * width + left, _scaled(load(counts, k * WIDTH), weight))
        for column in range(columns):
            for k in range(BINS):
                store(sums, k * WIDTH, _window(planes, k * width + column * stride, size))
            mixture = totals(sums, 0)
            store(found, 0, mixture * ((1 - SMOOTHING) / total(mixture)) + SMOOTHING / BINS)
            for k in range(BINS):
                out[row, column, bins - BINS + k] = found[k]


@kernel
def cell_means(gray: Array, sums: Array, out: Array) -> None:
    """Fill `out` with the mean of each cell of an even grid. `sums` holds one row of int32."""
    height, width = gray.shape
    side = len(out)
    for i in range(side):
        top, bottom = i * height // side, (i + 1) * height // side
        for x in range(width):
            sums[x] = 0
        for y in range(top, bottom):
            for x in range(width):
                sums[x] += peek(gray, y * width + x)
        for j in range(side):
            left, right = j * width // side, (j + 1) * width // side
            found = 0
            for x in range(left, right):
                found += peek(sums, x)
            out[i, j] = found / ((bottom - top) * (right - left)) + 0.5


@helper
def _pad(gray: Array, margin: int, out: Array) -> None:
    """Copy `gray` to (`margin`, `margin`) in `out`, and repeat its edges all around."""
    height, width = gray.shape
    for row in range(len(out)):
        start, line = min(max(row - margin, 0), height - 1) * width, out[row]
        for x in range(margin):
            line[x] = peek(gray, start)
        for x in range(width):
            line[np.uint64(margin + x)] = peek(gray, start + x)
        for x in range(margin + width, len(line)):
            line[np.uint64(x)] = peek(gray, start + width - 1)


@helper
def _halve(gray: Array, half: Array) -> None:
    """Average 2x2 pixels."""
    width = gray.shape[1]
    for row in range(len(half)):
        line = half[row]
        for x in range(len(line)):
            at = 2 * (row * width + x)
            upper = np.int32(peek(gray, at)) + peek(gray, at + 1)
            line[x] = (upper + peek(gray, at + width) + peek(gray, at + width + 1) + 2) >> 2


@helper
def _sum_scale(
    gray: Array,
    top: int,
    depth: int,
    start: int,
    stop: int,
    weight: float,
    laplacian_weight: float,
    planes: Array,
    level: int,
) -> None:
    """Sum the bins of one scale down `depth` rows. Sums may wrap: their differences still fit."""
    width, pitch = gray.shape[1], planes.shape[1]
    scale = weight / 4  # A difference spans two pixels, and that of projections doubles again.
    for left in range(start, stop, WIDTH):
        p0 = p1 = p2 = p3 = p4 = p5 = p6 = p7 = rough = splat(0, np.int16)
        above, here = _pixels(gray, (top - 1) * width + left), _pixels(gray, top * width + left)
        for row in range(top, top + depth):
            at = row * width + left
            before, after = _pixels(gray, at - 1), _pixels(gray, at + 1)
            below = _pixels(gray, at + width)
            rough = rough + _size(before + after + above + below - here * 4)
            x, y, above, here = after - before, below - above, here, below
            less, more = x - y, x + y
            p0, p1, p2 = p0 + _size(y), p1 + _size(less - y), p2 + _size(less)
            p3, p4, p5 = p3 + _size(less + x), p4 + _size(x), p5 + _size(more + x)
            p6, p7 = p6 + _size(more), p7 + _size(more + y)
        at = level * BINS * pitch + left
        store(planes, at, _scaled(p7 + p1 - p0 * 4, scale))
        store(planes, at + pitch, _scaled(p0 + p2 - p1, scale * ROOT5))
        store(planes, at + 2 * pitch, _scaled(p1 + p3 - p2 * 3, scale * ROOT2))
        store(planes, at + 3 * pitch, _scaled(p2 + p4 - p3, scale * ROOT5))
        store(planes, at + 4 * pitch, _scaled(p3 + p5 - p4 * 4, scale))
        store(planes, at + 5 * pitch, _scaled(p4 + p6 - p5, scale * ROOT5))
        store(planes, at + 6 * pitch, _scaled(p5 + p7 - p6 * 3, scale * ROOT2))
        store(planes, at + 7 * pitch, _scaled(p6 + p0 - p7, scale * ROOT5))
        rough_sums = _scaled(convert(rough, np.uint16), laplacian_weight / 4)
        store(planes, (LAPLACIANS + level) * pitch + left, rough_sums)


@helper
def _sum_slopes(gray: Array, top: int, depth: int, stop: int, weight: float, planes: Array) -> None:
    """Sum |gx| + |gy| down `depth` rows."""
    width = gray.shape[1]
    for left in range(0, stop, WIDTH):
        found = splat(0, np.int16)
        for row in range(top, top + depth):
            at = row * width + left
            found += _size(_pixels(gray, at + 1) - _pixels(gray, at - 1))
            found += _size(_pixels(gray, at + width) - _pixels(gray, at - width))
        store(planes, SLOPES * planes.shape[1] + left, _scaled(found, weight / 2))


@helper
def _window(planes: Array, start: int, length: int) -> Lanes:
    """Return lanes whose total is that of `length` values from `start` on."""
    found = where(ramp(np.int32) < length, load(planes, start), 0)
    for done in range(WIDTH, length, WIDTH):
        found += where(ramp(np.int32) < length - done, load(planes, start + done), 0)
    return found


@helper
def _add_hues(counts: Array, k: int, own: Lanes, second: Lanes, third: Lanes) -> None:
    """Add the weights of one channel's primary, and of the secondary opposite to it."""
    zero = splat(0, np.int16)
    _add(counts, k, _most(own - _most(second, third), zero))
    _add(counts, k + 1, _most(_least(second, third) - own, zero))


@helper
def _add(counts: Array, k: int, more: Lanes) -> None:
    store(counts, k * WIDTH, load(counts, k * WIDTH) + more)


@helper
def _pixels(image: Array, at: int) -> Lanes:
    return convert(load(image, at), np.int16)


@helper
def _scaled(sums: Lanes, scale: Any) -> Lanes:
    return convert(sums, np.float32) * scale


@helper
def _size(values: Lanes) -> Lanes:
    return capped_size(values, 32767)


@helper
def _most(a: Lanes, b: Lanes) -> Lanes:
    return where(a > b, a, b)


@helper
def _least(a: Lanes, b: Lanes) -> Lanes:
    return where(a < b, a, b)
