"""Convert pixels to the bands that are compared, and back; to 8 bits; and to a smaller size."""

import functools
import math

import numpy as np

from meanshift_cli.core.parallel import spread
from meanshift_cli.core.scale import Scale, choose_scale
from meanshift_cli.kernels.colors import CHROMA, add_to_bins, to_lab, to_linear
from meanshift_cli.kernels.native import Constant
from meanshift_cli.raster import Array, ArrayRaster, Box, Pixels, Raster

LEVELS = 255 * 16  # Of the sRGB curve. Bytes land on it exactly, whatever type holds them.
XYZ_TO_RGB = np.array(
    [
        [3.079955, -1.537139, -0.542816],
        [-0.921259, 1.875991, 0.045268],
        [0.052887, -0.204041, 1.151154],
    ]
)


def unrolled(bands: int) -> int:
    """Compile in the common band counts, and let all others share one build."""
    return Constant(bands) if bands <= 8 else bands


def fill_planes(
    values: Array, scale: Scale, unit: float, planes: Array, top: int, left: int
) -> None:
    """Write bands into integer (row, band, column) `planes`, black to white being 100 `unit`s.

    Photos become Lab. Other bands are weighted so that a distance is the root mean square of
    their differences. `planes` needs 15 spare columns on the right, which are overwritten.
    """
    values = np.ascontiguousarray(values)
    if scale.photo:
        low, span = float(scale.low[0]), float(scale.high[0] - scale.low[0])
        direct = values.dtype == np.uint8 and (low, span) == (0, 255)
        to_lab(
            values, _light(255 if direct else LEVELS), low, LEVELS / span, unit, planes, top, left
        )
    else:
        bands = unrolled(values.shape[2])
        to_linear(values, scale.low, _gains(scale) * unit, planes, top, left, bands)


def farthest(scale: Scale) -> float:
    """Bound the size of any band that `fill_planes` makes of this data, in its `unit`s."""
    with np.errstate(over="ignore"):
        ends = (np.array([scale.least, scale.most]) - scale.low) / (scale.high - scale.low)
    if scale.photo:  # No sRGB color has a larger weighted band than blue's b of -162.
        return 165.0 if ends.min() >= 0 and ends.max() <= 1 else 1000 * float(np.abs(ends).max())
    return float(np.abs(ends).max()) * 100 / math.sqrt(len(scale.low))


def to_bands(values: Array, scale: Scale) -> Array:
    """Return the compared bands as float32 (row, column, band), with black to white as 100."""
    height, width, bands = values.shape
    planes = np.empty((height, bands, width + 16), np.int32)
    fill_planes(values, scale, 256.0, planes, 0, 0)
    return np.multiply(planes[..., :width].transpose(0, 2, 1), 1 / 256, dtype=np.float32)


def from_bands(bands: Array, scale: Scale) -> Array:
    """Undo `to_bands` on float32 (band, ...) values, into the input's units."""
    low, span = (
        np.reshape(a, (-1,) + (1,) * (bands.ndim - 1)) for a in (scale.low, scale.high - scale.low)
    )
    if not scale.photo:
        return np.asarray(low + bands * (span * math.sqrt(len(bands)) / 100))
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
    coded = np.where(light > 0.0031308, curved, light * 12.92)
    return np.asarray(coded * span.astype(np.float32) + low.astype(np.float32))


def to_bytes(values: Array, scale: Scale) -> Array:
    """Return what a viewer should show: 8-bit gray or RGB, by (row, column, channel).

    Two bands show as magenta and green. More than three show as the means of three groups.
    """
    bands = values.shape[-1]
    if values.dtype != np.uint8 or scale.ranges != [[0, 255]]:
        gains = 255 / (scale.high - scale.low)
        planes = np.empty((values.shape[0], bands, values.shape[1]), np.int32)
        to_linear(np.ascontiguousarray(values), scale.low, gains, planes, 0, 0, unrolled(bands))
        values = np.stack([planes[:, b].clip(0, 255).astype(np.uint8) for b in range(bands)], 2)
    if bands == 2:
        return values[..., [0, 1, 0]]
    if bands > 3:
        groups = np.array_split(np.arange(bands), 3)
        means = [sum(values[..., b].astype(np.uint32) for b in g) // len(g) for g in groups]
        return np.stack(means, axis=2).astype(np.uint8)
    return values


def shape_of_size(shape: tuple[int, int], pixels: float) -> tuple[int, int]:
    """Scale (height, width) to about `pixels`."""
    factor = math.sqrt(pixels / (shape[0] * shape[1]))
    return max(1, round(shape[0] * factor)), max(1, round(shape[1] * factor))


def rescaled(indices: Array, old: int, new: int) -> Array:
    """Say which of `new` pixels along an axis holds the center of each of some of `old` pixels."""
    return (2 * indices + 1) * new // (2 * old)


def downsize(raster: Raster, shape: tuple[int, int]) -> ArrayRaster:
    """Average the valid pixels down to a (height, width) that is no larger, in the same type."""
    if shape == raster.shape:
        return ArrayRaster(*raster.read(raster.box), color=raster.color)
    rows, columns = (
        rescaled(np.arange(old), old, new) for old, new in zip(raster.shape, shape, strict=True)
    )

    def bin_block(box: Box) -> tuple[int, int, Array]:
        values, valid = raster.read(box)
        down, across = rows[box.top : box.bottom], columns[box.left : box.right]
        part = np.zeros((down[-1] - down[0] + 1, across[-1] - across[0] + 1, raster.bands + 1))
        valid = np.ascontiguousarray(np.empty((0, 0), bool) if valid is None else valid)
        values = np.ascontiguousarray(values)
        add_to_bins(values, valid, down - down[0], across - across[0], part, unrolled(raster.bands))
        return down[0], across[0], part

    sums = np.zeros((*shape, raster.bands + 1))
    for top, left, part in spread(bin_block, raster.blocks()):
        sums[top : top + part.shape[0], left : left + part.shape[1]] += part
    means = sums[..., :-1] / np.maximum(sums[..., -1:], 1)
    means = (means if raster.dtype.kind == "f" else np.rint(means)).astype(raster.dtype)
    valid = sums[..., -1] > 0
    return ArrayRaster(means, None if valid.all() else valid, raster.color)


def preview(raster: Raster, pixels: float = math.inf, scale: Scale | None = None) -> Pixels:
    """Return any image as 8-bit gray or RGB of at most about `pixels`, with its validity."""
    shape = shape_of_size(raster.shape, min(pixels, raster.size))
    small = downsize(raster, shape)
    return Pixels(to_bytes(small.values, scale or choose_scale([raster])), small.valid)


def _gains(scale: Scale) -> Array:
    return np.asarray(100 / math.sqrt(len(scale.low)) / (scale.high - scale.low))


@functools.cache
def _light(levels: int) -> Array:
    coded = np.arange(levels + 1) / levels
    curved = ((coded + 0.055) / 1.055) ** 2.4
    return np.where(coded > 0.04045, curved, coded / 12.92).astype(np.float32)
