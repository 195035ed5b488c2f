"""Convert pixels to the bands that are compared, and back, and to 8 bits.

`_color` defines levels, light and planes, and has the formulas of sRGB and CIE Lab.
"""

import functools
import math

import numpy as np

from meanshift_cli.imaging._color import (
    A_SCALE,
    B_SCALE,
    CHROMA,
    KNEE,
    L_OFFSET,
    L_SCALE,
    LAB_TOE_OFFSET,
    LAB_TOE_ROOT,
    LAB_TOE_SLOPE,
    MAX_BYTE,
    MID_GRAY,
    SOFTNESS,
    SRGB_GAMMA,
    SRGB_OFFSET,
    SRGB_SCALE,
    SRGB_TOE_LEVEL,
    SRGB_TOE_LIGHT,
    SRGB_TOE_SLOPE,
    SRGB_WHITE_SLOPE,
    to_lab,
    to_linear,
)
from meanshift_cli.imaging.value_range import Space, ValueRange
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import unrolled
from meanshift_cli.jit.lanes import WIDTH

WHITE = 100  # In every space, compared bands have black at 0 and white here, as CIE lightness does.
FLOAT_UNIT = 256.0  # Bands that are returned as floats are exact to one part in this.

# Steps in the table of the sRGB curve. Bytes land on them exactly, whatever type holds them.
TABLE_STEPS = 16 * MAX_BYTE

SRGB_LIMIT = 165.0  # No sRGB color has a larger weighted band than blue's b of -162.
LAB_LIMIT_PER_LEVEL = 1000  # A loose bound on weighted Lab beyond sRGB, for each unit of level.
MAX_LEVEL = 7.0  # Compression brings a level of ten million below this.
MAX_FIXED = 2**28  # Fixed-point values are clipped to this, two million range radii.

# The inverse of the matrix whose rows are X_FROM_RGB, Y_FROM_RGB and Z_FROM_RGB.
RGB_FROM_XYZ = (
    (3.079955, -1.537139, -0.542816),
    (-0.921259, 1.875991, 0.045268),
    (0.052887, -0.204041, 1.151154),
)


def fill_planes(
    values: Array, value_range: ValueRange, unit: float, planes: Array, top: int, left: int
) -> None:
    """Write the compared bands of some pixels, in fixed point.

    Parameters
    ----------
    values : (row, column, band) array
    value_range : ValueRange
    unit : float
        What a hundredth of the way from black to white is written as.
    planes : (row, band, column) integer array
        The output. It needs WIDTH - 1 spare columns on the right, which are overwritten.
    top, left : int
        Where in `planes` the first pixel goes.
    """
    values = np.ascontiguousarray(values)
    height, width, bands = values.shape
    lows = value_range.low
    spans = value_range.spans
    knee = KNEE if value_range.compressed else math.inf
    limit = float(min(_band_limit(value_range) * unit, MAX_FIXED))

    if value_range.space is Space.LAB:
        is_direct = values.dtype == np.uint8 and value_range.is_bytes
        light_table = _light_table(MAX_BYTE if is_direct else TABLE_STEPS)
        to_lab(values, light_table, lows, spans, knee, unit, limit, planes, top, left)
        return

    white = _linear_white(value_range) * unit
    to_linear(values, lows, spans, knee, white, limit, planes, top, left, unrolled(bands))
    if value_range.space is Space.GRAY:
        written = planes[top : top + height, :, left : left + width]
        red = written[:, :1].copy()
        written[:, 1:] -= red


def band_bound(value_range: ValueRange) -> float:
    """Bound the size of any band that `fill_planes` makes of this data, in its `unit`s."""
    limit = _band_limit(value_range)
    if value_range.space is Space.GRAY:  # Its second and third bands are differences of two.
        return 2 * limit
    return limit


def to_bands(values: Array, value_range: ValueRange) -> Array:
    """Return the compared bands as float32 (row, column, band), with black to white as 100."""
    height, width, bands = values.shape
    planes = np.empty((height, bands, width + WIDTH), np.int32)
    fill_planes(values, value_range, FLOAT_UNIT, planes, 0, 0)
    fixed_point = planes[..., :width].transpose(0, 2, 1)
    return np.multiply(fixed_point, 1 / FLOAT_UNIT, dtype=np.float32)


def from_bands(bands: Array, value_range: ValueRange) -> Array:
    """Undo `to_bands` on float32 (band, ...) values, into the input's units."""
    if value_range.space is Space.LAB:
        levels = _srgb_from_light(_light_from_lab(bands))
    else:
        levels = bands / _linear_white(value_range)
    if value_range.space is Space.GRAY:
        levels[1:] += levels[0]
    if value_range.compressed:
        _undo_compression(levels)

    along_bands = (-1,) + (1,) * (bands.ndim - 1)
    lows = value_range.low.reshape(along_bands)
    spans = value_range.spans.reshape(along_bands)
    return np.asarray(lows + levels * spans)


def to_bytes(values: Array, value_range: ValueRange) -> Array:
    """Return what a viewer should show: 8-bit gray or RGB, by (row, column, channel).

    Two bands show as magenta and green. More than three show as the means of three groups.
    """
    bands = values.shape[-1]
    if values.dtype != np.uint8 or not value_range.is_bytes:
        values = _stretched_to_bytes(values, value_range)
    if bands == 2:
        return values[..., [0, 1, 0]]
    if bands > 3:
        return _means_of_three_groups(values)
    return values


def _band_limit(value_range: ValueRange) -> float:
    """Bound the size of a band that a kernel writes, with white as 100."""
    with np.errstate(over="ignore"):
        furthest_from_black = value_range.largest + np.abs(value_range.low)
        largest_level = float((furthest_from_black / value_range.spans).max())

    if value_range.space is not Space.LAB:
        if value_range.compressed:
            largest_level = min(largest_level, MAX_LEVEL)
        return _linear_white(value_range) * largest_level

    if value_range.is_bytes and value_range.largest == MAX_BYTE:
        return SRGB_LIMIT
    limit = LAB_LIMIT_PER_LEVEL * largest_level
    return min(limit, WHITE * MAX_LEVEL) if value_range.compressed else limit


def _linear_white(value_range: ValueRange) -> float:
    """Weigh bands so that a distance is the root mean square of their differences."""
    independent_bands = len(value_range.low) if value_range.space is Space.LINEAR else 1
    return WHITE / math.sqrt(independent_bands)


@functools.cache
def _light_table(steps: int) -> Array:
    """Tabulate sRGB's light at `steps` + 1 levels from black to white."""
    levels = np.arange(steps + 1) / steps
    toe = levels / SRGB_TOE_SLOPE
    power = ((levels + SRGB_OFFSET) / SRGB_SCALE) ** SRGB_GAMMA
    table = np.where(levels > SRGB_TOE_LEVEL, power, toe).astype(np.float32)
    table.flags.writeable = False
    return table


def _light_from_lab(lab: Array) -> Array:
    """Return the light of red, green and blue for weighted (3, ...) Lab, or of gray for L alone."""
    fy = (lab[0] + L_OFFSET) / L_SCALE
    if len(lab) != 3:
        return _inverse_lab_curve(fy[None])
    fx = fy + lab[1] / (A_SCALE * CHROMA)
    fz = fy - lab[2] / (B_SCALE * CHROMA)
    x, y, z = _inverse_lab_curve(np.stack([fx, fy, fz]))
    # Not a matrix product, whose last bit would depend on the CPU.
    return np.stack([of_x * x + of_y * y + of_z * z for of_x, of_y, of_z in RGB_FROM_XYZ])


def _inverse_lab_curve(f: Array) -> Array:
    toe = (f - LAB_TOE_OFFSET) / LAB_TOE_SLOPE
    return np.where(f > LAB_TOE_ROOT, f * f * f, toe)


def _srgb_from_light(light: Array) -> Array:
    """Return the levels of sRGB, whose curve goes on straight beyond black and white."""
    levels = SRGB_SCALE * light.clip(SRGB_TOE_LIGHT, 1) ** (1 / SRGB_GAMMA) - SRGB_OFFSET
    levels += np.maximum(light - 1, 0) / SRGB_WHITE_SLOPE
    return np.where(light > SRGB_TOE_LIGHT, levels, light * SRGB_TOE_SLOPE)


def _undo_compression(levels: Array) -> None:
    """Move the levels beyond the knee back out, in place."""
    is_past_knee = np.abs(levels - MID_GRAY) > KNEE
    offsets = levels[is_past_knee] - MID_GRAY
    excess = np.minimum(np.abs(offsets), MAX_LEVEL + 1) - KNEE  # Capped, lest sinh overflow.
    distances = KNEE + SOFTNESS * np.sinh(excess / SOFTNESS)
    levels[is_past_knee] = MID_GRAY + np.copysign(distances, offsets)


def _stretched_to_bytes(values: Array, value_range: ValueRange) -> Array:
    """Map black to 0 and white to 255 in each band, and clip what lies beyond."""
    values = np.ascontiguousarray(values)
    height, width, bands = values.shape
    lows = value_range.low
    spans = value_range.spans
    no_knee = math.inf
    white = limit = float(MAX_BYTE)
    planes = np.empty((height, bands, width), np.int32)
    to_linear(values, lows, spans, no_knee, white, limit, planes, 0, 0, unrolled(bands))
    channels = [planes[:, band].clip(0, MAX_BYTE).astype(np.uint8) for band in range(bands)]
    return np.stack(channels, axis=2)


def _means_of_three_groups(values: Array) -> Array:
    """Make red, green and blue of the first, middle and last third of many 8-bit bands."""
    means = []
    for group in np.array_split(np.arange(values.shape[2]), 3):
        total = sum(values[..., band].astype(np.uint32) for band in group)
        means.append(total // len(group))
    return np.stack(means, axis=2).astype(np.uint8)
