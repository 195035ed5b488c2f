"""AVIF. A still image keeps its depth; the frames of an animation are pages of 8 bits."""

from pathlib import Path

import numpy as np
from PIL.ImageFile import ImageFile

from meanshift_cli.files.images.decoding import DecodedImage, ReadRequest, from_channels
from meanshift_cli.files.images.formats.pillow import (
    count_frames,
    decode_frames,
    exif_orientation,
    identify,
)
from meanshift_cli.jit.arrays import Array


def open_avif(request: ReadRequest) -> DecodedImage | None:
    """Open an AVIF: by Pillow, or by imagecodecs where Pillow would cut it to 8 bits."""
    image = identify(request.path, "AVIF")
    if image is None:
        return None
    with image:
        n_frames = count_frames(image, request)
        values = _decode_deep_still(image, request.path)
        if values is None:
            return decode_frames(image, request, n_frames)
        return DecodedImage([from_channels(values, exif_orientation(image))])


def _decode_deep_still(image: ImageFile, path: str) -> Array | None:
    """Decode a still image of more than 8 bits. Pillow does not tell the depth beforehand."""
    if getattr(image, "n_frames", 1) != 1:
        return None
    from imagecodecs import avif_decode

    values = np.asarray(avif_decode(Path(path).read_bytes()))
    return None if values.dtype == np.uint8 else values
