"""JPEG 2000, as a `.jp2` file or a bare codestream, of any depth and any number of bands."""

import re
from pathlib import Path

import numpy as np

from meanshift_cli.files.images.decoding import (
    CHANNELS_WITH_ALPHA,
    DecodedImage,
    ReadRequest,
    from_channels,
)
from meanshift_cli.files.images.formats.pillow import decode_frames, identify
from meanshift_cli.imaging.raster import ArrayRaster

MODES_TO_CONVERT = ("CMYK", "P", "PA")  # Pillow turns inks and palettes into RGB.
CODESTREAM_BOX = b"jp2c"
ALPHA_DEFINITION = re.compile(
    rb"""
    cdef ..      # The box of channel definitions, and their number.
    (.{6})*?     # Each is a channel, a type and an association, of two bytes each.
    .. \0[\1\2]  # Type 1 is opacity, and type 2 is premultiplied opacity.
    """,
    re.DOTALL | re.VERBOSE,
)


def open_jpeg2000(request: ReadRequest) -> DecodedImage:
    """Open a JPEG 2000 file: by imagecodecs, unless its colors need converting."""
    image = identify(request.path, "JPEG2000")  # None if it has more than four bands.
    if image is not None:
        with image:
            if image.mode in MODES_TO_CONVERT:
                return decode_frames(image, request)
    return DecodedImage([_decode_components(Path(request.path).read_bytes())])


def _decode_components(data: bytes) -> ArrayRaster:
    """Read every component. The last is alpha only if the channel definitions say so."""
    from imagecodecs import jpeg2k_decode

    values = np.atleast_3d(jpeg2k_decode(data))
    if values.shape[2] in CHANNELS_WITH_ALPHA and _defines_alpha(data):
        return from_channels(values)
    return ArrayRaster(values, color=True)


def _defines_alpha(data: bytes) -> bool:
    header_end = data.find(CODESTREAM_BOX)
    if header_end < 0:  # A bare codestream defines no channels.
        return False
    return ALPHA_DEFINITION.search(data[:header_end]) is not None
