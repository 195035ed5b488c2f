"""JPEG, of 8 or 12 bits. Any frames after the first are previews, and are left out."""

from pathlib import Path

import numpy as np
from PIL.ImageFile import ImageFile

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.files.images.decoding import (
    TRUNCATED,
    DecodedImage,
    ReadRequest,
    from_channels,
    srgb_transform,
)
from meanshift_cli.files.images.formats.pillow import (
    decode_frames,
    exif_orientation,
    identify,
    reduced_size,
)
from meanshift_cli.jit.arrays import Array

START_OF_SCAN = b"\xff\xda"
END_OF_IMAGE = b"\xff\xd9"


def open_jpeg(request: ReadRequest) -> DecodedImage | None:
    """Open a JPEG of 8 bits."""
    image = identify(request.path, "JPEG")
    if image is None:
        return None
    with image:
        # imagecodecs takes a third of Pillow's time, but neither reduces nor converts colors.
        if reduced_size(image, request) is None and _is_gray_or_srgb(image):
            values = _decode_if_complete(request.path)
            if values is not None:
                return DecodedImage([from_channels(values, exif_orientation(image))])
        return decode_frames(image, request)


def open_deep_jpeg(request: ReadRequest) -> DecodedImage:
    """Open a JPEG that Pillow does not identify, such as one of 12 bits."""
    values = _decode_if_complete(request.path)
    if values is None:
        raise MeanshiftError(TRUNCATED)
    return DecodedImage([from_channels(values)])


def _is_gray_or_srgb(image: ImageFile) -> bool:
    if image.mode != "RGB":
        return image.mode == "L"
    profile = image.info.get("icc_profile")
    return not profile or srgb_transform(profile, "RGB") is None


def _decode_if_complete(path: str) -> Array | None:
    """Decode by imagecodecs, unless the last scan has no end, which it would not report."""
    data = Path(path).read_bytes()
    if data.rfind(END_OF_IMAGE) <= data.rfind(START_OF_SCAN):
        return None
    from imagecodecs import jpeg8_decode

    return np.asarray(jpeg8_decode(data))
