"""From stored values to the fixed-point bands that climbs work on, and to smaller copies."""

from typing import Any

import numpy as np

from meanshift_cli.kernels.lanes import (
    WIDTH,
    Array,
    Lanes,
    convert,
    load,
    local,
    peek,
    poke,
    reinterpret,
    rint,
    store,
    where,
)
from meanshift_cli.kernels.native import helper, kernel

CHROMA = 1.5  # The weight of a and b against lightness.
FARTHEST = 2**29  # Fixed-point values are clipped to this, four million range radii.
RUN = 256  # Pixels converted at a time.


@kernel
def to_lab(
    values: Array,
    light: Array,
    low: float,
    gain: float,
    unit: float,
    planes: Array,
    top: int,
    left: int,
) -> None:
    """Write weighted CIE Lab (D65), times `unit`, into (row, band, column) `planes`.

    `light` is sRGB's decoding curve, indexed by (value - low) * gain, and extended in a straight
    line at both ends. Gray `values` give lightness alone. Up to 15 more columns are overwritten.
    """
    height, width, bands = values.shape
    plane, last = planes.shape[2], len(light) - 1
    direct = values.itemsize == 1 and last == 255
    linear = local(3 * RUN // WIDTH, np.float32)
    for row in range(height):
        for start in range(0, width, RUN):
            count, first = min(RUN, width - start), (row * width + start) * bands
            for band in range(bands):
                if direct:
                    for i in range(count):
                        level = np.int64(peek(values, first + i * bands + band))
                        poke(linear, band * RUN + i, peek(light, level))
                    continue
                for i in range(count):
                    at = (peek(values, first + i * bands + band) - low) * gain + 0.5
                    if 0 <= at < last + 1:
                        poke(linear, band * RUN + i, peek(light, np.int64(at)))
                    elif at > 0:
                        poke(linear, band * RUN + i, 1 + min(at / last - 1, 1e15) * 2.275)
                    else:
                        poke(linear, band * RUN + i, max(-1e3, at / last) / 12.92)
            for i in range(0, count, WIDTH):
                r, g = load(linear, i), load(linear, i + bands // 3 * RUN)
                b = load(linear, i + bands // 3 * 2 * RUN)
                y = _compress(r * 0.212671 + g * 0.715160 + b * 0.072169)
                to = (top + row) * bands * plane + left + start + i
                store(planes, to, _fixed((y * 116 - 16) * unit, planes))
                if bands == 3:  # Written so that equal r, g and b give a = b = 0 exactly.
                    x = _compress(r * 0.433953 + g * 0.376219 + b * 0.189828)
                    z = _compress(r * 0.017758 + g * 0.109477 + b * 0.872765)
                    tinted = (r != g) | (g != b)
                    a = where(tinted, (x - y) * (500 * CHROMA * unit), 0)
                    store(planes, to + plane, _fixed(a, planes))
                    a = where(tinted, (y - z) * (200 * CHROMA * unit), 0)
                    store(planes, to + 2 * plane, _fixed(a, planes))


@helper
def _compress(t: Lanes) -> Lanes:
    """Lab's cube root: a third of the exponent, then one Halley step, right to 3e-5."""
    third = convert(convert(reinterpret(t, np.int32), np.float32) * (1 / 3), np.int32)
    root = reinterpret(third + 709921077, np.float32)
    cube = root * root * root
    return where(t > 0.008856, root * (cube + t + t) / (cube + cube + t), t * 7.787 + 16 / 116)


@helper
def _fixed(values: Lanes, planes: Array) -> Lanes:
    values = where(values < FARTHEST, where(values > -FARTHEST, values, -FARTHEST), FARTHEST)
    return convert(convert(rint(values), np.int32), planes.dtype)


@kernel
def to_linear(
    values: Array, lows: Array, gains: Array, planes: Array, top: int, left: int, bands: int
) -> None:
    """Write (value - low) * gain of each band into (row, band, column) `planes`."""
    height, width, _ = values.shape
    for row in range(height):
        for band in range(bands):
            low, gain = lows[band], gains[band]
            first, to = row * width * bands + band, ((top + row) * bands + band) * planes.shape[2]
            for i in range(width):
                level: Any = (peek(values, first + i * bands) - low) * gain
                level = level if level < FARTHEST else FARTHEST
                level = level if level > -FARTHEST else -FARTHEST
                poke(planes, to + left + i, np.int32(np.rint(level)))


@kernel
def add_to_bins(
    values: Array, valid: Array, rows: Array, columns: Array, sums: Array, bands: int
) -> None:
    """Add each valid pixel to sums[rows[i], columns[j]], whose last entry counts them."""
    height, width, _ = values.shape
    for i in range(height):
        line = rows[i] * sums.shape[1]
        for j in range(width):
            if valid.size == 0 or peek(valid, i * width + j):
                at = (line + peek(columns, j)) * (bands + 1)
                for band in range(bands):
                    value = peek(values, (i * width + j) * bands + band)
                    poke(sums, at + band, peek(sums, at + band) + value)
                poke(sums, at + bands, peek(sums, at + bands) + 1)
