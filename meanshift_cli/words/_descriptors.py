"""Histograms of the patches on a grid: gradient orientations, and colors.

Both take two passes over a row of patches. The first sums each bin down the pixel columns, into
`column_sums`, and the second sums each patch's columns. Images are padded, so that no vector reads
past their end. The raw sums h become R = (1 − SMOOTHING) h / Σh + SMOOTHING / bins.

Orientations need no arctangent. For neighboring directions d[k-1], d[k], d[k+1] with
d[k-1] + d[k+1] = c d[k], and p[k] = |g × d[k]|, the difference p[k-1] + p[k+1] − c p[k] is zero
unless the gradient g lies between d[k-1] and d[k+1], and is then twice g's coefficient along d[k].
It is linear in p, so it can be taken after summing. The directions d[0] to d[7] are (1,0), (2,1),
(1,1), (1,2), (0,1), (-1,2), (-1,1) and (-2,1).
"""

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.helpers import helper
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import (
    INT16_MAX,
    WIDTH,
    Lanes,
    capped_abs,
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

WHITE_LEVEL = 255
SMOOTHING = 0.1  # The share of a histogram that is spread evenly, since no bin may be zero. Tuned.

# The gradient histogram starts with the orientations in the patch, and those in its surround.
# Together they fill one vector.
ORIENTATIONS = 8
LAPLACIAN_BIN = 16  # The size of the Laplacian in the patch, and in the next bin, in its surround.
COARSEST_BIN = 18  # The surround's gradient at quarter resolution.
FLAT_BIN = 19  # A constant, which wins where gradients are weak.
GRADIENT_BINS = 20
PATCH, SURROUND = 0, 1  # Which of the two a set of orientations or a Laplacian belongs to.
ROOT2, ROOT5 = 2**0.5, 5**0.5  # The lengths of the directions (1,1) and (2,1).

# The weights of the bins were tuned. The pairs are for the PATCH and for its SURROUND.
ORIENTATION_WEIGHTS = (1.0, 0.7)
LAPLACIAN_WEIGHTS = (2.0, 1.0)
COARSEST_WEIGHT = 0.4
FLAT = 0.004  # In white levels per pixel, like the other bins.

# The color histogram has a bin for each corner of the cube. A primary's opposite follows it.
BLACK, WHITE, RED, CYAN, GREEN, MAGENTA, BLUE, YELLOW = range(8)
COLOR_BINS = 8
HUE_WEIGHT = 3.0  # Photos are far from saturated, so hues count more than black and white.


@kernel
def gradient_histograms(
    gray: Array,
    full: Array,
    half: Array,
    quarter: Array,
    margin: int,
    size: int,
    stride: int,
    column_sums: Array,
    out: Array,
) -> None:
    """Describe the gradients in each patch, and in a surround of three times its side.

    Parameters
    ----------
    gray : (y, x) uint8
    full : (y, x) uint8
        Scratch, for `gray` with `margin` more pixels all around, and spare rows and columns.
    half, quarter : (y, x) uint8
        Scratch, for `full` halved once and twice. The surround is read from these.
    margin : int
        A multiple of 4, and at least `size` + 4.
    size, stride : int
        A patch's side and the step between patches, in pixels.
    column_sums : (GRADIENT_BINS, width of `full`) float32
        Scratch.
    out : (row, column, bin) float32
        Its first GRADIENT_BINS bins are filled.
    """
    _pad(gray, margin, full)
    _halve(full, half)
    _halve(half, quarter)

    n_rows, n_columns, n_bins = out.shape
    pitch = full.shape[1]
    half_side = 3 * size // 2  # The surround's side, in the pixels of `half`,
    quarter_side = 3 * size // 4  # and in those of `quarter`.
    last_left = margin + (n_columns - 1) * stride
    full_stop = last_left + size  # Where the last patch ends, and its surround at each scale.
    half_stop = (last_left - size) // 2 + half_side
    quarter_stop = (last_left - size) // 4 + quarter_side
    floor = SMOOTHING / GRADIENT_BINS
    partial_sums = local(WIDTH, np.float32)  # A vector for each of the 16 orientation bins.

    for row in range(n_rows):
        top = margin + row * stride
        half_top = (top - size) // 2
        quarter_top = (top - size) // 4
        _sum_gradients(full, top, size, margin, full_stop, column_sums, PATCH)
        _sum_gradients(half, half_top, half_side, 0, half_stop, column_sums, SURROUND)
        _sum_coarsest(quarter, quarter_top, quarter_side, quarter_stop, column_sums)

        for column in range(n_columns):
            left = margin + column * stride
            half_left = (left - size) // 2
            quarter_left = (left - size) // 4
            for k in range(ORIENTATIONS):
                store(partial_sums, k * WIDTH, _sum_across(column_sums, k * pitch + left, size))
                outer = ORIENTATIONS + k
                outer_sum = _sum_across(column_sums, outer * pitch + half_left, half_side)
                store(partial_sums, outer * WIDTH, outer_sum)
            orientations = totals(partial_sums, 0)

            start = (LAPLACIAN_BIN + PATCH) * pitch + left
            laplacian = total(_sum_across(column_sums, start, size))
            start = (LAPLACIAN_BIN + SURROUND) * pitch + half_left
            outer_laplacian = total(_sum_across(column_sums, start, half_side))
            start = COARSEST_BIN * pitch + quarter_left
            coarsest = total(_sum_across(column_sums, start, quarter_side))

            mass = total(orientations) + laplacian + outer_laplacian + coarsest + FLAT
            scale = (1 - SMOOTHING) / mass
            store(out, (row * n_columns + column) * n_bins, orientations * scale + floor)
            out[row, column, LAPLACIAN_BIN + PATCH] = laplacian * scale + floor
            out[row, column, LAPLACIAN_BIN + SURROUND] = outer_laplacian * scale + floor
            out[row, column, COARSEST_BIN] = coarsest * scale + floor
            out[row, column, FLAT_BIN] = FLAT * scale + floor


@kernel
def color_histograms(
    channels: Array, size: int, stride: int, column_sums: Array, out: Array
) -> None:
    """Describe each patch as a mixture of the color cube's corners.

    A color is exactly a mixture of black, white, one primary and one secondary.

    Parameters
    ----------
    channels : (3, y, x) uint8
        Red, green and blue, with two vectors of spare columns.
    size, stride : int
        A patch's side and the step between patches, in pixels.
    column_sums : (COLOR_BINS, width of `channels`) float32
        Scratch.
    out : (row, column, bin) float32
        Its last COLOR_BINS bins are filled.
    """
    n_rows, n_columns, n_bins = out.shape
    _, height, width = channels.shape
    partial_sums = local(WIDTH, np.float32)
    histogram = local(1, np.float32)
    amounts = local(COLOR_BINS, np.int16)
    for k in range(WIDTH):  # `totals` reads 16 vectors, and the bins fill only half of them.
        store(partial_sums, k * WIDTH, splat(0, np.float32))

    for row in range(n_rows):
        top = row * stride
        for left in range(0, width - WIDTH + 1, WIDTH):
            for k in range(COLOR_BINS):
                store(amounts, k * WIDTH, splat(0, np.int16))
            for y in range(top, top + size):
                red = _load_pixels(channels, y * width + left)
                green = _load_pixels(channels, (height + y) * width + left)
                blue = _load_pixels(channels, (2 * height + y) * width + left)
                _add_to_bin(amounts, BLACK, WHITE_LEVEL - _maximum(red, _maximum(green, blue)))
                _add_to_bin(amounts, WHITE, _minimum(red, _minimum(green, blue)))
                _add_hues(amounts, RED, red, green, blue)
                _add_hues(amounts, GREEN, green, blue, red)
                _add_hues(amounts, BLUE, blue, red, green)
            for k in range(COLOR_BINS):
                weight = 1.0 if k < RED else HUE_WEIGHT
                store(column_sums, k * width + left, _scaled(load(amounts, k * WIDTH), weight))

        for column in range(n_columns):
            for k in range(COLOR_BINS):
                start = k * width + column * stride
                store(partial_sums, k * WIDTH, _sum_across(column_sums, start, size))
            mixture = totals(partial_sums, 0)
            scale = (1 - SMOOTHING) / total(mixture)
            store(histogram, 0, mixture * scale + SMOOTHING / COLOR_BINS)
            for k in range(COLOR_BINS):
                out[row, column, n_bins - COLOR_BINS + k] = histogram[k]


@helper
def _pad(gray: Array, margin: int, out: Array) -> None:
    """Copy `gray` to (`margin`, `margin`) in `out`, and repeat its edges all around."""
    height, width = gray.shape
    for row in range(len(out)):
        nearest_row = min(max(row - margin, 0), height - 1)
        start = nearest_row * width
        line = out[row]
        for x in range(margin):
            line[x] = peek(gray, start)
        for x in range(width):  # An unsigned index spares the test for a negative one.
            line[np.uint64(margin + x)] = peek(gray, start + x)
        for x in range(margin + width, len(line)):
            line[np.uint64(x)] = peek(gray, start + width - 1)


@helper
def _halve(gray: Array, half: Array) -> None:
    """Fill `half` with the rounded means of 2x2 pixels."""
    width = gray.shape[1]
    for row in range(len(half)):
        line = half[row]
        for x in range(len(line)):
            at = 2 * (row * width + x)
            upper = np.int32(peek(gray, at)) + peek(gray, at + 1)
            all_four = upper + peek(gray, at + width) + peek(gray, at + width + 1)
            line[x] = (all_four + 2) >> 2


@helper
def _sum_gradients(
    gray: Array, top: int, side: int, start: int, stop: int, column_sums: Array, region: int
) -> None:
    """Sum the orientations and the Laplacian down `side` rows, for columns `start` to `stop`.

    They are scaled so that `side` columns add up to a weighted mean. `region` is PATCH or SURROUND.
    The 16-bit sums p may wrap: their differences still fit.
    """
    width = gray.shape[1]
    pitch = column_sums.shape[1]
    to_mean = 1 / (WHITE_LEVEL * side**2)
    # A gradient spans two pixels, and the difference of the p doubles it again.
    scale = ORIENTATION_WEIGHTS[region] * to_mean / 4
    # A quarter of the Laplacian is a pixel's distance from the mean of its neighbors.
    laplacian_scale = LAPLACIAN_WEIGHTS[region] * to_mean / 4
    for left in range(start, stop, WIDTH):
        p0 = p1 = p2 = p3 = p4 = p5 = p6 = p7 = laplacian = splat(0, np.int16)
        above = _load_pixels(gray, (top - 1) * width + left)
        here = _load_pixels(gray, top * width + left)
        for row in range(top, top + side):
            at = row * width + left
            before = _load_pixels(gray, at - 1)
            after = _load_pixels(gray, at + 1)
            below = _load_pixels(gray, at + width)
            laplacian = laplacian + _absolute(before + after + above + below - here * 4)
            gx = after - before
            gy = below - above
            gx_minus_gy = gx - gy
            gx_plus_gy = gx + gy
            p0 = p0 + _absolute(gy)
            p1 = p1 + _absolute(gx_minus_gy - gy)
            p2 = p2 + _absolute(gx_minus_gy)
            p3 = p3 + _absolute(gx_minus_gy + gx)
            p4 = p4 + _absolute(gx)
            p5 = p5 + _absolute(gx_plus_gy + gx)
            p6 = p6 + _absolute(gx_plus_gy)
            p7 = p7 + _absolute(gx_plus_gy + gy)
            above = here
            here = below

        # Bin k is (p[k-1] + p[k+1] − c p[k]) |d[k]|.
        at = region * ORIENTATIONS * pitch + left
        store(column_sums, at, _scaled(p7 + p1 - p0 * 4, scale))
        store(column_sums, at + pitch, _scaled(p0 + p2 - p1, scale * ROOT5))
        store(column_sums, at + 2 * pitch, _scaled(p1 + p3 - p2 * 3, scale * ROOT2))
        store(column_sums, at + 3 * pitch, _scaled(p2 + p4 - p3, scale * ROOT5))
        store(column_sums, at + 4 * pitch, _scaled(p3 + p5 - p4 * 4, scale))
        store(column_sums, at + 5 * pitch, _scaled(p4 + p6 - p5, scale * ROOT5))
        store(column_sums, at + 6 * pitch, _scaled(p5 + p7 - p6 * 3, scale * ROOT2))
        store(column_sums, at + 7 * pitch, _scaled(p6 + p0 - p7, scale * ROOT5))
        at = (LAPLACIAN_BIN + region) * pitch + left
        store(column_sums, at, _scaled(convert(laplacian, np.uint16), laplacian_scale))


@helper
def _sum_coarsest(gray: Array, top: int, side: int, stop: int, column_sums: Array) -> None:
    """Sum |gx| + |gy| down `side` rows, for the columns before `stop`, scaled in the same way."""
    width = gray.shape[1]
    pitch = column_sums.shape[1]
    to_mean = 1 / (WHITE_LEVEL * side**2)
    scale = COARSEST_WEIGHT * to_mean / 2  # A gradient spans two pixels.
    for left in range(0, stop, WIDTH):
        sums = splat(0, np.int16)
        for row in range(top, top + side):
            at = row * width + left
            sums += _absolute(_load_pixels(gray, at + 1) - _load_pixels(gray, at - 1))
            sums += _absolute(_load_pixels(gray, at + width) - _load_pixels(gray, at - width))
        store(column_sums, COARSEST_BIN * pitch + left, _scaled(sums, scale))


@helper
def _sum_across(column_sums: Array, start: int, length: int) -> Lanes:
    """Return lanes whose total is that of `length` values from `start` on."""
    sums = where(ramp(np.int32) < length, load(column_sums, start), 0)
    for done in range(WIDTH, length, WIDTH):
        sums += where(ramp(np.int32) < length - done, load(column_sums, start + done), 0)
    return sums


@helper
def _add_hues(amounts: Array, primary: int, own: Lanes, second: Lanes, third: Lanes) -> None:
    """Add how much there is of the primary whose channel is `own`, and of its opposite."""
    zero = splat(0, np.int16)
    _add_to_bin(amounts, primary, _maximum(own - _maximum(second, third), zero))
    _add_to_bin(amounts, primary + 1, _maximum(_minimum(second, third) - own, zero))


@helper
def _add_to_bin(amounts: Array, k: int, more: Lanes) -> None:
    store(amounts, k * WIDTH, load(amounts, k * WIDTH) + more)


@helper
def _load_pixels(image: Array, at: int) -> Lanes:
    return convert(load(image, at), np.int16)


@helper
def _scaled(sums: Lanes, scale: float) -> Lanes:
    return convert(sums, np.float32) * scale


@helper
def _absolute(values: Lanes) -> Lanes:
    return capped_abs(values, INT16_MAX)


@helper
def _maximum(a: Lanes, b: Lanes) -> Lanes:
    return where(a > b, a, b)


@helper
def _minimum(a: Lanes, b: Lanes) -> Lanes:
    return where(a < b, a, b)
