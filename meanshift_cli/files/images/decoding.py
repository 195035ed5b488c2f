"""What the format readers share: their interface, size limits, orientation, profiles and alpha."""

import contextlib
import functools
import io
import logging
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.imaging.raster import ArrayRaster, Pixels, Raster
from meanshift_cli.jit.arrays import Array
from meanshift_cli.params.limits import MAX_DECODED_PIXELS

LEAST_REDUCTION = 4  # In area. JPEG can be decoded at a half, a quarter or an eighth of each side.
TRUNCATED = "the file is truncated"
NODATA_TAG = 42113  # The TIFF tag in which GDAL writes the no-data value, as text.

# EXIF and TIFF share this tag. Its values, 1 to 8, name the steps that turn an image upright.
ORIENTATION_TAG = 274
UPRIGHT = 1
TRANSPOSED = (5, 6, 7, 8)
FLIPPED_LEFT_RIGHT = (2, 3, 6, 7)
FLIPPED_TOP_BOTTOM = (3, 4, 7, 8)

CHANNELS_WITH_ALPHA = (2, 4)  # Gray and alpha, or RGB and alpha.

# These log oddities that they have already worked around.
logging.getLogger("tifffile").addHandler(logging.NullHandler())
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


class ReadRequest(NamedTuple):
    """What the function that opens a format is given.

    Attributes
    ----------
    path : str
    resources : ExitStack
        Holds what must stay open for as long as the pages are read.
    pixels : int, optional
        If given, only the first page is needed, and only about this many pixels of it. A format
        may use that to save work, or ignore it.
    """

    path: str
    resources: contextlib.ExitStack
    pixels: int | None = None


class DecodedImage(NamedTuple):
    """What the function that opens a format returns.

    Attributes
    ----------
    pages : sequence of Raster
        At least one, each as a viewer would show it.
    reduced_from : (height, width), optional
        The full size of the first page, if it was decoded at a smaller one.
    """

    pages: Sequence[Raster]
    reduced_from: tuple[int, int] | None = None


def check_size(shape: tuple[int, ...], limit: int, what: str = "") -> None:
    """Refuse an image of (height, width), or a stack of (height, width, pages), past `limit`.

    `what` ends the message, and says when this limit applies.
    """
    if math.prod(shape) > limit:
        height, width, *pages = shape
        size = " x ".join(f"{side:,}" for side in (width, height, *pages))
        megapixels = limit // 10**6
        raise MeanshiftError(f"{size} pixels are over the limit of {megapixels:,} megapixels{what}")


def check_decoded_size(shape: tuple[int, ...]) -> None:
    """Refuse (height, width) or (height, width, frames) if that is too much to decode whole."""
    check_size(shape, MAX_DECODED_PIXELS, " for an image that is not a tiled or striped TIFF")


def upright(pixels: Pixels, orientation: int) -> Pixels:
    """Apply an EXIF or TIFF orientation, 1 to 8."""
    values = _turn(pixels.values, orientation)
    valid = None if pixels.valid is None else _turn(pixels.valid, orientation)
    return Pixels(values, valid)


def _turn(array: Array, orientation: int) -> Array:
    if orientation in TRANSPOSED:
        array = array.swapaxes(0, 1)
    if orientation in FLIPPED_LEFT_RIGHT:
        array = array[:, ::-1]
    if orientation in FLIPPED_TOP_BOTTOM:
        array = array[::-1]
    return np.ascontiguousarray(array)


def from_channels(channels: Array, orientation: int = UPRIGHT) -> ArrayRaster:
    """Wrap gray or RGB channels, either of them perhaps followed by alpha.

    `channels` is (row, column) or (row, column, channel). Zero alpha becomes no-data.
    """
    values = np.atleast_3d(channels)
    valid = None
    if values.shape[2] in CHANNELS_WITH_ALPHA:
        visible = values[..., -1] > 0
        valid = None if visible.all() else visible
        values = values[..., :-1]
    values, valid = upright(Pixels(values, valid), orientation)
    return ArrayRaster(values, valid, color=True)


@functools.lru_cache(maxsize=8)
def srgb_transform(profile: bytes, mode: str) -> Any:
    """Return Pillow's transform from an embedded profile, or None if there is nothing to do."""
    from PIL import ImageCms

    try:
        source = ImageCms.getOpenProfile(io.BytesIO(profile))
        if "srgb" in ImageCms.getProfileDescription(source).lower():
            return None
        target_mode = "RGBA" if mode == "RGBA" else "RGB"
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, target_mode)
    except ImageCms.PyCMSError:  # Viewers ignore a broken profile too.
        return None
