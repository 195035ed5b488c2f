"""From stored values to the fixed-point bands that are compared.

A *level* is a value on the scale where black is 0 and white is 1. *Light* is the linear intensity
that an sRGB level stands for. *Planes* are integer (row, band, column) arrays, in which a vector
of pixels can be loaded from each band.
"""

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

# The sRGB curve (IEC 61966-2-1) has a straight toe near black, and is a power above it:
#   light = level / SRGB_TOE_SLOPE                              up to SRGB_TOE_LEVEL
#   light = ((level + SRGB_OFFSET) / SRGB_SCALE) ^ SRGB_GAMMA   above it
SRGB_TOE_SLOPE = 12.92
SRGB_TOE_LEVEL = 0.04045
SRGB_TOE_LIGHT = 0.0031308  # The light at SRGB_TOE_LEVEL.
SRGB_OFFSET = 0.055
SRGB_SCALE = 1.055
SRGB_GAMMA = 2.4
SRGB_WHITE_SLOPE = 2.275  # SRGB_GAMMA / SRGB_SCALE, at which we continue the curve past white.

# CIE XYZ from the light of sRGB's primaries (ITU-R BT.709), as shares of its white, D65.
X_FROM_RGB = (0.433953, 0.376219, 0.189828)
Y_FROM_RGB = (0.212671, 0.715160, 0.072169)
Z_FROM_RGB = (0.017758, 0.109477, 0.872765)

# CIE 1976 L*a*b* (ISO/CIE 11664-4), with the constants of its toe in their usual rounded form:
#   L = L_SCALE f(Y) - L_OFFSET,   a = A_SCALE (f(X) - f(Y)),   b = B_SCALE (f(Y) - f(Z))
#   f(t) = LAB_TOE_SLOPE t + LAB_TOE_OFFSET up to t = LAB_TOE_LIGHT, and the cube root of t above
L_SCALE = 116
L_OFFSET = 16
A_SCALE = 500
B_SCALE = 200
LAB_TOE_SLOPE = 7.787
LAB_TOE_OFFSET = L_OFFSET / L_SCALE
LAB_TOE_LIGHT = 0.008856
LAB_TOE_ROOT = 6 / 29  # f(LAB_TOE_LIGHT).

CHROMA = 1.5  # The weight of a and b against L. Tuned.

MID_GRAY = 0.5
KNEE = 0.75  # Levels further than this from mid-gray may be compressed.
SOFTNESS = 0.35  # Far past the knee, a factor of e in brightness adds this much to a level.

# These limits on levels keep the float32 arithmetic of Lab finite.
MIN_LEVEL = -1e3
MAX_ABOVE_WHITE = 1e15

# A float's bits, read as an integer, are nearly its logarithm plus a bias. A third of them lacks
# two thirds of that bias, 127 * 2^23. This is slightly less, which centers the error.
CUBE_ROOT_BIAS = 709921077

MAX_BYTE = 255
RUN = 256  # Pixels that are decoded at a time. A multiple of WIDTH.
TIE_BREAK = 1e-3  # Keeps a value that falls on a half from rounding by the error of its type.


@kernel
def to_lab(
    values: Array,
    light_table: Array,
    lows: Array,
    spans: Array,
    knee: float,
    unit: float,
    limit: float,
    planes: Array,
    top: int,
    left: int,
) -> None:
    """Write sRGB as L, CHROMA a and CHROMA b, or its gray as L alone.

    Parameters
    ----------
    values : (row, column, 1 or 3) array
    light_table : float32 array
        The light at even steps of level from black to white. If it has 256 entries and `values`
        are bytes, they index it directly.
    lows, spans : (band,) float array
        Black, and how far white is above it.
    knee : float
        KNEE, or infinity for no compression.
    unit : float
        What 1 in Lab is written as.
    limit : float
        What is written is clipped to this size.
    planes : (row, band, column) integer array
        The output. Up to WIDTH - 1 columns to the right of it are overwritten too.
    top, left : int
        Where in `planes` the first pixel goes.
    """
    height, width, bands = values.shape
    plane_width = planes.shape[2]
    last_entry = len(light_table) - 1
    is_direct = values.itemsize == 1 and last_entry == MAX_BYTE
    light = local(3 * RUN // WIDTH, np.float32)  # By (band, pixel of the run).
    band_pitch = RUN if bands == 3 else 0  # Gray serves as red, green and blue.
    for row in range(height):
        for start in range(0, width, RUN):
            count = min(RUN, width - start)
            first = (row * width + start) * bands

            # From values to light, one at a time, since each is looked up.
            for band in range(bands):
                if is_direct:
                    for i in range(count):
                        byte = np.int64(peek(values, first + i * bands + band))
                        poke(light, band * RUN + i, peek(light_table, byte))
                    continue
                low = lows[band]
                gain = last_entry / spans[band]
                for i in range(count):
                    value = peek(values, first + i * bands + band)
                    entry = (value - low) * gain + 0.5  # The cast to an index then rounds.
                    if 0 <= entry < last_entry + 1:
                        poke(light, band * RUN + i, peek(light_table, np.int64(entry)))
                        continue
                    # Beyond white or black, the curve goes on as a straight line.
                    level = _compressed(entry / last_entry, knee)
                    if level > 0:
                        above_white = min(level - 1, MAX_ABOVE_WHITE)
                        poke(light, band * RUN + i, 1 + above_white * SRGB_WHITE_SLOPE)
                    else:
                        poke(light, band * RUN + i, max(MIN_LEVEL, level) / SRGB_TOE_SLOPE)

            # From light to Lab, a vector of pixels at a time.
            for i in range(0, count, WIDTH):
                red = load(light, i)
                green = load(light, i + band_pitch)
                blue = load(light, i + 2 * band_pitch)
                target = (top + row) * bands * plane_width + left + start + i
                fy = _lab_curve(red * Y_FROM_RGB[0] + green * Y_FROM_RGB[1] + blue * Y_FROM_RGB[2])
                lightness = (fy * L_SCALE - L_OFFSET) * unit
                store(planes, target, _to_fixed_point(lightness, limit, planes))
                if bands != 3:
                    continue
                fx = _lab_curve(red * X_FROM_RGB[0] + green * X_FROM_RGB[1] + blue * X_FROM_RGB[2])
                fz = _lab_curve(red * Z_FROM_RGB[0] + green * Z_FROM_RGB[1] + blue * Z_FROM_RGB[2])
                tinted = (red != green) | (green != blue)  # Rounding must not give gray a hue.
                a = where(tinted, (fx - fy) * (A_SCALE * CHROMA * unit), 0)
                store(planes, target + plane_width, _to_fixed_point(a, limit, planes))
                b = where(tinted, (fy - fz) * (B_SCALE * CHROMA * unit), 0)
                store(planes, target + 2 * plane_width, _to_fixed_point(b, limit, planes))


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
    """Write each band in proportion to its level.

    Parameters
    ----------
    values : (row, column, band) array
    lows, spans : (band,) float array
        Black, and how far white is above it.
    knee : float
        KNEE, or infinity for no compression.
    white : float
        What white is written as. Black is 0.
    limit : float
        What is written is clipped to this size.
    planes : (row, band, column) integer array
        The output.
    top, left : int
        Where in `planes` the first pixel goes.
    bands : int
        The number of bands, which the caller may compile in.
    """
    height, width, _ = values.shape
    for row in range(height):
        for band in range(bands):
            low = lows[band]
            gain = 1 / spans[band]
            first = row * width * bands + band
            target = ((top + row) * bands + band) * planes.shape[2] + left
            # Without a call to asinh, this loop runs on vectors. Few rows need the second one.
            past_knee = 0
            for i in range(width):
                level = (peek(values, first + i * bands) - low) * gain
                past_knee += abs(level - MID_GRAY) > knee
                poke(planes, target + i, _rounded(level * white, limit))
            if past_knee:
                for i in range(width):
                    level = (peek(values, first + i * bands) - low) * gain
                    poke(planes, target + i, _rounded(_compressed(level, knee) * white, limit))


@helper
def _compressed(level: float, knee: float) -> float:
    """Draw in, by asinh, the part of a level that is further than `knee` from mid-gray."""
    offset = level - MID_GRAY
    excess = abs(offset) - knee
    if excess > 0:
        distance = knee + SOFTNESS * math.asinh(excess / SOFTNESS)
        return MID_GRAY + math.copysign(distance, offset)
    return level


@helper
def _lab_curve(t: Lanes) -> Lanes:
    """Return Lab's f(t). Its cube root is a guess from the bits and a Halley step, within 3e-5."""
    float_bits = convert(reinterpret(t, np.int32), np.float32)
    third = convert(float_bits * (1 / 3), np.int32)
    guess = reinterpret(third + CUBE_ROOT_BIAS, np.float32)
    cube = guess * guess * guess
    root = guess * (cube + t + t) / (cube + cube + t)
    return where(t > LAB_TOE_LIGHT, root, t * LAB_TOE_SLOPE + LAB_TOE_OFFSET)


@helper
def _to_fixed_point(values: Lanes, limit: float, planes: Array) -> Lanes:
    """Clip lanes to the size `limit`, which NaN becomes too, and round to the type of `planes`."""
    raised = where(values > -limit, values, -limit)
    clipped = where(values < limit, raised, limit)
    return convert(convert(rint(clipped), np.int32), planes.dtype)


@helper
def _rounded(value: float, limit: float) -> np.int32:
    """Clip a number to the size `limit`, which NaN becomes too, and round it."""
    value = value if value < limit else limit
    value = value if value > -limit else -limit
    return np.int32(np.rint(value + TIE_BREAK))
