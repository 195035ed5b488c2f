"""The formats that are decoded whole: by Pillow, or by imagecodecs where Pillow would drop bits."""

import math
import re
import struct
from pathlib import Path

import numpy as np
from PIL import Image, ImageSequence, PngImagePlugin, UnidentifiedImageError
from PIL.ImageFile import ImageFile

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.files.images.decoding import check_size, from_channels, srgb_transform
from meanshift_cli.imaging.raster import ArrayRaster
from meanshift_cli.jit.arrays import Array
from meanshift_cli.params.limits import MAX_DECODED_PIXELS

Image.MAX_IMAGE_PIXELS = None  # `check_size` applies our own limit, with a clearer message.
PngImagePlugin.MAX_TEXT_CHUNK = 2**26  # Editors leave megabytes of history in a text chunk.
ORIENTATION = 0x0112
JPEG2000_MAGIC = (b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51")
FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "WEBP", "AVIF", "JPEG2000", "TIFF")
ANIMATED = ("GIF", "PNG", "WEBP", "AVIF", "TIFF")  # Elsewhere, later frames are previews.
JPEGS = ("JPEG", "MPO")
LOSSY = (*JPEGS, "WEBP", "AVIF", "HEIF")
WHOLE = " for an image that is not a tiled or striped TIFF"


def read_photo(path: str, pixels: int | None) -> tuple[list[ArrayRaster], tuple[int, int]]:
    """Return the frames and their full size. With `pixels`, only the first, perhaps reduced."""
    try:
        image = _identify(path)
    except UnidentifiedImageError:
        raster = _read_unidentified(path)
        return [raster], raster.shape
    pages, shape = _read_frames(image, path, pixels)
    for page in pages:
        page.lossy = image.format in LOSSY and page.dtype == np.uint8
    return pages, shape


def _read_frames(
    image: ImageFile, path: str, pixels: int | None
) -> tuple[list[ArrayRaster], tuple[int, int]]:
    with image:
        width, height = image.size
        check_size((height, width), MAX_DECODED_PIXELS, WHOLE)
        count = getattr(image, "n_frames", 1) if image.format in ANIMATED and not pixels else 1
        check_size((height, width, count), MAX_DECODED_PIXELS, WHOLE)
        if image.format == "JPEG2000" and image.mode not in ("CMYK", "P", "PA"):
            return [_read_jpeg2000(Path(path).read_bytes())], (height, width)
        if (deep := _read_deep(image, path)) is not None:
            stack = deep if deep.ndim == 4 else [deep]
            pages = [from_channels(values, _orientation(image)) for values in stack[:count]]
            return pages, pages[0].shape
        if pixels and 4 * pixels <= width * height:
            share = math.sqrt(pixels / (width * height))
            image.draft(None, (math.ceil(width * share), math.ceil(height * share)))
        elif (values := _read_plain_jpeg(image, path)) is not None:
            pages = [from_channels(values, _orientation(image))]
            return pages, pages[0].shape
        if image.format in JPEGS and _orientation(image) in (5, 6, 7, 8):
            width, height = height, width
        frames = ImageSequence.Iterator(image) if count > 1 else [image]
        pages = [from_channels(_channels(frame), _orientation(frame)) for frame in frames]
        reduced = pages[0].size != width * height
        return pages, (height, width) if reduced else pages[0].shape


def _identify(path: str) -> ImageFile:
    try:
        return Image.open(path, formats=FORMATS)
    except UnidentifiedImageError:
        from pillow_heif import register_heif_opener

        register_heif_opener()
        return Image.open(path, formats=["HEIF"])


def _orientation(frame: Image.Image) -> int:
    try:
        return int(frame.getexif().get(ORIENTATION, 1))
    except (SyntaxError, ValueError, TypeError, struct.error):  # Viewers ignore broken EXIF too.
        return 1


def _channels(frame: Image.Image) -> Array:
    """Decode a frame to gray or sRGB, with alpha if it has any."""
    if frame.mode.startswith(("I", "F")):
        return np.asarray(frame)
    profile = frame.mode in ("RGB", "RGBA", "CMYK") and frame.info.get("icc_profile")
    if profile and (transform := srgb_transform(profile, frame.mode)):
        frame = transform.apply(frame)
    mode = ("L" if frame.mode in ("1", "L", "LA") else "RGB") + "A" * frame.has_transparency_data
    return np.asarray(frame if frame.mode == mode else frame.convert(mode))


def _read_plain_jpeg(image: ImageFile, path: str) -> Array | None:
    """Decode a whole gray or sRGB JPEG straight into an array, in a third of Pillow's time."""
    profile = image.info.get("icc_profile")
    if image.format not in JPEGS or image.mode not in ("L", "RGB"):
        return None
    if profile and image.mode == "RGB" and srgb_transform(profile, "RGB"):
        return None
    from imagecodecs import jpeg8_decode

    data = Path(path).read_bytes()
    return np.asarray(jpeg8_decode(data)) if _has_end_marker(data) else None


def _has_end_marker(jpeg: bytes) -> bool:
    return jpeg.rfind(b"\xff\xd9") > jpeg.rfind(b"\xff\xda")


def _read_deep(image: ImageFile, path: str) -> Array | None:
    """Decode what Pillow would cut to 8 bits, or whose transparent color it would miss."""
    if image.format == "PPM":
        _, _, offset, args = image.tile[0]
        if image.mode in ("RGB", "I") and isinstance(args, tuple) and args[-1] > 255:
            shape = image.height, image.width, len(image.getbands())
            if image.tile[0][0] == "ppm_plain":
                return _read_raw(path, offset, "u2", shape, " ")
            return _read_raw(path, offset, ">u2", shape)
    elif image.format == "PNG":
        stored = str(image.tile[0][3])
        if ";16" in stored or (stored[:2] == "L;" and "transparency" in image.info):
            from imagecodecs import apng_decode, png_decode

            image.load()  # Pillow finds truncation, and the EXIF chunk if it comes last.
            data = Path(path).read_bytes()
            if getattr(image, "n_frames", 1) == 1:
                return np.asarray(png_decode(data))
            frames = np.asarray(apng_decode(data))
            return frames.reshape(len(frames), image.height, image.width, -1)
    elif image.format == "AVIF" and getattr(image, "n_frames", 1) == 1:
        from imagecodecs import avif_decode

        values = np.asarray(avif_decode(Path(path).read_bytes()))
        if values.dtype != np.uint8:
            return values
    return None


def _read_jpeg2000(data: bytes) -> ArrayRaster:
    """Read every component. The last is alpha only if the channel definitions say so."""
    from imagecodecs import jpeg2k_decode

    values = np.atleast_3d(jpeg2k_decode(data))
    boxes = data[: max(data.find(b"jp2c"), 0)]
    if values.shape[2] in (2, 4) and re.search(rb"cdef..(.{6})*?..\0[\1\2]", boxes, re.DOTALL):
        return from_channels(values)
    return ArrayRaster(values, color=True)


def _read_unidentified(path: str) -> ArrayRaster:
    """Read what Pillow does not identify: 12-bit JPEG, JPEG 2000 of many bands and color PFM."""
    with open(path, "rb") as file:
        head = file.read(256)
    if head.startswith(JPEG2000_MAGIC):
        return _read_jpeg2000(Path(path).read_bytes())
    if header := re.match(rb"PF\s+(\d+)\s+(\d+)\s+(-?)\S+\s", head):
        shape = int(header[2]), int(header[1]), 3
        check_size(shape[:2], MAX_DECODED_PIXELS, WHOLE)
        return from_channels(_read_raw(path, header.end(), "<f4" if header[3] else ">f4", shape), 4)
    if not head.startswith(b"\xff\xd8\xff"):
        raise MeanshiftError("not an image in a known format, or its header is damaged")
    data = Path(path).read_bytes()
    if not _has_end_marker(data):
        raise MeanshiftError("the file is truncated")
    from imagecodecs import jpeg8_decode

    return from_channels(jpeg8_decode(data))


def _read_raw(path: str, offset: int, kind: str, shape: tuple[int, ...], gap: str = "") -> Array:
    """Read bare samples, or samples written as text with `gap` between them."""
    with open(path, "rb") as file:
        file.seek(offset)
        values = np.fromfile(file, kind, math.prod(shape), sep=gap)
    if values.size < math.prod(shape):
        raise MeanshiftError("the file is truncated")
    return values.reshape(shape)
