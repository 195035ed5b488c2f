"""From stored values to the fixed-point bands that climbs work on, and to smaller copies."""

import math

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.helpers import helper
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import (
    WIDTH,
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

CHROMA = 1.5  # The weight of a and b against lightness.
RUN = 256  # Pixels converted at a time.
KNEE = 0.75  # Compression starts this far from mid-gray, with black to white as 1,
SOFTNESS = 0.35  # and in the end a factor of e in brightness counts as this much.
TIE_BREAK = 1e-3  # Keeps a value that falls on a half from rounding by the error of its type.


@helper
def _drawn_in(level: float, knee: float) -> float:
    """Compress a level that is further than `knee` from mid-gray. Black is 0 and white is 1."""
    excess = abs(level - 0.5) - knee
    if excess > 0:
        return 0.5 + math.copysign(knee + SOFTNESS * math.asinh(excess / SOFTNESS), level - 0.5)
    return level


@kernel
def to_lab(
    values: Array,
    light: Array,
    lows: Array,
    spans: Array,
    knee: float,
    unit: float,
    limit: float,
    planes: Array,
    top: int,
    left: int,
) -> None:
    """Write weighted CIE Lab (D65), times `unit` and within `limit`, to (row, band, column).

    `light` is sRGB's decoding curve from black to white, which is extended in a straight line at
    both ends. With 256 entries, bytes index it directly. Gray `values` give lightness alone. Up to
    15 more columns of `planes` are overwritten.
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
                        byte = np.int64(peek(values, first + i * bands + band))
                        poke(linear, band * RUN + i, peek(light, byte))
                    continue
                low, gain = lows[band], last / spans[band]
                for i in range(count):
                    at = (peek(values, first + i * bands + band) - low) * gain + 0.5
                    if 0 <= at < last + 1:
                        poke(linear, band * RUN + i, peek(light, np.int64(at)))
                        continue
                    level = _drawn_in(at / last, knee)
                    if level > 0:
                        poke(linear, band * RUN + i, 1 + min(level - 1, 1e15) * 2.275)
                    else:
                        poke(linear, band * RUN + i, max(-1e3, level) / 12.92)
            for i in range(0, count, WIDTH):
                r, g = load(linear, i), load(linear, i + bands // 3 * RUN)
                b = load(linear, i + bands // 3 * 2 * RUN)
                y = _cube_root(r * 0.212671 + g * 0.715160 + b * 0.072169)
                to = (top + row) * bands * plane + left + start + i
                store(planes, to, _fixed((y * 116 - 16) * unit, limit, planes))
                if bands == 3:  # Written so that equal r, g and b give a = b = 0 exactly.
                    x = _cube_root(r * 0.433953 + g * 0.376219 + b * 0.189828)
                    z = _cube_root(r * 0.017758 + g * 0.109477 + b * 0.872765)
                    tinted = (r != g) | (g != b)
                    a = where(tinted, (x - y) * (500 * CHROMA * unit), 0)
                    store(planes, to + plane, _fixed(a, limit, planes))
                    a = where(tinted, (y - z) * (200 * CHROMA * unit), 0)
                    store(planes, to + 2 * plane, _fixed(a, limit, planes))


@helper
def _cube_root(t: Lanes) -> Lanes:
    """Lab's cube root: a third of the exponent, then one Halley step, right to 3e-5."""
    third = convert(convert(reinterpret(t, np.int32), np.float32) * (1 / 3), np.int32)
    root = reinterpret(third + 709921077, np.float32)
    cube = root * root * root
    return where(t > 0.008856, root * (cube + t + t) / (cube + cube + t), t * 7.787 + 16 / 116)


@helper
def _fixed(values: Lanes, limit: float, planes: Array) -> Lanes:
    values = where(values < limit, where(values > -limit, values, -limit), limit)
    return convert(convert(rint(values), np.int32), planes.dtype)


@kernel
def to_linear(
    values: Array,
    lows: Array,
    spans: Array,
    knee: float,
    white: float,
    limit: float,
    planes: Array,
    top: int,
    left: int,
    bands: int,
) -> None:
    """Write each band to (row, band, column) `planes`: black as 0, and all within `limit`."""
    height, width, _ = values.shape
    for row in range(height):
        for band in range(bands):
            low, gain = lows[band], 1 / spans[band]
            first = row * width * bands + band
            to = ((top + row) * bands + band) * planes.shape[2] + left
            beyond = 0
            for i in range(width):  # Without a call to asinh, this loop runs on vectors.
                level = (peek(values, first + i * bands) - low) * gain
                beyond += abs(level - 0.5) > knee
                poke(planes, to + i, _rounded(level * white, limit))
            for i in range(width if beyond else 0):
                level = (peek(values, first + i * bands) - low) * gain
                poke(planes, to + i, _rounded(_drawn_in(level, knee) * white, limit))


@helper
def _rounded(value: float, limit: float) -> np.int32:
    value = value if value < limit else limit  # Also for NaN.
    value = value if value > -limit else -limit
    return np.int32(np.rint(value + TIE_BREAK))
