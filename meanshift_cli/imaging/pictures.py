"""Pictures of images and of their label maps, of any size, drawn a block at a time."""

import math
from collections.abc import Callable

import numpy as np

from meanshift_cli.imaging._pictures import draw_boundaries, mix_colors
from meanshift_cli.imaging.box import Box
from meanshift_cli.imaging.color import to_bytes
from meanshift_cli.imaging.raster import Pixels, Raster
from meanshift_cli.imaging.resize import Resampling, Shape, resize, shape_of_size
from meanshift_cli.imaging.value_range import ValueRange, display_range
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.lanes import WIDTH
from meanshift_cli.jit.workers import SERIAL, Workers

MAX_PICTURE_PIXELS = 50_000_000  # A larger picture is scaled down by a whole factor,
MAX_SIDE = 16_000  # and so is a longer one.
CHECKER_PERIOD = 16  # A block is a multiple of this, so that no-data's checkerboard has no seams.

FEW_REGIONS = 60  # Up to this many regions have bolder outlines.
MAX_BOLD_LINE, MAX_THIN_LINE = 6, 3  # Pixels.
SCREEN_SIDE = 1500  # A thin line is about one pixel wide when the picture is fitted to this.

# Steps in hue, saturation and value from one label to the next. These irrational numbers, the
# inverses of the golden ratio and of powers of the plastic number, keep successive colors apart.
COLOR_STEPS = (0.61803399, 0.75487767, 0.56984029)


def preview(image: Raster, pixels: float = math.inf, workers: Workers = SERIAL) -> Pixels:
    """Return any image as 8-bit gray or RGB of at most about `pixels`, with its validity."""
    shape = shape_of_size(image.shape, min(pixels, image.size))
    values, valid = resize(image, shape, Resampling.MEAN, workers=workers)
    return Pixels(to_bytes(values, display_range([image], workers)), valid)


def label_colors(count: int) -> Array:
    """Return an 8-bit RGB row for each label from 0, which is black, to `count`."""
    steps = np.arange(count + 1)[:, None] * COLOR_STEPS % 1
    hue = steps[:, [0]]
    saturation = 0.85 - 0.4 * steps[:, [1]]
    value = 1 - 0.35 * steps[:, [2]]
    # The usual conversion from HSV: red, green and blue peak a third of the wheel apart.
    sixths = (hue * 6 + [0, 4, 2]) % 6
    pure = (np.abs(sixths - 3) - 1).clip(0, 1)
    colors: Array = np.rint(255 * value * (1 - saturation * (1 - pure))).astype(np.uint8)
    colors[0] = 0
    return colors


def draw_overlay(
    image: Raster,
    value_range: ValueRange,
    labels: Raster,
    count: int,
    *,
    tint: float = 0.0,
    workers: Workers = SERIAL,
) -> Array:
    """Outline labels on their image.

    Parameters
    ----------
    image : Raster
    value_range : ValueRange
        The black and white in which to show it.
    labels : Raster
        Of the same shape, from 1 to `count`. Label 0 shows as a checkerboard.
    count : int
    tint : float, optional
        The share of each label's own color that is mixed into the image.
    workers : Workers, optional

    Returns
    -------
    (row, column, 3) uint8 array
    """
    shape = _picture_shape(image.shape)
    line = _line_width(shape, count)
    tints = (label_colors(count) * tint).astype(np.uint8) if tint else None

    def draw(box: Box) -> Array:
        values = resize(image, shape, Resampling.NEAREST, window=box).values
        picture = _as_rgb(to_bytes(values, value_range))
        around = box.grown(line).clipped(Box(0, 0, *shape))
        nearby = resize(labels, shape, Resampling.NEAREST, window=around).values[..., 0]
        if tints is not None:
            own = np.ascontiguousarray(nearby[box.within(around)], np.uint32)
            mix_colors(own, tints, int(256 * (1 - tint)), picture)
        draw_boundaries(_extended(nearby, around, box.grown(line)), line, picture)
        return picture

    return _assemble(image, 3, draw, workers)


def draw_filled(labels: Raster, colors: Array, workers: Workers = SERIAL) -> Array:
    """Fill each region with its row of 8-bit `colors`."""
    shape = _picture_shape(labels.shape)

    def draw(box: Box) -> Array:
        own = resize(labels, shape, Resampling.NEAREST, window=box).values[..., 0]
        return colors.take(own, axis=0)

    return _assemble(labels, colors.shape[1], draw, workers)


def _reduction(shape: Shape) -> int:
    """Return the whole factor by which a picture is smaller than its image."""
    height, width = shape
    return math.ceil(max(math.sqrt(height * width / MAX_PICTURE_PIXELS), max(shape) / MAX_SIDE))


def _picture_shape(shape: Shape) -> Shape:
    factor = _reduction(shape)
    return math.ceil(shape[0] / factor), math.ceil(shape[1] / factor)


def _assemble(
    image: Raster, channels: int, draw: Callable[[Box], Array], workers: Workers
) -> Array:
    """Put a picture together from what `draw` makes of each of its blocks."""
    whole = Box(0, 0, *_picture_shape(image.shape))
    picture = np.empty((*whole.shape, channels), np.uint8)

    def place(box: Box) -> None:
        picture[box.within(whole)] = draw(box)

    factor = _reduction(image.shape)
    height, width = (
        max(side // factor // CHECKER_PERIOD, 1) * CHECKER_PERIOD for side in image.block_shape
    )
    workers.map(place, whole.tiles(height, width))
    return picture


def _line_width(shape: Shape, regions: int) -> int:
    """Keep lines visible when the whole picture is fitted to a screen."""
    side = math.sqrt(shape[0] * shape[1])
    if regions <= FEW_REGIONS:
        width, most = math.sqrt(side) / 12, MAX_BOLD_LINE  # Two pixels on a small photo.
    else:
        width, most = side / SCREEN_SIDE, MAX_THIN_LINE
    return min(max(round(width), 1), most)


def _extended(labels: Array, known: Box, wanted: Box) -> Array:
    """Repeat the outermost labels of `known` out to `wanted`, and to a spare vector beyond."""
    out = np.empty((wanted.shape[0], wanted.shape[1] + WIDTH), np.uint32)
    rows, columns = known.within(wanted)
    out[rows, columns] = labels
    out[rows, : columns.start] = labels[:, :1]
    out[rows, columns.stop :] = labels[:, -1:]
    out[: rows.start] = out[rows.start]
    out[rows.stop :] = out[rows.stop - 1]
    return out


def _as_rgb(picture: Array) -> Array:
    """Return a fresh RGB copy of a (row, column, channel) picture."""
    return picture.copy() if picture.shape[2] == 3 else np.concatenate([picture] * 3, axis=2)
