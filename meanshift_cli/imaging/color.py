"""Convert pixels to the bands that are compared, and back, and to 8 bits."""

import functools
import math

import numpy as np

from meanshift_cli.imaging._color import CHROMA, KNEE, SOFTNESS, to_lab, to_linear
from meanshift_cli.imaging.value_range import Space, ValueRange
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import unrolled

LEVELS = 255 * 16  # Of the sRGB curve. Bytes land on it exactly, whatever type holds them.
SRGB_LIMIT = 165.0  # No sRGB color has a larger weighted band than blue's b of -162.
MAX_LEVEL = 7.0  # Compression brings ten million times the range within this many times it.
MAX_FIXED = 2**28  # Fixed-point values are clipped to this, two million range radii.
XYZ_TO_RGB = np.array(
    [
        [3.079955, -1.537139, -0.542816],
        [-0.921259, 1.875991, 0.045268],
        [0.052887, -0.204041, 1.151154],
    ]
)


def fill_planes(
    values: Array, value_range: ValueRange, unit: float, planes: Array, top: int, left: int
) -> None:
    """Write bands into integer (row, band, column) `planes`, black to white being 100 `unit`s.

    `planes` needs 15 spare columns on the right, which are overwritten.
    """
    values = np.ascontiguousarray(values)
    height, width, bands = values.shape
    ends = value_range.low, value_range.high - value_range.low
    knee = KNEE if value_range.compressed else math.inf
    limit = float(min(_band_limit(value_range) * unit, MAX_FIXED))
    if value_range.space is Space.LAB:
        light = _light(255 if values.dtype == np.uint8 and value_range.is_bytes else LEVELS)
        to_lab(values, light, *ends, knee, unit, limit, planes, top, left)
        return
    white = _linear_white(value_range) * unit
    to_linear(values, *ends, knee, white, limit, planes, top, left, unrolled(bands))
    if value_range.space is Space.GRAY:
        written = planes[top : top + height, :, left : left + width]
        written[:, 1:] -= written[:, :1].copy()


def farthest(value_range: ValueRange) -> float:
    """Bound the size of any band that `fill_planes` makes of this data, in its `unit`s."""
    return _band_limit(value_range) * (2 if value_range.space is Space.GRAY else 1)


def _band_limit(value_range: ValueRange) -> float:
    low, high = value_range.low, value_range.high
    with np.errstate(over="ignore"):
        levels = float(((value_range.largest + np.abs(low)) / (high - low)).max())
    if value_range.space is Space.LAB:
        is_srgb = value_range.is_bytes and value_range.largest == 255
        bound = SRGB_LIMIT if is_srgb else 1000 * levels
        return min(bound, 100 * MAX_LEVEL) if value_range.compressed else bound
    return _linear_white(value_range) * (
        min(levels, MAX_LEVEL) if value_range.compressed else levels
    )


def _linear_white(value_range: ValueRange) -> float:
    """Weigh bands so that a distance is the root mean square of their differences."""
    return 100 / math.sqrt(len(value_range.low) if value_range.space is Space.LINEAR else 1)


def to_bands(values: Array, value_range: ValueRange) -> Array:
    """Return the compared bands as float32 (row, column, band), with black to white as 100."""
    height, width, bands = values.shape
    planes = np.empty((height, bands, width + 16), np.int32)
    fill_planes(values, value_range, 256.0, planes, 0, 0)
    return np.multiply(planes[..., :width].transpose(0, 2, 1), 1 / 256, dtype=np.float32)


def from_bands(bands: Array, value_range: ValueRange) -> Array:
    """Undo `to_bands` on float32 (band, ...) values, into the input's units."""
    if value_range.space is Space.LAB:
        levels = _from_lab(bands)
    else:
        levels = bands / _linear_white(value_range)
        if value_range.space is Space.GRAY:
            levels[1:] += levels[0]
    if value_range.compressed:
        beyond = np.abs(levels - 0.5) > KNEE
        offsets = levels[beyond] - 0.5
        excess = np.minimum(np.abs(offsets), MAX_LEVEL + 1) - KNEE
        levels[beyond] = 0.5 + np.copysign(KNEE + SOFTNESS * np.sinh(excess / SOFTNESS), offsets)
    by_band = (-1,) + (1,) * (bands.ndim - 1)
    low, high = value_range.low.reshape(by_band), value_range.high.reshape(by_band)
    return np.asarray(low + levels * (high - low))


def _from_lab(bands: Array) -> Array:
    """Return sRGB or its gray, with black as 0 and white as 1."""
    y = (bands[0] + 16) / 116
    f = y[None]
    if len(bands) == 3:
        f = np.stack([y + bands[1] / (500 * CHROMA), y, y - bands[2] / (200 * CHROMA)])
    light = np.where(f > 6 / 29, f * f * f, (f - 16 / 116) / 7.787)
    if len(bands) == 3:
        light = np.stack(
            [
                sum(w * part for w, part in zip(row, light, strict=True))
                for row in XYZ_TO_RGB.tolist()
            ]
        )
    curved = 1.055 * light.clip(0.003, 1) ** (1 / 2.4) - 0.055 + np.maximum(light - 1, 0) / 2.275
    return np.where(light > 0.0031308, curved, light * 12.92)


def to_bytes(values: Array, value_range: ValueRange) -> Array:
    """Return what a viewer should show: 8-bit gray or RGB, by (row, column, channel).

    Two bands show as magenta and green. More than three show as the means of three groups.
    """
    bands = values.shape[-1]
    if values.dtype != np.uint8 or not value_range.is_bytes:
        ends = value_range.low, value_range.high - value_range.low
        planes = np.empty((values.shape[0], bands, values.shape[1]), np.int32)
        values = np.ascontiguousarray(values)
        to_linear(values, *ends, math.inf, 255.0, 255.0, planes, 0, 0, unrolled(bands))
        values = np.stack([planes[:, b].clip(0, 255).astype(np.uint8) for b in range(bands)], 2)
    if bands == 2:
        return values[..., [0, 1, 0]]
    if bands > 3:
        groups = np.array_split(np.arange(bands), 3)
        means = [sum(values[..., b].astype(np.uint32) for b in g) // len(g) for g in groups]
        return np.stack(means, axis=2).astype(np.uint8)
    return values


@functools.cache
def _light(levels: int) -> Array:
    coded = np.arange(levels + 1) / levels
    curved = ((coded + 0.055) / 1.055) ** 2.4
    return np.where(coded > 0.04045, curved, coded / 12.92).astype(np.float32)
