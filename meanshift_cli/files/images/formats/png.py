"""PNG of any depth, with the frames of an animation as pages."""

from pathlib import Path

import numpy as np
from PIL import PngImagePlugin
from PIL.ImageFile import ImageFile

from meanshift_cli.files.images.decoding import DecodedImage, ReadRequest, from_channels
from meanshift_cli.files.images.formats.pillow import (
    count_frames,
    decode_frames,
    exif_orientation,
    identify,
)
from meanshift_cli.jit.arrays import Array

PngImagePlugin.MAX_TEXT_CHUNK = 2**26  # Editors leave megabytes of history in a text chunk.


def open_png(request: ReadRequest) -> DecodedImage | None:
    """Open a PNG: by Pillow, or by imagecodecs where Pillow would lose something."""
    image = identify(request.path, "PNG")
    if image is None:
        return None
    with image:
        n_frames = count_frames(image, request)
        if not _needs_imagecodecs(image):
            return decode_frames(image, request, n_frames)

        image.load()  # Pillow finds truncation, and the EXIF chunk if it comes last.
        frames = _decode_with_imagecodecs(image, request.path)
        orientation = exif_orientation(image)
        return DecodedImage([from_channels(frame, orientation) for frame in frames[:n_frames]])


def _needs_imagecodecs(image: ImageFile) -> bool:
    """Tell whether Pillow would cut the samples to 8 bits, or miss the transparent gray."""
    raw_mode = str(image.tile[0].args)  # How the samples are stored, such as "RGB;16B" or "L;4".
    has_16_bits = ";16" in raw_mode
    is_packed_gray = raw_mode.startswith("L;")
    return has_16_bits or (is_packed_gray and "transparency" in image.info)


def _decode_with_imagecodecs(image: ImageFile, path: str) -> list[Array]:
    from imagecodecs import apng_decode, png_decode

    data = Path(path).read_bytes()
    if getattr(image, "n_frames", 1) == 1:
        return [np.asarray(png_decode(data))]
    frames = np.asarray(apng_decode(data))
    return list(frames.reshape(len(frames), image.height, image.width, -1))
