"""The formats that are decoded whole: by Pillow, or by imagecodecs where Pillow would drop bits."""

import io
import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError
from PIL.ImageFile import ImageFile

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.files.decoding import check_size, from_channels
from meanshift_cli.params.limits import MAX_DECODED_PIXELS
from meanshift_cli.raster import Array, ArrayRaster

Image.MAX_IMAGE_PIXELS = None  # `check_size` applies our own limit, with a clearer message.
ORIENTATION = 0x0112
FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "WEBP", "AVIF", "JPEG2000", "TIFF")
ANIMATED = ("GIF", "PNG", "WEBP", "AVIF", "TIFF")  # Elsewhere, later frames are previews.
WHOLE = " for an image that is not a tiled or striped TIFF"


def read_photo(path: str, pixels: int | None) -> tuple[list[ArrayRaster], tuple[int, int]]:
    """Return the frames and their full size. With `pixels`, only the first, perhaps reduced."""
    try:
        image = _identify(path)
    except UnidentifiedImageError:
        raster = _read_deep_jpeg(path)
        return [raster], raster.shape
    with image:
        width, height = image.size
        check_size((height, width), MAX_DECODED_PIXELS, WHOLE)
        count = getattr(image, "n_frames", 1) if image.format in ANIMATED and not pixels else 1
        check_size((height, width, count), MAX_DECODED_PIXELS, WHOLE)
        deep = _read_deep(image, path) if count == 1 else None
        if deep is not None:
            raster = from_channels(deep, image.getexif().get(ORIENTATION, 1))
            return [raster], raster.shape
        if pixels:
            share = math.sqrt(pixels / (width * height))
            image.draft(None, (math.ceil(width * share), math.ceil(height * share)))
        if image.format == "JPEG" and image.getexif().get(ORIENTATION, 1) in (5, 6, 7, 8):
            width, height = height, width
        frames = ImageSequence.Iterator(image) if count > 1 else [image]
        pages = [from_channels(_channels(frame)) for frame in frames]
        reduced = pages[0].size != width * height
        return pages, (height, width) if reduced else pages[0].shape


def _identify(path: str) -> ImageFile:
    try:
        return Image.open(path, formats=FORMATS)
    except UnidentifiedImageError:
        from pillow_heif import register_heif_opener

        register_heif_opener()
        return Image.open(path, formats=["HEIF"])


def _channels(frame: Image.Image) -> Array:
    """Decode a frame to upright gray or sRGB, with alpha if it has any."""
    if frame.getexif().get(ORIENTATION, 1) != 1:
        frame = ImageOps.exif_transpose(frame)
    if frame.mode.startswith(("I", "F")):
        return np.asarray(frame)
    if frame.mode in ("RGB", "RGBA", "CMYK") and frame.info.get("icc_profile"):
        frame = _to_srgb(frame)
    mode = ("L" if frame.mode in ("1", "L", "LA") else "RGB") + "A" * frame.has_transparency_data
    return np.asarray(frame if frame.mode == mode else frame.convert(mode))


def _to_srgb(frame: Image.Image) -> Image.Image:
    from PIL import ImageCms

    try:
        profile = ImageCms.getOpenProfile(io.BytesIO(frame.info["icc_profile"]))
        if "srgb" in ImageCms.getProfileDescription(profile).lower():
            return frame
        mode = "RGBA" if frame.mode == "RGBA" else "RGB"
        srgb = ImageCms.createProfile("sRGB")
        return ImageCms.profileToProfile(frame, profile, srgb, outputMode=mode) or frame
    except ImageCms.PyCMSError:  # Viewers ignore a broken profile too.
        return frame


def _read_deep(image: ImageFile, path: str) -> Array | None:
    """Decode what Pillow would cut to 8 bits, or whose transparent color it would miss."""
    if image.format == "PPM":
        _, _, offset, args = image.tile[0]
        if image.mode in ("RGB", "I") and isinstance(args, tuple) and args[-1] > 255:
            shape = image.height, image.width, len(image.getbands())
            plain_text = " " if image.tile[0][0] == "ppm_plain" else ""
            with open(path, "rb") as file:
                file.seek(offset)
                kind = "u2" if plain_text else ">u2"
                values = np.fromfile(file, kind, math.prod(shape), sep=plain_text)
            if values.size < math.prod(shape):
                raise MeanshiftError("the file is truncated")
            return values.reshape(shape)
    elif image.format == "PNG":
        stored = str(image.tile[0][3])
        if ";16" in stored or (stored[:2] == "L;" and "transparency" in image.info):
            from imagecodecs import png_decode

            image.load()  # Pillow finds truncation, and the EXIF chunk if it comes last.
            return np.asarray(png_decode(Path(path).read_bytes()))
    elif image.format in ("AVIF", "JPEG2000"):
        import imagecodecs

        decode = imagecodecs.avif_decode if image.format == "AVIF" else imagecodecs.jpeg2k_decode
        values = np.asarray(decode(Path(path).read_bytes()))
        if values.dtype != np.uint8 and values.ndim <= 3:
            return values
    return None


def _read_deep_jpeg(path: str) -> ArrayRaster:
    """Read a 12-bit JPEG, the one kind of image that Pillow does not even identify."""
    with open(path, "rb") as file:
        if file.read(3) != b"\xff\xd8\xff":
            raise MeanshiftError("not an image in a known format, or its header is damaged")
    data = Path(path).read_bytes()
    if b"\xff\xd9" not in data[data.rfind(b"\xff\xda") :]:
        raise MeanshiftError("the file is truncated")
    from imagecodecs import jpeg8_decode

    return from_channels(jpeg8_decode(data))
