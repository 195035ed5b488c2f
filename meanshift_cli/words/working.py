"""An image as words see it: 8-bit, gray or RGB, and no larger than the working size."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from PIL import Image

from meanshift_cli.imaging.collection import Collection
from meanshift_cli.imaging.pictures import preview
from meanshift_cli.imaging.raster import ArrayRaster, Pixels, Raster
from meanshift_cli.imaging.resize import Resampling, resize, shape_of_size
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers

MAX_AREA_RATIO = 1.5  # An image up to this many times the working area is used as it is.
# Plain averaging leaves ripples unless a filter then shrinks much further. So averaging stops at
# this many times the working area.
AVERAGED_AREA_RATIO = 16
MIN_VALID_SHARE = 0.5  # A patch or window counts only if more of its pixels than this have data.

MAX_SMALL_SIDE = 320  # Up to this working size, images are cheap to hold.
SMALL_BATCH_SIZE = 16  # So many small images go in one task.
SMALL_IMAGES_KEPT = 112  # The first so many, which are the vocabulary's sample, are decoded once.


@dataclass(frozen=True)
class WorkingImage:
    """An image at the working size.

    Attributes
    ----------
    pixels : (row, column) or (row, column, 3) uint8
    valid : (row, column) bool, or None
        The pixels that have data. None means all of them.
    shape : (height, width)
        That of the original.
    """

    pixels: Array
    valid: Array | None
    shape: tuple[int, int]


class WorkingReader(Protocol):
    """A function that reads a path or an array at the working size `side`."""

    def __call__(self, source: Any, /, side: int, workers: Workers) -> WorkingImage: ...


def collect_working(
    sources: Sequence[Any],
    read: WorkingReader,
    side: int,
    workers: Workers,
    skip_failures: bool = False,
) -> Collection[WorkingImage]:
    """Make a collection whose images are read at the working size `side`."""
    read_one = functools.partial(read, side=side, workers=workers)
    are_small = 0 < side <= MAX_SMALL_SIDE
    if not are_small:
        return Collection(sources, read_one, workers, skip_failures)
    return Collection(
        sources,
        read_one,
        workers,
        skip_failures,
        batch_size=SMALL_BATCH_SIZE,
        most_kept=SMALL_IMAGES_KEPT,
    )


def to_working(raster: Raster, shape: tuple[int, int], side: int, workers: Workers) -> WorkingImage:
    """Bring an image to the working size.

    Parameters
    ----------
    raster : Raster
        The image, which may have been decoded at a reduced size.
    shape : (height, width)
        Its full size.
    side : int
        A large image is shrunk to the area of a square of this side. 0 keeps every size.
    workers : Workers
    """
    height, width = _working_shape(shape, side)
    values, valid = _read_bytes(raster, AVERAGED_AREA_RATIO * height * width, workers)
    pixels = _without_lone_band(values)
    if valid is not None:
        pixels = _fill_no_data(pixels, valid)
    if pixels.shape[:2] != (height, width):
        larger = ArrayRaster(pixels, valid)
        values, valid = resize(larger, (height, width), Resampling.SMOOTH, workers=workers)
        pixels = _without_lone_band(values)
    return WorkingImage(pixels, valid, shape)


def to_gray(pixels: Array) -> Array:
    """Return the luma of RGB bytes, or gray ones as they are."""
    if pixels.ndim == 2:
        return pixels
    return np.asarray(Image.fromarray(pixels).convert("L"))


def pad_to_side(pixels: Array, side: int) -> Array:
    """Mirror an image past its bottom and right edges until both its sides reach `side`."""
    height, width = pixels.shape[:2]
    if min(height, width) >= side:
        return pixels
    padding = [(0, max(side - height, 0)), (0, max(side - width, 0))]
    if pixels.ndim == 3:
        padding.append((0, 0))
    return np.pad(pixels, padding, "symmetric")


def _working_shape(shape: tuple[int, int], side: int) -> tuple[int, int]:
    height, width = shape
    if side and height * width > MAX_AREA_RATIO * side**2:
        return shape_of_size(shape, side**2)
    return shape


def _read_bytes(raster: Raster, max_pixels: int, workers: Workers) -> Pixels:
    """Read an image as 8-bit gray or RGB, averaged down to about `max_pixels` if it has more."""
    is_picture = raster.dtype == np.uint8 and raster.bands in (1, 3)
    if is_picture and raster.size <= max_pixels:
        return raster.read(raster.box)
    return preview(raster, max_pixels, workers)


def _without_lone_band(values: Array) -> Array:
    """Turn (row, column, 1) into (row, column), and leave RGB as it is."""
    return values[..., 0] if values.shape[2] == 1 else values


def _fill_no_data(pixels: Array, valid: Array) -> Array:
    """Return a copy with the mean color in place of no-data, whose own values mean nothing."""
    mean_color = pixels[valid].mean(axis=0) if valid.any() else 0
    filled = pixels.copy()
    filled[~valid] = mean_color
    return filled
