"""Decoding by Pillow: the formats that need nothing more, and the steps that others build on.

Pillow is called directly, because imageio hides what is needed here: decoding at a reduced size,
and how deep the stored samples are.
"""

import math
import struct

import numpy as np
from PIL import Image, ImageSequence, UnidentifiedImageError
from PIL.ImageFile import ImageFile

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.files.images.decoding import (
    LEAST_REDUCTION,
    ORIENTATION_TAG,
    TRANSPOSED,
    UPRIGHT,
    DecodedImage,
    ReadRequest,
    check_decoded_size,
    from_channels,
    srgb_transform,
)
from meanshift_cli.jit.arrays import Array

Image.MAX_IMAGE_PIXELS = None  # `check_decoded_size` applies our own limit, with a clearer message.

GRAY_MODES = ("1", "L", "LA")
PROFILED_MODES = ("RGB", "RGBA", "CMYK")  # Those to which an embedded color profile is applied.


def open_gif(request: ReadRequest) -> DecodedImage | None:
    """Open a GIF, with its frames as pages."""
    return open_with_pillow(request, "GIF")


def open_bmp(request: ReadRequest) -> DecodedImage | None:
    """Open a BMP."""
    return open_with_pillow(request, "BMP")


def open_webp(request: ReadRequest) -> DecodedImage | None:
    """Open a WebP, with its frames as pages."""
    return open_with_pillow(request, "WEBP")


def open_rare_tiff(request: ReadRequest) -> DecodedImage | None:
    """Open a TIFF that `tiff.py` cannot: in a rare color encoding, or with an irregular header."""
    return open_with_pillow(request, "TIFF")


def open_with_pillow(request: ReadRequest, pillow_format: str) -> DecodedImage | None:
    """Decode every frame that is asked for, or return None if the file is not of this format."""
    image = identify(request.path, pillow_format)
    if image is None:
        return None
    with image:
        return decode_frames(image, request, count_frames(image, request))


def identify(path: str, pillow_format: str) -> ImageFile | None:
    """Read a file's header, or return None if Pillow cannot. The caller closes the image."""
    try:
        image = Image.open(path, formats=[pillow_format])
    except UnidentifiedImageError:
        return None
    try:
        check_decoded_size((image.height, image.width))
    except MeanshiftError:
        image.close()
        raise
    return image


def count_frames(image: ImageFile, request: ReadRequest) -> int:
    """Count the frames to decode, and refuse them if together they are too large."""
    if request.pixels:
        return 1
    n_frames = getattr(image, "n_frames", 1)
    check_decoded_size((image.height, image.width, n_frames))
    return n_frames


def decode_frames(image: ImageFile, request: ReadRequest, n_frames: int = 1) -> DecodedImage:
    """Decode the first frame, at a reduced size where that is possible and enough, or all."""
    width, height = image.size
    draft_size = reduced_size(image, request)
    if draft_size is not None:
        image.draft(None, draft_size)  # Most formats ignore this.

    frames = ImageSequence.Iterator(image) if n_frames > 1 else [image]
    pages = [from_channels(_channels(frame), exif_orientation(frame)) for frame in frames]

    if pages[0].size == width * height:
        return DecodedImage(pages)
    if exif_orientation(image) in TRANSPOSED:
        return DecodedImage(pages, reduced_from=(width, height))
    return DecodedImage(pages, reduced_from=(height, width))


def reduced_size(image: ImageFile, request: ReadRequest) -> tuple[int, int] | None:
    """Return the least (width, height) that meets a request, or None if it would save nothing."""
    width, height = image.size
    if not request.pixels or LEAST_REDUCTION * request.pixels > width * height:
        return None
    scale = math.sqrt(request.pixels / (width * height))
    return math.ceil(width * scale), math.ceil(height * scale)


def exif_orientation(frame: Image.Image) -> int:
    """Return the orientation that a frame is stored in, 1 to 8."""
    try:
        return int(frame.getexif().get(ORIENTATION_TAG, UPRIGHT))
    except (SyntaxError, ValueError, TypeError, struct.error):  # Viewers ignore broken EXIF too.
        return UPRIGHT


def _channels(frame: Image.Image) -> Array:
    """Decode a frame to gray or sRGB, with alpha if it has any."""
    if frame.mode.startswith(("I", "F")):  # Gray of more than 8 bits.
        return np.asarray(frame)

    profile = frame.info.get("icc_profile")
    if profile and frame.mode in PROFILED_MODES:
        transform = srgb_transform(profile, frame.mode)
        if transform is not None:
            frame = transform.apply(frame)

    mode = "L" if frame.mode in GRAY_MODES else "RGB"
    if frame.has_transparency_data:
        mode += "A"
    if frame.mode != mode:
        frame = frame.convert(mode)
    return np.asarray(frame)
