"""What the format readers share: size limits, orientation, profiles and transparency."""

import functools
import io
import logging
import math
from typing import Any

import numpy as np

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.imaging.raster import ArrayRaster, Pixels
from meanshift_cli.jit.arrays import Array

TRANSFORMATION, NODATA = 34264, 42113  # The TIFF tags for an affine map and for no-data.

# These log oddities that they have already worked around.
for _library in ("tifffile", "imagecodecs"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


def check_size(shape: tuple[int, ...], limit: int, what: str = "") -> None:
    """Refuse an image of (height, width), or a stack of (height, width, pages), past `limit`."""
    if math.prod(shape) > limit:
        size = " x ".join(f"{side:,}" for side in (shape[1], shape[0], *shape[2:]))
        raise MeanshiftError(
            f"{size} pixels are over the limit of {limit // 10**6:,} megapixels{what}"
        )


def upright(pixels: Pixels, orientation: int) -> Pixels:
    """Apply an EXIF or TIFF orientation, 1 to 8."""

    def turn(array: Array) -> Array:
        if orientation in (5, 6, 7, 8):
            array = array.swapaxes(0, 1)
        if orientation in (2, 3, 6, 7):
            array = array[:, ::-1]
        return np.ascontiguousarray(array[::-1] if orientation in (3, 4, 7, 8) else array)

    return Pixels(turn(pixels.values), None if pixels.valid is None else turn(pixels.valid))


@functools.lru_cache(maxsize=8)
def srgb_transform(profile: bytes, mode: str) -> Any:
    """Return Pillow's transform from an embedded profile, or None if there is nothing to do."""
    from PIL import ImageCms

    try:
        source = ImageCms.getOpenProfile(io.BytesIO(profile))
        if "srgb" in ImageCms.getProfileDescription(source).lower():
            return None
        target = "RGBA" if mode == "RGBA" else "RGB"
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, target)
    except ImageCms.PyCMSError:  # Viewers ignore a broken profile too.
        return None


def from_channels(channels: Array, orientation: int = 1) -> ArrayRaster:
    """Wrap gray or RGB channels, either of them perhaps followed by alpha."""
    pixels = Pixels(np.atleast_3d(channels))
    if pixels.values.shape[2] in (2, 4):
        opaque = channels[..., -1] > 0
        pixels = Pixels(channels[..., :-1], None if opaque.all() else opaque)
    return ArrayRaster(*upright(pixels, orientation), color=True)
