"""The Netpbm family: PBM, PGM and PPM of up to 16 bits, and PFM of floats."""

import math
import re

import numpy as np
from PIL.ImageFile import ImageFile

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.files.images.decoding import (
    TRUNCATED,
    DecodedImage,
    ReadRequest,
    check_decoded_size,
    from_channels,
)
from meanshift_cli.files.images.formats.pillow import decode_frames, identify
from meanshift_cli.jit.arrays import Array

PFM_HEADER = re.compile(rb"PF\s+(?P<width>\d+)\s+(?P<height>\d+)\s+(?P<scale>\S+)\s")
PFM_HEADER_BYTES = 256  # Ample for three numbers.


def open_pnm(request: ReadRequest) -> DecodedImage | None:
    """Open a PBM, PGM, PPM or gray PFM file."""
    image = identify(request.path, "PPM")
    if image is None:
        return None
    with image:
        if not _is_deep(image):
            return decode_frames(image, request)

        tile = image.tile[0]
        shape = image.height, image.width, len(image.getbands())
        if tile.codec_name == "ppm_plain":  # The samples are written out as text.
            values = _read_samples(request.path, tile.offset, "u2", shape, separator=" ")
        else:
            values = _read_samples(request.path, tile.offset, ">u2", shape)
        return DecodedImage([from_channels(values)])


def open_color_pfm(request: ReadRequest) -> DecodedImage | None:
    """Open a PFM file of three bands, which Pillow does not read."""
    with open(request.path, "rb") as file:
        header = PFM_HEADER.match(file.read(PFM_HEADER_BYTES))
    if header is None:
        return None
    height = int(header["height"])
    width = int(header["width"])
    check_decoded_size((height, width))

    is_little_endian = header["scale"].startswith(b"-")
    dtype = "<f4" if is_little_endian else ">f4"
    bottom_up = _read_samples(request.path, header.end(), dtype, (height, width, 3))
    return DecodedImage([from_channels(bottom_up[::-1])])


def _is_deep(image: ImageFile) -> bool:
    """Tell whether the samples have more than 8 bits, and Pillow would rescale them."""
    # Where Pillow rescales, its decoder's arguments are a tuple that ends in the largest value.
    decoder_arguments = image.tile[0].args
    if image.mode not in ("RGB", "I") or not isinstance(decoder_arguments, tuple):
        return False
    return decoder_arguments[-1] > 255


def _read_samples(
    path: str, offset: int, dtype: str, shape: tuple[int, ...], separator: str = ""
) -> Array:
    """Read bare samples, or samples written as text with `separator` between them."""
    n_samples = math.prod(shape)
    with open(path, "rb") as file:
        file.seek(offset)
        values = np.fromfile(file, dtype, n_samples, sep=separator)
    if values.size < n_samples:
        raise MeanshiftError(TRUNCATED)
    return values.reshape(shape)
